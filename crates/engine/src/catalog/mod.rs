//! The tables' definitions: stored as rows, and cached for requests to plan on.
//!
//! A change first retires the cached definition, then commits the new one, then publishes it.
//! A write checks as it decides that its definition is not retired. So every write planned on the
//! old definition commits before the change does, and none after. If a change fails or is
//! abandoned halfway, the cache is in doubt until [`Catalog::settle`] has read it again.
//! That is one node's view: [`shared`] says what holds among several.

mod epoch;
mod rows;
mod shared;

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use arc_swap::ArcSwap;
use imbl::OrdMap;
use statordb_model::key::Space;
use statordb_model::schema::Table;
use statordb_model::{Error, ErrorKind, Result, Timestamp};
use statordb_store::Store;
use tokio::sync::{Mutex, MutexGuard, Notify};

use crate::clock::HybridClock;

/// One revision of a table's definition.
#[derive(Debug)]
pub(crate) struct Definition {
    table: Table,
    retired: AtomicBool,
    /// Wakes replication. Only writes to a global table raise it.
    pub written: Notify,
}

pub(crate) type TableRef = Arc<Definition>;

impl Definition {
    fn new(table: Table) -> TableRef {
        Arc::new(Self { table, retired: AtomicBool::new(false), written: Notify::new() })
    }

    /// The next revision, to be changed.
    pub fn revised(&self) -> Table {
        Table { revision: self.revision + 1, ..self.table.clone() }
    }

    pub fn is_retired(&self) -> bool {
        self.retired.load(Ordering::SeqCst)
    }

    fn retire(&self) {
        self.retired.store(true, Ordering::SeqCst);
    }
}

impl Deref for Definition {
    type Target = Table;

    fn deref(&self) -> &Table {
        &self.table
    }
}

#[derive(Clone, Default)]
pub(crate) struct Tables {
    /// The tables that exist.
    pub by_name: OrdMap<String, TableRef>,
    /// Those, backups, and deleted ones that still have data, by the space of their items.
    pub by_space: OrdMap<Space, TableRef>,
}

impl Tables {
    pub fn check_is_free(&self, name: &str) -> Result<()> {
        if self.by_name.contains_key(name) {
            let message = format!("Table already exists: {name}");
            return Err(Error::new(ErrorKind::ResourceInUse, message));
        }
        Ok(())
    }

    fn insert(&mut self, table: &TableRef) {
        if table.deleted.is_none() {
            self.by_name.insert(table.name.clone(), Arc::clone(table));
        }
        if !table.spaces().is_empty() {
            self.by_space.insert(table.key.space, Arc::clone(table));
        }
    }

    fn remove(&mut self, table: &Table) {
        if table.deleted.is_none() {
            self.by_name.remove(&table.name);
        }
        self.by_space.remove(&table.key.space);
    }
}

/// What a change to a definition may draw on.
pub(crate) struct Edit {
    next_space: Space,
    /// Later than the time of any earlier change.
    pub now: Timestamp,
}

impl Edit {
    pub fn new_space(&mut self) -> Space {
        let space = self.next_space;
        self.next_space = Space(space.0 + 1);
        space
    }
}

struct State {
    next_space: Space,
    /// Zero unless the store is shared.
    epoch: u64,
    in_doubt: bool,
}

pub(crate) struct Catalog {
    store: Arc<dyn Store>,
    clock: Arc<HybridClock>,
    tables: ArcSwap<Tables>,
    state: Mutex<State>,
    /// The latest epoch that every node is known to have settled on.
    outwaited: AtomicU64,
    /// Wakes the background jobs.
    pub changed: Notify,
}

impl Catalog {
    pub async fn open(store: Arc<dyn Store>, clock: Arc<HybridClock>) -> Result<Self> {
        let state = Mutex::new(State { next_space: Space::FIRST_FREE, epoch: 0, in_doubt: true });
        let (tables, outwaited, changed) = Default::default();
        let catalog = Self { store, clock, tables, state, outwaited, changed };
        catalog.reload(&mut *catalog.state.lock().await).await?;
        Ok(catalog)
    }

    pub fn tables(&self) -> Arc<Tables> {
        self.tables.load_full()
    }

    pub fn get(&self, name: &str) -> Option<TableRef> {
        self.tables.load().by_name.get(name).cloned()
    }

    /// Whether the table still exists and has that space. This asks the store, because a cache that
    /// is in doubt stays so for as long as writes fail.
    pub async fn still_has(&self, table: &Table, space: Space) -> Result<bool> {
        let stored = rows::load_one(&*self.store, table.key.space).await?;
        Ok(stored.is_some_and(|it| it.deleted.is_none() && it.spaces().contains(&space)))
    }

    /// What has taken the place of a retired definition, or an error if the table is gone.
    pub async fn successor(&self, table: &Table) -> Result<TableRef> {
        let _state = self.lock().await?;
        self.get(&table.name)
            .filter(|current| current.key.space == table.key.space)
            .ok_or_else(not_found)
    }

    /// Waits for the change under way, and leaves the cache as the store has it. After that no
    /// node commits a write on a definition older than those that were cached before the call.
    pub async fn settle(&self) -> Result<()> {
        let epoch = self.lock().await?.epoch;
        match self.store.node() {
            Some(node) => self.outwait(node, epoch).await,
            None => Ok(()),
        }
    }

