//! Counts the rows of a space.
//!
//! A counter that each write kept up would make every write a transaction. So the shards count
//! when asked. A large count is stored, and stands for a hundred times as long as it took.
//! Until there is a first one, a large space is given as its first [`SMALL_ROWS`] rows.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use mongodb::bson::{DateTime, Document, doc};
use mongodb::options::{Hint, ReadConcern};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;

use super::{COMMAND_TIME, Shared, bounded, document, unavailable};
use crate::{KeyRange, Result, SPACE_BYTES, Tally};

pub const TALLIES: &str = "tallies";

/// A space with fewer rows is counted afresh each time.
const SMALL_ROWS: u64 = 10_000;
/// How long a caller waits for a fresh count before it takes the stored one.
const WAIT_MAX: Duration = Duration::from_secs(1);
/// The same, when there is no stored one.
const FIRST_WAIT_MAX: Duration = Duration::from_secs(5);
const REST_FACTOR: u32 = 100;
/// DynamoDB's own counts are this old at most.
const AGE_MAX: Duration = Duration::from_secs(6 * 60 * 60);

type Space = [u8; SPACE_BYTES];

/// The counts under way on this node, and where their results will appear.
pub type Counting = Mutex<HashMap<Space, watch::Receiver<Option<Tally>>>>;

impl Shared {
    pub async fn tally(self: &Arc<Self>, space: Space) -> Result<Tally> {
        self.lease.check_open()?;
        let tallies = self.collection(TALLIES);
        let find = tallies.find_one(doc! { "_id": hex::encode(space) }).max_time(COMMAND_TIME);
        let (known, wait) = match bounded(find).await? {
            Some(stored) if DateTime::now() < *stored.get_datetime("due")? => {
                return tally_in(&stored);
            }
            Some(stored) => (tally_in(&stored)?, WAIT_MAX),
            None => {
                let first = timeout(COMMAND_TIME, self.sum(space, Some(SMALL_ROWS))).await;
                match first.map_err(|_| unavailable("MongoDB is too slow to count rows"))?? {
                    all if all.rows < SMALL_ROWS => return Ok(all),
                    first => (first, FIRST_WAIT_MAX),
                }
            }
        };
        let mut counted = self.start_count(space);
        let fresh = timeout(wait, counted.wait_for(Option::is_some)).await;
        Ok(fresh.ok().and_then(|fresh| *fresh.ok()?).unwrap_or(known))
    }

    fn start_count(self: &Arc<Self>, space: Space) -> watch::Receiver<Option<Tally>> {
        let start = || {
            let (shared, (sender, receiver)) = (Arc::clone(self), watch::channel(None));
            tokio::spawn(async move {
                let counted = timeout(AGE_MAX, shared.count(space)).await;
                shared.counting.lock().remove(&space);
                sender.send_replace(counted.ok().and_then(Result::ok));
            });
            receiver
        };
        self.counting.lock().entry(space).or_insert_with(start).clone()
    }

    /// Counts the whole space, and stores the count if it is large.
    async fn count(&self, space: Space) -> Result<Tally> {
        let began = Instant::now();
        let tally = self.sum(space, None).await?;
        let (tallies, id) = (self.collection(TALLIES), doc! { "_id": hex::encode(space) });
        if tally.rows >= SMALL_ROWS {
            let rest = AGE_MAX.min(began.elapsed() * REST_FACTOR);
            let due = DateTime::from(SystemTime::now() + rest);
            let stored =
                doc! { "rows": tally.rows as i64, "weight": tally.weight as i64, "due": due };
            bounded(tallies.replace_one(id, stored).upsert(true)).await?;
        } else {
            bounded(tallies.delete_one(id)).await?;
        }
        Ok(tally)
    }

    async fn sum(&self, space: Space, rows_max: Option<u64>) -> Result<Tally> {
        let mut filter = document::by_range(&KeyRange::prefix(space.to_vec()));
        filter.insert("w", doc! { "$gt": 0 });
        let sums = doc! { "_id": null, "rows": { "$sum": 1i64 }, "weight": { "$sum": "$w" } };
        let mut stages = vec![doc! { "$match": filter }];
        stages.extend(rows_max.map(|rows| doc! { "$limit": rows as i64 }));
        stages.push(doc! { "$group": sums });
        let mut cursor = (self.rows.aggregate(stages))
            .hint(Hint::Name("_id_".to_owned()))
            .read_concern(ReadConcern::majority())
            .selection_criteria(self.replicas.clone())
            .await?;
        match cursor.advance().await? {
            true => tally_in(&cursor.deserialize_current()?),
            false => Ok(Tally::default()),
        }
    }
}

fn tally_in(sums: &Document) -> Result<Tally> {
    Ok(Tally { rows: sums.get_i64("rows")? as u64, weight: sums.get_i64("weight")? as u64 })
}
