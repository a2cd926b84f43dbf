//! Decides writes on the items that the store hands over. No I/O happens here.

use std::sync::Arc;

use statordb_model::capacity::{TRANSACTION_FACTOR, read_units, write_units};
use statordb_model::limits::ITEM_BYTES_MAX;
use statordb_model::{Item, ItemRef, Result, Version};
use statordb_store::{Changes, Group, Visibility};

use super::rehearsal::Payment;
use super::{Action, Collection, Derived, Images, Outcome, Token, Write, put_item};
use crate::clock::HybridClock;
use crate::consumed::Consumed;
use crate::log::{self, Change};
use crate::rehearsal::Throttled;
use crate::{Call, expiry, vectors};

pub(super) enum Verdict {
    /// One outcome for each write. If any failed, nothing was written.
    Decided(Vec<Outcome>),
    /// The token is known, and nothing was written.
    Replayed(Result<Vec<Consumed>>),
    /// Nothing was written, and nothing is charged.
    Throttled(Throttled),
}

/// Writes that commit together or not at all.
pub(super) struct Atomic {
    pub writes: Vec<Write>,
    /// The key of each write, then of each collection that they touch, then of the token.
    reads: Vec<Vec<u8>>,
    token: Option<Token>,
    pub table_charge_factor: f64,
    pub clock: Arc<HybridClock>,
    payment: Option<Payment>,
    /// Absent if a table's definition has changed since the writes were planned.
    pub verdict: Option<Verdict>,
}

impl Atomic {
    pub fn single(write: Write, call: &Call<'_>) -> Self {
        Self { table_charge_factor: 1.0, ..Self::transaction(vec![write], None, call) }
    }

    pub fn transaction(mut writes: Vec<Write>, token: Option<Token>, call: &Call<'_>) -> Self {
        let mut reads: Vec<_> =
            writes.iter_mut().map(|write| std::mem::take(&mut write.key)).collect();
        for collection in writes.iter().filter_map(|write| write.collection.as_ref()) {
            if !reads.contains(&collection.key) {
                reads.push(collection.key.clone());
            }
        }
        reads.extend(token.as_ref().map(|token| token.key.clone()));
        let clock = Arc::clone(&call.engine.clock);
        let payment = call.throttle.map(Payment::new);
        Self {
            writes,
            reads,
            token,
            table_charge_factor: TRANSACTION_FACTOR,
            clock,
            payment,
            verdict: None,
        }
    }

    fn judge(&self, found: &[Option<&[u8]>], changes: &mut Changes) -> Verdict {
        if let Some(replay) = self.replay(found) {
            return Verdict::Replayed(replay);
        }
        let mut outcomes = self.decide_all(found, changes);
        if outcomes.iter().any(|outcome| outcome.result.is_err()) {
            changes.clear();
            outcomes.iter_mut().for_each(|outcome| outcome.consumed.waive_indexes());
        } else if let Some(token) = &self.token {
            let images = outcomes.iter().filter_map(|outcome| outcome.result.as_ref().ok());
            token.remember(
                images.map(|Images { old, new }| size(old).max(size(new))),
                self.clock.now(),
                changes,
            );
        }
        Verdict::Decided(outcomes)
    }

    fn replay(&self, found: &[Option<&[u8]>]) -> Option<Result<Vec<Consumed>>> {
        let sizes = self.token.as_ref()?.recall(*found.last()?, self.clock.now()).transpose()?;
        let charge = |(write, size): (&Write, _)| {
            Consumed::new(&write.table, TRANSACTION_FACTOR * read_units(size, true))
        };
        Some(sizes.map(|sizes| self.writes.iter().zip(sizes).map(charge).collect()))
    }

    fn decide_all(&self, found: &[Option<&[u8]>], changes: &mut Changes) -> Vec<Outcome> {
        let clocks = self.writes.iter().zip(found).filter_map(|(write, row)| {
            let clock = ItemRef::parse((*row)?).ok()?.version().clock;
            self.moves_clock(write, clock).then_some(clock)
        });
        let version = self.clock.version_above(clocks.max().unwrap_or_default());
        let mut outcomes = Vec::with_capacity(self.writes.len());
        for ((write, key), row) in self.writes.iter().zip(&self.reads).zip(found) {
            changes.follow_from(outcomes.len());
            let mut collection = write.collection.clone();
            if let Some(collection) = &mut collection {
                collection.bytes = self.collection_bytes(&collection.key, &outcomes, found);
            }
            let mut consumed = Consumed::new(&write.table, 0.0);
            let mut decision = Decision {
                write,
                key,
                version,
                changes,
                consumed: &mut consumed,
                collection: collection.as_deref_mut(),
            };
            let result = decision.decide(*row);
            consumed.on_table *= self.table_charge_factor;
            outcomes.push(Outcome { result, consumed, collection });
        }
        outcomes
    }

