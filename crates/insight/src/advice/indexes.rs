//! `costly-index`: an index that is never read, or that holds far more than is read.

use statordb_model::schema::Index;

use super::lookup::needed;
use super::{Advisor, Change, Cost, Finding, Fix, Production, Rule};
use crate::prices::{Stored, Units};
use crate::text::{bytes, counted, percent};
use crate::usage::{Items, Pattern};

/// A narrower index must cost no more than this share of the present one.
const NARROWED_COST_MAX: f64 = 2.0 / 3.0;

impl Advisor<'_> {
    pub(super) fn costly_indexes(self) -> Vec<Finding> {
        let finding = |index: &Index| {
            let readers =
                self.patterns().filter(|pattern| pattern.shape.index.as_ref() == Some(&index.name));
            match self.index_units(index) {
                Units { read, .. } if read > 0.0 => {
                    self.wide_index(index, &Vec::from_iter(readers))
                }
                Units { write, .. } => (write > 0.0).then(|| self.unread_index(index)),
            }
        };
        self.table.schema.indexes.iter().filter_map(finding).collect()
    }

    pub(super) fn index_units(self, index: &Index) -> Units {
        self.table
            .patterns
            .iter()
            .filter_map(|pattern| pattern.index_units.get(&index.name))
            .copied()
            .sum()
    }

    pub(super) fn production_entries(self, index: &Index) -> Stored {
        self.table.stored_at(Some(&index.name), self.production_items())
    }

    fn unread_index(self, index: &Index) -> Finding {
        let units = self.index_units(index);
        let evidence = format!(
            "Writes spent {} on this index, {} of all that the table took, and no request read it.",
            counted(units.write, "unit"),
            percent(units.write / self.table.units().write),
        );
        let fix = match index.is_global() {
            true => Fix {
                summary: "Delete it, unless something that did not run here reads it.".to_owned(),
                requests: vec![self.delete_index(index)],
                ..Fix::default()
            },
            false => Fix {
                summary: "A local index cannot be deleted. Unless something that did not run here reads it, make the table again without it.".to_owned(),
                ..Fix::default()
            },
        };
        let now = Change { before: units, after: Units::default() };
        let cost = Cost {
            now,
            added_storage: self.production_entries(index) * -1.0,
            ..Cost::unchanged(units)
        };
        self.finding(Rule::CostlyIndex, format!("Index {}", index.name), evidence, cost, fix)
    }

    fn wide_index(self, index: &Index, readers: &[&Pattern]) -> Option<Finding> {
        let names = readers.iter().map(|pattern| needed(pattern)).collect::<Option<Vec<_>>>()?;
        let plan = self.replan_index(index, Some(names.concat()));
        let mut entries = Items::default();
        readers.iter().for_each(|pattern| entries.merge(pattern.evidence.items.clone()));
        let (entry_bytes, used_bytes) =
            (entries.average_bytes(), self.entries(&plan, &entries).bytes);
        let (units, writes) = (self.index_units(index), self.index_writes(&plan));
        let reads = |bytes: f64, items: &dyn Fn(&Pattern) -> f64| {
            let each =
                |one: &&Pattern| one.passes() * one.units_for_pass(self.table, bytes * items(one));
            Units::reads(readers.iter().map(each).sum())
        };
        let seen = |pattern: &Pattern| pattern.totals.items_examined / pattern.passes();
        let now = Change { before: units, after: reads(used_bytes, &seen) + writes };
        // A few entries fit in one unit however wide they are. A whole partition's do not.
        let grown = |pattern: &Pattern| match seen(pattern) > 1.0 && !pattern.shape.limited {
            true => self.production_collection(seen(pattern)),
            false => seen(pattern),
        };
        let later = Change {
            before: reads(entry_bytes, &grown) + Units::writes(units.write),
            after: reads(used_bytes, &grown) + writes,
        };
        let pays = |units: Change| {
            self.dollars(units.after) <= self.dollars(units.before) * NARROWED_COST_MAX
        };
        let pays_later = !pays(now) && pays(later) && used_bytes * 4.0 <= entry_bytes;
        if used_bytes * 2.0 >= entry_bytes || !(pays(now) || pays_later) {
            return None;
        }
        let size = counted(self.production_collection(0.0), "item") + " a partition";
        let production = pays_later.then_some(Production { size, units: later });
        let evidence = format!(
            "An entry of this index has about {}, and its readers use {} of that. Every read and write of the index pays for the rest.",
            bytes(entry_bytes),
            bytes(used_bytes),
        );
        let fix = match index.is_global() {
            true => Fix {
                summary: format!(
                    "Add an index that projects {}, move the reads to it, then delete this one.",
                    plan.projected()
                ),
                requests: vec![self.create_index(&plan), self.delete_index(index)],
                ..Fix::default()
            },
            false => Fix {
                summary: format!(
                    "Make the table again, with this index projecting {}.",
                    plan.projected()
                ),
                ..Fix::default()
            },
        };
        let freed = Stored {
            items: 0.0,
            bytes: self.production_entries(index).items * (used_bytes - entry_bytes),
        };
        let cost = Cost { now, production, added_storage: freed, ..Cost::unchanged(now.before) };
        Some(self.finding(Rule::CostlyIndex, format!("Index {}", index.name), evidence, cost, fix))
    }
}
