//! The rows of [`Space::TRANSFERS`]. The first byte after the hash tells them apart:
//!
//! | key | value |
//! |---|---|
//! | `a` | the jobs under way, oldest first, as JSON |
//! | `f`, a job's space, a number | a line of the job's `manifest-files.json` |
//! | `r`, a job's name | its [`Record`], as JSON |
//! | `t`, the hash of a kind and a client token | the name of the last job that had the token |

use std::ops::ControlFlow;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use statordb_model::key::Space;
use statordb_model::{Error, Result};
use statordb_store::{Changes, Consistency, Direction, KeyRange};
use twox_hash::XxHash3_128;

use super::{Kind, Record, Status};
use crate::Engine;
use crate::failure::OrFail;

const KEPT_FOR: Duration = Duration::from_secs(90 * 24 * 60 * 60);
const ROWS_PER_SCAN: usize = 256;

/// As much of a job under way as the quotas and the runner need.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Active {
    pub name: String,
    pub kind: Kind,
    pub space: Space,
    pub table: Space,
    pub is_accelerated: bool,
}

fn key(parts: &[&[u8]]) -> Vec<u8> {
    Space::TRANSFERS.key(0, &parts.concat())
}

fn active_key() -> Vec<u8> {
    key(&[b"a"])
}

fn files(record: &Record) -> KeyRange {
    KeyRange::prefix(key(&[b"f", &record.space.bytes()]))
}

fn record_key(name: &str) -> Vec<u8> {
    key(&[b"r", name.as_bytes()])
}

fn token_key(kind: Kind, token: &str) -> Vec<u8> {
    key(&[b"t", &XxHash3_128::oneshot(format!("{kind}/{token}").as_bytes()).to_be_bytes()])
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("a job has only string keys")
}

fn decode<T: DeserializeOwned>(row: Option<&[u8]>) -> Result<Option<T>> {
    row.map(serde_json::from_slice).transpose().map_err(|_| Error::damaged("export or import"))
}

async fn get<T: DeserializeOwned>(engine: &Engine, key: Vec<u8>) -> Result<Option<T>> {
    decode(engine.store.get_one(key, Consistency::Strong).await.or_fail()?.as_deref())
}

pub(crate) async fn load(engine: &Engine, name: &str) -> Result<Option<Record>> {
    get(engine, record_key(name)).await
}

pub(super) async fn active(engine: &Engine) -> Result<Vec<Active>> {
    Ok(get(engine, active_key()).await?.unwrap_or_default())
}

pub(super) async fn with_token(engine: &Engine, kind: Kind, token: &str) -> Result<Option<Record>> {
    match get::<String>(engine, token_key(kind, token)).await? {
        Some(name) => load(engine, &name).await,
        None => Ok(None),
    }
}

/// Stores a new job, if `admit` allows it beside those under way. Stores nothing, and says so, if
/// its token no longer belongs to the job named `replaced`.
pub(super) async fn insert(
    engine: &Engine,
    record: &Record,
    replaced: Option<String>,
    admit: fn(&Active, &[Active]) -> Result<()>,
) -> Result<Result<bool>> {
    let Record { kind, space, table, is_accelerated, .. } = *record;
    let new = Active { name: record.name(), kind, space, table, is_accelerated };
    let (row, token) = (encode(record), record.token.as_ref().map(|it| token_key(kind, it)));
    let reads = [active_key()].into_iter().chain(token.clone()).collect();
    let inserted = engine.store.update(reads, move |found, changes| {
        if decode::<String>(found.get(1).copied().flatten())? != replaced {
            return Ok(false);
        }
        let mut active: Vec<Active> = decode(found[0])?.unwrap_or_default();
        admit(&new, &active)?;
        active.push(new.clone());
        changes.put(active_key(), encode(&active));
        changes.put(record_key(&new.name), row.clone());
        token.iter().for_each(|key| changes.put(key.clone(), encode(&new.name)));
        Ok(true)
    });
    inserted.await.or_fail()
}

