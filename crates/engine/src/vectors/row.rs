//! An item's row in a vector index, and the rules that an item must meet to have one.
//!
//! The row's value is the vector as little-endian 32-bit floats, then the projected attributes
//! other than the vector, as a stored item.

use statordb_model::key::KeyFault;
use statordb_model::schema::{Projection, Table, VectorIndex};
use statordb_model::{Error, Item, ItemRef, Result, Value, ValueRef, ValueType};

use crate::write::{Entry, Refusal};

/// A stored row, read in place.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    packed: &'a [u8],
    pub item: ItemRef<'a>,
}

impl<'a> Row<'a> {
    pub fn parse(index: &VectorIndex, stored: &'a [u8]) -> Result<Self> {
        let (packed, item) = stored
            .split_at_checked(index.vector_bytes())
            .ok_or_else(|| Error::damaged("vector"))?;
        Ok(Self { packed, item: ItemRef::parse(item)? })
    }

    /// Replaces the content of `vector` with the row's.
    pub fn unpack(self, vector: &mut Vec<f32>) {
        vector.clear();
        vector.extend(self.components());
    }

    fn components(self) -> impl Iterator<Item = f32> {
        self.packed.as_chunks().0.iter().copied().map(f32::from_le_bytes)
    }

    /// The projected attributes, the vector among them.
    pub fn with_vector(self, index: &VectorIndex) -> Result<Item> {
        // A float is displayed as the shortest decimal that names it.
        let number = |component: f32| component.to_string().parse().map(Value::Number);
        let list = Value::List(self.components().map(number).collect::<Result<_>>()?);
        Ok(self.item.with(&index.attribute, &list.into()))
    }
}

/// What an index reads of an item that belongs in it.
pub(super) struct Indexed {
    pub key: Vec<u8>,
    pub vector: Vec<f32>,
}

/// An item without the vector or the HASH attribute is left out of the index, and is not refused.
pub(super) fn read(index: &VectorIndex, item: ItemRef<'_>) -> Result<Option<Indexed>, Refusal> {
    let vector = item.get(&index.attribute).map(|list| components(index, list)).transpose();
    let vector = vector.map_err(|detail| {
        Refusal::IndexMismatch(Error::validation(format!(
            "One or more parameter values were invalid. {detail} IndexName: {}",
            index.name
        )))
    })?;
    let wrong_type = index.filters().find_map(|filter| {
        let actual = item.get(&filter.name)?.value_type()?;
        (actual != filter.key_type.into()).then_some(KeyFault::WrongType(filter, actual))
    });
    match wrong_type.map_or_else(|| index.key.key_of(item), Err) {
        Ok(key) => Ok(vector.map(|vector| Indexed { key, vector })),
        Err(KeyFault::Missing(_)) => Ok(None),
        Err(fault) => Err(Refusal::of_index(fault, &index.name)),
    }
}

fn components(index: &VectorIndex, list: ValueRef<'_>) -> Result<Vec<f32>, String> {
    const EXPECTED: &str = "Expected: 32-bit floating point number";
    let VectorIndex { attribute, dimensions, .. } = index;
    if list.value_type() != Some(ValueType::List) {
        return Err(format!("Invalid type for parameter {attribute}, {EXPECTED} list"));
    }
    let mut vector = Vec::with_capacity(*dimensions);
    for (position, element) in list.elements().enumerate() {
        vector.push(element.as_f32().ok_or_else(|| {
            let actual = match element.value_type() {
                Some(ValueType::Number) | None => "a number outside that range".to_owned(),
                Some(other) => other.to_string(),
            };
            format!(
                "Invalid type for parameter {attribute}[{position}], {EXPECTED}, Actual: {actual}."
            )
        })?);
    }
    if vector.len() != *dimensions {
        return Err(format!(
            "Invalid size for parameter {attribute}, Expected: {dimensions}, Actual: {}",
            vector.len()
        ));
    }
    Ok(vector)
}

/// Refuses an item that does not fit the index, unless it is no worse than `old`.
pub(crate) fn check(index: &VectorIndex, new: &Item, old: Option<&Item>) -> Result<(), Refusal> {
    if old.is_some_and(|old| agree(index, old.view(), new.view())) {
        return Ok(());
    }
    read(index, new.view()).map(drop)
}

/// Whether two images of an item have the same vector and the same search attributes.
pub(super) fn agree(index: &VectorIndex, old: ItemRef<'_>, new: ItemRef<'_>) -> bool {
    let searchable = index.search_schema.iter().map(|(attribute, _)| &attribute.name);
    searchable.chain([&index.attribute]).all(|name| old.get(name) == new.get(name))
}

/// An item that does not fit, as can happen if it is older than the index, has no row.
pub(crate) fn entry(index: &VectorIndex, item: &Item) -> Result<Option<Entry>> {
    let Ok(Some(Indexed { key, vector })) = read(index, item.view()) else { return Ok(None) };
    let view = item.view();
    let kept = if index.projection == Projection::All {
        let list_bytes = view.get(&index.attribute).and_then(|list| list_size(index, list));
        view.without(&index.attribute, list_bytes.unwrap_or_default())
    } else {
        let keys = index.key.attributes().chain(index.filters()).map(|key| &key.name);
        let names = keys.chain(index.projection.included());
        let names = names.filter(|name| **name != index.attribute).map(String::as_str);
        Item::new(&view.decode_only(names)?)
    };
    Ok(Some(Entry {
        key,
        packed: vector.into_iter().flat_map(f32::to_le_bytes).collect(),
        size: kept.size() + index.attribute.len() + index.vector_bytes(),
        item: kept.with_version(view.version()),
    }))
}

/// The size that a write of the item pays for, and that its table grows by. An indexed vector
/// counts as packed here, though reads and the size limit count it as the list that it is.
pub(crate) fn written_size(table: &Table, item: &Item) -> usize {
    let mut size = item.size();
    for (position, index) in table.vector_indexes.iter().enumerate() {
        let earlier = &table.vector_indexes[..position];
        if earlier.iter().all(|other| other.attribute != index.attribute)
            && let Some(list) = item.view().get(&index.attribute)
            && let Some(list_bytes) = list_size(index, list)
        {
            size = size + index.vector_bytes() - list_bytes;
        }
    }
    size
}

/// The ordinary size of a list that has one number for each dimension.
fn list_size(index: &VectorIndex, list: ValueRef<'_>) -> Option<usize> {
    let (mut count, mut bytes) = (0, Value::List(Vec::new()).size());
    for element in list.elements() {
        count += 1;
        bytes += 1 + element.as_number()?.size();
    }
    (count == index.dimensions).then_some(bytes)
}
