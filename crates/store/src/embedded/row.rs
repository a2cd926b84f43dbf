//! A row of the overlay, held in the same bytes as the journal records it.
//!
//! Those are the key's length (4 bytes), the weight (4), the key and the value. Integers are
//! little-endian. The greatest weight marks a deletion.

use std::cmp::Ordering;
use std::sync::Arc;

use equivalent::{Comparable, Equivalent};

const HEADER_BYTES: usize = 8;
const DELETED: u32 = u32::MAX;
pub const WEIGHT_MAX: u32 = DELETED - 1;

/// Rows in key order. A clone is a snapshot, and shares all that it has in common with its source.
pub type Overlay = imbl::OrdSet<Row>;

/// Rows are equal when their keys are.
#[derive(Clone, Debug)]
pub struct Row {
    /// The key's space and hash, which settle most comparisons without following the pointer.
    head: u64,
    bytes: Arc<[u8]>,
}

impl Row {
    /// Appends a row's bytes: a weight and a value, or neither for a deletion.
    pub fn encode(key: &[u8], content: Option<(u32, &[u8])>, out: &mut Vec<u8>) {
        let (weight, value) = content.unwrap_or((DELETED, &[]));
        out.extend_from_slice(&(key.len() as u32).to_le_bytes());
        out.extend_from_slice(&weight.to_le_bytes());
        out.extend_from_slice(key);
        out.extend_from_slice(value);
    }

    /// Takes bytes that `encode` wrote.
    pub fn decode(bytes: &[u8]) -> Self {
        let mut row = Self { head: 0, bytes: bytes.into() };
        row.head = head(row.key());
        row
    }

    fn integer(&self, at: usize) -> u32 {
        u32::from_le_bytes([
            self.bytes[at],
            self.bytes[at + 1],
            self.bytes[at + 2],
            self.bytes[at + 3],
        ])
    }

    pub fn key(&self) -> &[u8] {
        &self.bytes[HEADER_BYTES..HEADER_BYTES + self.integer(0) as usize]
    }

    /// Whether both keys have one space and one hash.
    pub fn shares_hash(&self, other: &Self) -> bool {
        self.head == other.head
    }

    pub fn is_deleted(&self) -> bool {
        self.weight().is_none()
    }

    /// A deletion has none.
    pub fn weight(&self) -> Option<u32> {
        Some(self.integer(4)).filter(|weight| *weight != DELETED)
    }

    pub fn value(&self) -> &[u8] {
        &self.bytes[HEADER_BYTES + self.integer(0) as usize..]
    }
}

/// The first eight bytes, padded with zeros. Where heads differ, keys are ordered as they are.
fn head(key: &[u8]) -> u64 {
    u64::from_be_bytes(key.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 8];
        padded[..key.len()].copy_from_slice(key);
        padded
    }))
}

impl Ord for Row {
    fn cmp(&self, other: &Self) -> Ordering {
        self.head.cmp(&other.head).then_with(|| self.key().cmp(other.key()))
    }
}

impl PartialOrd for Row {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Row {}

/// A key to look up in an [`Overlay`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Probe<'a> {
    head: u64,
    key: &'a [u8],
}

impl<'a> Probe<'a> {
    pub fn new(key: &'a [u8]) -> Self {
        Self { head: head(key), key }
    }
}

impl Equivalent<Row> for Probe<'_> {
    fn equivalent(&self, row: &Row) -> bool {
        self.key == row.key()
    }
}

impl Comparable<Row> for Probe<'_> {
    fn compare(&self, row: &Row) -> Ordering {
        self.head.cmp(&row.head).then_with(|| self.key.cmp(row.key()))
    }
}
