//! One run of a job, from the progress that was last saved to its end.

use std::sync::Arc;

use statordb_model::{Error, ErrorKind, Result};

use super::{Kind, NOT_CONFIGURED, Record, Status, bulk, export, import, rows, start};
use crate::Engine;
use crate::buckets::{Buckets, Failure};

pub(super) struct Job<'a> {
    pub engine: &'a Engine,
    pub buckets: &'a dyn Buckets,
    pub record: Record,
}

/// Why a run ends early.
pub(super) enum Stop {
    Failed(Failure),
    /// With the reason.
    Cancelled(&'static str),
    /// The store failed, and a later run may find it well.
    Interrupted(Error),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Internal | ErrorKind::ServiceUnavailable => Self::Interrupted(error),
            kind => Self::Failed(Failure::new(kind.reason_code(), error.message())),
        }
    }
}

impl Job<'_> {
    /// Saves the progress, with the manifest's line if a file has been written since it last was.
    pub async fn save(&self, line: Option<Vec<u8>>) -> Result<(), Stop> {
        go_on(rows::save(self.engine, &self.record, line).await?)
    }

    /// Notices a cancellation, and saves nothing.
    pub async fn check_is_wanted(&self) -> Result<(), Stop> {
        let stored = rows::load(self.engine, &self.record.name()).await?;
        go_on(stored.ok_or_else(|| Error::damaged("job"))?.status)
    }
}

fn go_on(status: Status) -> Result<(), Stop> {
    match status {
        Status::InProgress => Ok(()),
        _ => Err(Stop::Cancelled("The operation was cancelled by a request")),
    }
}

pub(super) async fn run(engine: Arc<Engine>, name: String) -> Result<()> {
    let record = rows::load(&engine, &name).await?;
    let Some(record) = record.filter(|record| record.ended.is_none()) else { return Ok(()) };
    let Some(buckets) = engine.options.buckets.as_deref() else {
        let failure = Failure::new("S3NotConfigured", NOT_CONFIGURED);
        return end(&engine, record, Err(failure.into())).await;
    };
    engine.catalog.drain().await?;
    let mut job = Job { engine: &engine, buckets, record };
    let outcome = match job.record.kind {
        Kind::Export => export::run(&mut job).await,
        Kind::Import => import::run(&mut job).await,
        Kind::Bulk => bulk::run(&mut job).await,
    };
    end(&engine, job.record, outcome).await
}

pub(super) async fn end(
    engine: &Engine,
    mut record: Record,
    outcome: Result<(), Stop>,
) -> Result<()> {
    (record.status, record.failure) = match outcome {
        Ok(()) if record.progress.failed > 0 => (Status::CompletedWithErrors, None),
        Ok(()) => (Status::Completed, None),
        Err(Stop::Failed(failure)) => (Status::Failed, Some(failure)),
        Err(Stop::Cancelled(why)) => (Status::Cancelled, Some(Failure::new("Cancelled", why))),
        Err(Stop::Interrupted(error)) => return Err(error),
    };
    // As on AWS, an import that fails before it has read anything leaves no table.
    let keeps_table = record.failure.is_none() || record.progress.items > 0;
    start::release(engine, record.space, keeps_table).await?;
    record.ended.get_or_insert(engine.clock.now().max(record.started));
    rows::end(engine, record).await
}
