//! Updates: actions that all read the old item, and so take effect as if at once.

use std::ops::Range;
use std::sync::Arc;

use statordb_model::limits::NESTING_LEVELS_MAX;
use statordb_model::{
    Encoded, Error, Extent, InvalidValue, Item, ItemRef, Result, Rewriter, Value, ValueRef,
    ValueType,
};

use crate::path::{by_attribute, by_step, sort_disjoint};
use crate::projection::write_item;
use crate::source::{Room, write_value, wrong_operand_type};
use crate::{Path, Source, Step};

const EDIT_BYTES_USUAL: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update {
    /// Sorted by path.
    actions: Vec<Action>,
    /// Whether it came from `AttributeUpdates`.
    legacy: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    pub path: Path,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Set(Source),
    Remove,
    /// Adds to a number, a set or the end of a list. A missing target becomes the value.
    Add(Arc<Encoded>),
    /// Takes members from a set, which is removed if none are left.
    Delete(Arc<Encoded>),
}

impl AsRef<Path> for Action {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

impl Update {
    /// Refuses actions whose paths overlap or conflict.
    pub fn new(mut actions: Vec<Action>) -> Result<Self> {
        sort_disjoint(&mut actions)?;
        Ok(Self { actions, legacy: false })
    }

    pub(crate) fn legacy(actions: Vec<Action>) -> Result<Self> {
        Ok(Self { legacy: true, ..Self::new(actions)? })
    }

    pub fn actions(&self) -> &[Action] {
        &self.actions
    }

    pub fn targets(&self) -> Vec<&Path> {
        self.actions.iter().map(|action| &action.path).collect()
    }

    /// The SET and ADD actions whose right side is a plain value.
    pub fn assignments(&self) -> Vec<(&Path, &Value)> {
        let plain = self.actions.iter().filter_map(|Action { path, change }| match change {
            Change::Set(Source::Value(value)) | Change::Add(value) => Some((path, value.value())),
            _ => None,
        });
        plain.collect()
    }

    /// DynamoDB refuses SET actions that together outweigh an item, before it reads one.
    pub fn check_size(&self) -> Result<()> {
        let mut room = Room::new();
        for Action { path, change } in &self.actions {
            if let Change::Set(source) = change {
                room.take(path.name.len())?;
                source.take_room(&mut room)?;
            }
        }
        Ok(())
    }

    /// Whether a missing item comes to exist. `AttributeUpdates` that only delete leave it missing.
    pub fn creates_item(&self) -> bool {
        let adds = |action: &Action| matches!(action.change, Change::Set(_) | Change::Add(_));
        !self.legacy || self.actions.is_empty() || self.actions.iter().any(adds)
    }

    /// The updated item, whose size is for the caller to check.
    pub fn apply(&self, item: ItemRef<'_>) -> Result<Item> {
        let out = Vec::with_capacity(EDIT_BYTES_USUAL);
        let mut edit = Edit { update: self, item, room: Room::new(), size: item.size(), out };
        let mut spans = Vec::with_capacity(self.actions.len());
        for (name, actions) in by_attribute(&self.actions) {
            let start = edit.out.len();
            let has_value = edit.place(actions, 0, item.get(name), name.len())?;
            spans.push((name, has_value.then_some(start..edit.out.len())));
        }
        let value = |span: Range<usize>| ValueRef::new(&edit.out[span]);
        let changes = spans.into_iter().map(|(name, span)| (name, span.map(value)));
        Ok(item.edited(&Vec::from_iter(changes), edit.size))
    }

    fn add(&self, old: Option<Value>, value: Value) -> Result<Value> {
        Ok(match (old, value) {
            (None, value) => value,
            (Some(Value::Number(old)), Value::Number(more)) => {
                Value::Number(old.checked_add(more)?)
            }
            (Some(Value::StringSet(old)), Value::StringSet(more)) => {
                Value::StringSet(union(old, more))
            }
            (Some(Value::NumberSet(old)), Value::NumberSet(more)) => {
                Value::NumberSet(union(old, more))
            }
            (Some(Value::BinarySet(old)), Value::BinarySet(more)) => {
                Value::BinarySet(union(old, more))
            }
            (Some(Value::List(old)), Value::List(more)) => {
                Value::List(old.into_iter().chain(more).collect())
            }
            _ => return Err(self.type_mismatch()),
        })
    }

