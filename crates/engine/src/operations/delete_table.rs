//! DeleteTable

use statordb_model::{Error, Result};

use super::describe_table::TableRequest;
use crate::tables::description::Description;
use crate::tables::{deletion, vector_updates};
use crate::{Call, replication};

pub(super) async fn run(call: &Call<'_>, request: TableRequest) -> Result<Vec<u8>> {
    let table = request.table(call)?;
    let description = Description::of(call, &table).await?;
    let deleted = call.engine.catalog.alter(&table, |table, edit| {
        if table.deletion_protection && table.filling.is_none() {
            return Err(Error::validation(
                "Resource cannot be deleted as it is currently protected against deletion. Disable deletion protection first.",
            ));
        }
        vector_updates::check_deletable(table)?;
        replication::check_can_leave(table)?;
        deletion::delete(table, call.engine, edit);
        Ok(())
    });
    deleted.await?;
    call.engine.meter.table_deleted(&table);
    Ok(description.reply("TableDescription", "DELETING"))
}
