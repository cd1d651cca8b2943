use serde::Serialize;
use strum::{Display, IntoStaticStr, VariantArray};

use super::Refusal;
use crate::rebalance::view::{Node, Pod};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Action {
    Quarantine,
    Withhold,
    Release,
    Move,
    Advise,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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
    /// A stable word for scripts.
    pub code: String,
    /// A sentence for people.
    pub reason: String,
}

impl Step {
    pub(super) fn new(action: Action, code: &str, reason: impl Into<String>) -> Self {
        let (code, reason) = (code.to_owned(), reason.into());
        Self { action, pool: None, node: None, pod: None, to: None, code, reason }
    }

    pub(super) fn refusing(action: Action, refusal: &Refusal) -> Self {
        Self::new(action, refusal.code, &refusal.reason)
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
