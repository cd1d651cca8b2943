//! Workloads that are left alone after a move has gone wrong, and how that ends.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::replacements;
use crate::{
    model::{Cause, State, text::duration},
    rebalance::{
        claim::Claim,
        code::{Code, Refusal},
        ledger::{Backoff, Ledger, Lenient, Relocation, Stop},
        problem::ProblemKind,
        step::{Action, Outcome, Step},
        view::{ClusterIndex, Node},
    },
};

const FIRST_STOP: Duration = Duration::from_hours(1);
const LONGEST_STOP: Duration = Duration::from_hours(24);
/// This many stopped workloads in one pool suggest that the scheduler and the plan disagree.
const STOPS_THAT_HALT: usize = 5;
/// A second bad host can be chance. A third in a row is not.
const MOVES_THAT_CONVICT: usize = 2;
/// Other faults on the way can hide one that comes with the pod, so moves alone count too.
const MOST_MOVES_IN_A_ROW: u32 = 5;

/// `step` names the pod, its node and its pool.
pub(super) fn stop(
    ledger: &mut Ledger,
    controller_uid: &str,
    pod_uid: &str,
    problem: &ProblemKind,
    step: &Step,
    why: Refusal,
) {
    let earlier = ledger.stops.get(controller_uid).map_or(0, |stop| stop.backoff.failures);
    let mut backoff = Backoff::after(earlier, why, FIRST_STOP, LONGEST_STOP);
    let wait = duration(backoff.remaining.span());
    backoff.why.reason =
        format!("{} No pod of this workload is moved for {wait}.", backoff.why.reason);
    let Refusal { code, reason } = backoff.why.clone();
    let counts_toward_a_halt = problem.cause().is_some() && code != Code::FaultFollowsPod;
    ledger.record(Outcome::Stopped, pod_uid, Step { code, reason, ..step.clone() });
    let stop = Stop {
        backoff,
        pool: step.pool.clone().unwrap_or_default(),
        node: step.node.clone().unwrap_or_default(),
        is_elective: problem.is_elective(),
        counts_toward_a_halt,
    };
    ledger.stops.insert(controller_uid.to_owned(), stop);
}

pub(super) fn halted_pools(ledger: &Ledger) -> BTreeMap<String, Refusal> {
    let mut stops: BTreeMap<&String, usize> = BTreeMap::new();
    for stop in ledger.stops.values().filter(|it| it.counts_toward_a_halt && it.backoff.holds()) {
        *stops.entry(&stop.pool).or_default() += 1;
    }
    stops.retain(|_, stops| *stops >= STOPS_THAT_HALT);
    let halt = |(pool, stops): (&String, usize)| {
        let reason = format!("Moves of {stops} workloads of its pool have gone wrong.");
        (pool.clone(), Refusal::new(Code::PoolHalted, reason))
    };
    stops.into_iter().map(halt).collect()
}

/// Forgets what has run out.
pub(super) fn expire(ledger: &mut Ledger, cluster: &ClusterIndex) {
    replacements::expire(ledger);
    ledger.evictions.retain(|eviction| !eviction.remaining.is_over());
    ledger.backoffs.retain(|_, backoff| !backoff.remembered.is_over());
    ledger.stops.retain(|_, stop| !stop.backoff.remembered.is_over());
    ledger
        .retries
        .retain(|name, _| cluster.node(name).is_some_and(|it| it.retry_request.is_some()));

    let has_run_out =
        |entry: &Lenient<Relocation>| entry.known().is_some_and(|it| it.remaining.is_over());
    if !ledger.relocations.values().any(has_run_out) {
        return;
    }
    let pods = cluster.view.pods.iter().map(|pod| &pod.uid);
    let alive: BTreeSet<_> = pods.filter(|uid| ledger.relocations.contains_key(*uid)).collect();
    ledger.relocations.retain(|uid, entry| {
        let Some(Relocation { cause, node, remaining, .. }) = entry.known() else { return true };
        let is_hit_again = cluster.node(node).is_some_and(|node| node.cause() == Some(*cause));
        !remaining.is_over() || alive.contains(uid) && (*cause == Cause::NoisyPod || is_hit_again)
    });
}

