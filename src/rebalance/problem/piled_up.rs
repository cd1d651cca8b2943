//! Workloads that ask to be spread and have piled up.
//!
//! A taint repels but does not aim. So a move also repels every node where the replacement would be
//! no better off. Each move then lowers the sum of the squared counts, and the moves come to an end.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use super::{
    kind::ProblemKind,
    statement::{MOST_REPELLED, Problem, Route},
};
use crate::{
    model::{Code, Refusal},
    rebalance::{
        Inputs,
        eligibility::movable,
        scheduling::Scheduling,
        step::{Action, Step},
        view::{Node, Pod},
    },
};

/// One workload's pods, by node.
#[derive(Default)]
pub(crate) struct Distribution<'a>(BTreeMap<&'a str, Vec<&'a Arc<Pod>>>);

/// By controller UID. Those with too few pods on any node to be skewed are left out.
pub(crate) fn distributions(inputs: Inputs<'_>) -> BTreeMap<&str, Distribution<'_>> {
    let cluster = inputs.cluster.view;
    let mut all: BTreeMap<&str, Distribution> = BTreeMap::new();
    for pod in &cluster.pods {
        if cluster.catalogue.spreads(pod)
            && !pod.is_leaving()
            && let (Some(workload), Some(node)) = (pod.workload(), pod.node.as_deref())
        {
            all.entry(&workload.uid).or_default().0.entry(node).or_default().push(pod);
        }
    }
    let is_crowded = |(node, pods): (&&str, &Vec<_>)| {
        inputs.cluster.node(node).is_some_and(|node| pods.len() > max_skew(node, inputs))
    };
    all.retain(|_, distribution| distribution.0.iter().any(is_crowded));
    for pods in all.values_mut().flat_map(|distribution| distribution.0.values_mut()) {
        pods.sort_by_key(|pod| &pod.name);
    }
    all
}

impl<'a> Distribution<'a> {
    /// The pods that would have to move to even it out, and advice on how to keep it even.
    pub(crate) fn problems(
        mut self,
        scheduling: &Scheduling<'a>,
    ) -> (Vec<Problem<'a>>, Option<Step>) {
        let inputs = scheduling.inputs;
        // Each source costs a pass over every node, and an even workload has none.
        let counts = scheduling.destinations().map(|node| self.count(node));
        let fewest = counts.take(self.0.len() + 1).min().unwrap_or(usize::MAX);
        let mut sources: Vec<_> = (self.0.keys())
            .filter_map(|name| scheduling.node_that_can_repel(name))
            .filter(|node| self.count(node).saturating_sub(fewest) > max_skew(node, inputs))
            .collect();
        let (mut problems, mut advice) = (Vec::new(), None);
        while let Some(at) = (0..sources.len()).min_by_key(|at| Reverse(self.count(sources[*at]))) {
            let node = sources[at];
            let pods = &self.0[&*node.name];
            let may_move =
                |pod: &Pod| movable::check(pod, node, &ProblemKind::PiledUp, inputs).is_ok();
            let pod = pods.iter().find(|pod| may_move(pod)).or(pods.first()).copied();
            let Some((pod, to)) =
                pod.and_then(|pod| Some((pod, self.emptiest(pod, node, scheduling)?)))
            else {
                sources.remove(at);
                continue;
            };
            let counts = format!(
                "{} pods on {} and {} on {}",
                pods.len(),
                node.name,
                self.count(to),
                to.name
            );
            advice.get_or_insert_with(|| advise(pod, node, &counts, inputs));
            let reason = format!("Its workload has {counts}.");
            problems.push(Problem {
                pod,
                node,
                kind: ProblemKind::PiledUp,
                reason,
                blocked_by: None,
            });
            if may_move(pod) {
                self.0.entry(&node.name).or_default().retain(|other| !Arc::ptr_eq(other, pod));
                self.0.entry(&to.name).or_default().push(pod);
            } else {
                sources.remove(at);
            }
        }
        (problems, advice)
    }

    /// As the plan so far would leave it.
    fn planned(pod: &Pod, scheduling: &Scheduling<'a>) -> Self {
        let mut distribution = Self::default();
        let siblings = pod.workload().map(|it| scheduling.inputs.cluster.pods_of(&it.uid));
        for sibling in siblings.into_iter().flatten().filter(|sibling| !sibling.is_leaving()) {
            if let Some(node) = scheduling.planned_node_of(sibling) {
                distribution.0.entry(node).or_default().push(sibling);
            }
        }
        distribution
    }

    /// The node with the fewest, if that is fewer by more than the skew. A pod is never pushed to a
    /// node that it likes less.
    fn emptiest(&self, pod: &'a Pod, from: &Node, scheduling: &Scheduling<'a>) -> Option<&'a Node> {
        let most = self.count(from).checked_sub(max_skew(from, scheduling.inputs) + 1)?;
        let is_fenced =
            ProblemKind::PiledUp.is_fenced(scheduling.inputs.policy.of_pool(&from.pool));
        let to = (scheduling.feasible_nodes(pod).map(|(node, _)| node))
            .filter(|node| !is_fenced || node.pool == from.pool)
            .filter(|node| scheduling.is_destination(node) && pod.liking(node) >= pod.liking(from))
            .filter(|node| !scheduling.inputs.history.evacuated.contains(&node.name))
            .min_by_key(|node| (self.count(node), node.pool != from.pool))?;
        (self.count(to) <= most).then_some(to)
    }

    fn count(&self, node: &Node) -> usize {
        self.0.get(&*node.name).map_or(0, Vec::len)
    }
}

pub(super) fn route<'a>(
    pod: &'a Pod,
    from: &'a Node,
    scheduling: &Scheduling<'a>,
) -> Result<Route<'a>, Refusal> {
    let distribution = Distribution::planned(pod, scheduling);
    let Some(to) = distribution.emptiest(pod, from, scheduling) else {
        return Err(Refusal::new(Code::CannotAim, "No node that has fewer has room left for it."));
    };
    scheduling.check_dependants(pod)?;
    let is_no_better = |node: &&Node| {
        distribution.count(node) + 1 >= distribution.count(from)
            || scheduling.inputs.history.evacuated.contains(&node.name)
    };
    let mut repels = vec![from];
    repels.extend(scheduling.feasible_nodes(pod).map(|(node, _)| node).filter(is_no_better));
    let can_repel = |node: &&Node| scheduling.node_that_can_repel(&node.name).is_some();
    if repels.len() > MOST_REPELLED || !repels.iter().all(can_repel) {
        let reason =
            "Its replacement could get a node that has as many, and not all of those can repel it.";
        return Err(Refusal::new(Code::CannotAim, reason));
    }
    Ok(Route::new(to, repels))
}

fn max_skew(node: &Node, inputs: Inputs) -> usize {
    inputs.policy.of_pool(&node.pool).max_skew
}

fn advise(pod: &Pod, node: &Node, counts: &str, inputs: Inputs) -> Step {
    let workload = pod.top_owner();
    let reason = format!(
        "{workload} has {counts}. Give its pod template topologySpreadConstraints: [{{maxSkew: \
         {}, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}}], with a \
         labelSelector for its labels.",
        max_skew(node, inputs),
    );
    Step::new(Action::Advise, Code::AddTopologySpread, reason).in_pool(&node.pool)
}
