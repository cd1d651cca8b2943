//! Tells the planner what the ledger holds.

use super::{replacements, stops};
use crate::{
    config::Policy,
    model::{Code, Refusal},
    rebalance::{
        ledger::{Ledger, OperationEntry},
        move_history::{ExpectedPod, MoveHistory},
        operation::{Claim, OperationState},
        step::Action,
        view::{ClusterIndex, Resources},
    },
};

pub(super) fn of(ledger: &Ledger, cluster: &ClusterIndex, policy: &Policy) -> MoveHistory {
    let mut history = MoveHistory {
        wide_events: ledger.wide_events.clone(),
        lately_drained: ledger.evictions.iter().map(|eviction| eviction.node.clone()).collect(),
        evacuated: ledger.evacuated.keys().cloned().collect(),
        halted: stops::halted_pools(ledger),
        ..MoveHistory::default()
    };
    for entry in &ledger.operations {
        let state = entry.known().map(|operation| &operation.state);
        for claim in entry.claims() {
            add_claim(claim, state, cluster, &mut history);
        }
        if let Some(state) = state {
            add_operation(state, policy, &mut history);
        }
    }
    for (name, node) in &ledger.unwritable {
        let reason = format!("Node {name} cannot be patched. {}", node.reason);
        history.unwritable.insert(name.clone(), Refusal::new(Code::NodeUnwritable, reason));
    }
    for (key, backoff) in ledger.backoffs.iter().filter(|(_, backoff)| backoff.failures > 0) {
        history.lately_failed.insert(key.clone(), backoff.why.clone());
        if backoff.holds() {
            history.backed_off.insert(key.clone(), backoff.why.clone());
        }
    }
    for (workload, stop) in ledger.stops.iter().filter(|(_, stop)| stop.backoff.holds()) {
        let stopped = if stop.is_elective {
            &mut history.stopped_for_electives
        } else {
            &mut history.stopped
        };
        stopped.insert(workload.clone(), stop.backoff.why.clone());
    }
    let turns = ledger.operations.iter().flat_map(OperationEntry::claims);
    let busy =
        turns.filter_map(|it| if let Claim::Replacement { pool } = it { Some(pool) } else { None });
    for pool in ledger.replacements.keys().chain(busy) {
        if let Err(why) = replacements::check(pool, ledger, policy) {
            history.replacement_holds.insert(pool.clone(), why);
        }
        if let Some(stop) = ledger.replacements.get(pool).and_then(|past| past.stop.as_ref()) {
            history.replacement_stops.insert(pool.clone(), stop.why.clone());
        }
    }
    for pool in ledger.replacements.values() {
        history.launched_for.extend(pool.launched_for.clone());
    }
    for (uid, relocation) in &ledger.relocations {
        if let Some(cause) = relocation.known().map(|it| it.cause).filter(|it| !it.is_host()) {
            history.moved_as.insert(uid.clone(), cause);
        }
    }
    history
}

fn add_operation(state: &OperationState, policy: &Policy, history: &mut MoveHistory) {
    if matches!(state.step.action, Action::Resize | Action::Replace) {
        history.ongoing.insert(state.uid.clone(), state.step.clone());
        // A request that is ignored must not keep the slot from another node.
        let is_requested =
            state.claims.iter().any(|it| matches!(it, Claim::ReplacementRequest { .. }));
        let is_ignored = matches!(state.step.waits, Some(Code::NoReplacer | Code::NotReplaced));
        if is_requested && !is_ignored {
            history.draining.insert(state.node().to_owned());
        }
        return;
    }
    let Some(tracker) = &state.replacement else {
        if !state.is_tentative() {
            history.being_remedied.insert(state.uid.clone());
        }
        return;
    };
    history.under_way.insert(state.uid.clone(), state.step.clone());
    history.moving.insert(tracker.controller.owner.clone());
    if tracker.by_rollout {
        history.being_remedied.insert(state.uid.clone());
    }
    // A pod that takes an hour to terminate must not keep the slot from another node.
    if state.needs_room() && state.age() < policy.of_pool(state.pool()).moves.bind_timeout {
        history.draining.insert(state.node().to_owned());
    }
}

/// `state` is `None` for an operation of a later release.
fn add_claim(
    claim: &Claim,
    state: Option<&OperationState>,
    cluster: &ClusterIndex,
    history: &mut MoveHistory,
) {
    match claim {
        Claim::Placement { node, requests } => {
            history.expected.extend(expected(node, requests, state, cluster));
        }
        Claim::Repel { node } => _ = history.repelling.insert(node.clone()),
        Claim::Room { node, requests } => {
            let (node, requests) = (node.clone(), requests.clone());
            history.expected.push(ExpectedPod { like: None, requests, node });
        }
        Claim::Placeholder { .. }
        | Claim::Resize { .. }
        | Claim::Replacement { .. }
        | Claim::ReplacementRequest { .. }
        | Claim::Workload { .. }
        | Claim::Rate { .. }
        | Claim::Unknown(_) => {}
    }
}

/// `None` while the pod has not been taken away, and once its replacement is bound.
fn expected(
    node: &str,
    requests: &Resources,
    state: Option<&OperationState>,
    cluster: &ClusterIndex,
) -> Option<ExpectedPod> {
    let mut like = None;
    if let Some(state) = state {
        let tracker = state.replacement.as_ref()?;
        like = match tracker.replacement(state.node(), cluster) {
            Some(replacement) if replacement.node.is_some() => return None,
            Some(replacement) => Some(replacement.clone()),
            None => tracker.find_pod(&state.uid, cluster).cloned(),
        };
    }
    let requests = like.as_ref().map_or(requests, |like| &like.requests).clone();
    Some(ExpectedPod { like, requests, node: node.to_owned() })
}
