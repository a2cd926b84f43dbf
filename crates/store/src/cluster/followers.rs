//! Waits for the relays to move what is in the outboxes now.

use std::time::Instant;

use mongodb::bson::doc;
use tokio::time::sleep;

use super::document::{self, documents_in};
use super::members::WAITING_PERIOD;
use super::read::{Level, Query};
use super::relay::Walk;
use super::{PATIENCE, Shared, unavailable};
use crate::Result;

impl Shared {
    pub async fn await_followers(&self) -> Result<()> {
        let (buckets, mut walk) = (0..self.relays.buckets(), Walk::default());
        loop {
            let pending = self.next_pending(buckets.clone(), doc! { "o.i": 1 }, &walk).await?;
            walk.advance(&pending)?;
            let (mut keys, mut newest) = (Vec::new(), Vec::new());
            for row in &pending.documents {
                if let Some(entry) = documents_in(row, "o")?.last() {
                    keys.push(document::key_in(row)?);
                    newest.push(entry.get_i64("i")?);
                }
            }
            if !keys.is_empty() {
                self.await_relayed(&keys, newest).await?;
            }
            if walk.is_over() {
                return Ok(());
            }
        }
    }

    async fn await_relayed(&self, keys: &[Vec<u8>], entries: Vec<i64>) -> Result<()> {
        let mut filter = document::by_keys(keys);
        filter.insert("o.i", doc! { "$in": entries });
        let query = Query { rows_max: 1, ..Query::new(filter, doc! { "_id": 1 }) };
        let began = Instant::now();
        // A replica that is behind lacks the entries too, so only a strong read can end the wait.
        for level in [Level::Tentative, Level::Strong] {
            while self.fetch(&query, level).await?.filled {
                if began.elapsed() > 4 * PATIENCE {
                    return Err(unavailable("indexes and logs are far behind their tables"));
                }
                sleep(WAITING_PERIOD).await;
            }
        }
        Ok(())
    }
}
