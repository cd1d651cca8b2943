//! `moves.acrossPools: false`. The scheduler knows nothing of pools, so each node outside that a
//! replacement could get has to repel it.

use super::{
    kind::ProblemKind,
    statement::{MOST_REPELLED, Problem, Route},
};
use crate::{
    model::{Code, Refusal},
    rebalance::scheduling::Scheduling,
};

pub(super) fn keep_in_its_pool<'a>(
    mut route: Route<'a>,
    problem: &Problem<'a>,
    scheduling: &Scheduling<'a>,
) -> Result<Route<'a>, Refusal> {
    let Problem { pod, node, .. } = *problem;
    let policy = scheduling.inputs.policy.of_pool(&node.pool);
    if !problem.kind.is_fenced(policy) {
        return Ok(route);
    }
    let rule = policy.rule("moves.acrossPools");
    if route.to.pool != node.pool {
        let is_for_room = !matches!(problem.kind, ProblemKind::AwayFromHome { .. });
        let reason = format!("Only a node of another pool can take it, and {rule} is false.");
        return Err(Refusal::new(if is_for_room { Code::NoRoom } else { Code::Fenced }, reason));
    }
    let outside: Vec<_> = scheduling
        .possible_nodes(pod)
        .filter(|other| other.pool != node.pool)
        .filter(|other| route.repels.iter().all(|it| it.name != other.name))
        .take(MOST_REPELLED + 1)
        .collect();
    // No soft taint keeps a preemption off a node.
    let preempted =
        scheduling.choices_of_a_preemption(pod).into_iter().find(|other| other.pool != node.pool);
    if preempted.is_none() && route.can_also_repel(&outside, scheduling) {
        route.repels.extend(outside);
    } else if let Some(other) = preempted.or(outside.first().copied()) {
        let reason = format!(
            "Its replacement could get a node of pool {}, and {rule} is false.",
            other.pool
        );
        route.waits = Some(Refusal::new(Code::CouldLeavePool, reason));
    }
    Ok(route)
}
