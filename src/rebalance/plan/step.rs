use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use crate::rebalance::view::{Node, Pod};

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
    Advise,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// As `namespace/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// A prediction: the scheduler decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// How many to add.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<u32>,
    /// A stable word for scripts.
    pub code: String,
    /// A sentence for people.
    pub reason: String,
    /// Why the executor has not taken it yet, as a stable word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits: Option<String>,
}

/// Why something is not done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub code: String,
    pub reason: String,
}

impl Refusal {
    pub(crate) fn new(code: &str, reason: impl Into<String>) -> Self {
        Self { code: code.to_owned(), reason: reason.into() }
    }
}

impl Step {
    /// It describes one.
    pub(crate) fn is_of_a_wide_event(&self) -> bool {
        self.action == Action::Advise && self.code == "wide-event"
    }

    /// With what it waits for.
    pub(crate) fn sentence(&self) -> String {
        let waits = self.waits.as_ref().map(|waits| format!(" Waits: {waits}."));
        format!("{}{}", self.reason, waits.unwrap_or_default())
    }

    pub(in crate::rebalance) fn new(action: Action, code: &str, reason: impl Into<String>) -> Self {
        let (code, reason) = (code.to_owned(), reason.into());
        Self {
            action,
            pool: None,
            node: None,
            pod: None,
            to: None,
            nodes: None,
            code,
            reason,
            waits: None,
        }
    }

    pub(in crate::rebalance) fn refusing(action: Action, refusal: &Refusal) -> Self {
        Self::new(action, &refusal.code, &refusal.reason)
    }

    pub(in crate::rebalance) fn in_pool(self, pool: &str) -> Self {
        Self { pool: Some(pool.to_owned()), ..self }
    }

    pub(in crate::rebalance) fn on(self, node: &Node) -> Self {
        Self { node: Some(node.name.clone()), ..self.in_pool(&node.pool) }
    }

    pub(in crate::rebalance) fn of(self, pod: &Pod) -> Self {
        Self { pod: Some(pod.full_name()), ..self }
    }
}
