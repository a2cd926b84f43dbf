//! Finds out that this region has forgotten writes, as it has if its data was put back from an
//! older copy, and removes the items whose deletion it forgot.
//!
//! Regions show each other where their logs end, and keep what they were shown as a [`Witness`].
//! A region that is reminded of a record which it lacks notes a *lapse* in the group, and that has
//! every link copy. It looks before it shows a later end, and before it takes any other news.
//!
//! A copy cannot bring a tombstone that has gone. So each [`Page`] says which keys it covers, and up
//! to which clock its sender has had every write: an item that old which it lacks was deleted.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use statordb_model::schema::{Mark, Replication, Table};
use statordb_model::{Item, ItemRef, Result, Timestamp, Version};
use statordb_store::{Consistency, KeyRange};

use super::message::{CHANGES_MAX, Page};
use super::{group, progress};
use crate::catalog::TableRef;
use crate::failure::OrFail;
use crate::log::{self, Cause};
use crate::{Engine, write};

/// Where the lanes of a region's log ended, at some time after its latest lapse.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Ends {
    lapse: Timestamp,
    /// With the clock of each last record, since a log that has lost one may use its number again.
    lanes: Vec<(u64, Timestamp)>,
}

/// What another region has itself told this one: a JSON row of the replication's space, under `w`
/// and that region's name.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Witness {
    /// The replica that this is of. The region may have had others.
    replica: (String, u32),
    pub ends: Ends,
    pub passed: Mark,
}

impl Ends {
    pub async fn own(engine: &Engine, table: &Table) -> Result<Self> {
        let lanes = last_records(engine, table, std::iter::repeat(u64::MAX)).await?;
        Ok(Self { lapse: group::of(table).lapse(), lanes })
    }

    fn raise(&mut self, shown: &Self) {
        if shown.lapse > self.lapse || self.lanes.is_empty() {
            self.clone_from(shown);
        } else if shown.lapse == self.lapse {
            self.lanes.iter_mut().zip(&shown.lanes).for_each(|(end, to)| *end = *to.max(end));
        }
    }

    /// A record that has been trimmed along with later ones counts as lacking, since nothing tells.
    async fn are_lacking(&self, engine: &Engine, table: &Table) -> Result<bool> {
        let replication = group::of(table);
        if self.lapse < replication.lapse() {
            return Ok(false);
        }
        let ends = Vec::from_iter(self.lanes.iter().map(|(end, _)| *end));
        let found = last_records(engine, table, ends).await?;
        if found == self.lanes {
            return Ok(false);
        }
        let trimmed = progress::trimmed(engine, replication).await?;
        let mut lanes = self.lanes.iter().zip(found).enumerate();
        Ok(lanes.any(|(lane, (seen, found))| *seen != found && trimmed.get(lane) != Some(&seen.0)))
    }
}

/// Asks for all the lanes at once, since in a cluster each takes a round trip.
async fn last_records(
    engine: &Engine,
    table: &Table,
    before: impl IntoIterator<Item = u64>,
) -> Result<Vec<(u64, Timestamp)>> {
    let Some(log) = &table.log else { return Ok(Vec::new()) };
    let last = |(lane, before)| log::last_before(engine, log, lane, before);
    let reads = Vec::from_iter((0..log.lanes).zip(before).map(last));
    try_join_all(reads).await
}

impl Witness {
    pub async fn load(engine: &Engine, of: &Replication, region: &str) -> Result<Self> {
        let stored = progress::load(engine, key(of, region)).await?;
        Ok(Self::of_replica(replica(of, region), stored))
    }

