//! What makes a pod's replacement.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::{MoveMark, Resources};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, EnumString, IntoStaticStr)]
pub(crate) enum ControllerKind {
    #[default]
    ReplicaSet,
    StatefulSet,
    ReplicationController,
    GameServerSet,
    /// An operator's, such as a database cluster. Its objects are never read.
    Other,
}

/// A pod's controller, as the pod itself tells of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Workload {
    pub kind: ControllerKind,
    /// As `namespace/name`.
    pub name: String,
    pub uid: String,
    /// The top controller, such as `Deployment shop/web`. The ReplicaSets of a rollout share it.
    pub owner: String,
}

impl Workload {
    /// As `namespace/name`.
    pub(crate) fn deployment(&self) -> Option<&str> {
        self.owner.strip_prefix("Deployment ")
    }

    /// Such as `Deployment`, or an operator's `Kind.group`.
    pub(crate) fn kind_of_owner(&self) -> &str {
        self.owner.split(' ').next().unwrap_or_default()
    }
}

/// The same, as its own object tells of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Controller {
    pub uid: String,
    /// As in [`Workload`], but for a fleet's.
    pub owner: String,
    pub replicas: usize,
    /// Of a pod of its template.
    pub requests: Resources,
    /// It replaces a pod only while those before it are Ready.
    pub is_ordered: bool,
    pub move_mark: MoveMark,
}
