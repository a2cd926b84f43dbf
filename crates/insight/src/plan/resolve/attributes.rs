//! What an entity's items store: its own fields, copies of its parents', keys and lists.

use statordb_model::CONTAINER_BYTES;

use super::{ATTRIBUTES_MAX, at_most};
use crate::plan::design::{Attribute, Content, Design, EntityId, Field, Fields, Template};
use crate::plan::file::{AttributeDetails, EntitySpec, Kind};
use crate::source::{Fault, Path};
use crate::{KeyTemplate, Part};

impl Design {
    pub(super) fn add_attributes(
        &mut self,
        id: EntityId,
        spec: &EntitySpec,
        at: &Path,
    ) -> Result<(), Fault> {
        let all = spec.attributes.keys().chain(spec.copies.iter()).chain(spec.keys.keys());
        at_most(ATTRIBUTES_MAX, "attributes", all, &at.join("attributes"))?;
        // Copies come first, while a name can only mean a parent's field.
        for copy in spec.copies.iter() {
            let (source, alias) = copy.split_once(" as ").unzip();
            let at = at.join("copies");
            let field = self.field_named(id, source.unwrap_or(copy).trim(), &at)?;
            let name = alias.map_or(self.fields[field].name.as_str(), str::trim).to_owned();
            if spec.attributes.contains_key(&name) || self.entities[id].names.contains_key(&name) {
                return Err(at.fault(format!("`{name}` is taken; write \"{copy} as otherName\"")));
            }
            self.store(id, &name, Template::of(field));
            self.entities[id].names.insert(name, field);
        }
        for (name, details) in &spec.attributes {
            let field = self.fields.len();
            self.fields.push(self.field(
                id,
                name,
                &details.0,
                &at.join("attributes").join(name),
            )?);
            self.entities[id].names.insert(name.clone(), field);
            if details.0.stored != Some(false) {
                self.store(id, name, Template::of(field));
            }
        }
        for (name, text) in &spec.keys {
            let at = at.join("keys").join(name);
            let template = text.parse::<KeyTemplate>().map_err(|problem| at.fault(problem))?;
            self.store(id, name, template.try_map(|name| self.field_named(id, name, &at))?);
        }
        let entity = &self.entities[id];
        let is_held = |field| entity.attributes.iter().any(|stored| stored.fields.contains(field));
        match entity.names.iter().find(|(_, field)| !is_held(field)) {
            Some((name, _)) => Err(at
                .join("attributes")
                .join(name)
                .fault(format!("`{name}` is neither stored under its own name nor part of a key"))),
            None => Ok(()),
        }
    }

    fn field(
        &self,
        owner: EntityId,
        name: &str,
        details: &AttributeDetails,
        at: &Path,
    ) -> Result<Field, Fault> {
        let (usual_bytes, usual_values) = match details.kind {
            Kind::String | Kind::Binary => (None, None),
            Kind::Number => (Some(5), None),
            Kind::Boolean => (Some(1), Some(2.0)),
            Kind::Uuid => (Some(36), None),
            Kind::Date => (Some(10), Some(3650.0)),
            Kind::Timestamp => (Some(24), None),
        };
        let bytes = details.size.map(|size| size.0).or(usual_bytes);
        let bytes = bytes.ok_or_else(|| at.fault(format!("`{name}` needs a `size`")))?;
        let bytes_max = details.max.map_or(bytes, |size| size.0);
        if bytes_max < bytes {
            return Err(at.fault("`max` is less than `size`"));
        }
        if name.is_empty() {
            return Err(at.fault("an attribute needs a name"));
        }
        let distinct = match &details.distinct {
            None => usual_values.map(|values| (values, None)),
            Some(count) => {
                let parent = count.per.as_ref().map(|name| self.ancestor_named(owner, name, at));
                Some((count.amount, parent.transpose()?))
            }
        };
        Ok(Field {
            name: name.to_owned(),
            owner,
            kind: details.kind,
            bytes: bytes as f64,
            bytes_max: bytes_max as f64,
            distinct,
            share: details.present.map_or(1.0, |share| share.0),
        })
    }

    /// Replaces an attribute of the same name, so that a key `id` can be `USER#{id}`.
    fn store(&mut self, id: EntityId, name: &str, template: Template) {
        let fields = Fields::from_iter(template.values().copied());
        let attribute = Attribute {
            name: name.to_owned(),
            bytes: self.template_bytes(&template, |field| field.bytes),
            bytes_max: self.template_bytes(&template, |field| field.bytes_max),
            share: self.share_with(&fields),
            content: Content::Value(template),
            fields,
        };
        self.entities[id].attributes.retain(|other| other.name != name);
        self.entities[id].attributes.push(attribute);
    }

    fn template_bytes(&self, template: &Template, size: fn(&Field) -> f64) -> f64 {
        let is_text = template.lone_value().is_none();
        let part_bytes = |part: &Part<usize>| match part {
            Part::Text(text) => text.len() as f64,
            Part::Value(field) => match &self.fields[*field] {
                // A stored number has one byte, and one more for each two digits.
                field if is_text && field.kind == Kind::Number => {
                    (size(field) - 1.0).max(1.0) * 2.0
                }
                field if is_text && field.kind == Kind::Boolean => "false".len() as f64,
                field => size(field),
            },
        };
        template.parts().iter().map(part_bytes).sum()
    }

    pub(super) fn add_list(
        &mut self,
        host: EntityId,
        name: &str,
        element: EntityId,
        at: &Path,
    ) -> Result<(), Fault> {
        let (holder, entry) = (&self.entities[host], &self.entities[element]);
        if name.is_empty() || holder.attribute(name).is_some() {
            let message = format!("name a new attribute for the list: \"{}.list\"", holder.name);
            return Err(at.fault(message));
        }
        let length = entry.count / holder.count;
        let length_max = entry.max.map_or(length, |(most, _)| most);
        let attribute = Attribute {
            name: name.to_owned(),
            content: Content::List(element),
            fields: entry.attributes.iter().flat_map(|stored| &stored.fields).copied().collect(),
            bytes: CONTAINER_BYTES as f64 + length * entry.element_bytes(entry.bytes()),
            bytes_max: CONTAINER_BYTES as f64 + length_max * entry.element_bytes(entry.bytes_max()),
            share: 1.0,
        };
        self.entities[host].attributes.push(attribute);
        Ok(())
    }
}
