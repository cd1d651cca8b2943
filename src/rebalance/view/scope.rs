use serde::{Deserialize, Serialize};

use super::Node;

/// Nodes that can fail together.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    derive_more::Display
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scope {
    #[display("pool {_0}")]
    Pool(String),
    #[display("zone {_0}")]
    Zone(String),
    #[display("the cluster")]
    Cluster,
}

impl Scope {
    pub(crate) fn includes(&self, node: &Node) -> bool {
        match self {
            Self::Pool(name) => node.pool == *name,
            Self::Zone(name) => node.zone.as_ref() == Some(name),
            Self::Cluster => true,
        }
    }

    pub(crate) fn kind_and_name(&self) -> (&'static str, &str) {
        match self {
            Self::Pool(name) => ("pool", name),
            Self::Zone(name) => ("zone", name),
            Self::Cluster => ("cluster", ""),
        }
    }
}
