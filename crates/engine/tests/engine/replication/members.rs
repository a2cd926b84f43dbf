//! Adding and removing replicas.

use serde_json::{Value, json};
use statordb_model::ErrorKind;

use super::world::{EAST, MINUTE, SOUTH, TABLE, WEST, World, assert_refused, key, text};
use crate::support::{HOUR, SECOND};

const NONE: [&str; 0] = [];

#[tokio::test]
async fn a_new_replica_is_filled_while_writes_go_on() {
    let mut world = World::new().await;
    world.create_table().await;
    for batch in 0..100 {
        let put = |number| json!({"PutRequest": {"Item": key(&format!("{number}-{batch}"))}});
        let items = json!({"RequestItems": {TABLE: Vec::from_iter((0..25).map(put))}});
        world.at(EAST).call("BatchWriteItem", items).await;
    }
    let reply = world.change_replica(EAST, "Create", WEST).await.unwrap();
    let table = &reply["TableDescription"];
    assert_eq!(
        (&table["TableStatus"], &table["GlobalTableVersion"]),
        (&json!("UPDATING"), &json!("2019.11.21"))
    );
    assert_eq!(table["StreamSpecification"]["StreamViewType"], "NEW_AND_OLD_IMAGES");

    world.step(EAST).await;
    assert_eq!(world.replicas(EAST).await, ["west CREATING"]);
    assert!(world.describe(EAST).await["Replicas"][0]["ReplicaStatusPercentProgress"].is_string());
    assert_eq!(world.describe(WEST).await["TableStatus"], "CREATING");
    let early = world.try_call(WEST, "GetItem", json!({"Key": key("a")})).await;
    assert_eq!(early.unwrap_err().kind(), ErrorKind::ResourceNotFound);
    let backup = world.at(WEST).call("Statordb.BeginBackup", json!({})).await;
    assert_eq!(backup["TablesBeingRestored"], json!([TABLE]));
    assert_refused(
        world.try_call(EAST, "DeleteTable", json!({})).await,
        "being created from this table",
    );
    for number in 0..25 {
        world.delete(EAST, &format!("{number}-0")).await;
        world.put(EAST, &format!("{number}-1"), "changed").await;
    }
    world.restart(EAST).await;
    world.restart(WEST).await;
    world.take_sent();
    world.settle().await;

    assert!(world.take_sent() < 2000, "the copy resumes, and nothing comes back");
    assert_eq!(world.replicas(EAST).await, ["west ACTIVE"]);
    assert_eq!(world.replicas(WEST).await, ["east ACTIVE"]);
    let table = world.describe(WEST).await;
    assert_eq!((&table["TableStatus"], &table["ItemCount"]), (&json!("ACTIVE"), &json!(2475)));
    assert_eq!(table["TableArn"], "arn:aws:dynamodb:west:123456789012:table/things");
    assert_eq!(world.items(WEST).await, world.items(EAST).await);
}

#[tokio::test]
async fn a_replica_serves_by_the_time_that_its_source_calls_it_active() {
    let mut world = World::with_replicas(&[]).await;
    world.change_replica(EAST, "Create", WEST).await.unwrap();
    world.step(EAST).await;
    assert_eq!(world.replicas(EAST).await, ["west ACTIVE"]);
    world.put(WEST, "a", "red").await;
}

#[tokio::test]
async fn a_replica_that_cannot_be_made_is_refused_at_once() {
    let world = World::with_replicas(&[WEST]).await;
    assert_refused(world.change_replica(EAST, "Create", EAST).await, "the local region");
    assert_refused(world.change_replica(EAST, "Create", WEST).await, "already exists");
    assert_refused(world.change_replica(EAST, "Delete", SOUTH).await, "was not found");
    world.at(SOUTH).create_table(TABLE, json!({})).await;
    assert_refused(world.change_replica(EAST, "Create", SOUTH).await, "already exists");
    world.isolate(SOUTH);
    assert_refused(world.change_replica(EAST, "Create", SOUTH).await, "the link is cut");
    assert_eq!(world.replicas(EAST).await, ["west ACTIVE"]);
}

#[tokio::test]
async fn a_table_that_takes_the_name_meanwhile_is_left_alone() {
    let mut world = World::with_replicas(&[]).await;
    world.put(EAST, "a", "red").await;
    world.change_replica(EAST, "Create", WEST).await.unwrap();
    world.at(WEST).create_table(TABLE, json!({})).await;
    world.settle().await;
    let replica = &world.describe(EAST).await["Replicas"][0];
    assert!(text(&replica["ReplicaStatusDescription"]).contains("already exists"), "{replica}");
    world.change_replica(EAST, "Delete", WEST).await.unwrap();
    world.settle().await;
    assert_eq!(world.replicas(EAST).await, NONE);
    world.assert_items(&[WEST], &[]).await;
}

#[tokio::test]
async fn a_deleted_replica_sends_its_last_writes_and_can_be_added_again() {
    for is_ordered in [true, false] {
        let mut world = World::with_replicas(&[WEST, SOUTH]).await;
        world.put(SOUTH, "a", "last").await;
        if is_ordered {
            world.change_replica(EAST, "Delete", SOUTH).await.unwrap();
            assert_eq!(world.replicas(EAST).await, ["south DELETING", "west ACTIVE"]);
        } else {
            world.call(SOUTH, "DeleteTable", json!({})).await;
        }
        world.settle().await;
        assert!(!world.has_table(SOUTH).await);
        assert_eq!(world.replicas(WEST).await, ["east ACTIVE"]);
        world.assert_items(&[EAST, WEST], &["a=last"]).await;

        world.change_replica(WEST, "Create", SOUTH).await.unwrap();
        world.settle().await;
        world.put(SOUTH, "b", "again").await;
        world.wait(48 * HOUR).await;
        world.assert_items(&[EAST, WEST, SOUTH], &["a=last", "b=again"]).await;
    }
}

