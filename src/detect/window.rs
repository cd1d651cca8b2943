//! Smoothing in two steps: judge a few seconds at a time, and believe only what lasts.

use std::{
    collections::{BTreeMap, VecDeque},
    iter::Sum,
    time::Duration,
};

use crate::model::{Cause, Finding, Moment};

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

/// One for each cause and subject that is suspected.
#[derive(Debug, Default)]
pub(super) struct Confirmations(BTreeMap<(Cause, String), Confirmation>);

impl Confirmations {
    /// Of each cause. It keeps reports and metrics small where every pod has a tight limit.
    const MOST_FINDINGS: usize = 10;

    /// A new suspicion counts from `since`. Returns the worst findings of each cause.
    pub(super) fn observe(
        &mut self,
        now: Moment,
        since: Moment,
        suspicions: Vec<Finding>,
    ) -> Vec<Finding> {
        let mut by_subject = BTreeMap::new();
        for finding in suspicions {
            let key = (finding.cause, finding.subject.clone());
            self.0.entry(key.clone()).or_insert_with(|| Confirmation::since(since));
            by_subject.entry(key).or_insert(finding);
        }
        let mut findings = Vec::new();
        self.0.retain(|key, confirmation| {
            findings.extend(confirmation.observe(now, by_subject.remove(key)).cloned());
            !confirmation.is_calm()
        });
        findings.sort_by(|a, b| a.cause.cmp(&b.cause).then(b.severity.total_cmp(&a.severity)));
        let by_cause = findings.chunk_by(|a, b| a.cause == b.cause);
        by_cause.flat_map(|same| same.iter().take(Self::MOST_FINDINGS).cloned()).collect()
    }

    pub(super) fn causes(&self) -> impl Iterator<Item = Cause> {
        self.0.keys().map(|(cause, _)| *cause)
    }

    pub(super) fn suspects(&self, cause: Cause) -> bool {
        self.causes().any(|suspected| suspected == cause)
    }

    /// When the next suspicion of that cause will have lasted.
    pub(super) fn due(&self, cause: Cause) -> Option<Moment> {
        let of_cause = self.0.iter().filter(|((suspected, _), _)| *suspected == cause);
        of_cause.filter_map(|(_, confirmation)| confirmation.due()).min()
    }
}
