//! Removes the tombstones that every replica has passed.
//!
//! 1. A region that holds an old tombstone raises the group's *cut* above it. Each region that
//!    learns of the cut gives its new writes later clocks, whatever its own clock says.
//! 2. Once a region's links have delivered all that it wrote before that, it has *passed* the cut.
//!    A change of members voids this, since it starts copies.
//! 3. Once all have said so, the cut is *stable*: every write up to it is everywhere. Tombstones
//!    up to it go, and such a write is ignored if it comes again. Hearsay will not do, since only
//!    the sender of a write can tell a region that it has forgotten it.
//!
//! Each tombstone has a *grave* in the replication's space, so that finding them costs nothing for
//! the items. Its key is a lane, `g`, the tombstone's clock, and the rest of the item's key.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use statordb_model::key::PREFIX_BYTES;
use statordb_model::schema::{Replication, Table};
use statordb_model::{ErrorKind, ItemRef, Result, Timestamp};
use statordb_store::{Changes, Group, KeyRange, Mutation, SPACE_BYTES, Visibility};

use super::group;
use super::lapse::Witness;
use super::progress::Position;
use crate::catalog::TableRef;
use crate::failure::OrFail;
use crate::log::{lane_hash, lane_of};
use crate::{Engine, Progress, jobs};

/// A round changes the catalog of every region a few times, so tombstones are left to collect.
const ROUND: Duration = Duration::from_secs(10 * 60);
/// A cut lies this far back, so that it moves no version on a clock that is about right.
const CUT_AGE: Duration = Duration::from_secs(60);
const GRAVES_PER_STEP: usize = 512;
const CLOCK: Range<usize> = PREFIX_BYTES + 1..PREFIX_BYTES + 9;

pub(crate) fn grave_key(of: &Replication, item_key: &[u8], clock: Timestamp) -> Vec<u8> {
    [&lane_key(of, lane_of(item_key, of.lanes), clock), &item_key[SPACE_BYTES..]].concat()
}

fn lane_key(of: &Replication, lane: u32, clock: Timestamp) -> Vec<u8> {
    of.space.key(lane_hash(lane, of.lanes), &[b"g".as_slice(), &clock.0.to_be_bytes()].concat())
}

/// The keys of up to `limit` graves whose clocks are in the range.
async fn graves(
    engine: &Engine,
    of: &Replication,
    clocks: Range<Timestamp>,
    limit: usize,
) -> Result<Vec<Vec<u8>>> {
    for lane in (0..of.lanes).filter(|_| !clocks.is_empty()) {
        let range = KeyRange::new(lane_key(of, lane, clocks.start), lane_key(of, lane, clocks.end));
        let rows = engine.store.rows(&range, limit).await.or_fail()?;
        if !rows.is_empty() {
            return Ok(rows.into_iter().map(|(key, _)| key).collect());
        }
    }
    Ok(Vec::new())
}

#[derive(Default)]
pub(crate) struct Tombstones {
    /// Graves are looked at once in each minute of the clock, and for as long as there is work.
    swept_minute: u64,
}

impl Tombstones {
    pub async fn step(&mut self, engine: &Engine) -> Result<Progress> {
        let minute = engine.clock.now().whole_seconds() / 60;
        let (tables, mut steps) = (engine.catalog.tables(), Vec::new());
        for table in tables.by_name.values().filter(|table| table.replication.is_some()) {
            let step = match tend(engine, table, minute != self.swept_minute).await {
                // The table was deleted meanwhile.
                Err(error) if error.kind() == ErrorKind::ResourceNotFound => Ok(Progress::Idle),
                step => step,
            };
            steps.push((table.name.as_str(), step));
        }
        let outcome = jobs::overall(steps);
        self.swept_minute = if matches!(outcome, Ok(Progress::Busy)) { 0 } else { minute };
        outcome
    }
}

async fn tend(engine: &Engine, table: &TableRef, sweeps: bool) -> Result<Progress> {
    if let Some(replication) = table.global() {
        note_passing(engine, table, replication).await?;
        if sweeps && !table.is_retired() {
            raise_cut(engine, table, replication).await?;
        }
    }
    let is_busy = table.is_retired() || sweeps && remove_stable(engine, table).await?;
    Ok(if is_busy { Progress::Busy } else { Progress::Idle })
}

