//! An access pattern: requests of one shape, with their totals and what sampling found.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Items, Latency, ListUse, Shape, Term};
use crate::arithmetic::arithmetic_by_field;
use crate::prices::Units;

const LISTS_MAX: usize = 4;
const JOINS_MAX: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    pub shape: Shape,
    /// The key condition and filter of a Query or Scan.
    pub terms: Vec<Term>,
    /// The top-level attributes that it projects or updates.
    pub attributes: Vec<String>,
    pub totals: Totals,
    /// The part of the units that fell on each index.
    pub index_units: BTreeMap<String, Units>,
    pub latency: Latency,
    pub evidence: Evidence,
}

/// Exact sums over every call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// A batch or transaction counts once in each pattern that it uses.
    pub calls: f64,
    pub units: Units,
    /// The queries and scans that were begun. Later pages add nothing, and a segment its share.
    pub passes: f64,
    /// The pages that reached the end of their range.
    pub last_pages: f64,
    /// Items read or written, or looked for in vain.
    pub items_examined: f64,
    pub items_returned: f64,
    /// Billed sizes, whatever the projection.
    pub bytes_examined: f64,
    pub bytes_returned: f64,
    /// What went over the network, before compression.
    pub reply_bytes: f64,
    /// Writes by their outcome.
    pub created: f64,
    pub rewritten: f64,
    pub removed: f64,
    pub failed: f64,
    /// Items near the size limit that were read or written by key, and their units on the table.
    pub large_items: f64,
    pub large_item_units: Units,
    pub vector_write_bytes: f64,
    pub vector_search_bytes: f64,
    /// What the writes take in the other regions of a global table, with their indexes.
    #[serde(default)]
    pub replicated_write_units: f64,
}

arithmetic_by_field! {
    Totals {
        calls, units, passes, last_pages, items_examined, items_returned, bytes_examined,
        bytes_returned, reply_bytes, created, rewritten, removed, failed, large_items,
        large_item_units, vector_write_bytes, vector_search_bytes, replicated_write_units,
    }
}

/// What was learnt from a sample of the calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The items that were returned or written.
    pub items: Items,
    /// How many of those replaced an item.
    pub rewrites: f64,
    /// The bytes, over all those items, at each path that is projected or updated.
    pub parts: BTreeMap<String, f64>,
    /// The lists that the rewrites changed, by path.
    pub lists: BTreeMap<String, ListUse>,
    /// The pages after which the meter looked out for reads of the items in them.
    pub watched_pages: f64,
    pub joins: Vec<Join>,
    /// Not sampled.
    pub largest_item_bytes: f64,
}

/// A pattern that read something for each item of a page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Join {
    pub table: String,
    pub shape: Shape,
    pub pages: f64,
    /// Whether it read the very items that the page held.
    pub rereads: bool,
}

impl Pattern {
    pub fn merge(&mut self, other: Self) {
        self.totals += other.totals;
        for (index, units) in other.index_units {
            *self.index_units.entry(index).or_default() += units;
        }
        self.latency.merge(&other.latency);
        self.evidence.merge(other.evidence);
    }

    /// The units that fell on the table itself.
    pub fn table_units(&self) -> Units {
        self.totals.units + self.index_units.values().copied().sum::<Units>() * -1.0
    }

    /// At least one, since the first page may have come before the meter was cleared.
    pub fn passes(&self) -> f64 {
        self.totals.passes.max(1.0)
    }

    /// Whether it has a limit, and never asks for a second page.
    pub fn stops_early(&self) -> bool {
        self.shape.limited && self.totals.calls <= self.totals.passes
    }

    pub fn filter_terms(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| !term.is_in_key)
    }

    /// Whether it returns less than whole items.
    pub fn is_narrowed(&self) -> bool {
        self.shape.projection.is_some() || self.shape.counts_only
    }
}

impl Evidence {
    pub fn merge(&mut self, other: Self) {
        self.items.merge(other.items);
        self.rewrites += other.rewrites;
        for (path, bytes) in other.parts {
            *self.parts.entry(path).or_default() += bytes;
        }
        for (path, list) in other.lists {
            if let Some(ours) = self.lists.get_mut(&path) {
                ours.merge(list);
            } else if self.lists.len() < LISTS_MAX {
                self.lists.insert(path, list);
            }
        }
        self.watched_pages += other.watched_pages;
        other.joins.into_iter().for_each(|join| self.add_join(join));
        self.largest_item_bytes = self.largest_item_bytes.max(other.largest_item_bytes);
    }

    pub fn add_join(&mut self, join: Join) {
        let has_room = self.joins.len() < JOINS_MAX;
        let is_same = |ours: &&mut Join| {
            ours.shape == join.shape
                && super::names::family(&ours.table) == super::names::family(&join.table)
        };
        match self.joins.iter_mut().find(is_same) {
            Some(ours) => ours.pages += join.pages,
            None if has_room => self.joins.push(join),
            None => {}
        }
    }
}
