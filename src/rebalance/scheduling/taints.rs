use super::node_info::NodeInfo;
use crate::rebalance::view::Pod;

pub(super) fn admit(host: &NodeInfo, pod: &Pod) -> bool {
    pod.passes(host.node.foreign_taints.iter().chain(&host.hard_taint))
}
