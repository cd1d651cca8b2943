//! Finds the pod that a controller makes in place of one that is taken away.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::rebalance::view::{ClusterIndex, Pod, Wanted, Workload, WorkloadPods};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ReplacementTracker {
    /// A move that a version 1 ledger began has only its UID.
    pub controller: Workload,
    /// Of the old pod's template, for a StatefulSet.
    pub revision: Option<String>,
    /// How many pods the controller had, the old one among them.
    pub pods_before: usize,
    /// When the controller's newest pods were made, and their UIDs. Any newer one is a replacement.
    pub newest_created: i64,
    pub newest_uids: BTreeSet<String>,
    /// The replacement's UID, once it is bound.
    pub bound: Option<String>,
    /// The replacement comes of a new template, and so has another controller.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_rollout: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_ready_seconds: Option<u64>,
}

impl ReplacementTracker {
    /// Call it before `pod` is taken away.
    pub(crate) fn start(pod: &Pod, controller: &Workload, cluster: &ClusterIndex) -> Self {
        let pods = cluster.pods_of(&controller.uid);
        let newest_created = pods.iter().map(|pod| pod.created).max().unwrap_or_default();
        let newest = pods.iter().filter(|pod| pod.created == newest_created);
        Self {
            controller: controller.clone(),
            revision: pod.revision().map(str::to_owned),
            pods_before: pods.iter().filter(|pod| !pod.is_leaving()).count(),
            newest_created,
            newest_uids: newest.map(|pod| pod.uid.clone()).collect(),
            bound: None,
            by_rollout: false,
            min_ready_seconds: cluster
                .view
                .catalogue
                .controller(controller)
                .and_then(|it| it.min_ready_seconds),
        }
    }

    pub(crate) fn find_pod<'a>(
        &self,
        uid: &str,
        cluster: &ClusterIndex<'a>,
    ) -> Option<&'a Arc<Pod>> {
        cluster.pods_of(&self.controller.uid).into_iter().find(|pod| pod.uid == uid)
    }

    /// A scale-up makes new pods too. Of several, one that came back to `old_node` counts first.
    pub(crate) fn replacement<'a>(
        &self,
        old_node: &str,
        cluster: &ClusterIndex<'a>,
    ) -> Option<&'a Arc<Pod>> {
        let mut pods = self.candidates(cluster);
        pods.retain(|pod| !pod.is_leaving());
        if let Some(bound) = pods.iter().find(|pod| Some(&pod.uid) == self.bound.as_ref()) {
            return Some(bound);
        }
        // One that the kubelet rejects is gone at once, and then its successor counts.
        pods.retain(|pod| {
            self.by_rollout
                || pod.created >= self.newest_created && !self.newest_uids.contains(&pod.uid)
        });
        pods.into_iter()
            .min_by_key(|pod| (!pod.is_on(old_node), pod.node.is_none(), pod.created, &pod.uid))
    }

    fn candidates<'a>(&self, cluster: &ClusterIndex<'a>) -> Vec<&'a Arc<Pod>> {
        if !self.by_rollout {
            return cluster.pods_of(&self.controller.uid);
        }
        let all = cluster.workload_named(&self.controller.owner).into_iter().flat_map(|it| &it.all);
        all.copied().filter(|pod| pod.workload() != Some(&self.controller)).collect()
    }

    /// The controller has been scaled down or deleted, and makes no replacement.
    pub(crate) fn wants_no_replacement(&self, old_uid: &str, cluster: &ClusterIndex) -> bool {
        let pods = cluster.pods_of(&self.controller.uid);
        let staying = pods.iter().filter(|pod| !pod.is_leaving() && pod.uid != old_uid).count();
        match cluster.view.catalogue.wanted_by(&self.controller) {
            Wanted::Replicas(wanted) => wanted < self.pods_before && staying >= wanted,
            Wanted::Unknown => false,
        }
    }

    /// The workload has a new template, which may be what keeps a replacement from being made or from starting.
    pub(crate) fn is_rolling_out(&self, replacement: Option<&Pod>, cluster: &ClusterIndex) -> bool {
        let workload = cluster.workload(&self.controller.uid);
        let is_revised =
            |pod: &Pod| self.revision.is_some() && self.revision.as_deref() != pod.revision();
        workload.is_some_and(WorkloadPods::has_several_controllers)
            || cluster.view.catalogue.controllers_beside(&self.controller).next().is_some()
            || replacement.is_some_and(is_revised)
    }
}
