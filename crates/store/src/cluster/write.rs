//! Commits groups, in rounds of reading, deciding and writing.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use mongodb::bson::doc;

use super::command::{COMMAND_BYTES_MAX, Fate, Operation};
use super::lease::Permit;
use super::plan::{Edit, Edits, Expected, Plan, Row, Unit};
use super::read::{Found, Level, Query};
use super::{PATIENCE, Shared, back_off, document, unavailable};
use crate::{Group, KeyRange, Result, StoreError};

/// A write waits for the relay if it would make a document with an outbox larger than this.
const PENDING_BYTES_MAX: usize = 8 << 20;

/// The groups of one call, and how far they have come.
struct Writing {
    groups: Vec<Box<dyn Group>>,
    outcomes: Vec<Option<Result<()>>>,
    /// How the next round must read.
    level: Level,
    conflicts: u32,
}

impl Writing {
    fn open(&self) -> Vec<usize> {
        (0..self.groups.len()).filter(|position| self.outcomes[*position].is_none()).collect()
    }

    fn reads(&self) -> Vec<Vec<u8>> {
        let mut keys: Vec<_> =
            self.open().into_iter().flat_map(|at| self.groups[at].reads().to_vec()).collect();
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    fn decide(&mut self, found: &Found) -> Vec<Unit> {
        let mut plan = Plan::new(found);
        for position in self.open() {
            if let Err(error) = plan.decide(position, &mut *self.groups[position]) {
                self.outcomes[position] = Some(Err(error));
            }
        }
        plan.into_units()
    }

    fn settle(&mut self, unit: &Unit, fate: Fate) {
        let outcome = match fate {
            Fate::Conflict => return,
            Fate::Committed => Ok(()),
            Fate::Failed(cause) => Err(StoreError::Unavailable(cause)),
            Fate::Unknown(cause) => Err(StoreError::OutcomeUnknown(cause)),
        };
        unit.groups.iter().for_each(|position| self.outcomes[*position] = Some(outcome.clone()));
    }

    /// Accepts a unit that changes nothing if its rows were read at a level that vouches for them.
    fn settle_unchanged(&mut self, unit: &Unit, read_at: Level) {
        let needed = match unit.edits.len() {
            0 => Level::Tentative,
            1 => Level::Strong,
            _ => Level::Snapshot,
        };
        if read_at >= needed {
            self.settle(unit, Fate::Committed);
        } else {
            self.level = self.level.max(needed);
        }
    }
}

impl Shared {
    /// With a `term`, the groups commit only while the node's lease is in that term.
    pub async fn write(
        self: Arc<Self>,
        groups: Vec<Box<dyn Group>>,
        term: Option<i64>,
    ) -> Vec<Result<Box<dyn Group>>> {
        let outcomes = vec![None; groups.len()];
        let mut writing = Writing { groups, outcomes, level: Level::Tentative, conflicts: 0 };
        let finished = self.write_in_rounds(&mut writing, term).await;
        let outcomes =
            writing.outcomes.into_iter().map(|outcome| outcome.unwrap_or(finished.clone()));
        outcomes.zip(writing.groups).map(|(outcome, group)| outcome.map(|()| group)).collect()
    }

    /// An error is for the groups that are still open, of which nothing was written.
    async fn write_in_rounds(&self, writing: &mut Writing, term: Option<i64>) -> Result<()> {
        let began = Instant::now();
        let contended = || unavailable("too many writes are waiting for the same item");
        let _turn = tokio::time::timeout(PATIENCE, self.writing.take(writing.reads()))
            .await
            .map_err(|_| contended())?;
        loop {
            self.round(writing, term).await?;
            if writing.open().is_empty() {
                return Ok(());
            }
            if writing.level == Level::Tentative {
                if began.elapsed() > PATIENCE {
                    return Err(contended());
                }
                writing.conflicts += 1;
                // The longer a write has lost to other nodes, the less it can afford to wait.
                back_off(writing.conflicts.min(3)).await;
            } else if began.elapsed() > 2 * PATIENCE {
                return Err(contended());
            }
        }
    }

