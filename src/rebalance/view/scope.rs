use std::fmt;

use serde::{Deserialize, Serialize};

use super::Node;

/// Nodes that can fail together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scope {
    Pool(String),
    Zone(String),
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

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pool(name) => write!(f, "pool {name}"),
            Self::Zone(name) => write!(f, "zone {name}"),
            Self::Cluster => f.write_str("the cluster"),
        }
    }
}