    pub async fn create(
        &self,
        name: &str,
        define: impl FnOnce(&mut Edit) -> Result<Table> + Send,
    ) -> Result<TableRef> {
        let created = self.change(|tables, edit| {
            let table = define(edit)?;
            tables.check_is_free(name)?;
            Ok(vec![table])
        });
        Ok(created.await?.swap_remove(0))
    }

    /// Changes the current definition of the table of which `table` is some revision.
    pub async fn alter(
        &self,
        table: &Table,
        change: impl FnOnce(&mut Table, &mut Edit) -> Result<()> + Send,
    ) -> Result<TableRef> {
        let altered = self.change(|tables, edit| {
            let old = tables.by_space.get(&table.key.space);
            let old = old.filter(|old| old.deleted == table.deleted);
            let mut new = old.ok_or_else(|| table_not_found(&table.name))?.revised();
            change(&mut new, edit)?;
            Ok(vec![new])
        });
        Ok(altered.await?.swap_remove(0))
    }

    /// Offers every entry to `change`, and replaces at once all those that it makes its own.
    pub async fn alter_each(
        &self,
        mut change: impl FnMut(&mut Cow<'_, Table>, &Edit) + Send,
    ) -> Result<()> {
        let altered = self.change(|tables, edit| {
            let offer = |old: &TableRef| {
                let mut table = Cow::Borrowed(&old.table);
                change(&mut table, edit);
                let Cow::Owned(table) = table else { return None };
                Some(Table { revision: old.revision + 1, ..table })
            };
            Ok(tables.by_space.values().filter_map(offer).collect())
        });
        altered.await.map(drop)
    }

    /// Stores at once the definitions that `decide` gives, each of them new or else
    /// [revised](Definition::revised), and gives them back in the same order.
    pub async fn change(
        &self,
        decide: impl FnOnce(&Tables, &mut Edit) -> Result<Vec<Table>> + Send,
    ) -> Result<Vec<TableRef>> {
        match self.store.node() {
            Some(node) => Box::pin(self.change_shared(node, decide)).await,
            None => self.change_here(decide).await,
        }
    }

    async fn change_here(
        &self,
        decide: impl FnOnce(&Tables, &mut Edit) -> Result<Vec<Table>>,
    ) -> Result<Vec<TableRef>> {
        let mut state = self.lock().await?;
        let now = self.clock.version_above(Timestamp::default()).clock;
        let mut edit = Edit { next_space: state.next_space, now };
        let mut tables = Tables::clone(&self.tables.load());
        let mut new = decide(&tables, &mut edit)?;

        state.in_doubt = true;
        let mut old_spaces = Vec::new();
        for table in &mut new {
            let spaces = table.spaces();
            table.backfilling.retain(|space| spaces.contains(space));
            if let Some(old) = tables.by_space.get(&table.key.space).cloned() {
                old.retire();
                tables.remove(&old);
                old_spaces.extend(old.spaces());
            }
        }
        let epoch =
            rows::save(&*self.store, old_spaces, &new, edit.next_space, state.epoch).await?;
        let new: Vec<_> = new.into_iter().map(Definition::new).collect();
        new.iter().for_each(|table| tables.insert(table));
        self.publish(&mut state, tables, edit.next_space, epoch);
        Ok(new)
    }

    async fn lock(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state.lock().await;
        if state.in_doubt {
            rows::await_earlier_writes(&*self.store).await?;
            self.reload(&mut state).await?;
        }
        Ok(state)
    }

    async fn reload(&self, state: &mut State) -> Result<()> {
        if self.store.node().is_some() {
            return self.reload_shared(state, epoch::Epoch::load(&*self.store).await?).await;
        }
        self.install(state, None, rows::load(&*self.store, None).await?, 0);
        Ok(())
    }

    /// Replaces the definitions of the `changed` tables, or else of all, with those that are stored.
    fn install(
        &self,
        state: &mut State,
        changed: Option<Vec<Space>>,
        (stored, next_space): (Vec<Table>, Space),
        epoch: u64,
    ) {
        // A write after a hold must lie after it in the log, even if the clock has been set back.
        let taken = stored.iter().flat_map(|table| &table.holds).map(|hold| hold.taken).max();
        self.clock.version_above(taken.unwrap_or_default());
        let mut tables = Tables::clone(&self.tables.load());
        for space in changed.unwrap_or_else(|| tables.by_space.keys().copied().collect()) {
            if let Some(old) = tables.by_space.get(&space).cloned() {
                old.retire();
                tables.remove(&old);
            }
        }
        stored.into_iter().for_each(|table| tables.insert(&Definition::new(table)));
        self.publish(state, tables, next_space, epoch);
    }

    /// The definitions that these replace must have been retired.
    fn publish(&self, state: &mut State, tables: Tables, next_space: Space, epoch: u64) {
        let node = self.store.node();
        node.inspect(|node| node.begin(epoch));
        self.tables.store(Arc::new(tables));
        node.inspect(|node| node.advance(epoch));
        *state = State { next_space, epoch, in_doubt: false };
        self.changed.notify_waiters();
    }
}

/// The error of item operations for a table that does not exist.
pub(crate) fn not_found() -> Error {
    Error::new(ErrorKind::ResourceNotFound, "Requested resource not found")
}

/// The error of table operations for a table that does not exist.
pub(crate) fn table_not_found(name: &str) -> Error {
    Error::new(
        ErrorKind::ResourceNotFound,
        format!("Requested resource not found: Table: {name} not found"),
    )
}
