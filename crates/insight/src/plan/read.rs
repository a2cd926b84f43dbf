//! The cheapest requests that serve a read.

use std::cmp::Ordering;

use statordb_model::capacity::{read_units, scan_units_min};
use statordb_model::limits::PAGE_BYTES_MAX;
use statordb_model::schema::IndexKind;

use super::design::{Design, EntityId, Entry, FieldId, Fields, Layout, Read, Target, fields_of};
use super::key_range::KeyRange;
use super::step::{Operation, Step, has_scan, total_units};
use crate::average::units_to_read;
use crate::prices::{Stored, Units};
use crate::text::counted;

impl Design {
    /// One request for all the entities, or one for each.
    pub(super) fn serve_read(&self, read: &Read) -> Vec<Step> {
        let together = self.serve_targets(&read.targets, read.consistent);
        let apart = read.targets.chunks(1).flat_map(|one| self.serve_targets(one, read.consistent));
        let apart = (read.targets.len() > 1).then(|| apart.flatten().collect());
        best(together.into_iter().chain(apart)).unwrap_or_default()
    }

    /// Nothing, if the targets are not all in one table.
    fn serve_targets(&self, targets: &[Target], consistent: bool) -> Option<Vec<Step>> {
        let layouts = &self.tables[self.entities[targets.first()?.entity].table].layouts;
        let usable = layouts.iter().filter(|layout| !(consistent && layout.is(IndexKind::Global)));
        best(usable.filter_map(|layout| {
            let entries = targets.iter().map(|target| self.complete_entry(layout, target));
            let entries = entries.collect::<Option<Vec<_>>>()?;
            let range = self.key_range(layout, &entries, targets);
            Some(Access { design: self, layout, targets, entries, range, consistent }.steps())
        }))
    }

    /// A sparse index serves only a read that asks for the attributes that put items in it.
    fn complete_entry<'a>(&self, layout: &'a Layout, target: &Target) -> Option<&'a Entry> {
        let is_certain = |field: FieldId| {
            self.fields[field].share == 1.0 || target.conditions().any(|asked| asked == field)
        };
        layout
            .entry(target.entity)
            .filter(|entry| fields_of(&entry.key).into_iter().all(is_certain))
    }

    fn key_range(
        &self,
        layout: &Layout,
        entries: &[&Entry],
        targets: &[Target],
    ) -> Option<KeyRange> {
        let mut ranges =
            entries.iter().zip(targets).map(|(entry, target)| KeyRange::of(layout, entry, target));
        let first = ranges.next()??;
        ranges.try_fold(first, |all, next| all.around(&next?, layout, self))
    }

    fn get_item(&self, entity: EntityId, consistent: bool) -> Step {
        let (layout, item) = self.item(entity);
        let units = Units::reads(units_to_read(item.bytes, consistent));
        Step { units, ..self.step(Operation::GetItem, layout, item) }
    }

    /// A Query or Scan that examines `examined`, in pages that are each rounded up.
    fn paged(&self, start: Step, examined: Stored, consistent: bool) -> Step {
        let page = PAGE_BYTES_MAX as f64;
        let full = ((examined.bytes / page).ceil() - 1.0).max(0.0);
        let units = full * read_units(PAGE_BYTES_MAX, consistent)
            + units_to_read(examined.bytes - full * page, consistent);
        let Stored { items, bytes } = examined;
        let step = Step { items, bytes, units: Units::reads(units), ..start };
        if full > 0.0 { step.noting(counted(full + 1.0, "page")) } else { step }
    }

    fn scan(&self, layout: &Layout, entry: &Entry, share: f64, consistent: bool) -> Step {
        let all: Stored = layout.entries.iter().map(|entry| self.stored(entry)).sum();
        let step =
            Step { key: None, partitions: None, ..self.step(Operation::Scan, layout, entry) };
        let mut step = self.paged(step, all * share, consistent);
        if share >= 1.0 {
            step.units.read = step.units.read.max(scan_units_min(true, consistent));
        }
        step
    }
}

