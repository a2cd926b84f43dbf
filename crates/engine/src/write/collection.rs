//! Item collections: the items of one partition with their local index entries.
//!
//! A table with local indexes keeps a row for each, holding its billed size as 8 little-endian bytes.

use statordb_model::limits::COLLECTION_BYTES_MAX;
use statordb_model::schema::Table;
use statordb_model::{Error, ErrorKind, Item, Map, ObjectWriter, Result, wire_enum};
use statordb_store::Changes;

use super::Outcome;
use crate::constraints::Constraints;

const GIGABYTE: u64 = 1 << 30;

wire_enum! {
    #[derive(Default)]
    pub(crate) enum ReturnItemCollectionMetrics {
        Size = "SIZE",
        #[default]
        None = "NONE",
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Collection {
    pub key: Vec<u8>,
    partition_key: Map,
    pub(super) bytes: u64,
    pub(super) bytes_max: u64,
}

impl Collection {
    /// The collection of the item that has these attributes, among them a valid key.
    pub(super) fn of(table: &Table, attributes: &Map) -> Option<Box<Self>> {
        let space = table.collections?;
        let name = &table.key.partition.first()?.name;
        let value = attributes.get(name)?;
        let mut key = table.key.partition_prefix([value]);
        key[..space.bytes().len()].copy_from_slice(&space.bytes());
        Some(Box::new(Self {
            key,
            partition_key: Map::from(vec![(name.clone(), value.clone())]),
            bytes: 0,
            bytes_max: COLLECTION_BYTES_MAX,
        }))
    }

    pub fn of_item(table: &Table, item: &Item) -> Result<Option<Box<Self>>> {
        if table.collections.is_none() {
            return Ok(None);
        }
        let partition = table.key.partition.iter().map(|attribute| attribute.name.as_str());
        Ok(Self::of(table, &item.view().decode_only(partition)?))
    }

    pub fn stored_bytes(row: Option<&[u8]>) -> u64 {
        row.and_then(<[u8]>::first_chunk).map_or(0, |bytes| u64::from_le_bytes(*bytes))
    }

    /// Replaces one member's bytes. A collection that is over the limit may still shrink.
    pub(super) fn resize(
        &mut self,
        before: usize,
        after: usize,
        changes: &mut Changes,
    ) -> Result<()> {
        let bytes = (self.bytes + after as u64).saturating_sub(before as u64);
        if bytes > self.bytes_max && after > before {
            return Err(Error::new(
                ErrorKind::ItemCollectionSizeLimitExceeded,
                "Collection size exceeded.",
            ));
        }
        self.bytes = bytes;
        match bytes {
            _ if before == after => {}
            0 => changes.delete(self.key.clone()),
            _ => changes.put(self.key.clone(), bytes.to_le_bytes().to_vec()),
        }
        Ok(())
    }

    fn write(&self, out: &mut ObjectWriter<'_>) {
        self.partition_key.write_json(out.member("ItemCollectionKey"));
        let floor = (self.bytes / GIGABYTE) as f64;
        out.value("SizeEstimateRangeGB", &[floor, floor + 1.0]);
    }
}

impl ReturnItemCollectionMetrics {
    pub fn parse(text: Option<&str>, constraints: &mut Constraints) -> Self {
        constraints.choice("returnItemCollectionMetrics", text).unwrap_or_default()
    }

    /// Adds the `ItemCollectionMetrics` of one write to its reply.
    pub fn report(self, outcome: &Outcome, reply: &mut ObjectWriter<'_>) {
        if let Some(collection) = outcome.collection.as_ref().filter(|_| self == Self::Size) {
            collection.write(&mut reply.object("ItemCollectionMetrics"));
        }
    }

    /// Adds `ItemCollectionMetrics` to a reply, with each table's collections once.
    pub fn report_each(self, outcomes: &[Outcome], reply: &mut ObjectWriter<'_>) {
        if self == Self::None {
            return;
        }
        let with_table = outcomes
            .iter()
            .rev()
            .map(|outcome| (&outcome.consumed.table.name, &outcome.collection));
        let mut all: Vec<_> = with_table
            .filter_map(|(table, collection)| Some((table, collection.as_deref()?)))
            .collect();
        all.sort_by_key(|(_, collection)| &collection.key);
        all.dedup_by_key(|(_, collection)| &collection.key);
        if all.is_empty() {
            return;
        }
        let mut tables = reply.object("ItemCollectionMetrics");
        for of_table in all.chunk_by(|(left, _), (right, _)| left == right) {
            let mut list = tables.array(of_table[0].0);
            of_table.iter().for_each(|(_, collection)| collection.write(&mut list.object()));
        }
    }
}
