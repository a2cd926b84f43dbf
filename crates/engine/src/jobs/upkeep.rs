//! Ends what has had its time: holds that nothing reads, uploads whose client has gone, system
//! backups, and the oldest part of each recovery period.

use std::time::Duration;

use statordb_model::key::Space;
use statordb_model::schema::{Backup, Filling, Hold, Table};
use statordb_model::{Result, Timestamp};

use super::Progress;
use crate::Engine;
use crate::backups::{self, transfer};
use crate::catalog::Tables;

/// The start of a recovery period is stored before the log is trimmed to it, so that a clock that is
/// set back cannot offer moments that are gone. It moves in steps this long.
const RECOVERY_STEP: Duration = Duration::from_secs(10 * 60);

pub(super) async fn step(engine: &Engine) -> Result<Progress> {
    let tables = engine.catalog.tables();
    let due = Due::new(&tables, engine.clock.now());
    if !tables.by_space.values().any(|table| due.is_any(table)) {
        return Ok(Progress::Idle);
    }
    let tended = engine.catalog.change(|tables, edit| {
        let due = Due::new(tables, due.now);
        let tables = tables.by_space.values().filter(|table| due.is_any(table));
        Ok(tables.map(|table| due.tend(table.revised(), edit.now)).collect())
    });
    tended.await.map(|_| Progress::Busy)
}

struct Due {
    now: Timestamp,
    /// The holds that the server's own jobs read.
    read: Vec<Space>,
}

impl Due {
    fn new(tables: &Tables, now: Timestamp) -> Self {
        let read = tables.by_space.values().filter_map(|table| table.copied_from());
        Self { now, read: read.map(|snapshot| snapshot.hold).collect() }
    }

    fn is_any(&self, table: &Table) -> bool {
        table.holds.iter().any(|hold| self.hold(hold))
            || self.upload(table)
            || self.backup(table)
            || table.recovery.is_some_and(|it| it.earliest(self.now) > it.since + RECOVERY_STEP)
    }

    fn hold(&self, hold: &Hold) -> bool {
        let is_unread = || !hold.is_exported && !self.read.contains(&hold.space);
        hold.lease.map_or_else(is_unread, |lease| lease.until <= self.now)
    }

    fn upload(&self, table: &Table) -> bool {
        matches!(table.filling, Some(Filling::Upload { lease, .. }) if lease.until <= self.now)
    }

    fn backup(&self, table: &Table) -> bool {
        table.backup.as_ref().and_then(Backup::expires).is_some_and(|expiry| expiry <= self.now)
    }

    fn tend(&self, mut table: Table, edited: Timestamp) -> Table {
        table.holds.retain(|hold| !self.hold(hold));
        if self.upload(&table) {
            transfer::discard(&mut table, edited);
        }
        if self.backup(&table) {
            backups::discard(&mut table);
        }
        if let Some(recovery) = &mut table.recovery {
            recovery.since = recovery.earliest(self.now);
        }
        table
    }
}
