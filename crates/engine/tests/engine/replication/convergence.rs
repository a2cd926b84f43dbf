//! Three regions take conflicting writes while links are cut, replies are lost, old requests come
//! again, engines restart, clocks jump, logs are trimmed and tombstones are removed.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};
use statordb_engine::Clock;
use statordb_model::{ErrorKind, Item, Version};

use super::world::{EAST, MINUTE, NAMES, SOUTH, WEST, World, deliver, key};
use crate::support::HOUR;

const EVENTS: usize = 80;
const KEYS: [&str; 6] = ["a1", "a2", "b1", "c1", "d1", "d2"];
const ALL: [usize; 3] = [EAST, WEST, SOUTH];

fn seeds() -> u64 {
    statordb_testing::setting("STATORDB_TEST_REGION_SEEDS", 200)
}

struct Run {
    world: World,
    random: Rng,
    /// The regions whose writes count.
    writers: &'static [usize],
    /// For each key, the row with the highest version that any write has left.
    winners: BTreeMap<&'static str, Item>,
}

impl Run {
    async fn event(&mut self) {
        let (at, other) = (self.random.usize(..3), self.random.usize(..3));
        match self.random.u32(..100) {
            0..42 => self.write(at).await,
            42..67 => drop(self.world.step(at).await),
            67..71 => self.world.settle().await,
            71..76 => drop(self.world.network.lock().cut.insert((at, other))),
            76..78 => self.world.isolate(at),
            78..81 => drop(self.world.network.lock().deaf.insert((at, other))),
            81..86 => self.world.heal(),
            86..89 => self.world.restart(at).await,
            89..92 => self.repeat_request().await,
            92..95 => {
                let clock = &self.world.at(at).clock;
                clock.set(clock.now() - 15 * MINUTE + Duration::from_secs(self.random.u64(..1800)));
            }
            95..99 => self.world.collect_tombstones().await,
            _ => self.world.wait(26 * HOUR).await,
        }
    }

    async fn write(&mut self, at: usize) {
        let [name, second] = [(); 2].map(|()| KEYS[self.random.usize(..KEYS.len())]);
        let tag = json!({"S": format!("tag{}", self.random.u32(..3))});
        let mut item = key(name);
        item["tag"] = tag.clone();
        let (operation, request, names) = match self.random.u32(..10) {
            0..3 => ("PutItem", json!({"Item": item}), vec![name]),
            3..6 => {
                let values = json!({":tag": tag, ":one": {"N": "1"}});
                let update = "SET tag = :tag ADD hits :one";
                let request = json!({"Key": key(name), "UpdateExpression": update, "ExpressionAttributeValues": values});
                ("UpdateItem", request, vec![name])
            }
            6 if name != second => {
                let put = json!({"Put": {"TableName": "things", "Item": item}});
                let delete = json!({"Delete": {"TableName": "things", "Key": key(second)}});
                ("TransactWriteItems", json!({"TransactItems": [put, delete]}), vec![name, second])
            }
            _ => ("DeleteItem", json!({"Key": key(name)}), vec![name]),
        };
        let before = self.world.rows(at).await;
        if let Err(error) = self.world.try_call(at, operation, request).await {
            // Only the south joins late, or leaves.
            return assert_eq!((at, error.kind()), (SOUTH, ErrorKind::ResourceNotFound));
        }
        if self.writers.contains(&at) {
            let after = self.world.rows(at).await;
            for name in names {
                let row = find(&after, name).expect("a write leaves an item or a tombstone");
                assert!(version(Some(row)) > version(find(&before, name)));
                if version(Some(row)) > version(self.winners.get(name)) {
                    self.winners.insert(name, row.clone());
                }
            }
        }
    }

    /// As a request might arrive that was long on its way, or be left by a receiver that is killed.
    async fn repeat_request(&mut self) {
        let chosen = self.random.choice(&self.world.network.lock().sent).cloned();
        if let Some((to, request)) = chosen {
            let mut request: Value = serde_json::from_slice(&request).expect("a request is JSON");
            let changes = request["Changes"].as_array_mut().expect("a request has changes");
            let count = changes.len();
            changes.retain(|_| self.random.u32(..4) > 0);
            if changes.len() < count {
                request["Header"]["IsFarewell"] = false.into();
                request["Header"]["Page"] = Value::Null;
            }
            drop(deliver(&self.world.at(to).engine, request.to_string().as_bytes()).await);
        }
    }

    async fn events(&mut self, count: usize) {
        for _ in 0..count {
            self.event().await;
        }
    }

    async fn come_to_rest(&mut self) {
        self.world.heal();
        self.world.settle().await;
        self.world.wait(2 * MINUTE).await;
    }

