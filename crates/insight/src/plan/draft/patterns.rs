//! Drafts an access pattern from the requests of one shape.

use super::{Drafted, significant};
use crate::plan::file::{Names, PatternSpec};
use crate::quantity::Count;
use crate::usage::{Action, Pattern, TableRecord, Test};

/// Nothing, if a plan cannot express the pattern.
pub(super) fn pattern_spec(
    table: &TableRecord,
    pattern: &Pattern,
    entities: &[Drafted<'_>],
) -> Option<PatternSpec> {
    let Pattern { shape, totals, .. } = pattern;
    let compared = || pattern.terms.iter().filter(|term| term.key_type.is_some());
    let is_reached = |drafted: &&Drafted<'_>| {
        let has = |name: &String| {
            table.schema.key.declares(name) || drafted.entity.items.attributes.contains_key(name)
        };
        (shape.index.is_some() || shape.reaches(&drafted.entity.templates))
            && compared().all(|term| term.attributes.iter().all(has))
    };
    let reached = Vec::from_iter(entities.iter().filter(is_reached));
    let first = reached.first().filter(|_| !shape.assorted)?;
    let names = Names(reached.iter().map(|drafted| drafted.name.clone()).collect());
    let fields = |attribute: &String| {
        let at = table.schema.key.declared().position(|key| key.name == *attribute);
        at.and_then(|at| first.key_fields.get(at).cloned())
            .unwrap_or_else(|| vec![attribute.clone()])
    };
    let is_held = |name: &&String| {
        !table.schema.key.declares(name) && first.entity.items.attributes.contains_key(*name)
    };
    let used = Names(pattern.attributes.iter().filter(is_held).cloned().collect());
    let count = |amount: f64| Count { amount: significant(amount.max(1.0)), per: None };
    let each_call =
        Some(count(totals.items_examined / totals.calls)).filter(|count| count.amount > 1.0);
    let write = PatternSpec {
        transaction: shape.is_transactional(),
        items: each_call.clone(),
        ..PatternSpec::default()
    };
    let equal_in_key =
        shape.key.iter().filter(|term| term.test == Test::Equal).map(|term| &term.attribute);
    let equal_in_filter =
        compared().filter(|term| term.test == Test::Equal).flat_map(|term| &term.attributes);
    let by =
        indexmap::IndexSet::<_>::from_iter(equal_in_key.chain(equal_in_filter).flat_map(fields));
    let read = PatternSpec {
        read: names.clone(),
        by: Names(by.into_iter().collect()),
        returns: used.clone(),
        consistent: shape.consistent,
        ..PatternSpec::default()
    };
    Some(match shape.action {
        Action::Put => PatternSpec { put: names, ..write },
        Action::Delete => PatternSpec { delete: names, ..write },
        Action::Update => PatternSpec { update: names, set: used, ..write },
        Action::Get => PatternSpec { items: each_call, ..read },
        Action::Query | Action::Scan => {
            // A prefix of fixed text chooses entities, and any other chooses among their items.
            let is_fixed = |name: &String| {
                shape.key.iter().any(|key| {
                    key.attribute == *name && !key.test.is_range() && !key.template.contains('*')
                })
            };
            let mut bounded = compared()
                .filter(|term| term.test.is_range() || term.test == Test::BeginsWith)
                .flat_map(|term| &term.attributes);
            let range = bounded
                .find(|name| !is_fixed(name))
                .and_then(|name| fields(name).into_iter().next());
            let returned = count(totals.items_returned / pattern.passes());
            let limit =
                (returned.amount.ceil() as u64).try_into().ok().filter(|_| pattern.stops_early());
            PatternSpec {
                items: (range.is_some() || limit.is_none() && !read.by.is_empty())
                    .then_some(returned),
                range,
                limit,
                ..read
            }
        }
        Action::Check | Action::ReadStream | Action::SearchVectors => return None,
    })
}
