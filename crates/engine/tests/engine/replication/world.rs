//! Regions with clocks of their own, on a network that a test can cut.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use statordb_engine::{Caller, Engine, Links, Options, Peer, Progress, REPLICATE_TARGET};
use statordb_model::key::Space;
use statordb_model::{Error, ErrorKind, Item, ItemRef, Result};
use statordb_store::{Embedded, KeyRange, Mutation, Store, Visibility};

use crate::support::{Harness, ManualClock, START};

pub const NAMES: [&str; 3] = ["east", "west", "south"];
pub const EAST: usize = 0;
pub const WEST: usize = 1;
pub const SOUTH: usize = 2;
pub const TABLE: &str = "things";
pub const MINUTE: Duration = Duration::from_secs(60);
/// Far more than any test needs, so that work that never ends fails instead of hanging.
const ROUNDS_MAX: usize = 500;

#[derive(Default)]
pub struct Network {
    engines: BTreeMap<usize, Weak<Engine>>,
    /// Each from one region to another.
    pub cut: BTreeSet<(usize, usize)>,
    /// The requests of these links arrive, and the replies do not.
    pub deaf: BTreeSet<(usize, usize)>,
    /// Every request that was sent, and where to.
    pub sent: Vec<(usize, Vec<u8>)>,
}

struct Wire {
    network: Arc<Mutex<Network>>,
    ends: (usize, usize),
}

#[async_trait]
impl Peer for Wire {
    async fn call(&self, request: Vec<u8>) -> Result<Vec<u8>> {
        let lost = || Error::new(ErrorKind::ServiceUnavailable, "the link is cut");
        let (engine, is_deaf) = {
            let mut network = self.network.lock();
            network.sent.push((self.ends.1, request.clone()));
            let engine = network.engines.get(&self.ends.1).and_then(Weak::upgrade);
            (
                engine.filter(|_| !network.cut.contains(&self.ends)),
                network.deaf.contains(&self.ends),
            )
        };
        let reply = deliver(&*engine.ok_or_else(lost)?, &request).await;
        if is_deaf { Err(lost()) } else { reply }
    }
}

pub async fn deliver(engine: &Engine, request: &[u8]) -> Result<Vec<u8>> {
    engine.call(REPLICATE_TARGET, request, Caller { host: "", identity: None }).await
}

pub struct Region {
    pub harness: Harness,
    pub links: Links,
}

pub struct World {
    pub regions: Vec<Region>,
    pub network: Arc<Mutex<Network>>,
}

impl World {
    /// Three regions that are each other's peers, with 1, 2 and 3 lanes.
    pub async fn new() -> Self {
        let mut world = Self { regions: Vec::new(), network: Arc::default() };
        for at in 0..NAMES.len() {
            let region =
                world.open(at, Arc::new(Embedded::in_memory()), ManualClock::at(START)).await;
            world.regions.push(region);
        }
        world
    }

    /// With [`TABLE`] made in the east, and then added to the `others`.
    pub async fn with_replicas(others: &[usize]) -> Self {
        let mut world = Self::new().await;
        world.create_table().await;
        for other in others {
            world.change_replica(EAST, "Create", *other).await.expect("the replica is added");
        }
        world.settle().await;
        world
    }

    async fn open(&self, at: usize, store: Arc<dyn Store>, clock: Arc<ManualClock>) -> Region {
        let peer = |to: usize| {
            let wire = Wire { network: Arc::clone(&self.network), ends: (at, to) };
            (NAMES[to].to_owned(), Arc::new(wire) as Arc<dyn Peer>)
        };
        let peers = (0..NAMES.len()).filter(|to| *to != at).map(peer).collect();
        let (region, lanes) = (NAMES[at].to_owned(), at as u32 + 1);
        let options = Options { region, peers, lanes, ..Options::default() };
        let harness = Harness::try_open(store, clock, options).await.expect("the engine opens");
        self.network.lock().engines.insert(at, Arc::downgrade(&harness.engine));
        Region { links: Links::new(Arc::clone(&harness.engine)), harness }
    }

    /// Forgets all that the region has not stored.
    pub async fn restart(&mut self, at: usize) {
        let store = Arc::clone(&self.at(at).store);
        self.regions[at] = self.open(at, store, Arc::clone(&self.at(at).clock)).await;
    }

