//! `near-item-limit`: an item that will soon be too large to write.

use statordb_model::limits::ITEM_BYTES_MAX;

use super::{Advisor, Change, Cost, Finding, Fix, Rule, listed};
use crate::average::units_to_write;
use crate::prices::Units;
use crate::text::{bytes, number, percent};
use crate::usage::{AttributeSample, Largest};

/// An attribute with this share of an item is worth moving out.
const HEAVY_SHARE: f64 = 0.1;

impl Advisor<'_> {
    pub(super) fn items_near_limit(self) -> Vec<Finding> {
        let largest = self.table.profiles().filter_map(|profile| profile.largest.as_ref());
        let largest = largest.max_by(|a, b| a.item.bytes.total_cmp(&b.item.bytes));
        largest.map(|largest| self.near_limit(largest)).into_iter().collect()
    }

    fn near_limit(self, Largest { key, item }: &Largest) -> Finding {
        let heavy = item
            .attributes
            .iter()
            .enumerate()
            .take_while(|(at, one)| *at == 0 || one.bytes >= item.bytes * HEAVY_SHARE);
        let heavy = Vec::from_iter(heavy.map(|(_, attribute)| attribute));
        let rest = item.bytes - heavy.iter().map(|attribute| attribute.bytes).sum::<f64>();
        let describe = |attribute: &&AttributeSample| {
            let entries =
                attribute.entries.map(|count| format!(" in {} entries", number(count as f64)));
            format!(
                "{} ({}{})",
                attribute.name,
                bytes(attribute.bytes),
                entries.unwrap_or_default()
            )
        };
        let evidence = format!(
            "The largest item has {}, which is {} of the limit. Any write that takes it past 400 KB is refused. Its weight is in {}.",
            bytes(item.bytes),
            percent(item.bytes / ITEM_BYTES_MAX as f64),
            listed(heavy.iter().map(describe)),
        );
        let times: f64 = self.patterns().map(|pattern| pattern.totals.large_items).sum();
        let before: Units = self.patterns().map(|pattern| pattern.totals.large_item_units).sum();
        let after: Units = self
            .patterns()
            .map(|pattern| pattern.units_for_item(rest) * pattern.totals.large_items)
            .sum();
        let (of, now) = match times > 0.0 {
            true => (
                "One request for such an item",
                Change { before: before * times.recip(), after: after * times.recip() },
            ),
            false => {
                ("One write", Change::writes(units_to_write(item.bytes), units_to_write(rest)))
            }
        };
        let (lists, values): (Vec<&AttributeSample>, Vec<_>) =
            heavy.iter().partition(|one| one.entries > Some(1));
        let names =
            |attributes: &[&AttributeSample]| listed(attributes.iter().map(|one| &one.name));
        let sentences = [
            (!lists.is_empty())
                .then(|| format!("Store each entry of {} as an item of its own.", names(&lists))),
            (!values.is_empty()).then(|| {
                format!("Move {} to S3, or to an item each, and keep a reference.", names(&values))
            }),
            Some(format!(
                "That leaves {}. The figures leave out the requests for what is moved.",
                bytes(rest)
            )),
        ];
        let sort_key = self.table.schema.key.sort.first();
        let keys = heavy.iter().filter(|_| sort_key.is_some()).map(|attribute| {
            format!(
                "{key}#{}{}",
                attribute.name,
                if attribute.entries > Some(1) { "#0000000001" } else { "" }
            )
        });
        let summary = Vec::from_iter(sentences.into_iter().flatten()).join(" ");
        let fix = Fix { summary, keys: keys.collect(), ..Fix::default() };
        self.finding(
            Rule::NearItemLimit,
            key.clone(),
            evidence,
            Cost { of, times, now, ..Cost::default() },
            fix,
        )
    }
}
