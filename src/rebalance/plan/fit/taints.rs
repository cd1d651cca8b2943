use super::census::Host;
use crate::rebalance::view::Pod;

pub(super) fn admit(host: &Host, pod: &Pod) -> bool {
    let mut taints = host.node.foreign_taints.iter().chain(&host.hard_taint);
    taints.all(|taint| !taint.is_hard() || pod.tolerates(taint))
}
