use crate::rebalance::view::{Node, Pod};

/// By its node selector and its required node affinity.
pub(crate) fn selects(pod: &Pod, node: &Node) -> bool {
    pod.rules.node_selector.matches(&node.labels)
        && pod.rules.node_affinity.as_ref().is_none_or(|affinity| affinity.admits(node))
}
