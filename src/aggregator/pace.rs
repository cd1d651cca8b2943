//! A bound on how often something may happen.

use std::time::Duration;

use crate::model::Moment;

/// Allows a steady rate, and so many more at once.
#[derive(Debug, Default)]
pub(crate) struct Pace {
    /// When all that it has allowed would be done at the steady rate.
    busy_until: Moment,
}

impl Pace {
    pub(super) fn allows(&mut self, now: Moment, per_second: u32, at_once: u32) -> bool {
        let each = Duration::from_secs(1) / per_second;
        let allows = self.busy_until.since(now) < each * at_once;
        if allows {
            self.busy_until = self.busy_until.max(now) + each;
        }
        allows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pace_allows_a_burst_and_then_its_rate() {
        let mut pace = Pace::default();
        let mut allowed = |second| {
            (0..100)
                .filter(|_| pace.allows(Moment::START + Duration::from_secs(second), 10, 30))
                .count()
        };
        assert_eq!([0, 1, 1, 100].map(&mut allowed), [30, 10, 0, 30]);
    }
}
