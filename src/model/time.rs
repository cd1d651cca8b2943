use std::{ops::Add, time::Duration};

/// A reading of a monotonic clock, live or recorded. Only differences have meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(Duration);

impl Moment {
    pub(crate) const START: Self = Self(Duration::ZERO);

    pub(crate) fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }

    /// Divides once, so that a reading in whole milliseconds prints with three decimals.
    pub(crate) fn seconds(self) -> f64 {
        self.0.as_nanos() as f64 / 1e9
    }

    /// For a clock that was started at the Unix time.
    pub(crate) fn whole_seconds(self) -> i64 {
        self.0.as_secs().cast_signed()
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span))
    }
}
