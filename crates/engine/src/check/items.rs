//! Checks a table's items, and derives again all that follows from them.
//!
//! Each item's row is looked up in each derived space. If all are there, and the space has no more
//! rows than were found, the two agree.

use statordb_model::key::Space;
use statordb_model::schema::Table;
use statordb_model::{Error, Item, ItemRef, Result};
use statordb_store::Consistency;

use super::{Checked, Pages};
use crate::Engine;
use crate::failure::OrFail;
use crate::write::{Collection, Derived, Entry};

pub(super) async fn check(
    engine: &Engine,
    table: &Table,
    place: &str,
    checked: &mut Checked,
) -> Result<()> {
    // Of a deleted table or a backup, only the items are kept.
    let is_live = table.deleted.is_none();
    let mut spaces: Vec<_> = Derived::all(table).filter(|_| is_live).map(|it| (it, 0)).collect();
    let collections = table.collections.filter(|_| is_live);
    let mut walk = Walk { engine, table, place, checked, collection: None, collections: 0 };
    let mut pages = Pages::of(table.key.space);
    while let Some(rows) = pages.next(engine).await? {
        let items: Vec<_> = rows.iter().filter_map(|(key, row)| walk.item(key, row)).collect();
        for (derived, found) in &mut spaces {
            *found += walk.find_entries(*derived, &items).await?;
        }
        for item in items.iter().filter(|_| collections.is_some()) {
            walk.add_to_collection(item).await?;
        }
    }
    walk.count(table.key.space, place).await?;
    for (derived, found) in spaces {
        let place = walk.place_of(derived);
        let rows = walk.count(derived.space(), &place).await?;
        walk.checked.add(&place, "an entry has no item", rows.saturating_sub(found));
    }
    if let Some(space) = collections {
        walk.end_collection().await?;
        let surplus = count_rows(engine, space, |_| true).await?.saturating_sub(walk.collections);
        walk.checked.add(place, "an item collection has no items", surplus);
    }
    Ok(())
}

struct Walk<'a> {
    engine: &'a Engine,
    table: &'a Table,
    place: &'a str,
    checked: &'a mut Checked,
    /// The key of the collection that the last item was in, and its size so far.
    collection: Option<(Vec<u8>, u64)>,
    /// How many collections' rows have been found.
    collections: u64,
}

impl Walk<'_> {
    fn item(&mut self, key: &[u8], row: &[u8]) -> Option<Item> {
        let item = decode(self.table, key, row);
        let item = item.inspect_err(|error| self.checked.add(self.place, error.message(), 1));
        item.ok().flatten().inspect(|_| self.checked.items += 1)
    }

    fn place_of(&self, derived: Derived<'_>) -> String {
        format!("{}, {}", self.place, derived.title())
    }

    /// Says how many of the items' rows the space has.
    async fn find_entries(&mut self, derived: Derived<'_>, items: &[Item]) -> Result<u64> {
        let entries = items.iter().filter_map(|item| derived.entry(item).transpose());
        let entries = entries.collect::<Result<Vec<_>>>()?;
        let keys: Vec<_> = entries.iter().map(|entry| entry.key.clone()).collect();
        let (mut missing, mut wrong) = (0, 0);
        let mut visit = |at: usize, row: Option<&[u8]>| match row {
            Some(row) => wrong += u64::from(!is_row_of(&entries[at], row)),
            None => missing += 1,
        };
        self.engine.store.get(&keys, Consistency::Strong, &mut visit).await.or_fail()?;
        let place = self.place_of(derived);
        self.checked.add(&place, "an entry differs from its item", wrong);
        if !self.table.is_backfilling(derived.space()) {
            self.checked.add(&place, "an item has no entry", missing);
        }
        Ok(keys.len() as u64 - missing)
    }

    /// Items come in key order, so those of a collection come together.
    async fn add_to_collection(&mut self, item: &Item) -> Result<()> {
        let Some(Collection { key, .. }) = Collection::of_item(self.table, item)?.map(|it| *it)
        else {
            return Ok(());
        };
        if self.collection.as_ref().is_some_and(|(current, _)| *current != key) {
            self.end_collection().await?;
        }
        let (_, bytes) = self.collection.get_or_insert((key, 0));
        *bytes += item.size() as u64;
        for local in Derived::all(self.table).filter(|derived| derived.is_local()) {
            *bytes += local.entry(item)?.map_or(0, |entry| entry.item.size() as u64);
        }
        Ok(())
    }

    async fn end_collection(&mut self) -> Result<()> {
        let Some((key, bytes)) = self.collection.take() else { return Ok(()) };
        let row = self.engine.store.get_one(key, Consistency::Strong).await.or_fail()?;
        self.collections += u64::from(row.is_some());
        let is_wrong = Collection::stored_bytes(row.as_deref()) != bytes;
        self.checked.add(self.place, "an item collection has the wrong size", is_wrong.into());
        Ok(())
    }

    /// Compares the count that descriptions report with the space's rows, and gives their number.
    async fn count(&mut self, space: Space, place: &str) -> Result<u64> {
        let holds_items = space == self.table.key.space;
        let counts =
            |row: &[u8]| !holds_items || !ItemRef::parse(row).is_ok_and(ItemRef::is_tombstone);
        let rows = count_rows(self.engine, space, counts).await?;
        let reported = self.engine.store.tally(space.bytes()).await.or_fail()?.rows;
        let fault = format!("it reports {reported} items, but holds {rows}");
        self.checked.add(place, &fault, (reported != rows).into());
        Ok(rows)
    }
}

/// An entry keeps the version of the last write that changed it, so versions are not compared.
fn is_row_of(entry: &Entry, row: &[u8]) -> bool {
    let stored = row.strip_prefix(entry.packed.as_slice()).and_then(|it| ItemRef::parse(it).ok());
    stored.is_some_and(|stored| {
        entry.item.clone().with_version(stored.version()).bytes() == &row[entry.packed.len()..]
    })
}

/// Encoding the item again must give the same row under the same key.
fn decode(table: &Table, key: &[u8], row: &[u8]) -> Result<Option<Item>> {
    let Some(stored) = ItemRef::live(Some(row))? else { return Ok(None) };
    let item = Item::new(&stored.decode()?).with_version(stored.version());
    if item.bytes() != row {
        return Err(Error::damaged("item"));
    }
    match table.key.key_of(item.view()) {
        Ok(own) if own == key => Ok(Some(item)),
        _ => Err(Error::damaged("item's key")),
    }
}

async fn count_rows(engine: &Engine, space: Space, counts: impl Fn(&[u8]) -> bool) -> Result<u64> {
    let (mut pages, mut count) = (Pages::of(space), 0);
    while let Some(rows) = pages.next(engine).await? {
        count += rows.iter().filter(|(_, row)| counts(row)).count() as u64;
    }
    Ok(count)
}
