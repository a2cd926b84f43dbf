//! The meter, which groups requests into access patterns as they are served.
//!
//! Counting an access of a known pattern hashes its shape and adds to some sums, under one lock
//! and with no allocation. Whatever needs an item taken apart is done for a thinning sample of
//! accesses, outside the lock. Every collection has a bound.

mod access;
mod joins;
mod sample;
mod spelling;
mod tables;

use std::collections::VecDeque;

use parking_lot::Mutex;
use statordb_model::key::Space;
use statordb_model::schema::{IndexKind, Table};
use statordb_model::{Item, ItemRef, Timestamp};

pub use access::Access;
pub use joins::WATCHED_ITEMS_MAX;

use crate::prices::Units;
use crate::usage::{Action, Join, NEAR_LIMIT_BYTES, Second, Totals, Usage};
use joins::{Watch, Watches};
use sample::Sample;
use tables::{TableMeter, Tables};

const TIMELINE_SECONDS_MAX: usize = 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct PatternId {
    space: Space,
    shape: u64,
}

#[derive(Default)]
pub struct Meter(Mutex<State>);

#[derive(Default)]
struct State {
    period: Option<(Timestamp, Timestamp)>,
    requests: u64,
    tables: Tables,
    watches: Watches,
    timeline: VecDeque<Second>,
}

impl Meter {
    /// Begins a request. It counts only if it goes on to use a table.
    pub fn open<'a>(&'a self, operation: &'a str, now: Timestamp) -> Tab<'a> {
        Tab { meter: self, operation, opened: now, used: Mutex::default() }
    }

    pub fn clear(&self) {
        let _freed_outside_the_lock = std::mem::take(&mut *self.0.lock());
    }

    pub fn table_deleted(&self, table: &Table) {
        self.0.lock().tables.retire(table);
    }

    /// The traffic so far. What the tables hold is for the caller to add.
    pub fn usage(&self) -> Usage {
        let state = self.0.lock();
        let (records, timeline) = (state.tables.records(), state.timeline.clone().into());
        let mut usage =
            Usage { period: state.period, requests: state.requests, timeline, tables: Vec::new() };
        drop(state);
        for mut record in records {
            record.generalize();
            usage.add_table(record);
        }
        usage
    }
}

/// The units of an access, as its ConsumedCapacity states them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Charge<'a> {
    pub on_table: f64,
    pub on_indexes: &'a [(Space, f64)],
    /// Written to vector indexes.
    pub vector_bytes: f64,
    /// Taken in the other regions of a global table. No reply states it.
    pub on_replicas: f64,
}

/// The account of one request.
pub struct Tab<'a> {
    meter: &'a Meter,
    operation: &'a str,
    opened: Timestamp,
    used: Mutex<Used>,
}

/// Most requests use one pattern, and so allocate nothing here.
#[derive(Default)]
struct Used {
    first: Option<PatternId>,
    others: Vec<PatternId>,
    units: Units,
}

