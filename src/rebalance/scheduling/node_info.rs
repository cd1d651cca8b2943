use crate::rebalance::view::{Node, Pod, Resources, Taint};

/// A node with the pods that are on it.
pub(super) struct NodeInfo<'a> {
    /// Its place in the snapshot.
    pub at: usize,
    pub node: &'a Node,
    pub room: Resources,
    /// Ours, which it has or is about to get.
    pub hard_taint: Option<Taint>,
    /// The places of a group of pods, and of a member in it.
    pub placed: Vec<(u32, u32)>,
    /// The UIDs of the pods whose placeholders are bound here.
    pub held_for: Vec<&'a str>,
}

impl NodeInfo<'_> {
    pub(super) fn holds_room_for(&self, pod: &Pod) -> bool {
        self.held_for.iter().any(|uid| *uid == pod.uid)
    }
}
