//! A row as a document.
//!
//! | field | holds |
//! |---|---|
//! | `_id` | the key in hexadecimal, since BSON orders binary values by length first |
//! | `h` | the key's hash, which is the shard key |
//! | `v`, `w` | the value and its weight; a ghost has neither |
//! | `r`, `e` | the revision, and the highest epoch that a writer had |
//! | `o` | the outbox: entries with an id `i` and mutations `m` |
//! | `p` | the bucket, while the relay has work here |
//! | `t` | changed only to take the document's lock |

use std::io::Read;

use bytes::Bytes;
use flate2::Compression;
use flate2::read::{ZlibDecoder, ZlibEncoder};
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, Document, RawBinaryRef, RawDocument, doc};

use crate::{KeyRange, Mutation, Result, SPACE_BYTES, StoreError};

/// A document holds 16 MB, which an item's JSON can pass by repeating itself.
const PLAIN_BYTES_MAX: usize = 512 << 10;
const COMPRESSED: BinarySubtype = BinarySubtype::UserDefined(0x80);

/// What a read finds of a document.
pub struct Stored {
    pub value: Option<Vec<u8>>,
    pub revision: i64,
    pub epoch: u64,
    /// The document's size, if the relay has work here.
    pub pending_bytes: Option<usize>,
}

impl Stored {
    pub fn projection() -> Document {
        doc! { "v": 1, "r": 1, "e": 1, "p": 1, "s": { "$bsonSize": "$$ROOT" } }
    }

    pub fn decode(document: &RawDocument) -> Result<Self> {
        let pending = document.get("p")?.map(|_| document.get_i32("s")).transpose()?;
        Ok(Self {
            value: value_in(document)?,
            revision: document.get_i64("r")?,
            epoch: document.get_i64("e")? as u64,
            pending_bytes: pending.map(|bytes| bytes as usize),
        })
    }
}

/// The hash in a key. One that is cut short counts as filled with zeros.
pub fn hash_of(key: &[u8]) -> u32 {
    u32::from_be_bytes(std::array::from_fn(|at| key.get(SPACE_BYTES + at).copied().unwrap_or(0)))
}

/// A key in the store's own space.
pub fn own_key(hash: u32, name: &str) -> Vec<u8> {
    [&[0; SPACE_BYTES], &hash.to_be_bytes(), name.as_bytes()].concat()
}

/// A revision, or any other id that must never come twice. Random, since nodes share no counter.
pub fn new_id() -> i64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(0) as i64
}

pub fn by_key(key: &[u8]) -> Document {
    doc! { "_id": hex::encode(key), "h": i64::from(hash_of(key)) }
}

pub fn by_keys(keys: &[Vec<u8>]) -> Document {
    if let [key] = keys {
        return by_key(key);
    }
    let ids: Vec<_> = keys.iter().map(hex::encode).collect();
    let hashes: Vec<_> = keys.iter().map(|key| i64::from(hash_of(key))).collect();
    doc! { "_id": { "$in": ids }, "h": { "$in": hashes } }
}

/// Names the hashes too, where the range allows, so that only their shards are asked.
pub fn by_range(KeyRange { start, end, .. }: &KeyRange) -> Document {
    let mut filter = doc! { "_id": { "$gte": hex::encode(start), "$lt": hex::encode(end) } };
    let Some(space) = start.first_chunk::<SPACE_BYTES>() else { return filter };
    let first = i64::from(hash_of(start));
    if end.starts_with(space) {
        filter.insert("h", doc! { "$gte": first, "$lte": i64::from(hash_of(end)) });
    } else if *end == KeyRange::past_prefix(space.to_vec()) {
        filter.insert("h", doc! { "$gte": first });
    }
    filter
}

pub fn key_in(document: &RawDocument) -> Result<Vec<u8>> {
    hex::decode(document.get_str("_id")?).map_err(damaged)
}

pub fn value_in(document: &RawDocument) -> Result<Option<Vec<u8>>> {
    document.get("v")?.map(|_| unpack(document.get_binary("v")?)).transpose()
}

pub fn pack(value: &[u8]) -> Binary {
    if value.len() <= PLAIN_BYTES_MAX {
        return Binary { subtype: BinarySubtype::Generic, bytes: value.to_vec() };
    }
    let mut bytes = Vec::new();
    ZlibEncoder::new(value, Compression::new(3))
        .read_to_end(&mut bytes)
        .expect("compressing in memory cannot fail");
    Binary { subtype: COMPRESSED, bytes }
}

fn unpack(packed: RawBinaryRef<'_>) -> Result<Vec<u8>> {
    if packed.subtype != COMPRESSED {
        return Ok(packed.bytes.to_vec());
    }
    let mut value = Vec::new();
    ZlibDecoder::new(packed.bytes).read_to_end(&mut value).map_err(damaged)?;
    Ok(value)
}

/// A mutation as an outbox holds it: a key `k`, and a value `v` with a weight `w` or a floor `f`.
pub fn encode_mutation(mutation: &Mutation) -> Bson {
    Bson::Document(match mutation {
        Mutation::Put { key, value, weight } => {
            doc! { "k": pack(key), "v": pack(value), "w": i64::from(*weight) }
        }
        Mutation::Delete { key } => doc! { "k": pack(key) },
        Mutation::Append { lane, floor, value } => {
            doc! { "k": pack(lane), "v": pack(value), "f": *floor as i64 }
        }
    })
}

pub fn decode_mutation(document: &RawDocument) -> Result<Mutation> {
    let key = unpack(document.get_binary("k")?)?;
    let Some(value) = value_in(document)?.map(Bytes::from) else {
        return Ok(Mutation::Delete { key });
    };
    Ok(match document.get_i64("f") {
        Ok(floor) => Mutation::Append { lane: key, floor: floor as u64, value },
        Err(_) => Mutation::Put { key, value, weight: document.get_i64("w")? as u32 },
    })
}

/// The documents in an array, or none if the field is absent.
pub fn documents_in<'a>(document: &'a RawDocument, field: &str) -> Result<Vec<&'a RawDocument>> {
    if document.get(field)?.is_none() {
        return Ok(Vec::new());
    }
    let elements = document.get_array(field)?.into_iter();
    elements.map(|element| element?.as_document().ok_or_else(|| damaged(field))).collect()
}

pub fn damaged(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Damaged(format!("a document is not as statordb wrote it: {cause}"))
}
