//! What is kept of one node's history: its name, its episodes and its tally.

use super::{EpisodeOutcome, KnownNodes, NodeOutcome, alerts::Alerts, plots::Plots, sweep::Turn};
use crate::{
    cluster::{DEFAULT_POOL, INSTANCE_TYPE_LABELS, KARPENTER_POOL_LABEL, POOL_LABELS, ZONE_LABEL},
    detect::Rates,
    model::{Cause, Harm, Moment, Report, Signal, State},
    prometheus::Identity,
};

/// What relabelling rules commonly call it.
const SHORT_POOL_LABELS: [&str; 4] = ["pool", "nodepool", "node_pool", "nodegroup"];

#[derive(Default)]
pub(super) struct Chronicle {
    pub outcome: NodeOutcome,
    alerts: Alerts,
    /// The last episode, while that is open. Another cause that takes over counts as a new one.
    open: Option<(String, Cause)>,
    turns: Vec<Turn>,
}

impl Chronicle {
    pub(super) fn new(plots: Option<Plots>) -> Self {
        Self { outcome: NodeOutcome { plots, ..NodeOutcome::default() }, ..Self::default() }
    }

    pub(super) fn name(
        &mut self,
        identity: &Identity,
        pool_label: Option<&str>,
        known: &KnownNodes,
    ) {
        let first =
            |keys: &[&str]| keys.iter().find_map(|key| identity.label(key)).map(str::to_owned);
        let configured = Vec::from_iter(pool_label);
        let pool = first(&[&configured, &POOL_LABELS[..], &SHORT_POOL_LABELS].concat());
        let node = &mut self.outcome;
        node.name.clone_from(&identity.name);
        node.instance.clone_from(&identity.instance);
        node.cluster.clone_from(&identity.cluster);
        if node.pool.is_empty() {
            let pool = known.pool_of(&node.name);
            node.has_a_known_pool = pool.is_some();
            node.pool = pool.unwrap_or_else(|| DEFAULT_POOL.to_owned());
        }
        // What the series say held at the time, so it counts for more than what holds now.
        if let Some(pool) = pool {
            (node.pool, node.has_a_known_pool) = (pool, true);
        }
        if let Some(now) = known.get(&node.name) {
            node.zone = node.zone.take().or(now.zone.clone());
            node.instance_type = node.instance_type.take().or(now.instance_type.clone());
            node.soft_taint_is_hard |= now.soft_taint_is_hard;
        }
        node.zone = first(&[ZONE_LABEL, "zone"]).or(node.zone.take());
        let stated = first(&[&INSTANCE_TYPE_LABELS[..], &["instance_type"]].concat());
        // On AWS the firmware's product name is the instance type.
        node.instance_type = stated.or(node.instance_type.take()).or(first(&["product_name"]));
        node.soft_taint_is_hard |= identity.label(KARPENTER_POOL_LABEL).is_some();
    }

    /// `span` is the seconds that `rates` cover.
    pub(super) fn note(&mut self, now: Moment, span: i64, rates: &Rates, report: &Report) {
        let (node, at) = (&mut self.outcome, now.unix_seconds());
        self.alerts.observe(now, rates);
        node.plots.iter_mut().for_each(|plots| plots.add(at, report));
        node.readings += i64::from(span > 0);
        node.tally.observed_seconds += span;
        node.sees_steal |= report.signals.offered.contains(&Signal::Steal);
        node.sees_disks |= report.signals.offered.contains(&Signal::Disks);
        for same in
            report.findings.chunk_by(|a, b| a.cause == b.cause).filter(|it| !it[0].cause.breaches())
        {
            *node.advice_seconds.entry(same[0].cause).or_default() += span;
        }

        let verdict = &report.verdict;
        let open = verdict.episode.as_ref().map(|episode| (&episode.id, episode.cause));
        if open != self.open.as_ref().map(|(id, cause)| (id, *cause)) {
            if let Some(ended) = self.open.take().and(node.episodes.last_mut()) {
                ended.released = Some(at);
            }
            node.episodes.extend(verdict.episode.as_ref().map(|episode| EpisodeOutcome {
                cause: episode.cause,
                subject: episode.subject.clone(),
                start: at,
                end: at,
                released: None,
                relapses: 0,
                taint: None,
                refused: None,
                evidence: episode.evidence.clone(),
            }));
            self.open = open.map(|(id, cause)| (id.clone(), cause));
        } else if let (Some(episode), Some(noted)) = (&verdict.episode, node.episodes.last_mut())
            && verdict.state == State::Breached
        {
            (noted.end, noted.relapses) = (at, episode.relapses);
            node.tally.breached_seconds += span;
        }
        if self.turns.last().is_none_or(|turn| turn.verdict.as_ref() != Some(verdict)) {
            let harm = report.harm.as_ref().map_or(0.0, Harm::weight);
            let episode = open.map(|_| node.episodes.len() - 1);
            self.turns.push(Turn { at, verdict: Some(verdict.clone()), harm, episode });
        }
    }

    /// Nothing is known after `last`, for now or for good.
    pub(super) fn break_off(&mut self, last: Moment) {
        self.open = None;
        self.turns.push(Turn::absence(last.unix_seconds()));
    }

    pub(super) fn finish(mut self) -> (NodeOutcome, Vec<Turn>) {
        let tally = &mut self.outcome.tally;
        (tally.steal_alerts, tally.disk_alerts) = (self.alerts.steal_fired, self.alerts.disk_fired);
        tally.episode_count = self.outcome.episodes.len();
        (self.outcome, self.turns)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::model::{Episode, Verdict};

    #[test]
    fn a_cause_that_takes_over_gets_an_episode_of_its_own() {
        let mut chronicle = Chronicle::default();
        for (minute, cause) in (0..).zip([Cause::SlowDisk, Cause::CpuSteal, Cause::CpuSteal]) {
            let (id, subject, evidence) = ("one".to_owned(), String::new(), String::new());
            let episode =
                Episode { hold_seconds: 1.0, ..Episode::new(id, cause, subject, evidence) };
            let verdict = Verdict { state: State::Breached, episode: Some(episode) };
            let now = Moment::START + Duration::from_mins(minute);
            chronicle.note(now, 60, &Rates::default(), &Report { verdict, ..Report::default() });
        }
        let episodes = chronicle.finish().0.episodes;
        let spans: Vec<_> = episodes.iter().map(|it| (it.cause, it.start, it.end)).collect();
        assert_eq!(spans, [(Cause::SlowDisk, 0, 0), (Cause::CpuSteal, 60, 120)]);
    }
}
