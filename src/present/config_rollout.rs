//! Whether every role runs by the same config.

use serde::Serialize;

use super::{Check, Level};
use crate::model::{
    ConfigState,
    text::{count, some_of},
};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ConfigRollout {
    /// Of the aggregator that answers.
    pub aggregator: ConfigState,
    /// Keys that have changed, and that it reads only at its start.
    pub awaits_restart: Vec<String>,
    /// The nodes whose agents run by another config.
    pub behind: Vec<String>,
    /// Those whose agents have refused their file, and the first one's reason.
    pub refusing: Vec<String>,
    pub refusal: Option<String>,
}

impl ConfigRollout {
    /// `agents` are by node.
    pub(crate) fn of<'a>(
        aggregator: ConfigState,
        awaits_restart: Vec<String>,
        agents: impl Iterator<Item = (&'a str, &'a ConfigState)>,
    ) -> Self {
        let mut rollout = Self { aggregator, awaits_restart, ..Self::default() };
        for (node, ConfigState { digest, refusal }) in agents {
            if let Some(refusal) = refusal {
                rollout.refusing.push(node.to_owned());
                rollout.refusal.get_or_insert_with(|| refusal.clone());
            } else if !digest.is_empty() && *digest != rollout.aggregator.digest {
                rollout.behind.push(node.to_owned());
            }
        }
        rollout
    }

    /// The last good config stays, but a role that restarts would fail.
    pub(crate) fn refusals_in_words(&self) -> Vec<String> {
        let own = self.aggregator.refusal.iter().map(|why| ("The aggregator".to_owned(), why));
        let of_agents = self.refusal.iter().map(|why| (agents(&self.refusing), why));
        let in_words =
            |(who, why)| format!("{who} refused a new config, so the last good one stays: {why}");
        own.chain(of_agents).map(in_words).collect()
    }

    /// `applied` is the digest of the ConfigMap. Refusals, and agents that are behind, are told apart from this.
    pub(crate) fn progress_toward(&self, applied: &str) -> Option<Check> {
        let ConfigState { digest, refusal } = &self.aggregator;
        if digest.is_empty() || refusal.is_some() {
            return None;
        }
        if digest != applied {
            let message = "The aggregator does not run by the ConfigMap yet. A kubelet can take two minutes to pass it on.";
            return Some(Level::Warning.of("config", message));
        }
        let is_done = self.behind.is_empty() && self.refusing.is_empty();
        is_done.then(|| {
            Level::Ok
                .of("config", "The aggregator and every agent that reports run by the ConfigMap.")
        })
    }

    pub(crate) fn delays_in_words(&self) -> Vec<String> {
        let mut delays = Vec::new();
        if !self.behind.is_empty() {
            let who = agents(&self.behind);
            delays.push(format!("Not on the aggregator's config: {who}. A kubelet can take two minutes to pass one on."));
        }
        if !self.awaits_restart.is_empty() {
            let keys = self.awaits_restart.join(", ");
            delays.push(format!(
                "Restart the aggregator, which reads these keys only at its start: {keys}."
            ));
        }
        delays
    }
}

fn agents(nodes: &[String]) -> String {
    format!("{} ({})", count(nodes.len(), "agent"), some_of(nodes))
}
