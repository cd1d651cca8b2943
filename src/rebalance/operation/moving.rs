//! What an eviction and a surge have in common: each has a pod's replacement made on another node.

use std::time::Duration;

use super::{
    Claim,
    state::{OperationState, Progress, Retry, Round},
};
use crate::{
    model::{Code, Directive, Refusal, marks::Hardness},
    rebalance::{
        Answer, Inputs,
        problem::{self, Problem, ProblemKind, Route},
        scheduling::Scheduling,
        view::{Node, Pod, Workload},
    },
};

pub(crate) const TAINT_TIMEOUT: Duration = Duration::from_secs(30);
/// Longer than a deposed leader may go on, with the timeouts of its calls.
pub(crate) const ANSWER_TIMEOUT: Duration = Duration::from_mins(1);
const LONGEST_BACKOFF: Duration = Duration::from_mins(10);

pub(crate) fn claims(
    Problem { pod, node, kind, .. }: &Problem,
    workload: &Workload,
    route: &Route,
    most_at_once: usize,
    inputs: Inputs,
) -> Vec<Claim> {
    let requests = inputs.cluster.view.catalogue.requests_of_a_replacement(pod);
    let mut claims = vec![
        Claim::Workload {
            owner: workload.owner.to_string(),
            controller_uid: workload.uid.clone(),
            most_at_once,
        },
        Claim::Rate { pool: node.pool.clone(), node: node.name.clone() },
        Claim::Placement { node: route.to.name.clone(), requests },
    ];
    claims.extend(route.repel_names().into_iter().map(|node| Claim::Repel { node }));
    // Should the node recover or give up its slot, the replacement must still not come back.
    if kind.is_of_a_quarantine() {
        claims.push(Claim::Repel { node: node.name.clone() });
    }
    claims
}

/// `of_the_workload` is why its workload cannot have it moved yet.
pub(crate) fn wait<'a>(
    problem: &Problem<'a>,
    route: &Route,
    of_the_workload: Option<Refusal>,
    scheduling: &Scheduling<'a>,
) -> Option<Refusal> {
    let placeholder = scheduling.inputs.cluster.placeholder_for(&problem.pod.uid);
    if placeholder.is_some_and(|placeholder| placeholder.node.is_none()) {
        return Some(Refusal::new(Code::Placeholder, "Its placeholder is not bound."));
    }
    let of_the_landing = || problem::wait_for_a_safe_landing(problem, scheduling);
    of_the_workload.or_else(|| route.waits.clone()).or_else(of_the_landing)
}

/// `None` once each of `repels` has its soft taint.
pub(crate) fn await_taints(
    repels: &[String],
    operation: &OperationState,
    round: &Round,
) -> Option<Progress> {
    if repels.iter().all(|name| round.cluster.node(name).is_some_and(is_repelling)) {
        return None;
    }
    if operation.remaining.is_over() {
        let why = Refusal::new(Code::NoTaint, "Its node was not tainted in time.");
        return Some(Progress::Deferred(why, backoff(round)));
    }
    Some(Progress::Wait(Code::Tainting))
}

/// `None` once the operation's call has taken effect, by its answer or because the cluster `shows_it`.
/// Until then it waits with `code`. `what` is the call, such as `The eviction`.
pub(crate) fn await_the_answer(
    operation: &mut OperationState,
    shows_it: bool,
    code: Code,
    what: &str,
    round: &Round,
) -> Option<Progress> {
    let refusal = match round.answer {
        // As when a game server has just been allocated.
        Some(Answer::Outdated) => outdated(),
        Some(Answer::Denied(why)) if why.code == Code::Unconfirmed => {
            Progress::Cancelled(why.clone())
        }
        Some(Answer::Denied(why)) => Progress::Deferred(why.clone(), backoff(round)),
        Some(Answer::Done) => return None,
        _ if shows_it => return None,
        _ if !operation.remaining.is_over() => return Some(Progress::Wait(code)),
        Some(Answer::Saved(_) | Answer::Unknown(_)) | None => {
            let why = Refusal::new(Code::Unconfirmed, format!("{what} did not take place."));
            return Some(Progress::Cancelled(why));
        }
    };
    // The call has certainly changed nothing.
    operation.replacement = None;
    Some(refusal)
}

pub(crate) fn outdated() -> Progress {
    Progress::Cancelled(Refusal::new(Code::Outdated, "The pod or a node had just changed."))
}

/// A breached node with no taint is a risk that was taken knowingly, and no failure.
pub(crate) fn check_landing(
    node: &Node,
    repels: &[String],
    operation: &OperationState,
    round: &Round,
) -> Result<(), Refusal> {
    let name = &node.name;
    if name == operation.node() && !node.paused {
        return Err(failure(operation, Code::CameBack, &format!("came back to {name}")));
    }
    let has_crossed_a_fence =
        node.pool != operation.pool() && operation.problem.is_fenced(round.policy);
    let flaw = match &operation.problem {
        _ if node.verdict.state.is_breached() && node.taint.is_some() => "is breached",
        _ if has_crossed_a_fence => "is outside its pool",
        // A slow host repels only as a preference.
        _ if repels.contains(name) && !node.paused && !node.is_slow() => "has as many",
        ProblemKind::AwayFromHome { home } if !home.includes(node) => "is outside its pool",
        _ => return Ok(()),
    };
    Err(failure(operation, Code::LandedBadly, &format!("got {name}, which {flaw}")))
}

/// The replacement has its room, so the taints can go.
pub(crate) fn note_binding(operation: &mut OperationState, replacement: &Pod, node: &Node) {
    operation.step.to = Some(node.name.clone());
    if let Some(tracker) = &mut operation.replacement {
        tracker.bound = Some(replacement.uid.clone());
    }
    operation.claims.retain(|it| !matches!(it, Claim::Placement { .. } | Claim::Repel { .. }));
}

pub(crate) fn failure(operation: &OperationState, code: Code, what: &str) -> Refusal {
    Refusal::new(code, format!("The replacement of {} {what}.", operation.pod_name()))
}

fn is_repelling(node: &Node) -> bool {
    let is_asked_to = matches!(node.directive, Some(Directive::Repel { .. }));
    is_asked_to && node.taint == Some(Hardness::Soft)
        || node.is_quarantined_by_hand() && node.has_hard_taint()
}

pub(crate) fn backoff(round: &Round) -> Retry {
    let first = round.policy.moves.cool_down();
    Retry { first, longest: LONGEST_BACKOFF.max(first) }
}
