//! The change log: one record for each write that changed an item, in lanes chosen by hash.
//!
//! A record's key is the log's space, its lane and a sequence number. The number rises within a
//! lane, and is at least the write's clock in microseconds. So every write made from some moment
//! on lies at or after that moment's number, where a few earlier ones may lie too.
//!
//! Whatever reads the log states its needs in two places: [`active`] and [`keep_from`].
//! Replication has none of its own, because a global table always has a stream.

mod lane;
mod record;

use statordb_model::Timestamp;
use statordb_model::schema::{Log, Table};
use statordb_store::Mutation;

pub(crate) use lane::{end, end_before, ends, last_before, range, read};
pub(crate) use record::{Cause, Change, Record};

use crate::catalog::Edit;
use crate::{Options, snapshot, streams, vectors};

/// The table's log, if anything reads what is written now.
fn active(table: &Table) -> Option<&Log> {
    let reasons = [
        table.open_stream().is_some(),
        table.recovery.is_some(),
        !table.holds.is_empty(),
        !table.vector_indexes.is_empty(),
    ];
    table.log.as_ref().filter(|_| reasons.contains(&true))
}

/// The moment from which the table's records must be kept, or `None` if nothing needs its log.
/// The table may be a deleted one.
pub(crate) fn keep_from(table: &Table, now: Timestamp) -> Option<Timestamp> {
    let reasons = [
        streams::keep_from(table, now),
        table.recovery.map(|recovery| recovery.since),
        snapshot::keep_from(table),
        vectors::keep_from(table, now),
    ];
    reasons.into_iter().flatten().min()
}

/// The table's log, made if it has none. The same edit must give [`keep_from`] a reason to keep it.
pub(crate) fn ensure<'a>(table: &'a mut Table, options: &Options, edit: &mut Edit) -> &'a mut Log {
    table.log.get_or_insert_with(|| Log {
        space: edit.new_space(),
        lanes: options.lanes,
        streams: Vec::new(),
    })
}

/// The lane, among `lanes`, of the item with this key.
pub(crate) fn lane_of(key: &[u8], lanes: u32) -> u32 {
    ((u64::from(statordb_model::key::hash_of(key)) * u64::from(lanes)) >> 32) as u32
}

/// The hash in the keys of a lane: the least of its items' hashes, so that lanes spread as items do.
pub(crate) fn lane_hash(lane: u32, lanes: u32) -> u32 {
    (u64::from(lane) << 32).div_ceil(lanes.into()) as u32
}

/// The record to append for a change, if the table keeps one.
pub(crate) fn record(table: &Table, change: Change<'_>) -> Option<Mutation> {
    let log = active(table)?;
    // A stream's records lie after its opening, even if the clock has since been set back.
    let opened = table.open_stream().map_or(0, |stream| stream.opened.time.0);
    Some(Mutation::Append {
        lane: log.space.key(lane_hash(lane_of(change.key, log.lanes), log.lanes), &[]),
        floor: change.version.clock.0.max(opened + 1),
        value: change.encode(table.revision).into(),
    })
}
