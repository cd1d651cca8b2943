//! What speaks against any new action on a breached node. What is in place stays.

use std::collections::BTreeMap;

use crate::{
    model::{Code, Refusal, State},
    rebalance::{plan::Plan, view::Node},
};

const MOST_UNKNOWN_PERCENT: usize = 30;

pub(crate) fn note_unknown_pools(pools: &BTreeMap<&str, Vec<&Node>>, plan: &mut Plan) {
    for (&name, nodes) in pools {
        let nodes: Vec<_> = nodes.iter().copied().filter(|node| node.can_run_an_agent()).collect();
        let is_unknown = |node: &&&Node| !node.fresh || node.state() == State::Unknown;
        let unknown = nodes.iter().filter(is_unknown).count();
        if 100 * unknown > MOST_UNKNOWN_PERCENT * nodes.len() {
            plan.unknown_pools.insert(name.to_owned(), (unknown, nodes.len()));
        }
    }
}

/// `plan` has its wide events and unknown pools.
pub(crate) fn doubt_about(node: &Node, plan: &Plan) -> Option<Refusal> {
    if let Some(scope) = plan.wide_event_around(node) {
        return Some(Refusal::new(Code::WideEvent, format!("There is a wide event in {scope}.")));
    }
    if !node.fresh {
        return Some(Refusal::new(Code::Silent, "No recent report confirms its marks."));
    }
    if let Some((unknown, size)) = plan.unknown_pools.get(&node.pool) {
        let reason = format!("The state of {unknown} of the pool's {size} nodes is unknown.");
        return Some(Refusal::new(Code::PoolUnknown, reason));
    }
    if node.is_recovering() {
        let reason = "The cause is no longer seen, and the node is recovering.";
        return Some(Refusal::new(Code::Probation, reason));
    }
    if !node.ready {
        let reason = "The node is not Ready, so it takes no pod and may never let one go.";
        return Some(Refusal::new(Code::NotReady, reason));
    }
    None
}
