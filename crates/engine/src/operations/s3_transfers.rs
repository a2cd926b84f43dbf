//! The operations that start, describe, list and cancel exports, imports and bulk puts.

use serde::Deserialize;
use serde_json::value::RawValue;
use statordb_model::arn::{self, Arn};
use statordb_model::{Error, ErrorKind, ObjectWriter, Result, WireEnum};

use crate::Call;
use crate::constraints::Constraints;
use crate::transfers::description::Description;
use crate::transfers::{self, Kind, Record, Status, rows};

const PAGE_ENTRIES_MAX: i64 = 25;
const BULK_PAGE_ENTRIES: i64 = 10;
/// Clients check that a token has at least 112 hexadecimal digits, in groups of 16.
const TOKEN_BYTES_MIN: usize = 56;

fn describe<'a>(call: &Call<'a>, record: &'a Record) -> Result<Description<'a>> {
    Description::of(record, &call.engine.options.region)
}

pub(super) async fn export(call: &Call<'_>, request: Box<RawValue>) -> Result<Vec<u8>> {
    describe(call, &transfers::export::start(call.engine, request.get()).await?)?.reply()
}

pub(super) async fn import(call: &Call<'_>, request: Box<RawValue>) -> Result<Vec<u8>> {
    describe(call, &transfers::import::start(call.engine, request.get()).await?)?.reply()
}

pub(super) async fn bulk_put(call: &Call<'_>, request: Box<RawValue>) -> Result<Vec<u8>> {
    describe(call, &transfers::bulk::start(call.engine, request.get()).await?)?.reply()
}

/// Each operation has one of these members.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct JobRequest {
    export_arn: Option<String>,
    import_arn: Option<String>,
    bulk_operation_arn: Option<String>,
}

pub(super) async fn describe_export(call: &Call<'_>, request: JobRequest) -> Result<Vec<u8>> {
    describe(call, &request.find(call, Kind::Export).await?)?.reply()
}

pub(super) async fn describe_import(call: &Call<'_>, request: JobRequest) -> Result<Vec<u8>> {
    describe(call, &request.find(call, Kind::Import).await?)?.reply()
}

pub(super) async fn describe_bulk(call: &Call<'_>, request: JobRequest) -> Result<Vec<u8>> {
    describe(call, &request.find(call, Kind::Bulk).await?)?.reply()
}

pub(super) async fn cancel_bulk(call: &Call<'_>, request: JobRequest) -> Result<Vec<u8>> {
    let record = rows::cancel(call.engine, &request.find(call, Kind::Bulk).await?).await?;
    if !matches!(record.status, Status::Cancelling | Status::Cancelled) {
        return Err(Error::validation(format!(
            "The bulk operation cannot be cancelled, since it is {}",
            record.status
        )));
    }
    let description = describe(call, &record)?;
    Ok(ObjectWriter::to_vec(|reply| description.write_state(reply)))
}

impl JobRequest {
    async fn find(self, call: &Call<'_>, kind: Kind) -> Result<Record> {
        let (member, text, missing) = match kind {
            Kind::Export => ("exportArn", self.export_arn, ErrorKind::ExportNotFound),
            Kind::Import => ("importArn", self.import_arn, ErrorKind::ImportNotFound),
            Kind::Bulk => {
                ("bulkOperationArn", self.bulk_operation_arn, ErrorKind::ResourceNotFound)
            }
        };
        let mut constraints = Constraints::default();
        let text = constraints.text(member, text, 37..=1024);
        constraints.finish()?;
        let (table, id) = match Arn::parse(&text) {
            Some(Arn { table, child: Some((child, id)) }) if child == kind.as_str() => (table, id),
            _ => return Err(Error::validation(format!("Invalid {} ARN", kind.noun()))),
        };
        let record = rows::load(call.engine, &kind.name(table, id)).await?;
        let record = record.filter(|record| record.table_name == table);
        record.ok_or_else(|| Error::new(missing, format!("{} not found: {text}", kind.noun())))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct ListRequest {
    max_results: Option<i64>,
    page_size: Option<i64>,
    table_arn: Option<String>,
    next_token: Option<String>,
}

pub(super) async fn list_exports(call: &Call<'_>, request: ListRequest) -> Result<Vec<u8>> {
    request.answer(call, Kind::Export).await
}

pub(super) async fn list_imports(call: &Call<'_>, request: ListRequest) -> Result<Vec<u8>> {
    request.answer(call, Kind::Import).await
}

pub(super) async fn list_bulk(call: &Call<'_>, request: ListRequest) -> Result<Vec<u8>> {
    let max_results = request.max_results.or(Some(BULK_PAGE_ENTRIES));
    ListRequest { max_results, table_arn: None, ..request }.answer(call, Kind::Bulk).await
}

impl ListRequest {
    async fn answer(self, call: &Call<'_>, kind: Kind) -> Result<Vec<u8>> {
        let (member, limit_member, limit) = match kind {
            Kind::Export => ("ExportSummaries", "maxResults", self.max_results),
            Kind::Import => ("ImportSummaryList", "pageSize", self.page_size),
            Kind::Bulk => ("BulkOperationsSummaryList", "maxResults", self.max_results),
        };
        let mut constraints = Constraints::default();
        constraints.number(limit_member, limit, 1..=PAGE_ENTRIES_MAX);
        let table = self.table_arn.map(|text| constraints.text("tableArn", Some(text), 1..=1024));
        constraints.finish()?;
        let token = self.next_token.filter(|token| !token.is_empty());
        let before = token.map(|token| name_in(&token, kind)).transpose()?;
        let (table, limit) = (table.as_deref(), limit.unwrap_or(PAGE_ENTRIES_MAX) as usize);
        let wanted =
            |it: &Record| table.is_none_or(|table| arn::table_name(table) == it.table_name);
        let found = rows::list(call.engine, kind, before.as_deref(), limit + 1, wanted).await?;
        let page = found.iter().take(limit).map(|record| describe(call, record));
        let page = page.collect::<Result<Vec<_>>>()?;
        Ok(ObjectWriter::to_vec(|reply| {
            reply
                .optional("NextToken", (found.len() > limit).then(|| token_for(&found[limit - 1])));
            let mut list = reply.array(member);
            page.iter().for_each(|description| description.write_summary(&mut list.object()));
        }))
    }
}

fn token_for(last: &Record) -> String {
    let name = last.name();
    let width = name.len().next_multiple_of(8).max(TOKEN_BYTES_MIN);
    hex::encode(format!("{name:width$}"))
}

fn name_in(token: &str, kind: Kind) -> Result<String> {
    let name = hex::decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let name = name.filter(|name| name.starts_with(kind.as_str()));
    Ok(name.ok_or_else(|| Error::validation("Invalid NextToken"))?.trim_end().to_owned())
}
