//! What to do about breached nodes, and what was refused. `docs/plan.md` lists the codes.

mod fit;
mod movable;
mod moves;
mod offenders;
mod peers;
mod quarantine;
mod slots;
mod step;
mod wide;

use std::collections::{BTreeMap, BTreeSet};

pub(super) use moves::{Move, Recheck};
use serde::Serialize;
pub(super) use slots::{Slots, is_shut, shuts};
pub(crate) use step::{Action, Refusal, Step};
pub(crate) use wide::Scope;

use super::ClusterView;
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
    /// Nodes that give up their slot.
    #[serde(skip)]
    pub yielding: BTreeSet<String>,
    /// In the order in which to make them.
    #[serde(skip)]
    pub moves: Vec<Move>,
}

/// The same view gives the same plan, in whatever order it lists nodes and pods.
pub(crate) fn plan(cluster: &ClusterView, settings: QuarantineSettings) -> Plan {
    let pools = cluster.pools();
    let nodes: Vec<_> = pools.values().flatten().copied().collect();
    let tenants = movable::Tenants::of(cluster);

    let mut plan = Plan::default();
    wide::recognise(&nodes, &cluster.past.wide_events, &mut plan);
    let mut sources = Vec::new();
    for pool in pools.values() {
        sources.extend(quarantine::allot(pool, &tenants, settings, &mut plan));
    }
    moves::arrange(sources, cluster, &tenants, &mut plan);
    peers::advise(&nodes, &mut plan);
    plan
}

#[cfg(test)]
pub(super) mod tests;
