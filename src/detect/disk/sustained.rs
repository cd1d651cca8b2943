//! A disk that is nearly always busy cannot get much busier, so its cost cannot show that it is
//! slow. It is compared with what it did under the same load a while ago.

use serde::{Deserialize, Serialize};

use super::{
    cost::rounded,
    slowdown::{STOPPED, Slowdown, Usual},
};
use crate::{detect::rates::IoWork, model::LEAST_RISE_SECONDS};

/// Below this, a doubled cost shows in the busy time.
const BUSY: f64 = 0.35;
const TRUSTED_SECONDS: f64 = 15.0;
const MEMORY_SECONDS: f64 = 3600.0;
/// Under as deep a queue, a disk is slow when it completes no more than this share of the requests.
const FEWER_REQUESTS: f64 = 0.7;

/// The sum of the latest run of like work that kept the disk busy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct SustainedLoad(IoWork);

impl SustainedLoad {
    pub(super) fn learn(&mut self, work: &IoWork) {
        if work.busy_ratio() < BUSY || work.requests() == 0.0 {
            return;
        }
        let goes_on = self.is_like(work) && (0.5..2.0).contains(&(work.queue() / self.0.queue()));
        let kept = if goes_on { (MEMORY_SECONDS / self.0.span).min(1.0) } else { 0.0 };
        self.0 = self.0.map(|amount| amount * kept) + *work;
    }

    pub(super) fn is_ready(&self) -> bool {
        self.0.span >= TRUSTED_SECONDS
    }

    pub(super) fn knows(&self, work: &IoWork) -> bool {
        self.is_ready() && self.is_like(work)
    }

    fn is_like(&self, work: &IoWork) -> bool {
        self.0.requests() > 0.0 && self.0.is_like(work)
    }

    pub(super) fn slowdown(&self, work: &IoWork, slow_factor: f64) -> Option<Slowdown> {
        let (usual, window) = (self.0, *work);
        if !work.is_never_idle() || !self.knows(work) {
            return None;
        }
        // The cap may be on bytes.
        let larger = (work.request_bytes() / usual.request_bytes()).max(1.0);
        let delivered = work.iops() * larger / usual.iops();
        if usual.is_deep() && delivered <= FEWER_REQUESTS && work.queue() >= 0.8 * usual.queue() {
            return Some(Slowdown {
                window,
                usual: Usual::Throughput { iops: usual.iops(), latency: usual.latency() },
                severity: (FEWER_REQUESTS / delivered).min(STOPPED),
                wasted: 1.0 - delivered,
            });
        }
        // At a cap, a deeper queue of the node's own looks the same. So the disk must have had room.
        let longer = work.latency() / usual.latency();
        let is_slow = !usual.is_never_idle()
            && delivered <= 1.1
            && longer >= slow_factor
            && work.latency() >= usual.latency() + LEAST_RISE_SECONDS;
        is_slow.then(|| Slowdown {
            window,
            usual: Usual::Latency(usual.latency()),
            severity: (longer / slow_factor).min(STOPPED),
            wasted: 1.0 - 1.0 / longer,
        })
    }

    pub(super) fn of(work: IoWork) -> Self {
        Self(work)
    }

    /// `None` until it can be judged by.
    pub(super) fn rounded(&self) -> Option<Self> {
        self.is_ready().then(|| Self(self.0.map(rounded)))
    }
}
