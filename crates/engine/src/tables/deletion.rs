//! Deletes a table.

use statordb_model::schema::{Standing, Table};

use super::settings::close_stream;
use crate::catalog::Edit;
use crate::{Engine, backups};

/// The name is free at once. The items are removed in the background. A restore is cancelled.
pub(crate) fn delete(table: &mut Table, engine: &Engine, edit: &Edit) {
    backups::keep_deleted(table, edit.now);
    close_stream(table, edit);
    if let Some(stream) = table.latest_stream() {
        // A new table of this name must not get the same stream ARN.
        engine.clock.version_above(stream.next_label_time());
    }
    table.replication.iter_mut().for_each(|replication| replication.advance(Standing::Deleting));
    table.deleted = Some(edit.now);
}
