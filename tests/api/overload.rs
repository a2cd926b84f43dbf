//! The server's bounds, and what happens at them.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;

use serde_json::json;
use statordb_testing::{Client, Process, eventually};

use crate::support::{gzip, statordb};

const MB: usize = 1 << 20;

fn start(arguments: &[&str]) -> Process {
    Process::start(statordb(&std::env::temp_dir()).args(arguments))
}

fn connect(client: &Client) -> TcpStream {
    TcpStream::connect(client.endpoint().trim_start_matches("http://")).expect("the server accepts")
}

/// Sends the head of a request whose body is still to come.
fn begin(stream: &mut TcpStream, operation: &str, headers: &str, body_bytes: usize) {
    let head = format!(
        "POST / HTTP/1.1\r\nX-Amz-Target: DynamoDB_20120810.{operation}\r\n{headers}Content-Length: {body_bytes}\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).expect("the head is sent");
}

fn status(stream: &mut TcpStream) -> String {
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).expect("a reply comes");
    String::from_utf8_lossy(&start["HTTP/1.1 ".len()..]).into_owned()
}

fn send(stream: &mut TcpStream, operation: &str, headers: &str, body: &[u8]) -> String {
    begin(stream, operation, headers, body.len());
    stream.write_all(body).expect("the body is sent");
    status(stream)
}

fn metric(client: &Client, name: &str) -> usize {
    let mut reply =
        client.agent().get(format!("{}/metrics", client.endpoint())).call().expect("a reply");
    let text = reply.body_mut().read_to_string().expect("metrics are text");
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    value.expect("the metric exists")
}

/// Checks the most memory that the server has had, where the system tells.
fn assert_peak_below(server: &Process, megabytes: usize) {
    let Ok(status) = std::fs::read_to_string(format!("/proc/{}/status", server.id())) else {
        return;
    };
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kilobytes = line.and_then(|line| line.split_whitespace().next()?.parse::<usize>().ok());
    let peak = kilobytes.expect("the peak is reported") / 1024;
    println!("peak memory: {peak} MB");
    assert!(peak < megabytes, "the server took {peak} MB");
}

#[test]
fn two_thousand_connections_are_served_at_once() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let server = start(&["--in-memory"]);
    let mut streams = Vec::from_iter((0..2000).map(|_| connect(&server.client)));
    streams.iter_mut().for_each(|stream| begin(stream, "ListTables", "", 2));
    streams.iter_mut().for_each(|stream| stream.write_all(b"{}").unwrap());
    streams.iter_mut().for_each(|stream| assert_eq!(status(stream), "200"));
    assert_eq!(metric(&server.client, "statordb_connections "), 2001);
    assert_peak_below(&server, 256);
}

#[test]
fn connections_beyond_the_limit_are_told_to_try_again() {
    let server = start(&["--in-memory", "--max-connections", "100"]);
    let mut streams = Vec::from_iter((0..100).map(|_| connect(&server.client)));
    streams.iter_mut().for_each(|stream| assert_eq!(send(stream, "ListTables", "", b"{}"), "200"));
    for _ in 0..1900 {
        let refusal = server.client.try_call("ListTables", json!({})).unwrap_err();
        assert_eq!((refusal.status, &*refusal.kind), (503, "ServiceUnavailableException"));
    }
    streams.pop();
    eventually(|| server.client.try_call("ListTables", json!({}))).unwrap();
}

#[test]
fn many_of_the_largest_bodies_at_once_fit_in_a_gigabyte() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(&["--data-dir", folder.path().to_str().unwrap()]);
    server.client.create_table("things", "pk:S");
    let put = |n: usize| json!({"PutRequest": {"Item": {"pk": {"S": n.to_string()}, "v": {"S": "x".repeat(400_000)}}}});
    let mut body =
        json!({"RequestItems": {"things": Vec::from_iter((0..25).map(put))}}).to_string();
    body.push_str(&" ".repeat(16 * MB - body.len()));
    let statuses = thread::scope(|scope| {
        let write = || send(&mut connect(&server.client), "BatchWriteItem", "", body.as_bytes());
        let writers = Vec::from_iter((0..128).map(|_| scope.spawn(write)));
        Vec::from_iter(writers.into_iter().map(|writer| writer.join().unwrap()))
    });
    let count = |wanted| statuses.iter().filter(|status| *status == wanted).count();
    println!("written: {}, told to try again: {}", count("200"), count("503"));
    assert!(count("200") > 0 && count("200") + count("503") == statuses.len(), "{statuses:?}");
    assert_peak_below(&server, 1024);
    assert_eq!(metric(&server.client, "statordb_request_memory_bytes"), 0);
}

