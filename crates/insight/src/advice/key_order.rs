//! `missorted-key`: numbers and dates in a sort key that do not sort as text.

use std::collections::BTreeMap;

use super::{Advisor, Cost, Finding, Fix, Rule};
use crate::template::SEPARATORS;
use crate::usage::{Action, KeyOrder, NumberRun, Pattern};

const PADDED_DIGITS: usize = 10;

impl Pattern {
    /// Whether it asks for a range, the last items or the first ones.
    fn relies_on_order(&self) -> bool {
        self.shape.backward
            || self.stops_early()
            || self.shape.key.iter().any(|term| term.test.is_range())
    }
}

impl<'a> Advisor<'a> {
    pub(super) fn missorted_keys(self) -> Vec<Finding> {
        let mut orders = BTreeMap::<_, KeyOrder>::new();
        for (attribute, order) in self.table.profiles().flat_map(|profile| &profile.orders) {
            orders.entry(attribute).or_default().merge(order.clone());
        }
        let mut findings = Vec::new();
        for (attribute, order) in orders {
            findings.extend(
                order
                    .unsortable_date
                    .iter()
                    .map(|(date, key)| self.missorted_date(attribute, date, key)),
            );
            findings.extend(
                order
                    .numbers
                    .iter()
                    .find_map(|(place, run)| self.missorted_number(attribute, place, run)),
            );
        }
        findings
    }

    /// The queries whose results are in the order of the attribute, and may hold `key`.
    fn sorted_by(self, attribute: &'a str, key: &'a str) -> impl Iterator<Item = &'a Pattern> {
        self.patterns().filter(move |pattern| {
            let layout = self
                .table
                .schema
                .layouts()
                .find(|(index, _)| index.map(|one| &one.name) == pattern.shape.index.as_ref());
            let mut bounds = pattern.shape.key.iter().filter(|term| term.attribute == attribute);
            pattern.shape.action == Action::Query
                && layout
                    .is_some_and(|(_, layout)| layout.sort.iter().any(|key| key.name == attribute))
                && bounds.all(|term| {
                    key.starts_with(term.template.split('*').next().unwrap_or_default())
                })
        })
    }

    fn missorted(self, attribute: &str, key: &str, fault: String, fix: Fix) -> Finding {
        let evidence = format!(
            "{fault} A Query for a range, or for the latest item, then gets the wrong ones."
        );
        let cost = Cost::unchanged(
            self.sorted_by(attribute, key).map(|pattern| pattern.totals.units).sum(),
        );
        self.finding(Rule::MissortedKey, format!("{attribute} = {key}"), evidence, cost, fix)
    }

    fn missorted_date(self, attribute: &str, date: &str, key: &str) -> Finding {
        let fault = format!(
            "Text sorts by its characters, so dates written as {date} are not in order of time."
        );
        let has_day = date.split(|c: char| !c.is_alphanumeric()).count() > 2;
        let iso = if has_day { "YYYY-MM-DD" } else { "YYYY-MM" };
        let fix = Fix {
            summary: "Write dates in ISO 8601, year first and with leading zeros, and rewrite the existing items.".to_owned(),
            keys: vec![format!("{attribute} = {}", key.replacen(date, iso, 1))],
            ..Fix::default()
        };
        self.missorted(attribute, key, fault, fix)
    }

    fn missorted_number(self, attribute: &str, place: &str, run: &NumberRun) -> Option<Finding> {
        let NumberRun { before, after, by_length } = run;
        let is_relied_on = self.sorted_by(attribute, before).any(Pattern::relies_on_order);
        let word = before.rsplit(SEPARATORS).next().unwrap_or_default();
        // The id of another partition is a reference, and its order means nothing.
        let partition = format!("{}*", &place[..place.len() - word.len()]);
        let mut entities = self.table.profiles().flat_map(|profile| &profile.entities);
        let is_reference =
            partition != "*" && entities.any(|entity| entity.templates.first() == Some(&partition));
        let is_counting =
            by_length.len() == 1 && after.is_empty() && !word.eq_ignore_ascii_case("q");
        let (number, fault) = match (run.inversion(), by_length.get(&1)) {
            (Some((small, large)), _) if is_relied_on || !is_reference => (
                small,
                format!(
                    "Text sorts by its characters, so {word}{small} comes after {word}{large}."
                ),
            ),
            (None, Some((least, last)))
                if is_counting && is_relied_on && least.as_str() <= "1" && last.as_str() >= "3" =>
            {
                (
                    last.as_str(),
                    format!(
                        "Text sorts by its characters, so {word}{last} will come after {word}10."
                    ),
                )
            }
            _ => return None,
        };
        let alone = if before.is_empty() && after.is_empty() {
            ", or make the attribute a number"
        } else {
            ""
        };
        let is_month = word.strip_suffix('-').is_some_and(|year| year.parse::<u16>().is_ok())
            && by_length.values().all(|(_, greatest)| greatest.parse().is_ok_and(|n: u8| n <= 12));
        let digits =
            by_length.keys().copied().fold(if is_month { 2 } else { PADDED_DIGITS }, usize::max);
        let fix = Fix {
            summary: format!(
                "Pad the number with zeros to a fixed width{alone}, and rewrite the existing items."
            ),
            keys: vec![format!("{attribute} = {before}{number:0>digits$}{after}")],
            ..Fix::default()
        };
        Some(self.missorted(attribute, &format!("{before}{number}{after}"), fault, fix))
    }
}
