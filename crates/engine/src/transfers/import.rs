//! ImportTable: a new table, which is not served until a source has filled it.

use serde::Deserialize;
use serde_json::{Map, Value};
use statordb_model::schema::Filling;
use statordb_model::{Error, Result, wire_enum};
use statordb_transfer::read::puts::{Csv, Syntax};
use statordb_transfer::{CellType, Column};

use super::job::{Job, Stop};
use super::load::Load;
use super::location::LocationRequest;
use super::source::Source;
use super::start::{Start, check_token};
use super::{Kind, Record};
use crate::Engine;
use crate::buckets::Failure;
use crate::constraints::{Constraints, outline};
use crate::operations::create_table::{self, NewTable};
use crate::request::parse;

/// The members of CreateTable that an import has.
const TABLE_MEMBERS: [&str; 9] = [
    "TableName",
    "AttributeDefinitions",
    "KeySchema",
    "BillingMode",
    "ProvisionedThroughput",
    "OnDemandThroughput",
    "SSESpecification",
    "GlobalSecondaryIndexes",
    "VectorIndexes",
];

wire_enum! {
    enum InputFormat {
        DynamoDbJson = "DYNAMODB_JSON",
        Ion = "ION",
        Csv = "CSV",
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Request {
    client_token: Option<String>,
    s3_bucket_source: Option<LocationRequest>,
    input_format: Option<String>,
    input_format_options: Option<FormatOptions>,
    input_compression_type: Option<String>,
    table_creation_parameters: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct FormatOptions {
    csv: Option<CsvRequest>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CsvRequest {
    delimiter: Option<String>,
    header_list: Option<Vec<String>>,
}

/// A request that has passed every check that needs no table.
struct Import {
    token: Option<String>,
    source: Source,
    table: NewTable,
}

impl Import {
    fn parse(json: &str) -> Result<Self> {
        let request: Request = parse(json.as_bytes())?;
        let mut constraints = Constraints::default();
        check_token(request.client_token.as_deref(), &mut constraints);
        let location = constraints.required("s3BucketSource", request.s3_bucket_source.map(Some));
        let location = location.map(|it| it.check("s3BucketSource.", &mut constraints));
        let format = constraints.required_choice("inputFormat", request.input_format.as_deref());
        let compression = request.input_compression_type.as_deref();
        let compression = constraints.choice("inputCompressionType", compression);
        let csv = request.input_format_options.and_then(|options| options.csv);
        csv.iter().for_each(|csv| csv.check(&mut constraints));
        let table =
            constraints.required("tableCreationParameters", request.table_creation_parameters);
        constraints.finish()?;
        let location = location.expect("an absent member breaks a constraint")?;
        let table = new_table(table)?;
        let syntax = match (format, csv) {
            (InputFormat::Csv, csv) => Syntax::Csv(csv.unwrap_or_default().for_table(&table)),
            (_, Some(_)) => {
                return Err(Error::validation(
                    "InputFormatOptions is only for the InputFormat CSV",
                ));
            }
            (InputFormat::DynamoDbJson, None) => Syntax::DynamoDbJson,
            (InputFormat::Ion, None) => Syntax::Ion,
        };
        let source = Source::new(location, syntax, compression);
        Ok(Self { token: request.client_token, source, table })
    }
}

fn new_table(members: Map<String, Value>) -> Result<NewTable> {
    if let Some(name) = members.keys().find(|name| !TABLE_MEMBERS.contains(&name.as_str())) {
        return Err(Error::validation(format!("TableCreationParameters has no member {name}")));
    }
    parse::<create_table::Request>(Value::Object(members).to_string().as_bytes())?.check()
}

impl CsvRequest {
    fn check(&self, constraints: &mut Constraints) {
        let is_delimiter = |text: &str| text.len() == 1 && ",;:|\t ".contains(text);
        if let Some(text) = self.delimiter.as_ref().filter(|text| !is_delimiter(text)) {
            let rule = r"satisfy regular expression pattern: [,;:|\t ]";
            constraints.fail("inputFormatOptions.csv.delimiter", text, rule);
        }
        let Some(names) = &self.header_list else { return };
        let member = "inputFormatOptions.csv.headerList";
        constraints.length(member, outline(names), names.len(), 1..=255);
        let is_allowed = |byte| matches!(byte, b' '..=b'~') && !b"\",".contains(&byte);
        for name in names {
            constraints.length(member, name, name.len(), 1..=65_536);
            if !name.bytes().all(is_allowed) {
                let rule = r"satisfy regular expression pattern: [\x20-\x21\x23-\x2B\x2D-\x7E]*";
                constraints.fail(member, name, rule);
            }
        }
    }

    fn for_table(self, table: &NewTable) -> Csv {
        let typed = table.attributes.iter().map(|attribute| Column {
            name: attribute.name.clone(),
            kind: Some(CellType::Plain(attribute.key_type.into())),
        });
        let delimiter = self.delimiter.and_then(|text| text.bytes().next()).unwrap_or(b',');
        let key = table.key.names().map(str::to_owned).collect();
        Csv { delimiter, headings: self.header_list, key, typed: typed.collect() }
    }
}

pub(crate) async fn start(engine: &Engine, request: &str) -> Result<Record> {
    let Import { token, table, .. } = Import::parse(request)?;
    let started = Start { kind: Kind::Import, request, token }.run(engine, |tables, edit| {
        let mut table = table.define(&engine.options, edit)?;
        tables.check_is_free(&table.name)?;
        table.filling = Some(Filling::Import);
        Ok((Record::new(Kind::Import, &table, table.key.space, edit.now), Some(table)))
    });
    started.await
}

pub(super) async fn run(job: &mut Job<'_>) -> Result<(), Stop> {
    let Import { source, .. } = Import::parse(&job.record.request)?;
    Load { source: &source, report: None, units_per_second: None }.run(job).await?;
    let progress = &job.record.progress;
    if progress.failed == 0 {
        return Ok(());
    }
    let message = format!(
        "Some of the items failed validation checks and were not imported. The first {} of {}:\n{}",
        progress.errors.len(),
        progress.failed,
        progress.errors.join("\n")
    );
    Err(Failure::new("ItemValidationError", message).into())
}
