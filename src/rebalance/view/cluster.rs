use std::{collections::BTreeMap, sync::Arc};

use super::{Catalogue, Node, Pod};
use crate::model::{Code, Freezes, Moment, Platform, Refusal};

#[derive(Clone, Debug, Default)]
pub(crate) struct ClusterView {
    pub platform: Platform,
    /// The date, for what Kubernetes objects date. No wait of ours runs on it.
    pub unix_seconds: i64,
    pub nodes: Vec<Node>,
    /// The highest version that any Node has been seen at.
    pub nodes_version: u64,
    pub pods: Vec<Arc<Pod>>,
    pub catalogue: Catalogue,
    /// Those in force.
    pub freezes: Freezes,
    /// The rest is then as it was last seen.
    pub api_outage: Option<ApiOutage>,
    pub troubles: Vec<BackendError>,
}

/// A blocker that the planner cannot see for itself, such as a full disk or a failing receiver.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BackendError {
    /// `None` if it concerns all.
    pub node: Option<String>,
    pub why: Refusal,
}

#[derive(Clone, Debug)]
pub(crate) struct ApiOutage {
    /// When the API server last answered.
    pub since: Moment,
    pub error: String,
}

impl ClusterView {
    pub(crate) fn has_trouble(&self, node: &Node, code: &Code) -> bool {
        self.troubles.iter().any(|it| it.node.as_ref() == Some(&node.name) && it.why.code == *code)
    }
    pub(crate) fn pools(&self) -> BTreeMap<&str, Vec<&Node>> {
        by_pool(&self.nodes)
    }
}

/// Pools and their nodes, both by name.
pub(crate) fn by_pool(nodes: &[Node]) -> BTreeMap<&str, Vec<&Node>> {
    let mut pools: BTreeMap<&str, Vec<&Node>> = BTreeMap::new();
    for node in nodes {
        pools.entry(&node.pool).or_default().push(node);
    }
    pools.values_mut().for_each(|nodes| nodes.sort_by_key(|node| &node.name));
    pools
}