    pub async fn lose_disk(&mut self, at: usize) {
        let store = Arc::new(Embedded::in_memory());
        self.regions[at] = self.open(at, store, Arc::clone(&self.at(at).clock)).await;
    }

    /// A store of its own, with all that the region has now.
    pub async fn copy_disk(&self, at: usize) -> Arc<dyn Store> {
        copy_of(&self.at(at).store).await
    }

    pub async fn put_back(&mut self, at: usize, copy: &Arc<dyn Store>) {
        let clock = Arc::clone(&self.at(at).clock);
        self.regions[at] = self.open(at, copy_of(copy).await, clock).await;
    }

    pub fn at(&self, region: usize) -> &Harness {
        &self.regions[region].harness
    }

    pub fn isolate(&self, region: usize) {
        let links = (0..NAMES.len()).flat_map(|other| [(region, other), (other, region)]);
        self.network.lock().cut.extend(links);
    }

    pub fn heal(&self) {
        let mut network = self.network.lock();
        (network.cut, network.deaf) = Default::default();
    }

    /// A link that fails is idle, since failures are what tests bring about.
    pub async fn step(&mut self, at: usize) -> Progress {
        let Region { harness, links } = &mut self.regions[at];
        let sent = links.step().await.unwrap_or(Progress::Idle);
        let worked = harness.jobs.step().await.expect("the jobs succeed");
        if sent == Progress::Busy { sent } else { worked }
    }

    /// Steps all regions until none has anything to do.
    pub async fn settle(&mut self) {
        for _ in 0..ROUNDS_MAX {
            let mut is_busy = false;
            for at in 0..NAMES.len() {
                is_busy |= self.step(at).await == Progress::Busy;
            }
            if !is_busy {
                return;
            }
        }
        panic!("the regions never came to rest");
    }

    pub fn advance(&self, by: Duration) {
        self.regions.iter().for_each(|region| region.harness.clock.advance(by));
    }

    pub async fn wait(&mut self, time: Duration) {
        self.advance(time);
        self.settle().await;
    }

    /// Long enough for every tombstone that can go to go.
    pub async fn collect_tombstones(&mut self) {
        for _ in 0..3 {
            self.wait(20 * MINUTE).await;
        }
    }

    /// Keyed by `pk` and `sk`, with a global and a local index on `tag`.
    pub async fn create_table(&self) {
        let key = |hash, range| json!([{"AttributeName": hash, "KeyType": "HASH"}, {"AttributeName": range, "KeyType": "RANGE"}]);
        let index = |name, key| json!([{"IndexName": name, "KeySchema": key, "Projection": {"ProjectionType": "ALL"}}]);
        let string = |name| json!({"AttributeName": name, "AttributeType": "S"});
        let members = json!({
            "KeySchema": key("pk", "sk"),
            "AttributeDefinitions": (["pk", "sk", "tag"].map(string)),
            "GlobalSecondaryIndexes": index("global", key("tag", "sk")),
            "LocalSecondaryIndexes": index("local", key("pk", "tag")),
        });
        self.at(EAST).create_table(TABLE, members).await;
    }

    /// Runs an operation on [`TABLE`].
    pub async fn try_call(&self, at: usize, operation: &str, mut request: Value) -> Result<Value> {
        request["TableName"] = TABLE.into();
        self.at(at).try_call(operation, request).await
    }

    pub async fn call(&self, at: usize, operation: &str, request: Value) -> Value {
        let reply = self.try_call(at, operation, request).await;
        reply.unwrap_or_else(|error| panic!("{operation} in {}: {error}", NAMES[at]))
    }

    pub async fn change_replica(&self, at: usize, action: &str, of: usize) -> Result<Value> {
        let updates = json!([{action: {"RegionName": NAMES[of]}}]);
        self.try_call(at, "UpdateTable", json!({"ReplicaUpdates": updates})).await
    }

    pub async fn describe(&self, at: usize) -> Value {
        self.call(at, "DescribeTable", json!({})).await["Table"].take()
    }

    pub async fn has_table(&self, at: usize) -> bool {
        self.try_call(at, "DescribeTable", json!({})).await.is_ok()
    }

    /// Such as `west ACTIVE`.
    pub async fn replicas(&self, at: usize) -> Vec<String> {
        let line =
            |it: &Value| format!("{} {}", text(&it["RegionName"]), text(&it["ReplicaStatus"]));
        list(&self.describe(at).await["Replicas"]).iter().map(line).collect()
    }

