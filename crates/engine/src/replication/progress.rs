//! How far each link has come, and how far the log has been trimmed. Both are JSON rows of the
//! replication's space: `l` and a region's name, and `t`.

use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use statordb_model::schema::{Mark, Replication, Table};
use statordb_model::{Error, Result, Timestamp};
use statordb_store::Consistency;

use super::group;
use crate::catalog::TableRef;
use crate::failure::OrFail;
use crate::{Engine, log};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    /// The replica that this is for. The region may have had others.
    pub group_id: String,
    pub term: u32,
    /// The next sequence number to send, in each lane.
    pub lanes: Vec<u64>,
    /// While a copy is under way, the last key that it has sent, without its space.
    pub copy: Option<Vec<u8>>,
    /// The time of the first write that only the copy can bring, because its record is gone.
    pub missed: Option<Timestamp>,
    /// The departures that a copy has been begun for.
    pub departures: u64,
    /// All of this region's writes up to this mark have been delivered.
    pub passed: Mark,
    /// Whether the replica has ever answered. If it is missing after that, it is not made again.
    pub has_answered: bool,
    /// Why the last attempt failed.
    pub failure: Option<String>,
}

impl Position {
    /// Absent until the link to the region's present replica has begun.
    pub async fn load(engine: &Engine, of: &Replication, region: &str) -> Result<Option<Self>> {
        let term = of.group.members.get(region).map(|member| member.term);
        let stored: Option<Self> = load(engine, link_key(of, region)).await?;
        Ok(stored.filter(|it| it.group_id == of.group.id && Some(it.term) == term))
    }

    /// Moves on to the first records that are sure to be in the log.
    pub fn skip(&mut self, trimmed: &[u64]) {
        self.lanes.iter_mut().zip(trimmed).for_each(|(next, trimmed)| *next = *trimmed.max(next));
    }

    /// About when the first record was written that has been trimmed before it was sent.
    pub fn first_missed(&self, table: &Table, trimmed: &[u64]) -> Option<Timestamp> {
        let behind = self.lanes.iter().zip(trimmed).filter(|(next, trimmed)| next < trimmed);
        behind.map(|(next, _)| Timestamp(*next).max(table.created)).min()
    }

    /// Says whether it was stored.
    pub async fn save(&self, engine: &Engine, table: &TableRef, region: &str) -> Result<bool> {
        save(engine, table, link_key(group::of(table), region), self).await
    }
}

/// In each lane, the sequence number below which records may have been removed. None, if empty.
pub(super) async fn trimmed(engine: &Engine, of: &Replication) -> Result<Vec<u64>> {
    Ok(load(engine, trimmed_key(of)).await?.unwrap_or_default())
}

/// Gives, for each lane, the end of the records from before `moment`, which may then be removed.
/// That is noted first, so that a link which has not sent them finds out, whatever the clock does.
pub(crate) async fn release_log(
    engine: &Engine,
    table: &TableRef,
    moment: Timestamp,
) -> Result<Vec<u64>> {
    let (Some(log), replication) = (&table.log, group::of(table)) else { return Ok(Vec::new()) };
    let mut ends = Vec::new();
    for lane in 0..log.lanes {
        ends.push(log::end_before(engine, log, lane, moment.0).await?);
    }
    let noted = trimmed(engine, replication).await?.into_iter().chain(std::iter::repeat(0));
    let marks = Vec::from_iter(noted.zip(&ends).map(|(noted, end)| noted.max(*end)));
    let has_records = ends.iter().any(|end| *end > 0);
    let is_noted = has_records && save(engine, table, trimmed_key(replication), &marks).await?;
    Ok(if is_noted { ends } else { Vec::new() })
}

fn link_key(of: &Replication, region: &str) -> Vec<u8> {
    of.space.key(0, &[b"l", region.as_bytes()].concat())
}

fn trimmed_key(of: &Replication) -> Vec<u8> {
    of.space.key(0, b"t")
}

pub(super) async fn load<T: DeserializeOwned>(engine: &Engine, key: Vec<u8>) -> Result<Option<T>> {
    let row = engine.store.get_one(key, Consistency::Strong).await.or_fail()?;
    let decoded = row.map(|row| serde_json::from_slice(&row)).transpose();
    decoded.map_err(|_| Error::damaged("position of replication"))
}

pub(super) fn encode(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).expect("a position has only string keys").into()
}

/// Writes nothing if the definition has changed, since the space may have gone with it.
async fn save(
    engine: &Engine,
    table: &TableRef,
    key: Vec<u8>,
    value: &impl Serialize,
) -> Result<bool> {
    let (row, table) = (encode(value), Arc::clone(table));
    let saved = engine.store.update(Vec::new(), move |_, changes| {
        let is_current = !table.is_retired();
        if is_current {
            changes.put(key.clone(), row.clone());
        }
        is_current
    });
    saved.await.or_fail()
}
