//! `growing-list`: entries kept in one item, so that writing one pays for all.

use std::collections::BTreeMap;

use statordb_model::limits::ITEM_BYTES_MAX;

use super::{Advisor, Change, Cost, Finding, Fix, Production, Rule};
use crate::average::units_to_write;
use crate::text::{bytes, number};
use crate::usage::{ListKind, ListUse, Pattern};

/// What an entry's number and the separators add to its sort key.
const ENTRY_KEY_BYTES: f64 = 12.0;

impl Pattern {
    /// The lists that it adds to, or edits an entry at a time.
    pub(super) fn growing_lists(&self) -> impl Iterator<Item = (&String, &ListUse)> {
        let is_explicit =
            self.shape.update.as_ref().is_some_and(|update| update.contains("list_append("));
        self.evidence.lists.iter().filter(move |(_, list)| {
            // A few tags or coordinates change in the same ways, and stay small.
            let (appends_min, entries_min) = match list.kind {
                ListKind::Records => (2.0, 3.0),
                ListKind::Values if is_explicit => (2.0, 20.0),
                ListKind::Values | ListKind::Map => (5.0, 20.0),
                ListKind::Set if list.entries >= 20.0 => (5.0, f64::INFINITY),
                ListKind::Set => (20.0, f64::INFINITY),
            };
            let is_worked =
                list.appends >= appends_min || list.edits >= 2.0 && list.entries >= entries_min;
            is_worked && list.appends + list.edits > 2.0 * list.other_changes
        })
    }
}

impl Advisor<'_> {
    pub(super) fn growing_lists(self) -> Vec<Finding> {
        let mut lists = BTreeMap::<_, Vec<_>>::new();
        for pattern in self.patterns() {
            for (path, list) in pattern.growing_lists() {
                lists
                    .entry((Vec::from_iter(pattern.shape.templates()), path))
                    .or_default()
                    .push((pattern, *list));
            }
        }
        lists
            .into_iter()
            .filter_map(|((_, path), writers)| self.growing_list(path, &writers))
            .collect()
    }

    fn growing_list(self, path: &str, writers: &[(&Pattern, ListUse)]) -> Option<Finding> {
        let (first, mut list) = *writers.first()?;
        writers[1..].iter().for_each(|(_, other)| list.merge(*other));
        let sum = |amount: &dyn Fn(&Pattern) -> f64| {
            writers.iter().map(|(pattern, _)| amount(pattern)).sum::<f64>()
        };
        let item_bytes = writers
            .iter()
            .map(|(one, _)| one.evidence.largest_item_bytes)
            .fold(list.item_bytes, f64::max);
        let entry_bytes = list.entry_bytes();
        let entries = (list.entries + (item_bytes - list.item_bytes) / entry_bytes).round();
        let room = ((ITEM_BYTES_MAX as f64 - item_bytes) / entry_bytes).floor();
        let key_bytes =
            first.evidence.items.average_bytes_of(|name| self.table.schema.key.declares(name));
        let after = units_to_write(key_bytes + path.len() as f64 + ENTRY_KEY_BYTES + entry_bytes);
        let grown = self.options.collection_size.clamp(entries, entries + room.max(0.0));
        let times = sum(&|pattern| pattern.totals.items_examined);
        let before = sum(&|pattern| pattern.totals.units.write) / times;
        // Transactions and indexes multiply the charge for the item's size.
        let factor = (before / (sum(&|one| one.table_units().write) / times))
            * first.units_for_item(0.0).write;
        let grown_before = factor * units_to_write(item_bytes + (grown - entries) * entry_bytes);
        let after = after * first.units_for_item(0.0).write;
        let cost = Cost {
            of: "One write",
            times,
            now: Change::writes(before, after),
            production: Some(Production {
                size: format!("{} entries", number(grown)),
                units: Change::writes(grown_before, after),
            }),
            ..Cost::default()
        };
        let evidence = format!(
            "Writes {} {path}, and each pays for the whole item. At its largest it has {} {} of about {}, in an item of {}. \
             {} more fit, and then the 400 KB limit refuses every append.",
            match (list.appends > 0.0, list.edits > 0.0) {
                (true, true) => "append to and edit single entries of",
                (true, false) => "append to",
                (false, _) => "edit single entries of",
            },
            number(entries),
            if entries == 1.0 { "entry" } else { "entries" },
            bytes(entry_bytes),
            bytes(item_bytes),
            number(room),
        );
        let subject =
            Vec::from_iter(writers.iter().map(|(pattern, _)| pattern.shape.to_string())).join("\n");
        Some(self.finding(
            Rule::GrowingList,
            subject,
            evidence,
            cost,
            self.entries_as_items(first, path),
        ))
    }

    fn entries_as_items(self, pattern: &Pattern, path: &str) -> Fix {
        let name = path.rsplit('.').next().unwrap_or(path);
        let mut keys = Vec::from_iter(pattern.shape.key.iter().take(1).map(ToString::to_string));
        let (place, sort_key, prefix) = match pattern.shape.key.get(1) {
            Some(sort) => (
                "in the same partition",
                sort.attribute.as_str(),
                format!("{}#{name}#", sort.template),
            ),
            None => ("in a table that has a sort key", "SK", format!("{name}#")),
        };
        keys.push(format!("{sort_key} = {prefix}0000000001"));
        let summary = format!(
            "Put each entry as an item of its own, {place}, under a padded number, a date or an id. A Query for the prefix \
             {prefix} then reads them in order, however many there are."
        );
        Fix { summary, keys, ..Fix::default() }
    }
}