    /// Adds to what the region has shown before. False if the definition has changed meanwhile.
    pub async fn note(
        engine: &Engine,
        table: &TableRef,
        region: &str,
        shown: &Ends,
        passed: Mark,
    ) -> Result<bool> {
        let (key, replica) = (key(group::of(table), region), replica(group::of(table), region));
        let (table, shown) = (Arc::clone(table), shown.clone());
        let noted = engine.store.update(vec![key.clone()], move |found, changes| {
            let stored = found[0].and_then(|row| serde_json::from_slice(row).ok());
            let before = Self::of_replica(replica.clone(), stored);
            let mut after = Self { passed: before.passed.max(passed), ..before.clone() };
            after.ends.raise(&shown);
            // The space may have gone with the definition.
            let is_current = !table.is_retired();
            if is_current && after != before {
                changes.put(key.clone(), progress::encode(&after));
            }
            is_current
        });
        noted.await.or_fail()
    }

    fn of_replica(replica: (String, u32), stored: Option<Self>) -> Self {
        stored.filter(|it| it.replica == replica).unwrap_or(Self { replica, ..Self::default() })
    }
}

fn key(of: &Replication, region: &str) -> Vec<u8> {
    of.space.key(0, &[b"w", region.as_bytes()].concat())
}

fn replica(of: &Replication, region: &str) -> (String, u32) {
    (of.group.id.clone(), of.group.members.get(region).map_or(0, |member| member.term))
}

/// Notes a lapse if the log lacks what another region has `seen` of it.
pub(super) async fn check(engine: &Engine, table: &TableRef, seen: &Ends) -> Result<TableRef> {
    if table.deleted.is_some() || !seen.are_lacking(engine, table).await? {
        return Ok(Arc::clone(table));
    }
    tracing::warn!(
        table = table.name,
        "this replica may lack writes that it once had, so the replicas will merge all their items"
    );
    let at = engine.clock.now().max(seen.lapse.next());
    let noted = group::amend(engine, table, |replication| {
        replication.group.note_lapse(&replication.region, at);
    });
    noted.await
}

/// Deletes the items that `page` shows to have been deleted. `sent` holds its rows.
pub(super) async fn sweep(
    engine: &Engine,
    table: &TableRef,
    page: &Page,
    sent: &[Item],
) -> Result<()> {
    let replication = group::of(table);
    if replication.group.lapses.is_empty() || page.stable <= replication.stable {
        return Ok(());
    }
    let sent: HashSet<_> =
        sent.iter().filter_map(|row| table.key.key_of(row.view()).ok()).collect();
    let space = table.key.space.bytes();
    let mut range = KeyRange::prefix(space.to_vec());
    if let Some(last) = &page.last {
        range = KeyRange::new(space.to_vec(), [space.as_slice(), last, &[0]].concat());
    }
    let mut after = Some([space.as_slice(), &page.after].concat());
    while let Some(key) = after.take() {
        range.resume_after(key);
        let mut tombstones = Vec::new();
        let mut visit = |key: &[u8], row: &[u8]| {
            after = Some(key.to_vec());
            if !sent.contains(key) {
                tombstones.extend(tombstone(table, row, page.stable).transpose());
            }
            ControlFlow::Continue(())
        };
        engine.store.scan(&range, CHANGES_MAX, Consistency::Strong, &mut visit).await.or_fail()?;
        let tombstones = tombstones.into_iter().collect::<Result<Vec<_>>>()?;
        // As this region's own, so that they follow wherever its copies have taken the items.
        write::replicate(engine, table, &tombstones, Cause::Request).await?;
    }
    Ok(())
}

/// For an item no later than `stable`, a tombstone that beats it and no later write.
fn tombstone(table: &Table, row: &[u8], stable: Timestamp) -> Result<Option<Item>> {
    let Some(item) = ItemRef::live(Some(row))?.filter(|it| it.version().clock <= stable) else {
        return Ok(None);
    };
    let key = item.decode_only(table.key.attributes().map(|attribute| attribute.name.as_str()))?;
    let version = Version { clock: item.version().clock.next(), origin: 0 };
    Ok(Some(Item::tombstone(&key).with_version(version)))
}
