//! Reads the items or changes that an export selects, a page at a time.

use std::io::{self, Write};

use serde::Deserialize;
use statordb_language::{Compiled, Operation, Parameters};
use statordb_model::schema::{Snapshot, Table};
use statordb_model::{Error, Item, ItemRef, Map, Result, Unchecked, Value};
use statordb_store::{KeyRange, SPACE_BYTES};
use statordb_transfer::write::{Change, Writer};

use crate::Engine;
use crate::read::{check_filter_spares_keys, key_condition_range};
use crate::snapshot::changes::{self, NetChange};
use crate::snapshot::{self, Position};

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct FilterRequest {
    key_condition_expression: Option<String>,
    filter_expression: Option<String>,
    projection_expression: Option<String>,
    expression_attribute_names: Option<Map<String>>,
    expression_attribute_values: Option<Map<Unchecked<Value>>>,
}

impl FilterRequest {
    pub fn compile(self) -> Result<Compiled> {
        let is_query = self.key_condition_expression.is_some();
        let parameters = Parameters {
            names: self.expression_attribute_names,
            values: self.expression_attribute_values,
            key_condition_expression: self.key_condition_expression,
            filter_expression: self.filter_expression,
            projection_expression: self.projection_expression,
            ..Parameters::default()
        };
        parameters.compile(if is_query { Operation::Query } else { Operation::Scan })
    }
}

pub(super) enum Line {
    Item(String),
    Change(Change),
}

impl Line {
    pub fn write(&self, writer: &mut Writer<impl Write>) -> io::Result<()> {
        match self {
            Self::Item(json) => writer.write(json),
            Self::Change(change) => writer.write_change(change),
        }
    }
}

/// What has been read since the progress was last saved.
#[derive(Default)]
pub(super) struct Part {
    pub lines: Vec<Line>,
    /// The JSON of all that was read, whether selected or not, which bounds the lines' memory.
    pub json_bytes: usize,
    pub billed_bytes: u64,
}

pub(super) struct Selection<'a> {
    table: &'a Table,
    compiled: &'a Compiled,
    pub keys: KeyRange,
}

impl<'a> Selection<'a> {
    pub fn plan(table: &'a Table, compiled: &'a Compiled) -> Result<Self> {
        let keys = match &compiled.key_condition {
            Some(condition) => {
                let (_, keys) = key_condition_range(&table.key, &condition.0)?;
                let filter = compiled.condition.as_ref();
                check_filter_spares_keys(&table.key, filter, "Filter Expression")?;
                keys
            }
            None => KeyRange::prefix(table.key.space.bytes().to_vec()),
        };
        Ok(Self { table, compiled, keys })
    }

    /// Adds a page of the snapshot's items to `part`, and gives the position after it.
    pub async fn read_items(
        &self,
        engine: &Engine,
        snapshot: Snapshot,
        after: &[u8],
        part: &mut Part,
    ) -> Result<Option<Position>> {
        // Without its last byte, the first key of the range is a position just before it.
        let before = self.keys.start[SPACE_BYTES..].split_last().map_or(&[][..], |(_, rest)| rest);
        let page = snapshot::page(engine, snapshot, after.max(before)).await?;
        for item in page.items.iter().map(Item::view) {
            if self.is_in_range(item)? {
                part.count(item);
                if self.passes(item) {
                    part.lines.push(Line::Item(self.json(item)?));
                }
            }
        }
        Ok(page.next.filter(|next| [&snapshot.table.bytes(), &**next].concat() < self.keys.end))
    }

    /// Like [`Self::read_items`], for the changes that have been gathered.
    pub async fn read_changes(
        &self,
        engine: &Engine,
        snapshot: Snapshot,
        after: &[u8],
        shows_old: bool,
        part: &mut Part,
    ) -> Result<Option<Position>> {
        let page = changes::page(engine, snapshot, after).await?;
        for NetChange { old, new, version } in &page.items {
            let [old, new] = [old, new].map(|image| image.as_ref().map(Item::view));
            old.into_iter().chain(new).for_each(|image| part.count(image));
            let Some(latest) = new.or(old).filter(|latest| self.passes(*latest)) else { continue };
            let mut key = Vec::new();
            self.table.key.write_key_json(latest, &mut key);
            part.lines.push(Line::Change(Change {
                written: version.clock.0,
                key: text(key)?,
                old: old.filter(|_| shows_old).map(|old| self.json(old)).transpose()?,
                new: new.map(|new| self.json(new)).transpose()?,
            }));
        }
        Ok(page.next)
    }

    fn is_in_range(&self, item: ItemRef<'_>) -> Result<bool> {
        let key = || self.table.key.key_of(item).map_err(|_| Error::damaged("item"));
        Ok(self.compiled.key_condition.is_none() || self.keys.contains(&key()?))
    }

    fn passes(&self, item: ItemRef<'_>) -> bool {
        self.compiled.condition.as_ref().is_none_or(|filter| filter.holds(Some(item)))
    }

    fn json(&self, item: ItemRef<'_>) -> Result<String> {
        let mut json = Vec::new();
        crate::read::write_item(item, self.compiled.projection.as_ref(), &mut json);
        text(json)
    }
}

impl Part {
    fn count(&mut self, item: ItemRef<'_>) {
        self.json_bytes += item.json().len();
        self.billed_bytes += item.size() as u64;
    }
}

fn text(json: Vec<u8>) -> Result<String> {
    String::from_utf8(json).map_err(|_| Error::damaged("item"))
}
