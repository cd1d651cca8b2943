//! One node's history, as its agent would have lived it.

use std::{sync::Arc, time::Duration};

use super::{EpisodeOutcome, NodeOutcome, alerts::Alerts, plots::Plots, sweep::Turn};
use crate::{
    cluster::{DEFAULT_POOL, KARPENTER_POOL_LABEL, POOL_LABELS},
    config::Config,
    detect::{
        Monitor, NodeFacts,
        counters::{Counters, Disk, DiskCounters, Health},
        rates::Rates,
    },
    history::{DiskFacts, Grid, Identity, Reading, Stretch},
    host::described_disks,
    model::{Moment, Signal, State},
};

/// Over less, counters still give a telling mean.
const SHORTEST_GAP: Duration = Duration::from_mins(15);
/// What relabelling rules commonly call it.
const SHORT_POOL_LABELS: [&str; 4] = ["pool", "nodepool", "node_pool", "nodegroup"];

pub(super) struct Follower<'a> {
    config: &'a Config,
    gap: Duration,
    monitor: Monitor,
    last: Option<(Reading, Counters)>,
    alerts: Alerts,
    /// The id of the last episode, while that is open.
    open: Option<String>,
    turns: Vec<Turn>,
    outcome: NodeOutcome,
}

impl<'a> Follower<'a> {
    pub(super) fn new(config: &'a Config, grid: Grid, keeps_plots: bool) -> Self {
        let plots = keeps_plots.then(|| Plots::new(grid, config.cpu.steal_threshold));
        Self {
            config,
            gap: SHORTEST_GAP.max(Duration::from_secs(3 * grid.step as u64)),
            monitor: Monitor::new(config, 0),
            last: None,
            alerts: Alerts::default(),
            open: None,
            turns: Vec::new(),
            outcome: NodeOutcome { plots, ..NodeOutcome::default() },
        }
    }

    pub(super) fn follow(&mut self, Stretch { identity, disks, readings }: Stretch) {
        self.name(&identity);
        let disks = self.leaves(&disks);
        for reading in readings {
            let counters = counters(&reading, &disks);
            let before = match self.last.take() {
                // Two jobs may scrape one node.
                Some(last) if reading.at <= last.0.at => {
                    self.last = Some(last);
                    continue;
                }
                Some((last, before)) => self.bridge(&last, &reading).then_some(before),
                None => None,
            };
            let span =
                before.as_ref().map_or(0, |it| reading.at.whole_seconds() - it.at.whole_seconds());
            let mut rates = Rates::between(&before.unwrap_or_default(), &counters);
            // Two scrapes that each catch a request do not show that it was the same one.
            for disk in rates
                .disks
                .iter_mut()
                .filter(|disk| disk.work.is_none_or(|it| it.busy_time < it.span / 2.0))
            {
                disk.in_flight = 0;
            }
            self.monitor.observe(reading.at, &rates);
            self.note(reading.at, span, &rates);
            self.last = Some((reading, counters));
        }
    }

    pub(super) fn finish(mut self) -> (NodeOutcome, Vec<Turn>) {
        let end = self.last.as_ref().map_or(0, |(last, _)| last.at.whole_seconds());
        self.turns.push(Turn::absence(end));
        let tally = &mut self.outcome.tally;
        (tally.steal_alerts, tally.disk_alerts) = (self.alerts.steal_fired, self.alerts.disk_fired);
        tally.episode_count = self.outcome.episodes.len();
        (self.outcome, self.turns)
    }

