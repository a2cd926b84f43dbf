//! Two designs side by side. Their patterns are matched by name.

use std::fmt;

use indexmap::IndexSet;
use serde::Serialize;

use super::report::Report;
use crate::text::{DOLLARS_MIN, TextTable, dollars, paragraph, units};

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub designs: [Report; 2],
    /// What the second design costs more than the first.
    pub monthly_difference_dollars: f64,
}

impl Comparison {
    pub fn new(first: Report, second: Report) -> Self {
        let monthly_difference_dollars = second.monthly_dollars - first.monthly_dollars;
        Self { designs: [first, second], monthly_difference_dollars }
    }

    fn pattern_names(&self) -> IndexSet<&str> {
        let patterns = self.designs.iter().flat_map(|design| &design.patterns);
        patterns.map(|pattern| pattern.name.as_str()).collect()
    }

    fn request_table(&self) -> String {
        let mut table = TextTable::new(&["Pattern", "A", "B"], &["Units in A", "Units in B"]);
        for name in self.pattern_names() {
            let both = self.designs.each_ref().map(|design| design.pattern(name));
            let served = both.map(|one| one.map_or(ABSENT.into(), |one| one.served_by()));
            let units = both.map(|one| one.map_or(ABSENT.into(), |one| units(one.units)));
            table.row([name.to_owned()].into_iter().chain(served).chain(units));
        }
        table.render()
    }

    fn dollar_table(&self) -> String {
        let mut table = TextTable::new(&["Charge"], &["A", "B", "B - A"]);
        let mut row = |name: &str, amount: &dyn Fn(&Report) -> Option<f64>| {
            let [a, b] = self.designs.each_ref().map(amount);
            let difference = b.unwrap_or(0.0) - a.unwrap_or(0.0);
            let [a, b] = [a, b].map(|amount| amount.map_or(ABSENT.into(), dollars));
            table.row([name, &a, &b, &dollars(difference)]);
        };
        for name in self.pattern_names() {
            row(name, &|design| Some(design.pattern(name)?.monthly_dollars));
        }
        row("Storage", &|design| Some(design.bill.storage));
        if self.designs.iter().any(|design| design.bill.backups > 0.0) {
            row("Backups", &|design| Some(design.bill.backups));
        }
        row("Total", &|design| Some(design.monthly_dollars));
        table.render()
    }

    fn verdict(&self) -> String {
        let difference = self.monthly_difference_dollars;
        let mut verdict = if difference.abs() < DOLLARS_MIN {
            "They cost the same.".to_owned()
        } else {
            let cheaper = if difference > 0.0 { "A" } else { "B" };
            format!("{cheaper} costs {} a month less.", dollars(difference.abs()))
        };
        let differs = |name: &&str| {
            let [a, b] = self.designs.each_ref().map(|design| design.pattern(name));
            a.map(|one| one.calls_per_second) != b.map(|one| one.calls_per_second)
        };
        let unlike = Vec::from_iter(self.pattern_names().into_iter().filter(differs));
        if !unlike.is_empty() {
            verdict += &format!(" Their traffic is not the same in: {}.", unlike.join(", "));
        }
        verdict
    }
}

const ABSENT: &str = "-";

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b] = &self.designs;
        writeln!(f, "{}\n{}", paragraph("A: ", &a.name), paragraph("B: ", &b.name))?;
        writeln!(f, "\nOne call\n{}", self.request_table())?;
        writeln!(f, "\n{}", paragraph("", &format!("A month on demand, {}", a.price_basis())))?;
        writeln!(f, "{}\n\n{}", self.dollar_table(), paragraph("", &self.verdict()))?;
        a.write_findings(f, " in A")?;
        b.write_findings(f, " in B")
    }
}
