//! What a remedy and the executor say to each other. An operation is one remedy at work on one
//! problem.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Claim, remaining::Remaining, replacement::ReplacementTracker};
use crate::{
    config::PoolPolicy,
    model::{Code, Directive, Refusal},
    rebalance::{
        Answer, Command, Eviction, NodeRef, Outcome,
        problem::ProblemKind,
        step::Step,
        view::{ClusterIndex, Pod},
    },
};

const REPEL_FOR: Duration = Duration::from_mins(5);
const RENEW_REPEL_EVERY: Duration = Duration::from_mins(2);

/// What a remedy would do about a problem.
#[derive(Clone, Debug)]
pub(crate) struct Offer<R> {
    pub remedy: R,
    pub claims: Vec<Claim>,
    /// As the plan and the records show it.
    pub step: Step,
    /// Why it cannot begin yet.
    pub waits: Option<Refusal>,
    /// For its first stage.
    pub timeout: Duration,
}

/// Why a remedy makes no offer. The next one is then asked.
pub(crate) enum Declined {
    /// It is not for this problem, or is turned off.
    NotApplicable,
    /// It is turned on, but not for this pod. The step of the next remedy gets this sentence.
    Unsuitable(String),
    /// The plan shows this.
    Refused(Refusal),
}

impl From<Refusal> for Declined {
    fn from(why: Refusal) -> Self {
        Self::Refused(why)
    }
}

/// What every operation has, whatever its remedy. It is stored in the ledger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OperationState {
    pub id: u64,
    pub problem: ProblemKind,
    pub step: Step,
    /// Of its pod, or else of its node.
    #[serde(rename = "podUid")]
    pub uid: String,
    /// A remedy gives one up by removing it.
    pub claims: Vec<Claim>,
    /// Of its present stage. It stands still while the API server is away.
    #[serde(rename = "remainingMs")]
    pub remaining: Remaining,
    pub age_ms: u64,
    /// Set together with the call that takes the pod away.
    pub replacement: Option<ReplacementTracker>,
    /// The nodes that the pod's forerunners left for the same cause.
    pub earlier_nodes: Vec<String>,
    /// How many moves in a row have led to the pod, whatever their causes.
    pub earlier_moves: u32,
}

impl OperationState {
    pub(crate) fn node(&self) -> &str {
        self.step.node.as_deref().unwrap_or_default()
    }

    pub(crate) fn pool(&self) -> &str {
        self.step.pool.as_deref().unwrap_or_default()
    }

    pub(crate) fn pod_name(&self) -> &str {
        self.step.pod.as_deref().unwrap_or_default()
    }

    pub(crate) fn age(&self) -> Duration {
        Duration::from_millis(self.age_ms)
    }

    /// What its `Claim::Repel` writes. An agent lets that run out, so the id changes to renew it.
    pub(crate) fn repel(&self) -> Directive {
        let renewals = self.age().as_secs() / RENEW_REPEL_EVERY.as_secs();
        Directive::Repel { id: format!("{}.{renewals}", self.id), seconds: REPEL_FOR.as_secs() }
    }

    /// The eviction of its pod for `step.to`. From here on its replacement is tracked.
    pub(crate) fn take_the_pod_away(&mut self, round: &Round) -> Option<Box<Eviction>> {
        let cluster = round.cluster;
        let pod = cluster.pod(&self.uid)?;
        let (from, to) = (cluster.node_of(pod)?, cluster.node(self.step.to.as_deref()?)?);
        let controller = pod.workload()?;
        let ready_sibling = cluster.workload(&controller.uid)?.ready_sibling_of(pod);
        let neighbours = cluster.view.pods.iter().filter(|other| other.is_on(&to.name));
        let repels_it = |placeholder: &&Pod| {
            placeholder.rules.anti_affinity.iter().any(|term| term.pods.matches(&pod.labels))
        };
        let is_its_own = |it: &Pod| it.stands_for.as_deref() == Some(&pod.uid);
        let is_fenced = self.problem.is_fenced(round.policy);
        let in_the_way = cluster.placeholders().filter(|it| {
            (is_its_own(it) || it.is_on(&to.name)) && repels_it(it) || is_its_own(it) && is_fenced
        });
        self.replacement = Some(ReplacementTracker::start(pod, controller, cluster));
        Some(Box::new(Eviction {
            pod: pod.clone(),
            from: NodeRef::of(from),
            to: NodeRef::of(to),
            neighbours: neighbours.map(|other| other.uid.clone()).collect(),
            ready_sibling: ready_sibling.map(|it| it.name.clone()),
            placeholders_in_the_way: in_the_way.cloned().collect(),
        }))
    }

