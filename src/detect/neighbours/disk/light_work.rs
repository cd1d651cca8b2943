//! No cap and no queue holds up light work. If that has become slow, the disk has, and the node's own
//! load no longer explains heavy work that is slow too.

use super::{baseline::CostModel, mean::FadingMean, rates::IoWork};

/// A second with fewer requests counts for less.
const TELLING_REQUESTS: f64 = 3.0;
const LEAST_SECONDS_LATELY: f64 = 5.0;
const LEAST_SECONDS_USUALLY: f64 = 20.0;
/// While the work is all heavy, what light work last showed fades over this time.
const FADE_SECONDS: f64 = 300.0;
/// A mean of many seconds is surer than one window, so it takes only this part of `disks.slowFactor`.
const PART_OF_THE_FACTOR: f64 = 0.8;

/// Each is the logarithm of its busy time over its price, so that a few slow seconds do not decide.
#[derive(Debug, Default)]
pub(super) struct LightWork {
    lately: FadingMean<12>,
    usually: FadingMean<600>,
}

impl LightWork {
    /// `is_excused` says that something else may have held it up.
    pub(super) fn observe(&mut self, work: &IoWork, is_excused: bool, cost: &CostModel) {
        self.lately.seconds *= (-work.span / FADE_SECONDS).exp();
        if !is_excused && let Some((dearness, seconds)) = dearness(work, cost) {
            self.lately.add(dearness, seconds);
        }
    }

    /// For work that was surely normal.
    pub(super) fn learn(&mut self, work: &IoWork, cost: &CostModel) {
        if let Some((dearness, seconds)) = dearness(work, cost) {
            self.usually.add(dearness, seconds);
        }
    }

    pub(super) fn is_slow(&self, slow_factor: f64) -> bool {
        self.lately.seconds >= LEAST_SECONDS_LATELY
            && self.usually.seconds >= LEAST_SECONDS_USUALLY
            && self.lately.value - self.usually.value > (PART_OF_THE_FACTOR * slow_factor).ln()
    }
}

/// With the seconds that it counts for. `None` for work that is not light.
fn dearness(work: &IoWork, cost: &CostModel) -> Option<(f64, f64)> {
    if work.is_deep() || work.busy_ratio() >= 0.5 {
        return None;
    }
    let price = cost.estimate(work)?.likely.busy;
    let seconds = work.span.min(work.requests() / TELLING_REQUESTS);
    (price > 0.0).then(|| ((work.busy() / price).clamp(0.1, 10.0).ln(), seconds))
}
