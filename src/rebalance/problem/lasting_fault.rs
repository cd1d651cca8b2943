//! Hosts that stay bad, or keep relapsing.

use std::sync::Arc;

use crate::{
    config::Policy,
    model::{Cause, Episode, Health, Refusal},
    rebalance::{
        Inputs,
        plan::Plan,
        quarantine::doubt_about,
        view::{ClusterIndex, Node, Owner, Pod, worst_first},
    },
};

#[derive(Clone, Debug)]
pub(crate) struct HostProblem<'a> {
    pub node: &'a Node,
    pub cause: Cause,
    /// Why nothing new may be done about it for now.
    pub blocked_by: Option<Refusal>,
}

/// Elsewhere it is not known what still runs on a node.
pub(crate) fn may_be_replaced(node: &Node, policy: &Policy) -> bool {
    node.platform.has_pods_and_nodes() && policy.of_pool(&node.pool).remedies.replace_node.is_some()
}

/// The worst comes first.
pub(crate) fn find<'a>(inputs: Inputs<'a>, plan: &Plan) -> Vec<HostProblem<'a>> {
    let quarantined = inputs.cluster.view.nodes.iter().filter(|node| plan.quarantines(node));
    let mut problems: Vec<_> = quarantined.filter_map(|node| on(node, inputs, plan)).collect();
    problems.sort_by(|a, b| worst_first(a.node, b.node));
    problems
}

/// The one that the node would have if it were quarantined.
pub(crate) fn on<'a>(node: &'a Node, inputs: Inputs, plan: &Plan) -> Option<HostProblem<'a>> {
    // A wide event would hit the successor too.
    let episode =
        lasting_episode(node, inputs).filter(|_| plan.wide_event_around(node).is_none())?;
    Some(HostProblem { node, cause: episode.cause, blocked_by: doubt_about(node, plan) })
}

fn lasting_episode<'a>(node: &'a Node, inputs: Inputs) -> Option<&'a Episode> {
    let episode =
        node.breach().filter(|it| it.cause.is_host() && may_be_replaced(node, inputs.policy))?;
    let has_recovered = node.is_recovering() && !episode.is_chronic();
    (!has_recovered).then_some(episode)
}

/// For a quarantined node, in a wide event too. With no work left to harm, it would pass for recovered.
pub(crate) fn emptied_episode<'a>(node: &'a Node, inputs: Inputs) -> Option<&'a Episode> {
    let episode = lasting_episode(node, inputs)?;
    let has_work = |pod: &&Arc<Pod>| pod.is_a_guest() && !pod.is_headroom;
    let is_emptied = inputs.policy.of_pool(&node.pool).moves_pods()
        && node.health != Health::Well
        && !inputs.cluster.pods_on(node).iter().any(has_work)
        && !is_of_the_control_plane(node, inputs.cluster);
    is_emptied.then_some(episode)
}

/// Of kubeadm and its former name, and of Rancher, whose etcd may have nodes of its own.
const CONTROL_PLANE_LABELS: [&str; 4] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/controlplane",
    "node-role.kubernetes.io/etcd",
];

pub(crate) fn is_of_the_control_plane(node: &Node, cluster: &ClusterIndex) -> bool {
    let is_etcd =
        |pod: &&Arc<Pod>| pod.owner == Owner::Static && pod.labels.get("component") == Some("etcd");
    CONTROL_PLANE_LABELS.iter().any(|key| node.labels.contains_key(key))
        || cluster.pods_on(node).iter().any(is_etcd)
}
