//! DynamoDB's operations, on any [`Store`].
//!
//! An operation checks its request, plans it against a table's definition, and hands the plan to
//! the one read path (`read`) or the one write path (`write`).

mod access;
mod backups;
pub mod buckets;
mod call;
mod catalog;
mod check;
mod clock;
mod constraints;
mod consumed;
mod expiry;
mod failure;
mod jobs;
mod log;
mod metering;
mod operations;
mod read;
mod rehearsal;
mod replication;
mod request;
mod snapshot;
mod streams;
mod tables;
mod transfers;
mod vectors;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use statordb_insight::meter::Meter;
use statordb_model::Result;
use statordb_store::Store;

pub use access::{Identity, METRICS_ACTION};
pub use call::Caller;
pub use check::Checked;
pub use clock::{Clock, SystemClock};
pub use jobs::{Jobs, Progress};
pub use operations::TARGETS;
pub use rehearsal::Rehearsal;
pub use replication::{LinkStatus, Links, Peer, REPLICATE_TARGET};

use call::Call;
use catalog::Catalog;
use clock::HybridClock;
use failure::OrFail;
use rehearsal::{History, Lag, Throttle};

pub struct Options {
    /// The region that ARNs name.
    pub region: String,
    /// The other regions in which tables may have replicas, by name.
    pub peers: BTreeMap<String, Arc<dyn Peer>>,
    /// The lanes of each new change log. One is enough for one writer; a cluster has its own number.
    pub lanes: u32,
    pub clock: Arc<dyn Clock>,
    /// The memory that copies of vector indexes may take together.
    pub vector_cache_bytes: usize,
    /// The least time that a vector index added to a table spends allocating, and then backfilling.
    pub vector_index_phase: Duration,
    /// Whether a table may be described as encrypted. The engine itself encrypts nothing.
    pub claims_encryption: bool,
    pub rehearsal: Rehearsal,
    /// Without them, exports, imports and bulk puts are refused.
    pub buckets: Option<Arc<dyn buckets::Buckets>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            region: "us-east-1".to_owned(),
            peers: BTreeMap::new(),
            lanes: 1,
            clock: Arc::new(SystemClock),
            vector_cache_bytes: 1 << 30,
            vector_index_phase: Duration::from_secs(3),
            claims_encryption: true,
            rehearsal: Rehearsal::default(),
            buckets: None,
        }
    }
}

pub struct Engine {
    store: Arc<dyn Store>,
    catalog: Catalog,
    clock: Arc<HybridClock>,
    vectors: vectors::Cache,
    meter: Meter,
    pauses: read::Pauses,
    throttle: Option<Arc<Throttle>>,
    history: Option<History>,
    starting_transfer: tokio::sync::Mutex<()>,
    options: Options,
}

impl Engine {
    pub async fn open(store: Arc<dyn Store>, mut options: Options) -> Result<Arc<Self>> {
        options.lanes = store.node().map_or(options.lanes, |node| node.lanes());
        let clock = Arc::new(HybridClock::new(Arc::clone(&options.clock)));
        let catalog = Catalog::open(Arc::clone(&store), Arc::clone(&clock)).await?;
        let (meter, vectors, pauses) = Default::default();
        let Rehearsal { throttle, stale_reads, seed } = options.rehearsal;
        let throttle = throttle.then(|| Arc::new(Throttle::new(&options)));
        let history = stale_reads.map(|lag| History::new(lag, seed, Arc::clone(&options.clock)));
        Ok(Arc::new(Self {
            store,
            catalog,
            clock,
            vectors,
            meter,
            pauses,
            throttle,
            history,
            starting_transfer: Default::default(),
            options,
        }))
    }

    /// Runs the operation that an `X-Amz-Target` header names, from JSON to JSON.
    pub async fn call(&self, target: &str, body: &[u8], caller: Caller<'_>) -> Result<Vec<u8>> {
        self.catalog.check_is_current().await?;
        let (throttle, lag) = (self.throttle.as_ref(), self.history.as_ref().map(Lag::new));
        Call { caller, throttle, lag, ..Call::own(self) }.run(target, body, Some(&self.meter)).await
    }

    /// Like [`Engine::call`], for a request that is no part of an application's traffic. It stays
    /// out of the server's meter, and counts in `meter` if there is one.
    pub async fn call_apart(
        &self,
        target: &str,
        body: &[u8],
        caller: Caller<'_>,
        meter: Option<&Meter>,
    ) -> Result<Vec<u8>> {
        Call { caller, ..Call::own(self) }.run(target, body, meter).await
    }

    /// Runs an operation for the server itself, so no policy applies and the meter is left alone.
    pub async fn call_as_server(&self, target: &str, body: &[u8]) -> Result<Vec<u8>> {
        operations::start(&Call::own(self), target, body)?.await
    }

    /// An error for as long as writes cannot be taken.
    pub fn health(&self) -> Result<()> {
        self.store.health().or_fail()
    }
}
