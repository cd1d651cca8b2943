//! The moves that empty the nodes of a migration.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Action, Plan, Purpose, Refusal, Route, Step,
    fit::{Fit, selects},
    movable,
};
use crate::{
    model::{Hardness, State},
    rebalance::{
        ClusterView,
        view::{Node, Owner, Pod, Taint},
    },
};

/// The code for a pod that is left to end by itself.
pub(crate) const FINISHING: &str = "finishing";

/// The pods that must leave each node.
pub(crate) fn tenants(cluster: &ClusterView) -> BTreeMap<&str, Vec<&Arc<Pod>>> {
    let mut tenants: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for pod in
        cluster.pods.iter().filter(|pod| !matches!(pod.owner, Owner::DaemonSet(_) | Owner::Static))
    {
        if let Some(node) = pod.node.as_deref().filter(|_| pod.stands_for.is_none()) {
            tenants.entry(node).or_default().push(pod);
        }
    }
    tenants.values_mut().for_each(|pods| pods.sort_by_key(|pod| (&pod.namespace, &pod.name)));
    tenants
}

pub(crate) fn check(pod: &Pod, cluster: &ClusterView) -> Result<(), Refusal> {
    let (key, effect) =
        ("node.kubernetes.io/unschedulable".to_owned(), Hardness::Hard.effect().to_owned());
    // Agones replaces a fleet's server that has failed, and one that is starting becomes Ready.
    let ends = match (&pod.owner, &pod.server) {
        (_, Some(server)) => server.is_in_use() || !server.is_idle() && server.set.is_some(),
        (Owner::GameServer(_), None) => false,
        (owner, None) => pod.finishes || *owner == Owner::Job,
    };
    if pod.is_leaving() || ends {
        return Err(Refusal::new(FINISHING, "It ends by itself, and is waited for."));
    }
    movable::check_against(pod, &Taint { key, value: String::new(), effect }, cluster)
}

/// There is no report to go by, and partywall need not even be installed.
pub(crate) fn trust_the_marks(cluster: &mut ClusterView) {
    for node in &mut cluster.nodes {
        node.fresh = true;
        if node.verdict.episode.is_none() && node.verdict.state == State::Unknown {
            node.verdict.state = State::Ok;
        }
    }
}

pub(crate) fn plan(cluster: &ClusterView, waves: &[Vec<String>]) -> Plan {
    let (mut plan, tenants) = (Plan::default(), tenants(cluster));
    let mut fit = Fit::new(cluster, &plan);
    let nodes: BTreeMap<_, _> = cluster.nodes.iter().map(|node| (&node.name, node)).collect();
    for node in waves.iter().flatten().filter_map(|name| nodes.get(name)) {
        for &pod in tenants.get(&*node.name).into_iter().flatten() {
            match check(pod, cluster).and_then(|()| fit.find(pod, &node.pool)) {
                Ok(to) => {
                    fit.settle(pod, to);
                    let step = Step::new(Action::Move, "migrate", "Its pool is being emptied.");
                    plan.add_move(step.on(node), pod, &Route::to(to), Purpose::Drain);
                }
                Err(why) => plan.refused.push(Step::refusing(Action::Move, &why).on(node).of(pod)),
            }
        }
    }
    plan
}

/// Whether a pod that is not running could be scheduled to `node`, given room.
pub(crate) fn is_meant_for(pod: &Pod, node: &Node) -> bool {
    let is_lasting = |taint: &&Taint| !taint.key.starts_with("node.kubernetes.io/");
    selects(pod, node) && pod.passes(node.foreign_taints.iter().filter(is_lasting))
}