/// `partywall retry NODE`: whatever keeps that node's pods from being tried again is forgotten.
pub(super) fn lift_on_request(ledger: &mut Ledger, cluster: &ClusterIndex) {
    for node in &cluster.view.nodes {
        let Some(request) = &node.retry_request else { continue };
        if ledger.retries.insert(node.name.clone(), request.clone()).as_ref() == Some(request) {
            continue;
        }
        let pods: Vec<_> = cluster.view.pods.iter().filter(|pod| pod.is_on(&node.name)).collect();
        let workloads: BTreeSet<_> =
            pods.iter().filter_map(|pod| Some(&pod.workload()?.uid)).collect();
        let is_halted = halted_pools(ledger).contains_key(&node.pool);
        ledger.stops.retain(|workload, stop| {
            let halts_it = is_halted && stop.pool == node.pool;
            !halts_it && stop.node != node.name && !workloads.contains(workload)
        });
        ledger.backoffs.retain(|key, backoff| backoff.failures == 0 || !workloads.contains(key));
        for pod in &pods {
            ledger.backoffs.remove(&Claim::key_of_a_resize(&pod.uid));
        }
        replacements::lift_stop(&node.pool, ledger);
        ledger.relocations.retain(|uid, _| pods.iter().all(|pod| pod.uid != *uid));
        ledger.operations.retain(|entry| {
            entry.known().is_some() || entry.node().is_some_and(|name| name != node.name)
        });
    }
}

/// Some faults come with a pod, such as one that drives a disk until the provider throttles it.
pub(super) fn stop_carriers(ledger: &mut Ledger, cluster: &ClusterIndex) {
    let mut carriers = Vec::new();
    for (uid, entry) in &mut ledger.relocations {
        let Lenient::Known(relocation) = entry else { continue };
        let Some(node) = cluster.node(&relocation.node) else { continue };
        let Some(cause) = node.cause().filter(|cause| cause.is_host()) else { continue };
        let Some(&pod) = cluster.pods_on(node).iter().find(|pod| pod.uid == *uid) else { continue };
        let (name, here) = (pod.full_name(), &node.name);
        // Once the stop has ended, one more move settles it.
        let reason = if has_been_followed(relocation, node, cluster) {
            let earlier = relocation.earlier_nodes.join(" and ");
            relocation.earlier_nodes.drain(..relocation.earlier_nodes.len() - 1);
            format!(
                "{cause} has followed {name} from {earlier} to {here}, so moving it only spreads the fault."
            )
        } else if relocation.moves >= MOST_MOVES_IN_A_ROW {
            format!(
                "{name} has been moved {} times in a row, and is on a bad host again.",
                relocation.moves
            )
        } else {
            continue;
        };
        relocation.moves = relocation.moves.min(MOST_MOVES_IN_A_ROW - 1);
        carriers.push((pod, node, cause, reason));
    }
    for (pod, node, cause, reason) in carriers {
        let Some(workload) = pod.workload() else { continue };
        let why = Refusal::new(Code::FaultFollowsPod, reason);
        let step = Step::refusing(Action::Move, &why).on(node).of(pod);
        stop(ledger, &workload.uid, &pod.uid, &ProblemKind::BadHost { cause }, &step, why);
    }
}

/// Whether the fault has come to the pod's node too, and has left those where the pod was.
fn has_been_followed(relocation: &Relocation, node: &Node, cluster: &ClusterIndex) -> bool {
    if !relocation.cause.is_host() || relocation.earlier_nodes.len() < MOVES_THAT_CONVICT {
        return false;
    }
    let has_the_fault = |node: &Node| {
        node.cause() == Some(relocation.cause)
            && node.verdict.state == State::Breached
            && node.harm_goes_on
    };
    let mut earlier = relocation.earlier_nodes.iter().filter(|name| **name != relocation.node);
    if earlier.any(|name| cluster.node(name).is_some_and(has_the_fault)) {
        return false;
    }
    has_the_fault(node)
}
