//! Finds where a value's canonical JSON ends, and what the value weighs.
//!
//! The form has no spaces and one way to write each thing, so only strings need to be searched.
//! Each function is given JSON that starts with its subject and may go on past it.

use crate::limits::NESTING_LEVELS_MAX;
use crate::value::CONTAINER_BYTES;
use crate::{Number, Value, ValueType};

/// Bounds the stack if the bytes are damaged.
const DEPTH_MAX: usize = 2 * NESTING_LEVELS_MAX;
/// Most names and numbers end within this, where a plain loop is sooner than a vectorised search.
const SHORT_STRING_BYTES: usize = 8;

/// What [`Value::size`] and [`Value::levels`] give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub size: usize,
    pub levels: usize,
}

impl Extent {
    pub fn of(value: &Value) -> Self {
        Self { size: value.size(), levels: value.levels() }
    }
}

/// A value's type, and where the JSON that follows its tag starts.
#[inline]
pub(crate) fn tag(json: &[u8]) -> Option<(ValueType, usize)> {
    let (value_type, tag_bytes) = match json.get(2..4)? {
        b"S\"" => (ValueType::String, 1),
        b"N\"" => (ValueType::Number, 1),
        b"B\"" => (ValueType::Binary, 1),
        b"L\"" => (ValueType::List, 1),
        b"M\"" => (ValueType::Map, 1),
        b"SS" => (ValueType::StringSet, 2),
        b"NS" => (ValueType::NumberSet, 2),
        b"BS" => (ValueType::BinarySet, 2),
        b"BO" => (ValueType::Bool, 4),
        b"NU" => (ValueType::Null, 4),
        _ => return None,
    };
    Some((value_type, tag_bytes + 4))
}

/// The length of a JSON string with its quotes, and the bytes that it stands for.
#[inline]
pub(crate) fn string(json: &[u8]) -> Option<(usize, usize)> {
    let (mut at, mut escapes) = (1, 0);
    loop {
        let rest = json.get(at..)?;
        let near = rest.iter().take(SHORT_STRING_BYTES).position(|it| matches!(it, b'"' | b'\\'));
        at += near.or_else(|| memchr::memchr2(b'"', b'\\', rest))?;
        if json[at] == b'"' {
            return Some((at + 1, at - 1 - escapes));
        }
        // Only ASCII is ever escaped, so each escape stands for one byte.
        let length = if *json.get(at + 1)? == b'u' { 6 } else { 2 };
        (at, escapes) = (at + length, escapes + length - 1);
    }
}

/// The length and extent of a value. Numbers are weighed only if `SIZED`, since that takes parsing.
pub(crate) fn value<const SIZED: bool>(json: &[u8], depth: usize) -> Option<(usize, Extent)> {
    let (value_type, start) = tag(json).filter(|_| depth < DEPTH_MAX)?;
    let payload = json.get(start..)?;
    let (length, extent) = match value_type {
        ValueType::Bool | ValueType::Null => {
            let word = if payload.starts_with(b"f") { "false" } else { "true" };
            (word.len(), Extent { size: 1, levels: 1 })
        }
        _ if value_type.is_ordered() => scalar::<SIZED>(value_type, payload)?,
        _ => collection::<SIZED>(value_type, payload, depth)?,
    };
    Some((start + length + 1, extent))
}

#[inline]
fn scalar<const SIZED: bool>(value_type: ValueType, json: &[u8]) -> Option<(usize, Extent)> {
    let (length, bytes) = string(json)?;
    let text = &json[1..length - 1];
    let size = match value_type {
        ValueType::Number if SIZED => Number::parse(text).ok()?.size(),
        ValueType::Binary => {
            let padding = text.iter().rev().take_while(|byte| **byte == b'=').count();
            (text.len() - padding) * 3 / 4
        }
        _ => bytes,
    };
    Some((length, Extent { size, levels: 1 }))
}

fn collection<const SIZED: bool>(
    value_type: ValueType,
    json: &[u8],
    depth: usize,
) -> Option<(usize, Extent)> {
    let size = if value_type.member_type().is_some() { 0 } else { CONTAINER_BYTES };
    let (mut at, mut whole) = (1, Extent { size, levels: 1 });
    if matches!(json.get(at)?, b']' | b'}') {
        return Some((at + 1, whole));
    }
    loop {
        let (length, part) = piece::<SIZED>(value_type, json.get(at..)?, depth)?;
        whole = Extent { size: whole.size + part.size, levels: whole.levels.max(part.levels) };
        at += length + 1;
        if *json.get(at - 1)? != b',' {
            return Some((at, whole));
        }
    }
}

/// The length of a member, an element or an entry, and what it makes of its collection's extent.
#[inline]
pub(crate) fn piece<const SIZED: bool>(
    collection: ValueType,
    json: &[u8],
    depth: usize,
) -> Option<(usize, Extent)> {
    let (start, name_bytes) = match (collection, collection.member_type()) {
        (_, Some(member_type)) => return scalar::<SIZED>(member_type, json),
        (ValueType::Map, _) => string(json).map(|(length, bytes)| (length + 1, bytes))?,
        _ => (0, 0),
    };
    let (length, inner) = value::<SIZED>(json.get(start..)?, depth + 1)?;
    Some((start + length, Extent { size: 1 + name_bytes + inner.size, levels: 1 + inner.levels }))
}
