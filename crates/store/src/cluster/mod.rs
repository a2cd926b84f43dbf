//! The cluster store: any number of nodes, which keep nothing, on MongoDB 8.0 or later.
//!
//! Each row is a document in one collection, which is sharded on the hash in the row's key. Each
//! write gives the document a random *revision*, so a row that is deleted and made again never
//! passes for what it was.
//!
//! **A write** reads its rows from the primary, decides, and commits with a majority on condition
//! that the revisions still stand. The first read may be stale, since the commit checks it.
//! - One document takes one conditional update. Several take a transaction.
//! - MongoDB's transactions lock only what they change. So ours also change each document that was
//!   only read, making a *ghost* (a document with no value) for an absent one. Holding all of
//!   their locks until the commit, they are serializable.
//! - A group that changes nothing has no commit to check its read. It decides again on a strong
//!   read, or on a snapshot if it has several rows.
//! - After an unknown outcome, only an update that names the revision it replaces is sent again,
//!   because that cannot apply twice. Finding its new revision in the row also settles the matter.
//!   Otherwise the caller is told.
//!
//! **A strong read** has the linearizable read concern: it reads on the primary, waits for
//! prepared transactions, and then proves with a write that the primary still has its majority.
//! A router may choose a snapshot from before writes that went through another router. So
//! **a snapshot** is a strong read followed by a snapshot read no older than that.
//!
//! **What may follow** a write is pushed on the *outbox* of the document that it follows from, in
//! the same update, so a plain write needs no transaction. A deleted row stays as a ghost until its
//! outbox is empty, so the order of one row's changes holds across deletions. The hash is divided
//! into *buckets*, and a relay empties the outboxes of each: see [`relay`].
//!
//! **A lease** bounds what a paused node can do: see [`lease`]. Two nodes can be an epoch apart for
//! a moment, so a document also holds the epoch of its last writer, and a node that is behind that
//! catches up before it decides. A deleted row stays as a ghost until every node has its epoch.
//! Thus a row is never written on a new cache and then on an old one.

mod command;
mod document;
mod followers;
mod lease;
mod locks;
mod members;
mod plan;
mod read;
mod receipt;
mod relay;
mod setup;
mod tally;
mod turns;
mod write;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mongodb::bson::{Document, RawDocumentBuf};
use mongodb::options::SelectionCriteria;
use mongodb::{Client, Collection, Database};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::{
    Consistency, Group, KeyRange, Node, Result, SPACE_BYTES, Store, StoreError, Tally, VisitRow,
    VisitValue, Work,
};

/// The longest that MongoDB works on one command.
const COMMAND_TIME: Duration = Duration::from_secs(5);
/// How long a call keeps trying before it gives up.
const PATIENCE: Duration = Duration::from_secs(8);

#[derive(Clone, Debug)]
pub struct ClusterOptions {
    /// How long a node may go on without a renewal. It should outlast an election.
    pub lease: Duration,
    /// The lanes of each log, and the relays that fill them. Only a new database takes this.
    pub lanes: u32,
}

impl Default for ClusterOptions {
    fn default() -> Self {
        Self { lease: Duration::from_secs(15), lanes: 4 }
    }
}

pub struct Cluster {
    shared: Arc<Shared>,
    background: Mutex<JoinSet<()>>,
}

struct Shared {
    client: Client,
    database: Database,
    admin: Database,
    rows: Collection<RawDocumentBuf>,
    /// The members that eventual reads go to.
    replicas: SelectionCriteria,
    sessions: command::Sessions,
    lease: lease::Lease,
    relays: relay::Relays,
    /// Keys that this node is writing.
    writing: turns::Turns<Vec<u8>>,
    /// Names that this node works under.
    working: turns::Turns<&'static str>,
    counting: tally::Counting,
}

impl Shared {
    fn collection(&self, name: &str) -> Collection<Document> {
        self.database.collection(name)
    }
}

impl Cluster {
    /// Joins the database that a connection string names, or `statordb`, and sets it up if it is new.
    /// The future's type is hidden, so that the driver is not compiled again in each caller.
    #[inline(never)]
    pub fn connect<'a>(
        url: &'a str,
        options: &'a ClusterOptions,
    ) -> Pin<Box<dyn Future<Output = Result<Self>> + Send + 'a>> {
        Box::pin(Self::join(url, options))
    }

    async fn join(url: &str, options: &ClusterOptions) -> Result<Self> {
        let shared = Arc::new(setup::connect(url, options).await?);
        shared.renew().await?;
        let mut background = JoinSet::new();
        background.spawn(Arc::clone(&shared).keep_lease());
        background.spawn(Arc::clone(&shared).watch_members());
        background.spawn(Arc::clone(&shared).watch_outboxes());
        for bucket in 0..shared.relays.buckets() {
            background.spawn(Arc::clone(&shared).relay(bucket));
        }
        Ok(Self { shared, background: Mutex::new(background) })
    }
}

