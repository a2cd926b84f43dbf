//! The conditions that a Query may put on keys.

use std::sync::Arc;

use statordb_model::{Encoded, Error, Result, WireEnum};

use crate::{Comparator, Condition, Operand};

/// Clauses that must all hold, each on a different top-level attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyCondition(pub Vec<KeyClause>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyClause {
    pub name: Arc<str>,
    pub test: KeyTest,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyTest {
    Equal(Arc<Encoded>),
    Less(Arc<Encoded>),
    LessOrEqual(Arc<Encoded>),
    Greater(Arc<Encoded>),
    GreaterOrEqual(Arc<Encoded>),
    Between(Arc<Encoded>, Arc<Encoded>),
    BeginsWith(Arc<Encoded>),
}

impl TryFrom<Condition> for KeyCondition {
    type Error = Error;

    fn try_from(condition: Condition) -> Result<Self> {
        let mut clauses = Self(Vec::new());
        clauses.add(condition)?;
        Ok(clauses)
    }
}

impl KeyCondition {
    fn add(&mut self, condition: Condition) -> Result<()> {
        if let Condition::And(all) = condition {
            return all.into_iter().try_for_each(|condition| self.add(condition));
        }
        let clause = KeyClause::try_from(condition)?;
        if self.0.iter().any(|other| other.name == clause.name) {
            return Err(invalid_expression("must only contain one condition per key"));
        }
        self.0.push(clause);
        Ok(())
    }
}

impl TryFrom<Condition> for KeyClause {
    type Error = Error;

    fn try_from(condition: Condition) -> Result<Self> {
        let operator = match condition {
            Condition::Compare(left, comparator, right) => return compare(left, comparator, right),
            Condition::Between(key, low, high) => {
                let name = key_name(key, "BETWEEN")?;
                return Ok(Self { name, test: KeyTest::Between(value(low)?, value(high)?) });
            }
            Condition::BeginsWith(key, prefix) => {
                let name = key_name(key, "begins_with")?;
                return Ok(Self { name, test: KeyTest::BeginsWith(value(prefix)?) });
            }
            Condition::Is(_) => "=",
            Condition::In(..) => "IN",
            Condition::Exists(_) => "attribute_exists",
            Condition::NotExists(_) => "attribute_not_exists",
            Condition::HasType(..) => "attribute_type",
            Condition::Contains(..) => "contains",
            Condition::Not(_) => "NOT",
            Condition::And(_) => "AND",
            Condition::Or(_) => "OR",
        };
        Err(invalid_operator(operator))
    }
}

fn compare(left: Operand, comparator: Comparator, right: Operand) -> Result<KeyClause> {
    let (key, comparator, operand) = match (&left, &right) {
        (Operand::Value(_), Operand::Value(_)) => {
            return Err(invalid_condition("No key attribute specified"));
        }
        (Operand::Value(_), _) => (right, comparator.mirrored(), left),
        _ => (left, comparator, right),
    };
    let test = match comparator {
        Comparator::Equal => KeyTest::Equal,
        Comparator::Less => KeyTest::Less,
        Comparator::LessOrEqual => KeyTest::LessOrEqual,
        Comparator::Greater => KeyTest::Greater,
        Comparator::GreaterOrEqual => KeyTest::GreaterOrEqual,
        Comparator::NotEqual => return Err(invalid_operator(comparator.as_str())),
    };
    Ok(KeyClause { name: key_name(key, comparator.as_str())?, test: test(value(operand)?) })
}

fn key_name(operand: Operand, operator: &str) -> Result<Arc<str>> {
    match operand {
        Operand::Path(path) if path.steps.is_empty() => Ok(path.name),
        Operand::Path(_) => Err(invalid_expression("cannot have conditions on nested attributes")),
        Operand::Size(_) => Err(nested_operation()),
        Operand::Value(_) => Err(invalid_condition(&format!(
            "{operator} operator must have the key attribute as its first operand"
        ))),
    }
}

fn value(operand: Operand) -> Result<Arc<Encoded>> {
    match operand {
        Operand::Value(value) => Ok(value),
        Operand::Path(_) => {
            Err(invalid_condition("Multiple attribute names used in one condition"))
        }
        Operand::Size(_) => Err(nested_operation()),
    }
}

fn nested_operation() -> Error {
    invalid_expression("cannot contain nested operations")
}

fn invalid_expression(rule: &str) -> Error {
    Error::validation(format!("Invalid KeyConditionExpression: KeyConditionExpressions {rule}"))
}

fn invalid_operator(operator: &str) -> Error {
    Error::validation(format!("Invalid operator used in KeyConditionExpression: {operator}"))
}

fn invalid_condition(detail: &str) -> Error {
    Error::validation(format!("Invalid condition in KeyConditionExpression: {detail}"))
}
