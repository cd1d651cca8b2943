use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{
    model::Cause,
    rebalance::view::{Node, Pod, TopOwner},
};

/// Replicas get the same reports at slightly different times.
const SLACK_SECONDS: i64 = 5;

/// One stretch of time in which one cause hurt one pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Exposure {
    /// As `namespace/name`.
    pub pod: String,
    /// Tells apart the pods of a StatefulSet that had the same name. A UID would not compress.
    pub pod_created: i64,
    pub workload: TopOwner,
    /// What stands between the two, such as a ReplicaSet or a CronJob's Job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub controller: Option<TopOwner>,
    pub node: String,
    pub pool: String,
    pub cause: Cause,
    pub began: i64,
    /// It moves on with each report while the harm lasts.
    pub until: i64,
    /// `None` where the signal cannot tell.
    pub lost_seconds: Option<f64>,
    /// It ended with the pod.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pod_left: bool,
    /// These two come from the incidents, and only an answer has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incident: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub done: Vec<String>,
}

impl Exposure {
    /// No report has gone on with an exposure for longer than this, so it is over.
    pub(crate) const OVER_AFTER: i64 = 25;

    pub(super) fn new(pod: &Pod, node: &Node, cause: Cause, began: i64) -> Self {
        let workload = pod.top_owner();
        Self {
            pod: pod.full_name(),
            pod_created: pod.created,
            controller: pod.direct_owner().filter(|owner| *owner != workload),
            workload,
            node: node.name.clone(),
            pool: node.pool.clone(),
            cause,
            began,
            until: began,
            lost_seconds: None,
            pod_left: false,
            incident: None,
            done: Vec::new(),
        }
    }

    pub(crate) fn span(&self) -> Range<i64> {
        self.began..self.until
    }

    pub(crate) fn seconds(&self) -> i64 {
        self.until.saturating_sub(self.began)
    }

    pub(crate) fn goes_on(&self, now: i64) -> bool {
        !self.pod_left && now.saturating_sub(self.until) < Self::OVER_AFTER
    }

    pub(crate) fn namespace(&self) -> &str {
        self.pod.split_once('/').unwrap_or_default().0
    }

    /// `None` if none of them was measured.
    pub(crate) fn lost_in_all<'a>(all: impl IntoIterator<Item = &'a Self>) -> Option<f64> {
        let lost = all.into_iter().filter_map(|it| it.lost_seconds);
        lost.reduce(|sum, more| sum + more).map(rounded)
    }

    /// Returns by how much its figure has grown.
    pub(super) fn add_loss(&mut self, lost: Option<f64>) -> f64 {
        let before = self.lost_seconds.unwrap_or(0.0);
        lost.map_or(0.0, |lost| *self.lost_seconds.insert(rounded(before + lost)) - before)
    }

    /// What it would lose in `seconds`, at the share that it has lost so far.
    pub(super) fn expected_loss_in(&self, seconds: i64) -> Option<f64> {
        Some(self.lost_seconds? * seconds as f64 / self.seconds().max(1) as f64)
    }

    /// Among the exposures of pods of one name.
    pub(super) fn is_of(&self, pod_created: i64, cause: Cause, node: &str) -> bool {
        self.pod_created == pod_created && self.cause == cause && self.node == node
    }

    /// Both are accounts of the same harm to a pod of the same name.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.is_of(other.pod_created, other.cause, &other.node)
            && self.began <= other.until
            && other.began <= self.until
    }

    /// Takes in another replica's account, and counts no second twice.
    pub(super) fn merge(&mut self, mut other: Self) {
        let covers = |a: &Self, b: &Self| {
            a.began <= b.began + SLACK_SECONDS && (a.until, a.pod_left) >= (b.until, b.pod_left)
        };
        if covers(self, &other) {
            return;
        }
        if covers(&other, self) {
            *self = other;
            return;
        }
        if other.began < self.began {
            std::mem::swap(self, &mut other);
        }
        let new_part = (other.until - self.until) as f64 / other.seconds().max(1) as f64;
        self.add_loss(other.lost_seconds.map(|lost| lost * new_part));
        (self.until, self.pod_left) = (other.until, other.pod_left);
    }
}

/// To hundredths, since further digits are noise that does not compress.
pub(super) fn rounded(seconds: f64) -> f64 {
    (seconds * 100.0).round() / 100.0
}
