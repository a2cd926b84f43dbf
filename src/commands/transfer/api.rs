//! Calls to a database that may throttle them, or be away for a moment.

use std::thread;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use statordb::Setup;

use super::Fallible;
use crate::commands::client::{CallError, Client};
use crate::commands::patience::may_pass;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// About two minutes.
const PAUSES_MAX: u32 = 40;
/// Besides those that any call may meet. Repeating a put or a scan does no harm.
const PASSING_REFUSALS: [&str; 4] = [
    "ProvisionedThroughputExceededException",
    "InternalServerError",
    "LimitExceededException",
    "ContinuousBackupsUnavailableException",
];

#[derive(Clone, Copy)]
pub enum Api<'a> {
    Remote(&'a Client),
    Starting(&'a Setup),
}

impl Api<'_> {
    pub fn send_once(self, operation: &str, body: &[u8]) -> Result<Vec<u8>, CallError> {
        let target = format!("DynamoDB_20120810.{operation}");
        match self {
            Self::Remote(client) => client.exchange(&target, body),
            Self::Starting(setup) => {
                setup.call(&target, body).map_err(|error| CallError::Refused {
                    kind: error.kind().to_string(),
                    message: error.message().to_owned(),
                })
            }
        }
    }

    pub fn send(self, operation: &str, body: &[u8]) -> Result<Vec<u8>, CallError> {
        let mut backoff = Backoff::default();
        loop {
            match self.send_once(operation, body) {
                Err(error) if is_passing(&error) && backoff.pause() => {}
                outcome => return outcome,
            }
        }
    }

    pub fn call(self, operation: &str, request: &impl Serialize) -> Fallible<Value> {
        Ok(serde_json::from_slice(&self.send(operation, &serde_json::to_vec(request)?)?)?)
    }
}

pub fn is_passing(error: &CallError) -> bool {
    may_pass(error) || PASSING_REFUSALS.iter().any(|kind| error.is(kind))
}

#[derive(Default)]
pub struct Backoff {
    pauses: u32,
}

impl Backoff {
    /// Waits longer each time, and gives false once it has waited enough.
    pub fn pause(&mut self) -> bool {
        self.next_pause().map(thread::sleep).is_some()
    }

    /// The same, for a caller that does its own waiting.
    pub fn next_pause(&mut self) -> Option<Duration> {
        if self.pauses == PAUSES_MAX {
            return None;
        }
        let pause =
            FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(self.pauses)).min(LONGEST_PAUSE);
        self.pauses += 1;
        // The spread keeps threads that were throttled together from returning together.
        Some(pause.mul_f64(0.5 + fastrand::f64() / 2.0))
    }
}
