//! `scan-instead-of-query`, `missing-sort-key` and `filter-discards-most`: reads that pay for items
//! which they then discard.

use serde_json::json;
use statordb_model::key::KeyAttribute;

use super::lookup::Lookup;
use super::{Advisor, Change, Cost, Finding, Fix, Production, Request, Rule, listed};
use crate::average::units_to_read;
use crate::prices::Stored;
use crate::text::{counted, number, rounded};
use crate::usage::{Action, Pattern, Term, Test};

/// In a table with fewer items, the share that a filter keeps says nothing of production.
const TELLING_ITEMS_MIN: f64 = 50.0;
const PARTITION_ITEMS_MIN: f64 = 4.0;

impl Pattern {
    fn examined(&self) -> Stored {
        Stored { items: self.totals.items_examined, bytes: self.totals.bytes_examined }
            * self.passes().recip()
    }

    fn returned(&self) -> Stored {
        Stored { items: self.totals.items_returned, bytes: self.totals.bytes_returned }
            * self.passes().recip()
    }

    fn discards_most(&self) -> bool {
        self.shape.condition.is_some() && self.returned().items * 2.0 <= self.examined().items
    }

    fn is_searching_scan(&self) -> bool {
        let is_too_small_to_tell =
            self.examined().items < TELLING_ITEMS_MIN && self.terms.iter().any(Term::fixes);
        self.shape.action == Action::Scan && (self.discards_most() || is_too_small_to_tell)
    }

    /// `Each of 20 scans read 6,000 items to return 100.`
    fn waste(&self, noun: &str, plural: &str) -> String {
        let passes = self.passes().round();
        format!(
            "{} read {} to return {}.",
            if passes == 1.0 {
                format!("The {noun}")
            } else {
                format!("Each of {} {plural}", number(passes))
            },
            counted(rounded(self.examined().items), "item"),
            number(rounded(self.returned().items)),
        )
    }
}

