//! Checks a write against its table's definition, before any item is read.

use std::sync::Arc;

use statordb_language::{Condition, Update};
use statordb_model::key::KeyFault;
use statordb_model::limits::{ITEM_BYTES_MAX, LOCAL_INDEXES_MAX};
use statordb_model::schema::Table;
use statordb_model::{Error, Item, Map, Result, Timestamp};

use super::{Collection, Derived};
use crate::catalog::TableRef;
use crate::log::Cause;

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Put,
    /// With no update, it only makes sure that the item exists.
    Update(Option<Arc<Update>>),
    Delete,
    /// Deletes the item if, by the table's time to live, it is due at this moment.
    Expire(Timestamp),
    /// Tests the condition and changes nothing.
    Check,
    /// Stores another region's item or tombstone, unless a later version is here.
    Replicate,
}

/// A write as a request states it.
#[derive(Debug)]
pub(crate) struct Intent {
    pub action: Action,
    /// The item of a put, and otherwise the key.
    pub attributes: Map,
    pub condition: Option<Condition>,
    /// Whether a failed condition's error holds the item.
    pub old_on_failure: bool,
}

/// Why a write does not fit its table. Batches and transactions treat the kinds differently.
#[derive(Debug)]
pub(crate) enum Refusal {
    /// The table's key attributes are missing or have the wrong type.
    KeyMismatch(Error),
    /// An index's key attribute has the wrong type, or a vector does not fit its index.
    IndexMismatch(Error),
    Invalid(Error),
}

impl Refusal {
    /// For a fault in a `Key` parameter.
    pub fn of_key(fault: KeyFault<'_>) -> Self {
        key_refusal(fault, fault.in_key())
    }

    /// For a fault in the key that an item would have in an index.
    pub fn of_index(fault: KeyFault<'_>, index: &str) -> Self {
        let error = fault.in_index(index);
        if fault.is_schema_mismatch() { Self::IndexMismatch(error) } else { Self::Invalid(error) }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let (Refusal::KeyMismatch(error) | Refusal::IndexMismatch(error) | Refusal::Invalid(error)) =
            refusal;
        error
    }
}

#[derive(Debug)]
pub(crate) struct Write {
    pub table: TableRef,
    pub key: Vec<u8>,
    pub cause: Cause,
    /// Makes the error for a condition that does not hold.
    pub failure: fn() -> Error,
    pub action: Action,
    /// What a put stores, or the bare key that an update starts from if there is no item.
    pub(super) item: Option<Item>,
    /// What a deletion makes its tombstone from. Empty if there is an `item`.
    pub(super) key_attributes: Map,
    pub(super) condition: Option<Condition>,
    pub(super) old_on_failure: bool,
    pub(super) collection: Option<Box<Collection>>,
}

impl Intent {
    pub fn unconditional(action: Action, attributes: Map) -> Self {
        Self { action, attributes, condition: None, old_on_failure: false }
    }

    /// The billed size of the values that the request carries.
    pub fn size(&self) -> usize {
        let assigned = match &self.action {
            Action::Update(Some(update)) => {
                update.assignments().iter().map(|(_, value)| value.size()).sum()
            }
            _ => 0,
        };
        self.attributes.size() + assigned
    }

    pub fn plan(self, table: TableRef) -> Result<Write, Refusal> {
        let Self { action, attributes, condition, old_on_failure } = self;
        let bare_key = || table.key.encode(&attributes).map_err(Refusal::of_key);
        let (key, item) = match &action {
            Action::Put => plan_put(&table, &attributes).map(|(key, item)| (key, Some(item)))?,
            Action::Update(update) => {
                let key = bare_key()?;
                update.iter().try_for_each(|update| check_update(&table, update))?;
                (key, Some(Item::new(&attributes)))
            }
            Action::Delete | Action::Expire(_) | Action::Check => (bare_key()?, None),
            Action::Replicate => unreachable!("no request states a replicated write"),
        };
        let collection = Collection::of(&table, &attributes);
        Ok(Write {
            table,
            key,
            cause: if matches!(action, Action::Expire(_)) { Cause::Expiry } else { Cause::Request },
            failure: Error::condition_failed,
            key_attributes: if item.is_none() { attributes } else { Map::default() },
            action,
            item,
            condition,
            old_on_failure,
            collection,
        })
    }
}

impl Action {
    pub(super) fn too_large(&self) -> Error {
        Error::validation(match self {
            Self::Update(_) => "Item size to update has exceeded the maximum allowed size",
            _ => "Item size has exceeded the maximum allowed size",
        })
    }
}

fn plan_put(table: &Table, attributes: &Map) -> Result<(Vec<u8>, Item), Refusal> {
    if attributes.size() > ITEM_BYTES_MAX {
        return Err(Refusal::Invalid(Action::Put.too_large()));
    }
    let item = Item::new(attributes);
    let key = table.key.key_of(item.view()).map_err(|fault| key_refusal(fault, fault.in_item()))?;
    Derived::all(table).try_for_each(|derived| derived.check(&item, None))?;
    if !fits_with_local_entries(table, &item).map_err(Refusal::Invalid)? {
        return Err(Refusal::Invalid(Action::Put.too_large()));
    }
    Ok((key, item))
}

/// Known before anything is written, so that such an item refuses its whole batch.
fn fits_with_local_entries(table: &Table, item: &Item) -> Result<bool> {
    // No entry is larger than its item.
    if item.size() * (1 + LOCAL_INDEXES_MAX) <= ITEM_BYTES_MAX {
        return Ok(true);
    }
    let mut bytes = item.size();
    for local in Derived::all(table).filter(|derived| derived.is_local()) {
        bytes += local.entry(item)?.map_or(0, |entry| entry.size);
    }
    Ok(bytes <= ITEM_BYTES_MAX)
}

fn check_update(table: &Table, update: &Update) -> Result<(), Refusal> {
    if let Some(path) = update.targets().into_iter().find(|path| table.key.declares(&path.name)) {
        let detail =
            format!("Cannot update attribute {}. This attribute is part of the key", path.name);
        return Err(Refusal::Invalid(Error::invalid_parameter(detail)));
    }
    update.check_size().map_err(Refusal::Invalid)?;
    for index in &table.indexes {
        for (path, value) in
            update.assignments().into_iter().filter(|(path, _)| path.steps.is_empty())
        {
            index.key.check(&path.name, value).map_err(|fault| match fault {
                KeyFault::Empty(attribute) => Refusal::Invalid(Error::validation(format!(
                    "One or more parameter values are not valid. The update expression attempted to update a secondary index key to a value that is not supported. The AttributeValue for a key attribute cannot contain an empty {} value.",
                    attribute.type_word()
                ))),
                _ => Refusal::of_index(fault, &index.name),
            })?;
        }
    }
    Ok(())
}

fn key_refusal(fault: KeyFault<'_>, error: Error) -> Refusal {
    if fault.is_schema_mismatch() { Refusal::KeyMismatch(error) } else { Refusal::Invalid(error) }
}
