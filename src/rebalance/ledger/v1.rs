//! Reads version 1, so that what an earlier release began is carried on to its end.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::Deserialize;

use super::{
    entries::{
        ActionRecord, Backoff, Lenient, Operation, OperationEntry, RecentEviction, Relocation,
        Slot, Stop,
    },
    format::Ledger,
};
use crate::{
    model::{Cause, Code, Refusal},
    rebalance::{
        operation::{Claim, OperationState, Remaining, ReplacementTracker},
        problem::ProblemKind,
        remedy::{Evict, MakeRoom, Phase, Remedy},
        step::{Action, Step},
        view::{DedicatedLabel, Resources, Scope, Workload},
    },
};

/// For a stop that lasted as long as its node was breached.
const OPEN_ENDED_STOP: Duration = Duration::from_hours(1);
const REPEL_RENEWED_EVERY_MS: u64 = 120_000;

/// `yielded` is left out, since who holds a slot now follows from the cluster alone.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Old {
    serial: u64,
    wide_events: BTreeSet<Scope>,
    slots: BTreeMap<String, Slot>,
    moves: Vec<OldMove>,
    evictions: Vec<RecentEviction>,
    rests: BTreeMap<String, OldBackoff>,
    stops: BTreeMap<String, OldStop>,
    moved: BTreeMap<String, Remaining>,
    rooms: BTreeMap<String, OldCapacityRequest>,
    journal: Vec<Lenient<ActionRecord>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldMove {
    serial: u64,
    pool: String,
    from: String,
    to: String,
    pod: String,
    uid: String,
    workload: String,
    code: Code,
    reason: String,
    is_offender: bool,
    is_elective: bool,
    repels: Vec<String>,
    home: Option<DedicatedLabel>,
    replacement: Option<String>,
    was_ready: bool,
    newest: OldNewest,
    phase: Phase,
    left_ms: Remaining,
    renewals: u32,
    renew_ms: u64,
}

