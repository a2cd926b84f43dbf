//! Conditions and filters, evaluated on stored items without decoding them.

use std::cmp::Ordering;
use std::sync::Arc;

use statordb_model::{Encoded, ItemRef, Number, Value, ValueRef, ValueType, WireEnum, wire_enum};

use crate::Path;

wire_enum! {
    pub enum Comparator {
        Equal = "=",
        NotEqual = "<>",
        Less = "<",
        LessOrEqual = "<=",
        Greater = ">",
        GreaterOrEqual = ">=",
    }
}

impl Comparator {
    /// The comparator that means the same once its operands have changed sides.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Equal | Self::NotEqual => self,
        }
    }

    fn holds(self, left: Option<Found<'_>>, right: Option<Found<'_>>) -> bool {
        let Some((left, right)) = left.zip(right) else { return self == Self::NotEqual };
        match self {
            Self::Equal => left.equals(right),
            Self::NotEqual => !left.equals(right),
            Self::Less => left.compare(right).is_some_and(Ordering::is_lt),
            Self::LessOrEqual => left.compare(right).is_some_and(Ordering::is_le),
            Self::Greater => left.compare(right).is_some_and(Ordering::is_gt),
            Self::GreaterOrEqual => left.compare(right).is_some_and(Ordering::is_ge),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    Path(Path),
    Value(Arc<Encoded>),
    Size(Box<Operand>),
}

/// A test on a missing operand, or on one of the wrong type, is false. So `<>` is true of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    Compare(Operand, Comparator, Operand),
    /// The operand, then the lower and upper bounds, which are inclusive.
    Between(Operand, Operand, Operand),
    In(Operand, Vec<Operand>),
    Exists(Path),
    NotExists(Path),
    /// The second operand is a string that names a type, such as `SS`.
    HasType(Operand, Operand),
    BeginsWith(Operand, Operand),
    Contains(Operand, Operand),
    Not(Box<Condition>),
    And(Vec<Condition>),
    Or(Vec<Condition>),
    /// The item has exactly this canonical JSON. No expression says this.
    Is(Box<[u8]>),
}

impl Condition {
    /// An absent item is one with no attributes.
    pub fn holds(&self, item: Option<ItemRef<'_>>) -> bool {
        match self {
            Self::Compare(left, comparator, right) => {
                comparator.holds(left.find(item), right.find(item))
            }
            Self::Between(operand, low, high) => {
                let found = operand.find(item);
                Comparator::GreaterOrEqual.holds(found, low.find(item))
                    && Comparator::LessOrEqual.holds(found, high.find(item))
            }
            Self::In(operand, choices) => {
                let found = operand.find(item);
                choices.iter().any(|choice| Comparator::Equal.holds(found, choice.find(item)))
            }
            Self::Exists(path) => item.and_then(|item| path.find(item)).is_some(),
            Self::NotExists(path) => item.and_then(|item| path.find(item)).is_none(),
            Self::HasType(operand, name) => test(operand, name, item, has_type),
            Self::BeginsWith(whole, prefix) => {
                test(whole, prefix, item, |whole, prefix| whole.begins_with(prefix))
            }
            Self::Contains(whole, part) => {
                test(whole, part, item, |whole, part| whole.contains(part))
            }
            Self::Not(condition) => !condition.holds(item),
            Self::And(all) => all.iter().all(|condition| condition.holds(item)),
            Self::Or(all) => all.iter().any(|condition| condition.holds(item)),
            Self::Is(json) => item.is_some_and(|item| item.json() == &**json),
        }
    }

