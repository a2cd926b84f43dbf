//! Attribute values, their billed sizes and their one canonical JSON form.

use std::cmp::Ordering;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::json::{write_json, write_string};
use crate::{ArrayWriter, Map, Number, ObjectWriter, WireEnum, wire_enum};

/// The billed size of an empty list or map.
pub const CONTAINER_BYTES: usize = 3;

wire_enum! {
    pub enum ValueType {
        Binary = "B",
        Null = "NULL",
        StringSet = "SS",
        Bool = "BOOL",
        List = "L",
        BinarySet = "BS",
        Number = "N",
        NumberSet = "NS",
        String = "S",
        Map = "M",
    }
}

impl ValueType {
    /// Whether values of the type have an order, and so can be keys.
    pub fn is_ordered(self) -> bool {
        matches!(self, Self::String | Self::Number | Self::Binary)
    }

    /// The type of a set's members.
    pub fn member_type(self) -> Option<Self> {
        match self {
            Self::StringSet => Some(Self::String),
            Self::NumberSet => Some(Self::Number),
            Self::BinarySet => Some(Self::Binary),
            _ => None,
        }
    }
}

/// Sets are sorted, not empty and without duplicates, so equal values compare and encode alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    String(String),
    Number(Number),
    Binary(Vec<u8>),
    Bool(bool),
    Null,
    StringSet(Vec<String>),
    NumberSet(Vec<Number>),
    BinarySet(Vec<Vec<u8>>),
    List(Vec<Value>),
    Map(Map),
}

impl Value {
    pub fn value_type(&self) -> ValueType {
        match self {
            Self::String(_) => ValueType::String,
            Self::Number(_) => ValueType::Number,
            Self::Binary(_) => ValueType::Binary,
            Self::Bool(_) => ValueType::Bool,
            Self::Null => ValueType::Null,
            Self::StringSet(_) => ValueType::StringSet,
            Self::NumberSet(_) => ValueType::NumberSet,
            Self::BinarySet(_) => ValueType::BinarySet,
            Self::List(_) => ValueType::List,
            Self::Map(_) => ValueType::Map,
        }
    }

    /// The bytes that DynamoDB bills for the value.
    pub fn size(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::Number(number) => number.size(),
            Self::Binary(bytes) => bytes.len(),
            Self::Bool(_) | Self::Null => 1,
            Self::StringSet(members) => members.iter().map(String::len).sum(),
            Self::NumberSet(members) => members.iter().map(|number| number.size()).sum(),
            Self::BinarySet(members) => members.iter().map(Vec::len).sum(),
            Self::List(elements) => {
                CONTAINER_BYTES + elements.len() + elements.iter().map(Self::size).sum::<usize>()
            }
            Self::Map(entries) => CONTAINER_BYTES + entries.len() + entries.size(),
        }
    }

    /// One for a scalar, and one more for each list or map around the deepest value.
    pub fn levels(&self) -> usize {
        1 + match self {
            Self::List(elements) => elements.iter().map(Self::levels).max().unwrap_or(0),
            Self::Map(entries) => {
                entries.iter().map(|(_, value)| value.levels()).max().unwrap_or(0)
            }
            _ => 0,
        }
    }

    /// The bytes of a string or binary value.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::String(text) => Some(text.as_bytes()),
            Self::Binary(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// DynamoDB's order, which holds only between two strings, two numbers or two binary values.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::String(left), Self::String(right)) => Some(left.cmp(right)),
            (Self::Number(left), Self::Number(right)) => Some(left.cmp(right)),
            (Self::Binary(left), Self::Binary(right)) => Some(left.cmp(right)),
            _ => None,
        }
    }

    /// Appends the canonical JSON. Stored items hold these bytes, so the form must never change.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"{\"");
        out.extend_from_slice(self.value_type().as_str().as_bytes());
        out.extend_from_slice(b"\":");
        match self {
            Self::String(text) => write_string(out, text),
            Self::Number(number) => write_number(out, number),
            Self::Binary(bytes) => write_binary(out, bytes),
            Self::Bool(truth) => write_json(out, truth),
            Self::Null => write_json(out, &true),
            Self::StringSet(members) => write_json(out, members),
            Self::NumberSet(members) => write_each(out, members, write_number),
            Self::BinarySet(members) => {
                write_each(out, members, |out, bytes| write_binary(out, bytes))
            }
            Self::List(elements) => {
                write_each(out, elements, |out, element| element.write_json(out))
            }
            Self::Map(entries) => entries.write_json(out),
        }
        out.push(b'}');
    }
}

impl Map {
    /// Appends the canonical JSON of the entries, as an item is written.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        let mut object = ObjectWriter::new(out);
        for (name, value) in self.iter() {
            value.write_json(object.member(name));
        }
    }
}

fn write_number(out: &mut Vec<u8>, number: &Number) {
    out.push(b'"');
    number.write_text(out);
    out.push(b'"');
}

fn write_binary(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    out.extend_from_slice(BASE64_STANDARD.encode(bytes).as_bytes());
    out.push(b'"');
}

fn write_each<T>(out: &mut Vec<u8>, all: &[T], write: impl Fn(&mut Vec<u8>, &T)) {
    let mut array = ArrayWriter::new(out);
    for one in all {
        write(array.element(), one);
    }
}
