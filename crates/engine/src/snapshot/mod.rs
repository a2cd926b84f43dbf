//! Reads a table as it was at one moment, a page at a time, while writes go on.
//!
//! No snapshot of the store outlives a page. Instead a [`Hold`] in the table's definition turns its
//! log on. Each page is read from the table as it is now. Then the log is followed to its end,
//! noting the first old image of each item that changed after the moment (see [`undo`]), and those
//! images correct the page. So each item is given once, in key order, and a page can be read again,
//! by any node and after any crash.
//!
//! The moment is the change of definition that added the hold. Every write commits wholly before
//! or after such a change, so holds added in one change share a moment, whatever the clocks say.
//! A hold can also rewind to a time that the log still covers. There the writes of a transaction
//! stay together because they share one version.

pub(crate) mod changes;
mod undo;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use statordb_model::key::Space;
use statordb_model::schema::{Hold, Lease, Snapshot, Table};
use statordb_model::{Error, ErrorKind, Item, ItemRef, Result, Timestamp};
use statordb_store::{Consistency, KeyRange, SPACE_BYTES};

use crate::catalog::{Edit, TableRef};
use crate::failure::OrFail;
use crate::{Engine, Options, log};

const PAGE_ROWS: usize = 512;
const PAGE_BYTES: usize = 1 << 20;

/// How far a reader has come: the last key without its space. Empty at the start.
pub(crate) type Position = Vec<u8>;

pub(crate) struct Page<T = Item> {
    /// There may be none, though more follow.
    pub items: Vec<T>,
    /// Absent after the last page.
    pub next: Option<Position>,
}

/// Adds a hold to a definition that is being changed. Without a lease, it lasts for as long as
/// `jobs::upkeep` knows of a reader for it.
pub(crate) fn take(
    table: &mut Table,
    rewind_to: Option<Timestamp>,
    lease: Option<Lease>,
    options: &Options,
    edit: &mut Edit,
) -> Snapshot {
    if table.deleted.is_none() {
        log::ensure(table, options, edit);
    }
    let space = edit.new_space();
    table.holds.push(Hold {
        space,
        taken: edit.now,
        revision: table.revision,
        rewind_to,
        lease,
        is_exported: false,
    });
    Snapshot { table: table.key.space, hold: space }
}

/// How far back the table's holds need its log.
pub(crate) fn keep_from(table: &Table) -> Option<Timestamp> {
    table.holds.iter().map(undo::start).min()
}

pub(crate) async fn page(engine: &Engine, snapshot: Snapshot, after: &[u8]) -> Result<Page> {
    if after.is_empty() && !undo::approach(engine, snapshot).await? {
        return Ok(Page { items: Vec::new(), next: Some(Position::new()) });
    }
    let current = Stretch::read(engine, snapshot.table, after, None).await?;
    undo::follow_to_end(engine, snapshot).await?;
    let earlier = Stretch::read(engine, snapshot.hold, after, current.end.as_deref()).await?;
    // The spaces of a hold that has ended may have been half emptied.
    resolve(engine, snapshot).await?;

    let next = earlier.end.or(current.end);
    let mut rows = current.rows;
    rows.retain(|position, _| next.as_ref().is_none_or(|end| position <= end));
    rows.extend(earlier.rows);
    Ok(Page { items: rows.into_values().flatten().collect(), next })
}

/// The current definition of the snapshot's table, and the hold in it.
pub(crate) async fn resolve(engine: &Engine, snapshot: Snapshot) -> Result<(TableRef, Hold)> {
    engine.catalog.settle().await?;
    let table = engine.catalog.tables().by_space.get(&snapshot.table).cloned();
    let held = table.and_then(|table| {
        let hold = *table.holds.iter().find(|hold| hold.space == snapshot.hold)?;
        Some((table, hold))
    });
    held.ok_or_else(|| Error::new(ErrorKind::ResourceNotFound, "The snapshot has ended"))
}

/// The rows of a space from one position to another. An empty row stands for an absent item.
struct Stretch {
    rows: BTreeMap<Position, Option<Item>>,
    /// The last row's position, if it was a limit that ended the reading.
    end: Option<Position>,
}

impl Stretch {
    async fn read(
        engine: &Engine,
        space: Space,
        after: &[u8],
        up_to: Option<&[u8]>,
    ) -> Result<Self> {
        let just_past = |position: &[u8]| [&space.bytes(), position, &[0]].concat();
        let mut range = KeyRange::prefix(space.bytes().to_vec());
        range.start = just_past(after);
        range.end = up_to.map_or(range.end, just_past);
        let (mut rows, mut bytes) = (Vec::new(), 0);
        let mut visit = |key: &[u8], row: &[u8]| {
            let item = ItemRef::live((!row.is_empty()).then_some(row));
            rows.push(item.map(|item| (key[SPACE_BYTES..].to_vec(), item.map(ItemRef::to_item))));
            bytes += row.len();
            if bytes < PAGE_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        engine.store.scan(&range, PAGE_ROWS, Consistency::Strong, &mut visit).await.or_fail()?;
        let is_full = rows.len() == PAGE_ROWS || bytes >= PAGE_BYTES;
        let rows: BTreeMap<_, _> = rows.into_iter().collect::<Result<_>>()?;
        let end = rows.keys().next_back().filter(|_| is_full).cloned();
        Ok(Self { rows, end })
    }
}
