//! A global table in three processes, which take conflicting writes and are killed in turn.

use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use serde_json::{Value, json};
use statordb_testing::{Client, Process, eventually};

use crate::support::statordb;

pub const TABLE: &str = "things";
const WRITES_BETWEEN_KILLS: usize = 150;

/// Regions must know each other's ports before they start.
pub fn free_ports() -> [u16; 3] {
    let taken = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").expect("a port is free"));
    taken.map(|listener| listener.local_addr().expect("it has an address").port())
}

/// Returns once the change has ended.
pub fn change_replica(client: &Client, action: &str, region: &str) {
    let updates = json!([{action: {"RegionName": region}}]);
    client.call("UpdateTable", json!({"TableName": TABLE, "ReplicaUpdates": updates}));
    let settled = || match client.try_call("DescribeTable", json!({"TableName": TABLE})) {
        Ok(reply) if reply["Table"]["TableStatus"] == "ACTIVE" => Ok(()),
        outcome => Err(outcome),
    };
    eventually(settled).expect("the change ends");
}

/// The items, once all the regions have the same in the table and in its index `by_v`.
pub fn converged(regions: &[&Client]) -> Vec<Value> {
    let contents = |client: &&Client| {
        [json!({"TableName": TABLE}), json!({"TableName": TABLE, "IndexName": "by_v"})]
            .map(|request| client.all_items("Scan", request))
    };
    let agreed = || {
        let all = Vec::from_iter(regions.iter().map(contents));
        let [items, entries] = &all[0];
        let is_agreed = all.iter().all(|it| *it == all[0]) && items.len() == entries.len();
        is_agreed.then(|| items.clone()).ok_or("the regions differ")
    };
    eventually(agreed).expect("the regions converge")
}

/// Gives the keys that only this writer wrote, and whose puts were acknowledged.
fn write(client: &Client, seed: u64, writes: &AtomicUsize, stop: &AtomicBool) -> Vec<Value> {
    let (mut random, mut kept) = (fastrand::Rng::with_seed(seed), Vec::new());
    while !stop.load(Relaxed) {
        let (shared, v) =
            (json!({"S": random.u8(..8).to_string()}), json!({"N": random.u8(..).to_string()}));
        let own = json!({"S": format!("own-{}", random.u64(..))});
        let (operation, mut request) = match random.u8(..4) {
            0 => ("PutItem", json!({"Item": {"pk": own, "v": v}})),
            1 => ("PutItem", json!({"Item": {"pk": shared, "v": v}})),
            2 => ("DeleteItem", json!({"Key": {"pk": shared}})),
            _ => (
                "UpdateItem",
                json!({"Key": {"pk": shared}, "UpdateExpression": "ADD v :v", "ExpressionAttributeValues": {":v": v}}),
            ),
        };
        request["TableName"] = TABLE.into();
        if client.try_call(operation, request.clone()).is_ok() {
            writes.fetch_add(1, Relaxed);
            kept.extend((request["Item"]["pk"] == own).then_some(own));
        }
    }
    kept
}

#[test]
fn killed_regions_converge_and_keep_what_they_acknowledged() {
    let (folder, ports) = (tempfile::tempdir().unwrap(), free_ports());
    let start = |at: usize| {
        let peer = |to: usize| format!("--peer=r{to}=http://127.0.0.1:{}", ports[to]);
        let own = format!("--port={} --region=r{at} --data-dir=r{at} --log-level=error", ports[at]);
        let peers = (0..3).filter(|to| *to != at).map(peer);
        Process::start(statordb(folder.path()).args(own.split(' ')).args(peers))
    };
    let mut regions = [0, 1, 2].map(start);
    let clients = regions.each_ref().map(|region| region.client.clone());
    clients[0].create_table(TABLE, "pk:S gsi by_v v:N");
    change_replica(&clients[0], "Create", "r1");
    change_replica(&clients[1], "Create", "r2");

    let (writes, stop) = (&AtomicUsize::new(0), &AtomicBool::new(false));
    let kept = std::thread::scope(|scope| {
        let writer = |(client, seed)| scope.spawn(move || write(client, seed, writes, stop));
        let writers = Vec::from_iter(clients.iter().zip(0..).map(writer));
        let mut rounds = (1..=6).map(|round| {
            let goal = round * WRITES_BETWEEN_KILLS;
            let progress = eventually(|| (writes.load(Relaxed) >= goal).then_some(()).ok_or(()));
            regions[round % 3].signal("KILL");
            regions[round % 3].wait();
            regions[round % 3] = start(round % 3);
            progress
        });
        let has_progressed = rounds.all(|progress| progress.is_ok());
        stop.store(true, Relaxed);
        assert!(has_progressed);
        Vec::from_iter(writers.into_iter().flat_map(|writer| writer.join().unwrap()))
    });
    let items = converged(&clients.each_ref());
    assert!(kept.len() > 100 && kept.iter().all(|key| items.iter().any(|item| item["pk"] == *key)));
}
