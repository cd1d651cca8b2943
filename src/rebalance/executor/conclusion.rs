//! What an operation leaves in the ledger: records, spent claims, back-offs and stops.

use std::time::Duration;

use super::{
    pace::{self, RATE_WINDOW},
    replacements, stops,
};
use crate::{
    config::PoolPolicy,
    model::{Code, Refusal},
    rebalance::{
        Outcome,
        ledger::{Backoff, Ledger, RecentEviction},
        operation::{Claim, Note, OperationState, Remaining, Retry},
        step::Step,
    },
};

/// For the view to catch up with whatever had changed.
const AFTER_A_CANCELLATION: Duration = Duration::from_secs(1);
/// Each attempt at a move that needs a `repel` taints a node, so they must not go on for ever.
const MOST_FAILURES_WITH_A_REPEL: u32 = 5;
/// For how long the greatest user is not resized, and a change that someone has put back is not made again.
const LEFT_ALONE: Duration = Duration::from_hours(24);

pub(super) fn acted(state: &mut OperationState, note: Note, ledger: &mut Ledger) {
    spend_the_rate(state, ledger);
    record(state, note, ledger);
}

pub(super) fn done(
    state: &OperationState,
    note: Option<Note>,
    policy: &PoolPolicy,
    ledger: &mut Ledger,
) {
    if let (Some(pool), Some(successor)) = (state.replaces_a_node_of(), &state.step.to) {
        replacements::watch_successor(pool, successor, ledger);
    }
    if let Some(note) = note {
        if note.outcome == Outcome::Helped || note.code == Code::Unmeasured {
            note_the_resize(state, ledger);
        }
        if let Some(workload) = workload_of(state)
            && note.code == Code::Reverted
        {
            let why = Refusal::new(Code::Reverted, "something has put back an earlier surge");
            leave_alone(Claim::key_of_a_surge(workload), why, ledger);
        }
        record(state, note, ledger);
    }
    cool_down(state, policy, ledger);
}

pub(super) fn failed(
    state: &OperationState,
    why: Refusal,
    policy: &PoolPolicy,
    ledger: &mut Ledger,
) {
    if state.replaces_a_node_of().is_some() {
        return replacements::stop(ledger, &state.uid, &state.step, &why);
    }
    pace::slow_down(state.node(), ledger);
    stop(state, why, ledger);
    cool_down(state, policy, ledger);
}

pub(super) fn cancelled(state: &mut OperationState, why: Refusal, ledger: &mut Ledger) {
    // Its call got no answer, so the pod may yet go.
    if state.replacement.is_some() {
        spend_the_rate(state, ledger);
        pace::slow_down(state.node(), ledger);
    }
    for key in state.claims.iter().filter_map(Claim::backoff_key) {
        let pause = Backoff::pause(why.clone(), AFTER_A_CANCELLATION);
        let backoff = ledger.backoffs.entry(key).or_insert(pause.clone());
        if !backoff.holds() {
            (backoff.why, backoff.remaining, backoff.optional) = (pause.why, pause.remaining, None);
            backoff.remembered = backoff.remembered.max(pause.remembered);
        }
    }
    record(state, Note { outcome: Outcome::Deferred, code: why.code, reason: why.reason }, ledger);
}

pub(super) fn deferred(state: &OperationState, why: Refusal, retry: Retry, ledger: &mut Ledger) {
    let failures = back_off(state, &why, retry, ledger);
    let needs_a_repel = state.problem.calls_for_a_move() && !state.problem.drains_the_node();
    if failures >= MOST_FAILURES_WITH_A_REPEL && needs_a_repel {
        return stop(state, why, ledger);
    }
    record(state, Note { outcome: Outcome::Deferred, code: why.code, reason: why.reason }, ledger);
}

pub(super) fn undone(state: &OperationState, why: Refusal, retry: Retry, ledger: &mut Ledger) {
    back_off(state, &why, retry, ledger);
    record(state, Note { outcome: Outcome::Undone, code: why.code, reason: why.reason }, ledger);
}

/// Returns how many failures there have been in a row.
pub(super) fn back_off(
    state: &OperationState,
    why: &Refusal,
    retry: Retry,
    ledger: &mut Ledger,
) -> u32 {
    pace::slow_down(state.node(), ledger);
    let mut failures = 0;
    for key in state.claims.iter().filter_map(Claim::backoff_key) {
        let earlier = ledger.backoffs.get(&key);
        // Operations that fail side by side are one failure.
        let in_a_row = earlier.map_or(0, |it| it.failures.saturating_sub(it.holds().into()));
        let backoff = Backoff::after(in_a_row, why.clone(), retry.first, retry.longest);
        failures = backoff.failures;
        if earlier.is_none_or(|earlier| earlier.remaining < backoff.remaining) {
            ledger.backoffs.insert(key, backoff);
        }
    }
    failures
}

fn note_the_resize(state: &OperationState, ledger: &mut Ledger) {
    for claim in &state.claims {
        let Claim::Resize { pod_uid, rival, millicores, .. } = claim else { continue };
        // To raise its request as well would take back what its victim has gained.
        if let Some(rival) = rival {
            let reason = format!("It used the CPU that {} was resized to get.", state.pod_name());
            leave_alone(
                Claim::key_of_a_resize(rival),
                Refusal::new(Code::GreatestUser, reason),
                ledger,
            );
        }
        if let Some(request) = millicores {
            let reason =
                format!("Its request was raised to {request}m, and something has lowered it.");
            let key = format!("{}{request}", Claim::key_of_a_raised_request(pod_uid));
            leave_alone(key, Refusal::new(Code::Reverted, reason), ledger);
        }
    }
}

fn leave_alone(key: String, why: Refusal, ledger: &mut Ledger) {
    // As a failure, since the plan then refuses it, and does not only wait.
    ledger.backoffs.insert(key, Backoff { failures: 1, ..Backoff::pause(why, LEFT_ALONE) });
}

fn spend_the_rate(state: &mut OperationState, ledger: &mut Ledger) {
    for claim in state.claims.extract_if(.., |claim| matches!(claim, Claim::Rate { .. })) {
        if let Claim::Rate { pool, node } = claim {
            ledger.evictions.push(RecentEviction {
                pool,
                node,
                remaining: Remaining::of(RATE_WINDOW),
            });
        }
    }
}

fn cool_down(state: &OperationState, policy: &PoolPolicy, ledger: &mut Ledger) {
    if let Some(workload) = workload_of(state) {
        ledger.backoffs.insert(workload.to_owned(), pace::cool_down(state, policy));
    }
}

fn stop(state: &OperationState, why: Refusal, ledger: &mut Ledger) {
    let workload = workload_of(state).unwrap_or(&state.uid);
    stops::stop(ledger, workload, &state.uid, &state.problem, &state.step, why);
}

fn workload_of(state: &OperationState) -> Option<&str> {
    state.claims.iter().find_map(|claim| match claim {
        Claim::Workload { owner, .. } => Some(&**owner),
        _ => None,
    })
}

fn record(state: &OperationState, Note { outcome, code, reason }: Note, ledger: &mut Ledger) {
    ledger.record(outcome, &state.uid, Step { code, reason, ..state.step.clone() });
}
