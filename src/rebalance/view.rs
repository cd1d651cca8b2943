//! The little of a cluster that planning needs. Whole objects would cost gigabytes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Resources, plan::Scope};
use crate::model::{Cause, Directive, Hardness, State, Verdict};

pub(crate) type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default)]
pub(crate) struct ClusterView {
    pub nodes: Vec<Node>,
    pub pods: Vec<Arc<Pod>>,
    /// Those of the last plan: an event takes more to begin than to go on.
    pub wide_events: BTreeSet<Scope>,
}

#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(crate) struct Node {
    pub name: String,
    /// The `resourceVersion` that a write must find.
    pub version: String,
    pub pool: String,
    pub zone: Option<String>,
    pub instance_type: Option<String>,
    pub labels: Arc<Labels>,
    pub foreign_taints: Vec<Taint>,
    pub allocatable: Resources,
    pub ready: bool,
    pub cordoned: bool,
    pub paused: bool,
    pub verdict: Verdict,
    pub taint: Option<Hardness>,
    pub directive: Option<Directive>,
    /// Its agent was heard lately, and said what the marks say.
    pub fresh: bool,
    /// Of the finding behind the breach.
    pub severity: f64,
    /// Of the disks that belong to the node.
    pub disks: Arc<[DiskHistory]>,
}

/// What one disk usually takes for one kind of work.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DiskHistory {
    pub device: String,
    /// With its role, since virtio disks have no model.
    pub model: String,
    pub kind: String,
    pub await_seconds: f64,
}

impl Node {
    /// Silence does not lift a breach, but it is no ground for `ok`.
    pub(crate) fn state(&self) -> State {
        match self.verdict.state {
            State::Ok if !self.fresh => State::Unknown,
            state => state,
        }
    }

    /// While breached or on probation.
    pub(crate) fn cause(&self) -> Option<Cause> {
        let episode = self.verdict.episode.as_ref();
        episode.filter(|_| self.verdict.state.is_breached()).map(|episode| episode.cause)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

/// A pod that is bound to a node and has not finished.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// For the mirror of a static pod.
    pub static_hash: Option<String>,
    pub node: String,
    pub labels: Labels,
    pub owner: Owner,
    pub terminating: bool,
    /// With one of the node's `pods` among them.
    pub requests: Resources,
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
    /// The annotation that forbids moving it.
    pub pinned_by: Option<&'static str>,
    pub uses_host_path: bool,
    /// A constraint that fit cannot evaluate, in words.
    pub unevaluated: Option<&'static str>,
    pub repulsions: Vec<Repulsion>,
}

impl Pod {
    /// What the kubelet names its cgroup after.
    pub(crate) fn cgroup_uid(&self) -> &str {
        self.static_hash.as_ref().unwrap_or(&self.uid)
    }

    pub(crate) fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Owner {
    #[default]
    None,
    /// A ReplicaSet, StatefulSet or replication controller, which makes a replacement.
    Replicated,
    DaemonSet,
    Job,
    /// The kubelet, from a file.
    Static,
    Other(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Toleration {
    /// Empty for every key.
    pub key: String,
    /// `None` for every value.
    pub value: Option<String>,
    /// Empty for every effect.
    pub effect: String,
}

/// A required anti-affinity term, which keeps other pods away from this one. It is read widely:
/// it covers every pod that the real term might.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Repulsion {
    pub topology_key: String,
    pub own_namespace_only: bool,
    pub labels: Labels,
}
