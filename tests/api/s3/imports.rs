//! What an import reads, and what it makes of bad input.

use serde_json::{Value, json};
use statordb_testing::eventually;

use super::{Rig, ended, import_request, merged, run, sorted_items, start};
use crate::support::gzip;

fn counts(import: &Value) -> [&Value; 3] {
    ["ProcessedItemCount", "ImportedItemCount", "ErrorCount"].map(|member| &import[member])
}

#[test]
fn only_the_keys_of_a_csv_file_are_typed() {
    let rig = Rig::start();
    let text = "\u{feff}pk,rank,zip:N,note\r\n1,2,01100,\"a, \"\"b\"\"\"\r\n2,,, x\r\n";
    rig.put_object("in/a.csv", text);
    let import = rig.import("pk:N gsi by_rank rank:N", "CSV", json!({}));
    assert_eq!(import["ImportStatus"], "COMPLETED", "{import}");
    assert_eq!(import["ProcessedSizeBytes"], text.trim_start_matches('\u{feff}').len());
    let first = json!({
        "pk": {"N": "1"}, "rank": {"N": "2"}, "zip:N": {"S": "01100"}, "note": {"S": "a, \"b\""},
    });
    let second = json!({"pk": {"N": "2"}, "note": {"S": " x"}});
    assert_eq!(sorted_items(&rig.client, "copy"), [second, first.clone()]);
    assert_eq!(
        rig.client.all_items("Scan", json!({"TableName": "copy", "IndexName": "by_rank"})),
        [first]
    );
}

#[test]
fn a_header_list_makes_every_row_an_item() {
    let rig = Rig::start();
    rig.put_object("in/1", gzip(b"pk:v\n"));
    rig.put_object("in/deeper/2", gzip(b"b:2"));
    rig.put_object("in/_started", "");
    rig.put_object("inner", "not under the prefix");
    let csv = json!({"Delimiter": ":", "HeaderList": ["pk", "v"]});
    let options = json!({"InputCompressionType": "GZIP", "InputFormatOptions": {"Csv": csv}});
    let import = rig.import("pk:S", "CSV", options);
    assert_eq!(import["InputFormatOptions"]["Csv"], csv);
    let items = [("b", "2"), ("pk", "v")].map(|(pk, v)| json!({"pk": {"S": pk}, "v": {"S": v}}));
    assert_eq!(sorted_items(&rig.client, "copy"), items);
}

#[test]
fn ion_may_be_spread_over_lines_and_wrapped_in_a_list() {
    let rig = Rig::start();
    let text = "$ion_1_0\n[\n {\n  Item:{ // a comment with a {\n   pk:\"a\", /* ] */ b:{{ //8= }},\n   s:'''x}\n''' '''y''' } },\n {Item:{pk:\"b\"}},{Item:{pk:\"c\"}}\n]\n";
    rig.put_object("in/list.ion", text);
    assert_eq!(counts(&rig.import("pk:S", "ION", json!({}))), [3, 3, 0]);
    let item = json!({"pk": {"S": "a"}, "b": {"B": "//8="}, "s": {"S": "x}\ny"}});
    assert_eq!(sorted_items(&rig.client, "copy")[0], item);
}

#[test]
fn ion_that_is_too_deep_or_left_open_costs_only_its_own_record() {
    let rig = Rig::start();
    let nested = |open: &str, close: &str, levels| {
        format!("{{Item:{{pk:\"x\",a:{}1{}}}}}", open.repeat(levels), close.repeat(levels))
    };
    let lines = [
        nested("[", "]", 32),
        nested("[", "]", 50_000),
        nested("(", ")", 50_000),
        format!("{{Item:{{pk:\"x\",a:[{}]}}}}", "1,".repeat(600_000)),
        nested("[/*]*/", "]", 50_000),
        nested("[{{\"]\"}},", "]", 50_000),
        "{Item:{pk:\"x".to_owned(),
        "{Item:{pk:\"x\",\"\":1}}".to_owned(),
        nested("[", "]", 31),
    ];
    rig.put_object("in/a.ion", lines.join("\n"));
    assert_eq!(counts(&rig.import("pk:S", "ION", json!({}))), [9, 1, 8]);
}

