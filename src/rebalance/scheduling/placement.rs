//! The scheduler knows nothing of the room that we keep for a replacement, and may give it to
//! another. So two moves overlap only if each would still fit wherever the other lands.

use std::collections::BTreeSet;

use super::{filters::Misfit, node_info::NodeInfo, simulation::Scheduling};
use crate::{
    model::{Code, Refusal},
    rebalance::{
        move_history::ExpectedPod,
        view::{Node, Pod, Resources},
    },
};

impl<'a> Scheduling<'a> {
    pub(crate) fn check_placement(&self, pod: &'a Pod, to: &str) -> Result<(), Refusal> {
        let Some(to) = self.snapshot.host(to) else { return Ok(()) };
        let contested =
            || Refusal::new(Code::EarlierMove, "Another replacement could take its room.");
        let filters = self.filters(pod)?;
        let requests = &self.snapshot.catalogue.requests_of_a_replacement(pod);
        // Replacements that could meet this one, and the nodes on which they could.
        let (mut rivals, mut nodes) = (Vec::new(), vec![to]);
        for &(expected, at) in &self.kept {
            let kept = &self.snapshot.hosts[at];
            let misfit = filters.misfit(&self.snapshot, kept);
            let could_take_its_room = !misfit.is_some_and(Misfit::is_lasting)
                && self.had_room_for(requests, kept)
                && self.had_room_for(&expected.requests, kept);
            if could_take_its_room && misfit.is_some() {
                return Err(contested());
            }
            if could_take_its_room {
                nodes.push(kept);
            }
            if could_take_its_room || self.could_land_on(expected, to) {
                rivals.push((expected, at));
            }
        }
        for node in nodes {
            // Room for a placeholder's pod, and for those that are expected here, is taken off already.
            let mut needed = Resources::default();
            if !node.holds_room_for(pod) {
                needed.add(requests);
            }
            for (rival, _) in rivals.iter().filter(|(_, at)| *at != node.at) {
                needed.add(&rival.requests);
            }
            if needed.beyond(node.room_for(pod).unwrap_or(&node.room)).is_some() {
                return Err(contested());
            }
        }
        Ok(())
    }

    /// The feasible nodes, and those that would be if the replacements expected there went elsewhere.
    pub(crate) fn possible_nodes(&self, pod: &'a Pod) -> impl Iterator<Item = &'a Node> {
        let filters = self.filters(pod).ok();
        let requests = self.snapshot.catalogue.requests_of_a_replacement(pod);
        let could_be_freed = move |host: &&NodeInfo<'a>| {
            let misfit = filters.as_ref().and_then(|all| all.misfit(&self.snapshot, host));
            misfit.is_some_and(|it| !it.is_lasting())
                && self.had_room_for(&requests, host)
                && !pod.is_on(&host.node.name)
        };
        let kept: BTreeSet<_> = self.kept.iter().map(|(_, at)| *at).collect();
        let freed = kept.into_iter().map(|at| &self.snapshot.hosts[at]).filter(could_be_freed);
        self.feasible_nodes(pod).map(|(node, _)| node).chain(freed.map(|host| host.node))
    }

    fn could_land_on(&self, expected: &ExpectedPod, host: &NodeInfo) -> bool {
        let is_admitted = |like: &Pod| like.selects(host.node) && host.admits(like);
        expected.like.as_deref().is_none_or(is_admitted)
            && self.had_room_for(&expected.requests, host)
    }

    fn had_room_for(&self, requests: &Resources, host: &NodeInfo) -> bool {
        requests.beyond(self.room_before_keeping.get(&host.at).unwrap_or(&host.room)).is_none()
    }
}
