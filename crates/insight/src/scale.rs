//! From the traffic that was seen to a month in production.

use std::str::FromStr;

use statordb_model::capacity::scan_units_min;

use crate::average::units_to_read;
use crate::prices::Stored;
use crate::quantity::{Count, MONTH_SECONDS};
use crate::usage::{Action, Pattern, TableRecord, Usage, names};

/// What production is like. Its requests are taken to be in the same mix as those seen.
#[derive(Clone, Debug, PartialEq)]
pub struct Scale {
    pub requests_per_second: f64,
    /// How many times the average traffic the busiest second has.
    pub peak: f64,
    /// The last one that fits a table holds.
    pub table_sizes: Vec<TableSize>,
}

/// `orders=2M`, `orders-*=2M`, or `2M` for every table.
#[derive(Clone, Debug, PartialEq)]
pub struct TableSize {
    table: String,
    items: f64,
}

impl FromStr for TableSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (table, items) = text.split_once('=').unwrap_or(("*", text));
        match items.parse() {
            Ok(Count { amount, per: None }) => {
                Ok(Self { table: table.trim().into(), items: amount })
            }
            _ => Err(format!("`{text}` is not a table and its size, such as Orders=2M")),
        }
    }
}

impl Scale {
    /// Refuses a size that is for no table, since it would be silently left out.
    pub fn check(&self, usage: &Usage) -> Result<(), String> {
        let is_known = |size: &TableSize| {
            size.table == "*"
                || usage.tables.iter().any(|table| names::matches(&size.table, &table.name))
        };
        let Some(stray) = self.table_sizes.iter().find(|size| !is_known(size)) else {
            return Ok(());
        };
        let known = Vec::from_iter(usage.tables.iter().take(10).map(|table| table.name.as_str()));
        Err(format!(
            "there is no table {:?} to give a size to. Tables: {}",
            stray.table,
            known.join(", ")
        ))
    }

    pub(crate) fn items(&self, table: &TableRecord) -> Option<f64> {
        let size = self.table_sizes.iter().rfind(|size| names::matches(&size.table, &table.name));
        size.map(|size| size.items)
    }

    /// How many times a month the traffic that was seen would recur.
    pub(crate) fn repeats(&self, usage: &Usage) -> f64 {
        self.requests_per_second * MONTH_SECONDS / usage.requests.max(1) as f64
    }
}

impl Pattern {
    /// The units for one pass of a Query or Scan of `table`, if it read `bytes`.
    pub(crate) fn units_for_pass(&self, table: &TableRecord, bytes: f64) -> f64 {
        let units = units_to_read(bytes, self.shape.consistent);
        match self.scans_all() {
            true => {
                units.max(scan_units_min(table.schema.provisioned.is_none(), self.shape.consistent))
            }
            false => units,
        }
    }

    fn scans_all(&self) -> bool {
        let shape = &self.shape;
        let is_glimpse = self.stops_early() && shape.condition.is_none();
        shape.action == Action::Scan && !shape.assorted && !is_glimpse
    }

    /// What one pass would examine if its table had `items`, for a Scan that reads to the end.
    pub(crate) fn scanned_at(&self, table: &TableRecord, items: f64) -> Option<Stored> {
        let (shape, totals) = (&self.shape, &self.totals);
        if !self.scans_all() {
            return None;
        }
        let stored = table.stored_at(shape.index.as_deref(), items);
        let examined =
            Stored { items, bytes: items * totals.bytes_examined / totals.items_examined.max(1.0) };
        Some(if stored.bytes > 0.0 { stored } else { examined })
    }
}
