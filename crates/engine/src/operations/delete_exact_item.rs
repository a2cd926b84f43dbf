//! Statordb.DeleteExactItem: deletes an item if it is exactly as given. DeleteItem cannot, since no
//! condition that a request can state rules out an attribute whose name it does not know.

use serde::Deserialize;
use statordb_language::Condition;
use statordb_model::{Item, Map, Result, Unchecked};

use crate::write::{Action, Intent};
use crate::{Call, write};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Request {
    table_name: String,
    item: Unchecked<Map>,
}

pub(super) async fn run(call: &Call<'_>, request: Request) -> Result<Vec<u8>> {
    let item = request.item.check()?;
    let table = call.table(&request.table_name)?;
    let condition = Some(Condition::Is(Item::new(&item).view().json().into()));
    let key = item.into_iter().filter(|(name, _)| table.key.declares(name)).collect();
    let intent = Intent { condition, ..Intent::unconditional(Action::Delete, key) };
    write::one(call, intent.plan(table)?).await?.result?;
    Ok(b"{}".to_vec())
}
