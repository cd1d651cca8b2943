//! A scheduler, written apart from the planner's idea of one.

use fastrand::Rng;

use super::{
    api::Api,
    workloads::{Habit, Workloads, owner},
};
use crate::{
    model::marks::Hardness,
    rebalance::view::{Node, Pod},
};

pub(super) fn takes_pods(node: &Node) -> bool {
    (node.ready && !node.cordoned)
        && node.foreign_taints.iter().all(|taint| taint.effect == "PreferNoSchedule")
}

/// A placeholder gives way to any other pod.
fn neighbours<'a>(api: &'a Api, pod: &'a Pod, node: &'a Node) -> impl Iterator<Item = &'a Pod> {
    let counts = |other: &&Pod| other.stands_for.is_none() || pod.stands_for.is_some();
    api.pods_on(&node.name).filter(|other| other.uid != pod.uid).filter(counts)
}

pub(super) fn has_room(api: &Api, pod: &Pod, node: &Node) -> bool {
    let requested = neighbours(api, pod, node).map(|other| other.requests.get("cpu")).sum::<u64>();
    requested + pod.requests.get("cpu") <= node.allocatable.get("cpu")
}

pub(super) fn fits(api: &Api, pod: &Pod, node: &Node) -> bool {
    let is_loner = !pod.rules.anti_affinity.is_empty();
    (takes_pods(node) && node.taint != Some(Hardness::Hard))
        && pod.rules.node_affinity.as_ref().is_none_or(|nodes| nodes.admits(node))
        && has_room(api, pod, node)
        && !(is_loner && neighbours(api, pod, node).any(|other| owner(other) == owner(pod)))
}

/// With no placeholder preempted.
pub(super) fn fits_as_it_is(api: &Api, pod: &Pod, node: &Node) -> bool {
    let requested = api.pods_on(&node.name).map(|other| other.requests.get("cpu")).sum::<u64>();
    fits(api, pod, node) && requested + pod.requests.get("cpu") <= node.allocatable.get("cpu")
}

/// It preempts only if it must. Then mostly the emptiest node, and one with a soft taint only if no other will do.
pub(super) fn schedule(api: &mut Api, workloads: &mut Workloads, rng: &mut Rng) {
    for pod in api.pods.values().filter(|pod| pod.node.is_none()).cloned().collect::<Vec<_>>() {
        let habit = workloads.habit_of(&pod);
        let workload = workloads.by_name.get_mut(owner(&pod));
        let home = workload.as_ref().and_then(|workload| workload.home.clone());
        let mut load = |node: &Node| match habit {
            Habit::Piles => usize::MAX - api.pods_on(&node.name).count(),
            _ => api.pods_on(&node.name).count() + rng.usize(..3),
        };
        let fitting = api.all_nodes().filter(|node| fits(api, &pod, node));
        let best =
            fitting.min_by_key(|node| (!fits_as_it_is(api, &pod, node), node.taint, load(node)));
        let chosen = match habit {
            Habit::StaysPending if workloads.has_started => None,
            Habit::ComesBack if home.is_some() => home,
            _ => best.map(|node| node.name.clone()),
        };
        if let Some(node) = chosen.filter(|node| api.nodes.contains_key(node)) {
            if let Some(workload) = workload {
                workload.home = Some(node.clone());
            }
            api.edit_pod(&pod.name, |pod| pod.node = Some(node.as_str().into()));
            preempt_placeholders(api, &node);
        }
    }
}

fn preempt_placeholders(api: &mut Api, name: &str) {
    let is_squeezed_out =
        |pod: &&Pod| pod.stands_for.is_some() && !has_room(api, pod, &api.nodes[name].view);
    let squeezed_out = api.pods_on(name).find(is_squeezed_out).map(|pod| pod.name.clone());
    if let Some(placeholder) = squeezed_out {
        api.delete_pod(&placeholder);
        preempt_placeholders(api, name);
    }
}
