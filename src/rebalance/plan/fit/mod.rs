//! Whether a replacement would be scheduled. Each file is one of the scheduler's filters.

mod labels;
mod requests;
mod taints;

use std::collections::BTreeMap;

pub(super) use taints::tolerates;

use super::Refusal;
use crate::rebalance::{
    Resources,
    view::{Node, Pod},
};

pub(super) const NO_ROOM: &str = "no-room";

/// The healthy nodes, with the room that earlier moves have left on each.
pub(super) struct Destinations<'a> {
    rooms: Vec<(&'a Node, Resources)>,
    /// Pods with a required anti-affinity, on any node.
    repelling: Vec<(&'a Pod, &'a Node)>,
}

/// Why one node will not do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Misfit<'a> {
    Short(&'a str),
    Selector,
    Taint,
    Repelled,
}

impl<'a> Destinations<'a> {
    pub(super) fn new(
        nodes: &[&'a Node],
        pods: &BTreeMap<&str, Vec<&'a Pod>>,
        is_healthy: impl Fn(&Node) -> bool,
    ) -> Self {
        let mut all = Self { rooms: Vec::new(), repelling: Vec::new() };
        for &node in nodes {
            let pods = pods.get(node.name.as_str()).map_or(&[][..], Vec::as_slice);
            let repelling = pods.iter().filter(|pod| !pod.repulsions.is_empty());
            all.repelling.extend(repelling.map(|&pod| (pod, node)));
            if is_healthy(node) {
                let mut room = node.allocatable.clone();
                pods.iter().for_each(|pod| room.subtract(&pod.requests));
                all.rooms.push((node, room));
            }
        }
        all
    }

    /// Takes room on the emptiest node that fits, in the pod's own pool if one there does.
    pub(super) fn place(&mut self, pod: &Pod, pool: &str) -> Result<&'a Node, Refusal> {
        let forbidden = labels::forbidden_domains(pod, &self.repelling);
        let mut misfits: BTreeMap<Misfit, usize> = BTreeMap::new();
        let mut best: Option<(_, &mut (&Node, Resources))> = None;
        for destination in &mut self.rooms {
            let (node, room) = &*destination;
            let misfit = if !labels::includes(&node.labels, &pod.node_selector) {
                Some(Misfit::Selector)
            } else if !taints::admit(&node.foreign_taints, pod) {
                Some(Misfit::Taint)
            } else if labels::lies_in(node, &forbidden) {
                Some(Misfit::Repelled)
            } else {
                requests::shortage(&pod.requests, room).map(Misfit::Short)
            };
            if let Some(misfit) = misfit {
                *misfits.entry(misfit).or_default() += 1;
                continue;
            }
            let merit = (node.pool == pool, requests::emptiness(room, &node.allocatable));
            if best.as_ref().is_none_or(|(best, _)| merit > *best) {
                best = Some((merit, destination));
            }
        }
        let (_, (node, room)) = best.ok_or_else(|| no_room(&misfits))?;
        room.subtract(&pod.requests);
        Ok(node)
    }
}

fn no_room(misfits: &BTreeMap<Misfit, usize>) -> Refusal {
    let parts = misfits.iter().map(|(misfit, nodes)| match misfit {
        Misfit::Short(resource) => format!("{nodes} short of {resource}"),
        Misfit::Selector => format!("{nodes} outside its node selector"),
        Misfit::Taint => format!("{nodes} with a taint that it does not tolerate"),
        Misfit::Repelled => format!("{nodes} where another pod's anti-affinity may apply"),
    });
    let reason = if misfits.is_empty() {
        "There is no healthy node.".to_owned()
    } else {
        format!("No healthy node can take it: {}.", parts.collect::<Vec<_>>().join(", "))
    };
    Refusal::new(NO_ROOM, reason)
}
