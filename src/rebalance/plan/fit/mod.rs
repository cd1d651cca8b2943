//! Whether a replacement would be scheduled. Each filter of the scheduler has a file.

mod census;
mod filters;
mod needs;
mod node_affinity;
mod pod_affinity;
mod ports;
mod requests;
mod spread;
mod taints;
mod topology;
mod volumes;

use std::{
    cell::RefCell,
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use census::{Census, Host, Resident};
use filters::{Filters, Misfit};
pub(crate) use needs::Needs;
pub(super) use node_affinity::selects;
pub(super) use volumes::{shared_claim, volumes_reach};

use super::{FastMap, Plan, Refusal, movable};
use crate::{
    model::{Directive, Hardness, State},
    rebalance::{
        ClusterView, Resources,
        view::{Node, Pod, Rules},
    },
};

pub(super) const NO_ROOM: &str = "no-room";

/// The cluster, with the room that earlier moves have left.
pub(super) struct Fit<'a> {
    cluster: &'a ClusterView,
    census: Census<'a>,
    /// The healthy nodes of each pool, emptiest first.
    destinations: BTreeMap<&'a str, BTreeSet<Rank>>,
    /// By host: it is healthy, repelling or not, in a pool where nothing speaks against a move.
    sound: Vec<bool>,
    /// In a full cluster, each pod would otherwise try every node.
    no_room_for: RefCell<FastMap<(&'a Rules, &'a Resources), Refusal>>,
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
        let (past, mut sound) = (&cluster.past, vec![false; census.hosts.len()]);
        for host in census.hosts.iter().filter(|host| is_healthy(host.node, plan)) {
            let Node { name, pool, taint, .. } = host.node;
            if taint.is_none() && !past.sources.contains(name) {
                destinations.entry(&**pool).or_default().insert(rank(host));
            }
            sound[host.at] = !plan.doubtful.contains(pool) && !past.halted.contains_key(pool);
        }
        Self { cluster, census, destinations, sound, no_room_for: RefCell::default() }
    }

    pub(super) fn sound_node(&self, name: &str) -> Option<&'a Node> {
        self.census.host(name).filter(|host| self.sound[host.at]).map(|host| host.node)
    }

    pub(super) fn is_destination(&self, node: &Node) -> bool {
        let ranks = self.destinations.get(&*node.pool).zip(self.census.host(&node.name));
        ranks.is_some_and(|(ranks, host)| ranks.contains(&rank(host)))
    }

    /// The healthy node that would take the replacement: that of its placeholder, or the emptiest,
    /// in `pool` if one there would.
    pub(super) fn find(&self, pod: &'a Pod, pool: &str) -> Result<&'a Node, Refusal> {
        let filters = Filters::of(pod, &self.census)?;
        let held = self.census.holding_room_for(pod).filter(|host| {
            self.is_destination(host.node) && filters.misfit(&self.census, host).is_none()
        });
        let at = match held.map(|host| host.at).min() {
            Some(at) => at,
            None if filters.ignore_other_pods() => {
                let (mut refused, like) =
                    (self.no_room_for.borrow_mut(), (&*pod.rules, &*pod.requests));
                refused.get(&like).cloned().map_or(Ok(()), Err)?;
                self.emptiest(&filters, pool)
                    .inspect_err(|why| _ = refused.insert(like, why.clone()))?
            }
            None => self.emptiest(&filters, pool)?,
        };
        self.check_dependants(pod)?;
        Ok(self.census.hosts[at].node)
    }

    fn emptiest(&self, filters: &Filters<'a>, pool: &str) -> Result<usize, Refusal> {
        let mut misfits = BTreeMap::new();
        let mut first_fit = |ranks: &BTreeSet<Rank>| {
            ranks.iter().copied().find(|(_, at)| {
                let misfit = filters.misfit(&self.census, &self.census.hosts[*at]);
                misfit.inspect(|misfit| *misfits.entry(*misfit).or_default() += 1).is_none()
            })
        };
        let others = self.destinations.iter().filter(|(name, _)| **name != pool);
        let own = self.destinations.get(pool).and_then(&mut first_fit);
        let found = own.or_else(|| others.filter_map(|(_, ranks)| first_fit(ranks)).min());
        found.map(|(_, at)| at).ok_or_else(|| filters::no_room(&misfits))
    }

    pub(super) fn destinations(&self) -> impl Iterator<Item = &'a Node> {
        self.destinations.values().flatten().map(|(_, at)| self.census.hosts[*at].node)
    }

    /// Every node that the scheduler might choose, healthy or not, with the room on it.
    pub(super) fn landings(&self, pod: &'a Pod) -> impl Iterator<Item = (&'a Node, &Resources)> {
        self.landings_among(pod, self.census.hosts.iter()).map(|host| (host.node, &host.room))
    }

    fn landings_among<'s>(
        &'s self,
        pod: &'a Pod,
        hosts: impl Iterator<Item = &'s Host<'a>>,
    ) -> impl Iterator<Item = &'s Host<'a>> {
        let filters = Filters::of(pod, &self.census).ok();
        hosts.filter(move |host| {
            let node = host.node;
            filters.as_ref().is_some_and(|all| all.misfit(&self.census, host).is_none())
                && (node.ready && !node.cordoned && !node.is_tainted_for_a_cause())
                && !pod.is_on(&node.name)
        })
    }

    /// The scheduler knows nothing of room that is kept for another replacement, nor of a breach
    /// that has no taint. So a move waits while its replacement might get either.
    pub(super) fn check_landings(&self, pod: &'a Pod) -> Result<(), Refusal> {
        let filters = Filters::of(pod, &self.census)?;
        let mut kept =
            self.cluster.past.expected.iter().filter_map(|(_, node)| self.census.host(node));
        let is_for_good =
            |it: Misfit| matches!(it, Misfit::Selector | Misfit::Taint | Misfit::Volume);
        if kept.any(|host| filters.misfit(&self.census, host).is_some_and(|it| !is_for_good(it))) {
            Err(Refusal::new("earlier-move", "It might take the room of another replacement."))
        } else if self.landings(pod).any(|(node, _)| node.verdict.state.is_breached()) {
            Err(Refusal::new("could-land-badly", "It might get a breached node that has no taint."))
        } else {
            Ok(())
        }
    }

    /// Counts the pod as moved.
    pub(super) fn settle(&mut self, pod: &'a Pod, to: &'a Node) {
        let Some(before @ (_, at)) = self.census.host(&to.name).map(rank) else { return };
        self.census.relocate(pod, at);
        let ranks = self.destinations.entry(&to.pool).or_default();
        ranks.remove(&before);
        ranks.insert(rank(&self.census.hosts[at]));
    }

    pub(super) fn check_dependants(&self, pod: &'a Pod) -> Result<(), Refusal> {
        // One that is on the same closed node, and may move, will be drawn after it.
        let may_follow = |other: &Resident| {
            let Host { node, hard_taint, .. } = &self.census.hosts[other.host];
            (hard_taint.is_some() || node.cordoned)
                && pod.is_on(&node.name)
                && movable::check(other.pod, node, Hardness::Hard, self.cluster).is_ok()
        };
        let dependants = pod_affinity::dependants(pod, &self.census).into_iter();
        let mut dependants = dependants.filter(|(other, _)| !may_follow(other));
        // Those that one label keeps close all have the pod's own value of it.
        let mut tried = BTreeSet::new();
        let parted = dependants.find(|(other, key)| {
            let topology = self.census.topology(key);
            let is_apart = |host: &&Host| topology.domain(host.at) != topology.domain(other.host);
            let apart = self.census.hosts.iter().filter(is_apart);
            tried.insert(*key) && self.landings_among(pod, apart).next().is_some()
        });
        parted.map_or(Ok(()), |(other, _)| {
            let reason = format!("Pod {} must run near it.", other.pod.full_name());
            Err(Refusal::new("needed-nearby", reason))
        })
    }
}

fn rank(host: &Host) -> Rank {
    (Reverse(requests::emptiness(host)), host.at)
}

fn is_healthy(node: &Node, plan: &Plan) -> bool {
    node.state() == State::Ok
        && node.ready
        && !node.cordoned
        && !node.paused
        && !node.is_tainted_for_a_cause()
        && !node.evidence.as_ref().is_some_and(|evidence| evidence.suspect)
        && plan.wide_event_around(node).is_none()
}
