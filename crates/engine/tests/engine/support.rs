//! An engine in memory, with a clock that moves only when it is told to.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use statordb_engine::{Caller, Clock, Engine, Jobs, Options, Progress};
use statordb_model::key::Space;
use statordb_model::{Result, Timestamp};
use statordb_store::{Embedded, KeyRange, Store};

use crate::spy::Spy;

pub const START: Timestamp = Timestamp(1_800_000_000_000_000);
pub const SECOND: Duration = Duration::from_secs(1);
pub const HOUR: Duration = Duration::from_secs(60 * 60);

pub struct ManualClock(AtomicU64);

impl ManualClock {
    pub fn at(now: Timestamp) -> Arc<Self> {
        Arc::new(Self(AtomicU64::new(now.0)))
    }

    pub fn advance(&self, by: Duration) {
        self.set(self.now() + by);
    }

    pub fn set(&self, now: Timestamp) {
        self.0.store(now.0, Ordering::SeqCst);
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        Timestamp(self.0.load(Ordering::SeqCst))
    }
}

pub struct Harness {
    pub clock: Arc<ManualClock>,
    pub store: Arc<dyn Store>,
    pub engine: Arc<Engine>,
    pub jobs: Jobs,
    lanes: u32,
}

impl Harness {
    pub async fn new() -> Self {
        Self::with_lanes(1).await
    }

    pub async fn with_lanes(lanes: u32) -> Self {
        let clock = ManualClock::at(START);
        Self::open(Arc::new(Embedded::in_memory()), clock, lanes).await
    }

    async fn open(store: Arc<dyn Store>, clock: Arc<ManualClock>, lanes: u32) -> Self {
        Self::open_with(store, clock, Options { lanes, ..Options::default() }).await
    }

    /// Another engine on the same store and clock.
    pub async fn reopened(&self, options: Options) -> Self {
        Self::open_with(self.store.clone(), self.clock.clone(), options).await
    }

    async fn open_with(store: Arc<dyn Store>, clock: Arc<ManualClock>, options: Options) -> Self {
        Self::try_open(store, clock, options).await.expect("the engine opens")
    }

    pub async fn try_open(
        store: Arc<dyn Store>,
        clock: Arc<ManualClock>,
        options: Options,
    ) -> Result<Self> {
        let (lanes, options) = (options.lanes, Options { clock: clock.clone(), ..options });
        let engine = Engine::open(Arc::clone(&store), options).await?;
        Ok(Self { clock, store, jobs: Jobs::new(Arc::clone(&engine)), engine, lanes })
    }

    /// A new engine on the same clock, with the store behind a spy.
    pub async fn spied(self) -> (Self, Arc<Spy>) {
        let spy = Arc::new(Spy::new(self.store));
        (Self::open(spy.clone(), self.clock, self.lanes).await, spy)
    }

    /// The rows in the spaces of all tables, indexes and logs.
    pub async fn stored_rows(&self) -> usize {
        let spaces = KeyRange::new(Space::FIRST_FREE.bytes().to_vec(), vec![u8::MAX]);
        self.store.rows(&spaces, usize::MAX).await.expect("the store can be read").len()
    }

    /// A new engine on the same store and clock.
    pub async fn restart(self) -> Self {
        Self::open(self.store, self.clock, self.lanes).await
    }

    pub async fn try_call(&self, operation: &str, request: Value) -> Result<Value> {
        let target = statordb_testing::target(operation);
        let caller = Caller { host: "localhost:8000", identity: None };
        let reply = self.engine.call(&target, request.to_string().as_bytes(), caller).await?;
        Ok(serde_json::from_slice(&reply).expect("a reply is JSON"))
    }

    pub async fn call(&self, operation: &str, request: Value) -> Value {
        self.try_call(operation, request)
            .await
            .unwrap_or_else(|error| panic!("{operation}: {error}"))
    }

    /// Creates an on-demand table keyed by the string `pk`, with `members` added to the request.
    /// Gives its description.
    pub async fn create_table(&self, name: &str, members: Value) -> Value {
        let mut request = json!({
            "TableName": name,
            "BillingMode": "PAY_PER_REQUEST",
            "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}],
            "AttributeDefinitions": [{"AttributeName": "pk", "AttributeType": "S"}],
        });
        for (member, value) in members.as_object().into_iter().flatten() {
            request[member] = value.clone();
        }
        self.call("CreateTable", request).await["TableDescription"].take()
    }

    /// Steps the jobs until they have nothing to do.
    pub async fn settle(&mut self) {
        while self.jobs.step().await.expect("the jobs succeed") == Progress::Busy {}
    }
}
