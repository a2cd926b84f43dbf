//! Who may send changes, and what they may hold.

use serde_json::{Value, json};
use statordb_engine::{Caller, Identity, REPLICATE_TARGET};

use super::world::{EAST, WEST, World, assert_refused, key};
use crate::support::Harness;

const EVERYTHING: &str = r#"{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}"#;

/// A request from the east to the west, with one put, that has not arrived.
async fn undelivered() -> (World, Value) {
    let mut world = World::with_replicas(&[WEST]).await;
    world.isolate(WEST);
    world.put(EAST, "a", "red").await;
    world.step(EAST).await;
    let (_, request) = world.network.lock().sent.pop().expect("a request was sent");
    (world, serde_json::from_slice(&request).expect("a request is JSON"))
}

#[tokio::test]
async fn only_a_peer_with_its_own_key_is_heard() {
    let (world, request) = undelivered().await;
    let send = async |request: &Value, name: &str, policy: &str| {
        let identity = Identity::new(name, policy).unwrap();
        let caller = Caller { host: "", identity: Some(&identity) };
        world.at(WEST).engine.call(REPLICATE_TARGET, request.to_string().as_bytes(), caller).await
    };
    assert_refused(send(&request, "admin", EVERYTHING).await, "Only the key named east");
    let tables_only = EVERYTHING.replace(r#""Action": "*""#, r#""Action": "dynamodb:*""#);
    assert_refused(send(&request, "east", &tables_only).await, "statordb:Replicate");
    for (member, words) in [("From", "north is not a peer"), ("To", "taken for north is west")] {
        let mut request = request.clone();
        request[member] = "north".into();
        assert_refused(world.at(WEST).try_call(REPLICATE_TARGET, request).await, words);
    }
    world.assert_items(&[WEST], &[]).await;
    send(&request, "east", EVERYTHING).await.unwrap();
    world.assert_items(&[WEST], &["a=red"]).await;

    let inquiry = json!({"From": "east", "To": "us-east-1", "TableName": "things"});
    assert_refused(Harness::new().await.try_call(REPLICATE_TARGET, inquiry).await, "is not a peer");
}

#[tokio::test]
async fn a_bad_change_refuses_its_whole_batch() {
    let (world, request) = undelivered().await;
    let good = &request["Changes"][0];
    for (member, value, words) in [
        ("Item", json!({"pk": {"S": "b"}}), "Missing the key sk"),
        ("Item", json!({"pk": {"N": "x"}}), "numeric"),
        ("Clock", json!(u64::MAX), "not a possible time"),
    ] {
        let (mut request, mut bad) = (request.clone(), good.clone());
        bad["Item"] = key("b");
        bad[member] = value;
        request["Changes"] = json!([good, bad]);
        assert_refused(world.at(WEST).try_call(REPLICATE_TARGET, request).await, words);
    }
    world.assert_items(&[WEST], &[]).await;
}

#[tokio::test]
async fn changing_replicas_needs_actions_of_its_own() {
    let world = World::with_replicas(&[WEST]).await;
    let policy = EVERYTHING.replace(r#""Action": "*""#, r#""Action": "dynamodb:UpdateTable""#);
    let identity = Identity::new("deployer", &policy).unwrap();
    for (action, region) in [("Create", "south"), ("Delete", "west")] {
        let request =
            json!({"TableName": "things", "ReplicaUpdates": [{action: {"RegionName": region}}]});
        let (caller, body) = (Caller { host: "", identity: Some(&identity) }, request.to_string());
        let reply =
            world.at(EAST).engine.call("DynamoDB_20120810.UpdateTable", body.as_bytes(), caller);
        assert_refused(reply.await, &format!("dynamodb:{action}TableReplica"));
    }
}
