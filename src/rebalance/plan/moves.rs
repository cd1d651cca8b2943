//! Where the pods of quarantined nodes would go.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use super::{
    Action, Plan, Scope, Step,
    fit::{Destinations, NO_ROOM},
    movable,
    quarantine::{Source, worst_first},
};
use crate::{
    model::{State, text::count},
    rebalance::view::{Node, Pod},
};

pub(super) fn drain(mut sources: Vec<Source>, nodes: &[&Node], pods: &[Arc<Pod>], plan: &mut Plan) {
    if sources.is_empty() {
        return;
    }
    let mut by_node: BTreeMap<&str, Vec<&Pod>> = BTreeMap::new();
    for pod in pods {
        by_node.entry(&pod.node).or_default().push(pod);
    }
    let mut destinations = Destinations::new(nodes, &by_node, |node| is_healthy(node, plan));
    let mut homeless: BTreeMap<&str, usize> = BTreeMap::new();

    sources.sort_by(|a, b| worst_first(a.node, b.node));
    for Source { node, hindrance } in sources {
        let Some(cause) = node.cause() else { continue };
        let mut pods = by_node.remove(node.name.as_str()).unwrap_or_default();
        pods.retain(|pod| !pod.terminating);
        // Large pods are the hardest to place, so they choose first.
        let size = |pod: &Pod| Reverse((pod.requests.get("cpu"), pod.requests.get("memory")));
        pods.sort_by_key(|pod| (size(pod), &pod.namespace, &pod.name));
        for pod in pods {
            let placed = movable::check(pod, cause)
                .and_then(|()| hindrance.clone().map_or(Ok(()), Err))
                .and_then(|()| destinations.place(pod, &node.pool));
            match placed {
                Ok(to) => {
                    let reason = format!("Its node is quarantined for {cause}.");
                    let step = Step::new(Action::Move, cause.into(), reason).on(node).of(pod);
                    plan.steps.push(Step { to: Some(to.name.clone()), ..step });
                }
                Err(why) => {
                    if why.code == NO_ROOM {
                        *homeless.entry(&node.pool).or_default() += 1;
                    }
                    plan.refused.push(Step::refusing(Action::Move, &why).on(node).of(pod));
                }
            }
        }
    }
    for (pool, pods) in homeless {
        let reason = format!("No healthy node can take {}. Grow the pool.", count(pods, "pod"));
        plan.steps.push(Step::new(Action::Advise, "grow-pool", reason).in_pool(pool));
    }
}

fn is_healthy(node: &Node, plan: &Plan) -> bool {
    node.state() == State::Ok
        && node.ready
        && !node.cordoned
        && !node.paused
        && node.taint.is_none()
        && !Scope::around(node).any(|scope| plan.wide_events.contains(&scope))
}
