//! Notices a page that is followed by a read for each of its items.
//!
//! Clients run in parallel and share connections, so order alone says little. Instead the values
//! in a sampled page are remembered for a short while, and reads whose keys hold them are counted.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use statordb_model::key::PREFIX_BYTES;
use statordb_model::{Item, Timestamp, ValueRef, ValueType};

use super::{Access, PatternId};
use crate::usage::{Action, segments};

/// How many of a page's items are watched. Each has a bit in a mask.
pub const WATCHED_ITEMS_MAX: usize = u16::BITS as usize;
const WATCHES_MAX: usize = 16;
const TOKENS_PER_ITEM_MAX: usize = 128;
const VALUE_BYTES_MAX: usize = 256;
const FOLLOWERS_MAX: usize = 8;
/// Fewer reads can cover a page by chance, as when an attribute has only two values.
const DISTINCT_READS_MIN: usize = 3;
const LIFETIME: Duration = Duration::from_secs(10);
/// The unrelated reads, of other clients perhaps, that a watch sits out at first and for each hit.
const PATIENCE_READS: usize = 48;
const PATIENCE_READS_PER_HIT: usize = 16;

pub(super) struct Watch {
    source: PatternId,
    items: usize,
    /// The items that hold each segment of a value.
    tokens: HashMap<u64, u16>,
    /// The item that has each key in the table.
    keys: HashMap<u64, u16>,
    /// The partitions of the table that the items lie in.
    partitions: HashSet<u64>,
    followers: Vec<(PatternId, Progress)>,
    patience: usize,
    deadline: Timestamp,
}

/// The items of a page that one pattern has read something for.
#[derive(Default)]
struct Progress {
    /// A read covers all the items that hold its key, since a client may drop repeated keys.
    covered: u16,
    distinct_reads: usize,
}

impl Progress {
    fn is_complete(&self, items: usize) -> bool {
        self.covered.count_ones() as usize * 5 >= items * 4
            && self.distinct_reads >= DISTINCT_READS_MIN.min(items)
    }
}

/// What a GetItem or Query asks for, as hashes.
struct Read {
    pattern: PatternId,
    /// The key of a GetItem.
    key: Option<u64>,
    /// The partition of a Query.
    partition: Option<u64>,
    tokens: Vec<u64>,
}

/// A pattern has read something for nearly every item of a page.
pub(super) struct Joined {
    pub source: PatternId,
    pub rereads: bool,
}

fn hash(bytes: &[u8]) -> u64 {
    FixedState::default().hash_one(bytes)
}

fn scalar_text(value: ValueRef<'_>) -> Option<Vec<u8>> {
    match value.value_type().filter(|_| value.json().len() <= VALUE_BYTES_MAX)? {
        ValueType::String => Some(value.as_bytes()?.into_owned()),
        ValueType::Number => Some(value.as_number()?.to_string().into_bytes()),
        _ => None,
    }
}

impl Watch {
    /// `items` are the first of the `returned` items of a page.
    pub fn new(
        source: PatternId,
        access: &Access<'_>,
        items: &[Item],
        returned: usize,
        now: Timestamp,
    ) -> Self {
        let (mut tokens, mut keys) = (HashMap::default(), HashMap::default());
        let mut partitions = HashSet::default();
        let asked = &access.layout().partition[..access.key_parts()];
        for (item, position) in items.iter().map(Item::view).zip(0..WATCHED_ITEMS_MAX) {
            let own = item
                .attributes()
                .filter(|(name, _)| asked.iter().all(|key| *key.name.as_bytes() != **name));
            for text in own.filter_map(|(_, value)| scalar_text(value)) {
                for (segment, _) in segments(&text) {
                    if tokens.len() < TOKENS_PER_ITEM_MAX * (position + 1) {
                        *tokens.entry(hash(segment)).or_default() |= 1 << position;
                    }
                }
            }
            if let Ok(key) = access.table.key.key_of(item) {
                keys.insert(hash(&key), 1 << position);
                partitions.extend(key.get(..PREFIX_BYTES).map(hash));
            }
        }
        // A value that every item holds does not lead to any one of them.
        tokens.retain(|_, holders: &mut u16| (holders.count_ones() as usize) < items.len());
        let (patience, deadline) = (PATIENCE_READS + returned, now + LIFETIME);
        let (items, followers) = (items.len(), Vec::new());
        Self { source, items, tokens, keys, partitions, followers, patience, deadline }
    }

    /// The items that could have led to a read.
    fn holders(&self, read: &Read) -> Option<u16> {
        let holders = read.tokens.iter().filter_map(|token| self.tokens.get(token).copied());
        let holders = holders.min_by_key(|holders| holders.count_ones())?;
        // Items that share a partition do not refer to it.
        let is_own = read.partition.is_some_and(|partition| self.partitions.contains(&partition));
        Some(holders).filter(|holders| !is_own || holders.count_ones() == 1)
    }

    /// Credits a read to its items. Gives the join if that completes one.
    fn see(&mut self, read: &Read) -> Option<Joined> {
        self.patience -= 1;
        let reread = read.key.and_then(|key| self.keys.get(&key).copied());
        let (reader, holders) = (read.pattern, reread.or_else(|| self.holders(read))?);
        if self.followers.len() < FOLLOWERS_MAX
            && self.followers.iter().all(|(id, _)| *id != reader)
        {
            self.followers.push((reader, Progress::default()));
        }
        let (_, done) = self.followers.iter_mut().find(|(id, _)| *id == reader)?;
        if holders & !done.covered == 0 {
            return None;
        }
        let was_complete = done.is_complete(self.items);
        done.distinct_reads += 1;
        done.covered |= holders;
        self.patience += PATIENCE_READS_PER_HIT;
        let is_complete = !was_complete && done.is_complete(self.items);
        is_complete.then_some(Joined { source: self.source, rereads: reread.is_some() })
    }
}

#[derive(Default)]
pub(super) struct Watches(VecDeque<Watch>);

impl Watches {
    pub fn add(&mut self, watch: Watch) {
        if self.0.len() == WATCHES_MAX {
            self.0.pop_front();
        }
        self.0.push_back(watch);
    }

    /// Shows a GetItem or Query to every watch.
    pub fn see(&mut self, reader: PatternId, access: &Access<'_>, now: Timestamp) -> Vec<Joined> {
        self.0.retain(|watch| watch.patience > 0 && now < watch.deadline);
        if self.0.is_empty() {
            return Vec::new();
        }
        let is_get = access.action == Action::Get;
        let read = Read {
            pattern: reader,
            key: is_get.then(|| hash(access.key)),
            partition: access.key.get(..PREFIX_BYTES).filter(|_| !is_get).map(hash),
            tokens: key_tokens(access),
        };
        self.0.iter_mut().filter_map(|watch| watch.see(&read)).collect()
    }
}

/// The id in each part of the key: its last segment with a digit, or else the last of a partition key.
fn key_tokens(access: &Access<'_>) -> Vec<u64> {
    let layout = access.layout();
    let parts = layout.parts(access.key).take(access.key_parts()).enumerate();
    let tokens = parts.filter_map(|(position, part)| {
        let text = part.text();
        let all = || segments(text.as_bytes()).map(|(segment, _)| segment);
        let id = all().filter(|segment| segment.iter().any(u8::is_ascii_digit)).last();
        id.or_else(|| all().last().filter(|_| position < layout.partition.len())).map(hash)
    });
    tokens.collect()
}
