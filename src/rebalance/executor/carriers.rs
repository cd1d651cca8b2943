//! Some faults come with a pod, such as one that drives a disk until the provider throttles it.
//!
//! A pod is blamed only if the fault was seen to end on each node that it left. A node that has gone,
//! or is silent, proves nothing.

use std::time::Duration;

use super::stops;
use crate::{
    config::Policy,
    model::{Cause, Code, Refusal, State},
    rebalance::{
        ledger::{Departure, Ledger, Lenient, Relocation},
        operation::{OperationState, Remaining},
        problem::ProblemKind,
        step::{Action, Step},
        view::{ClusterIndex, Node},
    },
};

/// A fault that comes with a pod shows on its new node within this time.
const RELOCATION_KEPT: Duration = Duration::from_mins(30);
/// A host may be released only for want of work. To fill it again would begin the next drain.
const EVACUATION_KEPT: Duration = Duration::from_hours(6);
const MOST_RELOCATIONS: usize = 1000;
/// A second bad host can be chance. A third in a row is not.
const MOVES_THAT_CONVICT: usize = 2;
/// Other faults on the way can hide one that comes with the pod, so moves alone are bounded too.
const MOST_MOVES_IN_A_ROW: u32 = 5;
/// An agent reports at once when a finding ends, and a round follows within five seconds.
const TIME_TO_HEAR: Duration = Duration::from_secs(10);

/// Remembers where a replacement has gone, in case the same fault shows there.
pub(super) fn note_relocation(state: &OperationState, cluster: &ClusterIndex, ledger: &mut Ledger) {
    let bound = state.replacement.as_ref().and_then(|tracker| tracker.bound.clone());
    let (Some(uid), Some(cause), Some(node)) = (bound, state.problem.cause(), &state.step.to)
    else {
        return;
    };
    // A pod that was sent there would only have to leave again.
    if cause.is_host() || state.problem == ProblemKind::DiskVictim {
        ledger.evacuated.insert(state.node().to_owned(), Remaining::of(EVACUATION_KEPT));
    }
    let mut earlier_nodes = state.earlier_nodes.clone();
    earlier_nodes.push(state.node().to_owned());
    earlier_nodes.drain(..earlier_nodes.len().saturating_sub(MOVES_THAT_CONVICT));
    // A fault that was there first has not come with it.
    if cause.is_host() && cluster.node(node).is_some_and(|node| node.cause() == Some(cause)) {
        earlier_nodes.clear();
    }
    let is_watched = cause.is_host() && !earlier_nodes.is_empty();
    let relocation = Relocation {
        // A victim's move is forgotten in time, and an offender's is not.
        cause: if state.problem == ProblemKind::DiskVictim { Cause::StarvedPod } else { cause },
        node: node.clone(),
        earlier_nodes,
        departure: is_watched.then(|| Departure::Terminating(state.uid.clone())),
        moves: state.earlier_moves.saturating_add(1),
        remaining: Remaining::of(RELOCATION_KEPT),
    };
    ledger.relocations.remove(&state.uid);
    ledger.relocations.insert(uid, Lenient::Known(relocation));
    ledger.keep_the_newest_relocations(MOST_RELOCATIONS);
}

pub(super) fn stop_carriers(ledger: &mut Ledger, cluster: &ClusterIndex, policy: &Policy) {
    let mut carriers = Vec::new();
    for (uid, entry) in &mut ledger.relocations {
        let Lenient::Known(relocation) = entry else { continue };
        watch_the_node_it_left(relocation, cluster, policy);
        let Some(node) = cluster.node(&relocation.node) else { continue };
        let Some(cause) = node.cause().filter(|cause| cause.is_host()) else { continue };
        let Some(&pod) = cluster.pods_on(node).iter().find(|pod| pod.uid == *uid) else { continue };
        let (name, here) = (pod.full_name(), &node.name);
        // Once the stop has ended, one more move settles it.
        let why = if has_been_followed(relocation, node, cluster) {
            let earlier = relocation.earlier_nodes.join(" and ");
            relocation.earlier_nodes.drain(..relocation.earlier_nodes.len() - 1);
            let reason = format!(
                "{cause} has followed {name} from {earlier} to {here}, so moving it only spreads the fault."
            );
            Refusal::new(Code::FaultFollowsPod, reason)
        } else if relocation.moves >= MOST_MOVES_IN_A_ROW {
            let moves = relocation.moves;
            let reason = format!(
                "{name} has been moved {moves} times in a row, and is on a bad host again."
            );
            Refusal::new(Code::MovedTooOften, reason)
        } else {
            continue;
        };
        relocation.moves = relocation.moves.min(MOST_MOVES_IN_A_ROW - 1);
        carriers.push((pod, node, cause, why));
    }
    for (pod, node, cause, why) in carriers {
        let Some(workload) = pod.workload() else { continue };
        // Two of its pods are one finding, and no second failure.
        if ledger
            .stops
            .get(&workload.owner.to_string())
            .is_some_and(|it| it.backoff.holds() && !it.is_elective)
        {
            continue;
        }
        let step = Step::refusing(Action::Move, &why).on(node).of(pod);
        stops::stop(
            ledger,
            &workload.owner.to_string(),
            &pod.uid,
            &ProblemKind::BadHost { cause },
            &step,
            why,
        );
    }
}

fn watch_the_node_it_left(relocation: &mut Relocation, cluster: &ClusterIndex, policy: &Policy) {
    let Some(departure) = &relocation.departure else { return };
    let left = relocation.earlier_nodes.last().and_then(|name| cluster.node(name));
    let Some(left) = left.filter(|node| node.fresh) else { return acquit(relocation) };
    let has_ended = !left.harm_goes_on && !left.evidence.as_ref().is_some_and(|it| it.suspect);
    match departure {
        Departure::Terminating(uid) if cluster.pods_on(left).iter().any(|pod| pod.uid == *uid) => {}
        _ if has_ended => relocation.departure = None,
        Departure::Terminating(_) => {
            relocation.departure = Some(Departure::Gone);
            relocation.remaining = Remaining::of(RELOCATION_KEPT);
        }
        Departure::Gone => {
            let waited = RELOCATION_KEPT.saturating_sub(relocation.remaining.span());
            if waited > policy.of_pool(&left.pool).verdict.finding_reach() + TIME_TO_HEAR {
                acquit(relocation);
            }
        }
    }
}

fn acquit(relocation: &mut Relocation) {
    relocation.departure = None;
    relocation.earlier_nodes.clear();
}

/// Whether the fault has come to the pod's node too, and is still gone from those where the pod was.
fn has_been_followed(relocation: &Relocation, node: &Node, cluster: &ClusterIndex) -> bool {
    let Relocation { cause, earlier_nodes, departure, .. } = relocation;
    if !cause.is_host() || earlier_nodes.len() < MOVES_THAT_CONVICT || departure.is_some() {
        return false;
    }
    let mut earlier = earlier_nodes.iter().filter(|name| **name != node.name);
    has_the_fault(node, *cause)
        && earlier.all(|name| cluster.node(name).is_some_and(|it| !has_the_fault(it, *cause)))
}

fn has_the_fault(node: &Node, cause: Cause) -> bool {
    node.cause() == Some(cause) && node.verdict.state == State::Breached && node.harm_goes_on
}
