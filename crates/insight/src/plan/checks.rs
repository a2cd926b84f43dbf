//! What is wrong with a design.

use statordb_model::limits::{
    COLLECTION_BYTES_MAX, GLOBAL_INDEXES_MAX, ITEM_BYTES_MAX, TRANSACTION_BYTES_MAX,
    TRANSACTION_ITEMS_MAX,
};
use statordb_model::schema::IndexKind;

use super::design::{
    Action, Change, Content, Design, Entity, EntityId, Entry, Layout, Pattern, Read, Table, Target,
    fields_of,
};
use super::report::{Finding, Rule, Traffic, written};
use super::step::{Operation, Step};
use crate::average::units_to_read;
use crate::prices::Prices;
use crate::quantity::MONTH_SECONDS;
use crate::text::{bytes, counted, number};

/// Each proposal plans the whole design again, and a table could take no more than this.
const PROPOSALS_MAX: usize = GLOBAL_INDEXES_MAX;

impl Design {
    /// What loses data or is refused comes before what only costs money.
    pub(super) fn findings(&self, traffic: &Traffic, prices: &Prices) -> Vec<Finding> {
        let mut findings = Vec::new();
        for table in &self.tables {
            let items = &table.layouts[0].entries;
            for (position, item) in items.iter().enumerate() {
                findings.extend(self.collision_within(item));
                findings.extend(self.collision_between(item, &items[..position]));
                findings.extend(self.item_limit(item.entity));
            }
            findings.extend(self.collection_limits(table));
        }
        for (pattern, served) in traffic {
            findings.extend(transaction_limit(pattern, &served.steps));
        }
        findings.extend(self.hot_partitions(traffic));
        findings.extend(self.wasteful_reads(traffic, prices));
        findings.extend(self.layouts().filter_map(|layout| self.unused_index(layout, traffic)));
        findings
    }

    fn about(&self, rule: Rule, entity: EntityId, message: String) -> Finding {
        let Entity { name, table, .. } = &self.entities[entity];
        Finding::new(rule, &self.tables[*table].name, name, message)
    }

    fn collision_within(&self, item: &Entry) -> Option<Finding> {
        let key = fields_of(&item.key);
        if self.identifies(item.entity, &key) {
            return None;
        }
        let Entity { name, id, .. } = &self.entities[item.entity];
        let spelt = self.spell_key(self.item(item.entity).0, item.entity, &item.key);
        let fix = if id.is_empty() {
            "Add a unique attribute to the key or, if these values never repeat together, list \
             them in `id`."
                .to_owned()
        } else {
            format!("Add {} to the key.", self.labels(item.entity, id - &key))
        };
        let message = format!(
            "Two {name} items can have the same key, {spelt}, and the later would replace the \
             earlier. {fix}"
        );
        Some(self.about(Rule::KeyCollision, item.entity, message))
    }

    fn collision_between(&self, item: &Entry, earlier: &[Entry]) -> Option<Finding> {
        let may_collide =
            |other: &&Entry| item.key.iter().zip(&other.key).all(|(a, b)| a.may_equal(b));
        let other = earlier.iter().find(may_collide)?;
        let describe = |entry: &Entry| {
            let key = self.spell_key(self.item(entry.entity).0, entry.entity, &entry.key);
            format!("{} ({key})", self.entities[entry.entity].name)
        };
        let message = format!(
            "{} can have the same key as {}, and one would replace the other. Give each a prefix \
             of its own.",
            describe(item),
            describe(other)
        );
        Some(self.about(Rule::KeyCollision, item.entity, message))
    }

