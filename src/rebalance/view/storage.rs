use std::collections::BTreeMap;

use super::{Node, NodeAffinity, NodeTerm, Requirement};

/// One that is bound and is not being deleted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct VolumeClaim {
    pub volume: String,
    /// Only one node can have it attached.
    pub single_node: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Volume {
    /// Its data is on one node's disk.
    pub local: bool,
    pub affinity: Option<NodeAffinity>,
    /// From its zone and region labels, by label key.
    pub zones: Vec<(String, Requirement)>,
    /// The CSI driver that attaches it.
    pub driver: Option<String>,
}

impl Volume {
    /// Each current one, followed by the older name for it.
    pub(crate) const ZONE_LABELS: [&str; 4] = [
        "topology.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/zone",
        "topology.kubernetes.io/region",
        "failure-domain.beta.kubernetes.io/region",
    ];

    /// A CSI driver for local disks names the node in the volume's affinity, under a key of its own, and
    /// by its name or by any id. `all` are the cluster's nodes.
    pub(crate) fn is_local_to(&self, node: &Node, all: &[Node]) -> bool {
        if self.local {
            return true;
        }
        let Some(affinity) = &self.affinity else { return false };
        let is_its_name =
            |test: &Requirement| matches!(test, Requirement::In(names) if *names == [&*node.name]);
        let names_it = |term: &NodeTerm| {
            term.labels.0.iter().map(|(_, test)| test).chain(&term.name).any(is_its_name)
        };
        // A zone may have only one node just now.
        let is_of_a_place = |key: &str| key.ends_with("zone") || key.ends_with("region");
        let mut keys = affinity.0.iter().flat_map(|term| &term.labels.0).map(|(key, _)| key);
        affinity.0.iter().all(names_it)
            || keys.any(|key| !is_of_a_place(key))
                && affinity.admits(node)
                && all.iter().all(|other| other.name == node.name || !affinity.admits(other))
    }
}

/// The CSI drivers of a node, each with how many volumes it can attach.
pub(crate) type AttachLimits = BTreeMap<String, Option<usize>>;
