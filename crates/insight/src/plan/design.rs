//! A design whose names are resolved and whose sizes are known.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use statordb_model::CONTAINER_BYTES;
use statordb_model::key::KeyType;
use statordb_model::schema::{IndexKind, Projection, TableClass};

use super::file::{DesignFile, Kind};
use crate::KeyTemplate;
use crate::prices::Stored;

pub(super) type TableId = usize;
pub(super) type EntityId = usize;
pub(super) type FieldId = usize;
pub(super) type Fields = BTreeSet<FieldId>;
pub(super) type Template = KeyTemplate<FieldId>;

#[derive(Debug)]
pub struct Design {
    pub(super) file: DesignFile,
    pub(super) peak: f64,
    pub(super) tables: Vec<Table>,
    /// Parents come before their children.
    pub(super) entities: Vec<Entity>,
    pub(super) fields: Vec<Field>,
    pub(super) patterns: Vec<Pattern>,
}

#[derive(Debug)]
pub(super) struct Table {
    pub name: String,
    pub class: TableClass,
    pub point_in_time_recovery: bool,
    pub backups: u32,
    /// The table's own, then those of its indexes.
    pub layouts: Vec<Layout>,
    /// The type of each key attribute that some entity has.
    pub key_types: IndexMap<String, KeyType>,
}

/// A table or an index: one arrangement of items by key.
#[derive(Debug)]
pub(super) struct Layout {
    pub table: TableId,
    pub index: Option<(String, IndexKind)>,
    /// The attributes of the partition key, then those of the sort key.
    pub key: Vec<String>,
    pub partition_parts: usize,
    pub projection: Projection,
    pub entries: Vec<Entry>,
}

/// One entity's items, as a table or index holds them.
#[derive(Debug)]
pub(super) struct Entry {
    pub entity: EntityId,
    /// A template for each attribute of the layout's key.
    pub key: Vec<Template>,
    /// The share of the items that have the key.
    pub share: f64,
    pub bytes: f64,
    /// Positions among the entity's attributes.
    pub attributes: Vec<usize>,
    /// What those attributes hold.
    pub fields: Fields,
}

#[derive(Debug)]
pub(super) struct Entity {
    pub name: String,
    pub table: TableId,
    pub count: f64,
    /// The most that one parent has.
    pub max: Option<(f64, EntityId)>,
    /// Its parents, and theirs.
    pub ancestors: BTreeSet<EntityId>,
    /// The parent that has at most one.
    pub only_child_of: Option<EntityId>,
    /// The entity with which it is put and deleted.
    pub copy_of: Option<EntityId>,
    /// The entity in whose items it is a list entry.
    pub host: Option<EntityId>,
    pub id: Fields,
    /// Its own fields and its copies, by the names that it gives them.
    pub names: IndexMap<String, FieldId>,
    pub attributes: Vec<Attribute>,
}

/// A fact about an entity. It may be stored in many attributes, of many entities.
#[derive(Debug)]
pub(super) struct Field {
    pub name: String,
    pub owner: EntityId,
    pub kind: Kind,
    pub bytes: f64,
    pub bytes_max: f64,
    /// How many values it takes, in all or within a parent. Without it, no value repeats.
    pub distinct: Option<(f64, Option<EntityId>)>,
    pub share: f64,
}

/// What an item stores under one name.
#[derive(Debug)]
pub(super) struct Attribute {
    pub name: String,
    pub content: Content,
    pub fields: Fields,
    /// The value's usual and largest sizes.
    pub bytes: f64,
    pub bytes_max: f64,
    pub share: f64,
}

#[derive(Debug, PartialEq)]
pub(super) enum Content {
    Value(Template),
    List(EntityId),
}

#[derive(Debug)]
pub(super) struct Pattern {
    pub name: String,
    pub per_second: f64,
    /// The share of the calls that go to the busiest key.
    pub hottest: f64,
    pub action: Action,
}

#[derive(Debug)]
pub(super) enum Action {
    Read(Read),
    Write(Write),
}

#[derive(Clone, Debug)]
pub(super) struct Read {
    pub targets: Vec<Target>,
    pub consistent: bool,
    /// The items or list entries that one call returns.
    pub returned: f64,
}

/// The items of one entity that a read is after.
#[derive(Clone, Debug, Default)]
pub(super) struct Target {
    pub entity: EntityId,
    pub by: Vec<FieldId>,
    pub range: Option<FieldId>,
    pub order: Vec<FieldId>,
    pub limit: Option<f64>,
    /// Without it, whole items.
    pub returns: Option<Fields>,
    /// How many items meet the conditions.
    pub matched: f64,
    /// Whether the read also picks among the entries of a list, which no key can do.
    pub searches_list: bool,
}