    async fn round(&self, writing: &mut Writing, term: Option<i64>) -> Result<()> {
        let level = std::mem::replace(&mut writing.level, Level::Tentative);
        let found = self.get(&writing.reads(), level).await?;
        self.lease.reach(found.values().map(|stored| stored.epoch).max().unwrap_or(0)).await?;
        let mut permit = self.lease.permit(term).await?;
        let (mut plain, mut singles, mut joint) = (Vec::new(), Vec::new(), None);
        for mut unit in writing.decide(&found) {
            if !unit.edits.values().any(Edit::changes_anything) {
                writing.settle_unchanged(&unit, level);
                continue;
            }
            // Only a ghost can tell a node that is behind of the epoch that a row was deleted in.
            if permit.stamp().epoch > self.relays.settled.load(Ordering::Acquire) {
                unit.edits.values_mut().for_each(|edit| edit.leaves_ghost = true);
            }
            let operations = self.operations(&unit.edits, &permit);
            if let Some(fate) = check_room(&unit.edits, &operations, &found) {
                writing.settle(&unit, fate);
            } else if operations.len() == 1 {
                plain.push(unit);
                singles.extend(operations);
            } else {
                joint = Some((unit, operations));
            }
        }
        let together = async {
            let (unit, operations) = joint?;
            Some((unit, self.transact(&operations).await))
        };
        let (fates, together) = tokio::join!(self.apply_surely(&plain, &singles), together);
        for (unit, fate) in plain.into_iter().zip(fates).chain(together) {
            match fate {
                Fate::Committed => self.wake_relays(&unit.edits),
                Fate::Unknown(_) => permit.doubt(unit.edits.len() > 1),
                Fate::Conflict | Fate::Failed(_) => {}
            }
            writing.settle(&unit, fate);
        }
        Ok(())
    }

    pub fn operations(&self, edits: &Edits, permit: &Permit<'_>) -> Vec<Operation> {
        let stamp = permit.stamp();
        edits
            .iter()
            .map(|(key, edit)| edit.operation(key, stamp, self.relays.bucket_of(key)))
            .collect()
    }

    /// Applies each unit's one operation, and finds out what it can about unknown outcomes.
    async fn apply_surely(&self, units: &[Unit], operations: &[Operation]) -> Vec<Fate> {
        let mut fates = self.apply(operations).await;
        let in_doubt = |fates: &[Fate]| -> Vec<_> {
            let edits = units.iter().flat_map(|unit| &unit.edits).enumerate();
            edits.filter(|(at, _)| matches!(fates[*at], Fate::Unknown(_))).collect()
        };
        let mut repeatable = in_doubt(&fates);
        repeatable.retain(|(_, (_, edit))| matches!(edit.expected, Expected::Revision(_)));
        let again: Vec<_> = repeatable.iter().map(|(at, _)| operations[*at].clone()).collect();
        for ((at, _), fate) in repeatable.into_iter().zip(self.apply(&again).await) {
            // A conflict may be with the first attempt itself.
            if fate == Fate::Committed {
                fates[at] = fate;
            }
        }
        let unsettled = in_doubt(&fates);
        let keys: Vec<_> = unsettled.iter().map(|(_, (key, _))| (*key).clone()).collect();
        let found = self.get(&keys, Level::Strong).await.unwrap_or_default();
        for (at, (key, edit)) in unsettled {
            if found.get(key).is_some_and(|stored| stored.revision == edit.revision) {
                fates[at] = Fate::Committed;
            }
        }
        fates
    }

    pub async fn delete_range(
        &self,
        mut range: KeyRange,
        limit: usize,
    ) -> Result<Option<KeyRange>> {
        if limit == 0 {
            return Ok(Some(range));
        }
        let mut filter = document::by_range(&range);
        filter.insert("v", doc! { "$exists": true });
        let order = Some(range.direction);
        let query = Query { order, rows_max: limit, ..Query::new(filter, doc! { "r": 1, "p": 1 }) };
        let fetched = self.fetch(&query, Level::Strong).await?;
        let mut edits = Edits::new();
        for row in &fetched.documents {
            let edit = Edit::new(Expected::Revision(row.get_i64("r")?), Row::Delete);
            let leaves_ghost = row.get("p")?.is_some();
            edits.insert(document::key_in(row)?, Edit { leaves_ghost, ..edit });
        }
        let permit = self.lease.permit(super::locks::term()).await?;
        let mut whole = true;
        for fate in self.apply(&self.operations(&edits, &permit)).await {
            match fate {
                Fate::Committed => {}
                Fate::Conflict => whole = false,
                Fate::Failed(cause) => return Err(StoreError::Unavailable(cause)),
                Fate::Unknown(cause) => return Err(StoreError::OutcomeUnknown(cause)),
            }
        }
        if let Some(last) = fetched.documents.last().filter(|_| whole) {
            range.resume_after(document::key_in(last)?);
        }
        Ok((fetched.filled || !whole).then_some(range))
    }
}

/// The fate of edits of which one does not fit in its document, now or ever.
fn check_room(edits: &Edits, operations: &[Operation], found: &Found) -> Option<Fate> {
    edits.keys().zip(operations).find_map(|(key, operation)| {
        let pending = found.get(key).and_then(|stored| stored.pending_bytes);
        if operation.bytes() > COMMAND_BYTES_MAX {
            let cause = "an item with its index entries and change record passes 15 MiB";
            return Some(Fate::Failed(cause.to_owned()));
        }
        pending
            .filter(|bytes| bytes + operation.bytes() > PENDING_BYTES_MAX)
            .map(|_| Fate::Conflict)
    })
}
