//! `client-side-join`: a page, and then a read for each item in it.

use statordb_model::schema::{Index, Projection};

use super::lookup::{Lookup, needed};
use super::{Advisor, Change, Cost, Finding, Fix, Production, Rule, listed};
use crate::average::units_to_write;
use crate::prices::{Stored, Units};
use crate::text::{bytes, counted, number, rounded};
use crate::usage::{Action, Join, KeyTerm, Pattern, TableRecord, Test};

/// Reading a few whole items again is more likely a test's check than a design.
const REREAD_ITEMS_MIN: f64 = 5.0;
const NAMES_SHOWN_MAX: usize = 6;

/// A pattern whose pages lead to the reads of another.
struct Joined<'a> {
    source: &'a Pattern,
    follower: &'a Pattern,
    target: &'a TableRecord,
}

/// A fix, with the size that it gives each item of the page and what it adds elsewhere.
struct Remedy {
    fix: Fix,
    item_bytes: f64,
    added_units: Units,
    added_storage: Stored,
}

impl Joined<'_> {
    fn page_items(&self) -> f64 {
        self.source.totals.items_returned / self.source.passes()
    }

    fn listed_bytes(&self) -> f64 {
        self.source.totals.bytes_returned / self.source.totals.items_returned
    }

    fn reads(&self) -> f64 {
        match self.follower.shape.action {
            Action::Get => self.follower.totals.items_examined,
            _ => self.follower.passes(),
        }
    }

    /// Whether the follower's reads use the attribute, and a copy would need it.
    fn fetches(&self, name: &str) -> bool {
        let is_given = |term: &KeyTerm| term.attribute == name && term.test == Test::Equal;
        !self.follower.shape.key.iter().any(is_given)
            && needed(self.follower).is_none_or(|names| names.iter().any(|needed| *needed == name))
    }
}

