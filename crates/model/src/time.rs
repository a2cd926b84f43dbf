//! Moments, and the versions that order writes.

use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Microseconds since the Unix epoch.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// A microsecond later.
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    pub fn whole_seconds(self) -> u64 {
        self.0 / 1_000_000
    }

    /// Seconds to the millisecond, as DynamoDB's protocol writes a time.
    pub fn seconds(self) -> f64 {
        (self.0 / 1000) as f64 / 1000.0
    }

    /// The UTC date and time to the millisecond, such as `2027-01-02T17:12:48.123`.
    pub fn civil(self) -> String {
        let moment = i64::try_from(self.0)
            .ok()
            .and_then(|micros| jiff::Timestamp::from_microsecond(micros).ok());
        let mut text = format!("{:.3}", moment.unwrap_or(jiff::Timestamp::MAX));
        text.pop();
        text
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_micros() as u64))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_micros() as u64))
    }
}

/// Orders the writes to an item: a hybrid logical clock, then the writer's origin to break ties.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Version {
    /// The time of the write, raised above the clock of every version that the write read.
    pub clock: Timestamp,
    /// Stands for the region that took the write.
    pub origin: u32,
}
