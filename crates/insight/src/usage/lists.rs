//! Lists inside items, and how writes change them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use statordb_model::{CONTAINER_BYTES, ItemRef, ValueRef, ValueType};

use super::items::value_bytes;

const DEPTH_MAX: usize = 3;
const PATH_BYTES_MAX: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ListKind {
    /// A list of maps.
    Records,
    Values,
    /// A map whose names are ids or dates.
    Map,
    Set,
}

/// Sampled writes that changed one list.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListUse {
    pub kind: ListKind,
    pub appends: f64,
    /// Changes to one entry.
    pub edits: f64,
    /// Removals and replacements.
    pub other_changes: f64,
    /// The list at its largest, and the item that held it then.
    pub entries: f64,
    pub list_bytes: f64,
    pub item_bytes: f64,
}

impl ListUse {
    /// The lists that a write changed, by path. One that is new counts only if it `is_appended` to.
    pub fn between(
        old: Option<ItemRef<'_>>,
        new: ItemRef<'_>,
        is_appended: impl Fn(&str) -> bool,
    ) -> BTreeMap<String, Self> {
        let mut found = BTreeMap::new();
        let is_scalar = |value: ValueRef<'_>| value.value_type().is_some_and(ValueType::is_ordered);
        for (name, value) in new.attributes().filter(|(_, value)| !is_scalar(*value)) {
            let name = String::from_utf8_lossy(&name);
            match old.and_then(|old| old.get(&name)) {
                Some(before) => compare(&name, before, value, 1, &mut found),
                None if name.len() <= PATH_BYTES_MAX && is_appended(&name) => {
                    let started =
                        kind_of(value).map(|kind| Self { appends: 1.0, ..Self::of(kind, value) });
                    found.extend(started.map(|list| (name.into_owned(), list)));
                }
                None => {}
            }
        }
        found.values_mut().for_each(|list: &mut Self| list.item_bytes = new.size() as f64);
        found
    }

    fn of(kind: ListKind, list: ValueRef<'_>) -> Self {
        Self {
            kind,
            appends: 0.0,
            edits: 0.0,
            other_changes: 0.0,
            entries: list.length().unwrap_or(0) as f64,
            list_bytes: value_bytes(list),
            item_bytes: 0.0,
        }
    }

    pub fn merge(&mut self, other: Self) {
        *self = Self {
            appends: self.appends + other.appends,
            edits: self.edits + other.edits,
            other_changes: self.other_changes + other.other_changes,
            ..if other.item_bytes > self.item_bytes { other } else { *self }
        };
    }

    pub fn entry_bytes(&self) -> f64 {
        ((self.list_bytes - CONTAINER_BYTES as f64) / self.entries.max(1.0)).max(1.0)
    }
}

fn kind_of(value: ValueRef<'_>) -> Option<ListKind> {
    let is_map = |value: ValueRef<'_>| value.value_type() == Some(ValueType::Map);
    let has_ids = || value.entries().all(|(name, _)| name.iter().any(u8::is_ascii_digit));
    match value.value_type()? {
        ValueType::List if value.elements().next().is_some_and(is_map) => Some(ListKind::Records),
        ValueType::List => Some(ListKind::Values),
        ValueType::Map => has_ids().then_some(ListKind::Map),
        other => other.member_type().map(|_| ListKind::Set),
    }
}

fn compare(
    path: &str,
    old: ValueRef<'_>,
    new: ValueRef<'_>,
    depth: usize,
    found: &mut BTreeMap<String, ListUse>,
) {
    if old == new || old.value_type() != new.value_type() || path.len() > PATH_BYTES_MAX {
        return;
    }
    let Some(kind) = kind_of(new) else {
        let before = BTreeMap::from_iter(old.entries());
        for (name, value) in new.entries().filter(|_| depth < DEPTH_MAX) {
            let Some(before) = before.get(&name) else { continue };
            let path = format!("{path}.{}", String::from_utf8_lossy(&name));
            compare(&path, *before, value, depth + 1, found);
        }
        return;
    };
    let [before, after] = [old, new].map(|list| list.length().unwrap_or(0));
    let differing = entries(old).zip(entries(new)).filter(|(old, new)| old != new).count();
    let (appended, edited) = (after > before, after == before && after > 1 && differing == 1);
    let list = ListUse {
        appends: f64::from(appended),
        edits: f64::from(edited),
        other_changes: f64::from(!appended && !edited),
        ..ListUse::of(kind, new)
    };
    found.insert(path.to_owned(), list);
}

fn entries(list: ValueRef<'_>) -> impl Iterator<Item = ValueRef<'_>> {
    list.elements().chain(list.entries().map(|(_, value)| value))
}
