//! Which pods leave breached nodes, in what order, and where they would go.

use std::{cmp::Reverse, sync::Arc};

use super::{
    Action, Plan, Purpose, Route, Step,
    fit::{self, Fit, NO_ROOM},
    movable::{self, Tenants},
    offenders,
    quarantine::{Source, worst_first},
};
use crate::{
    model::Hardness,
    rebalance::{
        ClusterView,
        view::{Node, Past, Pod},
    },
};

/// Why a pod goes before others. Declared most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Asked,
    /// With the thousandths of the time for which it waits.
    Stalled(Reverse<u32>),
    Ordinary,
}

/// Returns the pods for which there is no room, with their nodes.
pub(super) fn arrange<'a>(
    mut sources: Vec<Source<'a>>,
    cluster: &'a ClusterView,
    tenants: &Tenants<'a>,
    fit: &mut Fit<'a>,
    plan: &mut Plan,
) -> Vec<(&'a Node, &'a Arc<Pod>)> {
    sources.sort_by(|a, b| worst_first(a.node, b.node));
    for source in &mut sources {
        let halt = cluster.past.halted.get(&source.node.pool);
        source.hindrance = source.hindrance.take().or(halt.cloned());
    }
    let (quarantined, noisy): (Vec<_>, Vec<_>) =
        sources.iter().partition(|source| source.episode.cause.is_host());

    let mut homeless = Vec::new();
    for (Source { node, episode, hindrance }, pod, why_first) in
        in_order(&quarantined, tenants, &cluster.past)
    {
        let placed = movable::check(pod, node, Hardness::Hard, cluster)
            .and_then(|()| hindrance.clone().map_or(Ok(()), Err))
            .and_then(|()| fit.find(pod, &node.pool));
        match placed {
            Ok(to) => {
                fit.settle(pod, to);
                let reason = format!("Its node is quarantined for {}.{why_first}", episode.cause);
                let step = Step::new(Action::Move, episode.cause.into(), reason).on(node);
                plan.add_move(step, pod, &Route::to(to), Purpose::Quarantine);
            }
            Err(why) => {
                if why.code == NO_ROOM {
                    homeless.push((*node, pod));
                }
                plan.refused.push(Step::refusing(Action::Move, &why).on(node).of(pod));
            }
        }
    }
    for source in noisy {
        offenders::move_or_advise(source, cluster, tenants, fit, plan);
    }
    homeless
}

/// Among equals the worst node goes first, and its large pods, which are the hardest to place.
/// A pod with an affinity comes after those that it may want to follow, and one whose eviction has
/// been refused comes last, so that it does not keep room from the others.
fn in_order<'s, 'a>(
    sources: &[&'s Source<'a>],
    tenants: &Tenants<'a>,
    past: &Past,
) -> Vec<(&'s Source<'a>, &'a Arc<Pod>, &'static str)> {
    let mut pods = Vec::new();
    for (rank, &source) in sources.iter().enumerate() {
        pods.extend(tenants.on(source.node).iter().map(|&pod| {
            let (urgency, why) = urgency(pod, source.node);
            let size = Reverse((pod.requests.get("cpu"), pod.requests.get("memory")));
            let is_held_up = pod.workload().is_some_and(|it| past.held_up.contains(&it.uid));
            let follows = !pod.rules.affinity.is_empty();
            (
                (is_held_up, urgency, follows, rank, size, &pod.namespace, &pod.name),
                (source, pod, why),
            )
        }));
    }
    pods.sort_by_key(|(order, _)| *order);
    pods.into_iter().map(|(_, pod)| pod).collect()
}

fn urgency(pod: &Pod, node: &Node) -> (Urgency, &'static str) {
    let victims = node.evidence.iter().flat_map(|evidence| &evidence.victims);
    let stalls = victims.filter(|victim| victim.uid == pod.cgroup_uid());
    if pod.moves_first {
        (Urgency::Asked, " It is marked to move first.")
    } else if shuns_breach(pod, node) {
        (Urgency::Asked, " It requires a node that is not breached.")
    } else if let Some(stall) = stalls.map(|victim| (victim.stall_ratio * 1e3) as u32).max() {
        (Urgency::Stalled(Reverse(stall)), " It is stalled there.")
    } else {
        (Urgency::Ordinary, "")
    }
}

/// Kubernetes checks a node affinity only when it schedules the pod.
fn shuns_breach(pod: &Pod, node: &Node) -> bool {
    !fit::selects(pod, node) && fit::selects(pod, &node.labelled_as_healthy())
}
