//! Which pods a node's reported losses fall on, and in which seconds.

use std::{ops::Range, sync::Arc};

use crate::{
    model::{Cause, RecentLoss, Report, State},
    rebalance::view::Pod,
};

/// Without a breach, less than this in a report's three minutes is a blip, and is not recorded.
const LEAST_LOST_SECONDS: f64 = 10.0;

/// A pod that is on a node, or was there lately.
#[derive(Clone, Debug)]
pub(crate) struct Resident {
    pub pod: Arc<Pod>,
    pub left: Option<i64>,
}

/// One cause of one report, in Unix seconds.
pub(super) struct Source<'a> {
    pub cause: Cause,
    /// `None` for a breach whose agent tells of no losses, as one of an earlier release.
    loss: Option<&'a RecentLoss>,
    has_breached: bool,
    /// Where the report's latest second ends.
    end: i64,
}

impl<'a> Source<'a> {
    pub(super) fn all_in(report: &'a Report, now: i64) -> Vec<Self> {
        let episode = report.verdict.episode.as_ref();
        let breach = episode.filter(|_| report.verdict.state == State::Breached).map(|it| it.cause);
        let end = now - RecentLoss::LAG_SECONDS;
        let source = |cause, loss| Self { cause, loss, has_breached: Some(cause) == breach, end };
        let mut sources: Vec<_> =
            report.recent_losses.iter().map(|loss| source(loss.cause, Some(loss))).collect();
        let is_untold = |cause: &Cause| report.recent_losses.iter().all(|it| it.cause != *cause);
        let untold = breach.filter(|cause| cause.hurts_any_pod()).filter(is_untold);
        sources.extend(untold.map(|cause| source(cause, None)));
        sources
    }

    pub(super) fn falls_on(&self, pod: &Pod) -> bool {
        let victim = self.loss.and_then(|loss| loss.victim.as_deref());
        victim.is_none_or(|uid| uid == pod.cgroup_uid()) && !pod.only_holds_room()
    }

    /// Worth a new record. One that has been begun goes on with any loss.
    pub(super) fn is_serious(&self) -> bool {
        self.has_breached || self.lost_in(&self.reach()) >= Some(LEAST_LOST_SECONDS)
    }

    /// The seconds that a report tells of.
    pub(super) fn reach(&self) -> Range<i64> {
        self.end - RecentLoss::REACH..self.end
    }

    /// The part of a pod's stay in which it was exposed. It can be empty.
    pub(super) fn part_of(&self, Resident { pod, left }: &Resident) -> Range<i64> {
        let losses = self.loss.map_or(&[][..], |loss| &loss.thousandths);
        let is_a_bad_host = self.has_breached && self.cause.hurts_any_pod();
        let calm = if is_a_bad_host { 0 } else { losses.iter().take_while(|it| **it == 0).count() };
        // With no loss to go by, it is known to be there from this second on.
        let first = self.end - i64::from(losses.len().max(1) as u32);
        let last = self.end - i64::from(calm as u32);
        first.max(pod.scheduled)..left.map_or(last, |left| left.min(last))
    }

    /// `span` lies within its reach.
    pub(super) fn lost_in(&self, span: &Range<i64>) -> Option<f64> {
        self.loss?.lost_seconds((self.end - span.end) as usize, (self.end - span.start) as usize)
    }
}
