use std::{collections::BTreeMap, sync::Arc};

use super::{Catalogue, Freezes, Node, Pod};
use crate::{
    model::{Moment, Platform},
    rebalance::code::Refusal,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct ClusterView {
    pub platform: Platform,
    pub nodes: Vec<Node>,
    /// The highest version that any Node has been seen at.
    pub nodes_version: u64,
    pub pods: Vec<Arc<Pod>>,
    pub catalogue: Catalogue,
    /// Those in force.
    pub freezes: Freezes,
    /// The rest is then as it was last seen.
    pub api_outage: Option<ApiOutage>,
    pub troubles: Vec<Trouble>,
}

/// What keeps a standalone aggregator from storing its state, or from acting in Nomad.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Trouble {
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
