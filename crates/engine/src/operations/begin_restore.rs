//! Statordb.BeginRestore: creates all of a backup file's tables or none, for `Statordb.WriteRestore`.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;
use statordb_model::schema::{Filling, Lease, Table};
use statordb_model::{Error, ObjectWriter, Result};

use crate::backups::restore::check_name_is_free;
use crate::backups::transfer;
use crate::catalog::Edit;
use crate::tables::{soundness, vectors};
use crate::{Call, Options};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Request {
    /// As `Statordb.BeginBackup` gave them.
    tables: Vec<Value>,
}

pub(super) async fn run(call: &Call<'_>, request: Request) -> Result<Vec<u8>> {
    let sources = request.tables.iter().map(read).collect::<Result<Vec<_>>>()?;
    let mut names = HashSet::new();
    if let Some(table) = sources.iter().find(|table| !names.insert(&table.name)) {
        return Err(Error::validation(format!("Table {} is defined twice", table.name)));
    }
    let mut id = 0;
    let created = call.engine.catalog.change(|tables, edit| {
        let lease = transfer::new_lease(edit);
        id = lease.id;
        sources.iter().try_for_each(|table| check_name_is_free(tables, &table.name))?;
        sources.iter().map(|it| define(it, lease, &call.engine.options, edit)).collect()
    });
    created.await?;
    Ok(ObjectWriter::to_vec(|reply| reply.value("Id", &id)))
}

fn read(definition: &Value) -> Result<Table> {
    let invalid = |cause: &dyn std::fmt::Display| {
        Error::validation(format!("A table's definition cannot be restored: {cause}"))
    };
    let table = Table::deserialize(definition).map_err(|error| invalid(&error))?;
    let understood = serde_json::to_value(&table).map_err(|error| invalid(&error))?;
    if let Some(member) = first_lost(definition, &understood) {
        return Err(invalid(&format_args!("this statordb does not know `{member}`. Upgrade it")));
    }
    soundness::check(&table, invalid)?;
    Ok(table)
}

/// A member that holds something and was not understood, as one from a newer statordb may be.
fn first_lost<'a>(given: &'a Value, understood: &Value) -> Option<&'a str> {
    let is_blank = |value: &Value| {
        matches!(value, Value::Null | Value::Bool(false))
            || value.as_array().is_some_and(Vec::is_empty)
    };
    match given {
        Value::Object(members) => {
            members.iter().find_map(|(name, value)| match understood.get(name) {
                Some(kept) => first_lost(value, kept),
                None => (!is_blank(value)).then_some(name.as_str()),
            })
        }
        Value::Array(values) => {
            values.iter().zip(0..).find_map(|(value, at)| first_lost(value, &understood[at]))
        }
        _ => None,
    }
}

fn define(source: &Table, lease: Lease, options: &Options, edit: &mut Edit) -> Result<Table> {
    let mut table = source.copy(source.name.clone(), edit.now, || edit.new_space());
    table.expiry.iter_mut().for_each(|expiry| expiry.lanes = options.lanes);
    table.filling = Some(Filling::Upload {
        lease,
        stream: source.open_stream().map(|stream| stream.view),
        recovery_days: source.recovery.map(|recovery| recovery.days),
    });
    vectors::admit(&mut table, options, edit)?;
    Ok(table)
}
