//! Brings the ledger's slots and bans up to date, and tells the planner of them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{
    follow,
    ledger::{Ledger, Left, Phase, Slot},
};
use crate::rebalance::{
    ClusterView,
    plan::{Refusal, is_shut},
    view::{Node, Past},
};

/// So that a node which relapses does not start its failed moves afresh.
const STOP_LINGERS: Duration = Duration::from_hours(1);
/// This many stopped workloads in one pool suggest that the scheduler and the plan disagree.
const MOST_STOPS: usize = 5;

pub(super) type NodesByName<'a> = BTreeMap<&'a str, &'a Node>;

pub(super) fn by_name(cluster: &ClusterView) -> NodesByName<'_> {
    cluster.nodes.iter().map(|node| (&*node.name, node)).collect()
}

/// Whether the writer of the ledger had seen Nodes that this view has not. One watch delivers them
/// in order, so a Node that is missing from a view which has got as far as its version has gone.
pub(super) fn is_ahead(ledger: &Ledger, cluster: &ClusterView) -> bool {
    ledger.slots.values().any(|slot| slot.version > cluster.nodes_version)
}

pub(super) fn review(ledger: &mut Ledger, cluster: &ClusterView) {
    let nodes = by_name(cluster);
    let breach = |name: &str| nodes.get(name).and_then(|node| node.breach());
    ledger.slots.retain(|name, slot| {
        nodes.get(&**name).is_some_and(|node| node.version == slot.version || is_shut(node))
    });
    for node in cluster.nodes.iter().filter(|node| is_shut(node)) {
        let slot = Slot { version: node.version, directive: None };
        ledger.slots.entry(node.name.clone()).or_insert(slot);
    }
    ledger.yielded.retain(|name, episode| breach(name).is_some_and(|open| open.id == *episode));
    ledger.evictions.retain(|spent| !spent.left_ms.is_over());
    let elective = ledger.stops.iter().filter(|(_, stop)| stop.is_elective);
    let kin = follow::kin(cluster, elective.map(|(workload, _)| &**workload));
    let alive: BTreeSet<_> =
        kin.iter().filter(|(_, pods)| !pods.is_empty()).map(|(it, _)| (*it).to_owned()).collect();
    ledger.stops.retain(|workload, stop| {
        let lingering = stop.left_ms.unwrap_or(Left::of(STOP_LINGERS));
        let holds =
            if stop.is_elective { alive.contains(workload) } else { breach(&stop.node).is_some() };
        stop.left_ms = (!holds).then_some(lingering);
        !lingering.is_over()
    });
    if ledger.moved.values().any(|left| left.is_over()) {
        let uids = cluster.pods.iter().map(|pod| &pod.uid);
        let alive: BTreeSet<_> = uids.filter(|uid| ledger.moved.contains_key(*uid)).collect();
        ledger.moved.retain(|uid, left| !left.is_over() || alive.contains(uid));
    }
}

/// A reserved directive counts as written, for as long as it still may be.
pub(super) fn assume_reserved(ledger: &Ledger, nodes: &mut [Node]) {
    for node in nodes {
        let slot = ledger.slots.get(&node.name).filter(|slot| slot.version == node.version);
        if let Some(directive) = slot.and_then(|slot| slot.directive.clone()) {
            node.directive = Some(directive);
        }
    }
}

pub(super) fn past(ledger: &Ledger, cluster: &ClusterView) -> Past {
    let unbound = || ledger.moves.iter().filter(|passage| passage.phase < Phase::Starting);
    let leaving: BTreeMap<_, _> = (unbound().filter(|passage| passage.phase == Phase::Leaving))
        .map(|passage| (&passage.uid, &passage.to))
        .collect();
    let pods = cluster.pods.iter().take_while(|_| !leaving.is_empty());
    let expected =
        pods.filter_map(|pod| Some((Arc::clone(pod), (*leaving.get(&pod.uid)?).clone())));

    let reason = "It replaces a pod that was moved for being noisy, so moving has not helped.";
    let moved = ledger.moved.keys().map(|uid| (uid.clone(), Refusal::new("moved-before", reason)));
    let stops = |is_elective| {
        let stops = ledger.stops.iter().filter(move |(_, stop)| stop.is_elective == is_elective);
        stops.map(|(workload, stop)| (workload.clone(), stop.why.clone()))
    };
    let mut stops_by_pool: BTreeMap<&String, usize> = BTreeMap::new();
    for stop in ledger.stops.values().filter(|stop| !stop.is_elective) {
        *stops_by_pool.entry(&stop.pool).or_default() += 1;
    }
    let halt = |(pool, stops): (&String, usize)| {
        let reason = format!("Moves of {stops} workloads of its pool have gone wrong.");
        (stops >= MOST_STOPS).then(|| (pool.clone(), Refusal::new("pool-halted", reason)))
    };
    Past {
        wide_events: ledger.wide_events.clone(),
        yielded: ledger.yielded.keys().cloned().collect(),
        sources: unbound().flat_map(|it| it.repels.iter().chain([&it.from])).cloned().collect(),
        expected: expected.collect(),
        stopped: stops(false).chain(moved).collect(),
        held_up: ledger
            .rests
            .iter()
            .filter(|(_, it)| it.setbacks > 0)
            .map(|(it, _)| it.clone())
            .collect(),
        given_up: stops(true).collect(),
        halted: stops_by_pool.into_iter().filter_map(halt).collect(),
    }
}
