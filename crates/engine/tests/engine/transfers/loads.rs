//! Imports and bulk puts that are interrupted.

use serde_json::{Value, json};
use statordb_engine::Options;
use statordb_model::ErrorKind;
use statordb_model::key::Space;
use statordb_store::KeyRange;
use statordb_testing::table_request;

use super::Rig;
use crate::support::HOUR;

const ITEMS: usize = 1500;

/// Two objects. The first takes two reads, and its tenth record has no key.
async fn with_input() -> Rig {
    let rig = Rig::new().await;
    let line = |at: usize| {
        let key = if at == 9 { "other" } else { "pk" };
        format!("{}\n", json!({"Item": {key: {"S": at.to_string()}, "v": {"S": "x".repeat(4000)}}}))
    };
    for (key, range) in [("in/1", 0..1400), ("in/2", 1400..ITEMS)] {
        rig.bucket.objects.lock().insert(key.to_owned(), String::from_iter(range.map(line)).into());
    }
    rig
}

fn import() -> Value {
    json!({
        "S3BucketSource": {"S3Bucket": "bucket"}, "InputFormat": "DYNAMODB_JSON",
        "TableCreationParameters": table_request("copy", "pk:S"),
    })
}

pub fn bulk_put() -> Value {
    json!({
        "TableName": "things",
        "InputS3Configuration": {"S3Bucket": "bucket", "InputFormat": "DYNAMODB_JSON"},
        "OutputS3Configuration": {"S3Bucket": "bucket", "OutputType": ["ERROR"]},
    })
}

async fn table(rig: &Rig, name: &str) -> Value {
    rig.call("DescribeTable", json!({"TableName": name})).await
}

#[tokio::test]
async fn an_import_goes_on_after_a_restart_and_counts_each_record_once() {
    let mut rig = with_input().await;
    let bytes: usize = rig.bucket.objects.lock().values().map(|it| it.len()).sum();
    let job = rig.call("ImportTable", import()).await;
    for (reads, done) in [(1, 1024), (2, 1400)] {
        rig.run_until_it_hangs(reads).await;
        rig.restart().await;
        assert_eq!(rig.describe("Import", &job).await["ProcessedItemCount"], done);
    }
    assert_eq!(table(&rig, "copy").await["TableStatus"], "CREATING");
    let early = rig.harness.try_call("Scan", json!({"TableName": "copy"})).await;
    assert_eq!(early.unwrap_err().kind(), ErrorKind::ResourceNotFound);
    rig.harness.clock.advance(HOUR);

    let job = rig.finish("Import", &job).await;
    let counts = ["ProcessedItemCount", "ErrorCount", "ProcessedSizeBytes"].map(|it| &job[it]);
    assert_eq!(counts, [ITEMS, 1, bytes]);
    let table = table(&rig, "copy").await;
    assert_eq!((&table["TableStatus"], &table["ItemCount"]), (&json!("ACTIVE"), &json!(ITEMS - 1)));
}

#[tokio::test]
async fn deleting_its_table_cancels_an_import() {
    let mut rig = with_input().await;
    let job = rig.call("ImportTable", import()).await;
    rig.run_until_it_hangs(1).await;
    rig.harness.call("DeleteTable", json!({"TableName": "copy"})).await;
    rig.harness.create_table("copy", json!({})).await;
    *rig.bucket.allowed.lock() = None;
    assert_eq!(rig.finish("Import", &job).await["ImportStatus"], "CANCELLED");
    rig.harness.settle().await;
    assert_eq!(rig.harness.stored_rows().await, 0);
}

#[tokio::test]
async fn a_table_whose_import_was_never_recorded_is_deleted() {
    let mut rig = with_input().await;
    rig.call("ImportTable", import()).await;
    let records = KeyRange::prefix(Space::TRANSFERS.bytes().to_vec());
    rig.harness.store.delete_range(records, 100).await.unwrap();
    rig.harness.settle().await;
    assert_eq!(rig.call("ListTables", json!({})).await, json!(["copy", "things"]));
    rig.harness.clock.advance(HOUR);
    rig.harness.settle().await;
    assert_eq!(rig.call("ListTables", json!({})).await, json!(["things"]));
}

#[tokio::test]
async fn a_job_fails_if_the_server_comes_back_without_s3() {
    let mut rig = with_input().await;
    let job = rig.call("ImportTable", import()).await;
    rig.harness = rig.harness.reopened(Options::default()).await;
    assert_eq!(rig.finish("Import", &job).await["FailureCode"], "S3NotConfigured");
}

#[tokio::test]
async fn a_bulk_put_reports_each_error_once_across_restarts() {
    let mut rig = with_input().await;
    let job = rig.call("StartBulkPutItems", bulk_put()).await;
    for allowed in [2, 3] {
        rig.run_until_it_hangs(allowed).await;
        rig.restart().await;
    }
    let job = rig.finish("BulkOperation", &job).await;
    assert_eq!([&job["ProcessedItemCount"], &job["FailedItemCount"]], [ITEMS, 1]);
    assert_eq!(table(&rig, "things").await["ItemCount"], ITEMS - 1);
    assert_eq!(
        Value::from_iter(rig.bucket.take_lines().iter().map(|it| it["Line"].clone())),
        json!([10])
    );
}

#[tokio::test]
async fn a_cancelled_bulk_put_keeps_what_it_wrote_and_frees_its_table() {
    let mut rig = with_input().await;
    rig.bucket.objects.lock().entry("in/1".to_owned()).and_modify(|text| {
        *text = String::from_utf8_lossy(text).replace("other", "pk").into();
    });
    let job = rig.call("StartBulkPutItems", bulk_put()).await;
    rig.run_until_it_hangs(2).await;
    let second = rig.harness.try_call("StartBulkPutItems", bulk_put()).await;
    assert_eq!(second.unwrap_err().kind(), ErrorKind::ResourceInUse);
    let cancel = json!({"BulkOperationArn": job["BulkOperationArn"]});
    let cancelling = rig.harness.call("CancelBulkOperation", cancel).await;
    assert_eq!(cancelling["BulkOperationStatus"], "CANCELLING");
    *rig.bucket.allowed.lock() = None;
    let job = rig.finish("BulkOperation", &job).await;
    assert_eq!(job["BulkOperationStatus"], "CANCELLED");
    assert_eq!([&job["ProcessedItemCount"], &table(&rig, "things").await["ItemCount"]], [1280; 2]);
    rig.call("StartBulkPutItems", bulk_put()).await;
}
