//! The little of a cluster that planning needs. Whole objects would cost gigabytes.

mod game_server;
mod labels;
mod node;
mod pod;
mod selector;
mod shared;
mod storage;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub(crate) use game_server::GameServer;
pub(crate) use labels::Labels;
pub(crate) use node::{CpuNeed, DiskHistory, Evidence, Node, Offender, Taint};
pub(crate) use pod::{HostPort, Owner, Pod, PodTerm, Rules, Spread, Toleration, Workload};
pub(crate) use selector::{NodeAffinity, NodeTerm, Selector, Test};
pub(crate) use shared::{Parts, Shared};
pub(crate) use storage::{AttachLimits, Claim, Volume};

use super::plan::{Refusal, Scope};

#[derive(Clone, Debug, Default)]
pub(crate) struct ClusterView {
    pub nodes: Vec<Node>,
    /// The highest version that any Node has been seen at.
    pub nodes_version: u64,
    pub pods: Vec<Arc<Pod>>,
    pub catalogue: Catalogue,
    pub past: Past,
}

/// Shared between views, since it seldom changes.
pub(crate) type ByName<T> = Arc<BTreeMap<String, T>>;

/// What pods refer to. A pod that needs something which is missing here cannot be evaluated.
#[derive(Clone, Debug, Default)]
pub(crate) struct Catalogue {
    pub namespaces: ByName<Labels>,
    /// By `namespace/name`.
    pub claims: ByName<Claim>,
    pub volumes: ByName<Volume>,
    /// By node.
    pub attach_limits: ByName<AttachLimits>,
    /// Whether each Agones Fleet is `Distributed`, by `namespace/name`.
    pub fleets: ByName<bool>,
}

impl Catalogue {
    /// Whether the pod's workload asks to be spread. A `Packed` fleet never does.
    pub(crate) fn spreads(&self, pod: &Pod) -> bool {
        pod.server.as_ref().map_or(pod.asks_to_spread, |server| {
            self.fleets.get(&server.fleet).copied().unwrap_or(server.is_distributed)
        })
    }

    /// With its name.
    pub(crate) fn volume_of(&self, claim: &str) -> Option<(&str, &Volume)> {
        let name = &self.claims.get(claim)?.volume;
        Some((name, self.volumes.get(name)?))
    }
}

/// What earlier plans and moves leave for this one. A snapshot has none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Past {
    /// An event takes more to begin than to go on.
    pub wide_events: BTreeSet<Scope>,
    /// Nodes that have given up their slot in this episode, and have not had one since.
    pub yielded: BTreeSet<String>,
    /// Nodes that must keep their taint until a replacement is bound.
    pub sources: BTreeSet<String>,
    /// Evicted pods whose replacements are still to come, with the node that each should get.
    pub expected: Vec<(Arc<Pod>, String)>,
    /// The UIDs of workloads whose last attempt evicted nothing.
    pub held_up: BTreeSet<String>,
    /// By the UID of a workload, or of one pod.
    pub stopped: BTreeMap<String, Refusal>,
    /// The same for moves that no breach calls for.
    pub given_up: BTreeMap<String, Refusal>,
    /// By pool.
    pub halted: BTreeMap<String, Refusal>,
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
