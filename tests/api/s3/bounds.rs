//! Nothing is reached but the folder or the server that was configured, and only as policies allow.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::{fs, thread};

use serde_json::json;
use statordb::{S3, S3Endpoint};

use super::{Rig, create_recoverable, export_request, import_request, merged, run, serve};
use crate::keyed::{Keyed, allow, arn, assert_denied};
use crate::support::statordb;

#[cfg(unix)]
#[test]
fn no_symbolic_link_is_followed() {
    let rig = Rig::start();
    let outside = rig.folder.path().join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("items"), r#"{"Item":{"pk":{"S":"a"}}}"#).unwrap();
    let link = |target: &str, name: &str| {
        std::os::unix::fs::symlink(outside.join(target), rig.bucket.join(name)).unwrap();
    };
    link("", "folder");
    link("items", "file");
    link("", "AWSDynamoDB");
    link("", "../linked");
    create_recoverable(&rig.client, "things", "pk:S");
    for members in [json!({}), json!({"S3Prefix": "folder"}), json!({"S3Bucket": "linked"})] {
        let export = run(&rig.client, "Export", export_request(members));
        assert_eq!([&export["ExportStatus"], &export["FailureCode"]], ["FAILED", "S3AccessDenied"]);
    }
    for prefix in ["", "fil", "file", "folder/", "folder/items"] {
        let import = run(&rig.client, "Import", import_request(prefix, "pk:S", "DYNAMODB_JSON"));
        assert_eq!(import["FailureCode"], "S3AccessDenied", "{prefix}");
    }
    assert_eq!(fs::read_dir(outside).unwrap().count(), 1);
}

#[test]
fn the_bucket_goes_in_the_path_and_no_redirect_is_followed() {
    let [endpoint, elsewhere] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [url, other] =
        [&endpoint, &elsewhere].map(|it| format!("http://{}", it.local_addr().unwrap()));
    let mock = thread::spawn(move || {
        let (mut stream, _) = endpoint.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
        let reply =
            format!("HTTP/1.1 307 Moved\r\nLocation: {other}/\r\nContent-Length: 0\r\n\r\n");
        stream.write_all(reply.as_bytes()).unwrap();
        head
    });
    let region = "us-east-1".to_owned();
    let (_server, client) = serve(S3::Endpoint(S3Endpoint { url, region, credentials: None }));
    create_recoverable(&client, "things", "pk:S");
    let members = json!({
        "S3Bucket": "my.bucket", "S3Prefix": "a?b#%2e", "S3BucketOwner": "111122223333",
        "S3SseAlgorithm": "KMS", "S3SseKmsKeyId": "my-key",
    });
    assert_eq!(run(&client, "Export", export_request(members))["ExportStatus"], "FAILED");
    let head = mock.join().unwrap();
    for part in [
        "PUT /my.bucket/a%3Fb%23%252e/AWSDynamoDB/",
        "x-amz-expected-bucket-owner: 111122223333",
        "x-amz-server-side-encryption: aws:kms",
        "x-amz-server-side-encryption-aws-kms-key-id: my-key",
    ] {
        assert!(head.contains(part), "{head}");
    }
    assert!(!head.contains("authorization"), "{head}");
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err());
}

#[test]
fn an_endpoint_must_be_a_url() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["--in-memory", "--port", "0", "--s3-endpoint", "127.0.0.1:1"];
    let output = statordb(folder.path()).args(flags).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("--s3-endpoint takes a URL"));
}

#[test]
fn a_policy_names_the_tables_that_may_be_moved() {
    let mut own_partition = allow("*", "copy");
    own_partition["Condition"] =
        json!({"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": "a"}});
    let keyed = Keyed::start(&[("mover", allow("*", "copy")), ("tenant", own_partition)]);
    let mover = keyed.client("mover");
    let bulk = json!({
        "InputS3Configuration": {"S3Bucket": "in", "InputFormat": "ION"},
        "OutputS3Configuration": {"S3Bucket": "out", "OutputType": ["ERROR"]},
    });
    for (operation, request, pointer) in [
        ("ExportTableToPointInTime", export_request(json!({"TableArn": arn("copy")})), "/TableArn"),
        ("ImportTable", import_request("", "pk:S", "ION"), "/TableCreationParameters/TableName"),
        ("StartBulkPutItems", merged(bulk, json!({"TableName": "copy"})), "/TableName"),
    ] {
        let refusal = mover.try_call(operation, request.clone()).unwrap_err();
        assert!(refusal.message.contains("--s3-endpoint"), "{refusal:?}");
        assert_denied(&keyed.client("tenant"), operation, request.clone());
        let mut other = merged(request, json!({"TableName": "copy"}));
        *other.pointer_mut(pointer).unwrap() = json!("things");
        assert_denied(&mover, operation, other);
    }
}
