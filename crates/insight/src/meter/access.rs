//! One use of a table by a request, and the pattern that it belongs to.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::quality::FixedState;
use statordb_language::{
    Comparator, Condition, KeyClause, KeyTest, Operand, Path, Projection, Update,
};
use statordb_model::key::{KeyLayout, KeyType};
use statordb_model::schema::{Index, Table};
use statordb_model::{Encoded, Value, WireEnum};

use super::spelling::{self, Examples, spelt};
use crate::usage::{Action, KeyTerm, Pattern, Role, Shape, Term, Test, Vocabulary};

#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub table: &'a Table,
    pub action: Action,
    pub index: Option<&'a Index>,
    /// The item's key. For a Query, anything that begins as the keys of its partition do.
    pub key: &'a [u8],
    pub key_condition: &'a [KeyClause],
    /// The filter of a read, or the condition of a write.
    pub condition: Option<&'a Condition>,
    pub update: Option<&'a Update>,
    pub projection: Option<&'a Projection>,
    pub counts_only: bool,
    pub consistent: bool,
    pub backward: bool,
    pub limited: bool,
}

/// A key attribute that an access fixes or bounds. Only a string's value is given.
type KeyUse<'a> = (&'a str, Role, Test, Option<&'a [u8]>);

impl<'a> Access<'a> {
    pub fn new(table: &'a Table, action: Action) -> Self {
        Self {
            table,
            action,
            index: None,
            key: &[],
            key_condition: &[],
            condition: None,
            update: None,
            projection: None,
            counts_only: false,
            consistent: false,
            backward: false,
            limited: false,
        }
    }

    pub(super) fn layout(&self) -> &'a KeyLayout {
        self.index.map_or(&self.table.key, |index| &index.key)
    }

    /// How many of the parts of `key` the access fixes.
    pub(super) fn key_parts(&self) -> usize {
        match self.action {
            Action::Scan => 0,
            Action::Query => self.layout().partition.len(),
            _ => self.layout().partition.len() + self.layout().sort.len(),
        }
    }

    fn key_uses(&self) -> impl Iterator<Item = KeyUse<'a>> {
        let layout = self.layout();
        let fixed = layout.parts(self.key).take(self.key_parts()).enumerate().map(|(at, part)| {
            let role = if at < layout.partition.len() { Role::Partition } else { Role::Sort };
            (part.attribute.name.as_str(), role, Test::Equal, part.string())
        });
        let bounded = self.key_clauses().skip(layout.partition.len()).map(|clause| {
            let (test, value) = bound(&clause.test);
            let is_string = matches!(value.value(), Value::String(_));
            (&*clause.name, Role::Sort, test, value.value().as_bytes().filter(|_| is_string))
        });
        fixed.chain(bounded)
    }

    /// In the order of the key's attributes.
    fn key_clauses(&self) -> impl Iterator<Item = &'a KeyClause> + use<'a> {
        let clauses = self.key_condition;
        self.layout()
            .declared()
            .map_while(|key| clauses.iter().find(|clause| *clause.name == key.name))
    }

    /// Equal for accesses of one shape. It allocates nothing.
    pub(super) fn hash(&self, operation: &str, vocabulary: &mut Vocabulary) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        let flags = [self.counts_only, self.consistent, self.backward, self.limited];
        let index = self.index.map_or(0, |index| index.key.space.0);
        (operation, self.action, index, u32::from_le_bytes(flags.map(u8::from))).hash(&mut hasher);
        for (attribute, role, test, key) in self.key_uses() {
            test.hash(&mut hasher);
            vocabulary.write(attribute, role, key.unwrap_or(b"*"), |piece| hasher.write(piece));
        }
        self.condition.inspect(|condition| spelling::condition(condition, &mut hasher));
        self.update.inspect(|update| spelling::update(update, &mut hasher));
        self.projection.inspect(|projection| spelling::projection(projection, &mut hasher));
        hasher.finish()
    }

    /// The pattern that this is the first access of.
    pub(super) fn pattern(&self, operation: &str, vocabulary: &mut Vocabulary) -> Pattern {
        let key = self.key_uses().map(|(attribute, role, test, key)| KeyTerm {
            attribute: attribute.to_owned(),
            in_partition: role == Role::Partition,
            test,
            template: vocabulary.template(attribute, role, key.unwrap_or(b"*")),
        });
        let shape = Shape {
            operation: operation.to_owned(),
            action: self.action,
            index: self.index.map(|index| index.name.clone()),
            key: key.collect(),
            condition: self.condition.map(|condition| spelt(condition, spelling::condition)),
            update: self.update.map(|update| spelt(update, spelling::update)),
            projection: self.projection.map(|projection| spelt(projection, spelling::projection)),
            counts_only: self.counts_only,
            consistent: self.consistent,
            backward: self.backward,
            limited: self.limited,
            assorted: false,
        };
        Pattern {
            shape,
            terms: self.terms(),
            attributes: names(self.paths()),
            ..Pattern::default()
        }
    }

    /// The paths that it projects or else updates, in order.
    pub(super) fn paths(&self) -> Vec<&'a Path> {
        let projected = self.projection.into_iter().flat_map(Projection::paths);
        projected.chain(self.update.into_iter().flat_map(Update::targets)).collect()
    }

    fn terms(&self) -> Vec<Term> {
        let mut examples = Examples::default();
        let key = self.key_clauses().map(|clause| term(&as_condition(clause), true, &mut examples));
        let mut terms = Vec::from_iter(key);
        let mut waiting = Vec::from_iter(self.condition.filter(|_| self.action.is_paged()));
        while let Some(condition) = waiting.pop() {
            match condition {
                Condition::And(all) => waiting.extend(all.iter().rev()),
                _ => terms.push(term(condition, false, &mut examples)),
            }
        }
        terms
    }
}

