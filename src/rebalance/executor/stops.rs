//! Workloads that are left alone after a move has gone wrong, and how that ends.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::replacements;
use crate::{
    model::{Cause, Code, Refusal, text::duration},
    rebalance::{
        Outcome,
        ledger::{Backoff, Ledger, Lenient, Relocation, Stop},
        operation::Claim,
        problem::ProblemKind,
        step::Step,
        view::ClusterIndex,
    },
};

const FIRST_STOP: Duration = Duration::from_hours(1);
const LONGEST_STOP: Duration = Duration::from_hours(24);
/// This many stopped workloads in one pool suggest that the scheduler and the plan disagree.
const STOPS_THAT_HALT: usize = 5;
/// `step` names the pod, its node and its pool.
pub(super) fn stop(
    ledger: &mut Ledger,
    workload: &str,
    pod_uid: &str,
    problem: &ProblemKind,
    step: &Step,
    why: Refusal,
) {
    let earlier = ledger.stops.get(workload).map_or(0, |stop| stop.backoff.failures);
    let mut backoff = Backoff::after(earlier, why, FIRST_STOP, LONGEST_STOP);
    let wait = duration(backoff.remaining.span());
    backoff.why.reason =
        format!("{} No pod of this workload is moved for {wait}.", backoff.why.reason);
    let Refusal { code, reason, .. } = backoff.why.clone();
    let counts_toward_a_halt =
        problem.cause().is_some() && !matches!(code, Code::FaultFollowsPod | Code::MovedTooOften);
    ledger.record(Outcome::Stopped, pod_uid, Step { code, reason, ..step.clone() });
    let stop = Stop {
        backoff,
        pool: step.pool.clone().unwrap_or_default(),
        node: step.node.clone().unwrap_or_default(),
        is_elective: problem.is_elective(),
        counts_toward_a_halt,
    };
    ledger.stops.insert(workload.to_owned(), stop);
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
    key_by_top_controller(&mut ledger.stops, cluster);
    key_by_top_controller(&mut ledger.backoffs, cluster);
    replacements::expire(ledger, cluster);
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

/// A stored ledger may name a workload by the UID of one of its controllers. Every other key has a slash.
fn key_by_top_controller<T>(entries: &mut BTreeMap<String, T>, cluster: &ClusterIndex) {
    let owner_of = |uid: &String| {
        let pods =
            Some(uid).filter(|key| !key.contains('/')).and_then(|uid| cluster.workload(uid))?;
        Some(pods.all.first()?.workload()?.owner.to_string())
    };
    let renamed: Vec<_> =
        entries.keys().filter_map(|uid| Some((uid.clone(), owner_of(uid)?))).collect();
    for (uid, owner) in renamed {
        if let Some(entry) = entries.remove(&uid) {
            entries.entry(owner).or_insert(entry);
        }
    }
}

/// `partywall retry NODE`: whatever keeps that node's pods from being tried again is forgotten.
pub(super) fn lift_on_request(ledger: &mut Ledger, cluster: &ClusterIndex) {
    for node in &cluster.view.nodes {
        let Some(request) = &node.retry_request else { continue };
        if ledger.retries.get(&node.name) == Some(request) {
            continue;
        }
        ledger.retries.insert(node.name.clone(), request.clone());
        let pods: Vec<_> = cluster.view.pods.iter().filter(|pod| pod.is_on(&node.name)).collect();
        let workloads: BTreeSet<_> =
            pods.iter().filter_map(|pod| Some(pod.workload()?.owner.to_string())).collect();
        let is_halted = halted_pools(ledger).contains_key(&node.pool);
        ledger.stops.retain(|workload, stop| {
            let halts_it = is_halted && stop.pool == node.pool;
            !halts_it && stop.node != node.name && !workloads.contains(workload)
        });
        ledger.backoffs.retain(|key, backoff| backoff.failures == 0 || !workloads.contains(key));
        for owner in &workloads {
            ledger.backoffs.remove(&Claim::key_of_a_surge(owner));
        }
        for pod in &pods {
            let raised = Claim::key_of_a_raised_request(&pod.uid);
            ledger.backoffs.retain(|key, _| !key.starts_with(&raised));
            ledger.backoffs.remove(&Claim::key_of_a_resize(&pod.uid));
        }
        replacements::lift_stop(&node.pool, ledger);
        ledger.relocations.retain(|uid, _| pods.iter().all(|pod| pod.uid != *uid));
        ledger.operations.retain(|entry| {
            entry.known().is_some() || entry.node().is_some_and(|name| name != node.name)
        });
    }
}