    /// A collection's size after the writes decided so far.
    fn collection_bytes(&self, key: &[u8], earlier: &[Outcome], found: &[Option<&[u8]>]) -> u64 {
        let mut earlier = earlier.iter().filter_map(|outcome| outcome.collection.as_ref());
        match earlier.rfind(|collection| collection.key == key) {
            Some(collection) => collection.bytes,
            None => Collection::stored_bytes(
                self.reads.iter().position(|read| read == key).and_then(|at| found[at]),
            ),
        }
    }
}

impl Group for Atomic {
    fn reads(&self) -> &[Vec<u8>] {
        &self.reads
    }

    fn held_bytes(&self) -> usize {
        self.writes
            .iter()
            .filter_map(|write| write.item.as_ref())
            .map(|item| item.bytes().len())
            .sum()
    }

    fn decide(&mut self, found: &[Option<&[u8]>], changes: &mut Changes) {
        self.verdict = None;
        self.payment.iter_mut().for_each(Payment::give_back);
        if self.writes.iter().any(|write| write.table.is_retired()) {
            return;
        }
        let mut verdict = self.judge(found, changes);
        if let Some(payment) = &mut self.payment
            && let Err(throttled) = payment.make(&self.reads, &verdict)
        {
            changes.clear();
            verdict = Verdict::Throttled(throttled);
        }
        self.verdict = Some(verdict);
    }
}

fn size(item: &Option<Item>) -> usize {
    item.as_ref().map_or(0, Item::size)
}

/// One write being decided.
pub(super) struct Decision<'a> {
    pub write: &'a Write,
    pub key: &'a [u8],
    pub version: Version,
    pub changes: &'a mut Changes,
    consumed: &'a mut Consumed,
    collection: Option<&'a mut Collection>,
}

impl Decision<'_> {
    fn decide(&mut self, row: Option<&[u8]>) -> Result<Images> {
        let write = self.write;
        let old = ItemRef::live(row)?.map(ItemRef::to_item);
        let written_size = |item: &Option<Item>| {
            item.as_ref().map_or(0, |item| vectors::row::written_size(&write.table, item))
        };
        if write
            .condition
            .as_ref()
            .is_some_and(|condition| !condition.holds(old.as_ref().map(Item::view)))
        {
            self.consumed.on_table = write_units(written_size(&old).max(written_size(&write.item)));
            return Err((write.failure)().with_item(old.filter(|_| write.old_on_failure)));
        }
        let new = self.new_item(old.as_ref())?;
        let new_size = written_size(&new);
        self.consumed.on_table = write_units(written_size(&old).max(new_size));
        if let Some(replication) = write.table.global() {
            return self.decide_global(replication, row, Images { old, new }, new_size);
        }
        if old.as_ref().map(|item| item.view().json())
            == new.as_ref().map(|item| item.view().json())
        {
            return Ok(Images { old, new });
        }
        let new = new.map(|item| item.with_version(self.version));
        let change = Change {
            key: self.key,
            old: old.as_ref(),
            new: new.as_ref(),
            tombstone: None,
            version: self.version,
            cause: write.cause,
        };
        self.store(change, new_size)?;
        Ok(Images { old, new })
    }

    fn new_item(&self, old: Option<&Item>) -> Result<Option<Item>> {
        let planned = self.write.item.as_ref();
        match &self.write.action {
            Action::Put => Ok(planned.cloned()),
            Action::Replicate => Ok(planned.filter(|item| !item.view().is_tombstone()).cloned()),
            Action::Delete => Ok(None),
            Action::Expire(now) => {
                Ok(old.filter(|old| !expiry::is_due(&self.write.table, old.view(), *now)).cloned())
            }
            Action::Check => Ok(old.cloned()),
            Action::Update(None) => Ok(old.or(planned).cloned()),
            Action::Update(Some(update)) => {
                let start = old.or(planned.filter(|_| update.creates_item()));
                let Some(new) = start.map(|start| update.apply(start.view())).transpose()? else {
                    return Ok(None);
                };
                Derived::all(&self.write.table).try_for_each(|derived| derived.check(&new, old))?;
                Ok(Some(new))
            }
        }
    }

    /// Stores a changed item, which adds `size` to its table, and all that follows from it.
    pub fn store(&mut self, change: Change<'_>, size: usize) -> Result<()> {
        let table = &self.write.table;
        // The size limit and the collection count an item together with its local index entries.
        let [mut before, mut after] =
            [change.old, change.new].map(|item| item.map_or(0, Item::size));
        for derived in Derived::all(table) {
            let [old_entry, new_entry] =
                derived.follow(table, change, self.changes, self.consumed)?;
            if derived.is_local() {
                before += old_entry;
                after += new_entry;
            }
        }
        if after > ITEM_BYTES_MAX {
            return Err(self.write.action.too_large());
        }
        if let Some(collection) = &mut self.collection {
            collection.resize(before, after, self.changes)?;
        }
        match change.new.or(change.tombstone) {
            Some(item) => {
                self.changes.push(put_item(change.key.to_vec(), item, size), Visibility::AtCommit)
            }
            None => self.changes.delete(change.key.to_vec()),
        }
        if let Some(record) = log::record(table, change) {
            self.changes.push(record, Visibility::MayFollow);
        }
        Ok(())
    }
}
