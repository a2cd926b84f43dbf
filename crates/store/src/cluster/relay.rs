//! Moves what waits in outboxes to the rows and lanes that it is meant for.
//!
//! Each bucket has a *receipt*: a row that lists the entries that were moved last. A step
//! 1. takes the receipt's entries out of their outboxes, unless it knows that they are out;
//! 2. reads some of the bucket's outboxes, strongly;
//! 3. commits their mutations and a new receipt in one transaction, if the old receipt stands.
//!
//! So each entry is applied once, and those of one outbox in order, even if two nodes relay the
//! same bucket or one wakes from a pause. Dealing the buckets among nodes only saves work. The
//! transaction locks no row that clients write.
//!
//! The transaction also raises a counter that numbers the appends to lanes of one hash. So those
//! commit in the order of their numbers, and a reader never finds a record behind its position.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use mongodb::bson::{Document, doc};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::command::Fate;
use super::plan::{Edit, Edits, Expected, Row};
use super::read::{Fetched, Level, Query};
use super::{COMMAND_TIME, Shared, bounded, document, receipt};
use crate::{Direction, Mutation, Result};

pub const PENDING_INDEX: &str = "pending";

const STRIDE_MAX: usize = 512;
const BYTES_PER_STEP: usize = 4 << 20;
/// How often a node looks for what other nodes have written to its buckets.
const POLLING_PERIOD: Duration = Duration::from_millis(100);
/// Lets entries gather, since a step costs much the same for one as for many.
const PAUSE_BETWEEN_STEPS: Duration = Duration::from_millis(50);
/// A few failures are usual while buckets change hands or ranges migrate.
const FAILURES_BEFORE_WARNING: u64 = 20;

pub struct Relays {
    has_work: Vec<Notify>,
    /// The buckets that this node relays.
    own: Mutex<Range<u32>>,
    /// An epoch that every node has settled on. A later ghost must stay, to tell of its epoch.
    pub settled: AtomicU64,
}

impl Relays {
    pub fn new(buckets: u32) -> Self {
        let has_work = (0..buckets).map(|_| Notify::new()).collect();
        Self { has_work, own: Mutex::new(0..0), settled: AtomicU64::new(0) }
    }

    pub fn buckets(&self) -> u32 {
        self.has_work.len() as u32
    }

    pub fn bucket_of(&self, key: &[u8]) -> u32 {
        ((u64::from(document::hash_of(key)) * u64::from(self.buckets())) >> 32) as u32
    }

    /// The least hash of a bucket.
    fn start(&self, bucket: u32) -> i64 {
        (u64::from(bucket) << 32).div_ceil(self.buckets().into()) as i64
    }

    /// Takes the share of the node with this rank, or none.
    pub fn deal(&self, rank: Option<usize>, nodes: usize) {
        let first = |rank: usize| (rank * self.has_work.len() / nodes) as u32;
        *self.own.lock() = rank.map_or(0..0, |rank| first(rank)..first(rank + 1));
    }

    fn wake(&self, bucket: u32) {
        if self.own.lock().contains(&bucket) {
            self.has_work[bucket as usize].notify_one();
        }
    }

    /// Matches the documents that the relays of these buckets have work in.
    fn pending(&self, buckets: Range<u32>) -> Document {
        doc! {
            "p": { "$in": buckets.clone().map(|bucket| bucket as i32).collect::<Vec<_>>() },
            "h": { "$gte": self.start(buckets.start), "$lt": self.start(buckets.end) },
        }
    }
}

/// A walk through pending documents in the order of their keys, so that no busy one holds up the
/// rest.
pub struct Walk {
    /// The last id that it has passed. None between walks.
    after: Option<String>,
    /// The most documents of the next step, and the most entries of each.
    stride: usize,
}

impl Default for Walk {
    fn default() -> Self {
        Self { after: None, stride: STRIDE_MAX }
    }
}

impl Walk {
    pub fn is_over(&self) -> bool {
        self.after.is_none()
    }

    pub fn advance(&mut self, fetched: &Fetched) -> Result<()> {
        let last = fetched.documents.last().filter(|_| fetched.filled);
        self.after = last.map(|last| last.get_str("_id")).transpose()?.map(str::to_owned);
        self.stride = STRIDE_MAX.min(2 * self.stride);
        Ok(())
    }

    /// A step may have failed for its size, and would then fail for good if it stayed the same.
    fn stumble(&mut self) {
        self.stride = self.stride.div_ceil(2);
    }
}

#[derive(Default)]
struct Relay {
    /// The bucket's receipt, if all of its entries are known to be out of their outboxes.
    cleared: Option<Expected>,
    walk: Walk,
}

impl Shared {
    pub fn wake_relays(&self, edits: &Edits) {
        let keys = edits.iter().filter(|(_, edit)| edit.needs_relay());
        keys.for_each(|(key, _)| self.relays.wake(self.relays.bucket_of(key)));
    }

    pub async fn watch_outboxes(self: Arc<Self>) {
        loop {
            sleep(POLLING_PERIOD).await;
            let own = self.relays.own.lock().clone();
            if own.is_empty() {
                continue;
            }
            let buckets = self.rows.distinct("p", self.relays.pending(own)).max_time(COMMAND_TIME);
            let buckets = bounded(buckets).await.unwrap_or_default();
            buckets
                .iter()
                .filter_map(|bucket| bucket.as_i32())
                .for_each(|bucket| self.relays.wake(bucket as u32));
        }
    }