#[test]
fn a_record_that_would_take_much_memory_or_time_is_refused_unparsed() {
    let ion = |value: String| format!("{{Item:{{pk:\"x\",a:{value}}}}}");
    let json = |value: String| format!(r#"{{"Item":{{"pk":{{"S":"x"}},"a":{value}}}}}"#);
    let (many, deep) =
        ("more than 500,000 values", format!("{}{},", "[".repeat(30), "]".repeat(30)));
    for (format, text, cause) in [
        ("ION", ion(format!("[{}]", deep.repeat(17_000))), many),
        ("ION", ion("7".repeat(70_000)), "longer than 64 KB"),
        // The mistake at the end is never reached.
        ("ION", "1 2 3 @".to_owned(), "expected one"),
        ("DYNAMODB_JSON", json(format!(r#"{{"SS":[{}""]}}"#, r#""","#.repeat(500_000))), many),
        ("CSV", format!("pk\nx{}\n", ",".repeat(600_000)), "line 2: a row has more than 500,000"),
        ("CSV", format!("pk,{}\nx,y\n", "a".repeat(1 << 20)), "the header is longer than 1 MB"),
    ] {
        let rig = Rig::start();
        rig.put_object("in/1", text);
        let import = rig.import("pk:S", format, json!({}));
        assert!(import["FailureMessage"].as_str().unwrap().contains(cause), "{import}");
    }
}

#[test]
fn an_import_can_be_stopped_amid_gigabytes_of_blank_lines() {
    let rig = Rig::start();
    let record = gzip(br#"{"Item":{"pk":{"S":"a"}}}"#);
    rig.put_object("in/1", record);
    rig.put_object("in/2", gzip(&[b'\n'; 1 << 20]).repeat(4_000));
    let request = import_request("in/", "pk:S", "DYNAMODB_JSON");
    let started =
        start(&rig.client, "Import", merged(request, json!({"InputCompressionType": "GZIP"})));
    let read_the_first = eventually(|| {
        let reply = rig.client.call("DescribeImport", json!({"ImportArn": started["ImportArn"]}));
        (reply["ImportTableDescription"]["ProcessedItemCount"] == 1).then_some(()).ok_or(reply)
    });
    read_the_first.unwrap();
    rig.client.call("DeleteTable", json!({"TableName": "copy"}));
    assert_eq!(ended(&rig.client, "Import", &started)["ImportStatus"], "CANCELLED");
}

#[test]
fn zstd_may_start_with_a_frame_to_skip() {
    let rig = Rig::start();
    // That frame, then one with a single block of 5 uncompressed bytes.
    let frames = [&b"\x50\x2a\x4d\x18\x01\0\0\0x"[..], b"\x28\xb5\x2f\xfd\x20\x05\x29\0\0pk\na\n"];
    rig.put_object("in/1", frames.concat());
    assert_eq!(
        counts(&rig.import("pk:S", "CSV", json!({"InputCompressionType": "ZSTD"}))),
        [1, 1, 0]
    );
}

#[test]
fn bad_items_fail_the_import_and_leave_the_good_ones() {
    let rig = Rig::start();
    let lines = [
        r#"{"Item":{"pk":{"S":"a"}}}"#,
        r#"{"Item":{"pk":{"N":"1"}}}"#,
        r#"{"pk":"plain"}"#,
        r#"{"Item":{"pk":{"S":"x"}},"ConditionExpression":"attribute_exists(pk)"}"#,
        r#"{"Item":{"pk":{"S":"b"}}}"#,
        r#"{"Item" oops"#,
        r#"{"Item":{"pk":{"S":"lost"}}}"#,
    ];
    rig.put_object("in/1", lines.join("\n"));
    rig.put_object("in/2", gzip(lines[6].as_bytes()));
    rig.put_object("in/3", r#"{"Item":{"pk":{"S":"c"}}}"#);
    let import = rig.import("pk:S", "DYNAMODB_JSON", json!({}));
    assert_eq!(
        [&import["ImportStatus"], &import["FailureCode"]],
        ["FAILED", "ItemValidationError"]
    );
    assert_eq!(counts(&import), [8, 3, 5]);
    let message = import["FailureMessage"].as_str().unwrap();
    for cause in [
        "in/1, line 2: One or more parameter values were invalid: Type mismatch for key pk",
        "in/1, line 6: the JSON is malformed",
        "in/2: its compression is GZIP, and the request says NONE",
    ] {
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(
        sorted_items(&rig.client, "copy"),
        ["a", "b", "c"].map(|pk| json!({"pk": {"S": pk}}))
    );
}

#[test]
fn an_import_that_finds_nothing_leaves_no_table() {
    let rig = Rig::start();
    for (bucket, code) in [("bucket", "S3NoSuchKey"), ("missing", "S3NoSuchBucket")] {
        let mut request = import_request("in/", "pk:S", "ION");
        request["S3BucketSource"]["S3Bucket"] = json!(bucket);
        assert_eq!(run(&rig.client, "Import", request)["FailureCode"], code);
        assert_eq!(rig.client.call("ListTables", json!({}))["TableNames"], json!([]));
    }
    rig.client.create_table("copy", "pk:S");
    let refusal =
        rig.client.try_call("ImportTable", import_request("", "pk:S", "ION")).unwrap_err();
    assert_eq!(refusal.kind, "ResourceInUseException");
}
