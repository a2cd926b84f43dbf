//! Items as plain JSON, without loss.
//!
//! Numbers keep every digit. A type that JSON lacks is an object with one member, such as
//! `{"$SS": ["a"]}` or `{"$B": "AQI="}`, and a map that looks like one is wrapped in `{"$M": ...}`.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::Error as _;
use serde_json::value::RawValue;
use serde_json::{Error, Value as Json, from_str, json};
use statordb_insight::literal::{Literal, quoted};
use statordb_model::limits::NESTING_LEVELS_MAX;
use statordb_model::{Map, Number, Value};

const MARKERS: [&str; 5] = ["$B", "$BS", "$M", "$NS", "$SS"];

type Members<'a> = BTreeMap<String, &'a RawValue>;

pub(crate) fn literal(value: &Value) -> Literal {
    let marked = |marker: &str, inner| Literal::Object(vec![(quoted(marker), inner)]);
    let set = |marker, members| marked(marker, Literal::List(members));
    let binary = |bytes: &Vec<u8>| Literal::string(&BASE64_STANDARD.encode(bytes));
    let number = |number: &Number| Literal::Atom(number.to_string());
    match value {
        Value::String(text) => Literal::string(text),
        Value::Number(one) => number(one),
        Value::Bool(truth) => Literal::Atom(truth.to_string()),
        Value::Null => Literal::Atom("null".to_owned()),
        Value::Binary(bytes) => marked("$B", binary(bytes)),
        Value::StringSet(all) => set("$SS", all.iter().map(|text| Literal::string(text)).collect()),
        Value::NumberSet(all) => set("$NS", all.iter().map(number).collect()),
        Value::BinarySet(all) => set("$BS", all.iter().map(binary).collect()),
        Value::List(elements) => Literal::List(elements.iter().map(literal).collect()),
        Value::Map(map) if map.len() == 1 && map.names().all(|name| MARKERS.contains(&name)) => {
            marked("$M", object(map))
        }
        Value::Map(map) => object(map),
    }
}

fn object(map: &Map) -> Literal {
    Literal::Object(map.iter().map(|(name, value)| (quoted(name), literal(value))).collect())
}

/// Turns an item in plain JSON into DynamoDB's JSON.
pub fn to_wire(item: &str) -> Result<Json, Error> {
    wire_members(from_str(item)?, NESTING_LEVELS_MAX)
}

fn wire_members(members: Members<'_>, levels_left: usize) -> Result<Json, Error> {
    members.into_iter().map(|(name, raw)| Ok((name, wire_value(raw, levels_left)?))).collect()
}

fn wire_value(raw: &RawValue, levels_left: usize) -> Result<Json, Error> {
    let too_deep = || Error::custom(format!("values nest at most {NESTING_LEVELS_MAX} deep"));
    let (text, inner) = (raw.get(), levels_left.checked_sub(1).ok_or_else(too_deep)?);
    Ok(match text.as_bytes().first() {
        Some(b'"') => json!({"S": from_str::<String>(text)?}),
        Some(b't' | b'f') => json!({"BOOL": text == "true"}),
        Some(b'n') => json!({"NULL": true}),
        Some(b'[') => {
            let elements = from_str::<Vec<&RawValue>>(text)?.into_iter();
            json!({"L": elements.map(|one| wire_value(one, inner)).collect::<Result<Json, _>>()?})
        }
        Some(b'{') => wire_object(from_str(text)?, inner)?,
        _ => json!({"N": text}),
    })
}

fn wire_object(members: Members<'_>, levels_left: usize) -> Result<Json, Error> {
    let only = members.first_key_value().filter(|_| members.len() == 1);
    Ok(match only.map(|(name, raw)| (name.as_str(), raw.get())) {
        Some(("$M", text)) => json!({"M": wire_members(from_str(text)?, levels_left)?}),
        Some(("$NS", text)) => {
            let numbers = from_str::<Vec<&RawValue>>(text)?;
            json!({"NS": Json::from_iter(numbers.into_iter().map(RawValue::get))})
        }
        Some((marker, text)) if MARKERS.contains(&marker) => {
            Json::from_iter([(&marker[1..], from_str::<Json>(text)?)])
        }
        _ => json!({"M": wire_members(members, levels_left)?}),
    })
}
