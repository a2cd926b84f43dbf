//! Statordb.BeginBackup: holds every table at one moment, for `Statordb.ReadBackup`.

use serde::Deserialize;
use statordb_model::schema::Table;
use statordb_model::{ObjectWriter, Result, Timestamp};

use crate::backups::transfer;
use crate::{Call, snapshot};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {}

pub(super) async fn run(call: &Call<'_>, _: Request) -> Result<Vec<u8>> {
    let (mut id, mut moment, mut skipped) = (0, Timestamp::default(), Vec::new());
    let held = call.engine.catalog.change(|tables, edit| {
        let lease = transfer::new_lease(edit);
        (id, moment) = (lease.id, edit.now);
        let (mut whole, unfinished): (Vec<_>, Vec<_>) =
            tables.by_name.values().map(|it| it.revised()).partition(|it| it.is_whole());
        skipped.extend(unfinished.into_iter().map(|table| table.name));
        for table in &mut whole {
            snapshot::take(table, None, Some(lease), &call.engine.options, edit);
        }
        Ok(whole)
    });
    let held = held.await?;
    let definitions = held.iter().map(|table| Table {
        holds: Vec::new(),
        replication: None,
        ..Table::clone(table)
    });
    Ok(ObjectWriter::to_vec(|reply| {
        reply.value("Id", &id);
        reply.value("Time", &format!("{}Z", moment.civil()));
        reply.value("Tables", &Vec::from_iter(definitions));
        reply.value("TablesBeingRestored", &skipped);
    }))
}
