//! The cluster as its watches and its agents have told of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{NodeState, Pods, peers::PeerMedians};
use crate::{
    cluster::Update,
    config::Policy,
    model::{Freezes, Moment, Platform},
    present::PoolSummary,
    rebalance::{
        ClusterView,
        ledger::Stored,
        view::{ApiOutage, BackendError, Catalogue, Node},
    },
};

#[derive(Debug, smart_default::SmartDefault)]
pub(crate) struct ClusterState {
    /// Boxed, since a third of the places in a map stand empty.
    pub nodes: BTreeMap<String, Box<NodeState>>,
    nodes_listed: bool,
    nodes_version: u64,
    pub pods: Pods,
    #[default(Catalogue { awaits_namespaces: true, awaits_attach_limits: true, ..<_>::default() })]
    pub catalogue: Catalogue,
    /// By pool, the seconds that have been counted since this aggregator started.
    pub usage: BTreeMap<String, PoolSummary>,
    pub peers: PeerMedians,
    /// Until the executor takes it.
    pub ledger: Option<Stored>,
    pub api_outage: Option<ApiOutage>,
    pub troubles: Vec<BackendError>,
    pub freezes: Freezes,
    /// Each after the node that it is leaving, until its replacement is Ready.
    pub pods_on_the_move: Vec<(String, String)>,
}

pub(crate) struct NodeChanges {
    pub set: Vec<String>,
    pub removed: Vec<String>,
    /// A kubelet has posted its status, with no news in it.
    pub is_everyday: bool,
}

impl ClusterState {
    pub(crate) fn update_nodes(&mut self, update: Update<Node>) -> NodeChanges {
        let (set, mut removed) = match update {
            Update::Set(name, node) => (vec![(name, node)], Vec::new()),
            Update::Remove(name) => (Vec::new(), vec![name]),
            Update::All(nodes) => {
                self.nodes_listed = true;
                let listed: BTreeSet<_> = nodes.iter().map(|(name, _)| name).collect();
                let gone =
                    self.nodes.keys().filter(|name| !listed.contains(name)).cloned().collect();
                (nodes, gone)
            }
        };
        let mut is_everyday = set.len() == 1 && removed.is_empty();
        let names = set.iter().map(|(name, _)| name.clone()).collect();
        for (name, node) in set {
            let state = self.nodes.entry(name).or_default();
            self.nodes_version = self.nodes_version.max(node.version);
            is_everyday =
                is_everyday && node == Node { version: node.version, ..state.node.clone() };
            state.update(node);
        }
        removed.retain(|name| self.nodes.remove(name).is_some());
        NodeChanges { set: names, removed, is_everyday }
    }

    /// `None` until both watches have caught up: half a cluster would give a wrong budget.
    pub(crate) fn view(
        &self,
        now: Moment,
        platform: Platform,
        policy: &Policy,
    ) -> Option<ClusterView> {
        let mut catalogue = self.catalogue.clone();
        // Whatever else is missing makes a pod unevaluated. A missing limit would be no limit.
        if catalogue.awaits_attach_limits {
            catalogue.claims = Arc::default();
        }
        (self.nodes_listed && self.pods.listed).then(|| ClusterView {
            platform,
            unix_seconds: now.unix_seconds(),
            nodes: self.nodes.values().map(|state| state.joined(policy, now)).collect(),
            nodes_version: self.nodes_version,
            pods: self.pods.all(),
            catalogue,
            freezes: self.freezes.at(now.unix_seconds()),
            api_outage: self.api_outage.clone(),
            troubles: self.troubles.clone(),
        })
    }
}