/// Anything is better than a Scan, whose cost grows with the table. Of those that cost the
/// same, the one that examines least is best, and then the first.
fn best(choices: impl Iterator<Item = Vec<Step>>) -> Option<Vec<Step>> {
    choices.min_by(|a, b| {
        let rank = |steps: &[Step]| {
            let items: f64 = steps.iter().map(|step| step.items).sum();
            (has_scan(steps), total_units(steps).read, items)
        };
        rank(a).partial_cmp(&rank(b)).unwrap_or(Ordering::Equal)
    })
}

/// One way to read some targets, through one table or index.
struct Access<'a> {
    design: &'a Design,
    layout: &'a Layout,
    targets: &'a [Target],
    /// One for each target.
    entries: Vec<&'a Entry>,
    /// Absent from a Scan.
    range: Option<KeyRange>,
    consistent: bool,
}

impl Access<'_> {
    fn steps(&self) -> Vec<Step> {
        let mut steps = vec![self.request()];
        for (target, entry) in self.targets.iter().zip(&self.entries) {
            for note in self.notes(target, entry) {
                if !steps[0].notes.contains(&note) {
                    steps[0].notes.push(note);
                }
            }
            steps.extend(self.fetch(target, entry));
            steps.extend(self.joins(target, entry));
        }
        steps
    }

    fn request(&self) -> Step {
        let Self { design, layout, consistent, .. } = *self;
        let first = self.entries[0];
        let Some(range) = &self.range else {
            return design.scan(layout, first, self.share_read(), consistent);
        };
        if self.is_get_item() {
            return design.get_item(first.entity, consistent);
        }
        let mut examined = Stored::default();
        let mut others = Vec::new();
        for entry in &layout.entries {
            let items = self.examined(entry);
            examined += Stored { items, bytes: items * entry.bytes };
            if items > 0.0 && self.target_of(entry.entity).is_none() {
                others.push(design.entities[entry.entity].name.as_str());
            }
        }
        let key = Some(range.spell(layout, first.entity, design));
        let step = Step { key, ..design.step(Operation::Query, layout, first) };
        let step = design.paged(step, examined, consistent);
        if others.is_empty() {
            step
        } else {
            step.noting(format!("also reads {}", others.join(", ")))
        }
    }

    fn target_of(&self, entity: EntityId) -> Option<&Target> {
        self.targets.iter().find(|target| target.entity == entity)
    }

    fn is_in_order(&self, target: &Target) -> bool {
        let mut wanted = target.order.iter().filter(|field| !target.by.contains(field));
        let mut given = self.range.iter().flat_map(|range| &range.order);
        target.matched <= 1.0 || wanted.all(|field| given.next() == Some(field))
    }

    /// A read can stop at its limit only if the items come in the order that it wants.
    fn share_read(&self) -> f64 {
        match self.targets {
            [target] if self.is_in_order(target) => target.wanted() / target.matched,
            _ => 1.0,
        }
    }

    /// The conditions that the key does not meet.
    fn filter(&self, target: &Target, entry: &Entry) -> Fields {
        let fixed = self.fixed(entry).unwrap_or_default();
        let between = self.range.as_ref().and_then(|range| range.between);
        let range = target.range.filter(|_| between.is_none());
        target.by.iter().copied().filter(|field| !fixed.contains(field)).chain(range).collect()
    }

    fn fixed(&self, entry: &Entry) -> Option<Fields> {
        self.range.as_ref()?.fixes(self.layout, entry, self.design)
    }

    /// How many items of `entry` the request reads, wanted or not.
    fn examined(&self, entry: &Entry) -> f64 {
        let design = self.design;
        let all = design.stored(entry).items;
        let Some(range) = &self.range else { return all * self.share_read() };
        let Some(fixed) = self.fixed(entry) else { return 0.0 };
        let inside = match self.target_of(entry.entity) {
            Some(target) if self.filter(target, entry).is_empty() => target.matched,
            Some(target) if range.between.is_some() => {
                let by = target.by.iter().copied().collect();
                let in_range = target.matched / design.matching(entry.entity, &by);
                (design.matching(entry.entity, &fixed) * in_range).max(target.matched)
            }
            Some(target) => design.matching(entry.entity, &fixed).max(target.matched),
            // Bounds on a bare value leave out the keys of other entities.
            None if range.between.is_some() && range.prefix.parts().is_empty() => 0.0,
            None => {
                let first = self.entries[0];
                let ranges =
                    design.combinations(first.entity, &self.fixed(first).unwrap_or_default());
                all / design.combinations(entry.entity, &fixed).max(ranges)
            }
        };
        inside * self.share_read()
    }

    fn notes(&self, target: &Target, entry: &Entry) -> Vec<String> {
        let labels = |fields: Vec<FieldId>| self.design.labels(target.entity, fields);
        let filter = Vec::from_iter(self.filter(target, entry));
        let mut notes = Vec::new();
        if !filter.is_empty() {
            notes.push(format!("filtered on {}", labels(filter)));
        }
        if !self.is_in_order(target) {
            notes.push(format!("sorted on {} by the caller", labels(target.order.clone())));
        }
        if target.searches_list {
            notes.push("the caller searches the list".to_owned());
        }
        notes
    }

    fn is_get_item(&self) -> bool {
        let is_whole_key = |range: &KeyRange| range.exact.len() == self.layout.key.len();
        self.layout.index.is_none() && self.range.as_ref().is_some_and(is_whole_key)
    }

    /// How many items need `missing` from elsewhere: all that are examined, if it decides which
    /// are returned.
    fn needing(&self, target: &Target, entry: &Entry, missing: &Fields) -> f64 {
        if target.conditions().any(|field| missing.contains(&field)) {
            self.examined(entry)
        } else {
            target.wanted()
        }
    }

    /// Reads from the table what an index does not project.
    fn fetch(&self, target: &Target, entry: &Entry) -> Option<Step> {
        let (_, item) = self.design.item(target.entity);
        let missing = &(&needs(target, item) & &item.fields) - &entry.fields;
        if missing.is_empty() {
            return None;
        }
        let times = self.needing(target, entry, &missing);
        let spread = if self.layout.is(IndexKind::Local) { 1.0 } else { times };
        let step = self.design.get_item(target.entity, self.consistent).repeated(times, spread);
        let missing = self.design.labels(target.entity, missing);
        Some(step.noting(format!("for {missing}, which the index lacks")))
    }

    /// Reads from parents the fields of which the items have no copy.
    fn joins(&self, target: &Target, entry: &Entry) -> Vec<Step> {
        let design = self.design;
        let (_, item) = design.item(target.entity);
        let missing = &needs(target, item) - &item.fields;
        let by = Fields::from_iter(target.by.iter().copied());
        let owners = Fields::from_iter(missing.iter().map(|field| design.fields[*field].owner));
        let join = |owner: EntityId| {
            let (table, parent) = design.item(owner);
            if self.range.is_none() && std::ptr::eq(table, self.layout) {
                return None;
            }
            let missing = missing.iter().copied().filter(|at| design.fields[*at].owner == owner);
            let missing = Fields::from_iter(missing);
            let step = if fields_of(&parent.key).is_subset(&(&item.fields | &by)) {
                let parents = design.matching(owner, &self.fixed_of(owner, entry));
                let times = self.needing(target, entry, &missing).min(parents);
                design.get_item(owner, self.consistent).repeated(times, times)
            } else {
                design.scan(table, parent, 1.0, self.consistent)
            };
            let missing = design.labels(target.entity, missing);
            Some(step.noting(format!("for {missing}, of which there is no copy")))
        };
        owners.into_iter().filter_map(join).collect()
    }

    /// The fields of `owner` and its ancestors that the key condition fixes.
    fn fixed_of(&self, owner: EntityId, entry: &Entry) -> Fields {
        let mut fixed = self.fixed(entry).unwrap_or_default();
        fixed.retain(|field| self.design.descends(owner, self.design.fields[*field].owner));
        fixed
    }
}

fn needs(target: &Target, item: &Entry) -> Fields {
    let returns = target.returns.as_ref().unwrap_or(&item.fields);
    returns.iter().copied().chain(target.conditions()).collect()
}
