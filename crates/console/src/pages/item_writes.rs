//! Writes an item, unless that would lose a change which the user has not seen.
//!
//! A form holds the fingerprint of the item that it showed. A write goes ahead only if the stored
//! item still has it, and is conditional on that item, in case of a change in between.

use http::StatusCode;
use ring::digest::{SHA256, digest};
use serde_json::json;
use statordb_model::Map;

use crate::context::Context;
use crate::keys::{wire_item, wire_value};
use crate::problem::{Problem, Result};
use crate::table::Table;

const CHANGED: &str = "This item has changed since you opened it, so nothing was written.";

pub async fn insert(cx: &Context<'_>, table: &Table, item: &Map) -> Result<()> {
    let mut request = json!({"TableName": table.name, "Item": wire_item(item)});
    for attribute in &table.key.partition {
        request["Expected"][&attribute.name] = json!({"Exists": false});
    }
    let outcome = cx.call("PutItem", &request).await;
    outcome.map(drop).map_err(|problem| reworded(problem, "An item with this key exists already."))
}

/// Writes only what differs. A put would drop an attribute that was added meanwhile, since no
/// condition can rule out a name that it does not know. Uses `Expected`, because an expression has
/// no room for an item with many attributes.
pub async fn update(cx: &Context<'_>, table: &Table, stored: &Map, item: &Map) -> Result<()> {
    if table.key_of(item) != table.key_of(stored) {
        return Err(Problem::invalid(
            "An item's key cannot change. Duplicate the item, then delete this one.",
        ));
    }
    check_seen(cx, stored)?;
    let key = wire_item(&table.key_of(stored).unwrap_or_default());
    let mut request = json!({"TableName": table.name, "Key": key});
    for name in stored.names().filter(|name| item.get(name).is_none()) {
        request["AttributeUpdates"][name] = json!({"Action": "DELETE"});
    }
    for (name, value) in item.iter().filter(|(name, value)| stored.get(name) != Some(*value)) {
        request["AttributeUpdates"][name] = json!({"Action": "PUT", "Value": wire_value(value)});
        request["Expected"][name] = json!({"Exists": false});
    }
    for (name, value) in stored.iter() {
        request["Expected"][name] = json!({"Value": wire_value(value)});
    }
    cx.call("UpdateItem", &request).await.map(drop).map_err(|problem| reworded(problem, CHANGED))
}

pub async fn remove(cx: &Context<'_>, table: &Table, stored: &Map) -> Result<()> {
    check_seen(cx, stored)?;
    let request = json!({"TableName": table.name, "Item": wire_item(stored)});
    let outcome = cx.call_own("DeleteExactItem", &request).await;
    outcome.map(drop).map_err(|problem| reworded(problem, CHANGED))
}

fn check_seen(cx: &Context<'_>, stored: &Map) -> Result<()> {
    if cx.fields.text("seen") != fingerprint(stored) {
        return Err(Problem::new(StatusCode::CONFLICT, CHANGED));
    }
    Ok(())
}

fn reworded(problem: Problem, conflict: &str) -> Problem {
    if problem.status == StatusCode::CONFLICT {
        Problem::new(problem.status, conflict)
    } else {
        problem
    }
}

pub fn fingerprint(item: &Map) -> String {
    let mut canonical = Vec::new();
    item.write_json(&mut canonical);
    hex::encode(digest(&SHA256, &canonical))
}
