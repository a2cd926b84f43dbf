//! What the traffic that was seen would cost on AWS, and a month of traffic like it.

mod baseline;
mod render;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use statordb_model::schema::{BillingMode, TableClass};

pub use baseline::{Baseline, Comparison, Growth};

use crate::Scale;
use crate::prices::{Alternative, Bill, Prices, Stored, TableUsage, Units};
use crate::usage::{Action, Heat, HotKeys, Pattern, Shape, TableRecord, Usage};

const HOTTEST_KEYS_MAX: usize = 5;

/// Serializes as `--json` prints it, and displays as text.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub requests: u64,
    #[serde(flatten)]
    pub units: Units,
    /// For the requests that were seen, on demand.
    pub request_dollars: f64,
    pub price_region: String,
    pub price_date: String,
    /// The dearest first.
    pub patterns: Vec<PatternCost>,
    pub tables: Vec<TableCost>,
    /// For tables and indexes that have Contributor Insights on.
    pub hottest_keys: Vec<KeyCost>,
    pub month: Month,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Comparison>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PatternCost {
    pub table: String,
    /// The shape in one line.
    pub pattern: String,
    #[serde(flatten)]
    pub shape: Shape,
    pub calls: u64,
    /// Writes whose condition failed, or whose transaction was cancelled.
    pub failed_writes: u64,
    #[serde(flatten)]
    pub units: Units,
    /// The part of the units that fell on each index.
    pub indexes: BTreeMap<String, Units>,
    pub items_examined: u64,
    pub items_returned: u64,
    pub bytes_examined: u64,
    pub bytes_returned: u64,
    pub latency_p50_ms: f64,
    pub latency_p99_ms: f64,
    pub per_call: Billed,
    pub dollars: f64,
    pub dollars_per_million_calls: f64,
    pub monthly_dollars: f64,
    #[serde(skip)]
    class: TableClass,
}

/// Everything that requests are billed by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Billed {
    #[serde(flatten)]
    pub units: Units,
    pub stream_reads: f64,
    pub vector_write_bytes: f64,
    pub vector_search_bytes: f64,
    #[serde(default)]
    pub replicated_write_units: f64,
}

crate::arithmetic::arithmetic_by_field! {
    Billed { units, stream_reads, vector_write_bytes, vector_search_bytes, replicated_write_units }
}

/// A table with its indexes, at its size in production.
#[derive(Clone, Debug, Serialize)]
pub struct TableCost {
    pub table: String,
    pub is_size_stated: bool,
    #[serde(flatten)]
    pub stored: Stored,
    pub index_bytes: f64,
    pub bill: Bill,
}

#[derive(Clone, Debug, Serialize)]
pub struct KeyCost {
    pub table: String,
    pub index: Option<String>,
    pub key: String,
    pub accesses: u64,
    /// Of all the accesses to the table or index.
    pub share: f64,
    #[serde(flatten)]
    pub units: Units,
}

#[derive(Clone, Debug, Serialize)]
pub struct Month {
    pub requests_per_second: f64,
    /// On demand, with each table in its own class.
    pub dollars: f64,
    pub bill: Bill,
    /// Present on request: replies, if all of them go to the internet.
    pub transfer_dollars: Option<f64>,
    pub alternatives: Vec<Alternative>,
}

impl Billed {
    fn of(pattern: &Pattern) -> Self {
        let totals = &pattern.totals;
        Self {
            units: totals.units,
            stream_reads: if pattern.shape.action == Action::ReadStream {
                totals.calls
            } else {
                0.0
            },
            vector_write_bytes: totals.vector_write_bytes,
            vector_search_bytes: totals.vector_search_bytes,
            replicated_write_units: totals.replicated_write_units,
        }
    }

    fn usage(self) -> TableUsage {
        let Self { units, stream_reads, vector_write_bytes, vector_search_bytes, .. } = self;
        TableUsage {
            units: vec![units],
            stream_reads,
            vector_write_bytes,
            vector_search_bytes,
            replicated_write_units: self.replicated_write_units,
            ..TableUsage::default()
        }
    }

    fn dollars(self, prices: &Prices, class: TableClass) -> f64 {
        prices.bill(&self.usage(), BillingMode::PayPerRequest, class).total()
    }
}

/// A pattern, with how many times its units and replies would recur in a month.
struct Projected<'a> {
    pattern: &'a Pattern,
    unit_repeats: f64,
    reply_repeats: f64,
}

impl<'a> Projected<'a> {
    /// Only a Scan's cost depends on the size of its table.
    fn new(pattern: &'a Pattern, table: &TableRecord, items: Option<f64>, repeats: f64) -> Self {
        let totals = &pattern.totals;
        let Some(scanned) = items.and_then(|items| pattern.scanned_at(table, items)) else {
            return Self { pattern, unit_repeats: repeats, reply_repeats: repeats };
        };
        let passes = pattern.passes() * repeats;
        let units = pattern.units_for_pass(table, scanned.bytes);
        Self {
            pattern,
            unit_repeats: passes * units / totals.units.read.max(0.5),
            reply_repeats: passes * scanned.items / totals.items_examined.max(1.0),
        }
    }

