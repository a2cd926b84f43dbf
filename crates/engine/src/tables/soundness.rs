//! Checks a definition that came whole, from a backup file or from another region.

use std::fmt::Display;

use statordb_model::key::KeyLayout;
use statordb_model::limits::KEY_PARTS_MAX;
use statordb_model::schema::{Recovery, Table};
use statordb_model::{Error, Result};

use super::vectors;
use crate::constraints::Constraints;

/// `invalid` words a fault that no request could have.
pub(crate) fn check(table: &Table, invalid: impl Fn(&dyn Display) -> Error) -> Result<()> {
    let mut constraints = Constraints::default();
    constraints.name("name", &table.name);
    table.indexes.iter().for_each(|index| constraints.name("indexes.name", &index.name));
    table.vector_indexes.iter().for_each(|it| constraints.name("vector_indexes.name", &it.name));
    let days = table.recovery.map(|recovery| recovery.days.into());
    constraints.number("recovery.days", days, 1..=Recovery::DAYS_MAX.into());
    constraints.finish()?;
    if !has_sound_keys(table) {
        return Err(invalid(&format_args!("the keys of {} are not valid", table.name)));
    }
    Ok(())
}

fn has_sound_keys(table: &Table) -> bool {
    let fits = |key: &KeyLayout, parts_max| {
        (1..=parts_max).contains(&key.partition.len()) && key.sort.len() <= parts_max
    };
    let tells_items_apart =
        |key: &KeyLayout| table.key.declared().all(|part| key.attributes().any(|it| it == part));
    let mut index_keys = table.indexes.iter().map(|index| &index.key);
    fits(&table.key, 1)
        && table.key.tiebreak.is_empty()
        && index_keys.all(|key| fits(key, KEY_PARTS_MAX) && tells_items_apart(key))
        && table
            .vector_indexes
            .iter()
            .all(|index| index.key == vectors::layout(index.hash(), &table.key, index.key.space))
}
