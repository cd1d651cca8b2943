//! The load that a disk has had lately while it did well. Only more than that can excuse it.

use serde::{Deserialize, Serialize};

use super::cost::rounded;
use crate::detect::neighbours::disk::rates::IoWork;

const MEMORY_SECONDS: f64 = 1800.0;
const MORE: f64 = 1.1;
/// Discards come in waves, with each commit of a journal.
const MORE_DISCARDS: f64 = 3.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct UsualLoad {
    work: IoWork,
    /// The mean load on the disks that may share a cap with this one.
    beside: f64,
    /// The most of that while one of them had no room. Up to there they share no cap.
    tolerated: f64,
}

/// The disks that may share a cap with one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OtherDisks {
    pub cost_per_second: f64,
    pub one_has_no_room: bool,
}

impl UsualLoad {
    pub(crate) fn learn(&mut self, work: &IoWork, others: OtherDisks) {
        self.work = self.work.followed_by(work, MEMORY_SECONDS);
        self.beside += (others.cost_per_second - self.beside) * work.span / self.work.span;
        if others.one_has_no_room {
            self.tolerated = self.tolerated.max(others.cost_per_second);
        }
    }

    fn per_second(&self, amount: f64) -> f64 {
        if self.work.span > 0.0 { amount / self.work.span } else { 0.0 }
    }

    pub(crate) fn iops(&self) -> f64 {
        self.per_second(self.work.requests())
    }

    pub(crate) fn is_exceeded_by(&self, work: &IoWork, factor: f64) -> bool {
        // A count of requests that come at random varies by its square root.
        let by_chance = 1.0 + 3.0 / (self.iops() * work.span).max(1.0).sqrt();
        let is_more = |amount: fn(&IoWork) -> f64| {
            amount(work) / work.span > factor.max(by_chance) * self.per_second(amount(&self.work))
        };
        is_more(IoWork::requests) || is_more(|work| work.read_bytes + work.write_bytes)
    }

    pub(crate) fn may_share_a_cap_with(&self, others: OtherDisks) -> bool {
        others.one_has_no_room && others.cost_per_second > MORE * self.beside.max(self.tolerated)
    }

    /// The seconds of `latest`'s discards that are the node's own doing. On a file system that is
    /// mounted with `discard`, the usual ones take longer only because the disk is slow.
    pub(crate) fn own_discard_time(&self, latest: &IoWork, recent: &IoWork) -> f64 {
        let is_more = |amount: fn(&IoWork) -> f64| {
            amount(recent) / recent.span > MORE_DISCARDS * self.per_second(amount(&self.work))
        };
        if self.work.discards == 0.0 || is_more(|it| it.discards) || is_more(|it| it.discard_bytes)
        {
            return latest.discard_time;
        }
        latest.discard_time.min(latest.discards * self.work.discard_time / self.work.discards)
    }

    pub(crate) fn rounded(&self) -> Self {
        let [beside, tolerated] = [self.beside, self.tolerated].map(rounded);
        Self { work: self.work.map(rounded), beside, tolerated }
    }
}