impl Tab<'_> {
    /// Counts an access that reads and writes no item, such as a read of a stream.
    pub fn add(&self, access: &Access<'_>, totals: Totals) {
        self.count(&mut self.meter.0.lock(), access, totals, Charge::default());
    }

    /// Counts a read by key.
    pub fn item_read(&self, access: &Access<'_>, item: Option<ItemRef<'_>>, units: f64) {
        let (found, bytes) = (f64::from(item.is_some()), item.map_or(0, ItemRef::size));
        let totals = Totals {
            items_returned: found,
            bytes_returned: bytes as f64,
            ..one_item(bytes, Units::reads(units))
        };
        let mut state = self.meter.0.lock();
        let (id, table) =
            self.count(&mut state, access, totals, Charge { on_table: units, ..Charge::default() });
        table.warm(access.table, None, access.key, true, Units::reads(units));
        let is_sampled = item.is_some() && table.offer(id, access, bytes);
        state.follow(id, access, self.opened);
        drop(state);
        if let Some(item) = item.filter(|_| is_sampled) {
            self.keep(id, access, vec![Sample::of(access, item, None)]);
        }
    }

    /// Whether to hand [`Self::page_read`] the first items that the page returns.
    pub fn samples_page(&self, access: &Access<'_>) -> bool {
        let mut state = self.meter.0.lock();
        let (id, table) = state.tables.enter(self.operation, access);
        table.offer(id, access, 0)
    }

    /// Counts a page of a Query or Scan. `totals` holds all but the calls and units.
    pub fn page_read(
        &self,
        access: &Access<'_>,
        totals: Totals,
        charge: Charge<'_>,
        sampled: &[Item],
    ) {
        let mut state = self.meter.0.lock();
        let (id, table) = self.count(&mut state, access, totals, charge);
        if access.action == Action::Query {
            table.warm(access.table, access.index, access.key, false, Units::reads(charge.total()));
            if totals.passes > 0.0 {
                state.follow(id, access, self.opened);
            }
        }
        drop(state);
        if !sampled.is_empty() {
            self.keep(
                id,
                access,
                sampled.iter().map(|item| Sample::of(access, item.view(), None)).collect(),
            );
        }
        if sampled.len() > 1 {
            let watch =
                Watch::new(id, access, sampled, totals.items_returned as usize, self.opened);
            let mut state = self.meter.0.lock();
            state.watches.add(watch);
            state
                .tables
                .pattern(id)
                .into_iter()
                .for_each(|pattern| pattern.evidence.watched_pages += 1.0);
        }
    }

    /// Counts a write. `images` are the item before and after, if the write succeeded.
    pub fn item_written(
        &self,
        access: &Access<'_>,
        images: Option<[Option<ItemRef<'_>>; 2]>,
        charge: Charge<'_>,
    ) {
        let [old, new] = images.unwrap_or_default();
        let bytes = [old, new].into_iter().flatten().map(ItemRef::size).max().unwrap_or(0);
        let totals = Totals {
            created: f64::from(old.is_none() && new.is_some()),
            rewritten: f64::from(old.is_some() && new.is_some() && access.action != Action::Check),
            removed: f64::from(old.is_some() && new.is_none()),
            failed: f64::from(images.is_none()),
            vector_write_bytes: charge.vector_bytes,
            replicated_write_units: charge.on_replicas,
            ..one_item(bytes, Units::writes(charge.on_table))
        };
        let global = charge.on_indexes.iter().filter_map(|(space, units)| {
            let index = access
                .table
                .indexes_of(IndexKind::Global)
                .find(|index| index.key.space == *space)?;
            let key =
                [new, old].into_iter().flatten().find_map(|item| index.key.key_of(item).ok())?;
            Some((index, key, *units))
        });
        let global = Vec::from_iter(global);
        let local_units = charge.total() - global.iter().map(|(_, _, units)| units).sum::<f64>();

        let mut state = self.meter.0.lock();
        let (id, table) = self.count(&mut state, access, totals, charge);
        table.warm(access.table, None, access.key, true, Units::writes(local_units));
        for (index, key, units) in &global {
            table.warm(access.table, Some(index), key, true, Units::writes(*units));
        }
        let sampled = new.or(old).filter(|_| table.offer(id, access, bytes));
        drop(state);
        if let Some(item) = sampled {
            self.keep(id, access, vec![Sample::of(access, item, new.and(old))]);
        }
    }

    /// Ends the request. `reply_bytes` is absent if it failed.
    pub fn close(&self, reply_bytes: Option<usize>, now: impl FnOnce() -> Timestamp) {
        let Used { first, others, units } = std::mem::take(&mut *self.used.lock());
        let Some(first) = first else { return };
        let now = now().max(self.opened);
        let reply_share = reply_bytes.unwrap_or(0) as f64 / (1 + others.len()) as f64;
        let mut state = self.meter.0.lock();
        for id in [first].into_iter().chain(others) {
            if let Some(pattern) = state.tables.pattern(id) {
                pattern.latency.add(now.0 - self.opened.0);
                pattern.totals.reply_bytes += reply_share;
            }
        }
        let (_, end) = state.period.get_or_insert((self.opened, now));
        *end = now.max(*end);
        let second = state.second(now.whole_seconds());
        second.requests += 1;
        second.failures += u64::from(reply_bytes.is_none());
        second.units += units;
    }

    fn count<'s>(
        &self,
        state: &'s mut State,
        access: &Access<'_>,
        mut totals: Totals,
        charge: Charge<'_>,
    ) -> (PatternId, &'s mut TableMeter) {
        let units = if access.action.writes() { Units::writes } else { Units::reads };
        totals.units += units(charge.total());
        let (id, table) = state.tables.enter(self.operation, access);
        let mut used = self.used.lock();
        used.units += totals.units;
        if used.first.is_none() {
            used.first = Some(id);
            state.requests += 1;
            totals.calls = 1.0;
        } else if used.first != Some(id) && !used.others.contains(&id) {
            used.others.push(id);
            totals.calls = 1.0;
        }
        let pattern = &mut table.metered(id).pattern;
        pattern.totals += totals;
        for (space, amount) in charge.on_indexes {
            let index = access.table.indexes.iter().find(|index| index.key.space == *space);
            let sum =
                index.and_then(|index| tables::value_of(&mut pattern.index_units, &index.name));
            sum.into_iter().for_each(|sum| *sum += units(*amount));
        }
        (id, table)
    }

    fn keep(&self, id: PatternId, access: &Access<'_>, samples: Vec<Sample<'_>>) {
        let mut state = self.meter.0.lock();
        let Some(table) = state.tables.table(id) else { return };
        for Sample { item, attributes, evidence } in samples {
            let record = &mut table.record;
            // The profile is of the table's items, so it skips index entries and mere new versions.
            if access.index.is_none() && evidence.rewrites == 0.0 {
                record.seen.add(&record.schema, item, &attributes);
            } else {
                record.seen.offer_largest(&record.schema, item, &attributes);
            }
            if let Some(metered) = table.patterns.get_mut(&id.shape) {
                metered.pattern.evidence.merge(evidence);
            }
        }
    }
}

