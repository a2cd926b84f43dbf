//! Compares the evaluator, which reads encoded items, with a simple one that reads decoded values.

use std::cmp::Ordering;
use std::sync::Arc;

use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use statordb_language::{
    Action, Change, Comparator, Condition, Operand, Path, Projection, Source, Step, Update,
    find_each,
};
use statordb_model::{Item, Map, Number, Value, WireEnum};

use crate::expression;

// Few choices, so that random operands often meet. They include what JSON escapes or delimits.
const NAMES: &[&str] = &["a", "\"", "é,"];
const TEXTS: &[&str] = &["", "S", "SS", "a", "a\n", "\\\"", "},{", "𝄞", "\u{ffff}"];
const NUMBERS: &[&str] = &["-1.5", "0", "1", "2", "10", "1e-9"];

fn values() -> BoxedStrategy<Value> {
    let text = || select(TEXTS).prop_map(str::to_owned);
    let number = || select(NUMBERS).prop_filter_map("a number", |text| text.parse::<Number>().ok());
    let bytes = || vec(select(&[0_u8, 255][..]), 0..3);
    let leaves = prop_oneof![
        3 => text().prop_map(Value::String),
        3 => number().prop_map(Value::Number),
        2 => bytes().prop_map(Value::Binary),
        1 => select(vec![Value::Null, Value::Bool(false), Value::Bool(true)]),
        1 => btree_set(text(), 1..4).prop_map(|set| Value::StringSet(Vec::from_iter(set))),
        1 => btree_set(number(), 1..4).prop_map(|set| Value::NumberSet(Vec::from_iter(set))),
        1 => btree_set(bytes(), 1..4).prop_map(|set| Value::BinarySet(Vec::from_iter(set))),
    ];
    let nest = |inner: BoxedStrategy<Value>| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::List),
            maps(inner).prop_map(Value::Map)
        ]
    };
    leaves.prop_recursive(2, 8, 3, nest).boxed()
}

fn maps(values: BoxedStrategy<Value>) -> impl Strategy<Value = Map> {
    btree_map(select(NAMES).prop_map(str::to_owned), values, 1..4).prop_map(Map::from_iter)
}

fn paths() -> impl Strategy<Value = Path> {
    let step = prop_oneof![
        select(NAMES).prop_map(|key| Step::Key(key.into())),
        (0..3_usize).prop_map(Step::Index)
    ];
    let steps = prop_oneof![Just(Vec::new()), vec(step, 1..3)];
    (select(NAMES), steps).prop_map(|(name, steps)| Path { name: name.into(), steps })
}

fn conditions() -> impl Strategy<Value = Condition> {
    let operand = prop_oneof![
        3 => paths().prop_map(Operand::Path),
        3 => values().prop_map(|value| Operand::Value(Arc::new(value.into()))),
        1 => paths().prop_map(|path| Operand::Size(Box::new(Operand::Path(path)))),
    ]
    .boxed();
    let parts = (operand.clone(), operand.clone(), operand, select(Comparator::ALL), paths());
    let leaves = parts.prop_flat_map(|(a, b, c, comparator, path)| {
        select(vec![
            Condition::Compare(a.clone(), comparator, b.clone()),
            Condition::Between(a.clone(), b.clone(), c.clone()),
            Condition::In(a.clone(), vec![b.clone(), c]),
            Condition::Exists(path.clone()),
            Condition::NotExists(path),
            Condition::HasType(a.clone(), b.clone()),
            Condition::BeginsWith(a.clone(), b.clone()),
            Condition::Contains(a, b),
        ])
    });
    leaves.prop_recursive(1, 2, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|condition| Condition::Not(Box::new(condition))),
            vec(inner.clone(), 2).prop_map(Condition::And),
            vec(inner, 2).prop_map(Condition::Or),
        ]
    })
}

fn find<'a>(path: &Path, item: &'a Map) -> Option<&'a Value> {
    path.steps.iter().try_fold(item.get(&path.name)?, |value, step| match (value, step) {
        (Value::Map(entries), Step::Key(key)) => entries.get(key),
        (Value::List(elements), Step::Index(index)) => elements.get(*index),
        _ => None,
    })
}

fn evaluate(operand: &Operand, item: &Map) -> Option<Value> {
    let size = match operand {
        Operand::Path(path) => return find(path, item).cloned(),
        Operand::Value(value) => return Some(value.value().clone()),
        Operand::Size(operand) => match evaluate(operand, item)? {
            Value::String(text) => text.encode_utf16().count(),
            Value::Binary(bytes) => bytes.len(),
            Value::StringSet(members) => members.len(),
            Value::NumberSet(members) => members.len(),
            Value::BinarySet(members) => members.len(),
            Value::List(elements) => elements.len(),
            Value::Map(entries) => entries.len(),
            Value::Number(_) | Value::Bool(_) | Value::Null => return None,
        },
    };
    Some(Value::Number((size as i64).into()))
}