    pub(crate) fn needs_room(&self) -> bool {
        self.claims.iter().any(|claim| matches!(claim, Claim::Placement { .. }))
    }

    /// The pool whose turn it has to replace a node.
    pub(crate) fn replaces_a_node_of(&self) -> Option<&str> {
        self.claims.iter().find_map(|claim| match claim {
            Claim::Replacement { pool } => Some(&**pool),
            _ => None,
        })
    }

    /// For a replacement, or for a higher request.
    pub(crate) fn takes_room(&self) -> bool {
        self.needs_room() || self.claims.iter().any(|claim| matches!(claim, Claim::Room { .. }))
    }

    /// It is to take a pod away, and has not yet. So it is proposed and admitted anew in each round.
    pub(crate) fn is_tentative(&self) -> bool {
        self.needs_room() && self.replacement.is_none()
    }
}

/// What a remedy is given to take an operation further.
pub(crate) struct Round<'a, 'r> {
    pub cluster: &'a ClusterIndex<'a>,
    pub policy: &'r PoolPolicy,
    /// To its last call. It is lost if the leader changes in between.
    pub answer: Option<&'r Answer>,
    pub situation: Situation,
    /// Some pod has left its node within the last minute.
    pub node_is_draining: bool,
    /// As in `MoveHistory`.
    pub launched_for: &'r BTreeMap<String, String>,
}

/// What the newest plan makes of an operation's problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Situation {
    Open,
    /// A remedy that comes earlier has been offered for it, or has begun.
    HasBetterRemedy,
    /// Its pod has gone or is leaving, or nothing is wrong with it any more.
    Solved,
}

pub(crate) enum Progress {
    Wait(Code),
    /// These are sent once the ledger has been saved. It then waits with that code.
    Call(Code, Vec<Command>),
    /// A call has taken effect. That is recorded, a claim on the rate is spent, and it goes on.
    Acted(Note),
    Done(Option<Note>),
    /// It is nobody's fault, and may be tried again at once.
    Cancelled(Refusal),
    /// It is tried again after a wait that doubles each time.
    Deferred(Refusal, Retry),
    /// What it did has been taken back. It is tried again as if it were deferred.
    Undone(Refusal, Retry),
    /// The same wait, with nothing new to tell.
    Rest(Refusal, Retry),
    /// It made things no better, so the workload or the pool is left alone.
    Failed(Refusal),
}

/// Becomes an Event, a count, a log line and an item of `Watch`.
pub(crate) struct Note {
    pub outcome: Outcome,
    pub code: Code,
    pub reason: String,
}

impl Progress {
    /// Someone else has changed what it worked on.
    pub(crate) fn superseded(code: Code, reason: &str) -> Self {
        Self::Done(Some(Note { outcome: Outcome::Superseded, code, reason: reason.to_owned() }))
    }
}

impl Note {
    /// With the code and the reason of the operation's own step.
    pub(crate) fn of(operation: &OperationState, outcome: Outcome) -> Self {
        let Step { code, reason, .. } = operation.step.clone();
        Self { outcome, code, reason }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Retry {
    pub first: Duration,
    pub longest: Duration,
}
