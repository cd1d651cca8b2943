//! One disk's history, as a bounded set of profiles: one for each kind and weight of work.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::workload::{ALWAYS_BUSY, Shape, Workload, within};
use crate::model::LEAST_RISE_SECONDS;
use crate::{
    detect::level::{Level, SETTLED},
    model::{UsualWork, text::bytes},
};

const MOST_PROFILES: usize = 64;
/// How many go into the verdict annotation.
const PERSISTED_PROFILES: usize = 8;
/// Under a deep queue, a disk is slow when each request takes this much longer: 30% fewer done.
const DELIVERY_FACTOR: f64 = 1.0 / 0.7;
/// The very same requests against a cap that never varied: 20% fewer done.
const CAPPED_DELIVERY_FACTOR: f64 = 1.0 / 0.8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Baseline {
    /// Most recently used first.
    profiles: Vec<Profile>,
}

/// How a window compares with the history of like work.
#[derive(Clone, Copy, Debug)]
pub(super) struct Comparison {
    pub usual_latency: f64,
    pub usual_iops: f64,
    /// Compared by what it delivers under a deep queue, as opposed to by latency.
    pub by_delivery: bool,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outcome {
    Usual,
    /// Slower, in a way that the node's own load can explain.
    Unclear,
    /// By how many times the limit.
    Slow(f64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Profile {
    windows: u32,
    deep: bool,
    // The work. It is fixed once settled, or a profile would follow a slowly rising load.
    shape: Shape,
    iops: f64,
    peak_iops: f64,
    queue: f64,
    busy: f64,
    service: f64,
    // The answer.
    latency: Level,
    seconds_per_request: Level,
}

impl Baseline {
    /// `None` when the disk has never done as much of this kind of work.
    pub(super) fn compare(&mut self, work: &Workload, slow_factor: f64) -> Option<Comparison> {
        let reference = self.reference(work)?;
        self.profiles[..=reference].rotate_right(1);
        let profile = &self.profiles[0];
        let by_delivery =
            profile.deep || (work.busy >= ALWAYS_BUSY && self.was_at_ceiling(profile));
        Some(Comparison {
            usual_latency: profile.latency.baseline(),
            usual_iops: 1.0 / profile.seconds_per_request.baseline(),
            by_delivery,
            outcome: if by_delivery {
                profile.judge_delivery(work)
            } else {
                profile.judge_latency(work, slow_factor)
            },
        })
    }

    pub(super) fn learn(&mut self, work: &Workload) {
        if let Some(own) = self.profiles.iter().position(|profile| profile.covers(work)) {
            self.profiles[..=own].rotate_right(1);
            self.profiles[0].learn(work);
            return;
        }
        let mut profile = Profile::new(work);
        let heavier = self.reference(work).map(|reference| &self.profiles[reference]);
        if let Some(heavier) = heavier.filter(|p| !p.deep && !work.is_deep() && p.binds(work)) {
            profile.latency.inherit_best(&heavier.latency);
        }
        if self.profiles.len() >= MOST_PROFILES {
            // Passing kinds of work make way for each other before any trusted one does.
            let recent = MOST_PROFILES / 4;
            let passing = self.profiles.iter().rposition(|profile| !profile.is_trusted());
            let leaving = passing.filter(|at| *at >= recent).unwrap_or(MOST_PROFILES - 1);
            self.profiles.remove(leaving);
        }
        self.profiles.insert(0, profile);
    }

    /// The part that a restarted agent needs to go on judging the present work.
    pub(super) fn essentials(&self) -> Self {
        let trusted = self.profiles.iter().filter(|profile| profile.is_trusted());
        Self { profiles: trusted.take(PERSISTED_PROFILES).cloned().collect() }
    }

    /// Of any kind of work that did not queue.
    pub(super) fn quickest_latency(&self) -> Option<f64> {
        let unhurried =
            self.profiles.iter().filter(|profile| profile.is_trusted() && !profile.deep);
        unhurried.map(|profile| profile.latency.baseline()).reduce(f64::min)
    }

    /// For peers: the best settled latency of each common kind of work that leaves the disk room.
    pub(super) fn summary(&self) -> Arc<[UsualWork]> {
        let mut kinds = BTreeMap::new();
        let unhurried =
            self.profiles.iter().filter(|p| p.windows >= SETTLED && p.busy < ALWAYS_BUSY);
        for profile in unhurried.take(2 * PERSISTED_PROFILES) {
            let best = kinds.entry(profile.kind()).or_insert(f64::MAX);
            *best = profile.latency.baseline().min(*best);
        }
        kinds.into_iter().map(|(kind, await_seconds)| UsualWork { kind, await_seconds }).collect()
    }

    fn like<'a>(&'a self, shape: &'a Shape) -> impl Iterator<Item = (usize, &'a Profile)> {
        let profiles = self.profiles.iter().enumerate();
        profiles.filter(|(_, profile)| profile.is_trusted() && profile.shape.is_like(shape))
    }

    /// Under a deep queue, the deepest history that was no deeper. Otherwise the lightest that
    /// was at least as much work.
    fn reference(&self, work: &Workload) -> Option<usize> {
        let deep = (self.like(&work.shape))
            .filter(|(_, p)| p.deep && work.is_deep() && p.queue <= 1.25 * work.queue)
            .max_by(|(_, a), (_, b)| a.queue.total_cmp(&b.queue));
        let shallow = || {
            (self.like(&work.shape))
                .filter(|(_, profile)| !profile.deep && profile.did_as_much_as(work))
                .min_by(|(_, a), (_, b)| a.iops.total_cmp(&b.iops))
        };
        deep.or_else(shallow).map(|(index, _)| index)
    }

    /// Always busy and already slower than under light load: a cap was holding it back.
    fn was_at_ceiling(&self, profile: &Profile) -> bool {
        profile.busy >= ALWAYS_BUSY
            && self.like(&profile.shape).any(|(_, lighter)| {
                lighter.iops < profile.iops
                    && 2.0 * lighter.latency.baseline() < profile.latency.baseline()
            })
    }
}

impl Profile {
    fn new(work: &Workload) -> Self {
        Self {
            windows: 1,
            deep: work.is_deep(),
            shape: work.shape,
            iops: work.iops,
            peak_iops: work.iops,
            queue: work.queue,
            busy: work.busy,
            service: work.service,
            latency: Level::new(work.latency),
            seconds_per_request: Level::new(1.0 / work.iops),
        }
    }

    fn learn(&mut self, work: &Workload) {
        self.windows = self.windows.saturating_add(1);
        self.latency.learn(work.latency_as(&self.shape), self.windows);
        self.seconds_per_request.learn(1.0 / work.iops, self.windows);
        if self.windows > SETTLED {
            return;
        }
        self.peak_iops = self.peak_iops.max(work.iops);
        for (mean, value) in [
            (&mut self.shape.request_bytes, work.shape.request_bytes),
            (&mut self.shape.write_share, work.shape.write_share),
            (&mut self.shape.flush_share, work.shape.flush_share),
            (&mut self.shape.discard_share, work.shape.discard_share),
            (&mut self.iops, work.iops),
            (&mut self.queue, work.queue),
            (&mut self.busy, work.busy),
            (&mut self.service, work.service),
        ] {
            *mean += (value - *mean) / f64::from(self.windows);
        }
    }

    fn kind(&self) -> String {
        let size = bytes(4_f64.powf(self.shape.request_bytes.log(4.0).round()));
        let mix = match self.shape.write_share {
            ..0.2 => "reads",
            ..0.8 => "reads and writes",
            _ => "writes",
        };
        let flushed = if self.shape.flush_share >= 0.1 { "flushed " } else { "" };
        let decade = 10_f64.powf(self.iops.log10().round());
        format!("{flushed}{mix} of about {size} at about {decade:.0} a second")
    }

    /// A deep window holds far more requests, so fewer windows do.
    fn is_trusted(&self) -> bool {
        self.windows >= if self.deep { 3 } else { 6 }
    }

    fn covers(&self, work: &Workload) -> bool {
        let like_load = if self.deep {
            within(self.queue, work.queue, 1.5)
        } else {
            within(self.iops, work.iops, 1.3)
        };
        self.deep == work.is_deep() && like_load && self.shape.is_like(&work.shape)
    }

    /// How much more work `work` is for each request: a cap may be on bytes.
    fn size_ratio(&self, work: &Workload) -> f64 {
        (work.shape.request_bytes / self.shape.request_bytes).max(1.0)
    }

    fn did_as_much_as(&self, work: &Workload) -> bool {
        // A disk that is always busy may have met its cap just above anything it did before.
        let most = if work.busy >= ALWAYS_BUSY { 1.03 * self.peak_iops } else { 1.3 * self.iops };
        work.iops * self.size_ratio(work) <= most
    }

    /// Far lighter work is often slower, from cold caches and sleep states, so this history says
    /// nothing against it.
    fn binds(&self, work: &Workload) -> bool {
        work.queue >= self.queue / 2.0
    }

    fn judge_delivery(&self, work: &Workload) -> Outcome {
        let seconds_per_request = 1.0 / (work.iops * self.size_ratio(work));
        let is_capped = self.seconds_per_request.is_steady() && self.shape.is_same(&work.shape);
        let factor = if is_capped { CAPPED_DELIVERY_FACTOR } else { DELIVERY_FACTOR };
        let fewer = seconds_per_request / self.seconds_per_request.limit(factor);
        let slower = work.latency_as(&self.shape) / self.latency.limit(factor);
        if fewer > 1.0 && slower > 1.0 { Outcome::Slow(fewer) } else { Outcome::Usual }
    }

    fn judge_latency(&self, work: &Workload, slow_factor: f64) -> Outcome {
        let usual = self.latency.baseline();
        let limit = self.latency.limit(slow_factor).max(usual + LEAST_RISE_SECONDS);
        if work.latency_as(&self.shape) <= limit {
            return Outcome::Usual;
        }
        // Own bursts raise latency while the device spends no longer on each request.
        let service_rise = work.service / self.service.max(f64::EPSILON);
        let smooth_rise = work.latency / usual / (1.0 + work.queue);
        let device_slowed = service_rise >= (slow_factor * 2.0 / 3.0).max(smooth_rise / 4.0);
        if self.binds(work) && (device_slowed || work.busy >= ALWAYS_BUSY) {
            Outcome::Slow(work.latency / limit)
        } else {
            Outcome::Unclear
        }
    }
}
