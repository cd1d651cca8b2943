//! The moves that empty the nodes of a migration.

use crate::{
    config::Policy,
    model::State,
    rebalance::{
        Inputs,
        move_history::MoveHistory,
        plan::Plan,
        planner::Planning,
        problem::migration,
        scheduling::Scheduling,
        step::{Action, Step},
        view::{ClusterIndex, ClusterView, Node},
    },
};

/// There is no report to go by, and partywall need not even be installed.
pub(crate) fn trust_the_marks(cluster: &mut ClusterView) {
    for node in &mut cluster.nodes {
        node.fresh = true;
        if node.verdict.episode.is_none() && node.verdict.state == State::Unknown {
            node.verdict.state = State::Ok;
        }
    }
}

pub(in crate::rebalance) fn plan_drain<'a>(
    inputs: Inputs<'a>,
    waves: &[Vec<String>],
) -> Planning<'a> {
    let mut planning = Planning::default();
    let scheduling = &mut Scheduling::new(inputs, &planning.plan, |_| false);
    for node in waves.iter().flatten().filter_map(|name| inputs.cluster.node(name)) {
        for &pod in inputs.cluster.pods_on(node) {
            let Some(problem) = migration::problem(pod, node) else { continue };
            match migration::check_unfinished(pod) {
                Ok(()) => planning.solve(problem, scheduling),
                Err(why) => {
                    planning.plan.refused.push(Step::refusing(Action::Move, &why).on(node).of(pod));
                }
            }
        }
    }
    planning
}

/// What a drain would do once every node that `is_cordoned` is.
pub(crate) fn plan_with_cordons(
    view: &ClusterView,
    policy: &Policy,
    waves: &[Vec<String>],
    is_cordoned: impl Fn(&Node) -> bool,
) -> Plan {
    let mut view = view.clone();
    trust_the_marks(&mut view);
    for node in &mut view.nodes {
        node.cordoned |= is_cordoned(node);
    }
    let (cluster, history) = (&ClusterIndex::of(&view), &MoveHistory::default());
    plan_drain(Inputs { cluster, policy, history }, waves).plan
}
