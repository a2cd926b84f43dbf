//! Runs groups one after another on a private snapshot, gathering their rows for one commit.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::journal::Record;
use super::row::{Probe, WEIGHT_MAX};
use super::snapshot::{Base, Found, Snapshot};
use super::{damaged, unavailable};
use crate::{Changes, Group, Mutation, Result, SPACE_BYTES, Tally};

/// Holds the last sequence number that an append was given.
const SEQUENCE_KEY: &[u8] = b"\0\0\0\0sequence";
/// With a space, holds its rows and their weight.
pub const TALLY_PREFIX: &[u8] = b"\0\0\0\0tally";

pub type SpaceId = [u8; SPACE_BYTES];

/// A space's tally as it was before the batch, and as it is now.
struct Count {
    space: SpaceId,
    stored: Tally,
    current: Tally,
}

pub struct Batch<'a> {
    snapshot: &'a mut Snapshot,
    record: &'a mut Record,
    changes: Changes,
    counts: Vec<Count>,
    last_sequence: Option<u64>,
    rows: usize,
}

impl<'a> Batch<'a> {
    pub fn new(snapshot: &'a mut Snapshot, record: &'a mut Record) -> Self {
        Self {
            snapshot,
            record,
            changes: Changes::default(),
            counts: Vec::new(),
            last_sequence: None,
            rows: 0,
        }
    }

    pub fn payload_bytes(&self) -> usize {
        self.record.payload_bytes()
    }

    /// Lets a group decide on what the earlier ones left, and applies what it chose.
    /// All that can fail comes before the first change, so a failed group has changed nothing.
    pub fn run(&mut self, group: &mut dyn Group) -> Result<()> {
        let mut changes = std::mem::take(&mut self.changes);
        let read_weights = self.decide(group, &mut changes)?;
        let mut weights = Vec::new();
        for (mutation, replaced) in changes.mutations() {
            weights.push(self.prepare(mutation, replaced, group.reads(), &read_weights)?);
        }
        for ((mutation, _), weight) in changes.mutations().zip(weights) {
            self.apply(mutation, weight);
        }
        changes.clear();
        self.changes = changes;
        Ok(())
    }

    /// Gives the weights of the rows that the group read.
    fn decide(&self, group: &mut dyn Group, changes: &mut Changes) -> Result<Vec<Option<u32>>> {
        let found = group.reads().iter().map(|key| self.snapshot.get(key));
        let found = found.collect::<Result<Vec<_>>>()?;
        let values = found.iter().map(|found| found.as_ref().map(Found::value).transpose());
        let values = values.collect::<Result<Vec<_>>>()?;
        catch_unwind(AssertUnwindSafe(|| group.decide(&values, changes)))
            .map_err(|_| unavailable("a write panicked before it changed anything"))?;
        Ok(found.iter().map(|found| found.as_ref().map(Found::weight)).collect())
    }

    /// Reads all that `apply` will need, and gives the weight of the row that is replaced, if any.
    fn prepare(
        &mut self,
        mutation: &Mutation,
        replaced: Option<u32>,
        reads: &[Vec<u8>],
        read_weights: &[Option<u32>],
    ) -> Result<Option<u32>> {
        let (key, after) = match mutation {
            Mutation::Put { key, weight, .. } => (key, *weight),
            Mutation::Delete { key } => (key, 0),
            Mutation::Append { .. } => {
                if self.last_sequence.is_none() {
                    self.last_sequence = Some(read_integers::<1>(self.snapshot, SEQUENCE_KEY)?[0]);
                }
                return Ok(None);
            }
        };
        let before = match reads.iter().position(|read| read == key) {
            Some(position) => read_weights[position],
            None if replaced.is_some() => replaced,
            None => self.snapshot.get(key)?.map(|found| found.weight()),
        };
        if let Some(&space) = key.first_chunk()
            && (after > 0 || before > Some(0))
            && !self.counts.iter().any(|count| count.space == space)
        {
            let stored = read_tally(self.snapshot, space)?;
            self.counts.push(Count { space, stored, current: stored });
        }
        Ok(before)
    }

    fn apply(&mut self, mutation: &Mutation, prepared: Option<u32>) {
        let (key, content) = match mutation {
            Mutation::Put { key, value, weight } => {
                (key, Some((WEIGHT_MAX.min(*weight), &value[..])))
            }
            Mutation::Delete { key } if prepared.is_some() || self.is_recent(key) => (key, None),
            Mutation::Delete { .. } => return,
            Mutation::Append { lane, floor, value } => {
                let last = self.last_sequence.get_or_insert_default();
                *last = last.saturating_add(1).max(*floor);
                let key = [lane.as_slice(), &last.to_be_bytes()].concat();
                self.set(&key, Some((0, value)));
                return;
            }
        };
        // The group may have changed this key already, and then the overlay knows better.
        let before = self.set(key, content).unwrap_or(match self.snapshot.base {
            Base::Nothing => 0,
            _ => prepared.unwrap_or(0),
        });
        let after = content.map_or(0, |(weight, _)| weight);
        if let Some(count) = self.counts.iter_mut().find(|count| key.starts_with(&count.space)) {
            let Tally { rows, weight } = &mut count.current;
            *rows = (*rows + u64::from(after > 0)).saturating_sub(u64::from(before > 0));
            *weight = (*weight + u64::from(after)).saturating_sub(before.into());
        }
    }

    fn is_recent(&self, key: &[u8]) -> bool {
        self.snapshot.recent.contains(&Probe::new(key))
    }

    /// Writes the store's own rows, and says how many rows the batch holds.
    pub fn finish(mut self) -> usize {
        for Count { space, stored, current } in std::mem::take(&mut self.counts) {
            if current != stored {
                let value = [current.rows.to_le_bytes(), current.weight.to_le_bytes()];
                self.set(
                    &tally_key(space),
                    (current.rows > 0).then_some((0, value.as_flattened())),
                );
            }
        }
        if let Some(sequence) = self.last_sequence {
            self.set(SEQUENCE_KEY, Some((0, &sequence.to_le_bytes())));
        }
        self.rows
    }

    /// Gives the weight of what this replaces in the overlay, where a deletion weighs nothing.
    fn set(&mut self, key: &[u8], content: Option<(u32, &[u8])>) -> Option<u32> {
        self.rows += 1;
        let replaced = if content.is_none() && matches!(self.snapshot.base, Base::Nothing) {
            self.snapshot.recent.remove(&Probe::new(key))
        } else {
            self.snapshot.recent.insert(self.record.push(key, content))
        };
        replaced.map(|row| row.weight().unwrap_or(0))
    }
}

fn tally_key(space: SpaceId) -> Vec<u8> {
    [TALLY_PREFIX, &space].concat()
}

pub fn read_tally(snapshot: &Snapshot, space: SpaceId) -> Result<Tally> {
    let [rows, weight] = read_integers(snapshot, &tally_key(space))?;
    Ok(Tally { rows, weight })
}

/// The little-endian integers that a row holds, or zeros if it is absent.
fn read_integers<const COUNT: usize>(snapshot: &Snapshot, key: &[u8]) -> Result<[u64; COUNT]> {
    let Some(found) = snapshot.get(key)? else { return Ok([0; COUNT]) };
    <[[u8; 8]; COUNT]>::try_from(found.value()?.as_chunks().0)
        .map(|integers| integers.map(u64::from_le_bytes))
        .map_err(|_| damaged("a counter has the wrong length"))
}
