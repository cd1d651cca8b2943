//! A noisy pod is noisy anywhere. The scheduler goes by its request, so moving it helps only if
//! every node that it might get has room for what it really uses.

use super::{
    kind::ProblemKind,
    statement::{Problem, Route},
};
use crate::{
    model::{Cause, Code, Directive, Refusal, State},
    rebalance::{
        Inputs,
        plan::Plan,
        quarantine::doubt_about,
        scheduling::Scheduling,
        view::{Node, Offender, Pod, Resources, worst_first},
    },
};

const REASON: &str = "It stalls its neighbours, and every other node that it might get has room \
                      for what it uses.";

/// The worst first.
pub(super) fn noisy_nodes(inputs: Inputs<'_>) -> Vec<&Node> {
    let mut nodes: Vec<_> = (inputs.cluster.view.nodes.iter())
        .filter(|node| node.cause() == Some(Cause::NoisyPod) && !node.paused)
        .filter(|node| !node.is_drained_by_hand())
        .collect();
    nodes.sort_by(|a, b| worst_first(a, b));
    nodes
}

pub(crate) fn find<'a>(inputs: Inputs<'a>, plan: &Plan) -> Vec<Problem<'a>> {
    let mut problems = Vec::new();
    for node in noisy_nodes(inputs) {
        for Offender { uid, uses } in offenders_on(node) {
            let is_it = |pod: &Pod| !uid.is_empty() && pod.cgroup_uid() == uid && !pod.is_leaving();
            if let Some(&pod) = inputs.cluster.pods_on(node).iter().find(|pod| is_it(pod)) {
                problems.push(Problem {
                    pod,
                    node,
                    kind: ProblemKind::Offender { uses: rounded_up(&uses) },
                    reason: REASON.to_owned(),
                    blocked_by: blocked_by(pod, Cause::NoisyPod, node, inputs, plan),
                });
            }
        }
    }
    problems
}

fn offenders_on(node: &Node) -> Vec<Offender> {
    match (&node.evidence, node.breach()) {
        (Some(evidence), _) => evidence.offenders.clone(),
        (None, Some(episode)) if node.verdict.state == State::Breached => {
            vec![Offender { uid: episode.subject.clone(), uses: Resources::default() }]
        }
        (None, _) => Vec::new(),
    }
}

/// `role` tells an offender from a victim.
pub(super) fn blocked_by(
    pod: &Pod,
    role: Cause,
    node: &Node,
    inputs: Inputs,
    plan: &Plan,
) -> Option<Refusal> {
    match plan.directives.get(&node.name) {
        Some(Directive::Withhold) => {
            return Some(Refusal::new(
                Code::LastNode,
                "It is on the last usable node of its pool.",
            ));
        }
        Some(Directive::Unknown) => {
            let reason = "Its node's directive is of a later release.";
            return Some(Refusal::new(Code::UnknownDirective, reason));
        }
        Some(Directive::Quarantine { .. } | Directive::Repel { .. }) | None => {}
    }
    let history = inputs.history;
    if history.moved_as.get(&pod.uid) == Some(&role) {
        let reason =
            "It replaces a pod that was moved for the same reason, so moving has not helped.";
        return Some(Refusal::new(Code::MovedBefore, reason));
    }
    let from_history = || history.unwritable.get(&node.name).or(history.halted.get(&node.pool));
    doubt_about(node, plan).or_else(|| from_history().cloned())
}

pub(super) fn route<'a>(
    pod: &'a Pod,
    from: &'a Node,
    uses: &Resources,
    scheduling: &Scheduling<'a>,
) -> Result<Route<'a>, Refusal> {
    if uses.iter().next().is_none() {
        let reason = "No figure for CPU or memory says what room it needs.";
        return Err(Refusal::new(Code::UseUnknown, reason));
    }
    if uses.beyond(&pod.requests).is_none() {
        return Err(Refusal::new(Code::WithinRequest, "It uses no more than it requests."));
    }
    let to = scheduling.find(pod, &from.pool)?;
    for (node, room) in scheduling.feasible_nodes(pod) {
        for (resource, used) in uses.iter() {
            if used > spare(node, room, resource) {
                let reason =
                    format!("It might get {}, which lacks the {resource} that it uses.", node.name);
                return Err(Refusal::new(Code::NoRoomForUse, reason));
            }
        }
    }
    Ok(Route::new(to, vec![from]))
}

/// CPU that nobody has requested may still be in use.
fn spare(node: &Node, room: &Resources, resource: &str) -> u64 {
    let unrequested = room.get(resource);
    match node.evidence.as_ref().and_then(|evidence| evidence.cpu_busy_ratio) {
        Some(busy) if resource == "cpu" => {
            unrequested.min(((1.0 - busy) * node.allocatable.get("cpu") as f64) as u64)
        }
        _ => unrequested,
    }
}

/// So that the plan does not change with every report.
fn rounded_up(uses: &Resources) -> Resources {
    let step = |resource| if resource == "cpu" { 100 } else { 64 << 20 };
    uses.iter()
        .map(|(name, used)| (name, used.div_ceil(step(name)).saturating_mul(step(name))))
        .collect()
}