fn contains(whole: Value, part: Value) -> bool {
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.contains(&part),
        (Value::Binary(whole), Value::Binary(part)) => {
            (0..=whole.len()).any(|at| whole[at..].starts_with(&part))
        }
        (Value::StringSet(all), Value::String(one)) => all.contains(&one),
        (Value::NumberSet(all), Value::Number(one)) => all.contains(&one),
        (Value::BinarySet(all), Value::Binary(one)) => all.contains(&one),
        (Value::List(all), one) => all.contains(&one),
        _ => false,
    }
}

fn holds(condition: &Condition, item: &Map) -> bool {
    let both = |a, b| evaluate(a, item).zip(evaluate(b, item));
    let equal = |a, b| both(a, b).is_some_and(|(a, b)| a == b);
    let order = |a, b| both(a, b).and_then(|(a, b)| a.compare(&b));
    let less = |a, b| order(a, b) == Some(Ordering::Less);
    let at_most = |a, b| order(a, b).is_some_and(Ordering::is_le);
    match condition {
        Condition::Compare(a, Comparator::Equal, b) => equal(a, b),
        Condition::Compare(a, Comparator::NotEqual, b) => !equal(a, b),
        Condition::Compare(a, Comparator::Less, b)
        | Condition::Compare(b, Comparator::Greater, a) => less(a, b),
        Condition::Compare(a, Comparator::LessOrEqual, b)
        | Condition::Compare(b, Comparator::GreaterOrEqual, a) => at_most(a, b),
        Condition::Between(a, low, high) => at_most(low, a) && at_most(a, high),
        Condition::In(a, choices) => choices.iter().any(|b| equal(a, b)),
        Condition::Exists(path) => find(path, item).is_some(),
        Condition::NotExists(path) => find(path, item).is_none(),
        Condition::HasType(a, b) => {
            both(a, b).is_some_and(|(a, b)| Value::String(a.value_type().to_string()) == b)
        }
        Condition::BeginsWith(a, b) => match both(a, b) {
            Some((Value::String(a), Value::String(b))) => a.starts_with(&b),
            Some((Value::Binary(a), Value::Binary(b))) => a.starts_with(&b),
            _ => false,
        },
        Condition::Contains(a, b) => both(a, b).is_some_and(|(a, b)| contains(a, b)),
        Condition::Not(condition) => !holds(condition, item),
        Condition::And(all) => all.iter().all(|condition| holds(condition, item)),
        Condition::Or(all) => all.iter().any(|condition| holds(condition, item)),
        Condition::Is(_) => unreachable!("no expression says this"),
    }
}

/// What `wanted` keeps of `value`, which is reached by `route` from the item.
fn project(value: &Value, route: &[Step], wanted: &[Vec<Step>]) -> Option<Value> {
    let part = |value, step| project(value, &[route, &[step]].concat(), wanted);
    match value {
        _ if wanted.iter().any(|path| path == route) => Some(value.clone()),
        Value::Map(entries) => {
            let kept = entries.iter().filter_map(|(key, value)| {
                Some((key.to_owned(), part(value, Step::Key(key.into()))?))
            });
            Some(Map::from_iter(kept)).filter(|kept| !kept.is_empty()).map(Value::Map)
        }
        Value::List(elements) => {
            let kept = elements.iter().zip(0..).filter_map(|(one, at)| part(one, Step::Index(at)));
            Some(Vec::from_iter(kept)).filter(|kept| !kept.is_empty()).map(Value::List)
        }
        _ => None,
    }
}

/// Sets or removes what `route` leads to. Gives nothing if the route passes through no such place.
fn assign(parent: &mut Value, route: &[Step], new: Option<Value>) -> Option<()> {
    match (parent, route, new) {
        (Value::Map(map), [Step::Key(key)], Some(new)) => map.insert(key, new),
        (Value::Map(map), [Step::Key(key)], None) => drop(map.remove(key)),
        (Value::List(list), [Step::Index(at)], new) => {
            list.splice(list.len().min(*at)..list.len().min(at + 1), new);
        }
        (Value::Map(map), [Step::Key(key), rest @ ..], new) => {
            assign(map.get_mut(key)?, rest, new)?
        }
        (Value::List(list), [Step::Index(at), rest @ ..], new) => {
            assign(list.get_mut(*at)?, rest, new)?
        }
        _ => return None,
    }
    Some(())
}