impl Advisor<'_> {
    pub(super) fn client_side_joins(self) -> Vec<Finding> {
        let joins = self
            .patterns()
            .flat_map(|source| source.evidence.joins.iter().map(move |join| (source, join)));
        joins.filter_map(|(source, join)| self.client_side_join(source, join)).collect()
    }

    fn client_side_join(self, source: &Pattern, join: &Join) -> Option<Finding> {
        let target = self.usage.table(&join.table)?;
        let joined = Joined { source, follower: target.pattern(&join.shape)?, target };
        let (items, returned) = (joined.page_items(), source.totals.items_returned);
        // Unrelated reads can cover a page by chance, but they do not keep pace with its items.
        if join.pages * 2.0 < source.evidence.watched_pages
            || joined.reads() * 2.0 < returned
            || returned < 3.0
        {
            return None;
        }
        let index = source.shape.index.as_ref().and_then(|name| self.table.schema.index(name));
        let remedy = match index.filter(|index| index.projection != Projection::All) {
            _ if !join.rereads => self.copy_into_page(&joined),
            Some(index) => self.widen_index(&joined, index),
            None if source.is_narrowed() || items >= REREAD_ITEMS_MIN => use_page(&joined),
            None => return None,
        };
        // Items that refer to the same thing may share one read.
        let followed = returned * (join.pages / source.evidence.watched_pages).min(1.0);
        let reads_per_item = (joined.reads() / followed).min(1.0);
        let each_read = reads_per_item * joined.follower.totals.units.read / joined.reads();
        let skipped_bytes =
            (source.totals.bytes_examined - source.totals.bytes_returned) / returned;
        let page = |items: f64, bytes: f64| {
            source.units_for_pass(self.table, items * (bytes + skipped_bytes))
        };
        let grown = self.production_collection(items);
        let cost = Cost {
            of: "One page and its reads",
            times: source.passes().min(joined.reads() / (items * reads_per_item)),
            now: Change::reads(
                source.totals.units.read / source.passes() + items * each_read,
                page(items, remedy.item_bytes),
            ),
            production: Some(Production {
                size: counted(grown, "item"),
                units: Change::reads(
                    page(grown, joined.listed_bytes()) + grown * each_read,
                    page(grown, remedy.item_bytes),
                ),
            }),
            added_units: remedy.added_units,
            added_storage: remedy.added_storage,
        };
        let place = if target.name == self.table.name {
            String::new()
        } else {
            format!("in {}, ", target.name)
        };
        let subject =
            format!("{}\nthen, {place}for each item: {}", source.shape, joined.follower.shape);
        let evidence = format!(
            "The first request returned about {}, and a read followed for each. Every such read is rounded up to 4 KB, where a \
             Query rounds up only its total.",
            counted(rounded(items), "item"),
        );
        Some(self.finding(Rule::ClientSideJoin, subject, evidence, cost, remedy.fix))
    }

    fn copy_into_page(self, joined: &Joined<'_>) -> Remedy {
        let Joined { source, follower, target } = joined;
        let fetched = &follower.evidence.items;
        let items_per_read = follower.totals.items_returned / joined.reads();
        let copied_bytes = fetched.average_bytes_of(|name| joined.fetches(name)) * items_per_read;
        let item_bytes = joined.listed_bytes() + copied_bytes;
        let writers =
            |table: &TableRecord, read: &Pattern, units: &dyn Fn(&Pattern) -> f64| -> f64 {
                let reaches = |writer: &&Pattern| {
                    writer.shape.action.writes()
                        && read
                            .shape
                            .reaches(&Vec::from_iter(writer.shape.templates().map(str::to_owned)))
                };
                table.patterns.iter().filter(reaches).map(units).sum()
            };
        let copy_units = units_to_write(item_bytes);
        let refreshes = writers(target, follower, &|one| {
            one.totals.rewritten * one.change_share(|name| joined.fetches(name))
        });
        let listings =
            writers(self.table, source, &|one| one.totals.created + one.totals.rewritten);
        let mut names =
            Vec::from_iter(fetched.attributes.keys().filter(|name| joined.fetches(name)).cloned());
        if names.len() > NAMES_SHOWN_MAX {
            let more = names.split_off(NAMES_SHOWN_MAX - 1).len();
            names.push(format!("{more} more"));
        }
        let summary = format!(
            "Copy {} ({}) into the items that the first request returns, so that it answers alone. A change to the original then \
             costs {} more for each copy. If you keep only a few of the results, index the originals by what you choose them by.",
            if names.is_empty() { "what you need".to_owned() } else { listed(names) },
            bytes(copied_bytes),
            counted(copy_units, "write unit"),
        );
        Remedy {
            fix: Fix { summary, ..Fix::default() },
            item_bytes,
            added_units: Units::writes(
                refreshes * copy_units
                    + listings * (copy_units - units_to_write(joined.listed_bytes())),
            ),
            added_storage: Stored::default(),
        }
    }

    fn widen_index(self, joined: &Joined<'_>, index: &Index) -> Remedy {
        let wanted = needed(joined.follower)
            .map(|names| names.into_iter().chain(index.projection.included()).collect());
        let plan = self.replan_index(index, wanted);
        let item_bytes = self.entries(&plan, &joined.follower.evidence.items).bytes;
        let summary = format!(
            "Replace {} with an index that projects {}, so that the first request answers alone, and move all its readers there. A write that changes an entry \
             then costs {} on the index.",
            index.name,
            plan.projected(),
            counted(units_to_write(item_bytes), "unit"),
        );
        let lookup = Lookup::on(Some(plan.name.clone()), plan.keys(), joined.source.terms.clone());
        let mut whole = Pattern::default();
        whole.shape.backward = joined.source.shape.backward;
        let query = (joined.source.shape.action == Action::Query)
            .then(|| lookup.request(&self.table.name, &whole));
        let delete = index.is_global().then(|| self.delete_index(index));
        let requests = [self.create_index(&plan)].into_iter().chain(query).chain(delete).collect();
        let stored = self.production_entries(index);
        Remedy {
            fix: Fix { summary, requests, ..Fix::default() },
            item_bytes,
            added_units: Units::writes(
                (self.index_writes(&plan).write - self.index_units(index).write).max(0.0),
            ),
            added_storage: self.index_storage(&plan) + stored * -1.0,
        }
    }
}

fn use_page(joined: &Joined<'_>) -> Remedy {
    let summary = match joined.source.is_narrowed() {
        true => "The first request already pays for whole items. Have it return what you need, and drop the reads.".to_owned(),
        false => format!("The first request already returns these items whole. Use those, and drop the {} reads.", number(joined.reads())),
    };
    let (added_units, added_storage) = Default::default();
    Remedy {
        fix: Fix { summary, ..Fix::default() },
        item_bytes: joined.listed_bytes(),
        added_units,
        added_storage,
    }
}