#[async_trait]
impl Store for Cluster {
    async fn get(
        &self,
        keys: &[Vec<u8>],
        consistency: Consistency,
        visit: VisitValue<'_>,
    ) -> Result<()> {
        let found = self.shared.get(keys, consistency.into()).await?;
        for (position, key) in keys.iter().enumerate() {
            visit(position, found.get(key).and_then(|stored| stored.value.as_deref()));
        }
        Ok(())
    }

    async fn scan(
        &self,
        range: &KeyRange,
        limit: usize,
        consistency: Consistency,
        visit: VisitRow<'_>,
    ) -> Result<()> {
        self.shared.scan(range.clone(), limit, consistency.into(), visit).await
    }

    async fn write(&self, groups: Vec<Box<dyn Group>>) -> Vec<Result<Box<dyn Group>>> {
        let count = groups.len();
        // On a task of its own, so that a caller who gives up leaves no transaction open.
        let writing = tokio::spawn(Arc::clone(&self.shared).write(groups, locks::term()));
        writing.await.unwrap_or_else(|cause| {
            (0..count).map(|_| Err(StoreError::OutcomeUnknown(cause.to_string()))).collect()
        })
    }

    async fn delete_range(&self, range: KeyRange, limit: usize) -> Result<Option<KeyRange>> {
        self.shared.delete_range(range, limit).await
    }

    async fn tally(&self, space: [u8; SPACE_BYTES]) -> Result<Tally> {
        self.shared.tally(space).await
    }

    async fn await_followers(&self) -> Result<()> {
        self.shared.await_followers().await
    }

    fn node(&self) -> Option<&dyn Node> {
        Some(self)
    }

    fn health(&self) -> Result<()> {
        self.shared.lease.held().map(drop)
    }

    async fn close(&self) {
        self.shared.lease.close().await;
        let mut background = std::mem::take(&mut *self.background.lock());
        background.shutdown().await;
        self.shared.leave().await;
    }
}

#[async_trait]
impl Node for Cluster {
    fn lanes(&self) -> u32 {
        self.shared.relays.buckets()
    }

    fn begin(&self, epoch: u64) {
        self.shared.lease.state.send_modify(|state| state.begun = epoch);
    }

    fn advance(&self, epoch: u64) {
        self.shared.lease.advance(epoch);
    }

    async fn outdated(&self) {
        self.shared.lease.outdated().await;
    }

    async fn current(&self) -> Result<()> {
        self.shared.lease.grant().await.map(drop)
    }

    async fn outwait(&self, epoch: u64) -> Result<()> {
        self.shared.outwait(epoch).await
    }

    async fn exclusively<'a>(&'a self, name: &'static str, work: Work<'a>) -> Result<()> {
        self.shared.exclusively(name, work).await
    }
}

/// Runs one command. The server gives up first; this is for when it is out of reach.
fn bounded<'a, T>(
    command: impl IntoFuture<Output = mongodb::error::Result<T>, IntoFuture: Send + 'a>,
) -> mongodb::BoxFuture<'a, mongodb::error::Result<T>> {
    let answer = tokio::time::timeout(COMMAND_TIME + Duration::from_secs(1), command);
    Box::pin(async { answer.await.unwrap_or_else(|_| Err(std::io::ErrorKind::TimedOut.into())) })
}

/// Waits for a random time, whose bound grows with the number of tries.
async fn back_off(tries: u32) {
    tokio::time::sleep(Duration::from_micros(fastrand::u64(..1000 << tries.min(7)))).await;
}

fn unavailable(cause: impl ToString) -> StoreError {
    StoreError::Unavailable(cause.to_string())
}

/// What went wrong, in words that name no host: they reach clients.
fn describe(error: &mongodb::error::Error) -> String {
    tracing::debug!(%error, "a command to MongoDB failed");
    match &*error.kind {
        mongodb::error::ErrorKind::Command(refusal) => {
            format!("MongoDB answered {} ({})", refusal.code_name, refusal.code)
        }
        _ => "MongoDB cannot be reached".to_owned(),
    }
}

impl From<mongodb::error::Error> for StoreError {
    fn from(error: mongodb::error::Error) -> Self {
        Self::Unavailable(describe(&error))
    }
}

impl From<mongodb::bson::error::Error> for StoreError {
    fn from(error: mongodb::bson::error::Error) -> Self {
        document::damaged(error)
    }
}
