//! ExportTableToPointInTime, from its request to its manifests.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::Deserialize;
use statordb_language::Compiled;
use statordb_model::schema::{Snapshot, Table};
use statordb_model::{Error, ErrorKind, ObjectWriter, Result, Timestamp, arn, wire_enum};
use statordb_transfer::Format;
use statordb_transfer::write::Writer;

use super::job::{Job, Stop};
use super::location::{Location, LocationRequest};
use super::output::{Output, time};
use super::selection::{FilterRequest, Part, Selection};
use super::start::{Start, check_token};
use super::{Kind, Record};
use crate::backups::{recovery, table_not_found};
use crate::buckets::Encryption;
use crate::constraints::Constraints;
use crate::request::parse;
use crate::snapshot::changes;
use crate::{Engine, snapshot};

/// How much JSON is read for each data file. A file is held in memory until it has been written.
const FILE_BYTES: usize = 16 << 20;
const PERIOD_MIN: Duration = Duration::from_secs(15 * 60);
const PERIOD_MAX: Duration = Duration::from_secs(24 * 60 * 60);
const INCREMENTAL_BILLED_BYTES_MIN: u64 = 10_000_000;

wire_enum! {
    pub(super) enum ExportFormat {
        DynamoDbJson = "DYNAMODB_JSON",
        Ion = "ION",
    }
}

wire_enum! {
    pub(super) enum ExportType {
        Full = "FULL_EXPORT",
        Incremental = "INCREMENTAL_EXPORT",
    }
}