impl Advisor<'_> {
    pub(super) fn scans_instead_of_queries(self) -> Vec<Finding> {
        let finding = |pattern: &Pattern| {
            let lookup = self.lookup(pattern);
            let evidence = format!(
                "{} A filter applies after the read is paid for, so the cost grows with the table.{}",
                pattern.waste("scan", "scans"),
                if pattern.discards_most() {
                    ""
                } else {
                    " The figures take it to find no more in production."
                }
            );
            let (cost, fix) =
                (self.lookup_cost(pattern, &lookup), self.lookup_fix(pattern, &lookup));
            self.finding(Rule::ScanInsteadOfQuery, pattern.shape.to_string(), evidence, cost, fix)
        };
        self.patterns().filter(|pattern| pattern.is_searching_scan()).map(finding).collect()
    }

    pub(super) fn discarding_filters(self) -> Vec<Finding> {
        let finding = |pattern: &Pattern| {
            let lookup = self.lookup(pattern);
            let evidence = format!(
                "{} A filter applies after the read is paid for, so the cost grows with the partition.",
                pattern.waste("query", "queries")
            );
            let mut fix = self.lookup_fix(pattern, &lookup);
            if let ([term], Some(_), []) =
                (&Vec::from_iter(lookup.gained())[..], &lookup.plan, &*lookup.replaced)
            {
                fix.summary += &format!(
                    " If {} never changes, starting the sort key with it does the same with no index.",
                    listed(&term.attributes)
                );
            }
            let cost = self.lookup_cost(pattern, &lookup);
            self.finding(Rule::FilterDiscardsMost, pattern.shape.to_string(), evidence, cost, fix)
        };
        let is_wasteful = |pattern: &&Pattern| {
            pattern.shape.action == Action::Query
                && pattern.discards_most()
                && pattern.examined().items >= PARTITION_ITEMS_MIN
        };
        self.patterns().filter(is_wasteful).map(finding).collect()
    }

    pub(super) fn missing_sort_keys(self) -> Vec<Finding> {
        let key = &self.table.schema.key;
        let ([id], []) = (&*key.partition, &*key.sort) else { return Vec::new() };
        let finds_groups = |pattern: &&Pattern| {
            pattern.is_searching_scan()
                && pattern.shape.index.is_none()
                && pattern.returned().items >= 2.0
        };
        self.patterns()
            .filter(finds_groups)
            .filter_map(|pattern| self.missing_sort_key(pattern, id))
            .collect()
    }

    fn missing_sort_key(self, pattern: &Pattern, id: &KeyAttribute) -> Option<Finding> {
        let is_on_id = |term: &Term| term.attributes == [id.name.as_str()];
        let mut terms = pattern.terms.clone();
        let groupings =
            terms.iter().filter(|term| term.fixes() && term.test == Test::Equal && !is_on_id(term));
        let (group, source) = match groupings.max_by_key(|term| self.distinct(term) as u64) {
            Some(term) => (term.key_attribute()?, String::new()),
            None => {
                let prefix = terms
                    .iter_mut()
                    .find(|term| term.test == Test::BeginsWith && is_on_id(term))?;
                let (name, start) = (format!("{}Group", id.name), prefix.prefix()?.to_owned());
                *prefix = Term::equality(&name, json!({"S": start}));
                (
                    prefix.key_attribute()?,
                    format!(" {name} is the start of {}, such as {start}.", id.name),
                )
            }
        };
        let plan = self.plan_index(vec![group.clone()], vec![id.clone()], None);
        let lookup = Lookup::on(None, plan.keys(), terms);
        let table = format!("{}-by-group", self.table.name);
        let create = json!({
            "TableName": table,
            "AttributeDefinitions": plan.definitions(),
            "KeySchema": plan.key_schema(),
            "BillingMode": "PAY_PER_REQUEST",
        });
        let evidence = format!(
            "The table's key is {} alone, so it keeps no items together, and a group of them takes a Scan. {}",
            id.name,
            pattern.waste("scan", "scans")
        );
        let fix = Fix {
            summary: format!(
                "A key cannot be changed, so copy the items to a table with this one.{source} It needs no index and no extra \
                 writes, but reading one item then takes {} as well.",
                group.name
            ),
            keys: plan.key_lines(),
            requests: vec![
                Request { operation: "CreateTable", request: create },
                lookup.request(&table, pattern),
            ],
        };
        Some(self.finding(
            Rule::MissingSortKey,
            pattern.shape.to_string(),
            evidence,
            self.lookup_cost(pattern, &lookup),
            fix,
        ))
    }

    /// In production, the filter is taken to keep the same share. If it finds one item now, or most
    /// of a small table, it is taken to find as many.
    fn lookup_cost(self, pattern: &Pattern, lookup: &Lookup) -> Cost {
        let (examined, returned) = (pattern.examined(), pattern.returned());
        // A filter that remains still discards some of what the new key selects.
        let selected = lookup
            .gained()
            .filter(|term| term.fixes())
            .fold(examined.items, |items, term| items / self.distinct(term));
        let read =
            if lookup.filter.is_empty() { returned.items } else { selected.max(returned.items) };
        let item_bytes = match &lookup.plan {
            Some(plan) if pattern.is_narrowed() => {
                self.entries(plan, &pattern.evidence.items).bytes
            }
            _ if returned.items > 0.0 => returned.bytes / returned.items,
            _ => examined.bytes / examined.items.max(1.0),
        };
        let is_consistent = pattern.shape.consistent && lookup.index.is_none();
        let after = |items: f64| units_to_read(items * item_bytes, is_consistent);
        let (of, size, grown) = match pattern.scanned_at(self.table, self.production_items()) {
            Some(grown) => ("One scan", counted(self.production_items(), "item"), grown),
            None => {
                let items = self.production_collection(examined.items);
                (
                    "One query",
                    counted(items, "item") + " a partition",
                    examined * (items / examined.items),
                )
            }
        };
        let growth = match read > 1.0 && pattern.discards_most() {
            true => grown.items / examined.items,
            false => 1.0,
        };
        Cost {
            of,
            times: pattern.passes(),
            now: Change::reads(pattern.totals.units.read / pattern.passes(), after(read)),
            production: Some(Production {
                size,
                units: Change::reads(
                    pattern.units_for_pass(self.table, grown.bytes),
                    after(read * growth),
                ),
            }),
            added_units: lookup
                .plan
                .as_ref()
                .map(|plan| self.index_writes(plan))
                .unwrap_or_default(),
            added_storage: lookup
                .plan
                .as_ref()
                .map(|plan| self.index_storage(plan))
                .unwrap_or_default(),
        }
    }

    fn lookup_fix(self, pattern: &Pattern, lookup: &Lookup) -> Fix {
        let keyed = listed(lookup.gained().flat_map(|term| &term.attributes));
        let mut sentences = vec![match (&lookup.plan, &lookup.index, &lookup.preparation) {
            (_, _, Some(preparation)) => format!("{preparation} Index it, and query that."),
            (Some(_), ..) => format!("Add an index with {keyed} in its key, and query that."),
            (None, Some(index), _) => {
                format!("Query the index {index}, whose key already has {keyed}.")
            }
            (None, None, _) => format!("Query the table, whose key already has {keyed}."),
        }];
        let notes = [
            (
                lookup.replaced.iter().any(|term| term.test == Test::Contains),
                "To find items by a member of a set, store an item for each member.",
            ),
            (
                lookup.key.iter().any(|term| term.test == Test::OneOf),
                "Send one Query for each of the values.",
            ),
            (
                lookup.gained().any(|term| term.test == Test::Between)
                    && pattern
                        .filter_terms()
                        .any(|term| term.text.contains(" < ") || term.text.contains(" > ")),
                "BETWEEN includes its bounds and your filter does not, so move them in by one step.",
            ),
            (
                lookup.plan.is_some(),
                "Each write that changes an item in the index then pays for the index too.",
            ),
            (
                pattern.shape.consistent && lookup.index.is_some(),
                "A global index cannot be read consistently.",
            ),
        ];
        sentences.extend(
            notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()),
        );
        let create = lookup.plan.iter().map(|plan| self.create_index(plan));
        Fix {
            summary: sentences.join(" "),
            keys: lookup.plan.iter().flat_map(|plan| plan.key_lines()).collect(),
            requests: create.chain([lookup.request(&self.table.name, pattern)]).collect(),
        }
    }
}
