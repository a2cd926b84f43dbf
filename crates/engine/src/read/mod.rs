//! The read path. A read is some keys, or a page of a key range with a filter. Either way, items
//! go from the store's buffers into the reply without being decoded.

mod page;
mod pauses;
mod range;
mod seen;
mod throttling;

use statordb_language::Projection;
use statordb_model::key::Space;
use statordb_model::{ItemRef, Result};
use statordb_store::Consistency;

pub(crate) use page::{Page, Read, Shape};
pub(crate) use pauses::Pauses;
pub(crate) use range::{
    check_filter_spares_keys, key_condition_range, segment_range, tested_range,
};
pub(crate) use seen::Seen;

use crate::catalog::{TableRef, not_found};
use crate::failure::OrFail;
use crate::rehearsal::Throttled;
use crate::{Call, Engine};

pub(crate) fn consistency(consistent: bool) -> Consistency {
    if consistent { Consistency::Strong } else { Consistency::Eventual }
}

/// Visits the item at each key, in order. The keys belong to `tables`.
pub(crate) async fn items(
    call: &Call<'_>,
    tables: &[TableRef],
    keys: &[Vec<u8>],
    consistency: Consistency,
    visit: impl FnMut(usize, Option<ItemRef<'_>>) + Send,
) -> Result<()> {
    admitted_items(call, tables, keys, consistency, visit).await?.into_result()
}

/// [`items`] for a batch: a key that is throttled is passed over, and handed back.
pub(crate) async fn admitted_items(
    call: &Call<'_>,
    tables: &[TableRef],
    keys: &[Vec<u8>],
    consistency: Consistency,
    mut visit: impl FnMut(usize, Option<ItemRef<'_>>) + Send,
) -> Result<Throttled> {
    call.authorize_keys(tables, keys)?;
    let engine = call.engine;
    let is_transaction = consistency == Consistency::Snapshot;
    if is_transaction {
        call.admit_transaction(tables, keys)?;
    }
    let (mut outcome, mut throttled) = (Ok(()), Throttled::default());
    let mut visit_row = |position: usize, row: Option<&[u8]>| {
        if !is_transaction && let Err(error) = call.admit_item(tables, &keys[position]) {
            return throttled.0.push((position, error));
        }
        match ItemRef::live(row) {
            Ok(item) => visit(position, item),
            Err(error) => outcome = Err(error),
        }
    };
    call.get_rows(keys, consistency, &mut visit_row).await.or_fail()?;
    for table in tables {
        confirm(engine, table, table.key.space).await?;
    }
    outcome.map(|()| throttled)
}

/// Fails if a space that was just read has been dropped, since it may have been half emptied.
pub(crate) async fn confirm(engine: &Engine, table: &TableRef, space: Space) -> Result<()> {
    engine.catalog.check_is_current().await?;
    if table.is_retired() && !Box::pin(engine.catalog.still_has(table, space)).await? {
        return Err(not_found());
    }
    Ok(())
}

/// Appends an item's JSON, whole or projected, and says whether it has any attribute.
pub(crate) fn write_item(
    item: ItemRef<'_>,
    projection: Option<&Projection>,
    out: &mut Vec<u8>,
) -> bool {
    match projection {
        Some(projection) => projection.write_json(item, out),
        None => {
            out.extend_from_slice(item.json());
            true
        }
    }
}