    /// Roughly the bytes of its own that the condition may go through for each item.
    pub fn weight(&self) -> usize {
        match self {
            Self::Compare(left, _, right)
            | Self::HasType(left, right)
            | Self::BeginsWith(left, right)
            | Self::Contains(left, right) => left.weight() + right.weight(),
            Self::Between(operand, low, high) => operand.weight() + low.weight() + high.weight(),
            Self::In(operand, choices) => {
                choices.iter().chain([operand]).map(Operand::weight).sum()
            }
            Self::Exists(path) | Self::NotExists(path) => path.name.len(),
            Self::Not(condition) => condition.weight(),
            Self::And(all) | Self::Or(all) => all.iter().map(Self::weight).sum(),
            Self::Is(json) => json.len(),
        }
    }

    /// Every path that the condition reads, in written order.
    pub fn paths(&self) -> Vec<&Path> {
        let mut paths = Vec::new();
        self.collect_paths(&mut paths);
        paths
    }

    fn collect_paths<'a>(&'a self, paths: &mut Vec<&'a Path>) {
        match self {
            Self::Compare(left, _, right)
            | Self::HasType(left, right)
            | Self::BeginsWith(left, right)
            | Self::Contains(left, right) => {
                paths.extend(left.path().into_iter().chain(right.path()))
            }
            Self::Between(operand, low, high) => {
                paths.extend([operand, low, high].into_iter().filter_map(Operand::path));
            }
            Self::In(operand, choices) => {
                paths.extend([operand].into_iter().chain(choices).filter_map(Operand::path));
            }
            Self::Exists(path) | Self::NotExists(path) => paths.push(path),
            Self::Is(_) => {}
            Self::Not(condition) => condition.collect_paths(paths),
            Self::And(all) | Self::Or(all) => {
                for condition in all {
                    condition.collect_paths(paths);
                }
            }
        }
    }
}

fn test(
    left: &Operand,
    right: &Operand,
    item: Option<ItemRef<'_>>,
    function: impl FnOnce(ValueRef<'_>, ValueRef<'_>) -> bool,
) -> bool {
    let (Some(left), Some(right)) = (left.find(item), right.find(item)) else { return false };
    left.with_view(|left| right.with_view(|right| function(left, right)))
}

fn has_type(value: ValueRef<'_>, name: ValueRef<'_>) -> bool {
    name.value_type() == Some(ValueType::String)
        && value.value_type().map(|found| found.as_str().as_bytes()) == name.as_bytes().as_deref()
}

impl Operand {
    fn weight(&self) -> usize {
        match self {
            Self::Path(path) => path.name.len(),
            Self::Value(value) => value.view().json().len(),
            Self::Size(operand) => operand.weight(),
        }
    }

    fn path(&self) -> Option<&Path> {
        match self {
            Self::Path(path) => Some(path),
            Self::Value(_) => None,
            Self::Size(operand) => operand.path(),
        }
    }

    fn find<'a>(&'a self, item: Option<ItemRef<'a>>) -> Option<Found<'a>> {
        match self {
            Self::Path(path) => path.find(item?).map(Found::Value),
            Self::Value(value) => Some(Found::Value(value.view())),
            Self::Size(operand) => match operand.find(item)? {
                Found::Value(value) => i64::try_from(value.length()?).ok().map(Found::Size),
                Found::Size(_) => None,
            },
        }
    }
}

/// What an operand stands for in one item.
#[derive(Clone, Copy)]
enum Found<'a> {
    Value(ValueRef<'a>),
    Size(i64),
}

impl Found<'_> {
    fn as_number(self) -> Option<Number> {
        match self {
            Self::Value(value) => value.as_number(),
            Self::Size(size) => Some(size.into()),
        }
    }

    fn equals(self, other: Self) -> bool {
        match (self, other) {
            (Self::Value(left), Self::Value(right)) => left == right,
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }

    fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Value(left), Self::Value(right)) => left.compare(right),
            _ => Some(self.as_number()?.cmp(&other.as_number()?)),
        }
    }

    fn with_view<T>(self, read: impl FnOnce(ValueRef<'_>) -> T) -> T {
        match self {
            Self::Value(value) => read(value),
            Self::Size(size) => read(Encoded::from(Value::Number(size.into())).view()),
        }
    }
}
