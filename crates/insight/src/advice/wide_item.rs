//! `wide-item`: a large item of which most requests use a small part.

use std::collections::BTreeMap;

use super::{Advisor, Change, Cost, Finding, Fix, Rule, listed};
use crate::prices::Units;
use crate::text::{bytes, counted, number};
use crate::usage::{Action, Pattern, TableRecord};

/// A split must cut the cost of the narrow requests at least this many times.
const SPLIT_GAIN_MIN: f64 = 3.0;
/// What marks the key of the part that is split off.
const PART_SUFFIX: &str = "#summary";

impl Pattern {
    /// The average size of what it projects or updates, or changes when it puts an item again.
    fn part_bytes(&self) -> impl Iterator<Item = (&String, f64)> {
        let items = &self.evidence.items;
        let changed = items
            .attributes
            .iter()
            .filter(|(_, one)| self.shape.action == Action::Put && one.changes > 0.0);
        let named = self.evidence.parts.iter().map(|(path, bytes)| (path, *bytes));
        named
            .chain(changed.map(|(name, one)| (name, one.bytes)))
            .map(|(path, bytes)| (path, bytes / items.count))
    }

    /// The share of its calls that use just that part. A put that creates an item writes it all.
    fn part_share(&self) -> f64 {
        match self.shape.action {
            Action::Put => self.totals.rewritten / self.totals.items_examined.max(1.0),
            _ => 1.0,
        }
    }

    fn uses_small_part(&self) -> bool {
        let part: f64 = self.part_bytes().map(|(_, bytes)| bytes).sum();
        let edits_list = self.growing_lists().next().is_some()
            || self.evidence.parts.keys().any(|path| path.contains('*'));
        self.part_bytes().next().is_some()
            && !edits_list
            && part * 4.0 <= self.evidence.items.average_bytes()
    }

    /// Its units in all, if each item had `bytes`.
    fn units_for_items(&self, table: &TableRecord, bytes: f64) -> Units {
        let items = self.totals.items_examined;
        match self.shape.action.is_paged() {
            true => Units::reads(
                self.passes() * self.units_for_pass(table, bytes * items / self.passes()),
            ),
            false => self.units_for_item(bytes) * items,
        }
    }
}

impl Advisor<'_> {
    pub(super) fn wide_items(self) -> Vec<Finding> {
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for pattern in
            self.patterns().filter(|one| one.shape.index.is_none() && !one.shape.key.is_empty())
        {
            kinds.entry(Vec::from_iter(pattern.shape.templates())).or_default().push(pattern);
        }
        kinds.values().filter_map(|patterns| self.wide_item(patterns)).collect()
    }

    /// `patterns` all reach the same kind of item.
    fn wide_item(self, patterns: &[&Pattern]) -> Option<Finding> {
        let gains = |pattern: &Pattern, bytes: f64| {
            self.dollars(pattern.units_for_items(self.table, bytes)) * SPLIT_GAIN_MIN
                <= self.dollars(pattern.table_units())
        };
        let is_narrow = |pattern: &&Pattern| {
            let is_wide = self
                .dollars(pattern.units_for_item(pattern.evidence.items.average_bytes()))
                > self.dollars(pattern.units_for_item(0.0));
            is_wide
                && pattern.uses_small_part()
                && gains(pattern, pattern.part_bytes().map(|(_, bytes)| bytes).sum())
        };
        let (narrow, whole): (Vec<&Pattern>, Vec<_>) =
            patterns.iter().copied().partition(is_narrow);
        let (first, key) = (narrow.first()?, &self.table.schema.key);
        let mut parts = BTreeMap::from_iter(narrow.iter().flat_map(|pattern| pattern.part_bytes()));
        parts.retain(|path, _| !key.declares(path));
        let key_bytes = first.evidence.items.average_bytes_of(|name| key.declares(name))
            + PART_SUFFIX.len() as f64;
        let part_bytes = key_bytes + parts.values().sum::<f64>();
        let calls = |pattern: &&Pattern| pattern.totals.calls * pattern.part_share();
        let times: f64 = narrow.iter().map(calls).sum();
        let puts: f64 =
            narrow.iter().filter(|one| one.shape.action == Action::Put).map(calls).sum();
        // Every item is created once, however it is used, and read before it is put again.
        let gets: f64 = whole.iter().filter(|one| one.shape.action == Action::Get).map(calls).sum();
        let others: f64 = whole
            .iter()
            .map(|one| (one.totals.calls - one.totals.created - one.totals.removed).max(0.0))
            .sum::<f64>()
            - gets.min(puts);
        let part_units = |pattern: &Pattern| pattern.units_for_items(self.table, part_bytes);
        let before: Units = narrow.iter().map(|one| one.table_units() * one.part_share()).sum();
        let after: Units = narrow.iter().map(|one| part_units(one) * one.part_share()).sum();
        let needs_both = |one: &&&Pattern| {
            matches!(one.shape.action, Action::Get | Action::Put | Action::Delete)
                && !one.is_narrowed()
        };
        let added_units: Units = whole
            .iter()
            .filter(needs_both)
            .map(|pattern| part_units(pattern))
            .chain(narrow.iter().map(|one| part_units(one) * (1.0 - one.part_share())))
            .sum();
        let pays = self.dollars(after) * SPLIT_GAIN_MIN <= self.dollars(before)
            && self.dollars(after + added_units) < self.dollars(before);
        if times < 3.0 || times < 2.0 * others || !pays {
            return None;
        }
        let part = if parts.is_empty() { "the key".to_owned() } else { listed(parts.keys()) };
        let evidence = format!(
            "{} used only {part}, about {} of an item of {}, and each paid for the whole item. {} used the rest.",
            counted(times, "request"),
            bytes(part_bytes - key_bytes),
            bytes(first.evidence.items.average_bytes()),
            if others == 0.0 { "None".to_owned() } else { number(others) },
        );
        let mut keys = Vec::from_iter(first.shape.key.iter().map(ToString::to_string));
        // A Query must reach the small items without the large ones between them.
        let marked = if first.shape.action.is_paged() { keys.first_mut() } else { keys.last_mut() };
        marked?.push_str(PART_SUFFIX);
        let summary = format!(
            "Keep {part} in a small item of its own, and send these requests there. Writing the whole then takes two items."
        );
        let now = Change { before: before * times.recip(), after: after * times.recip() };
        let cost = Cost { of: "One request", times, now, added_units, ..Cost::default() };
        let subject =
            Vec::from_iter(narrow.iter().map(|pattern| pattern.shape.to_string())).join("\n");
        Some(self.finding(
            Rule::WideItem,
            subject,
            evidence,
            cost,
            Fix { summary, keys, ..Fix::default() },
        ))
    }
}
