//! Where the pod of a problem would be better off.

use super::{
    away_from_home, fence,
    kind::ProblemKind,
    laxer_pool, offender, piled_up,
    statement::{Problem, Route},
};
use crate::{
    model::{Code, Refusal},
    rebalance::{scheduling::Scheduling, view::Node},
};

pub(crate) fn route<'a>(
    problem: &Problem<'a>,
    scheduling: &Scheduling<'a>,
) -> Result<Route<'a>, Refusal> {
    let Problem { pod, node, .. } = *problem;
    let route = match &problem.kind {
        ProblemKind::BadHost { .. } | ProblemKind::Drain | ProblemKind::Migration => {
            Route::new(scheduling.find(pod, &node.pool)?, Vec::new())
        }
        ProblemKind::Offender { uses } => offender::route(pod, node, uses, scheduling)?,
        ProblemKind::DiskVictim => Route::new(scheduling.find(pod, &node.pool)?, vec![node]),
        ProblemKind::PiledUp => piled_up::route(pod, node, scheduling)?,
        ProblemKind::AwayFromHome { home } => away_from_home::route(pod, node, home, scheduling)?,
        ProblemKind::Victim { .. } | ProblemKind::LastingFault { .. } => {
            return Err(Refusal::new(Code::CannotAim, "No move solves this."));
        }
    };
    let route = fence::keep_in_its_pool(route, problem, scheduling)?;
    let route = laxer_pool::keep_off_its_stolen_nodes(route, problem, scheduling);
    Ok(keep_off_slow_hosts(route, problem, scheduling))
}

/// Only a preference: where they cannot repel, the pod is moved all the same.
fn keep_off_slow_hosts<'a>(
    mut route: Route<'a>,
    problem: &Problem<'a>,
    scheduling: &Scheduling<'a>,
) -> Route<'a> {
    // `migrate` cannot write directives.
    if route.to.is_slow() || problem.kind == ProblemKind::Migration {
        return route;
    }
    let mut slow = scheduling.slow_nodes_for(problem.pod);
    slow.retain(|node| route.repels.iter().all(|it| it.name != node.name));
    if route.can_also_repel(&slow, scheduling) {
        route.repels.extend(slow);
    }
    route
}

/// The scheduler knows nothing of a breach that has no taint, as on a paused node. A pod on a bad
/// host takes that risk, unless the other node is clearly worse.
pub(crate) fn wait_for_a_safe_landing<'a>(
    problem: &Problem<'a>,
    scheduling: &Scheduling<'a>,
) -> Option<Refusal> {
    if let Some(why) = scheduling.wait_for_a_trap(problem.pod, problem.node) {
        return Some(why);
    }
    let is_too_bad = |other: &Node| match problem.kind {
        ProblemKind::BadHost { .. } | ProblemKind::Drain => {
            !problem.node.is_bad_host()
                || other.is_bad_host() && other.is_clearly_worse_than(problem.node)
        }
        ProblemKind::Offender { .. }
        | ProblemKind::DiskVictim
        | ProblemKind::Victim { .. }
        | ProblemKind::LastingFault { .. }
        | ProblemKind::PiledUp
        | ProblemKind::AwayFromHome { .. }
        | ProblemKind::Migration => true,
    };
    let other = scheduling.untainted_breached_node_for(problem.pod, is_too_bad)?;
    let why = if other.paused { "is paused" } else { "has no taint" };
    let reason = format!("Its replacement might get {}, which is breached and {why}.", other.name);
    Some(Refusal::new(Code::CouldLandBadly, reason))
}