#[test]
fn small_requests_are_served_while_large_ones_have_no_room() {
    let server = start(&["--in-memory", "--request-memory", "4M"]);
    let client = &server.client;
    client.create_table("things", "pk:S");
    let large =
        json!({"TableName": "things", "Item": {"pk": {"S": "a"}, "v": {"S": "x".repeat(100_000)}}});
    let get = json!({"TableName": "things", "Key": {"pk": {"S": "a"}}});
    client.call("PutItem", large.clone());
    let mut stalled = connect(client);
    begin(&mut stalled, "PutItem", "", MB);
    eventually(|| {
        (metric(client, "statordb_request_memory_bytes") == 4 * MB).then_some(()).ok_or(())
    })
    .unwrap();

    assert_eq!(client.try_call("PutItem", large.clone()).unwrap_err().status, 503);
    assert_eq!(client.try_call("GetItem", get.clone()).unwrap_err().status, 503);
    // The reply to a write that has happened is never dropped.
    let mut delete = get;
    delete["ReturnValues"] = json!("ALL_OLD");
    assert_eq!(client.call("DeleteItem", delete)["Attributes"], large["Item"]);
    drop(stalled);
    eventually(|| client.try_call("PutItem", large.clone())).unwrap();
}

#[test]
fn a_body_of_millions_of_small_values_takes_little_memory() {
    let nest = [r#"{"M":{"a":"#.repeat(28), r#"{"L":[]}"#.to_owned(), "}}".repeat(28)].concat();
    for (operation, opening, element, closing, fault) in [
        ("TransactWriteItems", r#"{"TransactItems":["#, "{}", "]}", "more than 250000 elements"),
        ("BatchGetItem", r#"{"RequestItems":{"#, r#""":{}"#, "}}", "more than 250000 entries"),
        ("CreateTable", r#"{"Unknown":["#, "[0]", "]}", "exceeded 1048576 bytes"),
        ("PutItem", r#"{"TableName":"things","Item":{"v":{"NS":["#, r#""1""#, "]}}}", "Item size"),
        (
            "PutItem",
            r#"{"TableName":"things","Item":{"pk":{"S":"a"},"v":{"L":["#,
            &*nest,
            "]}}}",
            "Item size",
        ),
    ] {
        let server = start(&["--in-memory"]);
        server.client.create_table("things", "pk:S");
        let elements = format!("{element},").repeat(15 * MB / (element.len() + 1));
        let body = [opening, &elements, element, closing].concat();
        let refusal = server.client.send(operation, body.as_bytes()).unwrap_err();
        assert!(refusal.message.contains(fault), "{refusal:?}");
        assert_peak_below(&server, 384);
    }
}

#[test]
fn an_error_quotes_only_the_start_of_a_long_set() {
    let server = start(&["--in-memory"]);
    let put = json!({"TableName": "things", "Item": {"v": {"SS": vec!["a"; 100_000]}}});
    let message = server.client.try_call("PutItem", put).unwrap_err().message;
    assert!(message.ends_with("contains duplicates.") && message.len() < 10_000);
}

#[test]
fn a_batch_of_items_with_very_long_json_is_read_in_parts() {
    let server = start(&["--in-memory"]);
    server.client.create_table("things", "pk:S");
    let keys = ["a", "b", "c", "d"].map(|pk| json!({"pk": {"S": pk}}));
    for mut item in keys.clone() {
        item["v"] = json!({"L": vec![json!({"N": "1E125"}); 130_000]});
        server.client.call("PutItem", json!({"TableName": "things", "Item": item}));
    }
    let request = json!({"RequestItems": {"things": {"Keys": keys, "ProjectionExpression": "pk"}}});
    let reply = server.client.call("BatchGetItem", request);
    assert_eq!(reply["Responses"]["things"], json!(keys[..3]));
    assert_eq!(reply["UnprocessedKeys"]["things"]["Keys"], json!(keys[3..]));
}

#[test]
fn oversized_heads_and_bodies_are_refused() {
    let server = start(&["--in-memory"]);
    let list = |headers: &str, body: &[u8]| {
        send(&mut connect(&server.client), "ListTables", headers, body)
    };
    let padded = |bytes: usize| format!("{{}}{}", " ".repeat(bytes - 2)).into_bytes();
    for (bytes, expected) in [(16 * MB, "200"), (16 * MB + 1, "413")] {
        assert_eq!(list("", &padded(bytes)), expected);
        assert_eq!(list("Content-Encoding: gzip\r\n", &gzip(&padded(bytes))), expected);
    }
    assert_eq!(list(&format!("X-Long: {}\r\n", "x".repeat(17 << 10)), b""), "431");
    assert_eq!(list(&"X-Many: x\r\n".repeat(100), b""), "431");
}

#[test]
fn a_client_that_stalls_is_disconnected() {
    let server = start(&["--in-memory", "--client-timeout", "1"]);
    let mut streams = [(); 3].map(|()| connect(&server.client));
    streams[1].write_all(b"POST / HTTP/1.1\r\nX-Amz-").unwrap();
    begin(&mut streams[2], "PutItem", "", MB);
    for mut stream in streams {
        assert_eq!(stream.read(&mut [0]).unwrap_or(0), 0);
    }
    assert_eq!(metric(&server.client, "statordb_connections_timed_out_total"), 3);
    assert_eq!(metric(&server.client, "statordb_request_memory_bytes"), 0);
}
