//! What would replace a node's machine.

use strum::Display;

use super::{Catalogue, Node};

const GARDENER_LABEL: &str = "worker.gardener.cloud/pool";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub(crate) enum Replacer {
    Karpenter,
    #[strum(serialize = "Cluster API")]
    ClusterApi,
    #[strum(serialize = "medik8s")]
    Medik8s,
    Gardener,
}

impl Replacer {
    pub(crate) fn of(node: &Node, catalogue: &Catalogue) -> Option<Self> {
        if node.node_claim.is_some() {
            Some(Self::Karpenter)
        } else if catalogue.health_checks.values().any(|nodes| nodes.matches(&node.labels)) {
            Some(Self::Medik8s)
        } else if node.labels.contains_key(GARDENER_LABEL) {
            Some(Self::Gardener)
        } else {
            node.has_a_cluster_api_machine.then_some(Self::ClusterApi)
        }
    }
}
