//! Bulk puts and their reports.

use serde_json::{Value, json};
use statordb_testing::{Api, table_request};

use super::{Rig, data, json_lines, run, sorted_items};

/// Gives the job's description and the lines of its report.
fn bulk_put(rig: &Rig, format: &str, wanted: &[&str]) -> (Value, Vec<Value>) {
    let request = json!({
        "TableName": "things",
        "InputS3Configuration": {"S3Bucket": "bucket", "S3KeyPrefix": "in", "InputFormat": format},
        "OutputS3Configuration": {"S3Bucket": "bucket", "S3KeyPrefix": "out", "OutputType": wanted},
    });
    let job = run(&rig.client, "BulkOperation", request);
    let id = job["BulkOperationArn"].as_str().unwrap().rsplit('/').next().unwrap();
    let summary = format!("out/AWSDynamoDB/BulkOperation/{id}/manifest-summary.json");
    (job, json_lines(&data(&rig.bucket, &summary)))
}

fn item(pk: &str, owner: &str) -> Value {
    json!({"pk": {"S": pk}, "o": {"S": owner}})
}

#[test]
fn puts_reach_indexes_and_streams_and_the_rest_is_reported() {
    let rig = Rig::start();
    let mut table = table_request("things", "pk:S gsi by_owner o:S");
    table["StreamSpecification"] = json!({"StreamEnabled": true, "StreamViewType": "KEYS_ONLY"});
    rig.client.call("CreateTable", table);
    rig.client.call("PutItem", json!({"TableName": "things", "Item": item("a", "old")}));
    let records = [
        json!({"Item": item("a", "new"), "ConditionExpression": "attribute_not_exists(pk)"}),
        json!({"Item": item("b", "new"), "ConditionExpression": "attribute_not_exists(pk)"}),
        json!({"Item": item("c", "")}),
    ];
    let text = records.map(|record| record.to_string()).join("\n");
    rig.put_object("input.json", &text);

    let (job, report) = bulk_put(&rig, "DYNAMODB_JSON", &["ERROR", "CONDITION_CHECK_FAILURE"]);
    assert_eq!(job["BulkOperationStatus"], "COMPLETED_WITH_ERRORS");
    assert_eq!([&job["ProcessedItemCount"], &job["FailedItemCount"]], [3, 1]);
    assert_eq!([&job["ProcessedInputBytes"], &job["TotalInputBytes"]], [text.len(); 2]);
    let usage = json!([{
        "TableName": "things", "BulkPutBytes": 3072, "Table": {"BulkPutBytes": 2048},
        "GlobalSecondaryIndexes": {"by_owner": {"BulkPutBytes": 1024}},
    }]);
    assert_eq!(job["BulkOperationUsage"], usage);
    assert_eq!(sorted_items(&rig.client, "things"), [item("b", "new"), item("a", "old")]);
    assert_eq!(rig.client.all_records("things").len(), 2);
    let [skipped, failed] = &report[..] else { panic!("{report:?}") };
    assert_eq!(
        [&skipped["Item"], &skipped["Reason"]["Item"]],
        [&item("a", "new"), &item("a", "old")]
    );
    assert_eq!([&failed["OutputType"], &failed["S3Key"]], ["ERROR", "input.json"]);
    assert_eq!(failed["Line"], 3);

    assert_eq!(bulk_put(&rig, "DYNAMODB_JSON", &["ERROR"]).1, report[1..]);
    let cancel = json!({"BulkOperationArn": job["BulkOperationArn"]});
    let refusal = rig.client.try_call("CancelBulkOperation", cancel).unwrap_err();
    assert!(refusal.message.contains("it is COMPLETED_WITH_ERRORS"), "{refusal:?}");
}

#[test]
fn an_ion_record_can_have_a_condition() {
    let rig = Rig::start();
    rig.client.create_table("things", "pk:S");
    let record = |pk| {
        rig.client.call("PutItem", json!({"TableName": "things", "Item": item(pk, pk)}));
        format!(
            r##"{{Item:{{pk:"{pk}",o:"new"}},ConditionExpression:"#o = :o",
            ExpressionAttributeNames:{{'#o':"o"}},ExpressionAttributeValues:{{':o':"b"}}}}"##
        )
    };
    rig.put_object("in/a.ion", ["a", "b"].map(record).join("\n"));
    let (job, report) = bulk_put(&rig, "ION", &["CONDITION_CHECK_FAILURE"]);
    assert_eq!((&job["BulkOperationStatus"], report.len()), (&json!("COMPLETED"), 1));
    assert_eq!(sorted_items(&rig.client, "things"), [item("a", "a"), item("b", "new")]);
}