fn names(paths: Vec<&Path>) -> Vec<String> {
    let distinct = indexmap::IndexSet::<_>::from_iter(paths.iter().map(|path| &*path.name));
    distinct.into_iter().map(str::to_owned).collect()
}

fn bound(test: &KeyTest) -> (Test, &Encoded) {
    match test {
        KeyTest::Equal(value) => (Test::Equal, value),
        KeyTest::Less(value) | KeyTest::LessOrEqual(value) => (Test::Below, value),
        KeyTest::Greater(value) | KeyTest::GreaterOrEqual(value) => (Test::Above, value),
        KeyTest::Between(low, _) => (Test::Between, low),
        KeyTest::BeginsWith(value) => (Test::BeginsWith, value),
    }
}

fn as_condition(clause: &KeyClause) -> Condition {
    let key = Operand::Path(Path::attribute(Arc::clone(&clause.name)));
    let operand = |value: &Arc<Encoded>| Operand::Value(Arc::clone(value));
    let (comparator, value) = match &clause.test {
        KeyTest::Equal(value) => (Comparator::Equal, value),
        KeyTest::Less(value) => (Comparator::Less, value),
        KeyTest::LessOrEqual(value) => (Comparator::LessOrEqual, value),
        KeyTest::Greater(value) => (Comparator::Greater, value),
        KeyTest::GreaterOrEqual(value) => (Comparator::GreaterOrEqual, value),
        KeyTest::Between(low, high) => return Condition::Between(key, operand(low), operand(high)),
        KeyTest::BeginsWith(value) => return Condition::BeginsWith(key, operand(value)),
    };
    Condition::Compare(key, comparator, operand(value))
}

fn term(condition: &Condition, is_in_key: bool, examples: &mut Examples) -> Term {
    let choices = equalities(condition);
    let is_same = |clause: &KeyClause| clause.name == choices[0].name;
    let (test, clause) = match KeyClause::try_from(condition.clone()) {
        Ok(clause) => (bound(&clause.test).0, Some(clause)),
        Err(_) if !choices.is_empty() && choices.iter().all(is_same) => {
            (Test::OneOf, choices.into_iter().next())
        }
        Err(_) if matches!(condition, Condition::Contains(..)) => (Test::Contains, None),
        Err(_) => (Test::Other, None),
    };
    let key_type = clause
        .as_ref()
        .and_then(|clause| KeyType::from_wire(bound(&clause.test).1.value().value_type().as_str()));
    let as_key = clause.filter(|_| key_type.is_some()).map(|clause| as_condition(&clause));
    Term {
        attributes: names(condition.paths()),
        test,
        key_type,
        is_in_key,
        text: spelt(condition, spelling::condition),
        example: examples.of(as_key.as_ref().unwrap_or(condition)),
    }
}

/// The equalities of which the condition asks for any one, if that is all it does.
fn equalities(condition: &Condition) -> Vec<KeyClause> {
    let choices = match condition {
        Condition::In(tested, choices) => {
            let equal = |choice: &Operand| {
                Condition::Compare(tested.clone(), Comparator::Equal, choice.clone())
            };
            choices.iter().map(equal).collect()
        }
        Condition::Or(all) => all.clone(),
        _ => Vec::new(),
    };
    let clauses = choices.into_iter().map(|choice| {
        KeyClause::try_from(choice).ok().filter(|clause| matches!(clause.test, KeyTest::Equal(_)))
    });
    clauses.collect::<Option<_>>().unwrap_or_default()
}
