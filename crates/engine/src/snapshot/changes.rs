//! What became of each item between two moments.
//!
//! A hold keeps the log, and its space gathers one change record for each key: the item before the
//! first write of the period, and after the last. An item that came and went leaves an empty row.
//! So a step can be repeated.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use serde::{Deserialize, Serialize};
use statordb_model::schema::{Snapshot, Table};
use statordb_model::{Error, Item, ItemRef, Result, Timestamp, Version};
use statordb_store::{Consistency, KeyRange, SPACE_BYTES};

use super::{PAGE_BYTES, PAGE_ROWS, Page, resolve, undo};
use crate::Engine;
use crate::failure::OrFail;
use crate::log::{self, Cause, Change, Record};

/// It has at least one image.
pub(crate) struct NetChange {
    pub old: Option<Item>,
    pub new: Option<Item>,
    /// Of the last write.
    pub version: Version,
}

/// How far the log has been gathered.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gathered {
    lane: u32,
    sequence: u64,
    /// Where the lane ended when it was begun. A record can lie well after its time.
    end: Option<u64>,
}

impl NetChange {
    fn of(record: &Record<'_>) -> Self {
        let [old, new] = [record.old, record.new].map(|image| image.map(ItemRef::to_item));
        Self { old, new, version: record.version }
    }

    fn decode(key: &[u8], row: &[u8]) -> Result<Option<Self>> {
        (!row.is_empty()).then(|| Ok(Self::of(&Record::decode(key, row)?))).transpose()
    }

    /// The row for this change, coming after the one that `earlier` holds.
    fn after(&self, key: &[u8], earlier: Option<&[u8]>) -> Result<Vec<u8>> {
        let old = match earlier {
            Some(row) => Self::decode(key, row)?.and_then(|change| change.old),
            None => self.old.clone(),
        };
        let (old, new) = (old.as_ref(), self.new.as_ref());
        let change =
            Change { key, old, new, tombstone: None, version: self.version, cause: Cause::Request };
        Ok(old.or(new).map_or_else(Vec::new, |_| change.encode(0)))
    }

    fn bytes(&self) -> usize {
        self.old.iter().chain(&self.new).map(|item| item.bytes().len()).sum()
    }
}

/// Takes a step through the log, for the items in `keys`. Gives nothing once all is gathered.
/// The hold must rewind to the start of the period, and the catalog must have been drained since.
pub(crate) async fn gather(
    engine: &Engine,
    snapshot: Snapshot,
    period: &Range<Timestamp>,
    keys: &KeyRange,
    Gathered { lane, sequence, end }: Gathered,
) -> Result<Option<Gathered>> {
    let (table, hold) = resolve(engine, snapshot).await?;
    let Some(log) = table.log.as_ref().filter(|log| lane < log.lanes) else { return Ok(None) };
    let (mut changes, mut bytes, mut outcome) = (BTreeMap::new(), 0, Ok(()));
    let end = match end {
        Some(end) => end,
        None => log::end(engine, log, lane).await?,
    };
    let mut next = end;
    let visit = |record: Record<'_>| {
        next = record.sequence + 1;
        if period.contains(&record.version.clock) && !record.is_silent() {
            outcome = note(&table, keys, &record, &mut changes).map(|added| bytes += added);
        }
        let goes_on = bytes < PAGE_BYTES && outcome.is_ok();
        if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    log::read(engine, log, lane, sequence.max(undo::start(&hold).0), PAGE_ROWS, visit).await?;
    outcome?;
    save(engine, snapshot, changes).await?;
    Ok(Some(match next < end {
        true => Gathered { lane, sequence: next, end: Some(end) },
        false => Gathered { lane: lane + 1, ..Gathered::default() },
    }))
}

/// Gives the memory that the change takes.
fn note(
    table: &Table,
    keys: &KeyRange,
    record: &Record<'_>,
    changes: &mut BTreeMap<Vec<u8>, NetChange>,
) -> Result<usize> {
    let key = record.key_in(table)?;
    if !keys.contains(&key) {
        return Ok(0);
    }
    let mut change = NetChange::of(record);
    let bytes = change.bytes();
    if let Some(earlier) = changes.remove(&key) {
        change.old = earlier.old;
    }
    changes.insert(key, change);
    Ok(bytes)
}

async fn save(
    engine: &Engine,
    snapshot: Snapshot,
    changes: BTreeMap<Vec<u8>, NetChange>,
) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let in_hold = |key: &Vec<u8>| [&snapshot.hold.bytes(), &key[SPACE_BYTES..]].concat();
    let keys = Vec::from_iter(changes.keys().map(in_hold));
    let saved = engine.store.update(keys.clone(), move |found, rows| {
        for ((key, change), earlier) in keys.iter().zip(changes.values()).zip(found) {
            rows.put(key.clone(), change.after(key, *earlier)?);
        }
        Ok::<_, Error>(())
    });
    saved.await.or_fail()?
}

/// The changes that were gathered, in key order.
pub(crate) async fn page(
    engine: &Engine,
    snapshot: Snapshot,
    after: &[u8],
) -> Result<Page<NetChange>> {
    let mut range = KeyRange::prefix(snapshot.hold.bytes().to_vec());
    range.resume_after([&snapshot.hold.bytes(), after].concat());
    let (mut changes, mut next, mut bytes) = (Vec::new(), None, 0);
    let mut visit = |key: &[u8], row: &[u8]| {
        changes.extend(NetChange::decode(key, row).transpose());
        next = Some(key[SPACE_BYTES..].to_vec());
        bytes += row.len();
        if bytes < PAGE_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    engine.store.scan(&range, PAGE_ROWS, Consistency::Strong, &mut visit).await.or_fail()?;
    // The space of a hold that has ended may have been half emptied.
    resolve(engine, snapshot).await?;
    Ok(Page { items: changes.into_iter().collect::<Result<_>>()?, next })
}
