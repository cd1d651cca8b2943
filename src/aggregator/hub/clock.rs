//! The aggregator's time. Waits run on a monotonic clock, and dates follow a wall clock.

use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::{Duration, UNIX_EPOCH},
};

use tokio::time::Instant;

use crate::model::Moment;

/// A `Date` header has whole seconds, and takes a while to arrive.
const TOLERANCE_SECONDS: i64 = 3;

#[derive(Debug, smart_default::SmartDefault)]
pub(crate) struct Clock {
    #[default(Instant::now())]
    started: Instant,
    #[default(UNIX_EPOCH.elapsed().unwrap_or_default())]
    unix_time_at_start: Duration,
    wall_clock_ahead: AtomicI64,
}

impl Clock {
    pub(crate) fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    pub(crate) fn now(&self) -> Moment {
        let monotonic = Moment::START + self.unix_time_at_start + self.uptime();
        monotonic.with_wall_clock_ahead(self.wall_clock_ahead.load(Relaxed))
    }

    /// Takes a reading of the API server's clock, or else of the machine's. Returns the seconds by
    /// which dates have jumped, if they have.
    pub(crate) fn follow(&self, unix_seconds: i64) -> Option<i64> {
        let step = unix_seconds - self.now().unix_seconds();
        if step.abs() <= TOLERANCE_SECONDS {
            return None;
        }
        tracing::warn!(seconds = step, "the clock was off, and dates follow it from now on");
        self.wall_clock_ahead.fetch_add(step, Relaxed);
        Some(step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_follow_a_step_and_waits_do_not() {
        let clock = Clock::default();
        let before = clock.now();
        assert!(clock.follow(before.unix_seconds() + 7200).is_some());
        let after = clock.now();
        assert!((7200..7300).contains(&(after.unix_seconds() - before.unix_seconds())));
        assert!(after.since(before) < Duration::from_mins(1));
    }
}