    fn expected(&self) -> Vec<Value> {
        let live = self.winners.values().filter(|row| !row.view().is_tombstone());
        let parse = |row: &Item| serde_json::from_slice(row.view().json()).expect("it is JSON");
        sorted(live.map(parse).collect())
    }

    /// Gives the items, on which the tables and both indexes of all the regions agree.
    async fn assert_identical(&self, regions: &[usize], seed: u64) -> Vec<Value> {
        let mut first = None;
        for &at in regions {
            let mut seen = Vec::new();
            for request in
                [json!({}), json!({"IndexName": "global"}), json!({"IndexName": "local"})]
            {
                seen.push(self.world.call(at, "Scan", request).await["Items"].take());
            }
            assert_eq!(
                first.get_or_insert_with(|| seen.clone()),
                &seen,
                "seed {seed}, {}",
                NAMES[at]
            );
            let checked = self.world.at(at).engine.check().await;
            assert_eq!(Vec::from_iter(checked.damage()), [""; 0], "seed {seed}");
        }
        sorted(first.and_then(|seen| seen[0].as_array().cloned()).unwrap_or_default())
    }
}

fn find<'a>(rows: &'a [Item], name: &str) -> Option<&'a Item> {
    let is_named = |row: &&Item| {
        row.view().get("sk").and_then(|sk| sk.as_bytes()).is_some_and(|sk| *sk == *name.as_bytes())
    };
    rows.iter().find(is_named)
}

fn version(row: Option<&Item>) -> Option<Version> {
    row.map(|row| row.view().version())
}

fn sorted(mut items: Vec<Value>) -> Vec<Value> {
    items.sort_by_key(Value::to_string);
    items
}

async fn start(seed: u64, others: &[usize]) -> Run {
    let world = World::with_replicas(others).await;
    Run { world, random: Rng::with_seed(seed), writers: &ALL, winners: BTreeMap::new() }
}

/// In every other run, the third region joins halfway.
#[tokio::test]
async fn three_regions_converge_on_the_last_write_of_each_item() {
    for seed in 0..seeds() {
        let joins_late = seed % 2 == 1;
        let mut run = start(seed, if joins_late { &[WEST] } else { &[WEST, SOUTH] }).await;
        run.events(EVENTS / 2).await;
        if joins_late {
            let from = run.random.usize(..2);
            run.world.network.lock().cut.remove(&(from, SOUTH));
            run.world.network.lock().deaf.remove(&(from, SOUTH));
            run.world.change_replica(from, "Create", SOUTH).await.unwrap();
        }
        run.events(EVENTS / 2).await;
        run.come_to_rest().await;

        assert_eq!(run.assert_identical(&ALL, seed).await, run.expected(), "seed {seed}");

        // The longest that a skewed clock can have put a tombstone ahead.
        run.world.wait(3 * HOUR).await;
        run.world.collect_tombstones().await;
        for at in ALL {
            assert_eq!(run.world.tombstones(at).await, 0, "seed {seed}");
        }
    }
}

/// Its last writes may have reached one of the others, both, or neither.
#[tokio::test]
async fn the_others_converge_when_a_region_is_removed_or_lost() {
    for seed in 0..seeds() / 4 {
        let mut run = start(seed, &[WEST, SOUTH]).await;
        run.events(EVENTS).await;
        if seed % 2 == 0 {
            run.world.lose_disk(SOUTH).await;
        }
        run.world.change_replica(run.random.usize(..2), "Delete", SOUTH).await.unwrap();
        run.writers = &[EAST, WEST];
        run.events(EVENTS / 4).await;
        run.come_to_rest().await;
        assert_eq!(run.world.replicas(EAST).await, ["west ACTIVE"], "seed {seed}");
        run.assert_identical(&[EAST, WEST], seed).await;
    }
}

/// Only the writes that it had not sent to anyone are lost, and here there are none.
#[tokio::test]
async fn all_converge_when_a_region_is_put_back_from_an_older_copy() {
    for seed in 0..seeds() / 4 {
        let mut run = start(seed, &[WEST, SOUTH]).await;
        run.events(EVENTS / 4).await;
        let copy = run.world.copy_disk(SOUTH).await;
        run.events(EVENTS / 2).await;
        run.come_to_rest().await;
        // Past every cut that a skewed clock has raised, since the copy knows of none of them.
        run.world.advance(3 * HOUR);
        run.world.put_back(SOUTH, &copy).await;
        run.events(EVENTS / 4).await;
        run.come_to_rest().await;
        assert_eq!(run.assert_identical(&ALL, seed).await, run.expected(), "seed {seed}");
    }
}
