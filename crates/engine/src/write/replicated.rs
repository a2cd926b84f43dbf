//! What is different about a write to a global table: the last writer wins.

use std::time::Duration;

use statordb_model::schema::Replication;
use statordb_model::{Item, ItemRef, Result, Timestamp};
use statordb_store::{Mutation, Visibility};

use super::atomic::{Atomic, Decision};
use super::{Action, Images, Write, restore};
use crate::catalog::TableRef;
use crate::log::{Cause, Change};
use crate::replication::grave_key;
use crate::{Call, Engine};

/// How far ahead a version in a global table may be, and still move this region's clock.
const CLOCK_LEAD_MAX: Duration = Duration::from_secs(60);

/// Applies items and tombstones at their versions. Fails if the definition is retired meanwhile.
pub(crate) async fn replicate(
    engine: &Engine,
    table: &TableRef,
    rows: &[Item],
    cause: Cause,
) -> Result<()> {
    let writes =
        rows.iter().map(|row| plan(table, row.clone(), cause)).collect::<Result<Vec<_>>>()?;
    let outcomes = super::each(&Call::own(engine), writes).await;
    outcomes.into_iter().try_for_each(|outcome| outcome?.result.map(drop))
}

fn plan(table: &TableRef, row: Item, cause: Cause) -> Result<Write> {
    let mut write = restore::plan(table, row)?;
    // The write has been acknowledged, so it is too late to find its collection full.
    write.collection.iter_mut().for_each(|collection| collection.bytes_max = u64::MAX);
    Ok(Write { cause, action: Action::Replicate, ..write })
}

impl Atomic {
    /// The clock orders the logs and recovery points of all tables, so another region's wrong time
    /// must not carry it off.
    pub(super) fn moves_clock(&self, write: &Write, version: Timestamp) -> bool {
        write.table.global().is_none() || version <= self.clock.now() + CLOCK_LEAD_MAX
    }

    pub(super) fn wake_replication(&self) {
        for write in self.writes.iter().filter(|write| write.table.replication.is_some()) {
            write.table.written.notify_waiters();
        }
    }
}

impl Decision<'_> {
    /// Stores the write even if it changes no attribute, since it must win over earlier writes in
    /// other regions.
    pub(super) fn decide_global(
        &mut self,
        replication: &Replication,
        row: Option<&[u8]>,
        Images { old, new }: Images,
        new_size: usize,
    ) -> Result<Images> {
        let stored = row.map(ItemRef::parse).transpose()?;
        let Some(left) = self.row_to_leave(replication, stored, new) else {
            return Ok(Images { new: old.clone(), old });
        };
        let is_tombstone = left.view().is_tombstone();
        let change = Change {
            key: self.key,
            old: old.as_ref(),
            new: (!is_tombstone).then_some(&left),
            tombstone: is_tombstone.then_some(&left),
            version: self.version,
            cause: self.write.cause,
        };
        self.store(change, new_size)?;
        let grave = |row: ItemRef<'_>| {
            let clock = row.version().clock;
            row.is_tombstone().then(|| grave_key(replication, self.key, clock))
        };
        let (emptied, dug) = (stored.and_then(grave), grave(left.view()));
        if emptied != dug {
            let put = |key| Mutation::Put { key, value: Default::default(), weight: 0 };
            for mutation in
                emptied.map(|key| Mutation::Delete { key }).into_iter().chain(dug.map(put))
            {
                self.changes.push(mutation, Visibility::MayFollow);
            }
        }
        Ok(Images { old, new: (!is_tombstone).then_some(left) })
    }

    /// The item or tombstone that the write leaves, at its version, unless it does nothing.
    fn row_to_leave(
        &self,
        replication: &Replication,
        stored: Option<ItemRef<'_>>,
        new: Option<Item>,
    ) -> Option<Item> {
        let tombstone = || Item::tombstone(&self.write.key_attributes);
        let latest = stored.map_or(Timestamp(0), |stored| stored.version().clock);
        let now = self.version.clock.max(latest.next());
        let (row, clock) = match self.write.action {
            Action::Replicate => {
                let sent = self.write.item.as_ref()?;
                let version = sent.view().version();
                // A write that all have had before, and that is not here, lost to a tombstone.
                let wins = stored.map_or(version.clock > replication.stable, |stored| {
                    version > stored.version()
                });
                return wins.then(|| sent.clone());
            }
            Action::Put | Action::Update(_) => (new?, now),
            Action::Delete => (tombstone(), now),
            // It ranks just above what expired, so that a renewal in another region beats it.
            Action::Expire(_) => {
                stored.filter(|stored| !stored.is_tombstone() && new.is_none())?;
                (tombstone(), latest.next())
            }
            Action::Check => return None,
        };
        Some(row.with_version(replication.version(clock)))
    }
}
