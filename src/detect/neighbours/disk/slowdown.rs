//! How much slower a disk is than it should be.

use super::{baseline::Estimate, rates::IoWork};
use crate::model::{Harm, LEAST_RISE_SECONDS};

/// The severity of a disk that has all but stopped.
pub(super) const STOPPED: f64 = 1000.0;
/// A smaller rise is within what a cost varies by.
const LEAST_FACTOR: f64 = 1.25;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Slowdown {
    pub window: IoWork,
    pub usual: Usual,
    pub severity: f64,
    /// The share of the window's busy time that was beyond what the work should cost.
    pub wasted: f64,
}

/// What a window is held against.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Usual {
    /// The disk's own, for such work.
    Latency(f64),
    /// The disk's own, under as deep a queue.
    Throughput { iops: f64, latency: f64 },
    /// The median latency of its siblings that do like work.
    Siblings(f64),
}

impl Slowdown {
    pub(super) fn by_cost(window: &IoWork, cost: &Estimate, slow_factor: f64) -> Option<Self> {
        let Estimate { likely, at_most } = cost;
        let (longer, busier) = (window.wait() / at_most.wait, window.busy() / at_most.busy);
        // Both must rise. The node's own bursts raise only the wait, and work that stops coming in
        // batches only the busy time.
        let part_of_factor = |part: f64| (part * slow_factor).max(LEAST_FACTOR);
        let waits_longer = longer > slow_factor && busier > part_of_factor(2.0 / 3.0);
        let works_longer = busier > slow_factor && longer > part_of_factor(0.5);
        let rise = (window.wait() - likely.wait) / window.requests();
        let is_slow = (waits_longer || works_longer) && rise > LEAST_RISE_SECONDS;
        is_slow.then(|| Self {
            window: *window,
            usual: Usual::Latency(likely.wait / window.requests()),
            severity: (longer.max(busier) / slow_factor).min(STOPPED),
            wasted: (1.0 - likely.busy / window.busy()).clamp(0.0, 1.0),
        })
    }

    pub(super) fn lost_ratio(&self) -> f64 {
        self.wasted * self.window.busy_ratio()
    }

    /// The share of the window's latest interval that was lost. A long request is booked when it
    /// ends, so only the busy clock says when its time went by.
    pub(super) fn lost_ratio_of(&self, latest: &IoWork) -> f64 {
        let window = &self.window;
        let due = (1.0 - self.wasted) * latest.requests() / window.requests();
        let taken = latest.busy_time / window.busy_time;
        ((taken - due) * window.busy() / latest.span).clamp(0.0, 1.0)
    }

    pub(super) fn is_harmful(&self) -> bool {
        self.lost_ratio() >= Harm::LEAST_LOSS
    }
}
