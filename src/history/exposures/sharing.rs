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

/// One cause of one report.
pub(super) struct Source {
    loss: RecentLoss,
    pub has_breached: bool,
    /// The Unix seconds that its agent has watched, and tells of.
    pub watched: Range<i64>,
}

impl Source {
    pub(super) fn all_in(report: &Report, now: i64) -> Vec<Self> {
        let episode = report.verdict.episode.as_ref();
        let breach = episode.filter(|_| report.verdict.state == State::Breached).map(|it| it.cause);
        let mut losses = report.recent_losses.clone();
        // A breach in a lull has cost nothing. What it costs under an agent of an earlier release is unknown.
        if let Some(cause) = breach.filter(|it| it.hurts_any_pod())
            && losses.iter().all(|loss| loss.cause != cause)
        {
            let has_a_figure = report.harm.as_ref().is_some_and(|harm| harm.lost_seconds.is_some());
            let is_measured = has_a_figure && report.recent_seconds > 0;
            losses.push(RecentLoss { cause, victim: None, is_measured, thousandths: Vec::new() });
        }
        let end = now - RecentLoss::LAG_SECONDS;
        let watched = end - i64::from(report.recent_seconds).clamp(1, RecentLoss::REACH)..end;
        let source = |loss: RecentLoss| Self {
            has_breached: Some(loss.cause) == breach,
            loss,
            watched: watched.clone(),
        };
        losses.into_iter().map(source).collect()
    }

    pub(super) fn cause(&self) -> Cause {
        self.loss.cause
    }

    pub(super) fn falls_on(&self, pod: &Pod) -> bool {
        self.loss.victim.as_ref().is_none_or(|uid| uid == pod.cgroup_uid())
            && !pod.only_holds_room()
    }

    /// Worth a new record. One that has been begun goes on with any loss.
    pub(super) fn is_serious(&self) -> bool {
        self.has_breached || self.lost_in(&self.watched) >= Some(LEAST_LOST_SECONDS)
    }

    /// The part of a pod's stay after `counted_until` in which it was exposed: from the first loss to the
    /// last, or on a breached host to the present.
    pub(super) fn part_of(
        &self,
        resident: &Resident,
        counted_until: Option<i64>,
    ) -> Option<Range<i64>> {
        let Range { start, end } = self.watched;
        let first = start.max(resident.pod.scheduled).max(counted_until.unwrap_or(start));
        let stay = first..resident.left.map_or(end, |left| left.min(end));
        let has_a_loss = |second: &i64| {
            self.loss.thousandths.get((end - 1 - second) as usize).is_some_and(|lost| *lost > 0)
        };
        let first_loss = stay.clone().find(has_a_loss);
        if self.has_breached && self.cause().hurts_any_pod() {
            // One that left before the first loss was there before the fault.
            let fault_began = end - i64::from(self.loss.thousandths.len().max(1) as u32);
            let start = first_loss.unwrap_or(stay.start.max(fault_began));
            return Some(start..stay.end).filter(|span| !span.is_empty());
        }
        Some(first_loss?..stay.clone().rfind(has_a_loss)? + 1)
    }

    /// `span` lies within what was watched.
    pub(super) fn lost_in(&self, span: &Range<i64>) -> Option<f64> {
        let end = self.watched.end;
        self.loss.lost_seconds((end - span.end) as usize, (end - span.start) as usize)
    }
}