    fn cost(&self, table: &TableRecord, prices: &Prices) -> PatternCost {
        let Pattern { shape, totals, index_units, latency, .. } = self.pattern;
        let (billed, class) = (Billed::of(self.pattern), table.schema.class);
        let dollars = billed.dollars(prices, class);
        PatternCost {
            table: table.name.clone(),
            pattern: shape.to_string(),
            shape: shape.clone(),
            calls: totals.calls as u64,
            failed_writes: totals.failed as u64,
            units: totals.units,
            indexes: index_units.clone(),
            items_examined: totals.items_examined as u64,
            items_returned: totals.items_returned as u64,
            bytes_examined: totals.bytes_examined as u64,
            bytes_returned: totals.bytes_returned as u64,
            latency_p50_ms: latency.quantile(0.5) / 1000.0,
            latency_p99_ms: latency.quantile(0.99) / 1000.0,
            per_call: billed * totals.calls.recip(),
            dollars,
            dollars_per_million_calls: dollars / totals.calls * 1e6,
            monthly_dollars: dollars * self.unit_repeats,
            class,
        }
    }
}

impl Report {
    pub fn new(usage: &Usage, scale: &Scale, prices: &Prices, with_transfer: bool) -> Self {
        let (mut patterns, mut tables, mut months) = (Vec::new(), Vec::new(), Vec::new());
        let mut reply_bytes = 0.0;
        for table in &usage.tables {
            let items = scale.items(table);
            let called = table.patterns.iter().filter(|pattern| pattern.totals.calls > 0.0);
            let projected = Vec::from_iter(
                called.map(|one| Projected::new(one, table, items, scale.repeats(usage))),
            );
            patterns.extend(projected.iter().map(|one| one.cost(table, prices)));
            reply_bytes += projected
                .iter()
                .map(|one| one.pattern.totals.reply_bytes * one.reply_repeats)
                .sum::<f64>();
            let month = TableUsage { peak: scale.peak, ..table_month(table, &projected, items) };
            let stored = stored_in(table, None, items);
            tables.push(TableCost {
                table: table.name.clone(),
                is_size_stated: items.is_some(),
                stored,
                index_bytes: month.stored.bytes + month.stored_in_global_indexes.bytes
                    - stored.bytes,
                bill: prices.bill(&month, BillingMode::PayPerRequest, table.schema.class),
            });
            months.push(month);
        }
        patterns.sort_by(|a, b| b.monthly_dollars.total_cmp(&a.monthly_dollars));
        let bill: Bill = tables.iter().map(|table| table.bill).sum();
        let transfer_dollars = with_transfer.then(|| prices.transfer_out(reply_bytes));
        let mut alternatives = prices.alternatives(&months);
        alternatives
            .iter_mut()
            .for_each(|one| one.monthly_dollars += transfer_dollars.unwrap_or(0.0));
        Self {
            requests: usage.requests,
            units: usage.units(),
            request_dollars: patterns.iter().fold(0.0, |sum, pattern| sum + pattern.dollars),
            price_region: prices.region.clone(),
            price_date: prices.date.clone(),
            patterns,
            tables,
            hottest_keys: usage.tables.iter().flat_map(hottest_keys).collect(),
            month: Month {
                requests_per_second: scale.requests_per_second,
                dollars: bill.total() + transfer_dollars.unwrap_or(0.0),
                bill,
                transfer_dollars,
                alternatives,
            },
            baseline: None,
        }
    }
}

fn stored_in(table: &TableRecord, index: Option<&str>, items: Option<f64>) -> Stored {
    items.map_or_else(|| table.stored(index), |items| table.stored_at(index, items))
}

fn table_month(table: &TableRecord, patterns: &[Projected<'_>], items: Option<f64>) -> TableUsage {
    let billed: Billed =
        patterns.iter().map(|one| Billed::of(one.pattern) * one.unit_repeats).sum();
    let index_units = |name: &String| -> Units {
        let units = patterns
            .iter()
            .filter_map(|one| Some(*one.pattern.index_units.get(name)? * one.unit_repeats));
        units.sum()
    };
    let mut units =
        Vec::from_iter(table.schema.global_indexes().map(|index| index_units(&index.name)));
    units.push(billed.units + units.iter().copied().sum::<Units>() * -1.0);
    let stored = |is_global| -> Stored {
        let layouts = table.schema.layouts().map(|(index, _)| index);
        let wanted =
            layouts.filter(|index| index.is_some_and(|index| index.is_global()) == is_global);
        wanted.map(|index| stored_in(table, index.map(|index| &*index.name), items)).sum()
    };
    let backup_bytes = table.contents.as_ref().map_or(0.0, |contents| contents.backup_bytes);
    TableUsage {
        units,
        stored: stored(false),
        stored_in_global_indexes: stored(true),
        point_in_time_recovery: table.schema.point_in_time_recovery,
        replicas: table.schema.replicas,
        backups: backup_bytes / table.stored(None).billed_bytes().max(1.0),
        ..billed.usage()
    }
}

fn hottest_keys(table: &TableRecord) -> Vec<KeyCost> {
    let mut costs = Vec::new();
    let watched =
        table.schema.layouts().filter(|(_, key)| table.schema.watched.contains(&key.space));
    for (index, _) in watched {
        let Some(Heat { accesses, partitions, items, .. }) = table.heat_of(index) else { continue };
        let top = |keys| HotKeys::ranked(keys).into_iter().take(HOTTEST_KEYS_MAX);
        costs.extend(top(partitions).chain(top(items)).map(|key| KeyCost {
            table: table.name.clone(),
            index: index.map(|index| index.name.clone()),
            key: key.key.clone(),
            accesses: key.accesses,
            share: key.accesses as f64 / *accesses as f64,
            units: key.units,
        }));
    }
    costs
}
