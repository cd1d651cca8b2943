//! The pods of quarantined nodes, in the order in which they should leave.

use std::{cmp::Reverse, sync::Arc};

use super::{kind::ProblemKind, statement::Problem};
use crate::{
    model::{Code, Directive, Refusal},
    rebalance::{
        Inputs,
        plan::Plan,
        quarantine::doubt_about,
        view::{Catalogue, MoveMark, Node, Pod, worst_first},
    },
};

/// Why a pod goes before others. Declared most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Asked,
    /// With the thousandths of the time for which it waits.
    Stalled(Reverse<u32>),
    Ordinary,
    /// If it leads, all other moves wait for the next leader.
    OwnAggregator,
}

/// Among equals the worst node goes first, and its large pods, which are the hardest to place. A
/// pod with an affinity comes after those that it may want to follow.
pub(crate) fn find<'a>(inputs: Inputs<'a>, plan: &Plan) -> Vec<Problem<'a>> {
    let nodes = inputs.cluster.view.nodes.iter();
    let is_to_be_emptied =
        |node: &&Node| plan.quarantines(node) || needs_another_node_first(node, inputs, plan);
    let mut nodes: Vec<_> =
        nodes.filter(is_to_be_emptied).filter(|node| !node.is_drained_by_hand()).collect();
    nodes.sort_by(|a, b| worst_first(a, b));
    let mut problems = Vec::new();
    for (rank, node) in nodes.into_iter().enumerate() {
        for (urgency, mut problem) in ranked_on(node, inputs, plan) {
            if !plan.quarantines(node) {
                let reason = "Its pool has no other usable node, so it stays until one has come.";
                problem.blocked_by.get_or_insert(Refusal::new(Code::LastNode, reason));
            }
            let pod = problem.pod;
            let follows_others = !pod.rules.affinity.is_empty();
            let size = Reverse(pod.size());
            problems.push(((urgency, follows_others, rank, size), problem));
        }
    }
    problems.sort_by_key(|(order, _)| *order);
    problems.into_iter().map(|(_, problem)| problem).collect()
}

/// A pool's last node is never quarantined, but an autoscaler can be asked for a second.
fn needs_another_node_first(node: &Node, inputs: Inputs, plan: &Plan) -> bool {
    if !node.is_bad_host() || node.paused || !inputs.policy.of_pool(&node.pool).makes_room() {
        return false;
    }
    let has_a_placeholder = |pod: &&Arc<Pod>| inputs.cluster.placeholder_for(&pod.uid).is_some();
    // The new node has come, and has no verdict yet.
    let awaits_a_verdict = plan.unknown_pools.contains_key(&node.pool)
        && inputs.cluster.pods_on(node).iter().any(has_a_placeholder);
    awaits_a_verdict || plan.directives.get(&node.name) == Some(&Directive::Withhold)
}

/// Those that the node would have if it were quarantined.
pub(crate) fn on<'a>(node: &'a Node, inputs: Inputs<'a>, plan: &Plan) -> Vec<Problem<'a>> {
    ranked_on(node, inputs, plan).into_iter().map(|(_, problem)| problem).collect()
}

fn ranked_on<'a>(node: &'a Node, inputs: Inputs<'a>, plan: &Plan) -> Vec<(Urgency, Problem<'a>)> {
    let Some(cause) = node.cause() else { return Vec::new() };
    let halt = || inputs.history.halted.get(&node.pool).cloned();
    let blocked_by = doubt_about(node, plan).or_else(halt);
    let healthy = node.labelled_as_healthy();
    let pods =
        inputs.cluster.pods_on(node).iter().filter(|pod| !pod.is_leaving() && !pod.is_headroom);
    pods.map(|&pod| {
        let (urgency, why_first) = urgency(pod, node, &healthy, &inputs.cluster.view.catalogue);
        let problem = Problem {
            pod,
            node,
            kind: ProblemKind::BadHost { cause },
            reason: format!("Its node is quarantined for {cause}.{why_first}"),
            blocked_by: blocked_by.clone(),
        };
        (urgency, problem)
    })
    .collect()
}

/// `healthy` is the node with the labels that it had before the breach.
fn urgency(
    pod: &Pod,
    node: &Node,
    healthy: &Node,
    catalogue: &Catalogue,
) -> (Urgency, &'static str) {
    if catalogue.has_move_mark(pod, MoveMark::First) {
        return (Urgency::Asked, " It is marked to move first.");
    }
    if pod.is_an_aggregator() {
        return (Urgency::OwnAggregator, "");
    }
    // Kubernetes checks a node affinity only when it schedules the pod.
    if !pod.selects(node) && pod.selects(healthy) {
        return (Urgency::Asked, " It requires a node that is not breached.");
    }
    let victims = node.evidence.iter().flat_map(|evidence| &evidence.victims);
    let stalls = victims.filter(|victim| victim.uid == pod.cgroup_uid());
    match stalls.map(|victim| (victim.stall_ratio * 1e3) as u32).max() {
        Some(stall) => (Urgency::Stalled(Reverse(stall)), " It is stalled there."),
        None => (Urgency::Ordinary, ""),
    }
}
