//! Puts the records of a source into a table, for an import or a bulk put.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use statordb_model::schema::IndexKind;
use statordb_model::{Error, ErrorKind};
use tokio::time::{Instant, sleep_until, timeout};

use super::Kind;
use super::job::{Job, Stop};
use super::reader::{Batch, Origin, Reader};
use super::record::Usage;
use super::report::Report;
use super::source::Source;
use crate::buckets::{Failure, Object};
use crate::catalog::TableRef;
use crate::consumed::Consumed;
use crate::log::Cause;
use crate::{Call, write};

const ERRORS_KEPT: usize = 10;
const WRITE_UNIT_BYTES: f64 = 1024.0;
const PAUSE_BETWEEN_CHECKS: Duration = Duration::from_secs(1);

pub(super) struct Load<'a> {
    pub source: &'a Source,
    /// Only a bulk put has these.
    pub report: Option<&'a mut Report>,
    pub units_per_second: Option<f64>,
}

impl Load<'_> {
    pub async fn run(mut self, job: &mut Job<'_>) -> Result<(), Stop> {
        if job.record.progress.is_read {
            return Ok(());
        }
        let mut objects = self.source.objects(job).await?;
        // The report may lie among the input, where it would be found after a restart.
        if let Some(report) = &self.report {
            objects.retain(|object| !object.key.starts_with(&report.output.folder));
        }
        let progress = &mut job.record.progress;
        progress.total_bytes = Some(objects.iter().map(|object| object.size).sum());
        objects.retain(|object| progress.object.as_ref().is_none_or(|it| it.key <= object.key));
        job.save(None).await?;
        for object in &objects {
            self.load(job, object).await?;
        }
        job.record.progress.is_read = true;
        match self.report {
            Some(report) => report.flush(job).await,
            None => job.save(None).await,
        }
    }

    async fn load(&mut self, job: &mut Job<'_>, object: &Object) -> Result<(), Stop> {
        let progress = &mut job.record.progress;
        if progress.object.as_ref() != Some(object) {
            (progress.earlier, progress.current) = (progress.sizes(), Default::default());
            (progress.object, progress.records) = (Some(object.clone()), 0);
        } else if progress.is_object_read {
            return Ok(());
        }
        let mut reader = Reader::start(job, self.source, object)?;
        loop {
            let batch = next_batch(&mut reader, job).await?;
            let (is_last, start) = (batch.is_last, Instant::now());
            let units = self.put(job, object, batch).await?;
            match &mut self.report {
                Some(report) => report.flush_if_due(job).await?,
                None => job.save(None).await?,
            }
            if let Some(rate) = self.units_per_second {
                sleep_until(start + Duration::from_secs_f64(units / rate)).await;
            }
            if is_last {
                return Ok(());
            }
        }
    }

    /// Gives the write units that the batch took.
    async fn put(&mut self, job: &mut Job<'_>, object: &Object, batch: Batch) -> Result<f64, Stop> {
        let (table, count) = (table(job)?, batch.records.len() as u64);
        let (mut writes, mut origins, mut refused) = (Vec::new(), Vec::new(), Vec::new());
        for (origin, intent) in batch.records {
            match intent.and_then(|intent| Ok(intent.plan(Arc::clone(&table))?)) {
                Ok(mut write) => {
                    if job.record.kind == Kind::Import {
                        write.cause = Cause::Restore;
                    }
                    writes.push(write);
                    origins.push(origin);
                }
                Err(error) => refused.push((origin, error)),
            }
        }
        let mut consumed = Consumed::new(&table, 0.0);
        let outcomes = write::each(&Call::own(job.engine), writes).await;
        for (origin, outcome) in origins.into_iter().zip(outcomes) {
            let outcome = outcome.map_err(|error| match error.kind() {
                ErrorKind::ResourceNotFound => table_gone(job),
                _ => error.into(),
            })?;
            consumed.add(&outcome.consumed);
            refused.extend(outcome.result.err().map(|error| (origin, error)));
        }
        refused.sort_by_key(|(origin, _)| origin.line.unwrap_or(u64::MAX));
        refused.iter().for_each(|(origin, error)| self.refuse(job, object, origin, error));
        let progress = &mut job.record.progress;
        progress.items += count;
        progress.records += count;
        (progress.current, progress.is_object_read) = (batch.sizes, batch.is_last);
        progress.usage.add(&consumed);
        Ok(consumed.total())
    }

    fn refuse(&mut self, job: &mut Job<'_>, object: &Object, origin: &Origin, error: &Error) {
        self.report.iter_mut().for_each(|report| report.add(object, origin, error));
        if error.kind() == ErrorKind::ConditionalCheckFailed {
            return;
        }
        let progress = &mut job.record.progress;
        progress.failed += 1;
        if progress.errors.len() < ERRORS_KEPT {
            let line = origin.line.map(|line| format!(", line {line}")).unwrap_or_default();
            progress.errors.push(format!("{}{line}: {:.300}", object.key, error.message()));
        }
    }
}

/// A slow bucket, or gigabytes of blank lines, must not keep a job from being stopped.
async fn next_batch(reader: &mut Reader<'_>, job: &Job<'_>) -> Result<Batch, Stop> {
    let mut batch = pin!(reader.next_batch(job));
    loop {
        if let Ok(batch) = timeout(PAUSE_BETWEEN_CHECKS, &mut batch).await {
            return batch;
        }
        table(job)?;
        job.check_is_wanted().await?;
    }
}

fn table(job: &Job<'_>) -> Result<TableRef, Stop> {
    let table = job.engine.catalog.tables().by_space.get(&job.record.table).cloned();
    table.filter(|table| table.deleted.is_none()).ok_or_else(|| table_gone(job))
}

/// Deleting its table is the way to cancel an import.
fn table_gone(job: &Job<'_>) -> Stop {
    const GONE: &str = "The table was deleted";
    match job.record.kind {
        Kind::Import => Stop::Cancelled(GONE),
        _ => Failure::new("ResourceNotFound", GONE).into(),
    }
}

impl Usage {
    fn add(&mut self, consumed: &Consumed) {
        let add = |sums: &mut BTreeMap<String, u64>, name: &str, bytes: f64| {
            *sums.entry(name.to_owned()).or_default() += bytes as u64;
        };
        self.table += (consumed.on_table * WRITE_UNIT_BYTES) as u64;
        for index in &consumed.table.indexes {
            let is_local = index.kind == IndexKind::Local;
            let sums = if is_local { &mut self.local } else { &mut self.global };
            let charges = consumed.on_indexes.iter().filter(|(space, _)| *space == index.key.space);
            charges.for_each(|(_, units)| add(sums, &index.name, units * WRITE_UNIT_BYTES));
        }
        for index in &consumed.table.vector_indexes {
            let charges = consumed.on_vectors.iter().filter(|(space, _)| *space == index.key.space);
            charges.for_each(|(_, bytes)| add(&mut self.vector, &index.name, *bytes));
        }
    }
}
