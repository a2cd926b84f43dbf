//! Starts a job, unless its client token shows that it has been started already.

use std::time::Duration;

use statordb_model::key::Space;
use statordb_model::schema::{Filling, Table};
use statordb_model::{Error, ErrorKind, Result, Timestamp};

use super::rows::{self, Active};
use super::{Kind, NOT_CONFIGURED, Record};
use crate::Engine;
use crate::backups::transfer;
use crate::catalog::{Edit, Tables};
use crate::constraints::Constraints;
use crate::request::parse;

const TOKEN_LIFE: Duration = Duration::from_secs(8 * 60 * 60);

/// A request whose members meet their constraints.
pub(super) struct Start<'a> {
    pub kind: Kind,
    pub request: &'a str,
    pub token: Option<String>,
}

pub(super) fn check_token(token: Option<&str>, constraints: &mut Constraints) {
    if let Some(token) = token.filter(|token| token.is_empty() || token.contains('$')) {
        constraints.fail("clientToken", token, r"satisfy regular expression pattern: ^[^\$]+$");
    }
}

impl Start<'_> {
    /// `reserve` gives the job's record, and the definition that it changes or adds.
    pub async fn run(
        self,
        engine: &Engine,
        reserve: impl FnOnce(&Tables, &mut Edit) -> Result<(Record, Option<Table>)> + Send,
    ) -> Result<Record> {
        if engine.options.buckets.is_none() {
            return Err(Error::validation(NOT_CONFIGURED));
        }
        let given: serde_json::Value = parse(self.request.as_bytes())?;
        // A retry that overtakes its original must not find the table's name taken.
        let _turn = engine.starting_transfer.lock().await;
        let earlier = self.earlier(engine).await?;
        if let Some(earlier) = earlier.as_ref().filter(|it| holds_token(it, engine.clock.now())) {
            let is_same = given == parse::<serde_json::Value>(earlier.request.as_bytes())?;
            return if is_same { Ok(earlier.clone()) } else { Err(conflict(self.kind)) };
        }
        let mut reserved = None;
        let changed = engine.catalog.change(|tables, edit| {
            let (record, table) = reserve(tables, edit)?;
            reserved = Some(record);
            Ok(Vec::from_iter(table))
        });
        changed.await?;
        let reserved = reserved.expect("a change that succeeds has been decided");
        let record = Record { request: self.request.to_owned(), token: self.token, ..reserved };
        // If the outcome is unknown, the runner finds out whether to release the reservation.
        let inserted = rows::insert(engine, &record, earlier.map(|it| it.name()), admit).await?;
        if !matches!(inserted, Ok(true)) {
            release(engine, record.space, false).await?;
            let message = "Another node has just started a job with this ClientToken: try again";
            return inserted.and(Err(Error::new(ErrorKind::ServiceUnavailable, message)));
        }
        engine.catalog.changed.notify_waiters();
        Ok(record)
    }

    async fn earlier(&self, engine: &Engine) -> Result<Option<Record>> {
        match &self.token {
            Some(token) => rows::with_token(engine, self.kind, token).await,
            None => Ok(None),
        }
    }
}

fn holds_token(record: &Record, now: Timestamp) -> bool {
    let from = if record.kind == Kind::Bulk { Some(record.started) } else { record.ended };
    from.is_none_or(|from| now < from + TOKEN_LIFE)
}

fn conflict(kind: Kind) -> Error {
    let kind = match kind {
        Kind::Export => ErrorKind::ExportConflict,
        Kind::Import => ErrorKind::ImportConflict,
        Kind::Bulk => ErrorKind::IdempotentParameterMismatch,
    };
    Error::new(kind, "The ClientToken was used before, in a request with other parameters")
}

/// Applies AWS's quotas.
fn admit(new: &Active, active: &[Active]) -> Result<()> {
    let alike = || active.iter().filter(|job| job.kind == new.kind);
    if new.kind == Kind::Bulk && alike().any(|job| job.table == new.table) {
        let message = "A bulk operation on this table is already in progress";
        return Err(Error::new(ErrorKind::ResourceInUse, message));
    }
    let (most, what) = match new.kind {
        Kind::Export => (300, "exports"),
        Kind::Import => (50, "imports"),
        Kind::Bulk => (5, "bulk operations of one performance tier"),
    };
    if alike().filter(|job| job.is_accelerated == new.is_accelerated).count() >= most {
        let message = format!("No more than {most} {what} can be in progress at once");
        return Err(Error::new(ErrorKind::LimitExceeded, message));
    }
    Ok(())
}

/// The spaces of the jobs that have reserved something in a table, and since when.
pub(super) fn reservations(table: &Table) -> impl Iterator<Item = (Space, Timestamp)> {
    let holds = table.holds.iter().filter(|hold| hold.is_exported);
    let filled =
        (table.filling == Some(Filling::Import)).then_some((table.key.space, table.created));
    holds.map(|hold| (hold.space, hold.taken)).chain(filled)
}

/// Ends an export's hold. An import's table becomes active if it is kept, and is deleted if not.
pub(super) async fn release(engine: &Engine, space: Space, keeps_table: bool) -> Result<()> {
    // An active table has all of its index entries.
    engine.catalog.drain().await?;
    let released = engine.catalog.alter_each(|table, edit| {
        if !reservations(table).any(|(reserved, _)| reserved == space) {
        } else if table.key.space != space {
            table.to_mut().holds.retain(|hold| hold.space != space);
        } else if keeps_table {
            table.to_mut().filling = None;
        } else {
            transfer::discard(table.to_mut(), edit.now);
        }
    });
    released.await
}