    fn delete(&self, old: Option<Value>, members: &Value) -> Result<Option<Value>> {
        Ok(match (old, members) {
            (None, _) => None,
            (Some(Value::StringSet(old)), Value::StringSet(gone)) => {
                difference(old, gone).map(Value::StringSet)
            }
            (Some(Value::NumberSet(old)), Value::NumberSet(gone)) => {
                difference(old, gone).map(Value::NumberSet)
            }
            (Some(Value::BinarySet(old)), Value::BinarySet(gone)) => {
                difference(old, gone).map(Value::BinarySet)
            }
            _ => return Err(self.type_mismatch()),
        })
    }

    fn type_mismatch(&self) -> Error {
        if self.legacy {
            Error::validation("Type mismatch for attribute to update")
        } else {
            wrong_operand_type()
        }
    }

    /// Appends what the item, before or after the update, has at its paths, and says whether it
    /// has anything. So the new value of a removed list element is the one that took its place.
    pub fn write_updated(&self, item: ItemRef<'_>, out: &mut Vec<u8>) -> bool {
        write_item(&self.actions, item, out)
    }
}

fn union<T: Ord>(mut members: Vec<T>, more: Vec<T>) -> Vec<T> {
    members.extend(more);
    members.sort();
    members.dedup();
    members
}

fn difference<T: Ord>(mut members: Vec<T>, gone: &[T]) -> Option<Vec<T>> {
    members.retain(|member| gone.binary_search(member).is_err());
    (!members.is_empty()).then_some(members)
}

/// Writes the new JSON of the attributes that an update names, in one pass over their old JSON.
/// So list indexes refer to the old list, and only what ADD and DELETE change is decoded.
struct Edit<'a> {
    update: &'a Update,
    item: ItemRef<'a>,
    room: Room,
    /// The item's billed size, as edited so far.
    size: usize,
    out: Vec<u8>,
}

impl Edit<'_> {
    /// Appends the new value of the place that the first `depth` steps of the actions lead to, and
    /// says whether it has one. Holding any value there is billed `overhead` bytes.
    fn place(
        &mut self,
        actions: &[Action],
        depth: usize,
        old: Option<ValueRef<'_>>,
        overhead: usize,
    ) -> Result<bool> {
        let Action { path, change } = &actions[0];
        let wanted = match path.steps.get(depth) {
            Some(Step::Key(_)) => ValueType::Map,
            Some(Step::Index(_)) => ValueType::List,
            None => {
                let new = self.change(change, old)?;
                if new.is_some_and(|new| depth + new.levels > NESTING_LEVELS_MAX) {
                    return Err(InvalidValue::TooDeep.into());
                }
                let billed = |extent: Option<Extent>| extent.map_or(0, |it| overhead + it.size);
                let old = old.map(ValueRef::extent).transpose()?;
                self.size = (self.size + billed(new)).saturating_sub(billed(old));
                return Ok(new.is_some());
            }
        };
        let Some(mut parent) = old.and_then(|old| Rewriter::open(old, wanted, &mut self.out))
        else {
            // A fault in the new value is reported before one in its path.
            self.change(change, None)?;
            return Err(Error::validation(
                "The document path provided in the update expression is invalid for update",
            ));
        };
        for (step, run) in by_step(actions, depth) {
            let (old, name_bytes) = match step {
                Step::Key(key) => (parent.seek_entry(key, &mut self.out), key.len()),
                Step::Index(index) => (parent.seek_element(*index, &mut self.out), 0),
            };
            let has_value = self.place(run, depth + 1, old, 1 + name_bytes)?;
            parent.close_place(has_value, &mut self.out);
        }
        parent.finish(&mut self.out);
        Ok(true)
    }

    fn change(&mut self, change: &Change, old: Option<ValueRef<'_>>) -> Result<Option<Extent>> {
        let decoded = || old.map(ValueRef::decode).transpose();
        let new = match change {
            Change::Set(source) => {
                return source.evaluate(self.item, &mut self.room, &mut self.out).map(Some);
            }
            Change::Remove => None,
            Change::Add(value) => {
                self.room.admit(value.view())?;
                Some(self.update.add(decoded()?, value.value().clone())?)
            }
            Change::Delete(members) => self.update.delete(decoded()?, members.value())?,
        };
        Ok(new.map(|new| write_value(&new, &mut self.out)))
    }
}