    pub async fn put(&self, at: usize, name: &str, tag: &str) {
        let mut item = key(name);
        item["tag"] = json!({"S": tag});
        self.call(at, "PutItem", json!({"Item": item})).await;
    }

    pub async fn delete(&self, at: usize, name: &str) {
        self.call(at, "DeleteItem", json!({"Key": key(name)})).await;
    }

    /// Such as `a=red`, in order.
    pub async fn items(&self, at: usize) -> Vec<String> {
        let line = |item: &Value| format!("{}={}", text(&item["sk"]["S"]), text(&item["tag"]["S"]));
        let mut lines =
            Vec::from_iter(list(&self.call(at, "Scan", json!({})).await["Items"]).iter().map(line));
        lines.sort();
        lines
    }

    pub async fn assert_items(&self, regions: &[usize], expected: &[&str]) {
        for at in regions {
            assert_eq!(self.items(*at).await, expected, "in {}", NAMES[*at]);
            let checked = self.at(*at).engine.check().await;
            assert_eq!(Vec::from_iter(checked.damage()), [""; 0]);
        }
    }

    /// The items and tombstones of the first table that the region had.
    pub async fn rows(&self, at: usize) -> Vec<Item> {
        let range = KeyRange::prefix(Space::FIRST_FREE.bytes().to_vec());
        let rows = self.at(at).store.rows(&range, usize::MAX).await.expect("the store can be read");
        rows.iter()
            .map(|(_, row)| ItemRef::parse(row).expect("a row is an item").to_item())
            .collect()
    }

    pub async fn tombstones(&self, at: usize) -> usize {
        self.rows(at).await.iter().filter(|row| row.view().is_tombstone()).count()
    }

    /// The records of the table's stream, shard by shard.
    pub async fn records(&self, at: usize) -> Vec<Value> {
        let (region, arn) = (self.at(at), self.describe(at).await["LatestStreamArn"].take());
        let stream = region.call("DescribeStream", json!({"StreamArn": arn})).await;
        let mut records = Vec::new();
        for shard in list(&stream["StreamDescription"]["Shards"]) {
            let from = json!({"StreamArn": arn, "ShardId": shard["ShardId"], "ShardIteratorType": "TRIM_HORIZON"});
            let iterator = region.call("GetShardIterator", from).await;
            records.extend_from_slice(list(&region.call("GetRecords", iterator).await["Records"]));
        }
        records
    }

    /// How many changes have been sent since this was last asked.
    pub fn take_sent(&self) -> usize {
        let count = |(_, request): (_, Vec<u8>)| {
            list(&serde_json::from_slice::<Value>(&request).expect("it is JSON")["Changes"]).len()
        };
        std::mem::take(&mut self.network.lock().sent).into_iter().map(count).sum()
    }
}

async fn copy_of(store: &Arc<dyn Store>) -> Arc<dyn Store> {
    let copy: Arc<dyn Store> = Arc::new(Embedded::in_memory());
    let all = KeyRange::new(1_u32.to_be_bytes().to_vec(), vec![u8::MAX]);
    let mut puts = Vec::new();
    for (key, value) in store.rows(&all, usize::MAX).await.expect("the store can be read") {
        let tally = store.tally(*key.first_chunk().expect("a key has a space")).await;
        let is_counted = tally.expect("the store can be read").rows > 0;
        let item = ItemRef::live(Some(&value)).ok().flatten().filter(|_| is_counted);
        let weight = item.map_or(0, |item| item.to_item().size() as u32);
        puts.push(Mutation::Put { key, value: value.into(), weight });
    }
    let written = copy.update(Vec::new(), move |_, changes| {
        puts.drain(..).for_each(|put| changes.push(put, Visibility::AtCommit));
    });
    written.await.expect("the copy is written");
    copy
}

/// Names that begin alike share a partition.
pub fn key(name: &str) -> Value {
    json!({"pk": {"S": name[..1]}, "sk": {"S": name}})
}

pub fn list(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(json: &Value) -> &str {
    json.as_str().unwrap_or_default()
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, words: &str) {
    let error = outcome.expect_err("it is refused");
    assert!(error.message().contains(words), "{error}");
}
