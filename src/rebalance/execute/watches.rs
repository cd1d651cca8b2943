//! Waits that are kept in memory only. A restart lengthens them, which is the safe side.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use crate::{
    model::{Hardness, Moment, State},
    rebalance::{ClusterView, Plan},
};

/// For how long each of some nodes or workloads has been in one condition, by name or UID.
#[derive(Debug, Default)]
pub(super) struct Stopwatches(BTreeMap<String, (String, Moment)>);

impl Stopwatches {
    /// One that is left out, or whose condition differs, starts again.
    pub(super) fn run<'a>(&mut self, now: Moment, all: impl Iterator<Item = (&'a String, String)>) {
        let all: BTreeMap<_, _> = all.collect();
        let next = all.into_iter().map(|(key, condition)| {
            let running = self.0.remove(key).filter(|(earlier, _)| *earlier == condition);
            (key.clone(), running.unwrap_or((condition, now)))
        });
        self.0 = next.collect();
    }

    pub(super) fn elapsed(&self, now: Moment, key: &str) -> Duration {
        self.0.get(key).map_or(Duration::ZERO, |(_, since)| now.since(*since))
    }
}

/// Workloads that are to be spread or brought home.
pub(super) fn untidy(plan: &Plan) -> impl Iterator<Item = (&String, String)> {
    let elective = plan.moves.iter().filter(|wanted| wanted.purpose.is_elective());
    elective.filter_map(|wanted| Some((&wanted.pod.workload()?.uid, String::new())))
}

/// Nodes that are quarantined, or breached by one noisy pod.
pub(super) fn settling(cluster: &ClusterView) -> impl Iterator<Item = (&String, String)> {
    cluster.nodes.iter().filter_map(|node| {
        let episode = node.breach()?;
        let (counts, subject) = if episode.cause.is_host() {
            (node.taint == Some(Hardness::Hard), "")
        } else {
            (node.verdict.state == State::Breached, &*episode.subject)
        };
        counts.then(|| (&node.name, format!("{} {} {subject}", node.uid, episode.id)))
    })
}

/// Nodes with marks, but with neither a Ready agent pod nor a recent report.
pub(super) fn abandoned(cluster: &ClusterView) -> impl Iterator<Item = (&String, String)> {
    let silent = || cluster.nodes.iter().filter(|node| node.has_marks && node.evidence.is_none());
    let any = silent().next().is_some();
    let agents =
        cluster.pods.iter().take_while(|_| any).filter(|pod| pod.ready && pod.is_an_agent());
    let attended: BTreeSet<_> = agents.filter_map(|pod| pod.node.as_deref()).collect();
    silent()
        .filter(move |node| !attended.contains(node.name.as_str()))
        .map(|node| (&node.name, node.uid.clone()))
}