wire_enum! {
    pub(super) enum View {
        NewImage = "NEW_IMAGE",
        NewAndOldImages = "NEW_AND_OLD_IMAGES",
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request {
    table_arn: Option<String>,
    client_token: Option<String>,
    s3_prefix: Option<String>,
    export_time: Option<f64>,
    export_format: Option<String>,
    export_type: Option<String>,
    incremental_export_specification: Option<IncrementalRequest>,
    filter_specification: Option<FilterRequest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct IncrementalRequest {
    export_from_time: Option<f64>,
    export_to_time: Option<f64>,
    export_view_type: Option<String>,
}

/// A request that has passed every check that needs no table.
pub(super) struct Export {
    table: String,
    token: Option<String>,
    pub location: Location,
    pub format: ExportFormat,
    pub view: View,
    /// In seconds. Only an incremental export has `since`.
    since: Option<f64>,
    moment: Option<f64>,
    compiled: Compiled,
}

impl ExportType {
    pub fn of(record: &Record) -> Self {
        record.since.map_or(Self::Full, |_| Self::Incremental)
    }
}

impl Export {
    pub fn parse(json: &str) -> Result<Self> {
        let request: Request = parse(json.as_bytes())?;
        let mut location: LocationRequest = parse(json.as_bytes())?;
        location.s3_key_prefix = request.s3_prefix;
        let mut constraints = Constraints::default();
        let table = constraints.text("tableArn", request.table_arn, 1..=1024);
        check_token(request.client_token.as_deref(), &mut constraints);
        let location = location.check("", &mut constraints);
        let format = constraints.choice("exportFormat", request.export_format.as_deref());
        let kind = constraints.choice("exportType", request.export_type.as_deref());
        let period = request.incremental_export_specification;
        let view = period.as_ref().and_then(|period| period.export_view_type.as_deref());
        let view = constraints.choice("incrementalExportSpecification.exportViewType", view);
        constraints.finish()?;
        let refuse = |reason| Err(Error::validation(format!("Invalid Request: {reason}")));
        let (since, moment) = match (kind.unwrap_or(ExportType::Full), period) {
            (ExportType::Full, None) => (None, request.export_time),
            (ExportType::Full, Some(_)) => {
                return refuse("IncrementalExportSpecification is only for an INCREMENTAL_EXPORT");
            }
            _ if request.export_time.is_some() => {
                return refuse("ExportTime is only for a FULL_EXPORT");
            }
            (_, Some(period)) if period.export_from_time.is_some() => {
                (period.export_from_time, period.export_to_time)
            }
            _ => return refuse("An INCREMENTAL_EXPORT needs an ExportFromTime"),
        };
        Ok(Self {
            table: arn::table_name(&table).to_owned(),
            token: request.client_token,
            location: location?,
            format: format.unwrap_or(ExportFormat::DynamoDbJson),
            view: view.unwrap_or(View::NewAndOldImages),
            since,
            moment,
            compiled: request.filter_specification.unwrap_or_default().compile()?,
        })
    }

    /// The start of an incremental export's period, and the moment that the request names.
    fn times(&self, table: &Table, now: Timestamp) -> Result<[Option<Timestamp>; 2]> {
        let recoverable = recovery::period(table, now)?;
        let millisecond = |member, seconds: Option<f64>| {
            let found = seconds.map(|seconds| recovery::millisecond(&recoverable, seconds));
            found.map(|found| found.ok_or_else(|| outside(member, &recoverable))).transpose()
        };
        let Some(since) = millisecond("ExportFromTime", self.since)? else {
            return Ok([None, millisecond("ExportTime", self.moment)?.map(|it| *it.end())]);
        };
        // The end is reported to the millisecond, and the next export may start from there.
        let until = millisecond("ExportToTime", self.moment)?.map(|it| *it.start());
        let (since, until) = (*since.start(), until.unwrap_or(Timestamp(now.0 / 1000 * 1000)));
        // The start may have been moved up to that of the recovery period, by under a second.
        if until < since + PERIOD_MIN - Duration::from_secs(1) || until > since + PERIOD_MAX {
            let message = "ExportToTime must be from 15 minutes to 24 hours after ExportFromTime";
            return Err(Error::new(ErrorKind::InvalidExportTime, message));
        }
        Ok([Some(since), Some(until)])
    }

    fn summarize(&self, record: &Record, region: &str, out: &mut ObjectWriter<'_>) {
        out.value("version", record.since.map_or("2020-06-30", |_| "2023-08-01"));
        out.value("exportArn", &record.arn(region));
        if let Some(since) = record.since {
            out.value("exportFromTime", &time(since));
            out.value("exportToTime", &time(record.moment));
            out.value("outputView", &self.view);
        } else {
            out.value("exportTime", &time(record.moment));
        }
        let Location { bucket, prefix } = &self.location;
        let (algorithm, key) = match &bucket.encryption {
            Some(Encryption::Aes256) => (Some("AES256"), None),
            Some(Encryption::Kms(key)) => (Some("KMS"), key.as_ref()),
            None => (None, None),
        };
        out.value("s3Bucket", &bucket.name);
        out.value("s3Prefix", &Some(prefix).filter(|prefix| !prefix.is_empty()));
        out.value("s3SseAlgorithm", &algorithm);
        out.value("s3SseKmsKeyId", &key);
        out.value("billedSizeBytes", &record.progress.billed_bytes);
        out.value("itemCount", &record.progress.items);
        out.value("outputFormat", &self.format);
        out.value("exportType", &ExportType::of(record));
    }
}

fn outside(member: &str, period: &RangeInclusive<Timestamp>) -> Error {
    let [earliest, latest] = [period.start(), period.end()].map(|moment| time(*moment));
    let message = format!("{member} must be between {earliest} and {latest}");
    Error::new(ErrorKind::InvalidExportTime, message)
}

pub(crate) async fn start(engine: &Engine, request: &str) -> Result<Record> {
    let export = Export::parse(request)?;
    let start = Start { kind: Kind::Export, request, token: export.token.clone() };
    let started = start.run(engine, |tables, edit| {
        let name = &export.table;
        let mut table = tables.by_name.get(name).ok_or_else(|| table_not_found(name))?.revised();
        let [since, moment] = export.times(&table, edit.now)?;
        Selection::plan(&table, &export.compiled)?;
        let snapshot = snapshot::take(&mut table, since.or(moment), None, &engine.options, edit);
        table.holds.last_mut().into_iter().for_each(|hold| hold.is_exported = true);
        let record = Record::new(Kind::Export, &table, snapshot.hold, edit.now);
        Ok((Record { since, moment: moment.unwrap_or(edit.now), ..record }, Some(table)))
    });
    started.await
}

pub(super) async fn run(job: &mut Job<'_>) -> Result<(), Stop> {
    let export = Export::parse(&job.record.request)?;
    let output = Output::new(&export.location, &job.record);
    output.mark_start(job).await?;
    if !job.record.progress.is_read {
        write_files(job, &export, &output).await?;
    }
    if job.record.since.is_some() {
        let billed = &mut job.record.progress.billed_bytes;
        *billed = INCREMENTAL_BILLED_BYTES_MIN.max(*billed);
    }
    let region = &job.engine.options.region;
    output.finish(job, |record, summary| export.summarize(record, region, summary)).await
}

async fn write_files(job: &mut Job<'_>, export: &Export, output: &Output) -> Result<(), Stop> {
    let engine = job.engine;
    let snapshot = Snapshot { table: job.record.table, hold: job.record.space };
    let (table, _) = snapshot::resolve(engine, snapshot).await?;
    let selection = Selection::plan(&table, &export.compiled)?;
    let period = job.record.since.map(|since| since..job.record.moment);
    while let Some(period) = &period
        && let Some(gathered) =
            changes::gather(engine, snapshot, period, &selection.keys, job.record.progress.gathered)
                .await?
    {
        job.record.progress.gathered = gathered;
        job.save(None).await?;
    }
    let shows_old = export.view == View::NewAndOldImages;
    while !job.record.progress.is_read {
        let (progress, mut part) = (&mut job.record.progress, Part::default());
        while !progress.is_read && part.json_bytes < FILE_BYTES {
            let (after, part) = (&progress.position, &mut part);
            let next = match period {
                Some(_) => selection.read_changes(engine, snapshot, after, shows_old, part).await?,
                None => selection.read_items(engine, snapshot, after, part).await?,
            };
            (progress.is_read, progress.position) = (next.is_none(), next.unwrap_or_default());
            tokio::task::yield_now().await;
        }
        write_part(job, export.format, output, part).await?;
    }
    Ok(())
}

async fn write_part(
    job: &mut Job<'_>,
    format: ExportFormat,
    output: &Output,
    Part { lines, billed_bytes, .. }: Part,
) -> Result<(), Stop> {
    let progress = &mut job.record.progress;
    progress.items += lines.len() as u64;
    progress.billed_bytes += billed_bytes;
    // As on AWS, even an export of nothing has a data file.
    if lines.is_empty() && (progress.files > 0 || !progress.is_read) {
        return job.save(None).await;
    }
    let (format, extension) = match format {
        ExportFormat::DynamoDbJson => (Format::DynamoDbJson, "json"),
        ExportFormat::Ion => (Format::Ion, "ion"),
    };
    let written = output.add_file(job, extension, lines.len(), move |out| {
        let mut writer = Writer::of_lines(out, format);
        lines.into_iter().try_for_each(|line| line.write(&mut writer))?;
        writer.finish().map(drop)
    });
    written.await
}
