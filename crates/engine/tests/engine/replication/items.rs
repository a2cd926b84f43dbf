//! What becomes of writes and deletions.

use serde_json::{Value, json};
use statordb_engine::Clock;

use super::world::{
    EAST, MINUTE, SOUTH, TABLE, WEST, World, assert_refused, deliver, key, list, text,
};
use crate::support::{HOUR, SECOND};

const ALL: [usize; 3] = [EAST, WEST, SOUTH];

fn names(records: &[Value]) -> Vec<&str> {
    records.iter().map(|record| text(&record["eventName"])).collect()
}

#[tokio::test]
async fn a_write_is_sent_once_to_each_region_and_shows_in_every_stream() {
    let mut world = World::with_replicas(&[WEST, SOUTH]).await;
    world.take_sent();
    world.put(EAST, "a", "red").await;
    world.wait(SECOND).await;
    let found = world.call(SOUTH, "GetItem", json!({"Key": key("a")})).await;
    assert_eq!(found["Item"], json!({"pk": {"S": "a"}, "sk": {"S": "a"}, "tag": {"S": "red"}}));
    world.put(WEST, "a", "blue").await;
    world.wait(SECOND).await;
    world.delete(SOUTH, "a").await;
    world.wait(SECOND).await;
    assert_eq!(world.take_sent(), 3 * 2);
    for at in ALL {
        assert_eq!(names(&world.records(at).await), ["INSERT", "MODIFY", "REMOVE"]);
    }
}

#[tokio::test]
async fn a_write_that_changes_nothing_still_wins_and_has_no_stream_record() {
    let mut world = World::with_replicas(&[WEST]).await;
    world.put(EAST, "a", "red").await;
    world.wait(SECOND).await;
    world.isolate(WEST);
    world.put(WEST, "a", "blue").await;
    world.put(WEST, "b", "blue").await;
    world.wait(SECOND).await;
    world.put(EAST, "a", "red").await;
    world.delete(EAST, "b").await;
    world.heal();
    world.settle().await;
    world.assert_items(&[EAST, WEST], &["a=red"]).await;
    assert_eq!(names(&world.records(EAST).await), ["INSERT"]);
}

#[tokio::test]
async fn a_write_beats_what_it_replaced_whatever_the_clocks_say() {
    let mut world = World::with_replicas(&[WEST]).await;
    world.at(EAST).clock.advance(HOUR);
    world.put(EAST, "a", "early").await;
    world.settle().await;
    world.put(WEST, "a", "late").await;
    world.settle().await;
    world.assert_items(&[EAST, WEST], &["a=late"]).await;
}

#[tokio::test]
async fn a_tombstone_stays_until_every_replica_has_passed_it() {
    let mut world = World::with_replicas(&[WEST, SOUTH]).await;
    world.isolate(SOUTH);
    world.put(SOUTH, "a", "late").await;
    world.wait(SECOND).await;
    world.delete(EAST, "a").await;
    world.wait(30 * 24 * HOUR).await;
    world.collect_tombstones().await;
    assert_eq!([world.tombstones(EAST).await, world.tombstones(WEST).await], [1, 1]);

    world.heal();
    world.collect_tombstones().await;
    let sent = world.network.lock().sent.clone();
    for (to, request) in sent {
        drop(deliver(&world.at(to).engine, &request).await);
    }
    for at in ALL {
        assert_eq!(world.rows(at).await.len(), 0);
    }

    // Not even a clock that is set back puts a new write below the tombstones that are gone.
    world.at(WEST).clock.set(world.at(WEST).clock.now() - 60 * 24 * HOUR);
    world.restart(WEST).await;
    world.put(WEST, "a", "new").await;
    world.settle().await;
    world.assert_items(&ALL, &["a=new"]).await;
}

