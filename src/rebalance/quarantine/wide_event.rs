//! Many bad hosts at once are an outage or a wrong threshold, and moving pods would add to it.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    model::{Code, State},
    rebalance::{
        plan::Plan,
        step::{Action, Step},
        view::{Node, Scope},
    },
};

const LEAST_NODES: usize = 3;
const BEGINS_AT_PERCENT: usize = 30;
const ENDS_BELOW_PERCENT: usize = 15;
/// Of a zone or the cluster, outside the pool that is hit hardest.
const LEAST_NODES_ELSEWHERE: usize = 2;

#[derive(Clone, Copy, Default)]
struct Count {
    nodes: usize,
    bad: usize,
}

impl Count {
    fn reaches(self, least: usize, percent: usize) -> bool {
        self.bad >= least && 100 * self.bad >= percent * self.nodes
    }
}

pub(crate) fn note_wide_events(nodes: &[Node], ongoing: &BTreeSet<Scope>, plan: &mut Plan) {
    let mut scopes = BTreeSet::new();
    for node in nodes.iter().filter(|node| counts(node)) {
        scopes.extend([Scope::Pool(node.pool.clone()), Scope::Cluster]);
        scopes.extend(node.zone.clone().map(Scope::Zone));
    }
    let mut by_pool_and_zone: BTreeMap<_, (&Node, Count)> = BTreeMap::new();
    if !scopes.is_empty() {
        for node in nodes.iter().filter(|node| node.can_run_an_agent()) {
            let (_, count) = by_pool_and_zone
                .entry((&node.pool, &node.zone))
                .or_insert((node, Count::default()));
            count.nodes += 1;
            count.bad += usize::from(counts(node));
        }
    }

    let mut announced = BTreeSet::new();
    // The whole cluster comes first, so that its event is never told as a zone's.
    let whole = scopes.take(&Scope::Cluster);
    for scope in whole.into_iter().chain(scopes) {
        let mut pools: BTreeMap<&str, Count> = BTreeMap::new();
        for (sample, count) in by_pool_and_zone.values().filter(|(it, _)| scope.includes(it)) {
            let pool = pools.entry(&sample.pool).or_default();
            *pool = sum([*pool, *count]);
        }
        let mut pools: Vec<_> = pools.into_values().collect();
        if !is_wide(&scope, &mut pools, ongoing.contains(&scope)) {
            continue;
        }
        let bad = nodes.iter().filter(|node| counts(node) && scope.includes(node));
        // The same nodes, seen again in another scope, are not a second event.
        if announced.insert(bad.map(|node| &node.name).collect::<Vec<_>>()) {
            plan.steps.push(advice(&scope, sum(pools)));
        }
        plan.wide_events.insert(scope);
    }
}

/// A node on probation has recovered, though it keeps its marks.
fn counts(node: &Node) -> bool {
    node.is_bad_host() && node.verdict.state == State::Breached
}

fn is_wide(scope: &Scope, pools: &mut [Count], is_ongoing: bool) -> bool {
    let percent = if is_ongoing { ENDS_BELOW_PERCENT } else { BEGINS_AT_PERCENT };
    if !sum(pools.iter().copied()).reaches(LEAST_NODES, percent) {
        return false;
    }
    // One pool's event is not that of its neighbours.
    pools.sort_by_key(|pool| pool.bad);
    match &*pools {
        [] | [_] => *scope != Scope::Cluster,
        [others @ .., _worst] => {
            sum(others.iter().copied()).reaches(LEAST_NODES_ELSEWHERE, ENDS_BELOW_PERCENT)
        }
    }
}

fn sum(counts: impl IntoIterator<Item = Count>) -> Count {
    let add = |a: Count, b: Count| Count { nodes: a.nodes + b.nodes, bad: a.bad + b.bad };
    counts.into_iter().fold(Count::default(), add)
}

fn advice(scope: &Scope, Count { nodes, bad }: Count) -> Step {
    let reason = format!(
        "Host causes breach {bad} of {nodes} nodes in {scope}. That is not one bad host, so the \
         taints stay, but no node there is newly quarantined and no pod is moved. Check the \
         provider's status."
    );
    let advice = Step::new(Action::Advise, Code::WideEvent, reason);
    match scope {
        Scope::Pool(pool) => advice.in_pool(pool),
        Scope::Zone(_) | Scope::Cluster => advice,
    }
}
