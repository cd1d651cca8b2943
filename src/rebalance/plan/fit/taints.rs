use super::census::Host;
use crate::rebalance::view::Pod;

pub(super) fn admit(host: &Host, pod: &Pod) -> bool {
    pod.passes(host.node.foreign_taints.iter().chain(&host.hard_taint))
}
