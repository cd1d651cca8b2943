//! How each pool has fared since this aggregator started, so that pools can be compared.

use std::collections::BTreeMap;

use super::node::NodeState;
use crate::{
    config::{Policy, PoolKind},
    history::Interval,
    model::{State, Verdict, marks::Hardness},
    present::PoolSummary,
    rebalance::{
        quarantine::Budget,
        view::{DedicatedLabel, Node, by_pool},
    },
};

/// `verdict` is that at the start of the interval. The history's costs count the same intervals.
pub(crate) fn count_usage(usage: &mut PoolSummary, verdict: &Verdict, interval: &Interval) {
    if verdict.state != State::Unknown {
        usage.observed_seconds += interval.seconds;
    }
    if let (State::Breached, Some(episode)) = (verdict.state, &verdict.episode) {
        // The causes of a later release share one count, so that reports cannot grow it without end.
        let cause = if episode.cause.is_known() { episode.cause.as_ref() } else { "unknown" };
        *usage.breached_seconds.entry(cause.to_owned()).or_default() += interval.seconds;
    }
    if let Some(ratio) = interval.steal_ratio {
        usage.steal_observed_seconds += interval.seconds;
        usage.stolen_seconds += ratio * interval.seconds;
    }
}

/// With those that are declared and have no nodes.
pub(crate) fn summarise_pools(
    nodes: &[Node],
    policy: &Policy,
    usage: &BTreeMap<String, PoolSummary>,
) -> Vec<PoolSummary> {
    let mut pools = by_pool(nodes);
    policy.declared_pools().for_each(|name| _ = pools.entry(name).or_default());
    let pool = |(name, nodes): (&str, Vec<&Node>)| {
        let count = |counts: &dyn Fn(&Node) -> bool| {
            nodes.iter().filter(|node| counts(node)).count() as u32
        };
        let is_reserved =
            !nodes.is_empty() && nodes.iter().all(|node| DedicatedLabel::of(node).next().is_some());
        let policy = policy.of_pool(name);
        let declared = policy.declared.as_ref();
        let kind = match declared.map(|declared| declared.kind).unwrap_or_default() {
            PoolKind::Shared if is_reserved => PoolKind::Dedicated,
            kind => kind,
        };
        let budget = Budget::of(&nodes, policy);
        PoolSummary {
            name: name.to_owned(),
            kind: <&str>::from(kind).to_owned(),
            mode: policy.mode,
            nodes: nodes.len() as u32,
            max_nodes: declared.and_then(|declared| declared.max_nodes).map(u32::from),
            breached_nodes: count(&|node| node.state().is_breached()),
            unknown_nodes: count(&|node| node.state() == State::Unknown && node.can_run_an_agent()),
            quarantined_nodes: count(&|node| node.taint == Some(Hardness::Hard)),
            budget: budget.slots as u32,
            budget_used: budget.used as u32,
            ..usage.get(name).cloned().unwrap_or_default()
        }
    };
    pools.into_iter().map(pool).collect()
}

pub(crate) fn count_cpu_models<'a>(
    pools: &mut [PoolSummary],
    nodes: impl Iterator<Item = &'a NodeState>,
) {
    let mut by_name: BTreeMap<_, _> =
        pools.iter_mut().map(|it| (&*it.name, &mut it.cpu_models)).collect();
    for NodeState { node, host, .. } in nodes {
        if let Some(host) = host.as_ref().filter(|host| !host.cpu_model.is_empty())
            && let Some(models) = by_name.get_mut(&*node.pool)
        {
            *models.entry(host.cpu_model.clone()).or_default() += 1;
        }
    }
}
