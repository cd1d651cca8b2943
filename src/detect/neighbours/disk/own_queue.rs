//! A queue that the node has kept up while nothing was wrong stays its own until it has drained. Its
//! wait then says nothing, and what the disk delivers rises and falls with the work.

use super::{mean::FadingMean, rates::IoWork};

/// After this long, it is no burst.
const STANDS_AFTER_SECONDS: f64 = 20.0;
/// Before this, it is not known how low the disk's dips go.
const KNOWN_AFTER_SECONDS: f64 = 120.0;
/// A dip of more standard deviations is not one of those.
const DEEPEST_DIP: f64 = 3.0;

#[derive(Debug, Default)]
pub(super) struct OwnQueue {
    stood_seconds: f64,
    /// Of the logarithm of what the disk has delivered under such queues.
    pace: FadingMean<600>,
    variance: FadingMean<600>,
}

impl OwnQueue {
    /// `recent` is the last few seconds, which end with `latest`.
    pub(super) fn observe(&mut self, latest: &IoWork, recent: &IoWork, is_slow: bool) {
        if !recent.has_a_standing_queue() {
            self.stood_seconds = 0.0;
        } else if !is_slow {
            self.stood_seconds += latest.span;
        }
    }

    /// For work that was surely normal.
    pub(super) fn learn(&mut self, work: &IoWork) {
        if work.has_a_standing_queue() {
            self.pace.add(pace_of(work), work.span);
            self.variance.add((pace_of(work) - self.pace.value).powi(2), work.span);
        }
    }

    pub(super) fn stands(&self) -> bool {
        self.stood_seconds >= STANDS_AFTER_SECONDS
    }

    /// The disk has often delivered as little under it.
    pub(super) fn explains(&self, work: &IoWork) -> bool {
        let deepest_dip = DEEPEST_DIP * self.variance.value.sqrt();
        self.stands() && self.pace.seconds > 0.0 && self.fall_to(work) <= deepest_dip
    }

    /// The disk delivers far less than it has shown that it can.
    pub(super) fn has_collapsed(&self, work: &IoWork, slow_factor: f64) -> bool {
        self.pace.seconds >= KNOWN_AFTER_SECONDS
            && work.is_never_idle()
            && self.fall_to(work) > slow_factor.ln().max(DEEPEST_DIP * self.variance.value.sqrt())
    }

    fn fall_to(&self, work: &IoWork) -> f64 {
        self.pace.value - pace_of(work)
    }
}

fn pace_of(work: &IoWork) -> f64 {
    work.cost_per_second().max(1.0).ln()
}
