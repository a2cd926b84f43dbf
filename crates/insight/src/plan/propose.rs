//! An index for a read that nothing serves well. It is priced by planning the design with it.

use indexmap::IndexMap;
use serde::Serialize;

use super::design::{Content, Design, FieldId, Read, Target, Template, fields_of};
use super::file::{DesignFile, IndexSpec, Kind, Names, TableSpec};
use super::report::Traffic;
use super::step::{has_scan, total_units};
use crate::Part;
use crate::prices::{Prices, Units};
use crate::text::unused_name;

#[derive(Clone, Debug, Serialize)]
pub struct Proposal {
    pub index: String,
    /// The index's section of the plan file.
    pub toml: String,
    /// The templates to add to each entity's `keys`, if the index needs new attributes.
    pub keys: IndexMap<String, IndexMap<String, String>>,
    /// What one call of the pattern would then take.
    #[serde(flatten)]
    pub units: Units,
    /// What the whole design would save, after the index's writes and storage.
    pub monthly_saving_dollars: f64,
}

struct Candidate {
    spec: IndexSpec,
    keys: IndexMap<String, IndexMap<String, String>>,
}

impl Design {
    /// An index for `read`, a read of the pattern at `position`, or why there is none.
    pub(super) fn propose(
        &self,
        traffic: &Traffic,
        position: usize,
        read: &Read,
        prices: &Prices,
    ) -> Result<Proposal, &'static str> {
        const NONE: &str = "No one index would serve it better.";
        let first = read.targets.first().ok_or(NONE)?;
        if read.targets.iter().any(|target| target.searches_list) {
            return Err("An index cannot look inside a list; store its entries as items.");
        }
        let table = self.entities[first.entity].table;
        let (layout, item) = self.item(first.entity);
        let partition = fields_of(layout.partition(item));
        if read.consistent && !partition.iter().all(|field| first.by.contains(field)) {
            return Err("A global index would serve it, if it did not have to be consistent.");
        }
        let index = self.index_name(first);
        let in_table = |target: &&Target| self.entities[target.entity].table == table;
        let targets = Vec::from_iter(read.targets.iter().filter(in_table));
        let candidates = if read.consistent {
            vec![self.templated(&index, &targets, true)]
        } else {
            let direct = self.direct(&targets);
            direct.into_iter().chain([self.templated(&index, &targets, false)]).collect()
        };
        let table = &self.tables[table].name;
        let trial = |candidate| Some((self.trial(table, &index, &candidate, read)?, candidate));
        let (design, Candidate { spec, keys }) =
            candidates.into_iter().find_map(trial).ok_or(NONE)?;
        let indexed = design.traffic();
        let section = TableSpec { index: [(index.clone(), spec)].into(), ..TableSpec::default() };
        let section = DesignFile { table: [(table.clone(), section)].into(), ..Default::default() };
        Ok(Proposal {
            index,
            toml: section.to_toml(),
            keys,
            units: total_units(&indexed[position].1.steps),
            monthly_saving_dollars: self.bill(traffic, prices).total()
                - design.bill(&indexed, prices).total(),
        })
    }

    /// The design with the candidate, if DynamoDB allows the index and it helps `read`.
    fn trial(&self, table: &str, index: &str, candidate: &Candidate, read: &Read) -> Option<Self> {
        let mut file = self.file.clone();
        file.table[table].index.insert(index.to_owned(), candidate.spec.clone());
        for (entity, added) in &candidate.keys {
            file.entity[entity].keys.extend(added.clone());
        }
        // Only keys were added, so the entities and fields of `read` keep their numbers.
        let design = Self::resolve(file).ok()?;
        let (before, after) = (self.serve_read(read), design.serve_read(read));
        let is_cheaper = total_units(&after).read < total_units(&before).read;
        (!has_scan(&after) && (is_cheaper || has_scan(&before))).then_some(design)
    }

    /// `EmployeeByPayGrade`, or that with a number if it is taken.
    fn index_name(&self, target: &Target) -> String {
        const LENGTH_MAX: usize = 200;
        let entity = &self.entities[target.entity];
        let fields = Vec::from_iter(target.conditions().map(|field| &*self.fields[field].name));
        let lead = if fields.is_empty() { ["All", &entity.name] } else { [&entity.name, "By"] };
        let mut base = String::new();
        let words = lead.into_iter().chain(fields);
        for word in words.flat_map(|name| name.split(|c: char| !c.is_ascii_alphanumeric())) {
            let (initial, rest) = word.split_at(word.len().min(1));
            base += &(initial.to_ascii_uppercase() + rest);
        }
        base.truncate(LENGTH_MAX);
        let layouts = &self.tables[entity.table].layouts;
        unused_name(&base, "", |name| {
            name.len() < 3 || layouts.iter().any(|layout| layout.index_name() == Some(name))
        })
    }

    /// An index on attributes that the items already have, which DynamoDB fills by itself.
    fn direct(&self, targets: &[&Target]) -> Option<Candidate> {
        let [target] = targets else { return None };
        let names = |fields: &[FieldId]| {
            let stored = fields.iter().map(|field| self.plain_attribute(target, *field));
            stored.collect::<Option<_>>().map(Names)
        };
        let spec = IndexSpec {
            local: false,
            partition_key: names(&target.by)?,
            sort_key: names(&sort_fields(target))?,
            include: self.projection(targets),
        };
        // Another entity with attributes of the same names would swell the index.
        let table = self.entities[target.entity].table;
        let others = self.tables[table].layouts[0].entries.iter().filter(|item| {
            let mut key = spec.partition_key.iter().chain(spec.sort_key.iter());
            key.all(|name| self.entities[item.entity].attribute(name).is_some())
        });
        (others.count() == 1).then(|| Candidate { spec, keys: IndexMap::new() })
    }

    fn plain_attribute(&self, target: &Target, field: FieldId) -> Option<String> {
        let plain = Content::Value(Template::of(field));
        let mut attributes = self.entities[target.entity].attributes.iter();
        attributes.find(|stored| stored.content == plain).map(|stored| stored.name.clone())
    }

    /// An index on new key attributes, which only the targets are given.
    fn templated(&self, index: &str, targets: &[&Target], local: bool) -> Candidate {
        let (partition_key, sort_key) = (format!("{index}PK"), format!("{index}SK"));
        let is_sorted = local || targets.iter().any(|target| !sort_fields(target).is_empty());
        let prefix = |target: &Target| self.entities[target.entity].name.to_uppercase();
        let mut keys = IndexMap::new();
        for target in targets {
            let spell = |prefix: String, fields: &[FieldId]| {
                let values =
                    fields.iter().flat_map(|at| [Part::Text("#".into()), Part::Value(*at)]);
                self.spell(target.entity, &[Part::Text(prefix)].into_iter().chain(values).collect())
            };
            let mut added = IndexMap::new();
            let mut sort = sort_fields(target);
            if local {
                let (layout, item) = self.item(target.entity);
                let partition = fields_of(layout.partition(item));
                sort.splice(..0, target.by.iter().copied().filter(|at| !partition.contains(at)));
            } else {
                added.insert(partition_key.clone(), spell(prefix(targets[0]), &target.by));
            }
            if is_sorted {
                let template = match (targets, sort.as_slice()) {
                    // Inside text, a number would no longer sort as one.
                    ([_], &[field]) if self.fields[field].kind == Kind::Number => {
                        self.spell(target.entity, &Template::of(field))
                    }
                    _ => spell(prefix(target), &sort),
                };
                added.insert(sort_key.clone(), template);
            }
            keys.insert(self.entities[target.entity].name.clone(), added);
        }
        let spec = IndexSpec {
            local,
            partition_key: Names(Vec::from_iter((!local).then_some(partition_key))),
            sort_key: Names(Vec::from_iter(is_sorted.then_some(sort_key))),
            include: self.projection(targets),
        };
        Candidate { spec, keys }
    }

    /// The attributes that the targets return and that no key would hold, unless they return all.
    fn projection(&self, targets: &[&Target]) -> Option<Names> {
        let mut names = indexmap::IndexSet::new();
        for target in targets {
            let in_keys =
                &fields_of(&self.item(target.entity).1.key) | &target.conditions().collect();
            let rest = target.returns.as_ref()? - &in_keys;
            let attributes = self.entities[target.entity].attributes.iter();
            let plain = |field: &FieldId| self.plain_attribute(target, *field);
            for field in &rest {
                let holder = || attributes.clone().find(|stored| stored.fields.contains(field));
                names.extend(plain(field).or_else(|| Some(holder()?.name.clone())));
            }
        }
        let fits = names.len() <= statordb_model::limits::INDEX_PROJECTED_ATTRIBUTES_MAX;
        fits.then(|| Names(names.into_iter().collect()))
    }
}

/// The range's field, then those of the order.
fn sort_fields(target: &Target) -> Vec<FieldId> {
    let order = target.order.iter().filter(|field| target.range != Some(**field));
    target.range.iter().chain(order).filter(|field| !target.by.contains(field)).copied().collect()
}