/// Whether every link has begun, and its position meets the test.
async fn all_links(
    engine: &Engine,
    of: &Replication,
    test: impl Fn(Position) -> bool,
) -> Result<bool> {
    for region in Vec::from_iter(of.others().map(|(region, _)| region)) {
        if !Position::load(engine, of, region).await?.is_some_and(&test) {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn note_passing(engine: &Engine, table: &TableRef, replication: &Replication) -> Result<()> {
    let (group, region) = (&replication.group, &replication.region);
    let mark = group.mark();
    let has_passed = mark.cut > Timestamp(0)
        && group.members.get(region).is_some_and(|own| own.passed < mark)
        && all_links(engine, replication, |link| link.passed == mark).await?;
    let stable = confirmed_cut(engine, replication).await?;
    if has_passed || stable > replication.stable {
        let noted = group::amend(engine, table, |replication| {
            if let Some(own) = replication.group.members.get_mut(region).filter(|_| has_passed) {
                own.passed = own.passed.max(mark);
            }
            replication.stable = replication.stable.max(stable);
        });
        noted.await?;
    }
    Ok(())
}

/// The latest cut that all have passed, each by its own word.
async fn confirmed_cut(engine: &Engine, of: &Replication) -> Result<Timestamp> {
    let mut cut = of.group.passed_by_all();
    if cut > of.stable {
        for region in Vec::from_iter(of.others().map(|(region, _)| region)) {
            cut = cut.min(Witness::load(engine, of, region).await?.passed.cut_in(of.group.view()));
        }
    }
    Ok(cut)
}

async fn raise_cut(engine: &Engine, table: &TableRef, replication: &Replication) -> Result<()> {
    let (cut, now) = (replication.group.cut, engine.clock.now());
    // While a region is cut off, a higher cut could only lift an expiry above a renewal there.
    if replication.stable >= cut
        && !graves(engine, replication, cut.next()..now - ROUND, 1).await?.is_empty()
        && all_links(engine, replication, |link| link.failure.is_none()).await?
    {
        group::amend(engine, table, |it| it.group.cut = it.group.cut.max(now - CUT_AGE)).await?;
    }
    Ok(())
}

/// Says whether there were any. A table that is no longer global needs none of its tombstones.
async fn remove_stable(engine: &Engine, table: &TableRef) -> Result<bool> {
    let end = table.global().map_or(Timestamp(u64::MAX), |it| it.stable.next());
    let due = graves(engine, group::of(table), Timestamp(0)..end, GRAVES_PER_STEP).await?;
    if due.is_empty() {
        return Ok(false);
    }
    // No node may still take a write on an earlier `stable`.
    engine.catalog.settle().await?;
    let removal = |grave: Vec<u8>| Removal {
        table: Arc::clone(table),
        item: [item_key(table, &grave)],
        grave,
    };
    for removed in engine.store.commit(due.into_iter().map(removal)).await {
        removed.or_fail()?;
    }
    engine.store.await_followers().await.or_fail().map(|()| true)
}

fn item_key(table: &Table, grave: &[u8]) -> Vec<u8> {
    [&table.key.space.bytes(), grave.get(CLOCK.end..).unwrap_or_default()].concat()
}

/// Removes a grave, and its tombstone if that is still there.
struct Removal {
    table: TableRef,
    item: [Vec<u8>; 1],
    grave: Vec<u8>,
}

impl Group for Removal {
    fn reads(&self) -> &[Vec<u8>] {
        &self.item
    }

    fn decide(&mut self, found: &[Option<&[u8]>], changes: &mut Changes) {
        if self.table.is_retired() {
            return;
        }
        let is_buried = |row: ItemRef<'_>| {
            row.is_tombstone()
                && self.grave.get(CLOCK) == Some(&row.version().clock.0.to_be_bytes())
        };
        if found[0].is_some_and(|row| ItemRef::parse(row).is_ok_and(is_buried)) {
            changes.delete(self.item[0].clone());
        }
        changes.push(Mutation::Delete { key: self.grave.clone() }, Visibility::MayFollow);
    }
}
