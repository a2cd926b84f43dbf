//! Drafts a plan file from a usage record: an entity for each kind of key, and a pattern for each
//! kind of request.

mod patterns;

use indexmap::IndexMap;
use statordb_model::ValueType;
use statordb_model::schema::{Projection, TableClass};

use super::Design;
use super::file::{
    AttributeDetails, AttributeSpec, Class, DesignFile, EntitySpec, IndexSpec, Kind, Names,
    PatternSpec, TableSpec,
};
use super::resolve::ENTITIES_MAX;
use crate::Scale;
use crate::quantity::{Count, Rate, Share, Size};
use crate::text::{printable, unused_name};
use crate::usage::{Attribute, Entity, TableRecord, Usage};
use patterns::pattern_spec;

const PATTERNS_MAX: usize = 200;
const HEADER: &str = "\
# A draft from traffic. Counts and sizes are those of the items that were seen, and rates are shares
# of one total. Make them production's, and give the entities and their key values better names.
";

/// An entity of the draft.
struct Drafted<'a> {
    name: String,
    entity: &'a Entity,
    /// For each attribute of the table's key, the fields that its template holds.
    key_fields: Vec<Vec<String>>,
}

/// The text of a plan file. What a plan cannot express is listed in its comments.
pub fn draft(usage: &Usage, scale: &Scale) -> Result<String, String> {
    let mut file =
        DesignFile { peak: Some(scale.peak).filter(|peak| *peak > 1.0), ..DesignFile::default() };
    let (mut patterns, mut left_out) = (Vec::new(), Vec::new());
    for table in usage.tables.iter().filter(|table| !table.patterns.is_empty()) {
        let entities = add_table(&mut file, table, scale);
        for pattern in table.patterns.iter().filter(|pattern| pattern.totals.calls > 0.0) {
            let rate =
                scale.requests_per_second * pattern.totals.calls / usage.requests.max(1) as f64;
            let name = format!("{}: {}", table.name, pattern.shape);
            match pattern_spec(table, pattern, &entities) {
                Some(spec) => patterns
                    .push((name, PatternSpec { rate: Some(Rate(significant(rate))), ..spec })),
                None => left_out.push(name),
            }
        }
    }
    if file.entity.is_empty() {
        return Err(
            "no items have been read or written, so there is nothing to draft from".to_owned()
        );
    }
    let is_valid = |file: &DesignFile| Design::parse(file.to_toml().as_bytes()).is_ok();
    let entities_only = file.clone();
    for (name, spec) in patterns {
        let alone = || DesignFile {
            pattern: [(name.clone(), spec.clone())].into(),
            ..entities_only.clone()
        };
        match file.pattern.len() < PATTERNS_MAX && is_valid(&alone()) {
            true => drop(file.pattern.insert(name, spec)),
            false => left_out.push(name),
        }
    }
    let notes =
        left_out.iter().map(|name| format!("# Left out: {}\n", printable(name).replace('\n', " ")));
    Ok(format!("{HEADER}{}\n{}", String::from_iter(notes), file.to_toml()))
}

fn add_table<'a>(file: &mut DesignFile, table: &'a TableRecord, scale: &Scale) -> Vec<Drafted<'a>> {
    let name = table.name.replace('*', "x");
    let sample = &table.profile().entities;
    let sampled: f64 = sample.iter().map(|entity| entity.items.count).sum();
    let stored = Some(table.stored(None).items).filter(|items| *items > 0.0);
    let growth = scale.items(table).or(stored).map_or(1.0, |items| items / sampled);
    let mut drafted = Vec::new();
    for entity in sample.iter().take(ENTITIES_MAX.saturating_sub(file.entity.len())) {
        let (spec, key_fields) = entity_spec(table, entity, growth);
        let base = entity_name(&name, &entity.templates);
        let unused = unused_name(&base, "", |name| file.entity.contains_key(name));
        file.entity.insert(unused.clone(), EntitySpec { table: Some(name.clone()), ..spec });
        drafted.push(Drafted { name: unused, entity, key_fields });
    }
    if !drafted.is_empty() {
        file.table.insert(name, table_spec(table));
    }
    drafted
}

