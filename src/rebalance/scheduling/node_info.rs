use crate::rebalance::view::{Node, Pod, Resources, Taint};

/// A node with the pods that are on it.
pub(super) struct NodeInfo<'a> {
    /// Its place in the snapshot.
    pub at: usize,
    pub node: &'a Node,
    pub room: Resources,
    /// The same without its pause pods, and the highest priority among those. `None` if it has none.
    pub headroom: Option<(Resources, i32)>,
    /// Ours, which it has or is about to get.
    pub hard_taint: Option<Taint>,
    /// The places of a group of pods, and of a member in it.
    pub placed: Vec<(u32, u32)>,
    /// The UIDs of the pods whose placeholders are bound here.
    pub held_for: Vec<&'a str>,
}

impl NodeInfo<'_> {
    pub(super) fn take(&mut self, requests: &Resources) {
        self.room.subtract(requests);
        self.headroom.iter_mut().for_each(|(room, _)| room.subtract(requests));
    }

    pub(super) fn add_headroom(&mut self, pod: &Pod) {
        let (_, priority) = self.headroom.get_or_insert_with(|| (self.room.clone(), pod.priority));
        *priority = pod.priority.max(*priority);
        self.room.subtract(&pod.requests);
    }

    /// Once the pod has preempted the pause pods. `None` if it cannot, or there are none.
    pub(super) fn room_for(&self, pod: &Pod) -> Option<&Resources> {
        let (room, priority) = self.headroom.as_ref()?;
        (pod.priority > *priority && !pod.never_preempts).then_some(room)
    }

    pub(super) fn admits(&self, pod: &Pod) -> bool {
        pod.passes(self.node.foreign_taints.iter().chain(&self.hard_taint))
    }

    pub(super) fn holds_room_for(&self, pod: &Pod) -> bool {
        self.held_for.iter().any(|uid| *uid == pod.uid)
    }
}
