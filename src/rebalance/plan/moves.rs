//! Which pods leave breached nodes, in what order, and where they would go.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use super::{
    Action, Plan, Refusal, Step,
    fit::{self, Fit, NO_ROOM},
    movable::{self, Tenants},
    offenders,
    quarantine::{Source, worst_first},
};
use crate::{
    model::{Hardness, marks, text::count},
    rebalance::{
        ClusterView, Resources,
        view::{Node, Pod},
    },
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Move {
    /// Its place among the plan's steps.
    pub step: usize,
    pub pod: Arc<Pod>,
    /// For an offender, what it really uses.
    pub uses: Option<Resources>,
}

impl Move {
    /// What its node must carry before the eviction.
    pub(crate) fn taint(&self) -> Hardness {
        if self.uses.is_some() { Hardness::Soft } else { Hardness::Hard }
    }
}

/// Why a pod goes before others. Declared most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Asked,
    /// With the thousandths of the time for which it waits.
    Stalled(Reverse<u32>),
    Ordinary,
}

pub(super) fn arrange<'a>(
    mut sources: Vec<Source<'a>>,
    cluster: &'a ClusterView,
    tenants: &Tenants<'a>,
    plan: &mut Plan,
) {
    if sources.is_empty() {
        return;
    }
    let mut fit = Fit::new(cluster, plan);
    sources.sort_by(|a, b| worst_first(a.node, b.node));
    for source in &mut sources {
        let halt = cluster.past.halted.get(&source.node.pool);
        source.hindrance = source.hindrance.take().or(halt.cloned());
    }
    let (quarantined, noisy): (Vec<_>, Vec<_>) =
        sources.iter().partition(|source| source.episode.cause.is_host());

    let mut homeless: BTreeMap<&str, usize> = BTreeMap::new();
    for (Source { node, episode, hindrance }, pod, why_first) in in_order(&quarantined, tenants) {
        let placed = movable::check(pod, node, Hardness::Hard, cluster)
            .and_then(|()| hindrance.clone().map_or(Ok(()), Err))
            .and_then(|()| fit.find(pod, &node.pool));
        match placed {
            Ok(to) => {
                fit.settle(pod, to);
                let reason = format!("Its node is quarantined for {}.{why_first}", episode.cause);
                let step = Step::new(Action::Move, episode.cause.into(), reason).on(node);
                plan.add_move(step, pod, to, None);
            }
            Err(why) => {
                if why.code == NO_ROOM {
                    *homeless.entry(&node.pool).or_default() += 1;
                }
                plan.refused.push(Step::refusing(Action::Move, &why).on(node).of(pod));
            }
        }
    }
    for source in noisy {
        offenders::move_or_advise(source, cluster, tenants, &mut fit, plan);
    }
    for (pool, pods) in homeless {
        let reason = format!("No healthy node can take {}. Grow the pool.", count(pods, "pod"));
        plan.steps.push(Step::new(Action::Advise, "grow-pool", reason).in_pool(pool));
    }
}

/// Among equals the worst node goes first, and its large pods, which are the hardest to place.
fn in_order<'s, 'a>(
    sources: &[&'s Source<'a>],
    tenants: &Tenants<'a>,
) -> Vec<(&'s Source<'a>, &'a Arc<Pod>, &'static str)> {
    let mut pods = Vec::new();
    for (rank, &source) in sources.iter().enumerate() {
        pods.extend(tenants.on(source.node).iter().map(|&pod| {
            let (urgency, why) = urgency(pod, source.node);
            let size = Reverse((pod.requests.get("cpu"), pod.requests.get("memory")));
            ((urgency, rank, size, &pod.namespace, &pod.name), (source, pod, why))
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
    !fit::selects(pod, node) && {
        let mut healthy = node.clone();
        let labels = Arc::make_mut(&mut healthy.labels);
        labels.insert(marks::ISOLATION_LABEL.to_owned(), "ok".to_owned());
        labels.remove(marks::CAUSE_LABEL);
        fit::selects(pod, &healthy)
    }
}

impl Plan {
    pub(super) fn add_move(
        &mut self,
        step: Step,
        pod: &Arc<Pod>,
        to: &Node,
        uses: Option<Resources>,
    ) {
        self.moves.push(Move { step: self.steps.len(), pod: Arc::clone(pod), uses });
        self.steps.push(Step { to: Some(to.name.clone()), ..step.of(pod) });
    }
}

/// Judges moves one by one. The plan lets each count on those before it, which may have to wait.
pub(crate) struct Recheck<'a>(Fit<'a>);

impl<'a> Recheck<'a> {
    pub(crate) fn new(cluster: &'a ClusterView, plan: &Plan) -> Self {
        Self(Fit::new(cluster, plan))
    }

    pub(crate) fn destination(&self, wanted: &'a Move, from: &Node) -> Result<&'a Node, Refusal> {
        match &wanted.uses {
            Some(uses) => offenders::destination(&self.0, &wanted.pod, uses, from),
            None => self.0.find(&wanted.pod, &from.pool),
        }
    }
}
