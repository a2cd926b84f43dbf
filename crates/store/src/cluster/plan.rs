//! Turns what groups decide into an edit for each document. No I/O happens here.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use mongodb::bson::{Bson, DateTime, Document, doc};

use super::command::Operation;
use super::document::{self, Stored};
use super::read::Found;
use super::unavailable;
use crate::{Changes, Group, Mutation, Result, Visibility};

/// What the document must be for an edit to apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    Anything,
    Absent,
    Revision(i64),
}

impl Expected {
    pub fn as_found(stored: Option<&Stored>) -> Self {
        stored.map_or(Self::Absent, |stored| Self::Revision(stored.revision))
    }
}

#[derive(Clone, Debug)]
pub enum Row {
    Keep,
    Put(Bytes, u32),
    Delete,
}

pub struct Edit {
    pub expected: Expected,
    pub row: Row,
    /// The revision that the edit leaves.
    pub revision: i64,
    /// Joins the outbox.
    pub following: Vec<Mutation>,
    /// Whether a deletion must leave the document, as when its outbox may hold something already.
    pub leaves_ghost: bool,
}

/// What every edit of a write carries.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub epoch: u64,
    /// The end of the node's lease, after which MongoDB refuses the edit.
    pub deadline: DateTime,
}

impl Edit {
    pub fn new(expected: Expected, row: Row) -> Self {
        let revision = document::new_id();
        Self { expected, row, revision, following: Vec::new(), leaves_ghost: false }
    }

    pub fn changes_anything(&self) -> bool {
        !matches!(self.row, Row::Keep) || !self.following.is_empty()
    }

    pub fn operation(&self, key: &[u8], stamp: Stamp, bucket: u32) -> Operation {
        let mut filter = document::by_key(key);
        match self.expected {
            Expected::Anything => None,
            // If the document is there, the upsert fails on its id.
            Expected::Absent => filter.insert("r", doc! { "$exists": false }),
            Expected::Revision(revision) => filter.insert("r", revision),
        };
        let must_match = matches!(self.expected, Expected::Revision(_));
        let in_time = doc! { "$lt": ["$$NOW", stamp.deadline] };
        if matches!(self.row, Row::Delete) && self.following.is_empty() && !self.leaves_ghost {
            // Otherwise a late deletion would match nothing, and pass for done. Only a relay's need
            // not match, and its receipt has the deadline.
            if must_match {
                filter.insert("$expr", in_time);
            }
            return Operation::delete(filter, must_match);
        }
        // An upsert's filter can have no `$expr`, so a late edit fails to convert a text instead.
        let revision = doc! { "$toLong": { "$cond": [in_time, self.revision, "late"] } };
        let mut fields = if must_match && !self.changes_anything() {
            doc! { "t": revision }
        } else {
            self.fields(revision, bucket)
        };
        fields.insert("e", doc! { "$max": ["$e", stamp.epoch as i64] });
        let operation = Operation::update(filter, fields);
        if must_match { operation.must_match() } else { operation.or_insert() }
    }

    fn fields(&self, revision: Document, bucket: u32) -> Document {
        let mut fields = doc! { "r": revision };
        match &self.row {
            Row::Keep => {}
            Row::Put(value, weight) => {
                fields.extend(doc! { "v": document::pack(value), "w": i64::from(*weight) })
            }
            Row::Delete => fields.extend(doc! { "v": "$$REMOVE", "w": "$$REMOVE" }),
        }
        if !self.following.is_empty() {
            let mutations: Vec<Bson> =
                self.following.iter().map(document::encode_mutation).collect();
            let entry = doc! { "$literal": [{ "i": self.revision, "m": mutations }] };
            fields.insert("o", doc! { "$concatArrays": [{ "$ifNull": ["$o", []] }, entry] });
        }
        if self.needs_relay() {
            fields.insert("p", bucket as i32);
        }
        fields
    }

    /// Whether it adds to the outbox, or may leave a ghost.
    pub fn needs_relay(&self) -> bool {
        !self.following.is_empty()
            || match self.row {
                Row::Put(..) => false,
                Row::Delete => self.leaves_ghost,
                Row::Keep => self.expected == Expected::Absent,
            }
    }
}

