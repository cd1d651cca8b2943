//! What to do about breached nodes, and what was refused. `docs/plan.md` lists the codes.

mod fit;
mod movable;
mod moves;
mod peers;
mod quarantine;
mod step;
mod wide;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
pub(crate) use step::{Action, Step};
pub(crate) use wide::Scope;

use super::{ClusterView, view::Node};
use crate::{config::QuarantineSettings, model::Directive};

/// Complete, with the moves that follow from its own quarantines.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    pub refused: Vec<Step>,
    /// What each node's directive should be. The others should have none.
    #[serde(skip)]
    pub directives: BTreeMap<String, Directive>,
    #[serde(skip)]
    pub wide_events: BTreeSet<Scope>,
}

/// The same view gives the same plan, in whatever order it lists nodes and pods.
pub(crate) fn plan(cluster: &ClusterView, settings: QuarantineSettings) -> Plan {
    let mut nodes: Vec<&Node> = cluster.nodes.iter().collect();
    nodes.sort_by_key(|node| &node.name);
    let mut pools: BTreeMap<&str, Vec<&Node>> = BTreeMap::new();
    for node in &nodes {
        pools.entry(&node.pool).or_default().push(node);
    }

    let mut plan = Plan::default();
    wide::recognise(&nodes, &cluster.wide_events, &mut plan);
    let mut sources = Vec::new();
    for pool in pools.values() {
        sources.extend(quarantine::allot(pool, settings, &mut plan));
    }
    moves::drain(sources, &nodes, &cluster.pods, &mut plan);
    peers::advise(&nodes, &mut plan);
    plan
}

/// Why something is not done.
#[derive(Clone, Debug, PartialEq)]
struct Refusal {
    code: &'static str,
    reason: String,
}

impl Refusal {
    fn new(code: &'static str, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into() }
    }
}

#[cfg(test)]
mod tests;
