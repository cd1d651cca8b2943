use super::census::Host;
use crate::rebalance::Resources;

/// A resource that there is too little of.
pub(super) fn shortage<'a>(requests: &'a Resources, room: &Resources) -> Option<&'a str> {
    requests.iter().find(|(name, amount)| *amount > room.get(name)).map(|(name, _)| name)
}

/// Like the scheduler's default score: the free shares of CPU and memory, added. In millionths.
pub(super) fn emptiness(host: &Host) -> u64 {
    let free = |name| host.room.get(name) as f64 / host.node.allocatable.get(name).max(1) as f64;
    ((free("cpu") + free("memory")) * 1e6) as u64
}
