//! Findings as text.

use std::fmt;

use indexmap::IndexMap;

use super::{Change, Finding, Report};
use crate::literal::{Layout, Literal};
use crate::prices::Units;
use crate::text::{
    DOLLARS_MIN, TextTable, WIDTH_COLUMNS, counted, dollars, number, paragraph, printable, units,
};
use crate::usage::names;

const INDENT: &str = "   ";
const DEARER: &str = "With this many writes for each read, the fix costs more than it saves. If the \
    writes only loaded test data, run `statordb reset --usage` after loading it.";

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.requests == 0 {
            return writeln!(f, "{}", crate::text::NO_TRAFFIC);
        }
        // A suite that makes a table for each test repeats its mistakes in each.
        let mut alike = IndexMap::<_, Vec<_>>::new();
        for finding in &self.findings {
            alike
                .entry((finding.rule, names::family(&finding.table), &finding.subject))
                .or_default()
                .push(finding);
        }
        let found = if alike.is_empty() {
            "No findings".to_owned()
        } else {
            counted(alike.len() as f64, "finding")
        };
        let ignored = if self.ignored > 0 {
            format!(", besides {} ignored", self.ignored)
        } else {
            String::new()
        };
        write!(f, "{found} in {}{ignored}.", counted(self.requests as f64, "request"))?;
        if !alike.is_empty() {
            let rate = counted(self.requests_per_second, "request");
            write!(
                f,
                "\nA month is {rate} a second in this mix, at {} prices of {}.",
                printable(&self.price_region),
                printable(&self.price_date)
            )?;
        }
        writeln!(f)?;
        for (position, findings) in alike.values().enumerate() {
            let others = match findings.len() - 1 {
                0 => String::new(),
                others => format!(" (and {} like it)", counted(others as f64, "table")),
            };
            let saving: f64 = findings.iter().map(|finding| finding.monthly_saving_dollars).sum();
            let saving = if saving >= DOLLARS_MIN {
                format!(": save {} a month", dollars(saving))
            } else {
                String::new()
            };
            let heading = format!("{} in {}{others}{saving}", findings[0].rule, findings[0].table);
            write!(
                f,
                "\n{}\n{}",
                paragraph(&format!("{}. ", position + 1), &heading),
                findings[0]
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", paragraph(INDENT, &self.subject))?;
        writeln!(f, "{}\n", paragraph(INDENT, &self.evidence))?;
        if self.changes_cost() {
            self.cost_table().lines().try_for_each(|line| writeln!(f, "{INDENT}{line}"))?;
            writeln!(f)?;
        }
        if let Some(caveat) = self.caveat() {
            writeln!(f, "{}\n", paragraph(INDENT, caveat))?;
        }
        writeln!(f, "{}", paragraph(&format!("{INDENT}Fix: "), &self.fix.summary))?;
        if !self.fix.keys.is_empty() {
            writeln!(f, "\n{}", paragraph(&format!("{INDENT}  "), &self.fix.keys.join("\n")))?;
        }
        for request in &self.fix.requests {
            let lead = format!("{INDENT}  {} ", request.operation);
            let layout = Layout { width: WIDTH_COLUMNS.into(), lowers_atoms: true };
            let json =
                layout.lay_out(&Literal::request(&request.request), INDENT.len() + 2, lead.len());
            writeln!(f, "\n{lead}{}", printable(&json))?;
        }
        Ok(())
    }
}

impl Finding {
    pub fn caveat(&self) -> Option<&'static str> {
        (self.monthly_saving_dollars < 0.0).then_some(DEARER)
    }

    pub fn changes_cost(&self) -> bool {
        self.cost.now.before != self.cost.now.after || self.cost.production.is_some()
    }

    fn cost_table(&self) -> String {
        let mut table = TextTable::new(&["Cost"], &["As it is", "Fixed"]).within(INDENT.len());
        self.cost_rows().into_iter().for_each(|row| table.row(row));
        table.render()
    }

    /// Each row is a label, then the cost before and after the fix.
    pub fn cost_rows(&self) -> Vec<[String; 3]> {
        let mut rows = Vec::new();
        let mut row = |label: &str, change: Change| {
            let cell =
                |amount| if amount == Units::default() { number(0.0) } else { units(amount) };
            rows.push([label.to_owned(), cell(change.before), cell(change.after)]);
        };
        match &self.cost.production {
            Some(production) => {
                row(&format!("{}, now", self.cost.of), self.cost.now);
                row(&format!("{}, at {}", self.cost.of, production.size), production.units);
            }
            None => row(self.cost.of, self.cost.now),
        }
        let extras = [
            (self.cost.added_units.write > 0.0, "extra writes"),
            (self.cost.added_storage.bytes != 0.0, "storage"),
        ];
        let extras = Vec::from_iter(
            extras.into_iter().filter(|(applies, _)| *applies).map(|(_, extra)| extra),
        );
        let label = if extras.is_empty() {
            "A month".to_owned()
        } else {
            format!("A month, with {}", extras.join(" and "))
        };
        rows.push([
            label,
            dollars(self.monthly_dollars.before),
            dollars(self.monthly_dollars.after),
        ]);
        rows
    }
}
