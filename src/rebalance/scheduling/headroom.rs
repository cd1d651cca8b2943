//! Pause pods of a low priority hold spare room, which the scheduler frees for any pod that needs it.

use super::{node_info::NodeInfo, simulation::Scheduling};
use crate::rebalance::view::{Node, Pod};

impl<'a> Scheduling<'a> {
    /// The scheduler preempts only for a pod that fits on no node, healthy or not.
    /// It then pays no heed to a soft taint, so none of its choices may be a bad host.
    pub(super) fn find_by_preemption(&self, pod: &'a Pod, pool: &str) -> Option<&'a Node> {
        let home = self.snapshot.host(pod.node.as_deref()?)?;
        if home.hard_taint.is_none() && !home.node.cordoned {
            return None;
        }
        let mut choices = self.choices_of_a_preemption(pod);
        if choices.iter().any(|node| node.is_bad_host()) {
            return None;
        }
        choices.retain(|node| self.is_destination(node) && !self.is_too_stolen_for(pool, node));
        choices.into_iter().min_by_key(|node| node.pool != pool)
    }

    /// Empty for a pod that fits somewhere as it is.
    pub(crate) fn choices_of_a_preemption(&self, pod: &'a Pod) -> Vec<&'a Node> {
        let hosts = self.with_headroom.iter().map(|at| &self.snapshot.hosts[*at]);
        let is_open = |host: &&NodeInfo| host.node.takes_pods() && !pod.is_on(&host.node.name);
        let mut hosts = hosts.filter(is_open).filter(|it| it.room_for(pod).is_some()).peekable();
        let Some(filters) = hosts.peek().and_then(|_| self.filters(pod).ok()) else {
            return Vec::new();
        };
        if self.feasible_nodes(pod).any(|(node, _)| !self.is_about_to_close(node)) {
            return Vec::new();
        }
        let filters = filters.preempting();
        let fitting = hosts.filter(|host| filters.misfit(&self.snapshot, host).is_none());
        fitting.map(|host| host.node).collect()
    }

    fn is_about_to_close(&self, node: &Node) -> bool {
        self.snapshot.host(&node.name).is_some_and(|host| host.hard_taint.is_some())
    }
}
