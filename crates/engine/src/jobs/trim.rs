//! Removes what nothing will read again: old records, expired streams, and logs without a reader.
//! A deleted table leaves the catalog when its log goes.

use statordb_model::schema::Table;
use statordb_model::{ErrorKind, Result, Timestamp};
use statordb_store::KeyRange;

use super::Progress;
use crate::catalog::TableRef;
use crate::failure::OrFail;
use crate::{Engine, log, replication, streams};

const ROWS_PER_STEP: usize = 1024;

#[derive(Default)]
pub(super) struct Trim {
    /// The records that the sweep under way has yet to delete.
    ranges: Vec<KeyRange>,
    /// A sweep starts once in each minute of the clock.
    swept_minute: u64,
}

impl Trim {
    pub async fn step(&mut self, engine: &Engine) -> Result<Progress> {
        let now = engine.clock.now();
        let tables = streams::sealed_tables(engine).await?;
        if let Some(table) = tables.by_space.values().find(|table| has_surplus(table, now)) {
            let pruned = engine.catalog.alter(table, |table, _| {
                prune(table, now);
                Ok(())
            });
            return match pruned.await {
                Err(error) if error.kind() != ErrorKind::ResourceNotFound => Err(error),
                _ => Ok(Progress::Busy),
            };
        }
        let minute = now.whole_seconds() / 60;
        if self.ranges.is_empty() && minute != self.swept_minute {
            for table in tables.by_space.values() {
                self.ranges.extend(spent(engine, table, now).await?);
            }
            self.swept_minute = minute;
        }
        while let Some(range) = self.ranges.pop() {
            // Looking first spares an idle store the write.
            if !engine.store.rows(&range, 1).await.or_fail()?.is_empty() {
                let rest = engine.store.delete_range(range, ROWS_PER_STEP).await.or_fail()?;
                self.ranges.extend(rest);
                return Ok(Progress::Busy);
            }
        }
        Ok(Progress::Idle)
    }
}

fn has_surplus(table: &Table, now: Timestamp) -> bool {
    table.log.as_ref().is_some_and(|log| {
        log::keep_from(table, now).is_none()
            || log.streams.iter().any(|stream| streams::has_expired(stream, now))
    })
}

fn prune(table: &mut Table, now: Timestamp) {
    if log::keep_from(table, now).is_none() {
        table.log = None;
    } else if let Some(log) = &mut table.log {
        log.streams.retain(|stream| !streams::has_expired(stream, now));
    }
}

/// In each lane, the records from before the moment that the table's readers need.
async fn spent(engine: &Engine, table: &TableRef, now: Timestamp) -> Result<Vec<KeyRange>> {
    let Some((log, from)) = table.log.as_ref().zip(log::keep_from(table, now)) else {
        return Ok(Vec::new());
    };
    let ends = match table.global() {
        Some(_) => replication::release_log(engine, table, from).await?,
        None => vec![from.0; log.lanes as usize],
    };
    Ok((0..).zip(ends).map(|(lane, end)| log::range(log, lane, 0..end)).collect())
}
