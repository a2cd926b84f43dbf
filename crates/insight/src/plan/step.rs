//! The requests that serve a pattern, and what each is charged.

use serde::Serialize;

use super::design::{Design, Entry, Layout, TableId, fields_of};
use crate::prices::Units;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Operation {
    GetItem,
    Query,
    Scan,
    PutItem,
    UpdateItem,
    DeleteItem,
    /// DynamoDB's own upkeep of an index.
    IndexWrite,
}

/// Requests of one kind that one call of a pattern makes.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub operation: Operation,
    pub table: String,
    pub index: Option<String>,
    /// The key or key condition.
    pub key: Option<String>,
    /// What else there is to know, such as a filter.
    pub notes: Vec<String>,
    /// The items examined or written.
    pub items: f64,
    pub bytes: f64,
    #[serde(flatten)]
    pub units: Units,
    #[serde(skip)]
    pub(super) table_id: TableId,
    /// Absent from a Scan, which reads every partition.
    #[serde(skip)]
    pub(super) partitions: Option<Partitions>,
}

/// The partition keys that a step goes to.
#[derive(Clone, Debug)]
pub(super) struct Partitions {
    /// The same for all entities that share the partitions.
    pub shape: Vec<String>,
    pub spelt: String,
    pub count: f64,
    /// How many of them one call touches.
    pub touched: f64,
}

impl Design {
    /// A step that touches one item of `entry`, as yet for nothing.
    pub(super) fn step(&self, operation: Operation, layout: &Layout, entry: &Entry) -> Step {
        Step {
            operation,
            table: self.tables[layout.table].name.clone(),
            index: layout.index_name().map(str::to_owned),
            key: Some(self.spell_key(layout, entry.entity, &entry.key)),
            notes: Vec::new(),
            items: 1.0,
            bytes: entry.bytes,
            units: Units::default(),
            table_id: layout.table,
            partitions: Some(self.partitions(layout, entry)),
        }
    }

    pub(super) fn partitions(&self, layout: &Layout, entry: &Entry) -> Partitions {
        let key = layout.partition(entry);
        let spelt = self.spell_key(layout, entry.entity, key);
        Partitions {
            shape: key.iter().map(|part| self.partition_shape(part)).collect(),
            spelt,
            count: self.combinations(entry.entity, &fields_of(key)),
            touched: 1.0,
        }
    }
}

impl Step {
    /// The step for each of `times` items, which lie in at most `partitions` partitions.
    pub(super) fn repeated(mut self, times: f64, partitions: f64) -> Self {
        self.items *= times;
        self.bytes *= times;
        self.units = self.units * times;
        if let Some(ours) = &mut self.partitions {
            ours.touched = (ours.touched * partitions.min(times)).min(ours.count).max(1.0);
        }
        self
    }

    pub(super) fn noting(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}

pub(super) fn total_units(steps: &[Step]) -> Units {
    steps.iter().map(|step| step.units).sum()
}

pub(super) fn has_scan(steps: &[Step]) -> bool {
    steps.iter().any(|step| step.operation == Operation::Scan)
}
