//! What to do about breached nodes, and what was refused. `docs/plan.md` lists the codes.

pub(super) mod daemons;
mod dedicated;
pub(crate) mod drain;
mod elective;
mod fit;
mod growth;
mod movable;
mod moves;
mod offenders;
mod peers;
mod quarantine;
mod route;
mod slots;
mod spread;
mod step;
pub(super) mod template;
mod tenancy;
mod wide;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use dedicated::Reservation;
pub(crate) use fit::Needs;
pub(super) use route::{Move, Purpose, Recheck, Route};
use serde::Serialize;
pub(crate) use slots::{Slots, is_shut, shuts};
pub(crate) use step::{Action, Refusal, Step};
pub(crate) use wide::Scope;

use super::{ClusterView, view::Node};
use crate::{
    config::Config,
    model::{Directive, FastMap},
};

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
    #[serde(skip)]
    pub repelling: BTreeSet<String>,
    /// In the order in which to make them.
    #[serde(skip)]
    pub moves: Vec<Move>,
    #[serde(skip)]
    pub homeless: Vec<growth::Homeless>,
    /// Pools of which too much is unknown.
    #[serde(skip)]
    pub doubtful: BTreeSet<String>,
}

/// The same view gives the same plan, in whatever order it lists nodes and pods.
pub(crate) fn plan(cluster: &ClusterView, config: &Config) -> Plan {
    let tenants = movable::Tenants::of(cluster);
    let (mut plan, nodes, sources) = allot(cluster, &tenants, config);
    let enclaves = dedicated::enclaves(cluster);
    let electives = elective::Electives::find(cluster, &enclaves, config.spread.max_skew);
    // Taking stock of every pod is the costly part.
    if !sources.is_empty() || !electives.is_empty() {
        let mut fit = fit::Fit::new(cluster, &plan);
        let homeless = moves::arrange(sources, cluster, &tenants, &mut fit, &mut plan);
        growth::advise(&homeless, cluster, config, &fit, &mut plan);
        electives.arrange(cluster, &mut fit, &mut plan);
    }
    enclaves.iter().for_each(|enclave| dedicated::audit(enclave, cluster, &mut plan));
    tenancy::advise(&nodes, config, &mut plan);
    peers::advise(&nodes, &mut plan);
    plan
}

/// Only the part of a plan that decides on taints.
pub(crate) fn quarantines(cluster: &ClusterView, config: &Config) -> Plan {
    allot(cluster, &movable::Tenants::of(cluster), config).0
}

/// Returns the nodes too, by pool and name.
fn allot<'a>(
    cluster: &'a ClusterView,
    tenants: &'a movable::Tenants<'a>,
    config: &Config,
) -> (Plan, Vec<&'a Node>, Vec<quarantine::Source<'a>>) {
    let pools = cluster.pools();
    let nodes: Vec<_> = pools.values().flatten().copied().collect();
    let mut plan = Plan::default();
    wide::recognise(&nodes, &cluster.past.wide_events, &mut plan);
    let mut sources = Vec::new();
    for pool in pools.values() {
        sources.extend(quarantine::allot(pool, tenants, config.quarantine, &mut plan));
    }
    (plan, nodes, sources)
}

#[cfg(test)]
pub(super) mod tests;