    pub async fn relay(self: Arc<Self>, bucket: u32) {
        let (mut relay, mut failures) = (Relay::default(), 0);
        loop {
            if relay.walk.is_over() {
                self.relays.has_work[bucket as usize].notified().await;
            }
            match self.relay_step(bucket, &mut relay).await {
                Ok(()) => failures = 0,
                Err(error) => {
                    (relay.cleared, failures) = (None, failures + 1);
                    relay.walk.stumble();
                    if failures == FAILURES_BEFORE_WARNING {
                        tracing::warn!(%error, bucket, "global indexes and logs are held up");
                    }
                }
            }
            if relay.walk.is_over() || failures > 0 {
                sleep(PAUSE_BETWEEN_STEPS).await;
            }
        }
    }

    async fn relay_step(&self, bucket: u32, relay: &mut Relay) -> Result<()> {
        let receipt_key = document::own_key(self.relays.start(bucket) as u32, "receipt");
        let cleared = match relay.cleared {
            Some(cleared) => cleared,
            None => self.clear_receipt(&receipt_key).await?,
        };
        let projection = doc! { "o": 1, "r": 1, "e": 1, "w": 1 };
        let pending = self.next_pending(bucket..bucket + 1, projection, &relay.walk).await?;
        let settled = self.relays.settled.load(Ordering::Acquire);
        let (receipt, outboxes) = receipt::open(&pending.documents, relay.walk.stride, settled)?;
        relay.cleared = Some(cleared);
        if outboxes.iter().any(|outbox| !outbox.is_empty()) {
            let mut edits = self.deliveries(outboxes).await?;
            let edit = Edit::new(cleared, Row::Put(Bytes::copy_from_slice(receipt.as_bytes()), 0));
            relay.cleared = Some(Expected::Revision(edit.revision));
            edits.insert(receipt_key, edit);
            let permit = self.lease.permit(None).await?;
            Fate::all_committed([self.transact(&self.operations(&edits, &permit)).await])?;
        }
        self.take_out(&receipt).await?;
        relay.walk.advance(&pending)
    }

    pub async fn next_pending(
        &self,
        buckets: Range<u32>,
        projection: Document,
        walk: &Walk,
    ) -> Result<Fetched> {
        let mut filter = self.relays.pending(buckets);
        filter.insert("_id", doc! { "$gt": walk.after.as_deref().unwrap_or_default() });
        let query = Query {
            index: PENDING_INDEX,
            order: Some(Direction::Forward),
            rows_max: walk.stride,
            bytes_max: BYTES_PER_STEP,
            ..Query::new(filter, projection)
        };
        self.fetch(&query, Level::Strong).await
    }

    /// The edits that carry out the mutations of each outbox, in order.
    async fn deliveries(&self, outboxes: Vec<Vec<Mutation>>) -> Result<Edits> {
        let (mut edits, mut appends) = (Edits::new(), BTreeMap::<_, Vec<_>>::new());
        let mut set = |key, row| drop(edits.insert(key, Edit::new(Expected::Anything, row)));
        for outbox in outboxes {
            let mut highest = 0;
            for mutation in outbox {
                match mutation {
                    Mutation::Put { key, value, weight } => set(key, Row::Put(value, weight)),
                    Mutation::Delete { key } => set(key, Row::Delete),
                    Mutation::Append { lane, floor, value } => {
                        highest = floor.max(highest);
                        let counter = document::own_key(document::hash_of(&lane), "sequence");
                        appends.entry(counter).or_default().push((highest, lane, value));
                    }
                }
            }
        }
        let counters =
            self.get(&appends.keys().cloned().collect::<Vec<_>>(), Level::Tentative).await?;
        for (counter, mut records) in appends {
            let stored = counters.get(&counter);
            let last = stored.and_then(|stored| stored.value.as_ref()?.first_chunk());
            let mut last = last.map_or(0, |bytes| u64::from_be_bytes(*bytes));
            // Sorting by floor keeps numbers close to their floors, and each outbox in order.
            records.sort_by_key(|(floor, ..)| *floor);
            for (floor, lane, value) in records {
                last = last.saturating_add(1).max(floor);
                let key = [lane.as_slice(), &last.to_be_bytes()].concat();
                edits.insert(key, Edit::new(Expected::Anything, Row::Put(value, 0)));
            }
            let row = Row::Put(Bytes::copy_from_slice(&last.to_be_bytes()), 0);
            edits.insert(counter, Edit::new(Expected::as_found(stored), row));
        }
        Ok(edits)
    }
}

#[cfg(test)]
mod tests {
    use mongodb::bson::rawdoc;

    use super::*;

    #[test]
    fn a_step_that_fails_is_tried_again_smaller_from_the_same_place() {
        let fetched = Fetched { documents: vec![rawdoc! { "_id": "0a" }], bytes: 0, filled: true };
        let mut walk = Walk::default();
        walk.advance(&fetched).unwrap();
        (0..20).for_each(|_| walk.stumble());
        assert_eq!((walk.after.as_deref(), walk.stride), (Some("0a"), 1));
        (0..20).for_each(|_| walk.advance(&fetched).unwrap());
        assert_eq!(walk.stride, STRIDE_MAX);
    }
}
