//! Statordb.Reset
//!
//! Items are deleted through the write path, so indexes, streams and recovery all follow, and
//! writes that arrive meanwhile are ordered before or after each deletion.

use std::ops::ControlFlow;
use std::sync::Arc;

use serde::Deserialize;
use statordb_model::{Error, ErrorKind, ItemRef, Map, ObjectWriter, Result};
use statordb_store::{Consistency, KeyRange};

use crate::catalog::TableRef;
use crate::failure::OrFail;
use crate::write::{self, Action, Intent};
use crate::{Call, backups, constraints};

const ITEMS_PER_STEP: usize = 512;
const BYTES_PER_STEP: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Request {
    #[serde(default)]
    items: bool,
    #[serde(default)]
    usage: bool,
    /// The tables to empty. All of them, if absent.
    table_names: Option<Vec<String>>,
}

pub(super) async fn run(call: &Call<'_>, request: Request) -> Result<Vec<u8>> {
    let tables = match request {
        Request { items: true, table_names, .. } => chosen_tables(call, table_names)?,
        Request { usage: true, table_names: None, .. } => Vec::new(),
        Request { usage: true, .. } => return Err(Error::validation("TableNames needs Items")),
        _ => return Err(Error::validation("Items or Usage must be true")),
    };
    let mut deleted = 0;
    for table in tables {
        match empty(&Call::own(call.engine), &table).await {
            Ok(count) => deleted += count,
            // A table that was deleted meanwhile is as empty as can be.
            Err(error) if error.kind() == ErrorKind::ResourceNotFound => {}
            Err(error) => return Err(error),
        }
        call.engine.restart_rehearsal(&table);
    }
    if request.usage {
        crate::jobs::usage::clear_all(call.engine).await?;
    }
    Ok(ObjectWriter::to_vec(|reply| reply.value("DeletedItemCount", &deleted)))
}

fn chosen_tables(call: &Call<'_>, names: Option<Vec<String>>) -> Result<Vec<TableRef>> {
    let named = |name| call.managed_table(&constraints::managed_table(Some(name))?);
    let tables: Vec<_> = match names {
        Some(names) => names.into_iter().map(named).collect::<Result<_>>()?,
        None => call.engine.catalog.tables().by_name.values().cloned().collect(),
    };
    tables.iter().try_for_each(|table| backups::check_is_whole(table, ErrorKind::ResourceInUse))?;
    if let Some(table) = tables.iter().find(|table| table.global().is_some()) {
        return Err(Error::validation(format!(
            "Table {} is a global table, and would be emptied in every region, so no table was emptied. Name the others, or remove its replicas first.",
            table.name
        )));
    }
    match tables.iter().find(|table| table.deletion_protection) {
        Some(table) => Err(Error::validation(format!(
            "Table {} is protected against deletion, so no table was emptied. Name the others, or disable deletion protection first.",
            table.name
        ))),
        None => Ok(tables),
    }
}

async fn empty(call: &Call<'_>, table: &TableRef) -> Result<usize> {
    let mut range = KeyRange::prefix(table.key.space.bytes().to_vec());
    let mut deleted = 0;
    while let Some(keys) = next_keys(call, table, &mut range).await? {
        let plan = |key| Ok(Intent::unconditional(Action::Delete, key).plan(Arc::clone(table))?);
        let writes = keys.into_iter().map(plan).collect::<Result<Vec<_>>>()?;
        for outcome in write::each(call, writes).await {
            deleted += usize::from(outcome?.result?.old.is_some());
        }
    }
    Ok(deleted)
}

/// The keys of the first items of `range`, which then moves past them.
async fn next_keys(
    call: &Call<'_>,
    table: &TableRef,
    range: &mut KeyRange,
) -> Result<Option<Vec<Map>>> {
    let names = || table.key.attributes().map(|attribute| attribute.name.as_str());
    let key_of =
        |row: &[u8]| ItemRef::live(Some(row))?.map(|item| item.decode_only(names())).transpose();
    let (mut keys, mut last, mut bytes) = (Vec::new(), None, 0);
    let mut visit = |key: &[u8], row: &[u8]| {
        keys.extend(key_of(row).transpose());
        last = Some(key.to_vec());
        bytes += row.len();
        if bytes < BYTES_PER_STEP { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let store = &call.engine.store;
    store.scan(range, ITEMS_PER_STEP, Consistency::Strong, &mut visit).await.or_fail()?;
    let Some(last) = last else { return Ok(None) };
    range.resume_after(last);
    keys.into_iter().collect::<Result<_>>().map(Some)
}
