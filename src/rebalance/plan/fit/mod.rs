//! Whether a replacement would be scheduled. Each filter of the scheduler has a file.

mod census;
mod filters;
mod node_affinity;
mod pod_affinity;
mod ports;
mod requests;
mod spread;
mod taints;
mod volumes;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use census::{Census, Host};
use filters::Filters;
pub(super) use node_affinity::selects;

use super::{Plan, Refusal, Scope};
use crate::{
    model::{Directive, Hardness, State},
    rebalance::{
        ClusterView, Resources,
        view::{Node, Pod},
    },
};

pub(super) const NO_ROOM: &str = "no-room";

/// The cluster, with the room that earlier moves have left.
pub(super) struct Fit<'a> {
    census: Census<'a>,
    /// The healthy nodes of each pool, emptiest first.
    destinations: BTreeMap<&'a str, BTreeSet<Rank>>,
}

/// With the node's place in the census.
type Rank = (Reverse<u64>, usize);

impl<'a> Fit<'a> {
    /// `plan` has its quarantines and wide events.
    pub(super) fn new(cluster: &'a ClusterView, plan: &Plan) -> Self {
        let is_quarantined = |node: &Node| {
            node.taint == Some(Hardness::Hard)
                || matches!(plan.directives.get(&node.name), Some(Directive::Quarantine { .. }))
        };
        let census = Census::take(cluster, is_quarantined);
        let mut destinations: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (at, host) in census.hosts.iter().enumerate() {
            if is_healthy(host.node, plan) && !cluster.past.sources.contains(&host.node.name) {
                destinations.entry(&*host.node.pool).or_default().insert(rank(host, at));
            }
        }
        Self { census, destinations }
    }

    /// The emptiest healthy node that would take the replacement, in `pool` if one there would.
    pub(super) fn find(&self, pod: &'a Pod, pool: &str) -> Result<&'a Node, Refusal> {
        let filters = Filters::of(pod, &self.census)?;
        let mut misfits = BTreeMap::new();
        let mut first_fit = |ranks: &BTreeSet<Rank>| {
            ranks.iter().copied().find(|(_, at)| {
                let misfit = filters.misfit(&self.census, &self.census.hosts[*at]);
                misfit.inspect(|misfit| *misfits.entry(*misfit).or_default() += 1).is_none()
            })
        };
        let others = self.destinations.iter().filter(|(name, _)| **name != pool);
        let (_, at) = (self.destinations.get(pool).and_then(&mut first_fit))
            .or_else(|| others.filter_map(|(_, ranks)| first_fit(ranks)).min())
            .ok_or_else(|| filters::no_room(&misfits))?;
        self.check_dependants(pod)?;
        Ok(self.census.hosts[at].node)
    }

    /// Every node that the scheduler might choose, healthy or not, with the room on it.
    pub(super) fn landings(&self, pod: &'a Pod) -> impl Iterator<Item = (&'a Node, &Resources)> {
        let filters = Filters::of(pod, &self.census).ok();
        let hosts = self.census.hosts.iter().filter(move |host| {
            let node = host.node;
            (node.ready && !node.cordoned && node.taint.is_none() && !pod.is_on(&node.name))
                && filters.as_ref().is_some_and(|all| all.misfit(&self.census, host).is_none())
        });
        hosts.map(|host| (host.node, &host.room))
    }

    /// Counts the pod as moved.
    pub(super) fn settle(&mut self, pod: &'a Pod, to: &'a Node) {
        let hosts = &self.census.hosts;
        let at = hosts.partition_point(|host| host.node.name < to.name);
        let ranks = self.destinations.entry(&to.pool).or_default();
        ranks.remove(&rank(&hosts[at], at));
        self.census.relocate(pod, to);
        ranks.insert(rank(&self.census.hosts[at], at));
    }

    fn check_dependants(&self, pod: &'a Pod) -> Result<(), Refusal> {
        let mut dependants = pod_affinity::dependants(pod, &self.census).into_iter();
        let parted = dependants.find(|(other, key)| {
            self.landings(pod).any(|(node, _)| node.labels.get(*key) != other.node.labels.get(*key))
        });
        parted.map_or(Ok(()), |(other, _)| {
            let reason = format!("Pod {} must run near it.", other.pod.full_name());
            Err(Refusal::new("needed-nearby", reason))
        })
    }
}

fn rank(host: &Host, at: usize) -> Rank {
    (Reverse(requests::emptiness(host)), at)
}

fn is_healthy(node: &Node, plan: &Plan) -> bool {
    node.state() == State::Ok
        && node.ready
        && !node.cordoned
        && !node.paused
        && node.taint.is_none()
        && !node.evidence.as_ref().is_some_and(|evidence| evidence.suspect)
        && (plan.wide_events.is_empty()
            || !Scope::around(node).any(|scope| plan.wide_events.contains(&scope)))
}
