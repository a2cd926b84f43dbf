//! The advisor: what is wrong with a design, judging by its traffic, and how to fix it.
//!
//! A rule is a function of one table's record. It speaks only if the arithmetic shows a saving, or
//! a cost or a fault that grows with the data.

mod growing_list;
mod hot_partition;
mod index_plan;
mod indexes;
mod joins;
mod key_order;
mod lookup;
mod near_limit;
mod new_key;
mod render;
mod scans;
mod wide_item;

use std::str::FromStr;

use serde::Serialize;
use statordb_model::{WireEnum, wire_enum};

use crate::Scale;
use crate::average::{units_to_read, units_to_write};
use crate::prices::{Prices, Stored, Units};
use crate::usage::{Pattern, TableRecord, Usage, names};

/// The size in production of a table that is smaller now, unless one is stated.
pub const DEFAULT_TABLE_ITEMS: f64 = 100_000.0;
/// How many items a partition, or entries a list, comes to hold, unless that is stated.
pub const DEFAULT_COLLECTION_SIZE: f64 = 1000.0;

wire_enum! {
    pub enum Rule {
        ScanInsteadOfQuery = "scan-instead-of-query",
        FilterDiscardsMost = "filter-discards-most",
        GrowingList = "growing-list",
        NearItemLimit = "near-item-limit",
        WideItem = "wide-item",
        MissingSortKey = "missing-sort-key",
        ClientSideJoin = "client-side-join",
        MissortedKey = "missorted-key",
        HotPartition = "hot-partition",
        CostlyIndex = "costly-index",
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    pub scale: Scale,
    /// How many items a partition, or entries a list, comes to hold in production.
    pub collection_size: f64,
    pub ignored: Vec<Ignored>,
}

/// `RULE` or `RULE:TABLE`, where a star in the table stands for any text.
#[derive(Clone, Debug, PartialEq)]
pub struct Ignored {
    rule: Rule,
    table: String,
}

impl FromStr for Ignored {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (rule, table) = text.split_once(':').unwrap_or((text, "*"));
        let rules = || Vec::from_iter(Rule::ALL.iter().map(|rule| rule.as_str())).join(", ");
        let rule = Rule::from_wire(rule).ok_or_else(|| format!("the rules are {}", rules()))?;
        Ok(Self { rule, table: table.to_owned() })
    }
}