#[tokio::test]
async fn regions_that_were_apart_for_longer_than_the_log_merge_both_ways() {
    let mut world = World::with_replicas(&[WEST]).await;
    for name in ["a", "b", "c"] {
        world.put(EAST, name, "old").await;
    }
    world.wait(SECOND).await;
    world.isolate(WEST);
    world.delete(EAST, "a").await;
    world.put(EAST, "d", "east").await;
    world.delete(WEST, "b").await;
    world.put(WEST, "e", "west").await;
    world.wait(48 * HOUR).await;
    assert_eq!(world.records(EAST).await.len(), 0);
    let [status] = &world.at(EAST).engine.link_statuses().await.unwrap()[..] else { panic!() };
    assert!(status.lag_seconds >= 48.0 * 3600.0 - 1.0 && status.failure.is_some(), "{status:?}");

    world.heal();
    world.settle().await;
    world.assert_items(&[EAST, WEST], &["c=old", "d=east", "e=west"]).await;
    let [status] = &world.at(EAST).engine.link_statuses().await.unwrap()[..] else { panic!() };
    assert_eq!((status.lag_seconds, &status.failure, status.copied_percent), (0.0, &None, None));
}

#[tokio::test]
async fn neither_a_quiet_week_nor_a_restart_sends_anything_again() {
    let mut world = World::with_replicas(&[WEST]).await;
    world.put(EAST, "a", "red").await;
    world.settle().await;
    world.take_sent();
    world.wait(7 * 24 * HOUR).await;
    world.restart(EAST).await;
    world.wait(MINUTE).await;
    assert_eq!(world.take_sent(), 0);
}

#[tokio::test]
async fn nothing_that_reads_sees_a_tombstone() {
    let mut world = World::with_replicas(&[WEST]).await;
    let recovery =
        json!({"PointInTimeRecoverySpecification": {"PointInTimeRecoveryEnabled": true}});
    world.call(WEST, "UpdateContinuousBackups", recovery).await;
    for number in 0..40 {
        world.put(EAST, &format!("a{number:02}"), "red").await;
    }
    world.wait(MINUTE).await;
    let whole_at = world.at(WEST).clock.now().seconds();
    world.wait(MINUTE).await;
    for number in (0..50).filter(|number| ![20, 30, 31].contains(number)) {
        world.delete(EAST, &format!("a{number:02}")).await;
    }
    world.wait(MINUTE).await;
    assert_eq!(world.tombstones(WEST).await, 47);

    let table = world.describe(WEST).await;
    assert_eq!((&table["ItemCount"], &table["TableSizeBytes"]), (&json!(3), &json!(3 * 14)));
    let first = world.call(WEST, "Scan", json!({"Limit": 2})).await;
    assert_eq!((&first["Count"], &first["ScannedCount"]), (&json!(2), &json!(2)));
    assert_eq!(first["LastEvaluatedKey"], key("a30"));
    let rest = world.call(WEST, "Scan", json!({"Limit": 2, "ExclusiveStartKey": key("a30")})).await;
    assert_eq!((&rest["ScannedCount"], &rest["LastEvaluatedKey"]), (&json!(1), &Value::Null));
    let absent = json!({"Item": key("a00"), "ConditionExpression": "attribute_not_exists(pk)", "ReturnValues": "ALL_OLD"});
    assert_eq!(world.call(WEST, "PutItem", absent).await, json!({}));

    let west = world.at(WEST);
    let backup = west.call("CreateBackup", json!({"TableName": TABLE, "BackupName": "now"})).await;
    let earlier = json!({"SourceTableName": TABLE, "TargetTableName": "earlier", "RestoreDateTime": whole_at});
    west.call("RestoreTableToPointInTime", earlier).await;
    world.settle().await;
    let restore =
        json!({"BackupArn": backup["BackupDetails"]["BackupArn"], "TargetTableName": "copy"});
    world.at(WEST).call("RestoreTableFromBackup", restore).await;
    world.settle().await;
    for (name, count) in [("copy", 4), ("earlier", 40)] {
        let table = world.at(WEST).call("DescribeTable", json!({"TableName": name})).await;
        assert_eq!(
            (&table["Table"]["ItemCount"], &table["Table"]["Replicas"]),
            (&json!(count), &Value::Null)
        );
    }
    world.assert_items(&[EAST, WEST], &["a00=", "a20=red", "a30=red", "a31=red"]).await;
}

