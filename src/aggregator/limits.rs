//! Bounds on how often and how many times at once callers may call.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::{Mutex, MutexGuard};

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

/// Open streams, by whom they are for.
#[derive(Clone, Debug, Default)]
pub(super) struct Streams(Arc<Mutex<HashMap<String, usize>>>);

/// Counts for as long as it lives.
pub(super) struct Open(Streams, String);

impl Streams {
    pub(super) fn open(&self, key: &str, most: usize) -> Option<Open> {
        let mut counts = self.lock();
        let count = counts.entry(key.to_owned()).or_default();
        (*count < most).then(|| {
            *count += 1;
            Open(self.clone(), key.to_owned())
        })
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, usize>> {
        self.0.lock()
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let mut counts = self.0.lock();
        match counts.get_mut(&self.1) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(counts.remove(&self.1)),
        }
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

    #[test]
    fn a_stream_that_ends_makes_way_and_leaves_nothing() {
        let streams = Streams::default();
        let open = [streams.open("a", 2), streams.open("a", 2), streams.open("a", 2)];
        assert_eq!(open.each_ref().map(Option::is_some), [true, true, false]);
        drop(open);
        assert!(streams.lock().is_empty());
    }
}
