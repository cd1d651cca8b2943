//! What goes wrong with partywall itself over time, and hurts no node until one needs it.

use serde::Serialize;

use super::checkup::{Check, Level};
use crate::model::text::{age, count, some_of};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Upkeep {
    /// Of the aggregator that answers. Empty for one of an earlier release.
    pub version: String,
    /// For how long no replica has been seen to lead.
    pub leaderless_seconds: Option<i64>,
    /// The nodes whose agents are of a release that does not go with it.
    pub mismatched_agents: Vec<String>,
    /// They are in the config, and have neither a node nor a `shape`.
    pub unmatched_pools: Vec<String>,
    /// A freeze with no end holds work up there.
    pub stuck_pools: Vec<String>,
}

impl Upkeep {
    pub(crate) fn missing_leader(&self) -> Option<String> {
        let time = age(self.leaderless_seconds?);
        Some(format!(
            "No aggregator has led for {time}, so no node is quarantined and no pod is moved."
        ))
    }

    /// `pools` are those that have nodes.
    pub(crate) fn checks(&self, pools: &[&str]) -> Vec<Check> {
        let Self { version, mismatched_agents: agents, unmatched_pools, stuck_pools, .. } = self;
        let mut checks =
            Vec::from_iter(self.missing_leader().map(|it| Level::Failure.of("leader", it)));
        if !agents.is_empty() {
            let (amount, nodes) = (count(agents.len(), "agent"), some_of(agents));
            let words = format!(
                "The aggregator is {version}, which does not go with {amount} ({nodes}). An agent may be of the same minor release, or of the one before."
            );
            checks.push(Level::Failure.of("versions", words));
        }
        checks.extend(unmatched_pools.iter().map(|name| {
            let words = format!(
                "The config's pool {name} matches no node, so its policy holds nowhere. The nodes are in: {}. If it is only empty for now, give it a shape.",
                pools.join(", ")
            );
            Level::Warning.of("pools", words)
        }));
        checks.extend(stuck_pools.iter().map(|name| {
            let words = format!(
                "A freeze with no end holds up the relief of pool {name}. partywall status says how to end it."
            );
            Level::Warning.of("freeze", words)
        }));
        checks
    }
}