impl Charge<'_> {
    fn total(&self) -> f64 {
        self.on_table + self.on_indexes.iter().map(|(_, units)| units).sum::<f64>()
    }
}

fn one_item(bytes: usize, table_units: Units) -> Totals {
    let is_large = f64::from(bytes >= NEAR_LIMIT_BYTES);
    Totals {
        items_examined: 1.0,
        bytes_examined: bytes as f64,
        large_items: is_large,
        large_item_units: table_units * is_large,
        ..Totals::default()
    }
}

impl TableMeter {
    /// Notes an item or page that could be sampled, and says whether to.
    fn offer(&mut self, id: PatternId, access: &Access<'_>, item_bytes: usize) -> bool {
        let is_record = self.record.seen.is_outgrown_by(item_bytes);
        let is_own = self.is_of(access.table);
        let metered = self.metered(id);
        let largest = &mut metered.pattern.evidence.largest_item_bytes;
        *largest = largest.max(item_bytes as f64);
        metered.events += 1;
        // A page yields many items, so its sampling thins out sooner.
        let earlier = (metered.events - 1) * if access.action.is_paged() { 5 } else { 1 };
        is_own && !metered.pattern.shape.assorted && (is_record || sample::is_due(earlier))
    }
}

impl State {
    /// Credits a read to the pages that it may have followed from.
    fn follow(&mut self, reader: PatternId, access: &Access<'_>, now: Timestamp) {
        for joined in self.watches.see(reader, access, now) {
            let shape = self.tables.pattern(reader).map(|pattern| pattern.shape.clone());
            if let Some((shape, source)) = shape.zip(self.tables.pattern(joined.source)) {
                let table = access.table.name.clone();
                source.evidence.add_join(Join {
                    table,
                    shape,
                    pages: 1.0,
                    rereads: joined.rereads,
                });
            }
        }
    }

    /// A request that ends while the clock is behind counts in the latest second.
    fn second(&mut self, time: u64) -> &mut Second {
        if self.timeline.back().is_none_or(|last| last.time < time) {
            if self.timeline.len() == TIMELINE_SECONDS_MAX {
                self.timeline.pop_front();
            }
            self.timeline.push_back(Second { time, ..Second::default() });
        }
        self.timeline.back_mut().expect("a second was there or has been added")
    }
}
