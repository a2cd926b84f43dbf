//! Reads values in their canonical JSON without decoding them.
//!
//! Equal values have equal bytes, so most of what a filter or projection does is to find a slice
//! and compare or copy it. Bytes that are not canonical give `None` or an error, never a panic.

use std::borrow::Cow;
use std::cmp::Ordering;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Error, Extent, Number, Result, Unchecked, Value, ValueType, walk};

/// The canonical JSON of one value, such as `{"N":"12"}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueRef<'a>(&'a [u8]);

impl<'a> ValueRef<'a> {
    pub fn new(json: &'a [u8]) -> Self {
        Self(json)
    }

    pub fn json(self) -> &'a [u8] {
        self.0
    }

    /// The type, and the JSON that follows its tag.
    fn split(self) -> Option<(ValueType, &'a [u8])> {
        let (value_type, start) = walk::tag(self.0)?;
        Some((value_type, self.0.get(start..self.0.len() - 1)?))
    }

    fn payload(self, wanted: ValueType) -> Option<&'a [u8]> {
        self.split().filter(|(found, _)| *found == wanted).map(|(_, payload)| payload)
    }

    /// The pieces of a collection of this type. Any other value has none.
    pub(crate) fn pieces(self, collection: ValueType) -> Pieces<'a> {
        Pieces { collection, rest: self.payload(collection).map_or(&[], inside) }
    }

    pub fn extent(self) -> Result<Extent> {
        let walked = walk::value::<true>(self.0, 0);
        walked.map(|(_, extent)| extent).ok_or_else(|| Error::damaged("attribute"))
    }

    pub fn value_type(self) -> Option<ValueType> {
        self.split().map(|(value_type, _)| value_type)
    }

    pub fn as_number(self) -> Option<Number> {
        Number::parse(inside(self.payload(ValueType::Number)?)).ok()
    }

    /// The 32-bit float nearest to a number, unless it is too large for one.
    pub fn as_f32(self) -> Option<f32> {
        let text = str::from_utf8(inside(self.payload(ValueType::Number)?)).ok()?;
        text.parse().ok().filter(|float: &f32| float.is_finite())
    }

    /// The bytes of a string or binary value.
    pub fn as_bytes(self) -> Option<Cow<'a, [u8]>> {
        match self.split()? {
            (ValueType::String, quoted) => unquote(quoted),
            (ValueType::Binary, quoted) => {
                BASE64_STANDARD.decode(inside(quoted)).ok().map(Cow::Owned)
            }
            _ => None,
        }
    }

    /// The elements of a list. Any other value has none.
    pub fn elements(self) -> impl Iterator<Item = Self> {
        self.pieces(ValueType::List).map(Self)
    }

    /// The entries of a map, in name order. Any other value has none.
    pub fn entries(self) -> impl Iterator<Item = (Cow<'a, [u8]>, Self)> {
        self.pieces(ValueType::Map).filter_map(split_entry)
    }

    pub fn entry(self, name: &str) -> Option<Self> {
        self.entries().find(|(other, _)| **other == *name.as_bytes()).map(|(_, value)| value)
    }

    /// What the `size` function gives. Numbers, booleans and nulls have no size.
    pub fn length(self) -> Option<usize> {
        match self.split()? {
            (ValueType::String, quoted) => {
                Some(str::from_utf8(&unquote(quoted)?).ok()?.encode_utf16().count())
            }
            (ValueType::Binary, _) => Some(self.as_bytes()?.len()),
            (ValueType::Number | ValueType::Bool | ValueType::Null, _) => None,
            (collection, _) => Some(self.pieces(collection).count()),
        }
    }

    /// The same order as [`Value::compare`].
    pub fn compare(self, other: ValueRef<'_>) -> Option<Ordering> {
        let (value_type, left) = self.split()?;
        let right = other.payload(value_type)?;
        match value_type {
            ValueType::Number => Some(Number::compare_text(inside(left), inside(right))),
            _ => Some(self.as_bytes()?.cmp(&other.as_bytes()?)),
        }
    }

    pub fn begins_with(self, prefix: ValueRef<'_>) -> bool {
        self.bytes_with(prefix).is_some_and(|(whole, prefix)| whole.starts_with(&prefix))
    }

    /// Whether `part` is a substring, a member of a set or an element of a list.
    pub fn contains(self, part: ValueRef<'_>) -> bool {
        let Some(value_type) = self.value_type() else { return false };
        if let Some(member_type) = value_type.member_type() {
            part.payload(member_type)
                .is_some_and(|part| self.pieces(value_type).any(|member| member == part))
        } else if value_type == ValueType::List {
            self.elements().any(|element| element.0 == part.0)
        } else {
            self.bytes_with(part)
                .is_some_and(|(whole, part)| memchr::memmem::find(&whole, &part).is_some())
        }
    }

    /// The bytes of two strings, or of two binary values.
    fn bytes_with(self, other: Self) -> Option<(Bytes<'a>, Bytes<'a>)> {
        (self.value_type() == other.value_type()).then_some(())?;
        Some((self.as_bytes()?, other.as_bytes()?))
    }

    pub fn decode(self) -> Result<Value> {
        match serde_json::from_slice(self.0) {
            Ok(Unchecked(Ok(value))) => Ok(value),
            _ => Err(Error::damaged("attribute")),
        }
    }
}

type Bytes<'a> = Cow<'a, [u8]>;

/// A value together with its canonical JSON, ready to be compared with stored ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Encoded {
    value: Value,
    json: Vec<u8>,
}

impl Encoded {
    pub fn value(&self) -> &Value {
        &self.value
    }

    pub fn view(&self) -> ValueRef<'_> {
        ValueRef(&self.json)
    }
}

impl From<Value> for Encoded {
    fn from(value: Value) -> Self {
        let mut json = Vec::with_capacity(64);
        value.write_json(&mut json);
        Self { value, json }
    }
}

/// What lies between a pair of quotes, brackets or braces.
fn inside(json: &[u8]) -> &[u8] {
    match json {
        [_, inside @ .., _] => inside,
        _ => &[],
    }
}

fn unquote(quoted: &[u8]) -> Option<Bytes<'_>> {
    match memchr::memchr(b'\\', quoted) {
        None => Some(Cow::Borrowed(inside(quoted))),
        Some(_) => {
            serde_json::from_slice::<String>(quoted).ok().map(|text| Cow::Owned(text.into_bytes()))
        }
    }
}

/// Splits `"name":{...}` into the name and the value.
pub(crate) fn split_entry(entry: &[u8]) -> Option<(Bytes<'_>, ValueRef<'_>)> {
    // Names are short and seldom escaped, which a plain loop finds out soonest.
    let stop = 1 + entry.get(1..)?.iter().position(|byte| matches!(byte, b'"' | b'\\'))?;
    if entry[stop] == b'"' {
        return Some((Cow::Borrowed(&entry[1..stop]), ValueRef(entry.get(stop + 2..)?)));
    }
    let (name, rest) = entry.split_at(walk::string(entry)?.0);
    Some((unquote(name)?, ValueRef(rest.get(1..)?)))
}

/// The members of a set, the elements of a list or the entries of a map.
#[derive(Clone)]
pub(crate) struct Pieces<'a> {
    collection: ValueType,
    rest: &'a [u8],
}

impl<'a> Pieces<'a> {
    /// The pieces that are left, with commas between them.
    pub fn json(&self) -> &'a [u8] {
        self.rest
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let (length, _) = walk::piece::<false>(self.collection, self.rest, 0)?;
        let (piece, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest.get(1..).unwrap_or_default();
        Some(piece)
    }
}
