//! A preference counts only when a pod is scheduled, so one that started while its pool was away
//! stays on a shared node for ever.

use std::sync::Arc;

use super::{Enclave, Reservation};
use crate::rebalance::{
    Action, ClusterView, Plan, Step,
    plan::{
        Refusal,
        fit::{Fit, NO_ROOM},
        movable,
        route::{Purpose, Route},
    },
    view::{Node, Owner, Pod},
};

/// Pods outside that tolerate it, and prefer its nodes to every other.
pub(in crate::rebalance::plan) fn strays<'a>(
    enclave: &Enclave,
    cluster: &'a ClusterView,
) -> Vec<&'a Arc<Pod>> {
    let is_stray = |pod: &&Arc<Pod>| {
        let is_home = |node: &&Node| {
            let is_invited =
                enclave.reservation.taint(node).is_some_and(|taint| pod.tolerates(taint));
            is_invited && enclave.outside.iter().all(|other| pod.liking(node) > pod.liking(other))
        };
        (!pod.rules.preferences.is_empty() && !pod.is_leaving())
            && !matches!(pod.owner, Owner::DaemonSet(_) | Owner::Static)
            && (pod.node.is_some() && enclave.host_of(pod).is_none())
            && enclave.members.iter().any(is_home)
    };
    let mut strays: Vec<_> = cluster.pods.iter().filter(is_stray).collect();
    strays.sort_by_key(|pod| (&pod.namespace, &pod.name));
    strays
}

pub(in crate::rebalance::plan) fn bring_home<'a>(
    pod: &'a Arc<Pod>,
    Enclave { reservation, .. }: &Enclave,
    cluster: &ClusterView,
    fit: &mut Fit<'a>,
    plan: &mut Plan,
) {
    let Some(from) = pod.node.as_deref().and_then(|node| fit.sound_node(node)) else { return };
    let checked = movable::check_elective(pod, from, cluster);
    match checked.and_then(|()| route(fit, pod, from, reservation)) {
        Ok(route) => {
            let reason =
                format!("It prefers the nodes that {reservation} reserves, and one has room.");
            let step = Step::new(Action::Move, "bring-home", reason).on(from);
            plan.add_move(step, pod, &route, Purpose::Home(reservation.clone()));
            fit.settle(pod, route.to);
        }
        Err(why) => plan.refused.push(Step::refusing(Action::Move, &why).on(from).of(pod)),
    }
}

pub(in crate::rebalance::plan) fn route<'a>(
    fit: &Fit<'a>,
    pod: &'a Pod,
    from: &'a Node,
    home: &Reservation,
) -> Result<Route<'a>, Refusal> {
    let is_home = |node: &Node| home.includes(node) && pod.liking(node) > pod.liking(from);
    let to = fit
        .landings(pod)
        .map(|(node, _)| node)
        .find(|node| is_home(node) && fit.is_destination(node));
    let full =
        || Refusal::new(NO_ROOM, format!("No healthy node that {home} reserves can take it."));
    let to = to.ok_or_else(full)?;
    fit.check_dependants(pod).map(|()| Route { to, repels: vec![from] })
}
