//! Puts the items of a backup into a table that is being restored.

use std::sync::Arc;

use statordb_model::{Error, Item, Result};

use super::{Action, Collection, Write};
use crate::catalog::TableRef;
use crate::log::Cause;
use crate::{Call, Engine};

pub(crate) async fn restore(engine: &Engine, table: &TableRef, items: Vec<Item>) -> Result<()> {
    let writes = items.into_iter().map(|item| plan(table, item)).collect::<Result<Vec<_>>>()?;
    let outcomes = super::each(&Call::own(engine), writes).await;
    outcomes.into_iter().try_for_each(|outcome| outcome?.result.map(drop))
}

/// Unlike a request's put, this takes an item whose attribute cannot be the key of an index, since
/// the item may be older than the index.
pub(super) fn plan(table: &TableRef, item: Item) -> Result<Write> {
    let key = table.key.key_of(item.view()).map_err(|fault| fault.in_item())?;
    Ok(Write {
        collection: Collection::of_item(table, &item)?,
        table: Arc::clone(table),
        key,
        cause: Cause::Restore,
        failure: Error::condition_failed,
        action: Action::Put,
        item: Some(item),
        key_attributes: Default::default(),
        condition: None,
        old_on_failure: false,
    })
}
