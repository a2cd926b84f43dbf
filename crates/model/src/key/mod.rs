//! Keys as bytes whose order is DynamoDB's.
//!
//! A key is a space (4 bytes), a hash of the partition key (4 bytes), then each key attribute.
//! A string or binary value is its bytes, with `00` written `00 ff`, ended by `00 00`. Numbers
//! are described at [`crate::Number::write_ordered`]. No value's bytes are a prefix of another's,
//! so parts can be joined. The hash is the top 32 bits of XXH3-64 over the partition parts.

mod layout;
mod parts;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

pub use layout::{KeyAttribute, KeyFault, KeyLayout, KeyType};
pub use parts::KeyPart;

use crate::Value;

/// The bytes of a key's space and hash.
pub const PREFIX_BYTES: usize = 8;

/// A part of the key space that holds one table, index or log. Numbers are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Space(pub u32);

impl Space {
    /// The tables' definitions. Space 0 is the store's own.
    pub const CATALOG: Self = Self(1);
    /// The spaces that nothing uses any more, and that wait to be emptied.
    pub const GARBAGE: Self = Self(2);
    /// How far each backfill has come.
    pub const BACKFILLS: Self = Self(3);
    /// The request tokens of recent transactions.
    pub const TOKENS: Self = Self(4);
    /// What the meter of each node of a cluster has seen.
    pub const USAGE: Self = Self(5);
    /// Exports, imports and bulk puts.
    pub const TRANSFERS: Self = Self(16);
    /// The first space that is given to a table.
    pub const FIRST_FREE: Self = Self(256);

    pub fn bytes(self) -> [u8; 4] {
        self.0.to_be_bytes()
    }

    pub fn key(self, hash: u32, rest: &[u8]) -> Vec<u8> {
        [&self.bytes(), &hash.to_be_bytes(), rest].concat()
    }

    /// A key for `rest`, placed by its hash.
    pub fn hashed_key(self, rest: &[u8]) -> Vec<u8> {
        self.key(hash(rest), rest)
    }
}

fn hash(partition: &[u8]) -> u32 {
    (XxHash3_64::oneshot(partition) >> 32) as u32
}

/// The hash that a key holds.
pub fn hash_of(key: &[u8]) -> u32 {
    key.get(4..).and_then(<[u8]>::first_chunk).map_or(0, |bytes| u32::from_be_bytes(*bytes))
}

/// Appends one part of a key. Values without an order are never keys, and add nothing.
pub fn write_part(value: &Value, key: &mut Vec<u8>) {
    match value {
        Value::Number(number) => number.write_ordered(key),
        _ => write_bytes_part(value.as_bytes().unwrap_or_default(), key),
    }
}

fn write_bytes_part(bytes: &[u8], key: &mut Vec<u8>) {
    write_prefix(bytes, key);
    key.extend_from_slice(&[0, 0]);
}

/// Appends what every string or binary part that begins with `bytes` begins with.
pub fn write_prefix(bytes: &[u8], key: &mut Vec<u8>) {
    let mut start = 0;
    for zero in memchr::memchr_iter(0, bytes) {
        key.extend_from_slice(&bytes[start..=zero]);
        key.push(0xff);
        start = zero + 1;
    }
    key.extend_from_slice(&bytes[start..]);
}
