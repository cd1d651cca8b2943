//! One node's history, as its agent would have lived it.

use std::{sync::Arc, time::Duration};

use super::{KnownNodes, NodeOutcome, chronicle::Chronicle, plots::Plots, sweep::Turn};
use crate::{
    config::Config,
    detect::{Counters, Disk, DiskCounters, DiskHealth, Monitor, NetworkReading, NodeFacts, Rates},
    host::described_disks,
    model::Moment,
    prometheus::{DiskFacts, Grid, Reading, Stretch},
};

/// Over less, counters still give a telling mean.
const SHORTEST_GAP: Duration = Duration::from_mins(15);

pub(super) struct Follower<'a> {
    config: &'a Config,
    /// As it holds in the node's pool.
    measures_by: Config,
    gap: Duration,
    monitor: Monitor,
    last: Option<(Reading, Counters)>,
    chronicle: Chronicle,
}

impl<'a> Follower<'a> {
    pub(super) fn new(config: &'a Config, grid: Grid, keeps_plots: bool) -> Self {
        let plots = keeps_plots.then(|| Plots::new(grid));
        Self {
            config,
            measures_by: config.clone(),
            gap: SHORTEST_GAP.max(Duration::from_secs(3 * grid.step as u64)),
            monitor: Monitor::new(config, 0),
            last: None,
            chronicle: Chronicle::new(plots),
        }
    }

    pub(super) fn follow(
        &mut self,
        Stretch { identity, disks, readings }: Stretch,
        known: &KnownNodes,
    ) {
        self.chronicle.name(&identity, self.config.pool_label.as_deref(), known);
        self.join_its_pool();
        self.tell_the_type();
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
                before.as_ref().map_or(0, |it| reading.at.unix_seconds() - it.at.unix_seconds());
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
            self.chronicle.note(reading.at, span, &rates, &self.monitor.status().report);
            self.last = Some((reading, counters));
        }
    }

    /// Fleets replace their nodes all the time, and most of a follower is its baselines.
    pub(super) fn forget_if_gone_since(&mut self, then: i64) {
        if let Some((_, counters)) = self.last.as_mut().filter(|it| it.0.at.unix_seconds() < then) {
            *counters = Counters::default();
            self.restart();
        }
    }

    pub(super) fn finish(mut self) -> (NodeOutcome, Vec<Turn>) {
        self.chronicle.break_off(self.last.map_or(Moment::START, |(last, _)| last.at));
        self.chronicle.finish()
    }

    fn restart(&mut self) {
        let unused_ids = (self.chronicle.outcome.episodes.len() as u64) << 32;
        self.monitor = Monitor::new(&self.measures_by, unused_ids);
    }

    fn restart_from_what_is_saved(&mut self) {
        let left = self.monitor.status().clone();
        self.restart();
        self.monitor.adopt(&left.saved, Arc::unwrap_or_clone(left.baselines));
    }

    fn join_its_pool(&mut self) {
        let of_pool = self.config.for_pool(&self.chronicle.outcome.pool);
        if !of_pool.measures_like(&self.measures_by) {
            self.measures_by = of_pool;
            self.restart_from_what_is_saved();
        }
    }

    fn tell_the_type(&mut self) {
        self.monitor.handle_node(NodeFacts {
            instance_type: self.chronicle.outcome.instance_type.clone(),
            rebaseline: None,
        });
    }

    fn leaves(&self, facts: &[DiskFacts]) -> Vec<Option<Arc<Disk>>> {
        let named: Vec<_> = facts.iter().map(|it| (&*it.name, it.model.as_deref())).collect();
        let mounts = facts.first().map_or(&[][..], |it| &it.mounts);
        let disks = described_disks(&named, mounts, &self.measures_by.disks).into_iter().zip(facts);
        let identified = |(disk, facts): (Option<Disk>, &DiskFacts)| {
            Some(Arc::new(Disk { serial: facts.serial.as_deref().map(Arc::from), ..disk? }))
        };
        disks.map(identified).collect()
    }

    /// Returns whether the two readings can be compared.
    fn bridge(&mut self, last: &Reading, next: &Reading) -> bool {
        let (is_gap, is_reboot) =
            (next.at.since(last.at) > self.gap, next.is_of_a_later_boot_than(last));
        if is_reboot {
            self.chronicle.outcome.reboots += 1;
            self.restart_from_what_is_saved();
            self.tell_the_type();
        }
        if is_gap {
            self.chronicle.outcome.gaps += 1;
            self.monitor.dismiss();
            self.chronicle.break_off(last.at);
        }
        !is_gap && !is_reboot
    }
}

fn counters(reading: &Reading, disks: &[Option<Arc<Disk>>]) -> Counters {
    let disks = disks.iter().zip(&reading.io).filter_map(|(disk, io)| {
        Some(DiskCounters { disk: disk.clone()?, io: Some((*io)?), health: DiskHealth::default() })
    });
    Counters {
        at: reading.at,
        cpu: Some(reading.cpu.clone()),
        disks: disks.collect(),
        network: Some(NetworkReading {
            at: reading.at,
            conntrack: reading.conntrack,
            softnet: reading.softnet,
            ..NetworkReading::default()
        }),
        ..Counters::default()
    }
}
