//! The parts of the ledger.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    model::{Cause, Directive, Refusal},
    rebalance::{
        Outcome,
        operation::{Claim, OperationState, Remaining},
        remedy::Remedy,
        step::Step,
    },
};

/// What a later release has written, and this one cannot read, is kept as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Lenient<T> {
    Known(T),
    Unknown(Value),
}

impl<T> Lenient<T> {
    pub(crate) fn known(&self) -> Option<&T> {
        match self {
            Self::Known(known) => Some(known),
            Self::Unknown(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Operation {
    #[serde(flatten)]
    pub state: OperationState,
    pub remedy: Remedy,
    #[serde(flatten)]
    pub later_fields: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum OperationEntry {
    Known(Box<Operation>),
    /// Its problem or its remedy is of a later release. Its claims count all the same.
    Unknown {
        claims: Vec<Claim>,
        #[serde(flatten)]
        rest: Map<String, Value>,
    },
}

impl OperationEntry {
    pub(crate) fn known(&self) -> Option<&Operation> {
        match self {
            Self::Known(operation) => Some(operation),
            Self::Unknown { .. } => None,
        }
    }

    pub(crate) fn claims(&self) -> &[Claim] {
        match self {
            Self::Known(operation) => &operation.state.claims,
            Self::Unknown { claims, .. } => claims,
        }
    }

    pub(crate) fn node(&self) -> Option<&str> {
        match self {
            Self::Known(operation) => Some(operation.state.node()),
            Self::Unknown { rest, .. } => rest.get("step")?.get("node")?.as_str(),
        }
    }
}

/// A node counts against its pool's budget until a newer version of it shows neither the taint nor
/// the directive. A write that is guarded by `version` could arrive at any time before that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub version: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub directive: Option<Directive>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct UnwritableNode {
    pub reason: String,
    /// The one that could not be written.
    pub directive: Option<Directive>,
    /// For how long a write that got no answer could still arrive.
    #[serde(rename = "lateWritesMs")]
    pub late_writes: Remaining,
}

/// It counts against the rate limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecentEviction {
    pub pool: String,
    pub node: String,
    #[serde(rename = "remainingMs", alias = "leftMs")]
    pub remaining: Remaining,
}

/// The moves of one drain that have gone well in a row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Streak {
    /// The UIDs of the latest.
    pub replacements: Vec<String>,
    pub slowest_ms: u64,
    #[serde(rename = "remainingMs")]
    pub remaining: Remaining,
}

/// A wait that grows with each failure in a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Backoff {
    #[serde(flatten)]
    pub why: Refusal,
    pub failures: u32,
    #[serde(rename = "remainingMs")]
    pub remaining: Remaining,
    /// Until then, a further failure counts as the next in a row.
    #[serde(rename = "rememberedMs")]
    pub remembered: Remaining,
    /// How much of its end a drain that goes well may skip.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "optionalMs")]
    pub optional: Option<Remaining>,
}

impl Backoff {
    /// `first` is doubled for each earlier failure, up to `longest`.
    pub(crate) fn after(earlier: u32, why: Refusal, first: Duration, longest: Duration) -> Self {
        let wait = first.saturating_mul(2_u32.saturating_pow(earlier)).min(longest);
        Self {
            why,
            failures: earlier.saturating_add(1),
            remaining: Remaining::of(wait),
            remembered: Remaining::of(wait + longest),
            optional: None,
        }
    }

    /// A wait that no failure has caused.
    pub(crate) fn pause(why: Refusal, wait: Duration) -> Self {
        let remaining = Remaining::of(wait);
        Self { why, failures: 0, remaining, remembered: remaining, optional: None }
    }

    pub(crate) fn holds(&self) -> bool {
        !self.remaining.is_over()
    }

    pub(super) fn count_down(&mut self, elapsed: Duration) {
        self.remaining.count_down(elapsed);
        self.remembered.count_down(elapsed);
    }
}

/// A move went wrong, so the workload stays where it is for a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stop {
    #[serde(flatten)]
    pub backoff: Backoff,
    pub pool: String,
    pub node: String,
    /// It stops only moves that can wait.
    pub is_elective: bool,
    /// Many such stops suggest that the scheduler and the plan disagree.
    pub counts_toward_a_halt: bool,
}

/// Where a replacement is, and where its forerunners were moved from for one cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Relocation {
    pub cause: Cause,
    pub node: String,
    pub earlier_nodes: Vec<String>,
    /// Until the fault has been seen to end on the last of those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub departure: Option<Departure>,
    /// How many moves in a row have led here, whatever their causes.
    pub moves: u32,
    #[serde(rename = "remainingMs")]
    pub remaining: Remaining,
}

/// Of the pod that was replaced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Departure {
    /// With its UID.
    Terminating(String),
    Gone,
}

/// What one pool's replacements of nodes have left.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Replacements {
    /// For how long each still counts against the hourly limit.
    #[serde(rename = "recentMs")]
    pub recent: Vec<Remaining>,
    /// By name, for how long a fault of each would stop the pool.
    #[serde(rename = "successorsMs")]
    pub successors: BTreeMap<String, Remaining>,
    /// By name: the bad host for whose pods each was launched.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub launched_for: BTreeMap<String, String>,
    pub stop: Option<Backoff>,
}

impl Replacements {
    pub(super) fn count_down(&mut self, elapsed: Duration) {
        let waits = self.recent.iter_mut().chain(self.successors.values_mut());
        waits.for_each(|remaining| remaining.count_down(elapsed));
        self.stop.iter_mut().for_each(|stop| stop.count_down(elapsed));
    }
}

/// Something that was done, or that came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ActionRecord {
    pub serial: u64,
    pub outcome: Outcome,
    /// Of the pod, or else of the node.
    pub uid: String,
    #[serde(flatten)]
    pub step: Step,
}