#[tokio::test]
async fn the_last_replica_becomes_an_ordinary_table() {
    let mut world = World::with_replicas(&[WEST]).await;
    world.delete(EAST, "a").await;
    let off = json!({"StreamSpecification": {"StreamEnabled": false}});
    assert_refused(world.try_call(EAST, "UpdateTable", off.clone()).await, "Disabling Stream");
    world.change_replica(EAST, "Delete", WEST).await.unwrap();
    world.settle().await;
    let table = world.describe(EAST).await;
    assert_eq!((&table["Replicas"], &table["GlobalTableVersion"]), (&Value::Null, &Value::Null));
    world.call(EAST, "UpdateTable", off).await;
    world.delete(EAST, "b").await;
    world.network.lock().sent.clear();
    world.wait(48 * HOUR).await;
    assert_eq!((world.at(EAST).stored_rows().await > 0, world.tombstones(EAST).await), (true, 0));
    assert_eq!(world.at(WEST).stored_rows().await, 0);
    assert_eq!(world.network.lock().sent.len(), 0);

    world.put(EAST, "c", "red").await;
    world.change_replica(EAST, "Create", WEST).await.unwrap();
    world.settle().await;
    world.assert_items(&[EAST, WEST], &["c=red"]).await;
}

#[tokio::test]
async fn a_lost_region_is_removed_and_keeps_its_table_if_it_returns() {
    let mut world = World::with_replicas(&[WEST, SOUTH]).await;
    world.network.lock().cut.insert((SOUTH, WEST));
    world.put(SOUTH, "a", "reached-east").await;
    world.delete(EAST, "z").await;
    world.settle().await;
    world.isolate(SOUTH);
    world.put(SOUTH, "b", "reached-none").await;
    world.change_replica(WEST, "Delete", SOUTH).await.unwrap();
    world.settle().await;
    assert_eq!(world.replicas(EAST).await, ["south DELETING", "west ACTIVE"]);
    world.wait(MINUTE).await;
    assert_eq!(world.replicas(EAST).await, ["west ACTIVE"]);
    world.collect_tombstones().await;
    assert_eq!(world.tombstones(WEST).await, 0);

    world.heal();
    world.settle().await;
    assert_eq!(world.replicas(SOUTH).await, NONE);
    world.assert_items(&[EAST, WEST], &["a=reached-east"]).await;
    world.assert_items(&[SOUTH], &["a=reached-east", "b=reached-none"]).await;
}

#[tokio::test]
async fn a_region_that_lost_its_data_is_reported_until_it_is_added_again() {
    let mut world = World::with_replicas(&[WEST]).await;
    world.put(WEST, "a", "red").await;
    world.settle().await;
    world.lose_disk(WEST).await;
    world.wait(MINUTE).await;
    let replica = &world.describe(EAST).await["Replicas"][0];
    assert!(text(&replica["ReplicaStatusDescription"]).contains("has lost its replica"));
    for action in ["Delete", "Create"] {
        world.change_replica(EAST, action, WEST).await.unwrap();
        world.settle().await;
    }
    world.assert_items(&[EAST, WEST], &["a=red"]).await;
}

#[tokio::test]
async fn deletion_protection_holds_against_other_regions() {
    let mut world = World::with_replicas(&[WEST]).await;
    world.call(WEST, "UpdateTable", json!({"DeletionProtectionEnabled": true})).await;
    assert_refused(world.change_replica(EAST, "Delete", WEST).await, "protected against deletion");
    world.put(WEST, "a", "red").await;
    world.isolate(WEST);
    world.change_replica(EAST, "Delete", WEST).await.unwrap();
    world.heal();
    world.settle().await;
    assert_eq!(world.replicas(WEST).await, NONE);
    world.assert_items(&[EAST, WEST], &["a=red"]).await;
}

#[tokio::test]
async fn a_replica_that_is_disassociated_waits_for_writes_both_ways() {
    let mut world = World::with_replicas(&[WEST, SOUTH]).await;
    let action = json!({"RegionName": "south", "DisassociationMode": "WAIT_FOR_REPLICATION"});
    let leave = json!({"ReplicaUpdates": [{"Disassociate": action}]});
    assert_refused(
        world.try_call(EAST, "UpdateTable", leave.clone()).await,
        "Send Disassociate to",
    );
    assert_refused(world.try_call(SOUTH, "UpdateTable", leave.clone()).await, "is protected");
    world.call(SOUTH, "UpdateTable", json!({"DisassociationProtectionEnabled": false})).await;
    world.isolate(WEST);
    world.put(WEST, "a", "west").await;
    world.put(SOUTH, "b", "south").await;
    world.wait(SECOND).await;
    world.call(SOUTH, "UpdateTable", leave).await;
    world.wait(HOUR).await;
    assert_eq!(world.describe(SOUTH).await["TableStatus"], "UPDATING");

    world.heal();
    world.settle().await;
    let table = world.describe(SOUTH).await;
    assert_eq!((&table["TableStatus"], &table["Replicas"]), (&json!("ACTIVE"), &Value::Null));
    world.put(EAST, "c", "later").await;
    world.settle().await;
    world.assert_items(&[SOUTH], &["a=west", "b=south"]).await;
    world.assert_items(&[EAST, WEST], &["a=west", "b=south", "c=later"]).await;
}