    fn item_limit(&self, id: EntityId) -> Option<Finding> {
        let entity = &self.entities[id];
        let heaviest =
            entity.attributes.iter().max_by(|a, b| a.bytes_max.total_cmp(&b.bytes_max))?;
        let room = ITEM_BYTES_MAX as f64 - entity.bytes_max();
        if room >= 0.0 {
            return self.endless_list(id);
        }
        let fix = match heaviest.content {
            Content::List(element) => {
                let element = &self.entities[element];
                let fit = (room + heaviest.bytes_max) / element.element_bytes(element.bytes_max());
                let fit = number(fit.floor().max(0.0));
                format!("No more than {fit} fit. Store each {} as an item.", element.name)
            }
            Content::Value(_) => "Split it among items, or keep it in S3.".to_owned(),
        };
        let message = format!(
            "The largest item has {}, and DynamoDB refuses more than {}. Its heaviest attribute is \
             {}, with {}. {fix}",
            bytes(entity.bytes_max()),
            bytes(ITEM_BYTES_MAX as f64),
            heaviest.name,
            bytes(heaviest.bytes_max)
        );
        Some(self.about(Rule::ItemLimit, id, message))
    }

    /// A list with no `max`, to which more is appended than is removed.
    fn endless_list(&self, id: EntityId) -> Option<Finding> {
        let host = &self.entities[id];
        host.attributes.iter().find_map(|list| {
            let Content::List(element) = list.content else { return None };
            let per_second: f64 =
                self.patterns.iter().map(|pattern| net_puts(pattern, element, host.count)).sum();
            let element = &self.entities[element];
            if element.max.is_some() || per_second <= 0.0 {
                return None;
            }
            let room = ITEM_BYTES_MAX as f64 - host.bytes();
            let appends = (room / element.element_bytes(element.bytes())).floor();
            let message = format!(
                "The list {} only grows, and the item will outgrow {} after {}: in {} at these \
                 rates. Store each {} as an item, or state the list's `max`.",
                list.name,
                bytes(ITEM_BYTES_MAX as f64),
                counted(appends, "more append"),
                duration(appends / per_second),
                element.name
            );
            Some(self.about(Rule::ItemLimit, id, message))
        })
    }

    /// A local index bounds the size of everything under one partition key.
    fn collection_limits(&self, table: &Table) -> Vec<Finding> {
        if !table.layouts.iter().any(|layout| layout.is(IndexKind::Local)) {
            return Vec::new();
        }
        let mut collections = indexmap::IndexMap::new();
        for layout in table.layouts.iter().filter(|layout| !layout.is(IndexKind::Global)) {
            for entry in &layout.entries {
                let partitions = self.partitions(layout, entry);
                let entity = &self.entities[entry.entity];
                let skew = entity.max.map_or(1.0, |(most, parent)| {
                    let is_per_partition = self.entities[parent].count <= partitions.count;
                    if is_per_partition {
                        most * self.entities[parent].count / entity.count
                    } else {
                        1.0
                    }
                });
                let (_, size) =
                    collections.entry(partitions.shape).or_insert((partitions.spelt, 0.0));
                *size += self.stored(entry).billed_bytes() / partitions.count * skew;
            }
        }
        let limit = COLLECTION_BYTES_MAX as f64;
        let too_large = collections.into_values().filter(|(_, size)| *size > limit);
        let finding = |(key, size): (String, f64)| {
            let message = format!(
                "The items under {key} reach {}, and a table with a local index allows {}. Make \
                 the index global, or split the partition.",
                bytes(size),
                bytes(limit)
            );
            Finding::new(Rule::CollectionLimit, &table.name, &table.name, message)
        };
        too_large.map(finding).collect()
    }

