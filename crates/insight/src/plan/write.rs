//! Everything that a write touches: its items, their copies, and the indexes of both.

use statordb_model::capacity::TRANSACTION_FACTOR;

use super::design::{
    Action, Change, Content, Design, EntityId, Entry, Fields, Layout, Pattern, Read, Target, Write,
    fields_of,
};
use super::step::{Operation, Step};
use crate::average::units_to_write;
use crate::prices::Units;

/// What one call of a pattern does.
#[derive(Default)]
pub(super) struct Served {
    pub steps: Vec<Step>,
    /// Its reads, with their own steps. A write may have to find its copies.
    pub reads: Vec<(Read, Vec<Step>)>,
}

/// The same change to some attributes of some items of one entity.
struct Edit {
    entity: EntityId,
    /// Positions among the entity's attributes.
    attributes: Vec<usize>,
    /// The bytes that each item gains.
    growth: f64,
}

impl Design {
    pub(super) fn serve(&self, pattern: &Pattern) -> Served {
        match &pattern.action {
            Action::Read(read) => {
                let steps = self.serve_read(read);
                Served { reads: vec![(read.clone(), steps.clone())], steps }
            }
            Action::Write(write) => self.serve_write(write),
        }
    }

    fn serve_write(&self, write: &Write) -> Served {
        let mut served = Served::default();
        for (entity, change) in &write.changes {
            match (change, self.entities[*entity].host) {
                (Change::Update(fields), _) => self.update(*entity, fields, &mut served),
                (_, Some(host)) => served.steps.extend(self.edit_list(host, *entity, change)),
                (Change::Put, None) => served.steps.extend(self.whole(Operation::PutItem, *entity)),
                (Change::Delete, None) => {
                    served.steps.extend(self.whole(Operation::DeleteItem, *entity));
                }
            }
        }
        let finish = |mut step: Step| {
            if write.transaction && step.index.is_none() {
                step.units.write *= TRANSACTION_FACTOR;
            }
            step.repeated(write.times, 1.0)
        };
        Served { steps: served.steps.into_iter().map(finish).collect(), ..served }
    }

    /// The entity's item, then each of its index entries.
    fn entries(&self, entity: EntityId) -> impl Iterator<Item = (&Layout, &Entry)> {
        let layouts = self.tables[self.entities[entity].table].layouts.iter();
        layouts.filter_map(move |layout| Some((layout, layout.entry(entity)?)))
    }

    fn write_step(&self, operation: Operation, layout: &Layout, entry: &Entry, bytes: f64) -> Step {
        let operation = if layout.index.is_some() { Operation::IndexWrite } else { operation };
        let units = Units::writes(units_to_write(bytes));
        Step { units, bytes, ..self.step(operation, layout, entry) }.repeated(entry.share, 1.0)
    }

    /// Puts or deletes one item.
    fn whole(&self, operation: Operation, entity: EntityId) -> Vec<Step> {
        let write = |(layout, entry)| self.write_step(operation, layout, entry, entry.bytes);
        self.entries(entity).map(write).collect()
    }

    /// Appends to a list or removes from it. DynamoDB charges for the larger image of the item.
    fn edit_list(&self, host: EntityId, element: EntityId, change: &Change) -> Vec<Step> {
        let lists = self.entities[host].attributes.iter().enumerate();
        let lists = lists.filter(|(_, stored)| stored.content == Content::List(element));
        let entry = &self.entities[element];
        let (growth, verb) = match change {
            Change::Put => (entry.element_bytes(entry.bytes()), "appends"),
            _ => (0.0, "removes"),
        };
        let attributes = lists.map(|(position, _)| position).collect();
        let mut steps = self.edit(&Edit { entity: host, attributes, growth });
        steps[0].notes.push(format!("{verb} one {}, and pays for the whole item", entry.name));
        steps
    }

