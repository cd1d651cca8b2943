//! What an operation needs that others compete for. A remedy names its claims, and
//! `executor/admission.rs` grants all of them or none.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::rebalance::view::Resources;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "on", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub(crate) enum Claim {
    /// A turn to disturb a workload. `owner` is its top controller, so that a rollout gains none.
    Workload { owner: String, controller_uid: String, most_at_once: usize },
    /// Room for a replacement, until it is bound.
    Placement { node: String, requests: Resources },
    /// A soft taint on a node. On Karpenter's nodes that takes a slot of the budget.
    Repel { node: String },
    /// One of the evictions that `moves.perMinute` allows.
    Rate { pool: String, node: String },
    /// One of the placeholders that a pool may have.
    Placeholder { pool: String },
    /// A turn to resize a pod. `rival` is the pod at whose cost that goes, and `millicores` the new request.
    Resize {
        node: String,
        pod_uid: String,
        rival: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        millicores: Option<u64>,
    },
    /// Room for a higher request, until the pod shows it.
    Room { node: String, requests: Resources },
    /// A pool's turn to replace a node. It outlives the Node.
    Replacement { pool: String },
    /// A request to replace a node. One that no operation claims is withdrawn.
    ReplacementRequest { node: String },
    /// Of a later release. It is kept as it was read.
    #[serde(untagged)]
    Unknown(Value),
}

impl Claim {
    /// What has to wait when an operation with this claim is deferred.
    pub(crate) fn backoff_key(&self) -> Option<String> {
        match self {
            Self::Workload { owner, .. } => Some(owner.clone()),
            Self::Placeholder { pool } => Some(format!("pool/{pool}")),
            Self::Resize { pod_uid, .. } => Some(Self::key_of_a_resize(pod_uid)),
            Self::Replacement { pool } => Some(format!("replace/{pool}")),
            Self::Placement { .. }
            | Self::Repel { .. }
            | Self::Rate { .. }
            | Self::Room { .. }
            | Self::ReplacementRequest { .. }
            | Self::Unknown(_) => None,
        }
    }

    pub(crate) fn key_of_a_resize(pod_uid: &str) -> String {
        format!("resize/{pod_uid}")
    }

    /// It is followed by the request that the pod was given.
    pub(crate) fn key_of_a_raised_request(pod_uid: &str) -> String {
        format!("raised/{pod_uid}/")
    }

    pub(crate) fn key_of_a_surge(owner: impl Display) -> String {
        format!("surge/{owner}")
    }
}
