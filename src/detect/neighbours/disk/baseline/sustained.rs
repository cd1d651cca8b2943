//! A disk that is nearly always busy cannot get much busier, so its cost cannot show that it is
//! slow. It is compared with what it did under the same load a while ago.

use crate::{
    detect::neighbours::disk::{
        rates::IoWork,
        slowdown::{STOPPED, Slowdown, Usual},
    },
    model::LEAST_RISE_SECONDS,
};

/// Below this, a doubled cost shows in the busy time.
const BUSY: f64 = 0.35;
/// Longer than the bursts that most caps let through.
const TRUSTED_SECONDS: f64 = 20.0;
const MEMORY_SECONDS: f64 = 3600.0;
/// Under as deep a queue, a disk is slow when it completes no more than this share of the requests.
const FEWER_REQUESTS: f64 = 0.7;

/// Each is the sum of a run of like work that kept the disk busy.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SustainedLoad {
    pub trusted: Option<IoWork>,
    /// Other work, which takes over if it lasts.
    candidate: Option<IoWork>,
}

impl SustainedLoad {
    pub(crate) fn of(trusted: Option<IoWork>) -> Self {
        Self { trusted, candidate: None }
    }

    pub(crate) fn learn(&mut self, work: &IoWork) {
        if work.busy_ratio() < BUSY || work.requests() == 0.0 {
            return;
        }
        let is_under_like_load =
            |run: &IoWork| run.is_like(work) && (0.5..2.0).contains(&(work.queue() / run.queue()));
        if let Some(run) = self.trusted.filter(is_under_like_load) {
            *self = Self::of(Some(run.followed_by(work, MEMORY_SECONDS)));
            return;
        }
        // A run that has slowed began with a burst.
        let keeps_pace = |run: &IoWork| work.iops() > FEWER_REQUESTS * run.iops();
        let earlier = self.candidate.filter(is_under_like_load).filter(keeps_pace);
        let run = earlier.unwrap_or_default() + *work;
        if run.span >= TRUSTED_SECONDS {
            *self = Self::of(Some(run));
        } else {
            self.candidate = Some(run);
        }
    }

    pub(crate) fn knows(&self, work: &IoWork) -> bool {
        self.trusted.is_some_and(|run| run.is_like(work))
    }

    /// `is_new_load` says that the load is above the usual one, and may have met a cap.
    pub(crate) fn slowdown(
        &self,
        work: &IoWork,
        slow_factor: f64,
        is_new_load: bool,
    ) -> Option<Slowdown> {
        let (usual, window) = (self.trusted?, *work);
        if !work.is_never_idle() || !usual.is_like(work) {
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
        let is_slow = usual.has_room()
            && delivered <= if is_new_load { 0.9 } else { 1.1 }
            && longer >= slow_factor
            && work.latency() >= usual.latency() + LEAST_RISE_SECONDS;
        is_slow.then(|| Slowdown {
            window,
            usual: Usual::Latency(usual.latency()),
            severity: (longer / slow_factor).min(STOPPED),
            wasted: 1.0 - 1.0 / longer,
        })
    }
}
