//! Hosts that stay bad, or keep relapsing.

use crate::{
    config::Policy,
    model::{Cause, Platform, Refusal, State},
    rebalance::{
        inputs::Inputs,
        plan::Plan,
        quarantine::doubt_about,
        view::{Node, worst_first},
    },
};

#[derive(Clone, Debug)]
pub(crate) struct HostProblem<'a> {
    pub node: &'a Node,
    pub cause: Cause,
    /// Why nothing new may be done about it for now.
    pub blocked_by: Option<Refusal>,
}

/// Elsewhere it is not known what still runs on a node.
pub(crate) fn may_be_replaced(node: &Node, policy: &Policy) -> bool {
    node.platform == Platform::Kubernetes
        && policy.of_pool(&node.pool).remedies.replace_node.is_some()
}

/// The worst comes first.
pub(crate) fn find<'a>(inputs: Inputs<'a>, plan: &Plan) -> Vec<HostProblem<'a>> {
    let quarantined = inputs.cluster.view.nodes.iter().filter(|node| plan.quarantines(node));
    let mut problems: Vec<_> = quarantined.filter_map(|node| on(node, inputs, plan)).collect();
    problems.sort_by(|a, b| worst_first(a.node, b.node));
    problems
}

/// The one that the node would have if it were quarantined.
pub(crate) fn on<'a>(node: &'a Node, inputs: Inputs, plan: &Plan) -> Option<HostProblem<'a>> {
    let episode =
        node.breach().filter(|it| it.cause.is_host() && may_be_replaced(node, inputs.policy))?;
    let has_recovered = node.verdict.state == State::Probation && !episode.is_chronic();
    // A wide event would hit the successor too.
    if has_recovered || plan.wide_event_around(node).is_some() {
        return None;
    }
    Some(HostProblem { node, cause: episode.cause, blocked_by: doubt_about(node, plan) })
}
