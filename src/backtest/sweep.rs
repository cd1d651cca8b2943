//! One cluster's verdicts in the order of time, put to the planner's quarantine rules.

use std::collections::{BTreeMap, BTreeSet};

use super::{NodeOutcome, PoolOutcome};
use crate::{
    config::{Config, Policy},
    detect::{NodeOverrides, hardness},
    model::{Verdict, marks::Hardness},
    prometheus::Grid,
    rebalance::{
        Action, ClusterView, MoveHistory, plan_quarantines, quarantine::Budget, view::Node,
    },
};

/// A slot is free only once its taint is off, which takes a further round.
const MOST_ROUNDS: usize = 4;

/// A change of one node's verdict.
#[derive(Debug)]
pub(super) struct Turn {
    pub at: i64,
    /// `None` when its data ends.
    pub verdict: Option<Verdict>,
    pub harm: f64,
    /// Its place among the node's.
    pub episode: Option<usize>,
}

impl Turn {
    pub(super) fn absence(at: i64) -> Self {
        Self { at, verdict: None, harm: 0.0, episode: None }
    }
}

/// Fills in the taints of `nodes`, which are sorted by name.
pub(super) fn quarantine(
    nodes: &mut [(NodeOutcome, Vec<Turn>)],
    grid: Grid,
    config: &Config,
) -> Vec<PoolOutcome> {
    let mut turns = Vec::new();
    // Within a step, the order of scrapes says nothing of which node was breached first.
    let on_grid = |at: i64| at + (grid.start - at).rem_euclid(grid.step);
    for (place, (_, own)) in nodes.iter_mut().enumerate() {
        turns.extend(own.drain(..).map(|turn| (place, Turn { at: on_grid(turn.at), ..turn })));
    }
    turns.sort_by_key(|(_, turn)| turn.at);
    let mut sweep = Sweep {
        outcomes: nodes.iter_mut().map(|(node, _)| node).collect(),
        view: ClusterView::default(),
        open: BTreeMap::new(),
        pools: BTreeMap::new(),
        wide: BTreeSet::new(),
        history: MoveHistory::default(),
    };
    let policy = &Policy::resolve(config);
    let mut last = 0;
    for together in turns.chunk_by(|a, b| a.1.at == b.1.at) {
        let now = together[0].1.at;
        sweep.pass(now - std::mem::replace(&mut last, now));
        together.iter().for_each(|(place, turn)| sweep.apply(*place, turn));
        if !sweep.open.is_empty() || sweep.is_unsettled() {
            _ = (0..MOST_ROUNDS).any(|_| !sweep.round(policy));
            sweep.take_stock(policy);
        }
    }
    sweep.sum_up(config)
}

struct Sweep<'a> {
    outcomes: Vec<&'a mut NodeOutcome>,
    /// Its nodes are those that have data now, sorted by name.
    view: ClusterView,
    history: MoveHistory,
    /// By node name, the places of the node and of its open episode.
    open: BTreeMap<String, (usize, usize)>,
    pools: BTreeMap<String, PoolOutcome>,
    /// Pools with a node in a wide event.
    wide: BTreeSet<String>,
}

impl Sweep<'_> {
    fn find(&self, name: &str) -> Result<usize, usize> {
        self.view.nodes.binary_search_by_key(&name, |node| &node.name)
    }

    fn is_unsettled(&self) -> bool {
        !self.history.wide_events.is_empty()
            || self.view.nodes.iter().any(|node| node.taint.is_some() || node.directive.is_some())
    }

    fn pass(&mut self, seconds: i64) {
        for (name, &(place, _)) in &self.open {
            if self.find(name).is_ok_and(|at| self.view.nodes[at].taint.is_some()) {
                self.outcomes[place].tally.tainted_seconds += seconds;
            }
        }
    }

    fn apply(&mut self, place: usize, turn: &Turn) {
        let outcome = &*self.outcomes[place];
        let at = self.find(&outcome.name).unwrap_or_else(|at| {
            let node = Node {
                name: outcome.name.clone(),
                pool: outcome.pool.clone(),
                zone: outcome.zone.clone(),
                soft_taint_is_hard: outcome.soft_taint_is_hard,
                ready: true,
                fresh: true,
                ..Node::default()
            };
            self.view.nodes.insert(at, node);
            at
        });
        match &turn.verdict {
            Some(verdict) => {
                let node = &mut self.view.nodes[at];
                (node.verdict, node.harm) = (verdict.clone(), turn.harm);
            }
            None => drop(self.view.nodes.remove(at)),
        }
        self.open.remove(&outcome.name);
        self.open.extend(turn.episode.map(|episode| (outcome.name.clone(), (place, episode))));
    }

    /// The aggregator plans, and the agents follow. Returns whether anything changed.
    fn round(&mut self, policy: &Policy) -> bool {
        let mut plan = plan_quarantines(&self.view, policy, &self.history);
        let mut changed = false;
        for node in &mut self.view.nodes {
            let directive = plan.directives.remove(&node.name);
            let steering = NodeOverrides {
                directive,
                soft_taint_is_hard: node.soft_taint_is_hard,
                ..NodeOverrides::default()
            };
            let next = (hardness(&node.verdict, &steering), steering.directive);
            changed |= (&next.0, &next.1) != (&node.taint, &node.directive);
            (node.taint, node.directive) = next;
        }
        for step in
            plan.refused.into_iter().filter(|step| step.action == Action::Quarantine && !changed)
        {
            if let Some(&(place, episode)) = step.node.and_then(|name| self.open.get(&name)) {
                self.outcomes[place].episodes[episode].refused.get_or_insert(step.code.to_string());
            }
        }
        self.history.wide_events = plan.wide_events;
        changed
    }

    fn take_stock(&mut self, policy: &Policy) {
        let earlier = std::mem::take(&mut self.wide);
        for (name, nodes) in self.view.pools() {
            let pool = self.pools.entry(name.to_owned()).or_default();
            let Budget { used, slots: budget, .. } = Budget::of(&nodes, policy.of_pool(name));
            if used > 0
                && (used * pool.budget, used)
                    > (pool.peak_budget_used * budget, pool.peak_budget_used)
            {
                (pool.peak_budget_used, pool.budget) = (used, budget);
            }
            for node in nodes {
                let Some(&(place, episode)) = self.open.get(&node.name) else { continue };
                let strongest = &mut self.outcomes[place].episodes[episode].taint;
                *strongest = node.taint.max(*strongest);
                if self.history.wide_events.iter().any(|scope| scope.includes(node)) {
                    self.wide.insert(name.to_owned());
                }
            }
            pool.wide_events += usize::from(self.wide.contains(name) && !earlier.contains(name));
        }
    }

    fn sum_up(mut self, config: &Config) -> Vec<PoolOutcome> {
        for node in self.outcomes {
            for episode in &mut node.episodes {
                node.tally.soft_taints += usize::from(episode.taint == Some(Hardness::Soft));
                node.tally.hard_taints += usize::from(episode.taint == Some(Hardness::Hard));
                episode.refused.take_if(|_| episode.taint == Some(Hardness::Hard));
            }
            let pool = self.pools.entry(node.pool.clone()).or_default();
            (pool.name, pool.cluster) = (node.pool.clone(), node.cluster.clone());
            (pool.nodes, pool.tally) = (pool.nodes + 1, pool.tally + node.tally);
        }
        for pool in self.pools.values_mut().filter(|pool| pool.peak_budget_used == 0) {
            pool.budget = config.for_pool(&pool.name).quarantine.budget_of(pool.nodes);
        }
        self.pools.into_values().collect()
    }
}
