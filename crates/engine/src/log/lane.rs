//! Reads one lane of a log.

use std::ops::{ControlFlow, Range};

use statordb_model::schema::Log;
use statordb_model::{Result, Timestamp};
use statordb_store::{Consistency, Direction, KeyRange};

use super::Record;
use crate::Engine;
use crate::failure::OrFail;

/// The keys of the lane's records that have these sequence numbers.
pub(crate) fn range(log: &Log, lane: u32, sequences: Range<u64>) -> KeyRange {
    let key =
        |sequence: u64| log.space.key(super::lane_hash(lane, log.lanes), &sequence.to_be_bytes());
    KeyRange::new(key(sequences.start), key(sequences.end))
}

/// Visits up to `limit` records in order, starting with the first at or after `from_sequence`.
/// The visit holds a snapshot, so keep it short.
pub(crate) async fn read(
    engine: &Engine,
    log: &Log,
    lane: u32,
    from_sequence: u64,
    limit: usize,
    visit: impl FnMut(Record<'_>) -> ControlFlow<()> + Send,
) -> Result<()> {
    scan(engine, &range(log, lane, from_sequence..u64::MAX), limit, visit).await
}

/// A sequence number above those of the lane's records, and not above that of any still to come.
pub(crate) async fn end(engine: &Engine, log: &Log, lane: u32) -> Result<u64> {
    end_before(engine, log, lane, u64::MAX).await
}

/// The [`end`] that the lane would have without the records from `sequence` on.
pub(crate) async fn end_before(
    engine: &Engine,
    log: &Log,
    lane: u32,
    sequence: u64,
) -> Result<u64> {
    Ok(last_before(engine, log, lane, sequence).await?.0)
}

/// [`end_before`], and the clock of the record that ends there.
pub(crate) async fn last_before(
    engine: &Engine,
    log: &Log,
    lane: u32,
    sequence: u64,
) -> Result<(u64, Timestamp)> {
    let backward = KeyRange { direction: Direction::Backward, ..range(log, lane, 0..sequence) };
    let mut end = (0, Timestamp(0));
    let visit = |last: Record<'_>| {
        end = (last.sequence + 1, last.version.clock);
        ControlFlow::Break(())
    };
    scan(engine, &backward, 1, visit).await.map(|()| end)
}

/// The [`end`] of each lane.
pub(crate) async fn ends(engine: &Engine, log: &Log) -> Result<Vec<u64>> {
    let mut ends = Vec::new();
    for lane in 0..log.lanes {
        ends.push(end(engine, log, lane).await?);
    }
    Ok(ends)
}

async fn scan(
    engine: &Engine,
    range: &KeyRange,
    limit: usize,
    mut visit: impl FnMut(Record<'_>) -> ControlFlow<()> + Send,
) -> Result<()> {
    let mut outcome = Ok(());
    let mut visit_row = |key: &[u8], row: &[u8]| match Record::decode(key, row) {
        Ok(record) => visit(record),
        Err(error) => {
            outcome = Err(error);
            ControlFlow::Break(())
        }
    };
    engine.store.scan(range, limit, Consistency::Strong, &mut visit_row).await.or_fail()?;
    outcome
}
