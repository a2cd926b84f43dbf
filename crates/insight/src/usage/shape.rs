//! What the requests of one access pattern have in common.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use statordb_model::key::KeyType;

/// What a request does to a table, whichever operation carries it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum Action {
    #[default]
    Get,
    Query,
    Scan,
    Put,
    Update,
    Delete,
    Check,
    ReadStream,
    SearchVectors,
}

impl Action {
    pub fn writes(self) -> bool {
        matches!(self, Self::Put | Self::Update | Self::Delete | Self::Check)
    }

    pub fn is_paged(self) -> bool {
        matches!(self, Self::Query | Self::Scan)
    }
}

/// Expressions are spelt with real names, and with `?` for each value.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shape {
    pub operation: String,
    pub action: Action,
    pub index: Option<String>,
    /// The partition key first.
    pub key: Vec<KeyTerm>,
    /// The filter of a read, or the condition of a write.
    pub condition: Option<String>,
    pub update: Option<String>,
    pub projection: Option<String>,
    pub counts_only: bool,
    pub consistent: bool,
    pub backward: bool,
    pub limited: bool,
    /// Stands for every shape of its operation that the meter had no room for.
    pub assorted: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct KeyTerm {
    pub attribute: String,
    pub in_partition: bool,
    pub test: Test,
    /// Such as `user#invoice#*`.
    pub template: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Test {
    Equal,
    /// `IN`, or equalities joined by `OR`.
    OneOf,
    Below,
    Above,
    Between,
    BeginsWith,
    Contains,
    Other,
}

impl Test {
    /// Whether the outcome depends on how values sort.
    pub fn is_range(self) -> bool {
        matches!(self, Self::Below | Self::Above | Self::Between)
    }
}

/// One of the conditions that a key condition or a filter joins with `AND`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    /// The top-level attributes that it tests.
    pub attributes: Vec<String>,
    pub test: Test,
    /// Present if a key condition could make the test, with a key of this type.
    pub key_type: Option<KeyType>,
    pub is_in_key: bool,
    pub text: String,
    /// With the values of the first call.
    pub example: Expression,
}

/// An expression as a request states it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Expression {
    pub text: String,
    pub names: BTreeMap<String, String>,
    pub values: BTreeMap<String, serde_json::Value>,
}

impl Shape {
    /// The operation, and what it does if its name does not say: `BatchWriteItem Put`.
    fn verb(&self) -> String {
        let action = format!("{:?}", self.action);
        let is_item_action = !matches!(self.action, Action::ReadStream | Action::SearchVectors);
        match is_item_action && !self.operation.contains(&action) {
            true => format!("{} {action}", self.operation),
            false => self.operation.clone(),
        }
    }

    /// The description, with a line for the request and one for each of its expressions.
    pub fn lines(&self) -> Vec<String> {
        let mut head = self.verb();
        head.extend(self.index.iter().map(|index| format!(" on {index}")));
        if !self.key.is_empty() {
            head += &format!(
                ": {}",
                Vec::from_iter(self.key.iter().map(KeyTerm::to_string)).join(", ")
            );
        }
        let flags = [
            (self.assorted, "other shapes"),
            (self.consistent, "consistent"),
            (self.backward, "backward"),
            (self.limited, "with a limit"),
            (self.counts_only, "count only"),
        ];
        let flags = Vec::from_iter(flags.iter().filter(|(set, _)| *set).map(|(_, flag)| *flag));
        let word = if self.action.writes() { "if" } else { "filter" };
        let lines = [
            Some(head),
            self.update.clone(),
            self.condition.as_ref().map(|condition| format!("{word} {condition}")),
            self.projection.as_ref().map(|projection| format!("return {projection}")),
            (!flags.is_empty()).then(|| flags.join(", ")),
        ];
        lines.into_iter().flatten().collect()
    }

    /// Whether the shapes differ in their key templates at most.
    pub fn resembles(&self, other: &Self) -> bool {
        Self { key: other.key.clone(), ..self.clone() } == *other
    }

    pub fn is_transactional(&self) -> bool {
        self.operation.contains("Transact")
    }

    pub fn templates(&self) -> impl Iterator<Item = &str> {
        self.key.iter().map(|term| term.template.as_str())
    }

    /// Whether every item with these key templates could be among those that the shape reaches.
    pub fn reaches(&self, templates: &[String]) -> bool {
        self.key.iter().zip(templates).all(|(term, template)| match term.test {
            Test::Equal => term.template == *template,
            _ => template.starts_with(term.template.split('*').next().unwrap_or_default()),
        })
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.lines().join("; "))
    }
}

impl fmt::Display for KeyTerm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let test = match self.test {
            Test::Below => "up to",
            Test::Above => "from",
            Test::Between => "within",
            Test::BeginsWith => "begins",
            _ => "=",
        };
        write!(f, "{} {test} {}", self.attribute, self.template)
    }
}
