//! The rows that are derived from items, such as index entries.

use statordb_model::capacity::{vector_bytes, write_units};
use statordb_model::key::{KeyFault, Space};
use statordb_model::schema::{Expiry, Index, IndexKind, Projection, Table, VectorIndex};
use statordb_model::{Item, Result};
use statordb_store::{Changes, Mutation, Visibility};

use super::Refusal;
use crate::consumed::Consumed;
use crate::log::Change;
use crate::{expiry, vectors};

/// A space that holds at most one row for each of a table's items.
#[derive(Clone, Copy)]
pub(crate) enum Derived<'a> {
    Index(&'a Index),
    Vector(&'a VectorIndex),
    /// The items in the order of their expiry. DynamoDB charges nothing for this.
    Expiry(&'a Table, &'a Expiry),
}

/// An item's row in a derived space.
pub(crate) struct Entry {
    pub key: Vec<u8>,
    /// What the row holds before its item, which in a vector index is the vector.
    pub packed: Vec<u8>,
    pub item: Item,
    /// The billed size.
    pub size: usize,
}

impl From<Entry> for Mutation {
    fn from(Entry { key, packed, item, size }: Entry) -> Self {
        let value = match packed.is_empty() {
            true => item.bytes().clone(),
            false => [packed.as_slice(), item.bytes()].concat().into(),
        };
        Self::Put { key, value, weight: size as u32 }
    }
}

impl<'a> Derived<'a> {
    pub fn all(table: &'a Table) -> impl Iterator<Item = Self> {
        let expiry = table.expiry.iter().map(move |expiry| Self::Expiry(table, expiry));
        let vectors = table.vector_indexes.iter().map(Self::Vector);
        table.indexes.iter().map(Self::Index).chain(vectors).chain(expiry)
    }

    pub fn space(self) -> Space {
        match self {
            Self::Index(index) => index.key.space,
            Self::Vector(index) => index.key.space,
            Self::Expiry(_, expiry) => expiry.space,
        }
    }

    /// How a message names the space.
    pub fn title(self) -> String {
        match self {
            Self::Index(index) => format!("index {}", index.name),
            Self::Vector(index) => format!("vector index {}", index.name),
            Self::Expiry(..) => "time to live".to_owned(),
        }
    }

    /// Whether the rows belong to their item's collection, and so commit with it.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Index(index) if index.kind == IndexKind::Local)
    }

    /// The item's row. An item that lacks a key attribute has none. Nor has one whose attribute
    /// cannot be a key, as can happen if it was written before the index was made.
    pub fn entry(self, item: &Item) -> Result<Option<Entry>> {
        let (key, layout, projection) = match self {
            Self::Index(index) => {
                (index.key.key_of(item.view()).ok(), &index.key, &index.projection)
            }
            Self::Vector(index) => return vectors::row::entry(index, item),
            Self::Expiry(table, expiry) => {
                (expiry::row_key(table, expiry, item.view()), &table.key, &Projection::KeysOnly)
            }
        };
        let Some(key) = key else { return Ok(None) };
        let keys = layout.attributes().map(|attribute| attribute.name.as_str());
        let item = projection.apply(item, keys)?;
        Ok(Some(Entry { key, packed: Vec::new(), size: item.size(), item }))
    }

    /// Refuses an item that cannot have a row, unless it is no worse than `old`.
    pub fn check(self, new: &Item, old: Option<&Item>) -> Result<(), Refusal> {
        let index = match self {
            Self::Index(index) => index,
            Self::Vector(index) => return vectors::row::check(index, new, old),
            Self::Expiry(..) => return Ok(()),
        };
        let unchanged = |old: &Item| {
            index.key.declared().all(|key| old.view().get(&key.name) == new.view().get(&key.name))
        };
        match index.key.key_of(new.view()) {
            Ok(_) | Err(KeyFault::Missing(_)) => Ok(()),
            Err(_) if old.is_some_and(unchanged) => Ok(()),
            Err(fault) => Err(Refusal::of_index(fault, &index.name)),
        }
    }

    pub fn put(self, entry: Entry, changes: &mut Changes) {
        changes.push(entry.into(), self.visibility());
    }

    /// Brings the space in line with a change and charges for that. Gives the billed size of the
    /// item's row before and after.
    pub fn follow(
        self,
        table: &Table,
        change: Change<'_>,
        changes: &mut Changes,
        consumed: &mut Consumed,
    ) -> Result<[usize; 2]> {
        let entry = |item: Option<&Item>| item.map_or(Ok(None), |item| self.entry(item));
        let (old, new) = (entry(change.old)?, entry(change.new)?);
        let sizes = [&old, &new].map(|entry| entry.as_ref().map_or(0, |entry| entry.size));
        let mut charge = |bytes| match self {
            Self::Index(_) => consumed.charge_index(self.space(), write_units(bytes)),
            Self::Vector(_) => consumed.charge_vectors(self.space(), vector_bytes(bytes)),
            Self::Expiry(..) => {}
        };
        // Until a backfill has ended, an old item may not have its row yet.
        let is_complete = !table.is_backfilling(self.space());
        let mut push_over = |replaced: usize, mutation| {
            changes.push_over(is_complete.then_some(replaced as u32), mutation, self.visibility())
        };
        match (old, new) {
            (Some(old), Some(new)) if old.key == new.key => {
                if old.packed != new.packed || old.item.view().json() != new.item.view().json() {
                    charge(sizes[0].max(sizes[1]));
                    push_over(sizes[0], new.into());
                }
            }
            (old, new) => {
                if let Some(Entry { key, .. }) = old {
                    charge(sizes[0]);
                    push_over(sizes[0], Mutation::Delete { key });
                }
                if let Some(new) = new {
                    charge(sizes[1]);
                    push_over(0, new.into());
                }
            }
        }
        Ok(sizes)
    }

    fn visibility(self) -> Visibility {
        // A vector index's copy in memory relies on no row lagging behind its record in the log.
        let at_commit = self.is_local() || matches!(self, Self::Vector(_));
        if at_commit { Visibility::AtCommit } else { Visibility::MayFollow }
    }
}