#[tokio::test]
async fn an_item_expires_everywhere_unless_it_was_renewed_somewhere() {
    let mut world = World::with_replicas(&[WEST]).await;
    let expiry = json!({"TimeToLiveSpecification": {"Enabled": true, "AttributeName": "until"}});
    world.call(EAST, "UpdateTimeToLive", expiry).await;
    let now = world.at(EAST).clock.now().whole_seconds();
    let lasting = |name, seconds: u64| {
        let mut item = key(name);
        item["until"] = json!({"N": (now + seconds).to_string()});
        json!({"Item": item})
    };
    world.call(EAST, "PutItem", lasting("a", 60)).await;
    world.call(EAST, "PutItem", lasting("b", 60)).await;
    world.wait(SECOND).await;
    world.isolate(WEST);
    world.call(EAST, "PutItem", lasting("b", 86_400)).await;
    world.collect_tombstones().await;
    world.assert_items(&[WEST], &[]).await;
    world.heal();
    world.settle().await;
    world.assert_items(&[EAST, WEST], &["b="]).await;
}

/// Written out, its numbers are longer than a request may be.
#[tokio::test]
async fn the_longest_item_fits_in_a_request() {
    let mut world = World::with_replicas(&[WEST]).await;
    let mut item = key("a");
    item["numbers"] = json!({"L": vec![json!({"N": "1E125"}); 130_000]});
    world.call(EAST, "PutItem", json!({"Item": item})).await;
    world.settle().await;
    assert!(world.network.lock().sent.iter().all(|(_, request)| request.len() < 4 << 20));
    assert!(world.rows(EAST).await[0].bytes() == world.rows(WEST).await[0].bytes());
}

#[tokio::test]
async fn the_meter_counts_what_each_write_takes_in_the_other_regions() {
    let mut world = World::with_replicas(&[WEST, SOUTH]).await;
    // The item and two index entries.
    world.put(EAST, "a", "red").await;
    let put = json!({"Put": {"TableName": TABLE, "Item": key("b")}});
    let check = json!({"ConditionCheck": {"TableName": TABLE, "Key": key("a"), "ConditionExpression": "attribute_exists(pk)"}});
    world.call(EAST, "TransactWriteItems", json!({"TransactItems": [put, check]})).await;
    let failing = json!({"Item": key("a"), "ConditionExpression": "attribute_not_exists(pk)"});
    world.try_call(EAST, "PutItem", failing).await.unwrap_err();
    world.settle().await;
    for (at, expected) in [(EAST, 2.0 * (3.0 + 1.0)), (WEST, 0.0)] {
        let usage = world.at(at).call("Statordb.DescribeUsage", json!({})).await;
        let table = &usage["tables"][0];
        let units = |it: &Value| it["totals"]["replicated_write_units"].as_f64().unwrap();
        assert_eq!(list(&table["patterns"]).iter().map(units).sum::<f64>(), expected);
        assert_eq!(table["schema"]["replicas"], 2);
    }
}

#[tokio::test]
async fn a_clock_far_ahead_does_not_carry_off_those_of_other_regions() {
    let mut world = World::with_replicas(&[WEST]).await;
    world.at(EAST).clock.advance(1000 * 24 * HOUR);
    world.put(EAST, "a", "ahead").await;
    world.settle().await;
    world.put(WEST, "a", "later").await;
    world.put(WEST, "b", "other").await;
    world.settle().await;
    world.assert_items(&[EAST, WEST], &["a=later", "b=other"]).await;
    let (now, records) = (world.at(WEST).clock.now().seconds(), world.records(WEST).await);
    assert_eq!(records.len(), 3);
    for record in records {
        assert!(record["dynamodb"]["ApproximateCreationDateTime"].as_f64().unwrap() < now + 1.0);
    }
    world.wait(26 * HOUR).await;
    assert_eq!(world.records(WEST).await.len(), 0);
}

#[tokio::test]
async fn a_reset_leaves_a_global_table_alone() {
    let world = World::with_replicas(&[WEST]).await;
    world.put(EAST, "a", "red").await;
    for names in [Value::Null, json!([TABLE])] {
        let reset = json!({"Items": true, "TableNames": names});
        assert_refused(world.at(EAST).try_call("Statordb.Reset", reset).await, "in every region");
    }
    world.assert_items(&[EAST], &["a=red"]).await;
}
