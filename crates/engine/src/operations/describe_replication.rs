//! Statordb.DescribeReplication: how a table's writes are reaching each of its other regions.

use statordb_model::{ObjectWriter, Result};

use super::describe_table::TableRequest;
use crate::{Call, replication};

pub(super) async fn run(call: &Call<'_>, request: TableRequest) -> Result<Vec<u8>> {
    let table = request.table(call)?;
    let links = replication::link_statuses(call.engine, &table).await?;
    Ok(ObjectWriter::to_vec(|reply| reply.value("Links", &links)))
}
