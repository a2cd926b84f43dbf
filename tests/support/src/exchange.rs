//! HTTP by hand, for tests of what a client library would hide or never send.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::{Client, PATIENCE};

/// One connection, whose request has been sent as far as the end of its headers.
pub struct Exchange(BufReader<TcpStream>);

#[derive(Debug)]
pub struct RawReply {
    pub status: u16,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Exchange {
    /// `request` is a method and a path.
    pub fn open(client: &Client, request: &str, headers: &[&str]) -> Self {
        let host = client.endpoint().trim_start_matches("http://");
        let stream = TcpStream::connect(host).expect("the server listens");
        stream.set_read_timeout(Some(PATIENCE)).expect("the timeout is not zero");
        let mut exchange = Self(BufReader::new(stream));
        let lines = [headers, &["", ""]].concat().join("\r\n");
        exchange.send(format!("{request} HTTP/1.1\r\nHost: {host}\r\n{lines}").as_bytes());
        exchange
    }

    pub fn post(client: &Client, operation: &str, headers: &[&str]) -> Self {
        let target = format!("X-Amz-Target: {}", crate::target(operation));
        let usual = [target.as_str(), "Content-Type: application/x-amz-json-1.0"];
        Self::open(client, "POST /", &[&usual, headers].concat())
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).expect("the server takes the bytes");
    }

    pub fn reply(&mut self) -> RawReply {
        let mut lines = (&mut self.0).lines().map(|line| line.expect("the server replies"));
        let status = lines.next().and_then(|line| line.split(' ').nth(1)?.parse().ok());
        let header = |line: String| {
            line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        let headers: HashMap<_, _> = lines.map_while(header).collect();
        let length = headers.get("content-length").and_then(|length| length.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        self.0.read_exact(&mut body).expect("the reply is whole");
        RawReply { status: status.expect("the reply has a status"), headers, body }
    }
}

impl RawReply {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).expect("the reply is JSON")
    }

    /// The status and the error's type without its namespace, as in `400 ValidationException`.
    pub fn refusal(&self) -> String {
        let json = self.json();
        let kind = json["__type"].as_str().and_then(|kind| kind.rsplit('#').next());
        format!("{} {}", self.status, kind.unwrap_or_default())
    }
}
