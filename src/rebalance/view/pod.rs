use super::{NodeAffinity, Selector, Taint};
use crate::rebalance::{Resources, view::Labels};

/// A pod that has not finished.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(crate) struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// For the mirror of a static pod.
    pub static_hash: Option<String>,
    /// In seconds, by the API server's clock. It only orders the pods of one workload.
    pub created: i64,
    /// `None` until it is bound.
    pub node: Option<String>,
    /// Where the scheduler keeps room for it meanwhile.
    pub nominated: Option<String>,
    pub labels: Labels,
    pub owner: Owner,
    pub ready: bool,
    pub terminating: bool,
    /// With one of the node's `pods` among them.
    pub requests: Resources,
    pub moves_first: bool,
    /// The annotation that forbids moving it.
    pub pinned_by: Option<&'static str>,
    pub uses_host_path: bool,
    pub rules: Rules,
}

impl Pod {
    /// What the kubelet names its cgroup after.
    pub(crate) fn cgroup_uid(&self) -> &str {
        self.static_hash.as_ref().unwrap_or(&self.uid)
    }

    pub(crate) fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub(crate) fn is_on(&self, node: &str) -> bool {
        self.node.as_deref() == Some(node)
    }

    /// What would make its replacement.
    pub(crate) fn workload(&self) -> Option<&Workload> {
        match &self.owner {
            Owner::Replicated(workload) => Some(workload),
            _ => None,
        }
    }

    pub(crate) fn tolerates(&self, taint: &Taint) -> bool {
        self.rules.tolerations.iter().any(|toleration| {
            (toleration.effect.is_empty() || toleration.effect == taint.effect)
                && (toleration.key.is_empty() || toleration.key == taint.key)
                && toleration.value.as_ref().is_none_or(|value| *value == taint.value)
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Owner {
    #[default]
    None,
    /// A ReplicaSet, StatefulSet or replication controller, which makes a replacement.
    Replicated(Workload),
    DaemonSet,
    Job,
    /// The kubelet, from a file.
    Static,
    Other(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Workload {
    pub uid: String,
    /// Such as `ReplicaSet web-5d8f`.
    pub title: String,
}

/// Where the scheduler must not put a pod. Preferences are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rules {
    pub node_selector: Selector,
    pub node_affinity: Option<NodeAffinity>,
    pub tolerations: Vec<Toleration>,
    pub host_ports: Vec<HostPort>,
    pub affinity: Vec<PodTerm>,
    pub anti_affinity: Vec<PodTerm>,
    pub spreads: Vec<Spread>,
    /// As `namespace/name`.
    pub claims: Vec<String>,
    /// A constraint that fit cannot evaluate, in words.
    pub unevaluated: Option<&'static str>,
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HostPort {
    /// `None` for every address.
    pub address: Option<String>,
    pub protocol: String,
    pub port: i32,
}

/// Some pods, and the node label whose values make up their neighbourhoods.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct PodTerm {
    pub pods: Selector,
    pub namespaces: Vec<String>,
    /// It adds to `namespaces`.
    pub namespace_selector: Option<Selector>,
    pub topology_key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Spread {
    /// Of the pod's own namespace.
    pub pods: Selector,
    pub topology_key: String,
    pub max_skew: usize,
    pub min_domains: usize,
    /// Nodes outside the pod's node selector and affinity are not counted.
    pub honours_affinity: bool,
    /// Nor are those with a taint that it does not tolerate.
    pub honours_taints: bool,
}
