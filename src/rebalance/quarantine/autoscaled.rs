//! Whether an autoscaler can be counted on to give a pool another node.

use std::time::Duration;

use crate::rebalance::{Inputs, view::Node};

/// Longer than a node takes to come.
const LONGEST_PENDING: Duration = Duration::from_mins(5);

/// `pool` has all of its nodes.
pub(super) fn will_grow(pool: &[&Node], inputs: Inputs) -> bool {
    let Some(name) = pool.first().map(|node| &node.pool) else { return false };
    let (policy, view) = (inputs.policy.of_pool(name), inputs.cluster.view);
    if !policy.makes_room()
        || !policy.moves_pods()
        || policy.max_nodes().is_some_and(|most| pool.len() >= most)
        || inputs.history.has_failed_to_grow(name)
    {
        return false;
    }
    let patience = policy.placeholders.timeout.min(LONGEST_PENDING).as_secs().cast_signed();
    let mut waiting = view.pods.iter().filter(|pod| {
        pod.node.is_none() && pod.stands_for.is_none() && pod.created + patience < view.unix_seconds
    });
    !waiting.any(|pod| pool.iter().any(|node| pod.could_run_on(node)))
}
