//! What makes a pod's replacement.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::Resources;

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
    /// Only one whose pods say that they may be moved.
    Job,
}

/// A pod's controller, as the pod itself tells of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Workload {
    pub kind: ControllerKind,
    /// As `namespace/name`.
    pub name: String,
    pub uid: String,
    /// The ReplicaSets of a rollout share it.
    pub owner: TopOwner,
}

/// A workload's top controller. It is stored and shown as text, such as `Deployment shop/web`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(derive_more::Display, serde_with::SerializeDisplay, Deserialize)]
#[serde(from = "String")]
#[display("{kind}{}{name}", if kind.is_empty() { "" } else { " " })]
pub(crate) struct TopOwner {
    /// Such as `Deployment`, or an operator's `Kind.group`.
    pub kind: String,
    /// As `namespace/name`.
    pub name: String,
}

/// An object that owns another, in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ObjectRef {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

impl From<String> for TopOwner {
    fn from(text: String) -> Self {
        let (kind, name) = text.split_once(' ').unwrap_or(("", &text));
        Self { kind: kind.to_owned(), name: name.to_owned() }
    }
}

impl Workload {
    /// As `namespace/name`.
    pub(crate) fn deployment(&self) -> Option<&str> {
        (self.owner.kind == "Deployment").then_some(&self.owner.name)
    }
}

/// The same, as its own object tells of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Controller {
    pub uid: String,
    /// As in [`Workload`], but for a fleet's.
    pub owner: TopOwner,
    /// Such as a ReplicaSet's Deployment.
    pub parent: Option<Box<ObjectRef>>,
    pub replicas: usize,
    /// Of a pod of its template.
    pub requests: Resources,
    /// It replaces a pod only while those before it are Ready.
    pub is_ordered: bool,
    pub min_ready_seconds: Option<u64>,
    pub move_mark: MoveMark,
}

/// What a surge needs to know of a Deployment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Deployment {
    pub generation: i64,
    pub replicas: usize,
    /// A digest of its pod template, without our annotation.
    pub template: String,
    /// The value of that annotation.
    pub surge_mark: Option<String>,
    pub is_rolling_out: bool,
    /// Why a rollout of one replica would not start the new pod first. It goes after "its Deployment".
    pub cannot_surge: Option<&'static str>,
    pub move_mark: MoveMark,
}

/// A value of the annotation `partywall.io/move`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString)]
#[strum(ascii_case_insensitive)]
pub(crate) enum MoveMark {
    /// The same as no annotation.
    #[default]
    Auto,
    First,
    /// Its owner recreates it, and nothing on a `hostPath` would be missed.
    Allow,
    Never,
    /// It may be `never` with a typo, so it counts as that.
    #[strum(disabled)]
    NotUnderstood,
}

impl MoveMark {
    pub(crate) fn of(annotation: Option<&String>) -> Self {
        annotation.map_or(Self::Auto, |text| text.trim().parse().unwrap_or(Self::NotUnderstood))
    }
}

/// An Agones `GameServer`. Whether players are on it shows here alone, never on its pod.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct GameServer {
    pub uid: String,
    pub version: String,
    /// `Shutdown` also while it is being deleted.
    pub state: String,
    /// Its `GameServerSet`, without which nothing replaces it.
    pub set: Option<Workload>,
    /// As `namespace/name`.
    pub fleet: String,
    /// By its own spec, which its Fleet's overrides.
    pub is_distributed: bool,
    /// Otherwise Agones chooses a free host port for the replacement.
    pub has_static_port: bool,
    /// The value of our label that steers allocations away from it.
    pub cause_label: Option<String>,
}

impl GameServer {
    /// It waits for players.
    pub(crate) fn is_idle(&self) -> bool {
        self.state == "Ready"
    }

    pub(crate) fn is_in_use(&self) -> bool {
        matches!(&*self.state, "Allocated" | "Reserved")
    }
}
