//! StartBulkPutItems: puts a source's records into a table that stays in use.

use serde::Deserialize;
use statordb_model::{Error, ErrorKind, Result, arn, wire_enum};
use statordb_transfer::read::puts::Syntax;

use super::export::ExportFormat;
use super::job::{Job, Stop};
use super::load::Load;
use super::location::{Location, LocationRequest};
use super::output::Output;
use super::report::{OutputType, Report};
use super::source::Source;
use super::start::{Start, check_token};
use super::{Kind, Record};
use crate::catalog::table_not_found;
use crate::constraints::Constraints;
use crate::request::parse;
use crate::{Engine, backups};

const UNITS_PER_SECOND_MIN: i64 = 1024;

wire_enum! {
    pub(super) enum Tier {
        Standard = "STANDARD",
        Accelerated = "ACCELERATED",
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request {
    client_token: Option<String>,
    table_name: Option<String>,
    input_s3_configuration: Option<InputRequest>,
    output_s3_configuration: Option<OutputRequest>,
    max_write_request_units: Option<i64>,
    performance_tier: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct InputRequest {
    #[serde(flatten, deserialize_with = "crate::request::flattened")]
    location: LocationRequest,
    input_format: Option<String>,
    input_compression_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct OutputRequest {
    #[serde(flatten, deserialize_with = "crate::request::flattened")]
    location: LocationRequest,
    output_type: Option<Vec<String>>,
}

/// A request that has passed every check that needs no table.
struct Bulk {
    table: String,
    token: Option<String>,
    source: Source,
    output: Location,
    wanted: Vec<OutputType>,
    units_per_second: Option<f64>,
    is_accelerated: bool,
}

impl Bulk {
    fn parse(json: &str) -> Result<Self> {
        let request: Request = parse(json.as_bytes())?;
        let mut constraints = Constraints::default();
        let table = constraints.table("tableName", request.table_name);
        check_token(request.client_token.as_deref(), &mut constraints);
        let input = request.input_s3_configuration.map(|it| it.check(&mut constraints));
        let input = constraints.required("inputS3Configuration", input.map(Some));
        let output = request.output_s3_configuration.map(|it| it.check(&mut constraints));
        let output = constraints.required("outputS3Configuration", output.map(Some));
        let units = request.max_write_request_units;
        constraints.number("maxWriteRequestUnits", units, UNITS_PER_SECOND_MIN..=i64::MAX);
        let tier = constraints.choice("performanceTier", request.performance_tier.as_deref());
        constraints.finish()?;
        let (source, output) = input.zip(output).expect("an absent member breaks a constraint");
        let (source, (output, wanted)) = (source?, output?);
        Ok(Self {
            table: arn::table_name(&table).to_owned(),
            token: request.client_token,
            source,
            output,
            wanted,
            units_per_second: units.map(|units| units as f64),
            is_accelerated: tier == Some(Tier::Accelerated),
        })
    }
}

impl InputRequest {
    fn check(self, constraints: &mut Constraints) -> Result<Source> {
        let location = self.location.check("inputS3Configuration.", constraints);
        let format = self.input_format.as_deref();
        let syntax = match constraints.required_choice("inputS3Configuration.inputFormat", format) {
            ExportFormat::DynamoDbJson => Syntax::DynamoDbJson,
            ExportFormat::Ion => Syntax::Ion,
        };
        let member = "inputS3Configuration.inputCompressionType";
        let compression = constraints.choice(member, self.input_compression_type.as_deref());
        Ok(Source::new(location?, syntax, compression))
    }
}

impl OutputRequest {
    fn check(self, constraints: &mut Constraints) -> Result<(Location, Vec<OutputType>)> {
        let location = self.location.check("outputS3Configuration.", constraints);
        let member = "outputS3Configuration.outputType";
        let names = constraints.required(member, self.output_type);
        let wanted =
            Vec::from_iter(names.iter().filter_map(|it| constraints.choice(member, Some(it))));
        if wanted.is_empty() {
            return Err(Error::validation(
                "OutputType needs ERROR, CONDITION_CHECK_FAILURE or both",
            ));
        }
        Ok((location?, wanted))
    }
}

pub(crate) async fn start(engine: &Engine, request: &str) -> Result<Record> {
    let Bulk { table: name, token, is_accelerated, .. } = Bulk::parse(request)?;
    let started = Start { kind: Kind::Bulk, request, token }.run(engine, |tables, edit| {
        let table = tables.by_name.get(&name).ok_or_else(|| table_not_found(&name))?;
        backups::check_is_whole(table, ErrorKind::ResourceInUse)?;
        if table.global().is_some() {
            return Err(Error::validation("Bulk puts are not supported for a global table"));
        } else if is_accelerated && !table.vector_indexes.is_empty() {
            return Err(Error::validation(
                "The PerformanceTier ACCELERATED is not supported for a table with a vector index",
            ));
        }
        let record = Record::new(Kind::Bulk, table, edit.new_space(), edit.now);
        Ok((Record { is_accelerated, ..record }, None))
    });
    started.await
}

pub(super) async fn run(job: &mut Job<'_>) -> Result<(), Stop> {
    let Bulk { source, output, wanted, units_per_second, .. } = Bulk::parse(&job.record.request)?;
    let mut report = Report::new(Output::new(&output, &job.record), wanted);
    report.output.mark_start(job).await?;
    let loaded =
        Load { source: &source, report: Some(&mut report), units_per_second }.run(job).await;
    if let Err(Stop::Interrupted(_)) = loaded {
        return loaded;
    }
    // A job that stops early still reports on what it has read.
    let flushed = report.flush(job).await;
    let region = &job.engine.options.region;
    let finished = report.output.finish(job, |record, summary| {
        summary.value("bulkOperationArn", &record.arn(region));
        summary.value("processedItemCount", &record.progress.items);
        summary.value("failedItemCount", &record.progress.failed);
    });
    loaded.and(flushed).and(finished.await)
}
