//! A scheduler, written apart from the planner's idea of one.

use fastrand::Rng;

use super::{
    api::Api,
    workloads::{Habit, Workloads, owner},
};
use crate::{
    model::Hardness,
    rebalance::view::{Node, Pod},
};

pub(super) fn takes_pods(node: &Node) -> bool {
    (node.ready && !node.cordoned)
        && node.foreign_taints.iter().all(|taint| taint.effect == "PreferNoSchedule")
}

pub(super) fn fits(api: &Api, pod: &Pod, node: &Node) -> bool {
    let others = || api.pods_on(&node.name).filter(|other| other.uid != pod.uid);
    let requested = || others().map(|other| other.requests.get("cpu")).sum::<u64>();
    let is_loner = !pod.rules.anti_affinity.is_empty();
    (takes_pods(node) && node.taint != Some(Hardness::Hard))
        && requested() + pod.requests.get("cpu") <= node.allocatable.get("cpu")
        && !(is_loner && others().any(|other| owner(other) == owner(pod)))
}

/// Mostly the emptiest node, and one with a soft taint only if no other will do.
pub(super) fn schedule(api: &mut Api, workloads: &mut Workloads, rng: &mut Rng) {
    for pod in api.pods.values().filter(|pod| pod.node.is_none()).cloned().collect::<Vec<_>>() {
        let workload = workloads.by_name.get_mut(owner(&pod)).unwrap();
        let mut load = |node: &Node| match workload.habit {
            Habit::Piles => usize::MAX - api.pods_on(&node.name).count(),
            _ => api.pods_on(&node.name).count() + rng.usize(..3),
        };
        let fitting = api.all_nodes().filter(|node| fits(api, &pod, node));
        let best = fitting.min_by_key(|node| (node.taint, load(node)));
        let chosen = match workload.habit {
            Habit::StaysPending if workloads.has_started => None,
            Habit::ComesBack if workload.home.is_some() => workload.home.clone(),
            _ => best.map(|node| node.name.clone()),
        };
        if let Some(node) = chosen.filter(|node| api.nodes.contains_key(node)) {
            workload.home = Some(node.clone());
            api.edit_pod(&pod.name, |pod| pod.node = Some(node.into()));
        }
    }
}
