//! One disk through time.

use std::sync::Arc;

use super::{
    DiskLoad,
    baseline::{Baseline, Comparison, Outcome},
    evidence,
    hang::{self, Hang},
    health::SelfReport,
    siblings::AmongSiblings,
    workload::{ALWAYS_BUSY, Workload},
};
use crate::{
    detect::{
        counters::{Disk, Health, Smart},
        rates::{DiskRates, IoWork, io_cost},
        window::{Confirmation, JITTER, TELLING_INTERVAL, WINDOW, Window},
    },
    model::{Cause, DiskRole, DiskSignals, Finding, Moment, UsualWork},
};

/// With no history to go by, a deep queue that moves faster than this may just be a parallel device.
const SURELY_QUEUED_SECONDS: f64 = 1e-3;

#[derive(Debug)]
pub(super) struct Device {
    pub disk: Arc<Disk>,
    pub last_seen: Moment,
    /// The latest window, if it holds enough to judge.
    pub work: Option<Workload>,
    window: Window<IoWork>,
    baseline: Baseline,
    history: Arc<[UsualWork]>,
    /// The next window to learn from starts here.
    learnt_until: Moment,
    hang: Hang,
    self_report: SelfReport,
    slow: Confirmation,
    saturated: Confirmation,
}

/// What the rest of the node means for this disk.
#[derive(Clone, Copy, Debug)]
pub(super) struct Circumstances {
    pub slow_factor: f64,
    /// A starved CPU lengthens disk latency too.
    pub cpu_suspect: bool,
    /// The cause of an open episode that names this disk. Even new kinds of work may be slowed.
    pub accused_of: Option<Cause>,
    pub siblings: Option<AmongSiblings>,
}

#[derive(Debug)]
pub(super) struct Judgement {
    pub findings: [Option<Finding>; 3],
    /// It was put to the test of what it is accused of, and passed.
    pub cleared: bool,
    pub load: Option<DiskLoad>,
    pub signals: DiskSignals,
}

impl Device {
    pub(super) fn new(disk: Arc<Disk>, now: Moment) -> Self {
        Self {
            disk,
            last_seen: now,
            work: None,
            window: Window::default(),
            baseline: Baseline::default(),
            history: Arc::default(),
            learnt_until: now,
            hang: Hang::default(),
            self_report: SelfReport::default(),
            slow: Confirmation::default(),
            saturated: Confirmation::default(),
        }
    }

    pub(super) fn essential_baseline(&self) -> Baseline {
        self.baseline.essentials()
    }

    pub(super) fn replace_baseline(&mut self, baseline: Baseline) {
        self.history = baseline.summary();
        self.baseline = baseline;
        self.slow = Confirmation::default();
    }

    /// Comes first for every disk, so that siblings can be compared.
    pub(super) fn measure(&mut self, now: Moment, rates: &DiskRates) {
        (self.disk, self.last_seen) = (Arc::clone(&rates.disk), now);
        self.window.advance(now, rates.work);
        self.work = Workload::of(&self.window);
    }

    pub(super) fn judge(
        &mut self,
        now: Moment,
        rates: &DiskRates,
        around: Circumstances,
    ) -> Judgement {
        let disk = &*self.disk;
        let over_limit = self.self_report.is_over_limit(now, &rates.health);
        let usual = self.work.and_then(|work| self.baseline.compare(&work, around.slow_factor));
        let fair = self.work.filter(|_| !around.cpu_suspect && !over_limit);
        let hung =
            self.hang.observe(rates).map(|(waiting, time)| evidence::hung(disk, waiting, time));
        let suspicion = hung
            .or_else(|| Some(evidence::crawling(disk, hang::crawl(&self.window.sum()?)?)))
            .or_else(|| evidence::slower_than_before(disk, &fair?, &usual?))
            .or_else(|| evidence::slower_than_siblings(disk, &fair?, &around.siblings?));
        // An interval with no completions agrees: they may all be waiting.
        let agrees = (rates.work.filter(|latest| latest.span >= TELLING_INTERVAL).zip(self.work))
            .is_none_or(|(latest, window)| {
                2.0 * (latest.read_time + latest.write_time) >= window.latency * latest.requests()
            });
        let slow = self.slow.observe_mean(now, suspicion, agrees).cloned();

        let calm = self.slow.is_calm();
        let blameless = calm && !around.cpu_suspect && around.accused_of.is_none();
        let contended =
            self.work.filter(|work| blameless && (over_limit || self.is_contended(work)));
        let at_ceiling = contended.filter(|work| over_limit || work.is_deep());
        let suspicion = at_ceiling.map(|work| evidence::saturated(disk, &work, over_limit));
        let saturated = self.saturated.observe(now, suspicion).cloned().filter(|_| slow.is_none());

        let failure = self.self_report.failure(now, &disk.name, &rates.health);
        let failure = failure.filter(|_| disk.role == DiskRole::LocalSsd);
        let as_usual =
            usual.map_or(around.siblings.is_some(), |usual| usual.outcome == Outcome::Usual);
        let cleared = match around.accused_of {
            Some(Cause::FailingSsd) => failure.is_none() && rates.health != Health::default(),
            Some(_) => calm && fair.is_some() && as_usual,
            None => false,
        };
        self.learn(now, blameless && failure.is_none());
        let load = self.window.sum().map(|work| DiskLoad {
            cost_per_second: io_cost(work.requests(), work.read_bytes + work.write_bytes)
                / work.span,
            contended: contended.is_some(),
            is_volume: self.disk.role == DiskRole::Volume,
        });
        let signals = self.signals(usual, &rates.health);
        Judgement { findings: [failure, slow, saturated], cleared, load, signals }
    }

    /// Requests wait for each other: the disk is never idle, and much slower than when unhurried.
    fn is_contended(&self, work: &Workload) -> bool {
        let unhurried = self.baseline.quickest_latency();
        work.busy >= ALWAYS_BUSY
            && work.queue >= 1.5
            && unhurried
                .map_or(work.is_deep() && work.latency >= SURELY_QUEUED_SECONDS, |latency| {
                    work.latency >= 2.0 * latency
                })
    }

    fn learn(&mut self, now: Moment, may: bool) {
        if !may {
            self.learnt_until = now;
        } else if let Some(work) = self.work
            && now.since(self.learnt_until) + JITTER >= WINDOW
        {
            self.baseline.learn(&work);
            self.history = self.baseline.summary();
            self.learnt_until = now;
        }
    }

    fn signals(&self, usual: Option<Comparison>, health: &Health) -> DiskSignals {
        let work = self.window.sum();
        let per_second = |amount: fn(&IoWork) -> f64| work.map(|work| amount(&work) / work.span);
        DiskSignals {
            name: Arc::clone(&self.disk.name),
            role: self.disk.role,
            model: self.disk.model.clone(),
            raid_set: self.disk.raid_set.clone(),
            read_iops: per_second(|work| work.reads),
            write_iops: per_second(|work| work.writes),
            read_bytes_per_second: per_second(|work| work.read_bytes),
            write_bytes_per_second: per_second(|work| work.write_bytes),
            read_await_seconds: work.and_then(|work| work.read_await()),
            write_await_seconds: work.and_then(|work| work.write_await()),
            queue_depth: work.map(|work| work.queue_depth()),
            baseline_await_seconds: usual.map(|usual| usual.usual_latency),
            temperature_celsius: health.celsius,
            worn_ratio: health.smart.map(Smart::worn_ratio),
            history: Arc::clone(&self.history),
        }
    }
}