fn table_spec(table: &TableRecord) -> TableSpec {
    let schema = &table.schema;
    let names = |keys: &[statordb_model::key::KeyAttribute]| {
        Names(keys.iter().map(|key| key.name.clone()).collect())
    };
    let entities = &table.profile().entities;
    let is_held =
        |name: &String| entities.iter().any(|entity| entity.items.attributes.contains_key(name));
    let filled = schema.indexes.iter().filter(|index| {
        entities
            .iter()
            .any(|entity| entity.items.share_with(index.key.declared().map(|key| &*key.name)) > 0.0)
    });
    let indexes = filled.map(|index| {
        let included = || {
            Names(
                index.projection.included().iter().filter(|name| is_held(name)).cloned().collect(),
            )
        };
        let spec = IndexSpec {
            local: !index.is_global(),
            partition_key: if index.is_global() {
                names(&index.key.partition)
            } else {
                Names::default()
            },
            sort_key: names(&index.key.sort),
            include: (index.projection != Projection::All).then(included),
        };
        (index.name.clone(), spec)
    });
    TableSpec {
        partition_key: schema.key.partition.first().map(|key| key.name.clone()),
        sort_key: schema.key.sort.first().map(|key| key.name.clone()),
        class: if schema.class == TableClass::Standard {
            Class::Standard
        } else {
            Class::InfrequentAccess
        },
        point_in_time_recovery: schema.point_in_time_recovery,
        backups: 0,
        index: indexes.collect(),
    }
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

/// `AccountAnimal` for `ACCOUNT#*` and `ANIMAL#*`.
fn entity_name(table: &str, templates: &[String]) -> String {
    let mut parts = indexmap::IndexSet::<_>::from_iter(
        templates.iter().flat_map(|one| words(one)).map(str::to_lowercase),
    );
    if parts.is_empty() {
        parts.extend(words(table).map(str::to_lowercase).chain(["item".to_owned()]));
    }
    parts.iter().map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn entity_spec(
    table: &TableRecord,
    entity: &Entity,
    growth: f64,
) -> (EntitySpec, Vec<Vec<String>>) {
    let items = &entity.items;
    let mut attributes = IndexMap::from_iter(items.attributes.iter().map(|(name, attribute)| {
        let is_partition = table.schema.key.partition.iter().any(|key| key.name == *name);
        (name.clone(), AttributeSpec(details(name, attribute, items.count, growth, is_partition)))
    }));
    let (mut keys, mut key_fields) = (IndexMap::new(), Vec::new());
    for (key, template) in table.schema.key.declared().zip(&entity.templates) {
        let Some(AttributeSpec(whole)) =
            attributes.get(&key.name).filter(|_| template != "*").cloned()
        else {
            key_fields.push(vec![key.name.clone()]);
            continue;
        };
        attributes.shift_remove(&key.name);
        let pieces = Vec::from_iter(template.split('*'));
        let value_bytes =
            whole.size.map_or(0, |size| size.0).saturating_sub(pieces.concat().len() as u64);
        let (mut text, mut fields) = (pieces[0].to_owned(), Vec::new());
        for [before, after] in pieces.array_windows() {
            let mut field =
                format!("{}Id", words(before).next_back().unwrap_or("item").to_lowercase());
            while attributes.contains_key(&field) {
                field.push('_');
            }
            let size = Some(Size(value_bytes.div_ceil(pieces.len() as u64 - 1).max(1)));
            let distinct =
                whole.distinct.clone().filter(|_| key_fields.is_empty() && fields.is_empty());
            let details = AttributeDetails {
                size,
                distinct,
                stored: Some(false),
                ..AttributeDetails::default()
            };
            attributes.insert(field.clone(), AttributeSpec(details));
            text += &format!("{{{field}}}{after}");
            fields.push(field);
        }
        keys.insert(key.name.clone(), text);
        key_fields.push(fields);
    }
    let count = Some(Count { amount: (items.count * growth).round().max(1.0), per: None });
    (EntitySpec { count, keys, attributes, ..EntitySpec::default() }, key_fields)
}

/// More items bring more partitions, but no more statuses or grades.
fn details(
    name: &str,
    attribute: &Attribute,
    items: f64,
    growth: f64,
    is_partition: bool,
) -> AttributeDetails {
    let values = attribute.values.count();
    // Past the few that are counted exactly, an estimate this near the count means all differ.
    let repeats = values < attribute.count && (values <= 32.0 || values < attribute.count * 0.6);
    let amount = (values * if is_partition { growth } else { 1.0 }).round().max(1.0);
    AttributeDetails {
        kind: match attribute.value_type {
            ValueType::Number => Kind::Number,
            ValueType::Binary => Kind::Binary,
            _ => Kind::String,
        },
        size: Some(Size(
            (attribute.bytes / attribute.count - name.len() as f64).round().max(1.0) as u64
        )),
        distinct: repeats.then_some(Count { amount, per: None }),
        present: (attribute.count < items).then(|| Share(significant(attribute.count / items))),
        ..AttributeDetails::default()
    }
}

/// To three digits, which is more than a sample can support.
fn significant(amount: f64) -> f64 {
    format!("{amount:.2e}").parse().unwrap_or(amount)
}
