//! One line of a plan, or of the record of what was done.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::view::{Node, Pod};
use crate::model::{Code, Moment, Refusal, text::clock};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, Display, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Action {
    Quarantine,
    Withhold,
    Repel,
    Release,
    Move,
    /// Of a whole node, by its scheduler.
    Drain,
    Resize,
    Replace,
    Advise,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub action: Action,
    pub pool: Option<String>,
    pub node: Option<String>,
    /// As `namespace/name`.
    pub pod: Option<String>,
    /// A prediction: the scheduler decides.
    pub to: Option<String>,
    /// How many to add.
    pub nodes: Option<u32>,
    pub code: Code,
    /// A sentence for people.
    pub reason: String,
    /// Why the executor has not taken it yet.
    pub waits: Option<Code>,
    /// When that wait ends, in Unix seconds, where it is known.
    pub due: Option<i64>,
}

/// What came of a step.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Outcome {
    /// A Node was written, or a placeholder created.
    Done,
    Evicted,
    /// A rollout was begun, so that the new pod is Ready before the old one goes.
    Surged,
    Resized,
    /// A node was handed over to be replaced.
    Requested,
    /// A pod's replacement is Ready, or a node's successor.
    Replaced,
    /// A resized pod waits less.
    Helped,
    /// A surge, a resize or a request was taken back.
    Undone,
    /// The workload was scaled down, deleted or rolled out in mid-move.
    Superseded,
    /// Nothing was changed, and it will be tried again.
    Deferred,
    Stopped,
}

impl Step {
    /// For a blocker.
    pub(crate) fn blocks_everything(&self) -> bool {
        self.pool.is_none() && self.code != Code::ReceiverFailing
    }

    /// It describes one.
    pub(crate) fn is_of_a_wide_event(&self) -> bool {
        self.action == Action::Advise && self.code == Code::WideEvent
    }

    /// Why it is not taken yet, or else why it is refused.
    pub(crate) fn obstacle(&self) -> &Code {
        self.waits.as_ref().unwrap_or(&self.code)
    }

    /// With what it waits for.
    pub(crate) fn sentence(&self) -> String {
        let Self { reason, waits: Some(waits), .. } = self else { return self.reason.clone() };
        let until = self.due.map(|due| clock(due, " until %H:%M:%S UTC")).unwrap_or_default();
        let waits = format!("Waits for {} ({waits}){until}.", waits.awaited());
        // Nothing may follow a command, which someone will copy.
        if reason.ends_with('.') {
            format!("{reason} {waits}")
        } else {
            format!("{waits} {reason}")
        }
    }

    pub(super) fn wait_for(&mut self, why: &Refusal, now: Moment) {
        self.waits = Some(why.code.clone());
        self.due = why.ends_in.map(|wait| (now + wait).unix_seconds());
    }

    pub(crate) fn new(action: Action, code: Code, reason: impl Into<String>) -> Self {
        Self {
            action,
            pool: None,
            node: None,
            pod: None,
            to: None,
            nodes: None,
            code,
            reason: reason.into(),
            waits: None,
            due: None,
        }
    }

    pub(super) fn refusing(action: Action, refusal: &Refusal) -> Self {
        Self::new(action, refusal.code.clone(), &refusal.reason)
    }

    /// The same subject, with why it waits.
    pub(super) fn held_up_by(&self, why: &Refusal) -> Self {
        Self { code: why.code.clone(), reason: why.reason.clone(), to: None, ..self.clone() }
    }

    pub(super) fn in_pool(self, pool: &str) -> Self {
        Self { pool: Some(pool.to_owned()), ..self }
    }

    pub(super) fn on(self, node: &Node) -> Self {
        Self { node: Some(node.name.clone()), ..self.in_pool(&node.pool) }
    }

    pub(super) fn of(self, pod: &Pod) -> Self {
        Self { pod: Some(pod.full_name()), ..self }
    }
}
