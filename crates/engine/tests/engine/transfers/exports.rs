//! Exports of moments and periods, and the life of a job's record.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};
use statordb_engine::{Clock, Options};
use statordb_model::ErrorKind;

use super::Rig;
use super::loads::bulk_put;
use crate::replication::world::{EAST, WEST, World};
use crate::support::{HOUR, SECOND, START};

const EXPORT: &str = "ExportTableToPointInTime";

fn request(members: Value) -> Value {
    let mut request = json!({"TableArn": "things", "S3Bucket": "bucket"});
    request.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    request
}

fn incremental(period: Value) -> Value {
    request(json!({"ExportType": "INCREMENTAL_EXPORT", "IncrementalExportSpecification": period}))
}

fn item(pk: impl ToString, value: impl ToString) -> Value {
    json!({"pk": {"S": pk.to_string()}, "v": {"S": value.to_string()}})
}

impl Rig {
    fn now(&self) -> f64 {
        self.harness.clock.now().seconds()
    }

    async fn export(&mut self, request: Value) -> Vec<Value> {
        let job = self.call(EXPORT, request).await;
        let job = self.finish("Export", &job).await;
        let lines = self.bucket.take_lines();
        assert_eq!(job["ItemCount"], lines.len(), "{job}");
        lines
    }

    /// Makes random writes for a while, and gives the time of each key's last change.
    async fn churn(
        &self,
        table: &mut BTreeMap<String, Value>,
        random: &mut fastrand::Rng,
    ) -> BTreeMap<String, u64> {
        let mut changed = BTreeMap::new();
        for _ in 0..2000 {
            let pk = random.u32(..700).to_string();
            let is_changed = if random.bool() {
                let item = item(&pk, random.u8(..2));
                self.put(&item).await;
                table.insert(pk.clone(), item.clone()) != Some(item)
            } else {
                let request = json!({"TableName": "things", "Key": {"pk": {"S": pk}}});
                self.harness.call("DeleteItem", request).await;
                table.remove(&pk).is_some()
            };
            changed.extend(is_changed.then_some((pk, self.harness.clock.now().0)));
            self.harness.clock.advance(SECOND);
        }
        changed
    }
}

fn by_key(lines: Vec<Value>, member: &str) -> BTreeMap<String, Value> {
    let keyed =
        lines.into_iter().map(|it| (it[member]["pk"]["S"].as_str().unwrap().to_owned(), it));
    keyed.collect()
}

#[tokio::test]
async fn exports_of_a_past_moment_and_period_match_a_model() {
    let (mut rig, mut table, mut random) =
        (Rig::new().await, BTreeMap::new(), fastrand::Rng::with_seed(8));
    rig.churn(&mut table, &mut random).await;
    let (before, from) = (table.clone(), rig.now());
    let changed = rig.churn(&mut table, &mut random).await;
    let (after, to) = (table.clone(), rig.now());
    rig.churn(&mut table, &mut random).await;

    let lines = rig.export(request(json!({"ExportTime": to - 0.5}))).await;
    let items = after.iter().map(|(pk, item)| (pk.clone(), json!({"Item": item})));
    assert_eq!(by_key(lines, "Item"), items.collect());

    let expected = changed.into_iter().filter_map(|(pk, time)| {
        let metadata = json!({"WriteTimestampMicros": {"N": time.to_string()}});
        let mut line = json!({"Metadata": metadata, "Keys": {"pk": {"S": pk}}});
        before.get(&pk).inspect(|old| line["OldImage"] = (*old).clone());
        after.get(&pk).inspect(|new| line["NewImage"] = (*new).clone());
        (before.contains_key(&pk) || after.contains_key(&pk)).then_some((pk, line))
    });
    let lines = rig.export(incremental(json!({"ExportFromTime": from, "ExportToTime": to}))).await;
    assert_eq!(by_key(lines, "Keys"), expected.collect());
}

#[tokio::test]
async fn an_incremental_export_filters_on_the_latest_image() {
    let mut rig = Rig::new().await;
    for (pk, value) in [("deleted", "in"), ("left", "in"), ("entered", "out")] {
        rig.put(&item(pk, value)).await;
    }
    rig.harness.clock.advance(HOUR);
    let from = rig.now();
    rig.put(&item("left", "out")).await;
    rig.put(&item("entered", "in")).await;
    let delete = json!({"TableName": "things", "Key": {"pk": {"S": "deleted"}}});
    rig.harness.call("DeleteItem", delete).await;
    let refusal = rig.harness.try_call(EXPORT, incremental(json!({"ExportFromTime": from}))).await;
    assert_eq!(refusal.unwrap_err().kind(), ErrorKind::InvalidExportTime);
    rig.harness.clock.advance(HOUR);

    let mut request = incremental(json!({"ExportFromTime": from, "ExportViewType": "NEW_IMAGE"}));
    request["FilterSpecification"] = json!({
        "FilterExpression": "v = :v", "ProjectionExpression": "v",
        "ExpressionAttributeValues": {":v": {"S": "in"}},
    });
    let lines = by_key(rig.export(request.clone()).await, "Keys");
    let images = lines.iter().map(|(pk, line)| json!([pk, line["OldImage"], line["NewImage"]]));
    let expected = json!([["deleted", null, null], ["entered", null, {"v": {"S": "in"}}]]);
    assert_eq!(Value::from_iter(images), expected);

    request["ExportFormat"] = json!("ION");
    request["FilterSpecification"] = json!({
        "KeyConditionExpression": "pk = :k", "ExpressionAttributeValues": {":k": {"S": "left"}},
    });
    let job = rig.call(EXPORT, request).await;
    rig.finish("Export", &job).await;
    let time = (START + HOUR).0;
    let record = format!(
        r#"{{"Metadata":{{"WriteTimestampMicros":{time}.}},"Keys":{{"pk":"left"}},"NewImage":{{"pk":"left","v":"out"}}}}"#
    );
    assert_eq!(rig.bucket.text(), format!("$ion_1_0 {{Record:{record}}}\n"));
    assert!(rig.bucket.objects.lock().keys().any(|key| key.starts_with("AWSDynamoDB/data/")));
}

