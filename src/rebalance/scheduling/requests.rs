use super::node_info::NodeInfo;
use crate::rebalance::view::Pod;

/// A resource that there is too little of. The pod's own placeholder will give way to it.
pub(super) fn shortage<'a>(pod: &'a Pod, host: &NodeInfo) -> Option<&'a str> {
    pod.requests.beyond(&host.room).filter(|_| !host.holds_room_for(pod))
}

/// Like the scheduler's default score: the free shares of CPU and memory, added. In millionths.
pub(super) fn emptiness(host: &NodeInfo) -> u64 {
    let free = |name| host.room.get(name) as f64 / host.node.allocatable.get(name).max(1) as f64;
    ((free("cpu") + free("memory")) * 1e6) as u64
}
