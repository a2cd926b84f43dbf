//! The benchmark's own tables: their names, their creation and their removal.
//!
//! Every name starts with `statordb-bench.SET.`, where the set is random unless it is to be kept.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Fallible;
use super::data::{self, Data, Table};
use crate::commands::client::{CallError, Client};
use crate::commands::transfer::api::{Api, Backoff, is_passing};
use crate::commands::transfer::tables;

const SET_NAME_BYTES_MAX: usize = 64;
const RANDOM_DIGITS: usize = 12;

/// A dot is left out, so that one set's prefix never starts another's.
pub fn set_name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|each| each.is_ascii_alphanumeric() || "-_".contains(each));
    let fits = (1..=SET_NAME_BYTES_MAX).contains(&text.len());
    (is_plain && fits).then(|| text.to_owned()).ok_or("it must be 1 to 64 letters, digits, - or _")
}

fn prefix(set: &str) -> String {
    format!("statordb-bench.{set}.")
}

pub struct Tables<'a> {
    client: &'a Client,
    set: String,
    is_kept: bool,
    names: [String; Table::ALL.len()],
    /// The tables to delete at the end. A name goes in before its table is asked for.
    claimed: RefCell<BTreeSet<String>>,
    next_suffix: Cell<u64>,
}

impl<'a> Tables<'a> {
    /// Fails if the endpoint cannot be reached, before any other has been timed.
    pub fn new(client: &'a Client, keep: Option<&str>, data: Data) -> Fallible<Self> {
        let random = || data::text(RANDOM_DIGITS, &mut fastrand::Rng::new());
        let set = keep.map_or_else(random, str::to_owned);
        // A kept table serves only runs that expect the same items.
        let stem = format!("{}{}x{}-{}", prefix(&set), data.items, data.item_bytes, data.seed);
        let names = Table::ALL.map(|table| format!("{stem}.{}", table.name()));
        let (claimed, next_suffix) = (RefCell::default(), Cell::new(fastrand::u64(..) >> 1));
        let tables = Self { client, set, is_kept: keep.is_some(), names, claimed, next_suffix };
        tables.exists(Table::Plain)?;
        Ok(tables)
    }

    pub fn name(&self, table: Table) -> &str {
        &self.names[table as usize]
    }

    fn exists(&self, table: Table) -> Fallible<bool> {
        let shape = tables::describe(Api::Remote(self.client), self.name(table));
        Ok(shape.map_err(|error| error.to_string())?.is_some())
    }

    /// Creates the table, unless it was kept from an earlier run. Says whether it was.
    pub fn open(&self, table: Table) -> Fallible<bool> {
        if self.is_kept && self.exists(table)? {
            return Ok(true);
        }
        let name = self.name(table);
        self.claimed.borrow_mut().insert(name.to_owned());
        let created = tables::create(Api::Remote(self.client), name, &definition(table, name));
        created.map(|_| false).map_err(|error| error.to_string().into())
    }

    /// A table is worth keeping only once it is loaded.
    pub fn mark_loaded(&self, table: Table) {
        if self.is_kept {
            self.release(self.name(table));
        }
    }

    /// A name for a short-lived table.
    pub fn claim_another(&self) -> String {
        let suffix = self.next_suffix.replace(self.next_suffix.get() + 1);
        let name = format!("{}cycle-{suffix:x}", prefix(&self.set));
        self.claimed.borrow_mut().insert(name.clone());
        name
    }

    pub fn release(&self, name: &str) {
        self.claimed.borrow_mut().remove(name);
    }

    pub fn remove(&self) -> Fallible {
        self.claimed.take().iter().try_for_each(|name| delete(self.client, name)).map_err(|error| {
            let (endpoint, set) = (self.client.endpoint(), &self.set);
            format!("tables may be left at {endpoint}, which --remove {set} deletes ({error})")
                .into()
        })
    }
}

pub fn definition(table: Table, name: &str) -> Value {
    let key = |partition: &str| {
        json!([
            {"AttributeName": partition, "KeyType": "HASH"},
            {"AttributeName": "sk", "KeyType": "RANGE"},
        ])
    };
    let mut request =
        json!({"TableName": name, "KeySchema": key("pk"), "BillingMode": "PAY_PER_REQUEST"});
    let mut attributes = vec!["pk", "sk"];
    if table == Table::Indexed {
        attributes.push("gpk");
        request["GlobalSecondaryIndexes"] = json!([
            {"IndexName": "by_office", "KeySchema": key("gpk"), "Projection": {"ProjectionType": "ALL"}},
        ]);
    } else if table == Table::Streamed {
        request["StreamSpecification"] =
            json!({"StreamEnabled": true, "StreamViewType": "NEW_AND_OLD_IMAGES"});
    }
    let define = |name| json!({"AttributeName": name, "AttributeType": "S"});
    request["AttributeDefinitions"] = attributes.into_iter().map(define).collect();
    request
}

/// Waits for a table that is still being created, but not for a server that has gone.
fn delete(client: &Client, name: &str) -> Result<(), CallError> {
    let (request, mut backoff) = (json!({"TableName": name}).to_string(), Backoff::default());
    loop {
        match Api::Remote(client).send_once("DeleteTable", request.as_bytes()) {
            Err(error) if error.is("ResourceNotFoundException") => return Ok(()),
            Err(error @ CallError::Unreachable { .. }) => return Err(error),
            Err(error)
                if (is_passing(&error) || error.is("ResourceInUseException"))
                    && backoff.pause() => {}
            outcome => return outcome.map(drop),
        }
    }
}

/// Deletes every table of a set, and gives how many there were.
pub fn remove_set(client: &Client, set: &str) -> Fallible<usize> {
    let prefix = prefix(set);
    let (mut names, mut after) = (Vec::new(), Value::from(prefix.as_str()));
    while after.as_str().is_some_and(|name| name.starts_with(&prefix)) {
        let request = json!({"ExclusiveStartTableName": after});
        let mut page: Value = client.call("DynamoDB_20120810.ListTables", &request)?;
        let listed: Vec<String> = serde_json::from_value(page["TableNames"].take())?;
        names.extend(listed.into_iter().filter(|name| name.starts_with(&prefix)));
        after = page["LastEvaluatedTableName"].take();
    }
    names.iter().try_for_each(|name| delete(client, name))?;
    Ok(names.len())
}