#[derive(Deserialize)]
struct OldNewest {
    created: i64,
    uids: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldBackoff {
    code: Code,
    setbacks: u32,
    left_ms: Remaining,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldStop {
    #[serde(flatten)]
    why: Refusal,
    pool: String,
    node: String,
    is_elective: bool,
    left_ms: Option<Remaining>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OldCapacityRequest {
    pods: BTreeSet<String>,
    failures: u32,
    failure: Option<Refusal>,
    left_ms: Remaining,
}

pub(super) fn parse(text: &str) -> serde_json::Result<Ledger> {
    let old: Old = serde_json::from_str(text)?;
    let mut ledger = Ledger {
        version: 1,
        serial: old.serial,
        wide_events: old.wide_events,
        slots: old.slots,
        operations: old.moves.into_iter().map(eviction).collect(),
        evictions: old.evictions,
        journal: old.journal,
        ..Ledger::default()
    };
    for (workload, OldBackoff { code, setbacks, left_ms }) in old.rests {
        let why = Refusal::new(code, "Its workload waits after an earlier move.");
        ledger.backoffs.insert(workload, backoff(why, setbacks, left_ms));
    }
    for (workload, OldStop { why, pool, node, is_elective, left_ms }) in old.stops {
        let backoff = backoff(why, 1, left_ms.unwrap_or(Remaining::of(OPEN_ENDED_STOP)));
        let stop = Stop { backoff, pool, node, is_elective, counts_toward_a_halt: !is_elective };
        ledger.stops.insert(workload, stop);
    }
    for (uid, remaining) in old.moved {
        let (cause, node, earlier_nodes) = (Cause::NoisyPod, String::new(), Vec::new());
        let relocation =
            Relocation { cause, node, earlier_nodes, departure: None, moves: 1, remaining };
        ledger.relocations.insert(uid, Lenient::Known(relocation));
    }
    for (pool, request) in old.rooms {
        add_capacity_request(pool, request, &mut ledger);
    }
    Ok(ledger)
}

fn backoff(why: Refusal, failures: u32, remaining: Remaining) -> Backoff {
    let remembered = Remaining::of(remaining.span().saturating_mul(2));
    Backoff { optional: None, why, failures, remaining, remembered }
}

fn eviction(old: OldMove) -> OperationEntry {
    let problem = match old.home {
        Some(home) => ProblemKind::AwayFromHome { home },
        None if old.is_elective => ProblemKind::PiledUp,
        None if old.is_offender => ProblemKind::Offender { uses: Resources::default() },
        None => {
            ProblemKind::BadHost { cause: old.code.to_string().parse().unwrap_or(Cause::CpuSteal) }
        }
    };
    let (owner, controller_uid) = (old.workload.clone(), old.workload.clone());
    let mut claims = vec![Claim::Workload { owner, controller_uid, most_at_once: 1 }];
    if old.phase <= Phase::Evicting {
        claims.push(Claim::Rate { pool: old.pool.clone(), node: old.from.clone() });
    }
    if old.phase < Phase::Starting {
        claims.push(Claim::Placement { node: old.to.clone(), requests: Resources::default() });
        let repelling: BTreeSet<_> = old.repels.iter().chain([&old.from]).cloned().collect();
        claims.extend(repelling.into_iter().map(|node| Claim::Repel { node }));
    }
    let tracker = ReplacementTracker {
        min_ready_seconds: None,
        controller: Workload { uid: old.workload, ..Workload::default() },
        revision: None,
        pods_before: 0,
        newest_created: old.newest.created,
        newest_uids: old.newest.uids,
        bound: old.replacement,
        by_rollout: false,
    };
    let step = Step::new(Action::Move, old.code, old.reason).in_pool(&old.pool);
    // At this age, its `repel` keeps the id that is on the Node.
    let age_ms = (u64::from(old.renewals) + 1) * REPEL_RENEWED_EVERY_MS
        - old.renew_ms.clamp(1, REPEL_RENEWED_EVERY_MS);
    let state = OperationState {
        id: old.serial,
        problem,
        step: Step { node: Some(old.from), pod: Some(old.pod), to: Some(old.to), ..step },
        uid: old.uid,
        claims,
        remaining: old.left_ms,
        age_ms,
        replacement: (old.phase > Phase::Tainting).then_some(tracker),
        earlier_nodes: Vec::new(),
        earlier_moves: 0,
    };
    let evict = Evict { phase: old.phase, repels: old.repels, was_ready: old.was_ready };
    entry(state, Remedy::Evict(evict))
}

fn add_capacity_request(pool: String, old: OldCapacityRequest, ledger: &mut Ledger) {
    let step = Step::new(Action::Advise, Code::MakeRoom, "Asking for room for it.").in_pool(&pool);
    let claim = Claim::Placeholder { pool };
    if let (Some(key), Some(why)) = (claim.backoff_key(), old.failure) {
        ledger.backoffs.insert(key, backoff(why, old.failures, old.left_ms));
    }
    for pod_uid in old.pods {
        let state = OperationState {
            id: ledger.next_serial(),
            // The cause was not stored, and making room does not depend on it.
            problem: ProblemKind::BadHost { cause: Cause::CpuSteal },
            step: step.clone(),
            uid: pod_uid,
            claims: vec![claim.clone()],
            remaining: old.left_ms,
            age_ms: 0,
            replacement: None,
            earlier_nodes: Vec::new(),
            earlier_moves: 0,
        };
        ledger.operations.push(entry(
            state,
            Remedy::MakeRoom(MakeRoom { is_created: true, was_bound: false, unsent: None }),
        ));
    }
}

fn entry(state: OperationState, remedy: Remedy) -> OperationEntry {
    OperationEntry::Known(Box::new(Operation { state, remedy, later_fields: <_>::default() }))
}
