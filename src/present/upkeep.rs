//! What goes wrong with partywall itself over time, and hurts no node until one needs it.

use serde::Serialize;

use crate::model::text::age;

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
}
