//! One table's part of a usage record.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use statordb_model::key::{KeyLayout, Space};
use statordb_model::schema::{Index, Provisioned, Table, TableClass};

use super::{Heat, Pattern, Profile, Role, Shape, Vocabulary};
use crate::prices::{Stored, Units};

/// As much of a table's definition as costs and advice depend on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub key: KeyLayout,
    pub indexes: Vec<Index>,
    pub class: TableClass,
    pub provisioned: Option<Provisioned>,
    pub point_in_time_recovery: bool,
    /// How many other regions hold the table.
    #[serde(default)]
    pub replicas: u32,
    /// The spaces of the table and indexes whose most accessed keys Contributor Insights keeps.
    pub watched: Vec<Space>,
}

impl From<&Table> for Schema {
    fn from(table: &Table) -> Self {
        Self {
            key: table.key.clone(),
            indexes: table.indexes.clone(),
            class: table.class.map_or(TableClass::Standard, |(class, _)| class),
            provisioned: table.throughput.provisioned,
            point_in_time_recovery: table.recovery.is_some(),
            replicas: table.global().map_or(0, |it| it.others().count() as u32),
            watched: table
                .insights
                .iter()
                .filter(|one| one.keeps_accessed_keys())
                .map(|one| one.space)
                .collect(),
        }
    }
}

/// That of a table with no key.
impl Default for Schema {
    fn default() -> Self {
        let key = KeyLayout { space: Space(0), partition: vec![], sort: vec![], tiebreak: vec![] };
        Self::from(&Table::new(String::new(), key, Default::default()))
    }
}

impl Schema {
    pub fn index(&self, name: &str) -> Option<&Index> {
        self.indexes.iter().find(|index| index.name == name)
    }

    pub fn global_indexes(&self) -> impl Iterator<Item = &Index> {
        self.indexes.iter().filter(|index| index.is_global())
    }

    /// The table's key, then each index's.
    pub fn layouts(&self) -> impl Iterator<Item = (Option<&Index>, &KeyLayout)> {
        [(None, &self.key)]
            .into_iter()
            .chain(self.indexes.iter().map(|index| (Some(index), &index.key)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableRecord {
    /// Deleted tables with generated names share a record, with a name such as `orders-*`.
    pub name: String,
    pub schema: Schema,
    /// Absent once the table has been deleted.
    pub contents: Option<Contents>,
    /// In order of shape.
    pub patterns: Vec<Pattern>,
    /// That of the table with its local indexes.
    pub heat: Heat,
    pub index_heat: BTreeMap<String, Heat>,
    /// From the items that requests read and wrote, so it outlasts them.
    pub seen: Profile,
}

/// What a table holds at the moment of the record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    pub stored: Stored,
    pub indexes: BTreeMap<String, Stored>,
    /// The size of the table's backups.
    pub backup_bytes: f64,
    /// Empty unless a sample was asked for.
    pub sample: Profile,
}

impl TableRecord {
    /// The schema becomes that of `other`, unless only this table exists.
    pub fn merge(&mut self, other: Self) {
        if other.contents.is_some() || self.contents.is_none() {
            (self.schema, self.contents) = (other.schema, other.contents);
        }
        self.heat.merge(other.heat);
        for (index, heat) in other.index_heat {
            self.index_heat.entry(index).or_default().merge(heat);
        }
        self.seen.merge(other.seen);
        self.patterns.extend(other.patterns);
        self.generalize();
    }

    /// Joins the patterns and entities whose templates differ only in words that proved to be
    /// values, and puts them in order.
    pub(crate) fn generalize(&mut self) {
        let mut vocabulary = Vocabulary::default();
        self.rewrite_templates(|attribute, role, template| {
            vocabulary.template(attribute, role, template.as_bytes());
        });
        vocabulary.settle();
        self.rewrite_templates(|attribute, role, template| {
            *template = vocabulary.template(attribute, role, template.as_bytes());
        });
        self.patterns.sort_by(|a, b| a.shape.cmp(&b.shape));
        self.patterns.dedup_by(|later, kept| {
            (later.shape == kept.shape).then(|| kept.merge(std::mem::take(later))).is_some()
        });
        for profile in profiles_mut(&mut self.seen, &mut self.contents) {
            std::mem::take(&mut profile.entities)
                .into_iter()
                .for_each(|one| profile.add_entity(one));
        }
    }

    fn rewrite_templates(&mut self, mut rewrite: impl FnMut(&str, Role, &mut String)) {
        for term in self.patterns.iter_mut().flat_map(|pattern| &mut pattern.shape.key) {
            let role = if term.in_partition { Role::Partition } else { Role::Sort };
            rewrite(&term.attribute, role, &mut term.template);
        }
        let profiles = profiles_mut(&mut self.seen, &mut self.contents);
        for entity in profiles.flat_map(|profile| &mut profile.entities) {
            for ((attribute, role), template) in self.schema.key_roles().zip(&mut entity.templates)
            {
                rewrite(&attribute.name, role, template);
            }
        }
    }

    pub fn units(&self) -> Units {
        self.patterns.iter().map(|pattern| pattern.totals.units).sum()
    }

    /// A local index has none of its own.
    pub fn heat_of(&self, index: Option<&Index>) -> Option<&Heat> {
        index.map_or(Some(&self.heat), |index| self.index_heat.get(&index.name))
    }

    /// The pattern of this shape, even if its templates have been generalized since.
    pub fn pattern(&self, shape: &Shape) -> Option<&Pattern> {
        let exact = self.patterns.iter().find(|pattern| pattern.shape == *shape);
        exact.or_else(|| self.patterns.iter().find(|pattern| pattern.shape.resembles(shape)))
    }

    /// The sample of stored items, if there is one, and then that of the traffic.
    pub fn profiles(&self) -> impl Iterator<Item = &Profile> {
        let stored = self.contents.iter().map(|contents| &contents.sample);
        stored.filter(|sample| !sample.entities.is_empty()).chain([&self.seen])
    }

    pub fn profile(&self) -> &Profile {
        self.profiles().next().unwrap_or(&self.seen)
    }

    /// What the table or an index holds now.
    pub fn stored(&self, index: Option<&str>) -> Stored {
        let stored = self.contents.as_ref().and_then(|contents| match index {
            Some(index) => contents.indexes.get(index).copied(),
            None => Some(contents.stored),
        });
        stored.unwrap_or_default()
    }

    /// What the table or an index would hold if the table had `items` like those seen.
    pub fn stored_at(&self, index: Option<&str>, items: f64) -> Stored {
        let now = self.stored(None).items;
        if now > 0.0 {
            return self.stored(index) * (items / now);
        }
        let sample = self.seen.items();
        let each = match index.and_then(|name| self.schema.index(name)) {
            Some(index) => {
                let bytes = sample.average_bytes_of(|name| index.projects(name));
                Stored { items: 1.0, bytes }
                    * sample.share_with(index.key.declared().map(|key| &*key.name))
            }
            None => Stored { items: 1.0, bytes: sample.average_bytes() },
        };
        each * items
    }
}

fn profiles_mut<'a>(
    seen: &'a mut Profile,
    contents: &'a mut Option<Contents>,
) -> impl Iterator<Item = &'a mut Profile> {
    contents.iter_mut().map(|contents| &mut contents.sample).chain([seen])
}
