//! What an export writes.

use std::fs;

use serde_json::{Value, json};

use super::{
    Rig, create_recoverable, data, data_prefix, export_request, import_request, json_lines, merged,
    run, sorted_items,
};

fn exported(rig: &Rig, members: Value) -> (Value, Vec<Value>) {
    let export = run(&rig.client, "Export", export_request(members));
    assert_eq!(export["ExportStatus"], "COMPLETED", "{export}");
    let lines = json_lines(&data(&rig.bucket, export["ExportManifest"].as_str().unwrap()));
    (export, lines.into_iter().map(|mut line| line["Item"].take()).collect())
}

#[test]
fn every_type_comes_back_from_an_export_in_either_format() {
    let rig = Rig::start();
    create_recoverable(&rig.client, "things", "pk:S");
    let deep = (0..31).fold(json!({"BS": ["/w=="]}), |inner, _| json!({"M": {"m": inner}}));
    let item = json!({
        "pk": {"S": "a \"{[' // \n é"}, "n": {"N": "-12.5"}, "big": {"N": "1200"},
        "b": {"B": "//8="}, "t": {"BOOL": true}, "none": {"NULL": true}, "ss": {"SS": ["", "x"]},
        "ns": {"NS": ["1", "2"]}, "l": {"L": [{"M": {}}, {"L": []}]}, "deep": deep,
    });
    for item in [item, json!({"pk": {"S": "b"}})] {
        rig.client.call("PutItem", json!({"TableName": "things", "Item": item}));
    }
    for format in ["DYNAMODB_JSON", "ION"] {
        let export = run(&rig.client, "Export", export_request(json!({"ExportFormat": format})));
        let request = import_request(&data_prefix(&export), "pk:S", format);
        let import =
            run(&rig.client, "Import", merged(request, json!({"InputCompressionType": "GZIP"})));
        assert_eq!(import["ImportStatus"], "COMPLETED", "{import}");
        assert_eq!([&export["ItemCount"], &import["ImportedItemCount"]], [2, 2]);
        assert_eq!(sorted_items(&rig.client, "copy"), sorted_items(&rig.client, "things"));
        rig.client.call("DeleteTable", json!({"TableName": "copy"}));
    }
}

#[test]
fn an_export_of_nothing_has_the_layout_of_any_other() {
    let rig = Rig::start();
    create_recoverable(&rig.client, "things", "pk:S");
    let (export, items) = exported(&rig, json!({"S3Prefix": "my dumps/"}));
    assert_eq!(items, [] as [Value; 0]);
    let id = export["ExportArn"].as_str().unwrap().rsplit('/').next().unwrap();
    let folder = rig.bucket.join("my dumps/AWSDynamoDB").join(id);
    let mut names =
        Vec::from_iter(fs::read_dir(&folder).unwrap().map(|it| it.unwrap().file_name()));
    names.sort();
    let manifests = [
        "manifest-files.json",
        "manifest-files.md5",
        "manifest-summary.json",
        "manifest-summary.md5",
    ];
    assert_eq!(names, [&["_started", "data"][..], &manifests].concat());
    let summary = &json_lines(&fs::read_to_string(folder.join(manifests[2])).unwrap())[0];
    assert_eq!([&summary["version"], &summary["exportType"]], ["2020-06-30", "FULL_EXPORT"]);
    assert_eq!(
        [&summary["exportArn"], &summary["tableId"]],
        [&export["ExportArn"], &export["TableId"]]
    );
}

#[test]
fn a_filtered_export_holds_what_a_query_or_scan_returns() {
    let rig = Rig::start();
    create_recoverable(&rig.client, "things", "pk:S sk:N");
    for first in (0..1800).step_by(25) {
        let puts = (first..first + 25).map(|at| {
            let [sk, size] = [at, at % 7].map(|it| json!({"N": it.to_string()}));
            json!({"PutRequest": {"Item": {"pk": {"S": (at % 3).to_string()}, "sk": sk, "v": size}}})
        });
        rig.client
            .call("BatchWriteItem", json!({"RequestItems": {"things": Value::from_iter(puts)}}));
    }
    let scan = json!({
        "FilterExpression": "pk = :p AND v > :n", "ProjectionExpression": "#s",
        "ExpressionAttributeNames": {"#s": "sk"},
        "ExpressionAttributeValues": {":p": {"S": "1"}, ":n": {"N": "3"}},
    });
    let queries = ["0", "1", "2"].map(|partition| {
        json!({
            "KeyConditionExpression": "pk = :p AND sk > :n", "FilterExpression": "v <> :n",
            "ExpressionAttributeValues": {":p": {"S": partition}, ":n": {"N": "3"}},
        })
    });
    let reads = [("Scan", scan)].into_iter().chain(queries.map(|query| ("Query", query)));
    let billed = Vec::from_iter(reads.map(|(operation, filter)| {
        let (export, items) = exported(&rig, json!({"FilterSpecification": filter}));
        assert_eq!(export["FilterSpecification"], filter);
        assert!(items.len() > 200);
        assert_eq!(
            items,
            rig.client.all_items(operation, merged(filter, json!({"TableName": "things"})))
        );
        export["BilledSizeBytes"].as_u64().unwrap()
    }));
    assert!(billed[1] * 2 < billed[0], "only a key condition lessens what is read: {billed:?}");
}

#[test]
fn an_export_is_refused_without_a_table_or_a_time_to_export() {
    let rig = Rig::start();
    let refusal = |members| {
        rig.client.try_call("ExportTableToPointInTime", export_request(members)).unwrap_err().kind
    };
    assert_eq!(refusal(json!({})), "TableNotFoundException");
    rig.client.create_table("plain", "pk:S");
    assert_eq!(refusal(json!({"TableArn": "plain"})), "PointInTimeRecoveryUnavailableException");
    create_recoverable(&rig.client, "things", "pk:S");
    assert_eq!(refusal(json!({"ExportTime": 1})), "InvalidExportTimeException");
    assert_eq!(refusal(json!({"ExportTime": 9e9})), "InvalidExportTimeException");
    let filter = json!({
        "KeyConditionExpression": "pk = :p", "FilterExpression": "pk = :p",
        "ExpressionAttributeValues": {":p": {"S": "a"}},
    });
    assert_eq!(refusal(json!({"FilterSpecification": filter})), "ValidationException");
    assert_eq!(rig.client.call("ListExports", json!({})), json!({"ExportSummaries": []}));
}