#[derive(Debug)]
pub(super) struct Write {
    pub changes: Vec<(EntityId, Change)>,
    /// How many times one call makes the changes.
    pub times: f64,
    pub transaction: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Change {
    Put,
    Delete,
    Update(Fields),
}

impl Design {
    /// The entity's items in their table, or those of its host.
    pub(super) fn item(&self, entity: EntityId) -> (&Layout, &Entry) {
        let layout = &self.tables[self.entities[entity].table].layouts[0];
        let entry = layout.entry(self.entities[entity].host.unwrap_or(entity));
        (layout, entry.expect("every entity has its table's key"))
    }

    pub(super) fn layouts(&self) -> impl Iterator<Item = &Layout> {
        self.tables.iter().flat_map(|table| &table.layouts)
    }

    /// Whether `entity` is `ancestor` or belongs to it, however distantly.
    pub(super) fn descends(&self, entity: EntityId, ancestor: EntityId) -> bool {
        entity == ancestor || self.entities[entity].ancestors.contains(&ancestor)
    }

    pub(super) fn stored(&self, entry: &Entry) -> Stored {
        let items = self.entities[entry.entity].count * entry.share;
        Stored { items, bytes: items * entry.bytes }
    }

    /// The fields that `name` could mean to `entity`: its own, or else its nearest ancestors'.
    pub(super) fn meanings(&self, entity: EntityId, name: &str) -> Fields {
        let lineage = || self.entities[entity].ancestors.iter().copied().chain([entity]);
        let named = |owner: EntityId| {
            let Entity { name: prefix, names, .. } = &self.entities[owner];
            let qualified = || names.get(name.strip_prefix(prefix.as_str())?.strip_prefix('.')?);
            Some((owner, *names.get(name).or_else(qualified)?))
        };
        let found: Vec<_> = lineage().filter_map(named).collect();
        let is_hidden =
            |owner| found.iter().any(|(other, _)| self.entities[*other].ancestors.contains(owner));
        found.iter().filter(|(owner, _)| !is_hidden(owner)).map(|(_, field)| *field).collect()
    }

    /// The shortest name by which `entity` can refer to `field`.
    pub(super) fn label(&self, entity: EntityId, field: FieldId) -> String {
        let Field { name, owner, .. } = &self.fields[field];
        if self.meanings(entity, name) == Fields::from([field]) {
            name.clone()
        } else {
            format!("{}.{name}", self.entities[*owner].name)
        }
    }

    pub(super) fn labels(
        &self,
        entity: EntityId,
        fields: impl IntoIterator<Item = FieldId>,
    ) -> String {
        Vec::from_iter(fields.into_iter().map(|field| self.label(entity, field))).join(", ")
    }

    pub(super) fn spell(&self, entity: EntityId, template: &Template) -> String {
        template.map(|field| self.label(entity, *field)).to_string()
    }

    /// `PK = ACCOUNT#{id}` for each of `templates`, which start a key of `layout`.
    pub(super) fn spell_key(
        &self,
        layout: &Layout,
        entity: EntityId,
        templates: &[Template],
    ) -> String {
        let equal = |(name, template)| format!("{name} = {}", self.spell(entity, template));
        Vec::from_iter(layout.key.iter().zip(templates).map(equal)).join(" AND ")
    }
}

impl Layout {
    pub fn entry(&self, entity: EntityId) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.entity == entity)
    }

    pub fn index_name(&self) -> Option<&str> {
        self.index.as_ref().map(|(name, _)| name.as_str())
    }

    pub fn is(&self, kind: IndexKind) -> bool {
        self.index.as_ref().is_some_and(|(_, ours)| *ours == kind)
    }

    pub fn partition<'a>(&self, entry: &'a Entry) -> &'a [Template] {
        &entry.key[..self.partition_parts]
    }
}

impl Entity {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    /// The average size of its attributes, with their names.
    pub fn bytes(&self) -> f64 {
        self.attributes.iter().map(Attribute::average_bytes).sum()
    }

    pub fn bytes_max(&self) -> f64 {
        self.attributes.iter().map(|stored| stored.name.len() as f64 + stored.bytes_max).sum()
    }

    /// What it adds to a list: a map of its attributes, and the element's own byte.
    pub fn element_bytes(&self, attribute_bytes: f64) -> f64 {
        1.0 + CONTAINER_BYTES as f64 + self.attributes.len() as f64 + attribute_bytes
    }
}

impl Attribute {
    pub fn average_bytes(&self) -> f64 {
        (self.name.len() as f64 + self.bytes) * self.share
    }
}

impl Target {
    /// Every field that decides which items are returned, or their order.
    pub fn conditions(&self) -> impl Iterator<Item = FieldId> {
        self.by.iter().chain(&self.range).chain(&self.order).copied()
    }

    pub fn wanted(&self) -> f64 {
        self.limit.map_or(self.matched, |limit| limit.min(self.matched))
    }
}

pub(super) fn fields_of(templates: &[Template]) -> Fields {
    templates.iter().flat_map(Template::values).copied().collect()
}
