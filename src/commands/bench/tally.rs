//! Counts successes with their latencies, and failures.

use std::fmt::Display;
use std::time::Duration;

use hdrhistogram::Histogram;

const SIGNIFICANT_DIGITS: u8 = 3;
const LATENCY_MICROSECONDS_MAX: u64 = 3_600_000_000;

pub struct Tally {
    microseconds: Histogram<u64>,
    pub errors: u64,
    pub first_error: Option<String>,
}

impl Default for Tally {
    fn default() -> Self {
        let microseconds = Histogram::new_with_max(LATENCY_MICROSECONDS_MAX, SIGNIFICANT_DIGITS);
        Self {
            microseconds: microseconds.expect("the bounds are valid"),
            errors: 0,
            first_error: None,
        }
    }
}

impl Tally {
    pub fn succeed(&mut self, latency: Duration) {
        self.microseconds.saturating_record(latency.as_micros() as u64);
    }

    pub fn fail(&mut self, error: impl Display) {
        self.errors += 1;
        self.first_error.get_or_insert_with(|| error.to_string());
    }

    pub fn add(&mut self, other: &Self) {
        self.microseconds += &other.microseconds;
        self.errors += other.errors;
        self.first_error = self.first_error.take().or_else(|| other.first_error.clone());
    }

    pub fn successes(&self) -> u64 {
        self.microseconds.len()
    }

    /// The latency that this share of the successes stayed within.
    pub fn milliseconds(&self, share: f64) -> Option<f64> {
        (self.successes() > 0).then(|| self.microseconds.value_at_quantile(share) as f64 / 1000.0)
    }
}

/// What one workload did on one endpoint.
pub struct Measured {
    pub elapsed: Duration,
    /// A tally for each part of a mix, or else one with an empty name.
    pub parts: Vec<(&'static str, Tally)>,
    /// The share of the requests that were signed before the clock started.
    pub signed_ahead: f64,
}
