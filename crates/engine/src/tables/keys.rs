//! `AttributeDefinitions` and `KeySchema`.

use std::fmt::Display;

use serde::Deserialize;
use statordb_model::key::{KeyAttribute, KeyLayout, Space};
use statordb_model::{Error, Result, wire_enum};

use crate::constraints::Constraints;

pub(crate) const ATTRIBUTE_NAME_LENGTHS: std::ops::RangeInclusive<usize> = 1..=255;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct AttributeDefinition {
    attribute_name: Option<String>,
    attribute_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct KeySchemaElement {
    attribute_name: Option<String>,
    key_type: Option<String>,
}

wire_enum! {
    pub(crate) enum Role {
        Hash = "HASH",
        Range = "RANGE",
    }
}

pub(crate) fn check_definitions(
    definitions: Vec<AttributeDefinition>,
    constraints: &mut Constraints,
) -> Vec<KeyAttribute> {
    let check = |(definition, position): (AttributeDefinition, usize)| {
        let path = format_args!("attributeDefinitions.{position}.member");
        KeyAttribute {
            name: constraints.text(
                format_args!("{path}.attributeName"),
                definition.attribute_name,
                ATTRIBUTE_NAME_LENGTHS,
            ),
            key_type: constraints.required_choice(
                format_args!("{path}.attributeType"),
                definition.attribute_type.as_deref(),
            ),
        }
    };
    definitions.into_iter().zip(1..).map(check).collect()
}

pub(crate) fn check_distinct(definitions: &[KeyAttribute]) -> Result<()> {
    let mut names: Vec<_> = definitions.iter().map(|definition| &definition.name).collect();
    names.sort_unstable();
    match names.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(Error::invalid_parameter(format_args!(
            "Duplicate AttributeName in AttributeDefinitions: {}",
            pair[0]
        ))),
        None => Ok(()),
    }
}

/// A key schema whose members meet their constraints.
pub(crate) struct KeySchema {
    elements: Vec<(String, Role)>,
    /// On each side of the key.
    parts_max: usize,
}

impl KeySchema {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.elements.iter().map(|(name, _)| name.as_str())
    }

    pub fn check(
        member: impl Display,
        elements: Option<Vec<KeySchemaElement>>,
        parts_max: usize,
        constraints: &mut Constraints,
    ) -> Self {
        if let Some(elements) = &elements {
            let quote = |element: &KeySchemaElement| {
                let [name, role] = [&element.attribute_name, &element.key_type]
                    .map(|text| text.as_deref().unwrap_or("null"));
                format!("KeySchemaElement(attributeName={name}, keyType={role})")
            };
            let quoted = format!("[{}]", Vec::from_iter(elements.iter().map(quote)).join(", "));
            constraints.length(&member, quoted, elements.len(), 1..=2 * parts_max);
        }
        let elements = constraints.required(&member, elements);
        let check = |(element, position): (KeySchemaElement, usize)| {
            let path = format_args!("{member}.{position}.member");
            let name = constraints.text(
                format_args!("{path}.attributeName"),
                element.attribute_name,
                ATTRIBUTE_NAME_LENGTHS,
            );
            (
                name,
                constraints
                    .required_choice(format_args!("{path}.keyType"), element.key_type.as_deref()),
            )
        };
        Self {
            elements: elements.into_iter().zip(1..=2 * parts_max).map(check).collect(),
            parts_max,
        }
    }

    pub fn len(&self) -> usize {
        self.elements.len()
    }

    /// The layout of the keys. An index's is completed by the key of its `table`.
    pub fn layout(
        &self,
        definitions: &[KeyAttribute],
        table: Option<&KeyLayout>,
        space: Space,
    ) -> Result<KeyLayout> {
        let partition_parts = self.check_shape()?;
        let find = |(name, _): &(String, Role)| {
            definitions.iter().find(|definition| definition.name == *name).cloned()
        };
        let mut partition = self.elements.iter().map(find).collect::<Option<Vec<_>>>().ok_or_else(|| {
            let keys: Vec<_> = self.elements.iter().map(|(name, _)| name.as_str()).collect();
            let defined: Vec<_> = definitions.iter().map(|definition| definition.name.as_str()).collect();
            Error::invalid_parameter(format_args!(
                "Some index key attributes are not defined in AttributeDefinitions. Keys: [{}], AttributeDefinitions: [{}]",
                keys.join(", "),
                defined.join(", ")
            ))
        })?;
        let sort = partition.split_off(partition_parts);
        let mut layout = KeyLayout { space, partition, sort, tiebreak: Vec::new() };
        let table_key = table.into_iter().flat_map(KeyLayout::declared);
        layout.tiebreak =
            table_key.filter(|attribute| !layout.declares(&attribute.name)).cloned().collect();
        Ok(layout)
    }

    /// Gives the number of HASH elements.
    fn check_shape(&self) -> Result<usize> {
        let hashes = self.elements.iter().take_while(|(_, role)| *role == Role::Hash).count();
        let ranges = &self.elements[hashes..];
        let repeats =
            |at: usize| self.elements[..at].iter().any(|(name, _)| *name == self.elements[at].0);
        let fault = if hashes == 0 {
            "The first KeySchemaElement is not a HASH key type".to_owned()
        } else if self.parts_max == 1 && hashes > 1 {
            "The second KeySchemaElement is not a RANGE key type".to_owned()
        } else if ranges.iter().any(|(_, role)| *role == Role::Hash) {
            "All HASH key attributes must precede RANGE key attributes".to_owned()
        } else if hashes.max(ranges.len()) > self.parts_max {
            format!("A key can have at most {0} HASH and {0} RANGE attributes", self.parts_max)
        } else if (0..self.len()).any(repeats) {
            "Both the Hash Key and the Range Key element in the KeySchema have the same name"
                .to_owned()
        } else {
            return Ok(hashes);
        };
        Err(Error::validation(format!("Invalid KeySchema: {fault}")))
    }
}
