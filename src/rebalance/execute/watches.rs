//! Waits that are kept in memory only. A restart lengthens them, which is the safe side.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use crate::{
    model::{Hardness, Moment, State},
    rebalance::{ClusterView, view::Node},
};

const AGENT_LABELS: [(&str, &str); 2] =
    [("app.kubernetes.io/name", "partywall"), ("app.kubernetes.io/component", "agent")];

/// For how long each of some nodes has been in one condition, by name.
#[derive(Debug, Default)]
pub(super) struct Stopwatches(BTreeMap<String, (String, Moment)>);

impl Stopwatches {
    /// A node that is left out, or whose condition differs, starts again.
    pub(super) fn run<'a>(&mut self, now: Moment, nodes: impl Iterator<Item = (&'a Node, String)>) {
        let next = nodes.map(|(node, condition)| {
            let running = self.0.remove(&node.name).filter(|(earlier, _)| *earlier == condition);
            (node.name.clone(), running.unwrap_or((condition, now)))
        });
        self.0 = next.collect();
    }

    pub(super) fn elapsed(&self, now: Moment, node: &str) -> Duration {
        self.0.get(node).map_or(Duration::ZERO, |(_, since)| now.since(*since))
    }
}

/// Nodes that are quarantined, or breached by one noisy pod.
pub(super) fn settling(cluster: &ClusterView) -> impl Iterator<Item = (&Node, String)> {
    cluster.nodes.iter().filter_map(|node| {
        let episode = node.breach()?;
        let (counts, subject) = if episode.cause.is_host() {
            (node.taint == Some(Hardness::Hard), "")
        } else {
            (node.verdict.state == State::Breached, &*episode.subject)
        };
        counts.then(|| (node, format!("{} {} {subject}", node.uid, episode.id)))
    })
}

/// Nodes with marks, but with neither a Ready agent pod nor a recent report.
pub(super) fn abandoned(cluster: &ClusterView) -> impl Iterator<Item = (&Node, String)> {
    let silent = || cluster.nodes.iter().filter(|node| node.has_marks && node.evidence.is_none());
    let any = silent().next().is_some();
    let agents = cluster.pods.iter().take_while(|_| any).filter(|pod| {
        let has =
            |(key, value): &(&str, &str)| pod.labels.get(*key).is_some_and(|own| own == value);
        pod.ready && AGENT_LABELS.iter().all(has)
    });
    let attended: BTreeSet<_> = agents.filter_map(|pod| pod.node.as_ref()).collect();
    silent().filter(move |node| !attended.contains(&node.name)).map(|node| (node, node.uid.clone()))
}
