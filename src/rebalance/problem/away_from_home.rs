//! A preference counts only when a pod is scheduled, so one that started while its pool was away
//! stays on a shared node for ever.

use std::sync::Arc;

use super::{
    kind::ProblemKind,
    statement::{Problem, Route},
};
use crate::{
    model::{Code, Refusal},
    rebalance::{
        scheduling::Scheduling,
        view::{ClusterView, DedicatedLabel, DedicatedPool, Node, Pod},
    },
};

/// Pods outside a dedicated pool that tolerate it, and prefer its nodes to every other.
pub(crate) fn misplaced_pods<'a>(
    pools: &[DedicatedPool],
    cluster: &'a ClusterView,
) -> Vec<(&'a Arc<Pod>, DedicatedLabel)> {
    if pools.is_empty() {
        return Vec::new();
    }
    let mut misplaced = Vec::new();
    for pod in &cluster.pods {
        let could_go_home = !pod.rules.preferences.is_empty()
            && pod.node.is_some()
            && !pod.is_leaving()
            && !pod.belongs_to_its_node();
        if could_go_home && let Some(home) = pools.iter().find(|pool| is_away_from(pool, pod)) {
            misplaced.push((pod, home.label.clone()));
        }
    }
    misplaced.sort_by_key(|(pod, _)| (&pod.namespace, &pod.name));
    misplaced
}

fn is_away_from(pool: &DedicatedPool, pod: &Pod) -> bool {
    let is_home = |node: &&Node| {
        let is_invited = pool.label.taint(node).is_some_and(|taint| pod.tolerates(taint));
        is_invited && pool.outside.iter().all(|other| pod.liking(node) > pod.liking(other))
    };
    pool.host_of(pod).is_none() && pool.members.iter().any(is_home)
}

/// `None` unless the pod's node is fit to be a source.
pub(crate) fn problem<'a>(
    pod: &'a Arc<Pod>,
    home: DedicatedLabel,
    scheduling: &Scheduling<'a>,
) -> Option<Problem<'a>> {
    let node = scheduling.node_that_can_repel(pod.node.as_deref()?)?;
    let reason = format!("It prefers the nodes that {home} reserves, and one has room.");
    Some(Problem { pod, node, kind: ProblemKind::AwayFromHome { home }, reason, blocked_by: None })
}

pub(super) fn route<'a>(
    pod: &'a Pod,
    from: &'a Node,
    home: &DedicatedLabel,
    scheduling: &Scheduling<'a>,
) -> Result<Route<'a>, Refusal> {
    let is_home = |node: &&Node| {
        home.includes(node)
            && pod.liking(node) > pod.liking(from)
            && scheduling.is_destination(node)
            && !scheduling.inputs.history.evacuated.contains(&node.name)
    };
    let Some(to) = scheduling.feasible_nodes(pod).map(|(node, _)| node).find(is_home) else {
        let reason = format!("No healthy node that {home} reserves can take it.");
        return Err(Refusal::new(Code::NoRoom, reason));
    };
    scheduling.check_dependants(pod)?;
    Ok(Route::new(to, vec![from]))
}
