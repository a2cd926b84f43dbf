//! Turns key conditions and scan segments into ranges of keys.

use statordb_language::{Condition, KeyClause, KeyTest};
use statordb_model::key::{KeyAttribute, KeyLayout, Space, write_part, write_prefix};
use statordb_model::{Encoded, Error, Result, Value};
use statordb_store::KeyRange;

/// One of `total` equal slices of the hash, so an item never moves between segments.
pub(crate) fn segment_range(space: Space, segment: u64, total: u64) -> KeyRange {
    let boundary = |segment: u64| match u32::try_from((segment << u32::BITS) / total) {
        Ok(hash) => space.key(hash, &[]),
        Err(_) => KeyRange::past_prefix(space.bytes().to_vec()),
    };
    KeyRange::new(boundary(segment), boundary(segment + 1))
}

/// What all keys of the partition begin with, and the range of them that meets the clauses.
pub(crate) fn key_condition_range(
    layout: &KeyLayout,
    clauses: &[KeyClause],
) -> Result<(Vec<u8>, KeyRange)> {
    let test_of = |key: &KeyAttribute| {
        clauses.iter().find(|clause| *clause.name == key.name).map(|clause| &clause.test)
    };
    check_names(layout, clauses, |key| test_of(key).is_some())?;
    let equal_value = |key| match test_of(key) {
        Some(KeyTest::Equal(value)) => checked(layout, key, value),
        _ => Err(Error::validation("Query key condition not supported")),
    };
    let partition = layout
        .partition_prefix(layout.partition.iter().map(equal_value).collect::<Result<Vec<_>>>()?);
    let Some(last) = layout.sort.iter().rposition(|key| test_of(key).is_some()) else {
        return Ok((partition.clone(), KeyRange::prefix(partition)));
    };
    let (leading, last) = (&layout.sort[..last], &layout.sort[last]);
    let mut prefix = partition.clone();
    for key in leading {
        if !matches!(test_of(key), Some(KeyTest::Equal(_))) {
            return Err(Error::validation(format!(
                "RANGE key attributes {} must have equality conditions specified in the query because a condition is present on key attribute {}",
                key.name, last.name
            )));
        }
        write_part(equal_value(key)?, &mut prefix);
    }
    let test = test_of(last).expect("the last key was chosen for having a test");
    Ok((partition, tested_range(prefix, test, |value| checked(layout, last, value))?))
}

/// A filter that goes with a key condition may not name the keys.
pub(crate) fn check_filter_spares_keys(
    layout: &KeyLayout,
    filter: Option<&Condition>,
    member: &str,
) -> Result<()> {
    match filter.into_iter().flat_map(Condition::paths).find(|path| layout.declares(&path.name)) {
        Some(path) => Err(Error::validation(format!(
            "{member} can only contain non-primary key attributes: Primary key attribute: {}",
            path.name
        ))),
        None => Ok(()),
    }
}

fn check_names(
    layout: &KeyLayout,
    clauses: &[KeyClause],
    is_tested: impl Fn(&KeyAttribute) -> bool,
) -> Result<()> {
    let declared = layout.declared().count();
    if clauses.len() > declared {
        return Err(Error::validation(format!(
            "The number of query conditions ({}) exceeds the number of key attributes defined in the schema ({declared})",
            clauses.len()
        )));
    }
    let has_stray = clauses.iter().any(|clause| !layout.declares(&clause.name));
    let needed = layout.partition.iter().chain(layout.sort.iter().filter(|_| has_stray));
    match needed.into_iter().find(|key| !is_tested(key)) {
        Some(key) => Err(Error::validation(format!(
            "Query condition missed key schema element: {}",
            key.name
        ))),
        None => Ok(()),
    }
}

fn checked<'v>(layout: &KeyLayout, key: &KeyAttribute, value: &'v Encoded) -> Result<&'v Value> {
    if !key.accepts(value.value()) {
        return Err(Error::invalid_parameter(
            "Condition parameter type does not match schema type",
        ));
    }
    layout.check(&key.name, value.value()).map_err(|fault| fault.in_key())?;
    Ok(value.value())
}

/// The keys that begin with `prefix` and whose next part passes the test.
pub(crate) fn tested_range<'v>(
    prefix: Vec<u8>,
    test: &'v KeyTest,
    check: impl Fn(&'v Encoded) -> Result<&'v Value>,
) -> Result<KeyRange> {
    let first_at = |value| {
        let mut key = prefix.clone();
        write_part(check(value)?, &mut key);
        Ok::<_, Error>(key)
    };
    let first_after = |value| first_at(value).map(KeyRange::past_prefix);
    let end = || KeyRange::past_prefix(prefix.clone());
    Ok(match test {
        KeyTest::Equal(value) => KeyRange::prefix(first_at(value)?),
        KeyTest::Less(value) => KeyRange::new(prefix.clone(), first_at(value)?),
        KeyTest::LessOrEqual(value) => KeyRange::new(prefix.clone(), first_after(value)?),
        KeyTest::Greater(value) => KeyRange::new(first_after(value)?, end()),
        KeyTest::GreaterOrEqual(value) => KeyRange::new(first_at(value)?, end()),
        KeyTest::Between(low, high) => KeyRange::new(first_at(low)?, first_after(high)?),
        KeyTest::BeginsWith(value) => {
            let mut start = prefix.clone();
            write_prefix(check(value)?.as_bytes().unwrap_or_default(), &mut start);
            KeyRange::prefix(start)
        }
    })
}
