//! DescribeTable

use serde::Deserialize;
use statordb_model::Result;

use crate::catalog::TableRef;
use crate::tables::description::Description;
use crate::{Call, constraints};

/// A request that names a table and nothing else.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct TableRequest {
    table_name: Option<String>,
}

impl TableRequest {
    pub fn name(self) -> Result<String> {
        constraints::managed_table(self.table_name)
    }

    pub fn table(self, call: &Call<'_>) -> Result<TableRef> {
        call.managed_table(&self.name()?)
    }
}

pub(super) async fn run(call: &Call<'_>, request: TableRequest) -> Result<Vec<u8>> {
    let table = request.table(call)?;
    let status = if table.is_whole() { "ACTIVE" } else { "CREATING" };
    Ok(Description::of(call, &table).await?.reply("Table", status))
}
