//! Smoothing in two steps: judge a few seconds at a time, and believe only what lasts.

use std::{collections::VecDeque, iter::Sum, time::Duration};

use crate::model::{Finding, Moment};

pub(super) const WINDOW: Duration = Duration::from_secs(5);
/// Longer than a window, which one bad second can spoil from end to end.
pub(super) const CONFIRM: Duration = Duration::from_secs(7);
const FADE: Duration = Duration::from_secs(3);
/// Seconds. A shorter interval holds too few ticks or requests to contradict its window.
pub(super) const TELLING_INTERVAL: f64 = 0.5;
/// Keeps a sample that comes a little early from counting as one fewer.
pub(super) const JITTER: Duration = Duration::from_millis(250);

/// The intervals that ended within the last `SECONDS`.
#[derive(Debug)]
pub(crate) struct Window<T, const SECONDS: u64 = { WINDOW.as_secs() }>(VecDeque<(Moment, T)>);

impl<T, const SECONDS: u64> Default for Window<T, SECONDS> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T, const SECONDS: u64> Window<T, SECONDS> {
    /// An unknown interval adds nothing, but still ages the others.
    pub(crate) fn advance(&mut self, now: Moment, interval: Option<T>) {
        let length = Duration::from_secs(SECONDS);
        while self.0.pop_front_if(|(end, _)| now.since(*end) + JITTER >= length).is_some() {}
        self.0.extend(interval.map(|interval| (now, interval)));
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, interval)| interval)
    }

    /// Each with the time since it ended.
    pub(super) fn newest_first(&self, now: Moment) -> impl Iterator<Item = (Duration, &T)> {
        self.0.iter().rev().map(move |(end, interval)| (now.since(*end), interval))
    }

    pub(crate) fn sum(&self) -> Option<T>
    where
        T: Copy + Sum,
    {
        (!self.0.is_empty()).then(|| self.iter().copied().sum())
    }
}

/// Turns a suspicion that lasts for `SECONDS` into a finding, and lets it fade a little after it ends.
#[derive(Debug, Default)]
pub(super) struct Confirmation<const SECONDS: u64 = { CONFIRM.as_secs() }> {
    since: Option<Moment>,
    last: Moment,
    /// Intervals that agreed, less those that did not.
    lead: i8,
    confirmed: Option<Finding>,
}

impl<const SECONDS: u64> Confirmation<SECONDS> {
    /// For a suspicion whose first signs came earlier.
    pub(super) fn since(first_signs: Moment) -> Self {
        Self { since: Some(first_signs), ..Self::default() }
    }

    /// When it will have lasted, if it has not yet.
    pub(super) fn due(&self) -> Option<Moment> {
        let since = self.since.filter(|_| self.confirmed.is_none())?;
        Some(since + Duration::from_secs(SECONDS))
    }

    pub(super) fn observe(&mut self, now: Moment, suspicion: Option<Finding>) -> Option<&Finding> {
        self.observe_mean(now, suspicion, true)
    }

    /// For a suspicion that rests on a window's mean, which two bad seconds can keep up for long.
    /// Half of the intervals must bear it out by themselves.
    pub(super) fn observe_mean(
        &mut self,
        now: Moment,
        suspicion: Option<Finding>,
        latest_agrees: bool,
    ) -> Option<&Finding> {
        if let Some(finding) = suspicion {
            self.last = now;
            self.lead = (self.lead + if latest_agrees { 1 } else { -1 }).clamp(-8, 8);
            let age = now.since(*self.since.get_or_insert(now));
            if age + JITTER >= Duration::from_secs(SECONDS)
                && (self.lead >= 0 || self.confirmed.is_some())
            {
                self.confirmed = Some(finding);
            }
        } else if self.confirmed.is_none() || now.since(self.last) + JITTER >= FADE {
            *self = Self::default();
        }
        self.confirmed.as_ref()
    }

    pub(super) fn is_calm(&self) -> bool {
        self.since.is_none()
    }
}
