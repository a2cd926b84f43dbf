//! Two nodes on a sharded cluster, which each test starts for itself. `scripts/test-cluster` runs
//! these, and `docs/cluster.md` says how to take the measurements.

#![expect(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

mod bank;
mod faults;
mod history;
mod measure;
mod nodes;
mod regions;
mod s3;

use std::net::TcpListener;
use std::path::Path;

use mongodb::bson::{Document, doc};
use serde_json::{Value, json};
use statordb::LocalCluster;
use statordb_testing::{Client, Process, eventually, table_request};
use tempfile::TempDir;

use crate::support::statordb;

const ROWS: &str = "statordb.rows";

struct Rig {
    nodes: [Process; 2],
    mongodb: LocalCluster,
    /// The ports of the routers are this and the next.
    first_port: u16,
    folder: TempDir,
}

impl Rig {
    fn start() -> Self {
        let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
        let mut blocks = std::iter::repeat_with(|| fastrand::u16(2000..3000) * 10);
        let first_port = blocks.find(|first| (*first..first + 10).all(is_free)).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let mongodb = LocalCluster::start(folder.path(), first_port).unwrap();
        let nodes = [0, 1].map(|router| node(folder.path(), &mongodb.url(router), 0));
        Self { nodes, mongodb, first_port, folder }
    }

    fn clients(&self) -> [Client; 2] {
        self.nodes.each_ref().map(|node| node.client.clone())
    }

    /// Starts a node that was killed again, on its port.
    fn revive(&mut self, which: usize) {
        let port = self.nodes[which].client.endpoint().rsplit(':').next().unwrap().parse().unwrap();
        self.nodes[which].wait();
        self.nodes[which] = node(self.folder.path(), &self.mongodb.url(which), port);
    }

    fn admin(&mut self, command: Document) -> Document {
        self.mongodb.insist(self.first_port, &command).unwrap()
    }

    /// The port of a shard's primary.
    fn primary(&mut self, shard: usize) -> u16 {
        let members = self.mongodb.shards()[shard].clone();
        let mut is_primary = |port: &u16| {
            let hello = self.mongodb.insist(*port, &doc! { "hello": 1 }).unwrap();
            hello.get_bool("isWritablePrimary").unwrap()
        };
        eventually(|| members.iter().copied().find(&mut is_primary).ok_or("no primary")).unwrap()
    }
}

fn node(folder: &Path, url: &str, port: u16) -> Process {
    let port = port.to_string();
    Process::start(statordb(folder).args([
        "--cluster",
        url,
        "--cluster-lease",
        "6",
        "--s3-dir",
        "s3",
        "--port",
        &port,
    ]))
}

fn create_with_stream(client: &Client, name: &str, sketch: &str) {
    let mut request = table_request(name, sketch);
    request["StreamSpecification"] =
        json!({"StreamEnabled": true, "StreamViewType": "NEW_AND_OLD_IMAGES"});
    client.call("CreateTable", request);
}

fn key(name: impl ToString) -> Value {
    json!({"pk": {"S": name.to_string()}})
}

fn number(value: impl ToString) -> Value {
    json!({"N": value.to_string()})
}

fn number_in(value: &Value) -> Option<i64> {
    value["N"].as_str()?.parse().ok()
}

/// Sends a request until it succeeds.
fn insist(client: &Client, operation: &str, request: &Value) -> Value {
    eventually(|| client.try_call(operation, request.clone())).unwrap()
}

/// Puts 25 items, which lie on every shard.
fn batch(table: &str, first: usize, value: &Value) -> Value {
    let put =
        |at: usize| json!({"PutRequest": {"Item": {"pk": {"S": at.to_string()}, "v": value}}});
    json!({"RequestItems": {table: Vec::from_iter((first..first + 25).map(put))}})
}

/// Whether a batch was written whole.
fn write_all(client: &Client, batch: Value) -> Result<(), String> {
    match client.try_call("BatchWriteItem", batch) {
        Ok(reply) if reply["UnprocessedItems"] == json!({}) => Ok(()),
        outcome => Err(format!("{outcome:?}").chars().take(300).collect()),
    }
}