/// Changes a job that has not ended, and gives it as it then is.
async fn change(
    engine: &Engine,
    name: String,
    edit: impl Fn(&mut Record, &mut Changes) + Send + 'static,
) -> Result<Record> {
    let changed =
        engine.store.update(vec![record_key(&name), active_key()], move |found, changes| {
            let mut record: Record = decode(found[0])?.ok_or_else(|| Error::damaged("job"))?;
            let mut active: Vec<Active> = decode(found[1])?.unwrap_or_default();
            if record.ended.is_none() {
                edit(&mut record, changes);
                changes.put(record_key(&name), encode(&record));
                if record.ended.is_some() {
                    active.retain(|job| job.name != name);
                    changes.put(active_key(), encode(&active));
                }
            }
            Ok(record)
        });
    changed.await.or_fail()?
}

/// Stores a job's progress, with the manifest's line for the file that it has just written. Gives
/// its status, which a request may have changed.
pub(super) async fn save(
    engine: &Engine,
    record: &Record,
    line: Option<Vec<u8>>,
) -> Result<Status> {
    let progress = record.progress.clone();
    let file = [files(record).start, progress.files.to_be_bytes().to_vec()].concat();
    let saved = change(engine, record.name(), move |stored, changes| {
        stored.progress = progress.clone();
        line.iter().for_each(|line| changes.put(file.clone(), line.clone()));
    });
    Ok(saved.await?.status)
}

pub(super) async fn end(engine: &Engine, record: Record) -> Result<()> {
    change(engine, record.name(), move |stored, _| *stored = record.clone()).await.map(drop)
}

pub(crate) async fn cancel(engine: &Engine, record: &Record) -> Result<Record> {
    change(engine, record.name(), |stored, _| stored.status = Status::Cancelling).await
}

/// The lines that were saved with a job's progress, in order.
pub(super) async fn manifest(engine: &Engine, record: &Record) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    let visit = |row: &[u8]| {
        lines.extend_from_slice(row);
        Ok(ControlFlow::Continue(()))
    };
    scan(engine, files(record), visit).await.map(|()| lines)
}

/// The first `count` jobs of a kind that are `wanted`, going backwards from the name `before`.
pub(crate) async fn list(
    engine: &Engine,
    kind: Kind,
    before: Option<&str>,
    count: usize,
    wanted: impl Fn(&Record) -> bool + Send + Sync,
) -> Result<Vec<Record>> {
    let mut range = KeyRange::prefix(record_key(&format!("{kind}/")));
    range.direction = Direction::Backward;
    before.into_iter().for_each(|name| range.resume_after(record_key(name)));
    let mut records = Vec::new();
    let visit = |row: &[u8]| {
        records.extend(decode(Some(row))?.filter(&wanted));
        Ok(if records.len() < count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    };
    scan(engine, range, visit).await.map(|()| records)
}

async fn scan(
    engine: &Engine,
    mut range: KeyRange,
    mut visit: impl FnMut(&[u8]) -> Result<ControlFlow<()>> + Send,
) -> Result<()> {
    loop {
        let (mut last, mut outcome) = (None, Ok(ControlFlow::Continue(())));
        let mut visit_row = |key: &[u8], row: &[u8]| {
            (last, outcome) = (Some(key.to_vec()), visit(row));
            outcome.clone().unwrap_or(ControlFlow::Break(()))
        };
        let store = &engine.store;
        store.scan(&range, ROWS_PER_SCAN, Consistency::Strong, &mut visit_row).await.or_fail()?;
        match (outcome?, last) {
            (ControlFlow::Continue(()), Some(last)) => range.resume_after(last),
            _ => return Ok(()),
        }
    }
}

/// Deletes some of the jobs that AWS would no longer list. Says whether there were any.
pub(super) async fn forget_old(engine: &Engine, kind: Kind) -> Result<bool> {
    let now = engine.clock.now();
    let is_old = |record: &Record| record.ended.is_some_and(|ended| ended + KEPT_FOR <= now);
    let old = list(engine, kind, None, ROWS_PER_SCAN, is_old).await?;
    for record in &old {
        let mut rest = Some(files(record));
        while let Some(range) = rest {
            rest = engine.store.delete_range(range, ROWS_PER_SCAN).await.or_fail()?;
        }
        let (name, token) = (record.name(), record.token.as_ref().map(|it| token_key(kind, it)));
        let deleted = engine.store.update(Vec::from_iter(token.clone()), move |found, changes| {
            changes.delete(record_key(&name));
            if let Some(token) = token.as_ref().filter(|_| found[0] == Some(&encode(&name))) {
                changes.delete(token.clone());
            }
        });
        deleted.await.or_fail()?;
    }
    Ok(!old.is_empty())
}
