//! Exports, imports and bulk puts, with a folder for S3.

#![expect(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

mod bounds;
mod bulk;
mod csv;
mod exports;
mod imports;

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde_json::{Value, json};
use statordb::{Config, S3, Server};
use statordb_testing::{Client, eventually, table_request};
use tempfile::TempDir;

/// A server with one bucket, `bucket`.
struct Rig {
    _server: Server,
    client: Client,
    bucket: PathBuf,
    folder: TempDir,
}

impl Rig {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let bucket = folder.path().join("s3/bucket");
        fs::create_dir_all(&bucket).unwrap();
        let (server, client) = serve(S3::Folder(folder.path().join("s3")));
        Self { _server: server, client, bucket, folder }
    }

    fn put_object(&self, key: &str, content: impl AsRef<[u8]>) {
        let path = self.bucket.join(key);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Imports the objects under `in/` as the table `copy`.
    fn import(&self, sketch: &str, format: &str, members: Value) -> Value {
        run(&self.client, "Import", merged(import_request("in/", sketch, format), members))
    }
}

fn serve(s3: S3) -> (Server, Client) {
    let mut config = Config::default();
    config.s3 = Some(s3);
    let server = Server::start(config).unwrap();
    let client = Client::new(server.endpoint());
    (server, client)
}

fn merged(mut request: Value, members: Value) -> Value {
    request.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    request
}

pub fn create_recoverable(client: &Client, name: &str, sketch: &str) {
    client.create_table(name, sketch);
    let recovery = json!({"PointInTimeRecoveryEnabled": true});
    let request = json!({"TableName": name, "PointInTimeRecoverySpecification": recovery});
    client.call("UpdateContinuousBackups", request);
}

fn export_request(members: Value) -> Value {
    merged(json!({"TableArn": "things", "S3Bucket": "bucket"}), members)
}

pub fn import_request(prefix: &str, sketch: &str, format: &str) -> Value {
    json!({
        "S3BucketSource": {"S3Bucket": "bucket", "S3KeyPrefix": prefix},
        "InputFormat": format,
        "TableCreationParameters": table_request("copy", sketch),
    })
}

/// The operation that starts an `Export`, `Import` or `BulkOperation`, and its reply's member.
fn names(noun: &str) -> (&str, &str) {
    match noun {
        "Export" => ("ExportTableToPointInTime", "ExportDescription"),
        "Import" => ("ImportTable", "ImportTableDescription"),
        _ => ("StartBulkPutItems", "BulkOperationDescription"),
    }
}

pub fn start(client: &Client, noun: &str, request: Value) -> Value {
    let (operation, member) = names(noun);
    let started = client.call(operation, request)[member].take();
    assert_eq!(started[format!("{noun}Status")], "IN_PROGRESS");
    started
}

/// The job's description once it has ended.
pub fn ended(client: &Client, noun: &str, started: &Value) -> Value {
    let arn = format!("{noun}Arn");
    let described = eventually(|| {
        let reply = client.try_call(&format!("Describe{noun}"), json!({&arn: started[&arn]}));
        let job = reply.map_err(|refusal| refusal.body)?[names(noun).1].take();
        if job["EndTime"].is_null() { Err(job) } else { Ok(job) }
    });
    described.unwrap()
}

pub fn run(client: &Client, noun: &str, request: Value) -> Value {
    ended(client, noun, &start(client, noun, request))
}

/// The prefix of the data files of a full export.
pub fn data_prefix(export: &Value) -> String {
    export["ExportManifest"].as_str().unwrap().replace("manifest-summary.json", "data/")
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The text of all the files that a summary leads to.
fn data(bucket: &Path, summary_key: &str) -> String {
    let read = |key: &str| fs::read_to_string(bucket.join(key)).unwrap();
    let summary: Value = serde_json::from_str(&read(summary_key)).unwrap();
    let mut all = String::new();
    for file in json_lines(&read(summary["manifestFilesS3Key"].as_str().unwrap())) {
        let content = fs::File::open(bucket.join(file["dataFileS3Key"].as_str().unwrap())).unwrap();
        let start = all.len();
        GzDecoder::new(content).read_to_string(&mut all).unwrap();
        assert_eq!(file["itemCount"], all[start..].lines().count());
    }
    all
}

pub fn sorted_items(client: &Client, table: &str) -> Vec<Value> {
    let mut items = client.all_items("Scan", json!({"TableName": table, "ConsistentRead": true}));
    items.sort_by_cached_key(Value::to_string);
    items
}
