//! GetRecords

use std::ops::ControlFlow;

use serde::Deserialize;
use statordb_insight::usage::{Action, Totals};
use statordb_model::{ArrayWriter, ObjectWriter, Result};

use crate::constraints::Constraints;
use crate::log::{self, Record};
use crate::streams::{self, Shard, ShardIterator};
use crate::{Call, Engine};

const PAGE_RECORDS_MAX: i64 = 1000;
const PAGE_BYTES_MAX: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Request {
    shard_iterator: Option<String>,
    limit: Option<i64>,
}

/// Why a page ended.
enum Stop {
    /// The record with this sequence number is the first of the next page.
    Before(u64),
    /// The lane has no record, so far, at or after this sequence number.
    CaughtUp(u64),
    Closed,
}

pub(super) async fn run(call: &Call<'_>, request: Request) -> Result<Vec<u8>> {
    let mut constraints = Constraints::default();
    let iterator = constraints.text("shardIterator", request.shard_iterator, 1..=2048);
    constraints.number("limit", request.limit, 1..=PAGE_RECORDS_MAX);
    constraints.finish()?;
    let limit = request.limit.unwrap_or(PAGE_RECORDS_MAX) as usize;
    let engine = call.engine;
    let (tables, now) = (streams::sealed_tables(engine).await?, engine.clock.now());
    let iterator = ShardIterator::parse(&iterator, now)?;
    let shard = iterator.shard(&tables, now)?;

    let mut body = Vec::with_capacity(256);
    let mut reply = ObjectWriter::new(&mut body);
    let stop = read_page(engine, shard, iterator.position, limit, reply.array("Records")).await?;
    // Checked after the read, because records may have been removed just before it.
    if iterator.position < streams::trim_point(engine.clock.now()).0 {
        return Err(streams::trimmed());
    }
    call.meter(shard.window.table, Action::ReadStream, Totals::default());
    let next = match stop {
        Stop::Before(sequence) => Some(sequence),
        // A reader of a quiet shard keeps up with the horizon, since it has missed nothing.
        Stop::CaughtUp(sequence) => Some(sequence.max(streams::horizon(now))),
        Stop::Closed => None,
    };
    reply.optional("NextShardIterator", next.map(|next| iterator.moved_to(next, now).to_string()));
    drop(reply);
    Ok(body)
}

async fn read_page(
    engine: &Engine,
    shard: Shard<'_>,
    position: u64,
    limit: usize,
    mut records: ArrayWriter<'_>,
) -> Result<Stop> {
    let stream = shard.window.stream;
    let (mut stop, mut visited, mut bytes) = (Stop::CaughtUp(position), 0, 0);
    let visit = |record: Record<'_>| {
        if shard.ends_before(&record) {
            stop = Stop::Closed;
            return ControlFlow::Break(());
        }
        let size = shard.record_size(&record);
        if visited == limit || bytes + size > PAGE_BYTES_MAX {
            stop = Stop::Before(record.sequence);
            return ControlFlow::Break(());
        }
        if stream.covers(record.revision) && !record.is_silent() {
            shard.write_record(&record, size, &engine.options.region, &mut records.object());
            bytes += size;
        }
        visited += 1;
        stop = Stop::CaughtUp(record.sequence + 1);
        ControlFlow::Continue(())
    };
    // One record beyond the page tells whether the shard goes on.
    log::read(engine, shard.window.log, shard.lane, position, limit + 1, visit).await?;
    Ok(match stop {
        Stop::CaughtUp(_) if stream.closed.is_some() => Stop::Closed,
        stop => stop,
    })
}
