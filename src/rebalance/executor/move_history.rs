//! Tells the planner what the ledger holds.

use super::stops;
use crate::{
    config::Policy,
    model::Cause,
    rebalance::{
        claim::Claim,
        code::{Code, Refusal},
        ledger::Ledger,
        move_history::{ExpectedPod, MoveHistory},
        operation::OperationState,
        view::{ClusterIndex, Resources},
    },
};

pub(super) fn of(ledger: &Ledger, cluster: &ClusterIndex, policy: &Policy) -> MoveHistory {
    let mut history = MoveHistory {
        wide_events: ledger.wide_events.clone(),
        lately_drained: ledger.evictions.iter().map(|eviction| eviction.node.clone()).collect(),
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
    for (key, backoff) in &ledger.backoffs {
        if backoff.failures > 0 && backoff.holds() {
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
    for (uid, relocation) in &ledger.relocations {
        if relocation.known().is_some_and(|it| it.cause == Cause::NoisyPod) {
            history.moved_offenders.insert(uid.clone());
        }
    }
    history
}

fn add_operation(state: &OperationState, policy: &Policy, history: &mut MoveHistory) {
    let Some(tracker) = &state.replacement else {
        if !state.is_tentative() {
            history.being_remedied.insert(state.pod_uid.clone());
        }
        return;
    };
    history.under_way.insert(state.pod_uid.clone(), state.step.clone());
    history.moving.insert(tracker.controller.uid.clone());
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
        Claim::Placeholder { .. }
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
            None => tracker.find_pod(&state.pod_uid, cluster).cloned(),
        };
    }
    let requests = like.as_ref().map_or(requests, |like| &like.requests).clone();
    Some(ExpectedPod { like, requests, node: node.to_owned() })
}
