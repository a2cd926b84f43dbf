//! What several of these tests share.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use flate2::write::GzEncoder;
use statordb::Server;
use statordb_testing::{Client, Exchange};

/// A server in memory with one table, `things`.
pub fn things(sketch: &str) -> (Server, Client) {
    let server = Server::in_memory().expect("the server starts");
    let client = Client::new(server.endpoint());
    client.create_table("things", sketch);
    (server, client)
}

/// The binary, to run in `folder` with none of the developer's own settings.
pub fn statordb(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_statordb"));
    command.current_dir(folder).env_clear();
    command
}

/// All that a command printed, with its exit code if it failed.
pub fn printed(command: &mut Command) -> Result<String, (i32, String)> {
    let output = command.output().expect("the binary runs");
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    match output.status.code() {
        Some(0) => Ok(text),
        code => Err((code.unwrap_or(-1), text)),
    }
}

/// Sends a body, with more header lines if any are given.
pub fn post(client: &Client, operation: &str, headers: &[&str], body: &[u8]) -> Exchange {
    let length = format!("Content-Length: {}", body.len());
    let mut exchange = Exchange::post(client, operation, &[headers, &[&length]].concat());
    exchange.send(body);
    exchange
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("memory takes any write")
}
