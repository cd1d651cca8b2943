use std::{ops::Add, time::Duration};

/// In seconds.
pub(crate) const DAY: i64 = 86_400;

/// A reading of a monotonic clock, live or recorded. Only differences have meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    nanos: u64,
    /// The seconds by which the wall clock was ahead of it. No wait depends on this.
    to_wall_clock: i64,
}

impl Moment {
    pub(crate) const START: Self = Self { nanos: 0, to_wall_clock: 0 };

    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos.saturating_sub(earlier.nanos))
    }

    /// Divides once, so that a reading in whole milliseconds prints with three decimals.
    pub(crate) fn seconds(self) -> f64 {
        self.nanos as f64 / 1e9
    }

    #[must_use]
    pub(crate) fn with_wall_clock_ahead(self, seconds: i64) -> Self {
        Self { to_wall_clock: seconds, ..self }
    }

    /// By the wall clock, for a clock that was started at the Unix time. It can go back.
    pub(crate) fn unix_seconds(self) -> i64 {
        Duration::from_nanos(self.nanos).as_secs().cast_signed() + self.to_wall_clock
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        let span = u64::try_from(span.as_nanos()).unwrap_or(u64::MAX);
        Self { nanos: self.nanos.saturating_add(span), ..self }
    }
}
