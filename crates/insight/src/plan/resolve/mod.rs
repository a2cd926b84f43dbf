//! From a plan file to a design, refusing what makes no sense or what DynamoDB would refuse.

mod attributes;
mod entities;
mod patterns;
mod tables;

use super::design::{Design, EntityId, FieldId};
use super::file::DesignFile;
use crate::source::{Fault, Mistake, Path, Source};

// Entities are compared in pairs, and each pattern with each entity, so their numbers are bounded.
pub(super) const ENTITIES_MAX: usize = 100;
const PATTERNS_MAX: usize = 500;
const ATTRIBUTES_MAX: usize = 500;
const PEAK_MAX: f64 = 1e6;

impl Design {
    /// Reads the bytes of a plan file.
    pub fn parse(file: &[u8]) -> Result<Self, Mistake> {
        let source = Source::decode(file)?;
        Self::resolve(source.parse()?).map_err(|fault| source.locate(fault))
    }

    pub(super) fn resolve(file: DesignFile) -> Result<Self, Fault> {
        check_outline(&file)?;
        let mut design = Self {
            file: DesignFile::default(),
            peak: file.peak.unwrap_or(1.0),
            tables: Vec::new(),
            entities: Vec::new(),
            fields: Vec::new(),
            patterns: Vec::new(),
        };
        for (name, spec) in &file.table {
            design.add_table(name, spec)?;
        }
        design.add_entities(&file)?;
        design.place_entities(&file)?;
        for (name, spec) in &file.pattern {
            design.add_pattern(name, spec)?;
        }
        Ok(Self { file, ..design })
    }

    fn entity_named(&self, name: &str, at: &Path) -> Result<EntityId, Fault> {
        let names = || self.entities.iter().map(|entity| entity.name.as_str());
        names().position(|other| other == name).ok_or_else(|| unknown("entity", name, names(), at))
    }

    /// The field that `name` means to `entity`, if it means any.
    fn find_field(
        &self,
        entity: EntityId,
        name: &str,
        at: &Path,
    ) -> Result<Option<FieldId>, Fault> {
        let meanings = self.meanings(entity, name);
        if meanings.len() > 1 {
            let choices = self.labels(entity, meanings);
            return Err(at.fault(format!("`{name}` is ambiguous; write one of {choices}")));
        }
        Ok(meanings.first().copied())
    }

    fn field_named(&self, entity: EntityId, name: &str, at: &Path) -> Result<FieldId, Fault> {
        self.find_field(entity, name, at)?.ok_or_else(|| self.no_such_field(entity, name, at))
    }

    fn no_such_field(&self, entity: EntityId, name: &str, at: &Path) -> Fault {
        let fields = self.fields.iter().filter(|field| self.descends(entity, field.owner));
        let what = format!("attribute of {} or its parents named", self.entities[entity].name);
        unknown(&what, name, fields.map(|field| field.name.as_str()), at)
    }
}

fn check_outline(file: &DesignFile) -> Result<(), Fault> {
    let top = Path::default();
    if file.table.is_empty() {
        return Err(top.fault("a plan needs a table, such as [table.Shop]"));
    }
    if file.entity.is_empty() {
        return Err(top.fault("a plan needs an entity, such as [entity.Customer]"));
    }
    if !(1.0..=PEAK_MAX).contains(&file.peak.unwrap_or(1.0)) {
        return Err(top.join("peak").fault("`peak` must be from 1 to a million"));
    }
    at_most(ENTITIES_MAX, "tables", file.table.keys(), &top.join("table"))?;
    at_most(ENTITIES_MAX, "entities", file.entity.keys(), &top.join("entity"))?;
    at_most(PATTERNS_MAX, "patterns", file.pattern.keys(), &top.join("pattern"))
}

/// Blames the first of `names` that is one too many.
fn at_most<'a>(
    limit: usize,
    what: &str,
    names: impl IntoIterator<Item = &'a String>,
    at: &Path,
) -> Result<(), Fault> {
    match names.into_iter().nth(limit) {
        Some(name) => Err(at.join(name).fault(format!("too many {what}: the most is {limit}"))),
        None => Ok(()),
    }
}

fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>, at: &Path) -> Fault {
    const LISTED_MAX: usize = 20;
    let known = Vec::from_iter(known.take(LISTED_MAX)).join(", ");
    let hint = if known.is_empty() { known } else { format!("; try one of {known}") };
    at.fault(format!("there is no {what} `{name}`{hint}"))
}

/// Refuses the first of `keys` that is given.
fn refuse(keys: &[(&str, bool)], reason: &str, at: &Path) -> Result<(), Fault> {
    match keys.iter().find(|(_, given)| *given) {
        Some((key, _)) => Err(at.join(key).fault(format!("`{key}` {reason}"))),
        None => Ok(()),
    }
}
