//! A `LeaderWorkerSet` restarts a whole group of pods when one of them goes, so a group is its replica.

use std::collections::BTreeMap;

use crate::{
    model::{Code, Refusal},
    rebalance::view::{ClusterIndex, Pod, WorkloadPods},
};

const GROUP_LABEL: &str = "leaderworkerset.sigs.k8s.io/group-index";

pub(super) struct Groups<'a> {
    own: Vec<&'a Pod>,
    others: Vec<Vec<&'a Pod>>,
}

impl<'a> Groups<'a> {
    /// `None` for a pod that is a replica by itself.
    pub(super) fn of(pod: &Pod, siblings: &WorkloadPods<'a>) -> Option<Self> {
        let own = pod.labels.get(GROUP_LABEL)?;
        let mut groups = BTreeMap::<_, Vec<&Pod>>::new();
        for &sibling in &siblings.all {
            groups.entry(sibling.labels.get(GROUP_LABEL)).or_default().push(sibling);
        }
        let own = groups.extract_if(.., |index, _| *index == Some(own)).next()?.1;
        Some(Self { own, others: groups.into_values().collect() })
    }

    pub(super) fn count(&self) -> usize {
        1 + self.others.len()
    }

    pub(super) fn is_the_last_ready(&self) -> bool {
        let is_ready = |group: &Vec<&Pod>| {
            group.len() >= self.own.len() && group.iter().all(|pod| pod.ready && !pod.is_leaving())
        };
        is_ready(&self.own) && !self.others.iter().any(is_ready)
    }

    /// The others of its group get their own room back, but only where their node takes pods.
    pub(super) fn check_the_rest(&self, pod: &Pod, cluster: &ClusterIndex) -> Result<(), Refusal> {
        let is_displaced = |other: &&&Pod| {
            other.name != pod.name
                && cluster
                    .node_of(other)
                    .is_some_and(|it| it.cordoned || it.is_bad_host() || it.has_hard_taint())
        };
        let Some(other) = self.own.iter().find(is_displaced) else { return Ok(()) };
        let reason = format!(
            "Its whole group would restart, and partywall cannot evaluate room for {} as well.",
            other.full_name()
        );
        Err(Refusal::new(Code::Unevaluated, reason))
    }
}
