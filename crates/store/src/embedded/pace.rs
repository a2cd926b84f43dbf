//! Slows writes down while they outrun a checkpoint.
//!
//! Otherwise they would fill the overlay at full speed and then all stand still for seconds. Here
//! the room that is left must last for half as long as the checkpoint has run so far. At a steady
//! rate, that holds nothing back until the overlay is two thirds full.

use std::time::{Duration, Instant};

/// The checkpoint may end at any moment of a pause.
const PAUSE_MAX: Duration = Duration::from_millis(100);

pub struct Pace {
    began: Instant,
    capacity_bytes: usize,
    /// The overlay's size when the last pause ended, and that moment.
    last: (usize, Instant),
}

impl Pace {
    /// For a checkpoint that begins now, beside an empty overlay.
    pub fn new(capacity_bytes: usize, now: Instant) -> Self {
        Self { began: now, capacity_bytes, last: (0, now) }
    }

    /// How long the writer should rest, now that the overlay has grown to `bytes`.
    pub fn pause(&mut self, bytes: usize, now: Instant) -> Duration {
        let (earlier_bytes, then) = self.last;
        let room = self.capacity_bytes.saturating_sub(bytes).max(1);
        let share = bytes.saturating_sub(earlier_bytes) as f64 / (2 * room) as f64;
        let due = (now - self.began).mul_f64(share.min(1.0));
        let pause = due.saturating_sub(now - then).min(PAUSE_MAX);
        self.last = (bytes, now + pause);
        pause
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPACITY_BYTES: usize = 3000;

    /// The size of the overlay at each pause, and the time to fill it, at a byte a millisecond.
    fn fill() -> (Vec<usize>, Duration) {
        let began = Instant::now();
        let (mut pace, mut now, mut paused) = (Pace::new(CAPACITY_BYTES, began), began, Vec::new());
        for bytes in 1..CAPACITY_BYTES {
            now += Duration::from_millis(1);
            let pause = pace.pause(bytes, now);
            assert!(pause <= PAUSE_MAX);
            paused.extend((!pause.is_zero()).then_some(bytes));
            now += pause;
        }
        (paused, now - began)
    }

    #[test]
    fn only_the_last_third_is_slowed_and_it_lasts_several_times_longer() {
        let (paused, took) = fill();
        assert!((2000..2010).contains(&paused[0]), "{}", paused[0]);
        assert!(took > Duration::from_secs(12), "{took:?}");
    }
}