    fn wasteful_reads(&self, traffic: &Traffic, prices: &Prices) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (position, (pattern, served)) in traffic.iter().enumerate() {
            for (read, steps) in &served.reads {
                let Some((rule, step, message)) = self.waste(read, steps) else { continue };
                let mut finding = Finding::new(rule, &step.table, &pattern.name, message);
                if rule != Rule::ClientSideJoin && findings.len() < PROPOSALS_MAX {
                    match self.propose(traffic, position, read, prices) {
                        Ok(proposal) => finding.proposal = Some(proposal),
                        Err(reason) => finding.message += &format!(" {reason}"),
                    }
                }
                findings.push(finding);
            }
        }
        findings
    }

    fn waste<'a>(&self, read: &Read, steps: &'a [Step]) -> Option<(Rule, &'a Step, String)> {
        let wanted: f64 = read.targets.iter().map(Target::wanted).sum();
        let size = |target: &Target| target.wanted() * self.item(target.entity).1.bytes;
        let least = units_to_read(read.targets.iter().map(size).sum(), read.consistent);
        let is_selective =
            |target: &Target| target.searches_list || target.conditions().count() > 0;
        let is_wasteful = |step: &Step| step.items > 2.0 * wanted && step.units.read > 2.0 * least;
        let reads = |step: &Step| {
            format!("reads {} to return {}", counted(step.items, "item"), number(read.returned))
        };
        steps.iter().find_map(|step| {
            let (rule, message) = match step.operation {
                // A Scan that wants most of what it reads is an export, and is as it should be.
                Operation::Scan if read.targets.iter().any(is_selective) || is_wasteful(step) => {
                    let message = format!("No key serves it, so a Scan {}.", reads(step));
                    (Rule::NeedsScan, message)
                }
                Operation::Query if is_wasteful(step) => {
                    (Rule::FilterDiscardsMost, format!("Its Query {}.", reads(step)))
                }
                Operation::GetItem if step.items > 2.0 => {
                    let message = format!(
                        "It fetches {} one by one {}. Project or copy that, if the reads saved \
                         outweigh the writes added.",
                        counted(step.items, "item"),
                        step.notes.join(" and ")
                    );
                    (Rule::ClientSideJoin, message)
                }
                _ => return None,
            };
            Some((rule, step, message))
        })
    }

    fn unused_index(&self, layout: &Layout, traffic: &Traffic) -> Option<Finding> {
        let (table, index) = (&self.tables[layout.table].name, layout.index_name()?);
        let mut steps = traffic.iter().flat_map(|(_, served)| &served.steps);
        let reads_it = |step: &Step| {
            step.table == *table && step.index.as_deref() == Some(index) && step.units.read > 0.0
        };
        let message = "No pattern reads this index, yet it is written and stored. Drop it.";
        (!steps.any(reads_it))
            .then(|| Finding::new(Rule::UnusedIndex, table, index, message.into()))
    }
}

/// The entries a second by which `pattern` lengthens the busiest of `lists`.
fn net_puts(pattern: &Pattern, element: EntityId, lists: f64) -> f64 {
    let Action::Write(write) = &pattern.action else { return 0.0 };
    let makes = |change| f64::from(write.changes.contains(&(element, change)));
    let net = makes(Change::Put) - makes(Change::Delete);
    net * write.times * pattern.per_second * pattern.hottest.max(1.0 / lists)
}

fn transaction_limit(pattern: &Pattern, steps: &[Step]) -> Option<Finding> {
    let Action::Write(write) = &pattern.action else { return None };
    let written = written(steps);
    let (items_max, bytes_max) = (TRANSACTION_ITEMS_MAX as f64, TRANSACTION_BYTES_MAX as f64);
    if !write.transaction || (written.items <= items_max && written.bytes <= bytes_max) {
        return None;
    }
    let message = format!(
        "It writes {} and {}, and a transaction allows {items_max} items and {}. Split it.",
        counted(written.items, "item"),
        bytes(written.bytes),
        bytes(bytes_max)
    );
    Some(Finding::new(Rule::TransactionLimit, &steps.first()?.table, &pattern.name, message))
}

fn duration(seconds: f64) -> String {
    let units = [("year", 12.0 * MONTH_SECONDS), ("month", MONTH_SECONDS), ("day", 86_400.0)];
    match units.into_iter().find(|(_, length)| seconds >= *length) {
        Some((unit, length)) => format!("about {}", counted((seconds / length).round(), unit)),
        None => "less than a day".to_owned(),
    }
}