    fn edit(&self, edit: &Edit) -> Vec<Step> {
        let entity = &self.entities[edit.entity];
        let changes_key = |layout: &Layout| {
            edit.attributes.iter().any(|at| layout.key.contains(&entity.attributes[*at].name))
        };
        if changes_key(self.item(edit.entity).0) {
            let mut steps = self.whole(Operation::DeleteItem, edit.entity);
            steps[0].notes.push("a key cannot be updated, so the item is replaced".to_owned());
            steps.extend(self.whole(Operation::PutItem, edit.entity));
            return steps;
        }
        let is_touched =
            |entry: &Entry| edit.attributes.iter().any(|at| entry.attributes.contains(at));
        let touched = self.entries(edit.entity).filter(|(_, entry)| is_touched(entry));
        let update = |(layout, entry): (&Layout, &Entry)| {
            let bytes = entry.bytes + edit.growth;
            let step = self.write_step(Operation::UpdateItem, layout, entry, bytes);
            if changes_key(layout) {
                step.repeated(2.0, 2.0).noting("the key changes, so the entry moves")
            } else {
                step
            }
        };
        touched.map(update).collect()
    }

    /// Changes `fields` of one `entity`, wherever they are stored.
    fn update(&self, entity: EntityId, fields: &Fields, served: &mut Served) {
        let (_, original) = self.item(entity);
        let others = (0..self.entities.len())
            .filter(|other| *other != original.entity && self.entities[*other].host.is_none());
        for holder in [original.entity].into_iter().chain(others) {
            let Some((edit, copies)) = self.copies(entity, fields, holder) else { continue };
            let mut steps = self.edit(&edit);
            let mut spread = copies;
            if holder != original.entity {
                let note = format!("the copy in {}", self.entities[holder].name);
                steps[0].notes.insert(0, note);
                self.find_copies(entity, holder, copies, served);
                let (table, item) = self.item(holder);
                if fields_of(table.partition(item)).is_subset(&original.fields) {
                    spread = 1.0;
                }
            }
            served.steps.extend(steps.into_iter().map(|step| step.repeated(copies, spread)));
        }
    }

    /// The attributes of `holder` that hold `fields` of one `entity`, and in how many items.
    fn copies(&self, entity: EntityId, fields: &Fields, holder: EntityId) -> Option<(Edit, f64)> {
        let mut edit = Edit { entity: holder, attributes: Vec::new(), growth: 0.0 };
        let mut items: f64 = 0.0;
        for (position, stored) in self.entities[holder].attributes.iter().enumerate() {
            let keeper = match stored.content {
                Content::List(element) if !self.descends(holder, entity) => element,
                _ => holder,
            };
            if self.descends(keeper, entity) && !stored.fields.is_disjoint(fields) {
                edit.attributes.push(position);
                items = items.max(self.entities[keeper].count / self.entities[entity].count);
            }
        }
        (items > 0.0).then(|| (edit, items.min(self.entities[holder].count)))
    }

    /// Copies whose keys do not follow from the original have to be looked up.
    fn find_copies(&self, entity: EntityId, holder: EntityId, copies: f64, served: &mut Served) {
        let (original, item) = (self.item(entity).1, self.item(holder).1);
        let key = fields_of(&item.key);
        if key.is_subset(&original.fields) {
            return;
        }
        let identity = fields_of(&original.key);
        let held = &identity & &item.fields;
        let by = if self.identifies(entity, &held) { held } else { identity };
        let searches_list = !self.descends(holder, entity);
        let target = Target {
            entity: holder,
            by: if searches_list { Vec::new() } else { Vec::from_iter(by) },
            returns: Some(key),
            matched: copies,
            searches_list,
            ..Target::default()
        };
        let read = Read { targets: vec![target], consistent: false, returned: copies };
        let steps = self.serve_read(&read);
        served.steps.extend(steps.iter().map(|step| step.clone().noting("to find the copies")));
        served.reads.push((read, steps));
    }
}
