//! `statordb bench`. The runs are brief, and nothing here depends on their speed.

use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use statordb::Server;
use statordb_testing::{Client, eventually};

use crate::keyed::{Keyed, allow};
use crate::support::{statordb, things};

const SMALL: &str = "--items 100 --connections 3";

fn bench(endpoint: &str, arguments: &str) -> Command {
    let mut command = statordb(&std::env::temp_dir());
    command.args(["bench", "--endpoint-url", endpoint]).args(arguments.split(' '));
    command
}

fn brief(endpoint: &str, arguments: &str) -> Command {
    bench(endpoint, &format!("{SMALL} --seconds 0.02 --json {arguments}"))
}

/// The report of a run that ends with this status.
#[track_caller]
fn report(command: &mut Command, status: i32) -> Value {
    let Output { status: found, stdout, stderr } = command.output().expect("the binary runs");
    let text = [&stdout, &stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert_eq!(found.code(), Some(status), "{text:?}");
    serde_json::from_slice(&stdout).unwrap_or_else(|_| text.concat().into())
}

fn rows(report: &Value) -> &[Value] {
    report["results"].as_array().expect("a report has results")
}

fn tables(client: &Client) -> Vec<String> {
    let names = client.call("ListTables", json!({}))["TableNames"].take();
    serde_json::from_value(names).expect("names are text")
}

#[test]
fn every_workload_gets_right_answers_and_only_its_own_tables_go() {
    let (server, client) = things("pk:S");
    let report = report(&mut brief(&server.endpoint(), "--seed 7"), 0);
    assert_eq!((rows(&report).len(), report["loads"].as_array().unwrap().len()), (22, 4));
    for row in rows(&report).iter().filter(|row| !row["workload"].to_string().contains('/')) {
        assert!(row["errors"] == 0 && row["successes"].as_u64() >= Some(3), "{row}");
        assert!(row["p50_ms"].as_f64().unwrap() <= row["p999_ms"].as_f64().unwrap(), "{row}");
    }
    assert_eq!(tables(&client), ["things"]);
}

#[test]
fn pages_that_end_for_their_size_are_right() {
    let server = Server::in_memory().unwrap();
    let arguments = "--item-bytes 30000 --only query-50,query-gsi-50,scan-filter-1000";
    assert_eq!(rows(&report(&mut brief(&server.endpoint(), arguments), 0)).len(), 3);
}

#[test]
fn endpoints_are_compared_and_refused_requests_are_not_timed() {
    let keyed = Keyed::start(&[("reader", allow("*Table BatchWriteItem GetItem", "*"))]);
    let (open, key) = (Server::in_memory().unwrap(), keyed.key("reader"));
    let second = format!("--only get,put --endpoint-url keyed={}", keyed.server.endpoint());
    let mut command = brief(&format!("open={}", open.endpoint()), &second);
    command.env("AWS_ACCESS_KEY_ID", key.access_key_id);
    let report = report(command.env("AWS_SECRET_ACCESS_KEY", key.secret_access_key), 1);

    let [open_get, keyed_get, open_put, keyed_put] = rows(&report) else { panic!("{report}") };
    let rate = |row: &Value| row["per_second"].as_f64().unwrap();
    assert!((keyed_get["ratio"].as_f64().unwrap() - rate(open_get) / rate(keyed_get)).abs() < 1e-6);
    assert!(open_put["endpoint"] == "open" && open_put["errors"] == 0);
    assert!(keyed_put["successes"] == 0 && keyed_put["ratio"].is_null(), "{keyed_put}");
    assert!(keyed_put["first_error"].as_str().unwrap().starts_with("AccessDeniedException"));
    assert!(tables(&keyed.client("admin")).is_empty());
}

#[test]
fn kept_tables_are_used_again_until_they_are_removed() {
    let (server, client) = things("pk:S");
    let loads = |arguments: &str| {
        let report = report(&mut brief(&server.endpoint(), &format!("--only get {arguments}")), 0);
        report["loads"].as_array().unwrap().len()
    };
    let runs = ["--keep big", "--keep big", "--keep big --seed 2", "--keep bigger"];
    assert_eq!(runs.map(loads), [1, 0, 1, 1]);

    // As after a run that was killed while it loaded.
    let last = json!({"pk": {"S": "user#1"}, "sk": {"S": "invoice#0049"}});
    client.call("DeleteItem", json!({"TableName": tables(&client)[0], "Key": last}));
    assert_eq!(loads("--keep big"), 1);

    assert_eq!(report(&mut bench(&server.endpoint(), "--remove big"), 0), "Deleted 2 tables.\n");
    assert_eq!(tables(&client), ["statordb-bench.bigger.100x300-1.plain", "things"]);
}

#[test]
fn a_wrong_answer_fails_the_run() {
    let (server, client) = things("pk:S");
    let mut command = brief(&server.endpoint(), "--only query-50 --keep spoiled");
    report(&mut command, 0);
    for customer in ["user#0", "user#1"] {
        let key = json!({"pk": {"S": customer}, "sk": {"S": "invoice#0020"}});
        client.call("DeleteItem", json!({"TableName": tables(&client)[0], "Key": key}));
    }
    let error = rows(&report(&mut command, 1))[0]["first_error"].to_string();
    assert!(error.contains("a wrong answer about item"), "{error}");
}

#[test]
fn an_interrupt_removes_the_tables() {
    let (server, client) = things("pk:S");
    for arguments in ["--only get --items 1000000000", "--only table-cycle"] {
        let mut command = bench(&server.endpoint(), &format!("--seconds 3600 {arguments}"));
        let child = command.stderr(Stdio::piped()).spawn().unwrap();
        eventually(|| (tables(&client).len() > 1).then_some(()).ok_or("no table")).unwrap();
        let kill = Command::new("sh").args(["-c", &format!("kill -s INT {}", child.id())]).status();
        assert!(kill.unwrap().success());
        let output = child.wait_with_output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "statordb: interrupted\n");
        assert_eq!(tables(&client), ["things"]);
    }
}

#[test]
fn an_endpoint_beyond_loopback_needs_a_flag() {
    let (server, client) = things("pk:S");
    // Not a loopback address, though it would reach the same server.
    let endpoint = server.endpoint().replace("127.0.0.1", "0.0.0.0");
    let message = report(&mut brief(&endpoint, "--only get --keep any"), 1);
    assert!(message.as_str().unwrap().contains("pass --allow-remote"), "{message}");
    assert_eq!(tables(&client), ["things"]);
}
