//! What a move has to wait for before it begins.

use super::{
    follow::Kin,
    ledger::{Ledger, Passage, Phase},
};
use crate::{
    config::MoveSettings,
    model::{Directive, Hardness},
    rebalance::{
        Plan,
        plan::{Move, Purpose},
        view::{Node, Pod},
    },
};

/// A fleet may lack a quarter of its Ready servers at once, up to this many.
const MOST_RETIRING: usize = 3;
/// Keeps the ledger small.
const MOST_IN_FLIGHT: usize = 100;

pub(super) fn wait<'a>(
    wanted: &Move,
    from: &Node,
    kin: &Kin,
    plan: &Plan,
    ledger: &'a Ledger,
    settings: MoveSettings,
) -> Option<&'a str> {
    let Ledger { moves, evictions, rests, .. } = ledger;
    let (workload, limits) = (workload(wanted), settings.per_minute);
    let is_over_rate = evictions.len() >= limits.cluster
        || evictions.iter().filter(|spent| spent.pool == from.pool).count() >= limits.pool
        || evictions.iter().filter(|spent| spent.node == from.name).count() >= limits.node;
    let in_flight = moves.iter().filter(|passage| passage.workload == workload);
    let most_in_flight = most_in_flight(&wanted.pod, &kin[workload], in_flight.clone().count());
    if !is_closed(from, &wanted.purpose) {
        Some("tainting")
    } else if let Some(rest) = rests.get(workload).filter(|rest| !rest.left_ms.is_over()) {
        Some(&rest.code)
    } else if most_in_flight == 0 {
        Some("ready-buffer")
    } else if in_flight.clone().count() >= most_in_flight
        || in_flight.clone().any(|it| it.phase < Phase::Starting)
    {
        Some("workload-moving")
    } else if is_over_rate {
        Some("rate-limit")
    } else if moves.len() >= MOST_IN_FLIGHT || moves.iter().any(Passage::has_the_floor) {
        Some("earlier-move")
    } else if rests.get(workload).is_some_and(|rest| rest.setbacks % 2 == 1)
        && has_a_sick_sibling(wanted, plan)
    {
        // A budget that refuses a Ready pod may let an unready one go, so they take turns.
        Some("earlier-move")
    } else {
        shortfall(&wanted.pod, &kin[workload])
    }
}

/// As far as the purpose asks for it, and with the directive that keeps the taint there.
pub(super) fn is_closed(node: &Node, purpose: &Purpose) -> bool {
    match purpose {
        Purpose::Quarantine => {
            node.taint == Some(Hardness::Hard)
                && matches!(node.directive, Some(Directive::Quarantine { .. }))
        }
        Purpose::Drain => node.cordoned,
        Purpose::Offender(_) | Purpose::Spread | Purpose::Home(_) => true,
    }
}

fn has_a_sick_sibling(wanted: &Move, plan: &Plan) -> bool {
    let is_sick = |other: &Move| !other.pod.is_serving() && workload(other) == workload(wanted);
    wanted.pod.is_serving() && plan.moves.iter().any(is_sick)
}

/// What is amiss with its workload that would make an eviction worse.
fn shortfall(pod: &Pod, kin: &[&Pod]) -> Option<&'static str> {
    let precedes = |other: &Pod| (other.name.len(), &other.name) < (pod.name.len(), &pod.name);
    let blocks =
        |other: &&Pod| (!other.ready || other.terminating) && (pod.ready || precedes(other));
    if kin.iter().any(|other| other.node.is_none() && !other.is_leaving()) {
        Some("workload-pending")
    } else {
        (pod.workload()?.is_ordered && kin.iter().any(blocks)).then_some("workload-unready")
    }
}

/// A fleet never gives up its last Ready server.
fn most_in_flight(pod: &Pod, kin: &[&Pod], in_flight: usize) -> usize {
    let ready = kin
        .iter()
        .filter(|it| !it.terminating && it.server.as_ref().is_some_and(|it| it.is_idle()));
    match ready.count() {
        _ if pod.server.is_none() => 1,
        0 | 1 => 0,
        ready => ((ready + in_flight) / 4).clamp(1, MOST_RETIRING),
    }
}

pub(super) fn workload(wanted: &Move) -> &str {
    wanted.pod.workload().map_or("", |workload| &workload.uid)
}
