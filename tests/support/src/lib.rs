//! What the tests share: a plain client, a workload, a way to wait, and the server as a child process.

mod api;
mod client;
mod exchange;
pub mod ledger;
mod process;
mod sketch;

use std::time::{Duration, Instant};

pub use api::{Api, target};
pub use client::{Client, Refusal};
pub use exchange::{Exchange, RawReply};
pub use process::Process;
pub use sketch::table_request;

/// Long enough for a busy machine. A test that passes never waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Tries until `attempt` succeeds, and gives its last failure if it never does.
pub fn eventually<T, E>(mut attempt: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < PATIENCE => std::thread::sleep(start.elapsed() / 8),
            outcome => return outcome,
        }
    }
}

/// A number from the environment, with which a developer can ask for a longer run.
pub fn setting(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |text| text.parse().expect("the setting is a number"))
}