pub type Edits = BTreeMap<Vec<u8>, Edit>;

/// The groups of one call, each of which sees the changes of those before it.
pub struct Plan<'a> {
    found: &'a Found,
    edits: Edits,
    /// Each group that has decided, and the documents that it reads or changes.
    groups: Vec<(usize, Vec<Vec<u8>>)>,
}

/// Groups and their edits, which commit together or not at all.
#[derive(Default)]
pub struct Unit {
    pub groups: Vec<usize>,
    pub edits: Edits,
}

impl<'a> Plan<'a> {
    pub fn new(found: &'a Found) -> Self {
        Self { found, edits: Edits::new(), groups: Vec::new() }
    }

    pub fn decide(&mut self, position: usize, group: &mut dyn Group) -> Result<()> {
        let values: Vec<_> = group.reads().iter().map(|key| self.value(key)).collect();
        let mut changes = Changes::default();
        catch_unwind(AssertUnwindSafe(|| group.decide(&values, &mut changes)))
            .map_err(|_| unavailable("a write panicked before it changed anything"))?;
        let reads = group.reads();
        for key in reads {
            let stored = self.found.get(key);
            self.edits.entry(key.clone()).or_insert_with(|| Edit {
                // Deleting an absent row must leave a ghost, or nothing would check the read.
                leaves_ghost: stored.is_none_or(|stored| stored.pending_bytes.is_some()),
                ..Edit::new(Expected::as_found(stored), Row::Keep)
            });
        }
        let mut keys = reads.to_vec();
        for (mutation, visibility, source) in changes.list {
            let source = reads.get(source).filter(|_| visibility == Visibility::MayFollow);
            keys.push(self.add(mutation, source));
        }
        keys.sort_unstable();
        keys.dedup();
        self.groups.push((position, keys));
        Ok(())
    }

    fn value(&self, key: &[u8]) -> Option<&[u8]> {
        match self.edits.get(key).map(|edit| &edit.row) {
            Some(Row::Put(value, _)) => Some(value),
            Some(Row::Delete) => None,
            Some(Row::Keep) | None => self.found.get(key)?.value.as_deref(),
        }
    }

    /// Gives the key of the document that takes the mutation.
    fn add(&mut self, mutation: Mutation, source: Option<&Vec<u8>>) -> Vec<u8> {
        let (key, row, following) = match (mutation, source) {
            (mutation, Some(source)) => (source.clone(), None, Some(mutation)),
            (Mutation::Put { key, value, weight }, None) => {
                (key, Some(Row::Put(value, weight)), None)
            }
            (Mutation::Delete { key }, None) => (key, Some(Row::Delete), None),
            (Mutation::Append { lane, floor, value }, None) => {
                let carrier = document::own_key(document::hash_of(&lane), "appends");
                (carrier, None, Some(Mutation::Append { lane, floor, value }))
            }
        };
        let edit = self.edits.entry(key.clone()).or_insert_with(|| Edit {
            leaves_ghost: true,
            ..Edit::new(Expected::Anything, Row::Keep)
        });
        edit.following.extend(following);
        if let Some(row) = row {
            edit.row = row;
        }
        key
    }

    /// A unit for each group that has at most one document, and has it to itself. All the others
    /// make one unit, since one transaction costs less than several.
    pub fn into_units(mut self) -> Vec<Unit> {
        let mut users = BTreeMap::<_, usize>::new();
        for key in self.groups.iter().flat_map(|(_, keys)| keys) {
            *users.entry(key).or_default() += 1;
        }
        let (mut units, mut joint) = (Vec::new(), Vec::new());
        for (position, keys) in &self.groups {
            if keys.len() > 1 || keys.iter().any(|key| users[key] > 1) {
                joint.push(*position);
                continue;
            }
            let edits = keys.iter().filter_map(|key| self.edits.remove_entry(key)).collect();
            units.push(Unit { groups: vec![*position], edits });
        }
        if !joint.is_empty() {
            units.push(Unit { groups: joint, edits: self.edits });
        }
        units
    }
}
