//! What every aggregator must know of the others' acts. It is written by compare-and-swap before
//! the act itself, and holds the time that is left of each wait, never a deadline.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::{
    model::Directive,
    rebalance::{
        Step,
        plan::{Refusal, Reservation, Scope},
    },
};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Ledger {
    /// The last number that a move or a deed was given.
    pub serial: u64,
    pub wide_events: BTreeSet<Scope>,
    /// By node.
    pub slots: BTreeMap<String, Slot>,
    /// The episode in which each node gave up its slot.
    pub yielded: BTreeMap<String, String>,
    pub moves: Vec<Passage>,
    /// Those that still count against the rate limits.
    pub evictions: Vec<Spent>,
    /// By workload UID.
    pub rests: BTreeMap<String, Rest>,
    /// By workload UID.
    pub stops: BTreeMap<String, Stop>,
    /// The replacements of noisy pods, by UID. Each is kept this long, and while the pod lives.
    pub moved: BTreeMap<String, Left>,
    /// By pool.
    pub rooms: BTreeMap<String, Room>,
    /// The latest deeds, so that every replica can tell its consumers.
    pub journal: Vec<Deed>,
}

/// Milliseconds, counted from when the ledger was read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Left(u64);

impl Left {
    pub(super) fn of(span: Duration) -> Self {
        Self(span.as_millis() as u64)
    }

    pub(super) fn is_over(self) -> bool {
        self.0 == 0
    }
}

/// A part of a pool's budget. It is held until the Node is seen open at a later version, since a
/// write that is guarded by `version` could arrive at any time before that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub version: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub directive: Option<Directive>,
}

/// A move that has begun.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Passage {
    pub serial: u64,
    pub pool: String,
    pub from: String,
    /// The prediction, until the replacement is bound.
    pub to: String,
    pub pod: String,
    pub uid: String,
    pub workload: String,
    pub code: String,
    pub reason: String,
    pub is_offender: bool,
    pub is_elective: bool,
    /// The nodes that repel its replacement.
    pub repels: Vec<String>,
    /// Where the replacement must land, for a pod that is brought home.
    pub home: Option<Reservation>,
    /// Its UID, once it is bound.
    pub replacement: Option<String>,
    /// If not, its replacement need not become Ready either.
    pub was_ready: bool,
    pub newest: Newest,
    pub phase: Phase,
    pub left_ms: Left,
    /// How often its `repel` has been renewed, and when that is next due.
    pub renewals: u32,
    pub renew_ms: Left,
}

/// A workload's newest pods at the eviction. Any that is newer still is a replacement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Newest {
    pub created: i64,
    pub uids: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Phase {
    /// The `repel` has yet to show.
    Tainting,
    /// The call may have been made. Whoever finds this must not make it again.
    Evicting,
    /// The pod is terminating. A StatefulSet replaces it only after that.
    Leaving,
    Binding,
    Starting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Spent {
    pub pool: String,
    pub node: String,
    pub left_ms: Left,
}

/// A workload's wait before its next move.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rest {
    pub code: String,
    /// Attempts in a row that evicted nothing.
    pub setbacks: u32,
    pub left_ms: Left,
}

/// A move went wrong, so the workload stays where it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Stop {
    #[serde(flatten)]
    pub why: Refusal,
    pub pool: String,
    pub node: String,
    /// It stops only elective moves, and those for as long as the workload has pods.
    pub is_elective: bool,
    /// `None` for as long as the node is breached.
    pub left_ms: Option<Left>,
}

/// An attempt to make room with placeholders, or the back-off after one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Room {
    pub serial: u64,
    /// The UIDs of the pods that still want a placeholder.
    pub pods: BTreeSet<String>,
    /// Attempts in a row that failed, with why the last did while the back-off lasts.
    pub failures: u32,
    pub failure: Option<Refusal>,
    pub left_ms: Left,
}

/// Something that was done, or that came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Deed {
    pub serial: u64,
    pub outcome: Outcome,
    /// Of the pod, or else of the node.
    pub uid: String,
    #[serde(flatten)]
    pub step: Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Outcome {
    /// A Node was written.
    Done,
    Evicted,
    Replaced,
    /// Nothing was evicted, and the move will be tried again.
    Deferred,
    Stopped,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    ledger: T,
}

impl Ledger {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let unreadable = |error: serde_json::Error| error.to_string();
        let Versioned { version, ledger: () } = serde_json::from_str(text).map_err(unreadable)?;
        if version != VERSION {
            return Err(format!("it is in version {version}, and this release reads {VERSION}"));
        }
        serde_json::from_str(text).map_err(unreadable)
    }

    pub(crate) fn text(&self) -> String {
        serde_json::to_string(&Versioned { version: VERSION, ledger: self })
            .expect("a ledger has no map with other than string keys")
    }

    pub(super) fn aged(mut self, span: Duration) -> Self {
        let waits = (self.moves.iter_mut())
            .flat_map(|passage| [&mut passage.left_ms, &mut passage.renew_ms])
            .chain(self.evictions.iter_mut().map(|spent| &mut spent.left_ms))
            .chain(self.rests.values_mut().map(|rest| &mut rest.left_ms))
            .chain(self.stops.values_mut().filter_map(|stop| stop.left_ms.as_mut()))
            .chain(self.rooms.values_mut().map(|room| &mut room.left_ms))
            .chain(self.moved.values_mut());
        waits.for_each(|left| left.0 = left.0.saturating_sub(Left::of(span).0));
        self
    }

    pub(super) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(super) fn note(&mut self, outcome: Outcome, uid: &str, step: Step) {
        let (serial, step) = (self.next_serial(), Step { waits: None, ..step });
        self.journal.push(Deed { serial, outcome, uid: uid.to_owned(), step });
    }
}
