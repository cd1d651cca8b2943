use std::collections::BTreeMap;

use super::{NodeAffinity, NodeTerm, Requirement};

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

    /// A CSI driver for local disks names the node in the volume's affinity, under a key of its own.
    pub(crate) fn is_local_to(&self, node: &str) -> bool {
        let is_its_name =
            |test: &Requirement| matches!(test, Requirement::In(names) if *names == [node]);
        let names_it = |term: &NodeTerm| {
            term.labels.0.iter().map(|(_, test)| test).chain(&term.name).any(is_its_name)
        };
        self.local || self.affinity.as_ref().is_some_and(|affinity| affinity.0.iter().all(names_it))
    }
}

/// How many volumes a node can attach, by CSI driver.
pub(crate) type AttachLimits = BTreeMap<String, usize>;
