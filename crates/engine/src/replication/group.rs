//! Changes a table's place in its group, and with it whatever in the table follows from that.

use statordb_model::key::Space;
use statordb_model::schema::{Group, Replication, Standing, Table};
use statordb_model::{Result, Timestamp};

use super::settings;
use crate::catalog::{Edit, TableRef, table_not_found};
use crate::tables::deletion;
use crate::{Engine, Options};

/// For a table that is known to be, or to have been, a replica.
pub(super) fn of(table: &Table) -> &Replication {
    table.replication.as_ref().expect("a table that has joined a group keeps its record of one")
}

/// This region's place in a group that lists it.
pub(super) fn join(group: Group, term: u32, space: Space, options: &Options) -> Replication {
    Replication {
        region: options.region.clone(),
        term,
        group,
        space,
        lanes: options.lanes,
        first_view: None,
        stable: Timestamp(0),
        leaves_after: Timestamp(0),
        disassociation_protection: true,
    }
}

pub(super) async fn merge(engine: &Engine, table: &TableRef, theirs: &Group) -> Result<TableRef> {
    amend(engine, table, |replication| replication.group.merge(theirs)).await
}

pub(super) async fn advance(
    engine: &Engine,
    table: &TableRef,
    region: &str,
    term: u32,
    standing: Standing,
) -> Result<TableRef> {
    amend(engine, table, |replication| replication.group.advance(region, term, standing)).await
}

/// Stores nothing if `change` changes nothing. Gives `ResourceNotFound` if the table has been
/// deleted or has left the group since `table` was current.
pub(super) async fn amend(
    engine: &Engine,
    table: &TableRef,
    change: impl Fn(&mut Replication) + Send + Sync,
) -> Result<TableRef> {
    let before = of(table);
    let mut trial = before.clone();
    change(&mut trial);
    if trial == *before {
        return Ok(TableRef::clone(table));
    }
    let amended = engine.catalog.alter(table, |current, edit| {
        if current.global().is_none_or(|it| it.group.id != before.group.id) {
            return Err(table_not_found(&current.name));
        }
        current.replication.as_deref_mut().into_iter().for_each(&change);
        conform(current, engine, edit)
    });
    let amended = amended.await?;
    if table.deleted.is_none() && amended.deleted.is_some() {
        engine.meter.table_deleted(table);
    } else if amended.deleted.is_none() && amended.global().is_none() {
        tracing::info!(table = table.name, "the table is no longer a replica of a global table");
    }
    Ok(amended)
}

/// Brings a table in line with its group.
pub(super) fn conform(table: &mut Table, engine: &Engine, edit: &mut Edit) -> Result<()> {
    // The last replica stops keeping tombstones, so no news may make it a member again.
    if let Some(last) = table.replication.as_mut().filter(|it| it.others().next().is_none()) {
        last.advance(Standing::Gone);
    }
    match of(table).standing() {
        _ if table.deleted.is_some() => {}
        // A replica that was removed while it was cut off may hold the only copy of some writes.
        Standing::Gone => {}
        Standing::Deleting if !table.deletion_protection => deletion::delete(table, engine, edit),
        _ => settings::follow(table, &engine.options, edit)?,
    }
    Ok(())
}
