//! Evens out workloads that ask to be spread and have piled up.
//!
//! A taint repels but does not aim. So a move also repels every node where the replacement would be
//! no better off. Each move then lowers the sum of the squared counts, and the moves come to an end.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    Action, Plan, Refusal, Step,
    fit::Fit,
    movable,
    route::{Purpose, Route},
};
use crate::rebalance::{
    ClusterView,
    view::{Node, Pod},
};

/// More would disturb the scheduling of everything else.
const MOST_REPELLED: usize = 10;

/// One workload's pods, by node.
#[derive(Default)]
pub(super) struct Pile<'a>(BTreeMap<&'a str, Vec<&'a Arc<Pod>>>);

/// By workload UID. Those that cannot be skewed are left out.
pub(super) fn piles(cluster: &ClusterView, max_skew: usize) -> BTreeMap<&str, Pile<'_>> {
    let mut piles: BTreeMap<&str, Pile> = BTreeMap::new();
    for pod in cluster.pods.iter().filter(|pod| cluster.catalogue.spreads(pod) && !pod.is_leaving())
    {
        if let Some((workload, node)) = pod.workload().zip(pod.node.as_deref()) {
            piles.entry(&workload.uid).or_default().0.entry(node).or_default().push(pod);
        }
    }
    piles.retain(|_, pile| pile.0.values().any(|pods| pods.len() > max_skew));
    piles
        .values_mut()
        .flat_map(|pile| pile.0.values_mut())
        .for_each(|pods| pods.sort_by_key(|pod| &pod.name));
    piles
}

impl<'a> Pile<'a> {
    pub(super) fn even_out(
        mut self,
        cluster: &ClusterView,
        max_skew: usize,
        fit: &mut Fit<'a>,
        plan: &mut Plan,
    ) {
        // Each source costs a pass over every node, and an even workload has none.
        let counts = fit.destinations().map(|node| self.count(node));
        let fewest = counts.take(self.0.len() + 1).min().unwrap_or(usize::MAX);
        let mut sources: Vec<_> = self.0.keys().filter_map(|name| fit.sound_node(name)).collect();
        sources.retain(|node| self.count(node).saturating_sub(fewest) > max_skew);
        let (mut is_advised, mut told) = (false, BTreeSet::new());
        while let Some(at) = (0..sources.len()).min_by_key(|at| Reverse(self.count(sources[*at]))) {
            let from = sources[at];
            let pods = &self.0[&*from.name];
            let check = |pod: &Pod| movable::check_elective(pod, from, cluster);
            let Some(&pod) = pods.iter().find(|pod| check(pod).is_ok()).or(pods.first()) else {
                break;
            };
            let Some(to) = self.destination(fit, pod, from, max_skew) else {
                sources.remove(at);
                continue;
            };
            let counts = format!(
                "{} pods on {} and {} on {}",
                pods.len(),
                from.name,
                self.count(to),
                to.name
            );
            if !std::mem::replace(&mut is_advised, true) {
                plan.steps.push(advice(pod, &counts, max_skew).in_pool(&from.pool));
            }
            match check(pod).and_then(|()| self.route(fit, pod, from, max_skew)) {
                Ok(route) => {
                    let step =
                        Step::new(Action::Move, "spread", format!("Its workload has {counts}."));
                    plan.add_move(step.on(from), pod, &route, Purpose::Spread);
                    fit.settle(pod, to);
                    self.0.entry(&from.name).or_default().retain(|other| !Arc::ptr_eq(other, pod));
                    self.0.entry(&to.name).or_default().push(pod);
                }
                Err(why) => {
                    if told.insert(why.code.clone()) {
                        plan.refused.push(Step::refusing(Action::Move, &why).on(from).of(pod));
                    }
                    sources.remove(at);
                }
            }
        }
    }

    pub(super) fn route(
        &self,
        fit: &Fit<'a>,
        pod: &'a Pod,
        from: &'a Node,
        max_skew: usize,
    ) -> Result<Route<'a>, Refusal> {
        let to = self.destination(fit, pod, from, max_skew);
        let to = to.ok_or_else(|| Refusal::new("even", "Its workload is no longer piled up."))?;
        fit.check_dependants(pod)?;
        let rivals = fit.landings(pod).map(|(node, _)| node);
        let rivals = rivals.filter(|node| self.count(node) + 1 >= self.count(from));
        let repels: Vec<_> = [from].into_iter().chain(rivals).collect();
        if repels.len() > MOST_REPELLED
            || repels.iter().any(|node| fit.sound_node(&node.name).is_none())
        {
            let reason = "Its replacement could get a node that has as many, and not all of those can repel it.";
            return Err(Refusal::new("cannot-aim", reason));
        }
        Ok(Route { to, repels })
    }

    /// The node with the fewest, if that is fewer by more than the skew. A pod is never pushed to a
    /// node that it likes less.
    fn destination(
        &self,
        fit: &Fit<'a>,
        pod: &'a Pod,
        from: &Node,
        max_skew: usize,
    ) -> Option<&'a Node> {
        let most = self.count(from).checked_sub(max_skew + 1)?;
        let landings = fit.landings(pod).map(|(node, _)| node);
        let able = landings
            .filter(|node| fit.is_destination(node) && pod.liking(node) >= pod.liking(from));
        let to = able.min_by_key(|node| (self.count(node), node.pool != from.pool))?;
        (self.count(to) <= most).then_some(to)
    }

    fn count(&self, node: &Node) -> usize {
        self.0.get(&*node.name).map_or(0, Vec::len)
    }
}

fn advice(pod: &Pod, counts: &str, max_skew: usize) -> Step {
    let workload = pod.workload().map_or("", |workload| &workload.title);
    let reason = format!(
        "{workload} in {} has {counts}. Give its pod template topologySpreadConstraints: [{{maxSkew: \
         {max_skew}, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}}], with a \
         labelSelector for its labels.",
        pod.namespace,
    );
    Step::new(Action::Advise, "add-topology-spread", reason)
}
