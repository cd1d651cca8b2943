//! How each pool has fared since this aggregator started, so that pools can be compared.

use std::collections::BTreeMap;

use super::latest_report::LatestReport;
use crate::{
    config::{Policy, PoolKind},
    model::{Cause, Hardness, Moment, State},
    rebalance::{
        quarantine::Budget,
        view::{DedicatedLabel, Node, by_pool},
    },
    rpc::v1,
};

/// In node-seconds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    observed: f64,
    breached: BTreeMap<Cause, f64>,
    steal_observed: f64,
    stolen: f64,
}

impl Usage {
    /// A report is taken to hold until the next, which comes `now`.
    pub(crate) fn add(&mut self, latest: &LatestReport, now: Moment) {
        let (seconds, verdict) = (now.since(latest.at).as_secs_f64(), latest.report.verdict());
        if verdict.state != State::Unknown {
            self.observed += seconds;
        }
        if let Some(episode) = verdict.episode.filter(|_| verdict.state == State::Breached) {
            *self.breached.entry(episode.cause).or_default() += seconds;
        }
        if let Some(ratio) = latest.steal_ratio().filter(|ratio| (0.0..=1.0).contains(ratio)) {
            self.steal_observed += seconds;
            self.stolen += ratio * seconds;
        }
    }
}

/// With those that are declared and have no nodes.
pub(crate) fn pools(
    nodes: &[Node],
    policy: &Policy,
    usage: &BTreeMap<String, Usage>,
) -> Vec<v1::Pool> {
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
        let usage = usage.get(name).cloned().unwrap_or_default();
        let budget = Budget::of(&nodes, policy);
        v1::Pool {
            name: name.to_owned(),
            kind: <&str>::from(kind).to_owned(),
            mode: policy.mode.to_string(),
            nodes: nodes.len() as u32,
            max_nodes: declared.and_then(|declared| declared.max_nodes).map(u32::from),
            breached_nodes: count(&|node| node.state().is_breached()),
            unknown_nodes: count(&|node| node.state() == State::Unknown && node.can_run_an_agent()),
            quarantined_nodes: count(&|node| node.taint == Some(Hardness::Hard)),
            budget: budget.slots as u32,
            budget_used: budget.used as u32,
            observed_seconds: usage.observed,
            breached_seconds: usage
                .breached
                .iter()
                .map(|(cause, it)| (cause.to_string(), *it))
                .collect(),
            steal_observed_seconds: usage.steal_observed,
            stolen_seconds: usage.stolen,
        }
    };
    pools.into_iter().map(pool).collect()
}
