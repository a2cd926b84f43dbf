//! Fills a hold's space from the log: under each key that was written after the moment, the item as
//! it was before the first such write, or an empty row if there was none.
//!
//! Each lane is followed in order and a row is never replaced, so a step can be repeated.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use statordb_model::schema::{Hold, Snapshot, Table};
use statordb_model::{Error, Result, Timestamp};
use statordb_store::{Consistency, SPACE_BYTES};

use super::resolve;
use crate::Engine;
use crate::catalog::TableRef;
use crate::failure::OrFail;
use crate::jobs::backfill::cursor_key;
use crate::log::{self, Record};

const RECORDS_PER_STEP: usize = 1024;
const BYTES_PER_STEP: usize = 2 << 20;
/// How far one node's clock may be behind another's.
const CLOCK_SKEW_MAX: Duration = Duration::from_secs(1);

/// No write after the hold's moment lies before this in the log.
pub(super) fn start(hold: &Hold) -> Timestamp {
    hold.rewind_to.unwrap_or(hold.taken) - CLOCK_SKEW_MAX
}

/// Takes a step through the records from before the hold was taken, of which there may be weeks.
/// Says whether that was the last.
pub(super) async fn approach(engine: &Engine, snapshot: Snapshot) -> Result<bool> {
    let (table, hold) = resolve(engine, snapshot).await?;
    let Some(log) = table.log.as_ref().filter(|_| hold.rewind_to.is_some()) else {
        return Ok(true);
    };
    let mut goals = log::ends(engine, log).await?;
    goals.iter_mut().for_each(|goal| *goal = hold.taken.0.min(*goal));
    step(engine, &table, hold, &goals).await
}

/// Notes every write that could be seen when this was called.
pub(super) async fn follow_to_end(engine: &Engine, snapshot: Snapshot) -> Result<()> {
    let (mut table, mut hold) = resolve(engine, snapshot).await?;
    let Some(log) = &table.log else { return Ok(()) };
    engine.store.await_followers().await.or_fail()?;
    let goals = log::ends(engine, log).await?;
    while !step(engine, &table, hold, &goals).await? {
        tokio::task::yield_now().await;
        (table, hold) = resolve(engine, snapshot).await?;
    }
    Ok(())
}

/// Reads on in a lane that is short of its goal. Says whether all have reached theirs.
async fn step(engine: &Engine, table: &TableRef, hold: Hold, goals: &[u64]) -> Result<bool> {
    let mut reached = load_progress(engine, hold, goals.len()).await?;
    let behind = |reached: &[u64]| reached.iter().zip(goals).position(|(at, goal)| at < goal);
    let Some((log, lane)) = table.log.as_ref().zip(behind(&reached)) else { return Ok(true) };
    let (mut images, mut bytes, mut outcome) = (BTreeMap::new(), 0, Ok(()));
    let mut next = goals[lane];
    let visit = |record: Record<'_>| {
        next = record.sequence + 1;
        if is_after(&record, hold) && !record.is_silent() {
            match image(table, hold, &record) {
                Ok((key, row)) => bytes += images.entry(key).or_insert(row).len(),
                Err(error) => outcome = Err(error),
            }
        }
        if bytes < BYTES_PER_STEP { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    log::read(engine, log, lane as u32, reached[lane], RECORDS_PER_STEP, visit).await?;
    outcome?;
    reached[lane] = next;
    Ok(save(engine, table, hold, images, &reached).await? && behind(&reached).is_none())
}

fn is_after(record: &Record<'_>, hold: Hold) -> bool {
    record.revision >= hold.revision
        || hold.rewind_to.is_some_and(|moment| record.version.clock > moment)
}

/// The row that undoes a write.
fn image(table: &Table, hold: Hold, record: &Record<'_>) -> Result<(Vec<u8>, Bytes)> {
    let mut key = record.key_in(table)?;
    key[..SPACE_BYTES].copy_from_slice(&hold.space.bytes());
    Ok((key, record.old.map(|item| item.to_item().bytes().clone()).unwrap_or_default()))
}

/// The next sequence number to read in each lane.
async fn load_progress(engine: &Engine, hold: Hold, lanes: usize) -> Result<Vec<u64>> {
    let row = engine.store.get_one(cursor_key(hold.space), Consistency::Strong).await.or_fail()?;
    let Some(row) = row else { return Ok(vec![start(&hold).0; lanes]) };
    let reached: Vec<_> = row.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    (reached.len() == lanes).then_some(reached).ok_or_else(|| Error::damaged("log position"))
}

/// Writes nothing, and says so, if the definition has changed: the hold may have gone with it.
async fn save(
    engine: &Engine,
    table: &TableRef,
    hold: Hold,
    images: BTreeMap<Vec<u8>, Bytes>,
    reached: &[u64],
) -> Result<bool> {
    let table = Arc::clone(table);
    let reached: Bytes = reached.iter().flat_map(|sequence| sequence.to_le_bytes()).collect();
    let saved = engine.store.update(images.keys().cloned().collect(), move |found, changes| {
        if table.is_retired() {
            return false;
        }
        for ((key, image), _) in images.iter().zip(found).filter(|(_, row)| row.is_none()) {
            changes.put(key.clone(), image.clone());
        }
        changes.put(cursor_key(hold.space), reached.clone());
        true
    });
    saved.await.or_fail()
}
