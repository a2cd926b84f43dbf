//! An index that a fix calls for: the request that makes it, and what keeping it costs.

use serde_json::{Value, json};
use statordb_model::key::KeyAttribute;
use statordb_model::limits::INDEX_PROJECTED_ATTRIBUTES_MAX;
use statordb_model::schema::{Index, Projection};

use super::{Advisor, Request, listed};
use crate::average::units_to_write;
use crate::prices::{Stored, Units};
use crate::requests;
use crate::text::unused_name;
use crate::usage::{Items, Pattern};

pub(super) struct IndexPlan {
    pub name: String,
    pub partition: Vec<KeyAttribute>,
    pub sort: Vec<KeyAttribute>,
    pub projection: Projection,
    /// A key attribute that no item has yet, and the share of items that will.
    pub new_attribute: Option<(String, f64)>,
}

impl IndexPlan {
    pub fn keys(&self) -> impl Iterator<Item = &KeyAttribute> {
        self.partition.iter().chain(&self.sort)
    }

    /// The key, for people.
    pub fn key_lines(&self) -> Vec<String> {
        let line = |role, keys: &[KeyAttribute]| {
            let names = keys.iter().map(|key| key.name.as_str());
            (!keys.is_empty()).then(|| format!("{role} key: {}", Vec::from_iter(names).join(", ")))
        };
        line("Partition", &self.partition).into_iter().chain(line("Sort", &self.sort)).collect()
    }

    pub fn definitions(&self) -> Value {
        requests::attribute_definitions(self.keys().map(|key| (&key.name, key.key_type)))
    }

    pub fn key_schema(&self) -> Value {
        requests::key_schema(self.keys().map(|key| &key.name), self.partition.len())
    }

    /// `all attributes`, `only the keys`, or `only a and b`.
    pub fn projected(&self) -> String {
        match &self.projection {
            Projection::All => "all attributes".to_owned(),
            Projection::KeysOnly => "only the keys".to_owned(),
            Projection::Include(names) => format!("only {}", listed(names)),
        }
    }
}

impl Advisor<'_> {
    /// An index that projects `needed`, or everything if that is not known.
    pub(super) fn plan_index(
        self,
        partition: Vec<KeyAttribute>,
        sort: Vec<KeyAttribute>,
        needed: Option<Vec<&String>>,
    ) -> IndexPlan {
        let keys = || partition.iter().chain(&sort).map(|key| &key.name);
        let is_key =
            |name: &String| self.table.schema.key.declares(name) || keys().any(|key| key == name);
        let included = needed.map(|names| {
            indexmap::IndexSet::<_>::from_iter(names.into_iter().filter(|name| !is_key(name)))
        });
        let projection = match included {
            Some(names) if names.is_empty() => Projection::KeysOnly,
            Some(names) if names.len() <= INDEX_PROJECTED_ATTRIBUTES_MAX => {
                Projection::Include(names.into_iter().cloned().collect())
            }
            _ => Projection::All,
        };
        let plain = |name: &String| {
            String::from_iter(
                name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(24),
            )
        };
        let base = format!("by-{}", Vec::from_iter(keys().map(plain)).join("-"));
        let name = unused_name(&base, "-", |name| self.table.schema.index(name).is_some());
        IndexPlan { name, partition, sort, projection, new_attribute: None }
    }

    /// An index with the keys of `index`, since a projection cannot be changed.
    pub(super) fn replan_index(self, index: &Index, needed: Option<Vec<&String>>) -> IndexPlan {
        self.plan_index(index.key.partition.clone(), index.key.sort.clone(), needed)
    }

    pub(super) fn create_index(self, plan: &IndexPlan) -> Request {
        let mut create = json!({
            "IndexName": plan.name,
            "KeySchema": plan.key_schema(),
            "Projection": requests::projection(&plan.projection),
        });
        if let Some(units) = self.table.schema.provisioned {
            create["ProvisionedThroughput"] =
                json!({"ReadCapacityUnits": units.read, "WriteCapacityUnits": units.write});
        }
        let request = json!({
            "TableName": self.table.name,
            "AttributeDefinitions": plan.definitions(),
            "GlobalSecondaryIndexUpdates": [{"Create": create}],
        });
        Request { operation: "UpdateTable", request }
    }

    pub(super) fn delete_index(self, index: &Index) -> Request {
        let updates = json!([{"Delete": {"IndexName": index.name}}]);
        let request = json!({"TableName": self.table.name, "GlobalSecondaryIndexUpdates": updates});
        Request { operation: "UpdateTable", request }
    }

    pub(super) fn projects(self, plan: &IndexPlan, name: &str) -> bool {
        plan.projection == Projection::All
            || self.table.schema.key.declares(name)
            || plan.keys().any(|key| key.name == name)
            || plan.projection.included().iter().any(|included| included == name)
    }

    /// The share of `items` that would be in the index, and the size of an entry.
    pub(super) fn entries(self, plan: &IndexPlan, items: &Items) -> Stored {
        let (new, new_share) =
            plan.new_attribute.as_ref().map_or(("", 1.0), |(name, share)| (name.as_str(), *share));
        let share = items.share_with(plan.keys().map(|key| &*key.name).filter(|name| *name != new));
        let bytes = match plan.projection {
            Projection::All => items.average_bytes(),
            _ => items.average_bytes_of(|name| self.projects(plan, name)),
        };
        Stored { items: share * new_share, bytes }
    }

    /// What the writes that were seen would have spent on the index.
    pub(super) fn index_writes(self, plan: &IndexPlan) -> Units {
        let units = |pattern: &Pattern| {
            let (totals, items) = (&pattern.totals, &pattern.evidence.items);
            let moved = pattern.change_share(|name| plan.keys().any(|key| key.name == name));
            let changed = pattern.change_share(|name| self.projects(plan, name));
            let Stored { items: share, bytes } = self.entries(plan, items);
            // An entry that moves is deleted and put again.
            (totals.created + totals.removed + totals.rewritten * (changed + moved))
                * share
                * units_to_write(bytes)
        };
        Units::writes(
            self.patterns().filter(|pattern| pattern.shape.action.writes()).map(units).sum(),
        )
    }

    /// What the index would hold in production.
    pub(super) fn index_storage(self, plan: &IndexPlan) -> Stored {
        let entities = &self.table.profile().entities;
        let sampled: f64 = entities.iter().map(|entity| entity.items.count).sum();
        let stored = entities.iter().map(|entity| {
            let Stored { items: share, bytes } = self.entries(plan, &entity.items);
            Stored { items: 1.0, bytes } * (share * entity.items.count / sampled)
        });
        stored.sum::<Stored>() * self.production_items()
    }
}

impl Pattern {
    /// The share of its rewrites that change the most changed of the attributes that `matters` accepts.
    pub(super) fn change_share(&self, matters: impl Fn(&str) -> bool) -> f64 {
        let attributes = self.evidence.items.attributes.iter().filter(|(name, _)| matters(name));
        attributes.map(|(_, attribute)| attribute.changes).fold(0.0, f64::max)
            / self.evidence.rewrites.max(1.0)
    }
}