#[tokio::test]
async fn an_export_outlasts_restarts_and_its_table_and_then_frees_its_space() {
    let mut rig = Rig::new().await;
    let value = "x".repeat(390_000);
    for pk in 0..50 {
        rig.put(&item(pk, &value)).await;
    }
    let job = rig.call(EXPORT, request(json!({}))).await;
    rig.put(&item(0, "later")).await;
    rig.set_recovery(false).await;
    rig.harness.call("DeleteTable", json!({"TableName": "things"})).await;
    // The second file is written but not noted, and then the first manifest.
    for _ in 0..2 {
        rig.run_until_it_hangs(2).await;
        rig.restart().await;
        rig.harness.clock.advance(HOUR);
    }
    assert_eq!(rig.finish("Export", &job).await["ItemCount"], 50);
    let objects = rig.bucket.objects.lock().clone();
    let manifest = objects.iter().find(|(key, _)| key.ends_with("manifest-files.json")).unwrap().1;
    assert_eq!(str::from_utf8(manifest).unwrap().lines().count(), 2);
    let lines = rig.bucket.take_lines();
    assert!(lines.len() == 50 && lines.iter().all(|line| line["Item"]["v"]["S"] == value));
    rig.harness.settle().await;
    assert_eq!(rig.harness.stored_rows().await, 0);
}

#[tokio::test]
async fn a_token_lasts_for_eight_hours_and_a_record_for_ninety_days() {
    let mut rig = Rig::new().await;
    let same = request(json!({"ClientToken": "once"}));
    let first = rig.call(EXPORT, same.clone()).await;
    assert_eq!(rig.call(EXPORT, same.clone()).await, first);
    let other = request(json!({"ClientToken": "once", "S3Prefix": "other"}));
    assert_eq!(
        rig.harness.try_call(EXPORT, other).await.unwrap_err().kind(),
        ErrorKind::ExportConflict
    );
    let first = rig.finish("Export", &first).await;
    rig.restart().await;
    rig.harness.clock.advance(7 * HOUR);
    assert_eq!(rig.call(EXPORT, same.clone()).await, first);
    rig.harness.clock.advance(2 * HOUR);
    let second = rig.call(EXPORT, same).await;
    rig.finish("Export", &second).await;

    let mut list = json!({"TableArn": first["TableArn"], "MaxResults": 1});
    for job in [&second, &first] {
        let page = rig.harness.call("ListExports", list.clone()).await;
        assert_eq!(page["ExportSummaries"][0]["ExportArn"], job["ExportArn"]);
        list["NextToken"] = page["NextToken"].clone();
    }
    assert_eq!(list["NextToken"], Value::Null);
    assert_eq!(rig.call("ListExports", json!({"TableArn": "others"})).await, json!([]));
    rig.harness.clock.advance(90 * 24 * HOUR - Duration::from_secs(1));
    rig.harness.settle().await;
    let left = rig.call("ListExports", json!({})).await;
    assert_eq!((&left[0]["ExportArn"], &left[1]), (&second["ExportArn"], &Value::Null));
}

#[tokio::test]
async fn a_global_table_exports_no_tombstone_and_takes_no_bulk_put() {
    let mut world = World::with_replicas(&[WEST]).await;
    let mut rig = Rig {
        harness: world.at(EAST).reopened(Options::default()).await,
        bucket: Default::default(),
    };
    let recovery =
        json!({"PointInTimeRecoverySpecification": {"PointInTimeRecoveryEnabled": true}});
    world.call(EAST, "UpdateContinuousBackups", recovery).await;
    world.put(EAST, "deleted", "x").await;
    world.wait(HOUR).await;
    let from = rig.now();
    world.put(WEST, "kept", "x").await;
    world.delete(WEST, "deleted").await;
    world.delete(EAST, "absent").await;
    world.settle().await;
    world.advance(HOUR);
    rig.restart().await;

    let names = |lines: Vec<Value>, member| {
        BTreeSet::from_iter(
            lines.iter().map(|it| it[member]["sk"]["S"].as_str().unwrap().to_owned()),
        )
    };
    assert_eq!(names(rig.export(request(json!({}))).await, "Item"), ["kept".to_owned()].into());
    let changes = rig.export(incremental(json!({"ExportFromTime": from}))).await;
    assert_eq!(names(changes, "Keys"), ["deleted", "kept"].map(str::to_owned).into());
    let refusal = rig.harness.try_call("StartBulkPutItems", bulk_put()).await.unwrap_err();
    assert!(refusal.message().contains("global table"), "{refusal}");
}
