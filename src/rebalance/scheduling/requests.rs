use super::node_info::NodeInfo;
use crate::rebalance::view::{Catalogue, Pod, Resources};

/// What a pod's replacement asks for: no less than the pod, and no less than its template.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Requests<'a> {
    of_the_pod: &'a Resources,
    /// Only if it asks for more of something, as after the pod was shrunk in place.
    of_its_template: Option<&'a Resources>,
}

impl<'a> Requests<'a> {
    pub(super) fn of(pod: &'a Pod, catalogue: &'a Catalogue) -> Self {
        Self { of_the_pod: &pod.requests, of_its_template: catalogue.larger_template_of(pod) }
    }

    /// A resource that there is too little of.
    pub(super) fn beyond(self, room: &Resources) -> Option<&'a str> {
        self.of_the_pod.beyond(room).or_else(|| self.of_its_template?.beyond(room))
    }
}

/// Like the scheduler's default score: the free shares of CPU and memory, added. In millionths.
pub(super) fn emptiness(host: &NodeInfo) -> u64 {
    let free = |name| host.room.get(name) as f64 / host.node.allocatable.get(name).max(1) as f64;
    ((free("cpu") + free("memory")) * 1e6) as u64
}
