use std::time::Duration;

use crate::model::Moment;

/// A wait that doubles with each failure in a row, from one second.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Backoff {
    pub failures: u32,
    pub until: Moment,
}

impl Backoff {
    pub(super) fn fail(&mut self, now: Moment, longest: Duration) {
        self.until = now + Duration::from_secs(1 << self.failures.min(16)).min(longest);
        self.failures = self.failures.saturating_add(1);
    }

    pub(super) fn is_over(self, now: Moment) -> bool {
        self.until.since(now).is_zero()
    }
}
