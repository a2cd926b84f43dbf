//! The operations that mean something only inside AWS. Changes are refused, and descriptions say
//! that there is nothing to describe.

use serde::Deserialize;
use serde::de::IgnoredAny;
use statordb_model::{Error, ErrorKind, ObjectWriter, Result};

use super::describe_table::TableRequest;
use crate::Call;
use crate::constraints::Constraints;

fn refusal(feature: &str, advice: &str) -> Error {
    Error::validation(format!("{feature} is not supported: it exists only inside AWS. {advice}"))
}

pub(super) async fn kinesis(_: &Call<'_>, _: IgnoredAny) -> Result<Vec<u8>> {
    Err(refusal("Streaming to Kinesis", "Read the table's own stream instead."))
}

pub(super) async fn auto_scaling(_: &Call<'_>, _: IgnoredAny) -> Result<Vec<u8>> {
    Err(refusal("Auto scaling", "Set a table's throughput with UpdateTable."))
}

pub(super) async fn global_table(_: &Call<'_>, _: IgnoredAny) -> Result<Vec<u8>> {
    Err(refusal(
        "Version 2017.11.29 of global tables",
        "Add a replica with UpdateTable's ReplicaUpdates.",
    ))
}

pub(super) async fn describe_kinesis(call: &Call<'_>, request: TableRequest) -> Result<Vec<u8>> {
    let table = request.table(call)?;
    Ok(ObjectWriter::to_vec(|reply| {
        reply.value("TableName", &table.name);
        reply.array("KinesisDataStreamDestinations");
    }))
}

pub(super) async fn describe_scaling(call: &Call<'_>, request: TableRequest) -> Result<Vec<u8>> {
    let table = request.table(call)?;
    Ok(ObjectWriter::to_vec(|reply| {
        let mut out = reply.object("TableAutoScalingDescription");
        out.value("TableName", &table.name);
        out.value("TableStatus", "ACTIVE");
        out.array("Replicas");
    }))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct GlobalRequest {
    global_table_name: Option<String>,
    exclusive_start_global_table_name: Option<String>,
    limit: Option<i64>,
}

pub(super) async fn describe_global(_: &Call<'_>, request: GlobalRequest) -> Result<Vec<u8>> {
    let mut constraints = Constraints::default();
    let name = constraints.required_name("globalTableName", request.global_table_name);
    constraints.finish()?;
    Err(Error::new(
        ErrorKind::GlobalTableNotFound,
        format!("Global table not found: Global table with name: '{name}' does not exist."),
    ))
}

pub(super) async fn list_global(_: &Call<'_>, request: GlobalRequest) -> Result<Vec<u8>> {
    let mut constraints = Constraints::default();
    if let Some(name) = &request.exclusive_start_global_table_name {
        constraints.name("exclusiveStartGlobalTableName", name);
    }
    constraints.number("limit", request.limit, 1..=i64::MAX);
    constraints.finish().map(|()| br#"{"GlobalTables":[]}"#.to_vec())
}