/// Removing last, and from the back, shifts no element that is still to be found.
fn updated(item: &Map, update: &Update) -> Option<Map> {
    let (mut whole, mut removals) = (Value::Map(item.clone()), Vec::new());
    for Action { path, change } in update.actions() {
        let route = [&[Step::Key(path.name.clone())], &path.steps[..]].concat();
        match change {
            Change::Set(source) => assign(&mut whole, &route, Some(compute(source, item)?))?,
            _ if find(path, item).is_some() => removals.push(route),
            _ => assign(&mut whole.clone(), &route, None)?,
        }
    }
    removals.iter().rev().try_for_each(|route| assign(&mut whole, route, None))?;
    let Value::Map(attributes) = whole else { return None };
    Some(attributes)
}

fn compute(source: &Source, item: &Map) -> Option<Value> {
    match source {
        Source::Value(value) => Some(value.value().clone()),
        Source::Path(path) => find(path, item).cloned(),
        Source::ListAppend(front, back) => match (compute(front, item)?, compute(back, item)?) {
            (Value::List(front), Value::List(back)) => Some(Value::List([front, back].concat())),
            _ => None,
        },
        _ => unreachable!("no other source is generated"),
    }
}

fn actions() -> impl Strategy<Value = Action> {
    let given = |value: Value| Source::Value(Arc::new(value.into()));
    let list = vec(values(), 0..2).prop_map(Value::List).prop_map(given);
    let list = prop_oneof![list, paths().prop_map(Source::Path)].prop_map(Box::new).boxed();
    let change = prop_oneof![
        Just(Change::Remove),
        values().prop_map(given).prop_map(Change::Set),
        paths().prop_map(Source::Path).prop_map(Change::Set),
        (list.clone(), list).prop_map(|(front, back)| Change::Set(Source::ListAppend(front, back))),
    ];
    (paths(), change).prop_map(|(path, change)| Action { path, change })
}

const TOKENS: &[&str] = &[
    "a",
    "m",
    "#n",
    ":1",
    ":a",
    "(",
    ")",
    "[",
    "]",
    "0",
    ".",
    ",",
    "=",
    "<",
    "+",
    "é",
    "#",
    "AND",
    "NOT",
    "IN",
    "BETWEEN",
    "SET",
    "REMOVE",
    "size",
    "contains",
    "list_append",
];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(500)
    })]

    #[test]
    fn conditions_agree(item in maps(values()), conditions in vec(conditions(), 12)) {
        let stored = Item::new(&item);
        for condition in &conditions {
            let actual = condition.holds(Some(stored.view()));
            prop_assert_eq!(actual, holds(condition, &item), "{:?}", condition);
        }
    }

    #[test]
    fn projections_agree(item in maps(values()), candidates in vec(paths(), 8)) {
        let mut projection = Projection::of_names([]);
        for path in candidates {
            let more = projection.paths().iter().cloned().chain([path]);
            projection = Projection::new(more).unwrap_or(projection);
        }
        let mut found = Vec::new();
        find_each(projection.paths(), Item::new(&item).view(), &mut |_, value| found.push(value.map(|it| it.decode().unwrap())));
        prop_assert_eq!(found, Vec::from_iter(projection.paths().iter().map(|path| find(path, &item).cloned())));
        let route = |path: &Path| [&[Step::Key(path.name.clone())], &path.steps[..]].concat();
        let wanted: Vec<_> = projection.paths().iter().map(route).collect();
        let (mut actual, mut expected) = (Vec::new(), Vec::new());
        projection.write_json(Item::new(&item).view(), &mut actual);
        match project(&Value::Map(item), &[], &wanted) {
            Some(Value::Map(kept)) => kept.write_json(&mut expected),
            _ => expected.extend(b"{}"),
        }
        prop_assert_eq!(String::from_utf8(actual), String::from_utf8(expected));
    }

    #[test]
    fn updates_agree(item in maps(values()), mut candidates in vec(actions(), 24)) {
        // The longer paths go first, or whole attributes would crowd them out.
        candidates.sort_by_key(|action| action.path.steps.is_empty());
        let (stored, mut accepted) = (Item::new(&item), Vec::new());
        for action in candidates {
            let Ok(update) = Update::new([&accepted[..], &[action]].concat()) else { continue };
            let actual = update.apply(stored.view()).ok().map(|new| new.bytes().clone());
            let expected = updated(&item, &update).map(|new| Item::new(&new).bytes().clone());
            prop_assert_eq!(&actual, &expected, "{:?}", update);
            if actual.is_some() {
                accepted = update.actions().to_vec();
            }
        }
    }

    #[test]
    fn any_text_compiles_or_is_blamed_on_its_parameter(tokens in vec(select(TOKENS), 0..8)) {
        let text = tokens.join(" ");
        for (kind, text) in [("Condition", text.clone()), ("Update", format!("SET a = {text}"))] {
            if let Err(error) = expression(kind, &text) {
                let prefix = format!("Invalid {kind}Expression: ");
                prop_assert!(error.message().starts_with(&prefix), "{}", error);
            }
        }
    }
}
