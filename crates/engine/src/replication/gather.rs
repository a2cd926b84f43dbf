//! Gathers a link's next batch: records of the log, and then a page of the copy.

use std::ops::ControlFlow;

use statordb_model::schema::{Log, Table};
use statordb_model::{ItemRef, Result};
use statordb_store::{Consistency, KeyRange, SPACE_BYTES};

use super::group;
use super::message::{Batch, CHANGES_MAX, Page};
use super::progress::{self, Position};
use crate::Engine;
use crate::failure::OrFail;
use crate::log::{self, Cause, Record};

/// Short of a whole batch, so that a copy moves on beside a busy log.
const RECORDS_MAX: usize = CHANGES_MAX * 3 / 4;

pub(super) struct Gathered {
    pub batch: Batch,
    /// Where the link is once the batch has been delivered.
    pub next: Position,
    /// Whether the batch reaches the end of the log and of the copy.
    pub is_all: bool,
    pub page: Option<Page>,
}

impl Gathered {
    /// Lanes take turns at being first, so that a busy one cannot starve the others.
    pub async fn read(engine: &Engine, table: &Table, from: &Position, turn: u32) -> Result<Self> {
        let mut gathered =
            Self { batch: Batch::default(), next: from.clone(), is_all: true, page: None };
        let Some(log) = &table.log else { return Ok(gathered) };
        for lane in 0..log.lanes {
            gathered.read_lane(engine, log, (turn % log.lanes + lane) % log.lanes).await?;
        }
        // Looked at after the reading, because records may have been removed just before it.
        let trimmed = progress::trimmed(engine, group::of(table)).await?;
        if let Some(missed) = from.first_missed(table, &trimmed) {
            let next = &mut gathered.next;
            next.skip(&trimmed);
            (next.copy, next.missed) = (Some(Vec::new()), next.missed.or(Some(missed)));
        }
        if table.deleted.is_none() {
            gathered.read_copy(engine, table).await?;
        }
        Ok(gathered)
    }

    async fn read_lane(&mut self, engine: &Engine, log: &Log, lane: u32) -> Result<()> {
        if self.batch.len() == RECORDS_MAX || self.batch.is_full() {
            return Ok(());
        }
        let (batch, next) = (&mut self.batch, &mut self.next.lanes[lane as usize]);
        let (from, limit, mut count) = (*next, RECORDS_MAX - batch.len(), 0);
        let visit = |record: Record<'_>| {
            (*next, count) = (record.sequence + 1, count + 1);
            if let Some(row) = record.left.filter(|_| record.cause != Cause::Replication) {
                batch.push(row);
            }
            if batch.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        log::read(engine, log, lane, from, limit, visit).await?;
        self.is_all &= count < limit && !self.batch.is_full();
        Ok(())
    }

    async fn read_copy(&mut self, engine: &Engine, table: &Table) -> Result<()> {
        let Some(after) = self.next.copy.as_mut().filter(|_| !self.batch.is_full()) else {
            return Ok(());
        };
        let (space, start) = (table.key.space.bytes(), after.clone());
        let mut range = KeyRange::prefix(space.to_vec());
        range.resume_after([space.as_slice(), after].concat());
        let (batch, mut outcome) = (&mut self.batch, Ok(()));
        let limit = CHANGES_MAX - batch.len();
        let mut visit = |key: &[u8], row: &[u8]| {
            key[SPACE_BYTES..].clone_into(after);
            outcome = ItemRef::parse(row).map(|row| batch.push(row));
            let is_last = outcome.is_err() || batch.is_full();
            if is_last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        engine.store.scan(&range, limit, Consistency::Strong, &mut visit).await.or_fail()?;
        if self.batch.is_full() {
            self.is_all = false;
        } else {
            (self.next.copy, self.next.missed) = (None, None);
        }
        let (last, stable) = (self.next.copy.clone(), group::of(table).stable);
        self.page = Some(Page { after: start, last, stable });
        outcome
    }
}