/// Serializes as `--json` prints it, and displays as text.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub requests: u64,
    pub requests_per_second: f64,
    pub price_region: String,
    pub price_date: String,
    /// The largest saving first.
    pub findings: Vec<Finding>,
    pub ignored: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: Rule,
    pub table: String,
    /// The pattern, key or index at fault.
    pub subject: String,
    pub evidence: String,
    pub cost: Cost,
    /// In production. That after the fix includes the fix's own writes and storage.
    pub monthly_dollars: Change<f64>,
    pub monthly_saving_dollars: f64,
    pub fix: Fix,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Change<T = Units> {
    pub before: T,
    pub after: T,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Cost {
    /// What the units are for, such as `One scan`.
    pub of: &'static str,
    /// How many times that was seen.
    pub times: f64,
    pub now: Change,
    /// Present if the units grow with the data.
    pub production: Option<Production>,
    /// What the fix would have added to the rest of the traffic that was seen.
    pub added_units: Units,
    /// What it adds to storage in production. It may be negative.
    pub added_storage: Stored,
}

#[derive(Clone, Debug, Serialize)]
pub struct Production {
    /// Such as `100,000 items`.
    pub size: String,
    #[serde(flatten)]
    pub units: Change,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Fix {
    pub summary: String,
    /// The new keys, a line each.
    pub keys: Vec<String>,
    /// To send in order.
    pub requests: Vec<Request>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Request {
    pub operation: &'static str,
    pub request: serde_json::Value,
}

impl Report {
    pub fn new(usage: &Usage, options: &Options, prices: &Prices) -> Self {
        let tables = usage
            .tables
            .iter()
            .filter(|table| table.patterns.iter().any(|one| !one.shape.assorted));
        let mut findings = Vec::from_iter(
            tables.flat_map(|table| Advisor { usage, table, options, prices }.findings()),
        );
        let found = findings.len();
        findings.retain(|finding| {
            let covers = |ignored: &Ignored| {
                ignored.rule == finding.rule && names::matches(&ignored.table, &finding.table)
            };
            !options.ignored.iter().any(covers)
        });
        findings.sort_by(|a, b| b.monthly_saving_dollars.total_cmp(&a.monthly_saving_dollars));
        Self {
            requests: usage.requests,
            requests_per_second: options.scale.requests_per_second,
            price_region: prices.region.clone(),
            price_date: prices.date.clone(),
            ignored: found - findings.len(),
            findings,
        }
    }
}

/// What the rules know of one table.
#[derive(Clone, Copy)]
struct Advisor<'a> {
    usage: &'a Usage,
    table: &'a TableRecord,
    options: &'a Options,
    prices: &'a Prices,
}

impl<'a> Advisor<'a> {
    fn findings(self) -> Vec<Finding> {
        let rules = [
            Self::scans_instead_of_queries,
            Self::missing_sort_keys,
            Self::discarding_filters,
            Self::growing_lists,
            Self::items_near_limit,
            Self::wide_items,
            Self::client_side_joins,
            Self::missorted_keys,
            Self::hot_partitions,
            Self::costly_indexes,
        ];
        rules.into_iter().flat_map(|rule| rule(self)).collect()
    }

    fn patterns(self) -> impl Iterator<Item = &'a Pattern> {
        self.table
            .patterns
            .iter()
            .filter(|pattern| !pattern.shape.assorted && pattern.totals.calls > 0.0)
    }

    fn production_items(self) -> f64 {
        self.options
            .scale
            .items(self.table)
            .unwrap_or(self.table.stored(None).items.max(DEFAULT_TABLE_ITEMS))
    }

    /// The size in production of a partition that has `items` now.
    fn production_collection(self, items: f64) -> f64 {
        self.options.collection_size.min(self.production_items()).max(items.round())
    }

    fn dollars(self, units: Units) -> f64 {
        self.prices.requests(units, self.table.schema.class)
    }

    fn finding(
        self,
        rule: Rule,
        subject: String,
        evidence: String,
        cost: Cost,
        fix: Fix,
    ) -> Finding {
        let repeats = self.options.scale.repeats(self.usage);
        let each = cost.production.as_ref().map_or(cost.now, |production| production.units);
        let storage = self.prices.storage(cost.added_storage, self.table.schema.class);
        // Storage that the fix frees is part of what the design costs now.
        let monthly_dollars = Change {
            before: self.dollars(each.before * cost.times) * repeats + (-storage).max(0.0),
            after: self.dollars(each.after * cost.times + cost.added_units) * repeats
                + storage.max(0.0),
        };
        let monthly_saving_dollars = monthly_dollars.before - monthly_dollars.after;
        let table = self.table.name.clone();
        Finding {
            rule,
            table,
            subject,
            evidence,
            cost,
            monthly_dollars,
            monthly_saving_dollars,
            fix,
        }
    }
}

impl Change {
    fn reads(before: f64, after: f64) -> Self {
        Self { before: Units::reads(before), after: Units::reads(after) }
    }

    fn writes(before: f64, after: f64) -> Self {
        Self { before: Units::writes(before), after: Units::writes(after) }
    }
}

impl Cost {
    /// For a fix that changes no charge.
    fn unchanged(units: Units) -> Self {
        Self {
            of: "The traffic seen",
            times: 1.0,
            now: Change { before: units, after: units },
            ..Self::default()
        }
    }
}

impl Pattern {
    /// The units on the table if each item that the pattern reads or writes by key had `bytes`.
    fn units_for_item(&self, bytes: f64) -> Units {
        let in_transaction = self.shape.is_transactional();
        let units = match self.shape.action.writes() {
            true => Units::writes(units_to_write(bytes)),
            false => Units::reads(units_to_read(bytes, self.shape.consistent || in_transaction)),
        };
        units * if in_transaction { statordb_model::capacity::TRANSACTION_FACTOR } else { 1.0 }
    }
}

/// `a`, `a and b`, or `a, b and c`.
fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = Vec::from_iter(names.into_iter().map(|name| name.as_ref().to_owned()));
    let last = names.pop().unwrap_or_default();
    if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) }
}
