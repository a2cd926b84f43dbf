//! The sizes and attributes of sampled items.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use statordb_model::{ItemRef, ValueRef, ValueType};
use twox_hash::XxHash3_64;

use super::Distinct;

/// Of an item with more, the heaviest are kept.
const ATTRIBUTES_MAX: usize = 48;
const NAME_BYTES_MAX: usize = 128;

/// One item, without its values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ItemSample {
    pub bytes: f64,
    /// The heaviest first.
    pub attributes: Vec<AttributeSample>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttributeSample {
    pub name: String,
    pub value_type: ValueType,
    /// With the name.
    pub bytes: f64,
    /// Of a list, map or set.
    pub entries: Option<usize>,
    hash: u32,
    changed: bool,
}

/// The billed size of a stored value.
pub(crate) fn value_bytes(value: ValueRef<'_>) -> f64 {
    value.extent().map_or(0, |extent| extent.size) as f64
}

impl ItemSample {
    /// `old` is the item that this one replaced.
    pub fn of(item: ItemRef<'_>, old: Option<ItemRef<'_>>) -> Self {
        let named = item.attributes().filter(|(name, _)| name.len() <= NAME_BYTES_MAX);
        let weighed =
            named.map(|(name, value)| (name.len() as f64 + value_bytes(value), name, value));
        let mut weighed = Vec::from_iter(weighed);
        weighed.sort_by(|a, b| b.0.total_cmp(&a.0));
        let heaviest =
            weighed.into_iter().take(ATTRIBUTES_MAX).filter_map(|(bytes, name, value)| {
                let (name, value_type) = (str::from_utf8(&name).ok()?, value.value_type()?);
                Some(AttributeSample {
                    name: name.to_owned(),
                    value_type,
                    bytes,
                    entries: (!value_type.is_ordered()).then(|| value.length()).flatten(),
                    hash: XxHash3_64::oneshot(value.json()) as u32,
                    changed: old.is_some_and(|old| old.get(name) != Some(value)),
                })
            });
        let mut attributes = Vec::from_iter(heaviest);
        attributes.shrink_to_fit();
        Self { bytes: item.size() as f64, attributes }
    }
}

/// Sums over sampled items.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Items {
    pub count: f64,
    pub bytes: f64,
    pub attributes: BTreeMap<String, Attribute>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attribute {
    /// The first that was seen.
    pub value_type: ValueType,
    /// Whether some items hold another type.
    pub is_mixed: bool,
    /// The items that have it.
    pub count: f64,
    /// With the name.
    pub bytes: f64,
    /// The items in which it differed from the item that they replaced.
    pub changes: f64,
    pub values: Distinct,
}

impl From<&ItemSample> for Items {
    fn from(item: &ItemSample) -> Self {
        let attributes = item.attributes.iter().map(|sample| {
            let mut values = Distinct::default();
            values.add(sample.hash);
            let attribute = Attribute {
                value_type: sample.value_type,
                is_mixed: false,
                count: 1.0,
                bytes: sample.bytes,
                changes: f64::from(sample.changed),
                values,
            };
            (sample.name.clone(), attribute)
        });
        Self { count: 1.0, bytes: item.bytes, attributes: attributes.collect() }
    }
}

impl Items {
    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.bytes += other.bytes;
        for (name, theirs) in other.attributes {
            if let Some(ours) = self.attributes.get_mut(&name) {
                ours.is_mixed |= theirs.is_mixed || ours.value_type != theirs.value_type;
                ours.count += theirs.count;
                ours.bytes += theirs.bytes;
                ours.changes += theirs.changes;
                ours.values.merge(&theirs.values);
            } else if self.attributes.len() < ATTRIBUTES_MAX {
                self.attributes.insert(name, theirs);
            }
        }
    }

    pub fn average_bytes(&self) -> f64 {
        self.bytes / self.count.max(1.0)
    }

    /// The average size of an item if it were cut down to the attributes that `keeps` accepts.
    pub fn average_bytes_of(&self, keeps: impl Fn(&str) -> bool) -> f64 {
        let kept = self.attributes.iter().filter(|(name, _)| keeps(name));
        kept.map(|(_, attribute)| attribute.bytes).sum::<f64>() / self.count.max(1.0)
    }

    /// The share of the items that have the rarest of these attributes.
    pub fn share_with<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> f64 {
        let count = |name| self.attributes.get(name).map_or(0.0, |attribute| attribute.count);
        names.into_iter().map(count).fold(self.count, f64::min) / self.count.max(1.0)
    }
}
