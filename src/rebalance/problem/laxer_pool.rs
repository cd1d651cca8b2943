//! A node that is `ok` by its own pool's threshold may be as bad as the one that a pod leaves.

use super::statement::{MOST_REPELLED, Problem, Route};
use crate::{
    model::{Code, Refusal},
    rebalance::scheduling::Scheduling,
};

pub(super) fn keep_off_its_stolen_nodes<'a>(
    mut route: Route<'a>,
    problem: &Problem<'a>,
    scheduling: &Scheduling<'a>,
) -> Route<'a> {
    let Problem { pod, node, .. } = *problem;
    // To find the feasible nodes takes a look at each.
    if route.waits.is_some() || !scheduling.has_a_laxer_pool_than(&node.pool) {
        return route;
    }
    let stolen: Vec<_> = scheduling
        .possible_nodes(pod)
        .filter(|other| scheduling.is_too_stolen_for(&node.pool, other))
        .filter(|other| route.repels.iter().chain([&route.to]).all(|it| it.name != other.name))
        .take(MOST_REPELLED + 1)
        .collect();
    if route.can_also_repel(&stolen, scheduling) {
        route.repels.extend(stolen);
    } else if let Some(other) = stolen.first()
        && !node.is_bad_host()
    {
        // A pod on a bad host has little to lose, and takes the risk.
        let rule = scheduling.inputs.policy.of_pool(&node.pool).rule("cpu.stealThreshold");
        let reason =
            format!("Its replacement might get {}, whose steal is over {rule}.", other.name);
        route.waits = Some(Refusal::new(Code::CouldLandBadly, reason));
    }
    route
}