    fn name(&mut self, identity: &Identity) {
        let first =
            |keys: &[&str]| keys.iter().find_map(|key| identity.label(key)).map(str::to_owned);
        let configured = Vec::from_iter(self.config.pool_label.as_deref());
        let pool = first(&[&configured, &POOL_LABELS[..], &SHORT_POOL_LABELS].concat());
        let node = &mut self.outcome;
        node.name.clone_from(&identity.name);
        node.instance.clone_from(&identity.instance);
        node.cluster.clone_from(&identity.cluster);
        if pool.is_some() || node.pool.is_empty() {
            node.pool = pool.unwrap_or_else(|| DEFAULT_POOL.to_owned());
        }
        node.zone = first(&["topology.kubernetes.io/zone", "zone"]).or(node.zone.take());
        // On AWS the firmware's product name is the instance type.
        let instance_type =
            first(&["node.kubernetes.io/instance-type", "instance_type", "product_name"]);
        node.instance_type = instance_type.or(node.instance_type.take());
        node.soft_taint_is_hard |= identity.label(KARPENTER_POOL_LABEL).is_some();
        self.tell_the_type();
    }

    fn tell_the_type(&mut self) {
        self.monitor.hear(NodeFacts {
            instance_type: self.outcome.instance_type.clone(),
            rebaseline: None,
        });
    }

    fn leaves(&self, facts: &[DiskFacts]) -> Vec<Option<Arc<Disk>>> {
        let named: Vec<_> = facts.iter().map(|it| (&*it.name, it.model.as_deref())).collect();
        let mounts = facts.first().map_or(&[][..], |it| &it.mounts);
        let disks = described_disks(&named, mounts, &self.config.disks).into_iter().zip(facts);
        let identified = |(disk, facts): (Option<Disk>, &DiskFacts)| {
            Some(Arc::new(Disk { identity: facts.serial.clone().unwrap_or_default(), ..disk? }))
        };
        disks.map(identified).collect()
    }

    /// Returns whether the two readings can be compared.
    fn bridge(&mut self, last: &Reading, next: &Reading) -> bool {
        let (is_gap, is_reboot) =
            (next.at.since(last.at) > self.gap, next.is_of_a_later_boot_than(last));
        if is_reboot {
            self.outcome.reboots += 1;
            let memory = self.monitor.status().memory.clone();
            self.monitor = Monitor::new(self.config, (self.outcome.reboots as u64) << 32);
            self.monitor.adopt(&memory);
            self.tell_the_type();
        }
        if is_gap {
            self.outcome.gaps += 1;
            self.monitor.dismiss();
            self.open = None;
            self.turns.push(Turn::absence(last.at.whole_seconds()));
        }
        !is_gap && !is_reboot
    }

    /// `span` is the seconds that `rates` cover.
    fn note(&mut self, now: Moment, span: i64, rates: &Rates) {
        let (report, node, at) =
            (&self.monitor.status().report, &mut self.outcome, now.whole_seconds());
        self.alerts.observe(now, rates);
        node.plots.iter_mut().for_each(|plots| plots.add(at, &report.signals));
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
        let id = verdict.episode.as_ref().map(|episode| &episode.id);
        if id != self.open.as_ref() {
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
            self.open = id.cloned();
        } else if let (Some(episode), Some(noted)) = (&verdict.episode, node.episodes.last_mut())
            && verdict.state == State::Breached
        {
            (noted.end, noted.relapses) = (at, episode.relapses);
            node.tally.breached_seconds += span;
        }
        if self.turns.last().is_none_or(|turn| turn.verdict.as_ref() != Some(verdict)) {
            let breaching = report.findings.iter().filter(|finding| finding.cause.breaches());
            let severity = breaching.map(|finding| finding.severity).fold(0.0, f64::max);
            let episode = id.map(|_| node.episodes.len() - 1);
            self.turns.push(Turn { at, verdict: Some(verdict.clone()), severity, episode });
        }
    }
}

fn counters(reading: &Reading, disks: &[Option<Arc<Disk>>]) -> Counters {
    let disks = disks.iter().zip(&reading.io).filter_map(|(disk, io)| {
        Some(DiskCounters { disk: disk.clone()?, io: Some((*io)?), health: Health::default() })
    });
    Counters {
        at: reading.at,
        cpu: Some(reading.cpu.clone()),
        disks: disks.collect(),
        ..Counters::default()
    }
}
