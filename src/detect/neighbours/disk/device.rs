//! One disk through time.

use std::{sync::Arc, time::Duration};

use super::{
    baseline::{Baseline, OtherDisks},
    counters::{Disk, DiskHealth, Smart},
    evidence,
    hang::{self, Hang},
    rates::{DiskRates, IoWork},
    self_report::SelfReport,
    siblings::AmongSiblings,
    slowdown::{Slowdown, Usual},
    speed::{Comparison, Conditions, Excuse, Speed},
};
use crate::{
    detect::{Assessment, assessment::DiskLoad, assessment::Loss, window::Confirmation},
    model::{Cause, DiskRole, DiskSignals, Episode, Finding, Gauge, Health, Moment, Reading},
};

/// Shorter samples are joined, since they hold too few requests to say anything.
const SHORTEST_INTERVAL_SECONDS: f64 = 0.8;
/// A disk that is slower than its siblings for this long is a finding, even if nothing waits for it.
const OUTLIER_SECONDS: u64 = 60;
/// Requests outstanding, on average, from which some have to wait for others.
const A_QUEUE: f64 = 1.5;
/// Siblings do not do like work in every moment.
const STAYS_AN_OUTLIER: Duration = Duration::from_mins(5);

#[derive(Debug, Default)]
pub(super) struct Device {
    pub disk: Arc<Disk>,
    pub last_seen: Moment,
    pub speed: Speed,
    gathered: IoWork,
    /// The interval that this sample completes, if it does.
    latest: Option<IoWork>,
    /// Stands until the next interval is complete. `None` while the counters are unknown.
    judged: Option<Judged>,
    hang: Hang,
    self_report: SelfReport,
    slow: Confirmation,
    outlier: Confirmation<OUTLIER_SECONDS>,
    last_an_outlier: Option<Moment>,
    saturated: Confirmation,
    /// It last did harm by delivering too little under a deep queue.
    was_slow_under_a_queue: bool,
}

/// What the rest of the node means for this disk.
#[derive(Clone, Copy, Debug)]
pub(super) struct DeviceContext<'a> {
    pub slow_factor: f64,
    pub has_steal: bool,
    /// False if the kernel says that no task waits for any I/O.
    pub tasks_may_wait: bool,
    pub others: OtherDisks,
    pub siblings: AmongSiblings,
    /// The open one, if it names this disk.
    pub episode: Option<&'a Episode>,
}

#[derive(Clone, Debug, Default)]
struct Judged {
    loss: Option<Loss>,
    findings: Vec<Finding>,
    /// Of its speed.
    health: Health,
    is_contended: bool,
    usual_latency: Option<f64>,
}

impl Device {
    pub(super) fn new(disk: Arc<Disk>, now: Moment) -> Self {
        Self { disk, last_seen: now, ..Self::default() }
    }

    pub(super) fn replace_baseline(&mut self, baseline: Baseline) {
        self.speed = Speed::with(baseline);
        self.slow = Confirmation::default();
        self.judged = None;
    }

    /// Comes first for every disk, so that each can be judged beside the others.
    pub(super) fn measure(&mut self, now: Moment, rates: &DiskRates) {
        (self.disk, self.last_seen, self.latest) = (Arc::clone(&rates.disk), now, None);
        let Some(work) = rates.work else {
            (self.judged, self.hang) = (None, Hang::default());
            return;
        };
        self.gathered = self.gathered + work;
        if self.gathered.span >= SHORTEST_INTERVAL_SECONDS {
            let interval = std::mem::take(&mut self.gathered);
            self.latest =
                Some(self.speed.add(interval, self.hang.is_beyond_leaks(rates.in_flight)));
        }
    }

    pub(super) fn has_no_room(&self) -> bool {
        self.latest
            .is_some_and(|work| !work.has_room() || work.is_deep() && work.busy_ratio() >= 0.5)
    }

    pub(super) fn has_new_interval(&self, now: Moment) -> bool {
        self.last_seen == now && self.latest.is_some()
    }

    pub(super) fn judge(
        &mut self,
        now: Moment,
        rates: &DiskRates,
        context: &DeviceContext,
        seen: &mut Assessment,
    ) {
        let is_over_allowance = self.self_report.is_over_limit(now, &rates.health);
        if let Some(latest) = self.latest {
            let judged = self.judge_speed(now, &latest, rates, is_over_allowance, context);
            self.judged = Some(judged);
        }
        let Judged { loss, findings, health, is_contended, usual_latency } =
            self.judged.clone().unwrap_or_default();
        seen.findings.extend(findings);
        seen.losses.extend(loss);

        let mut is_failing = false;
        // Its health is the disk's, by whichever path it was read.
        if self.disk.role == DiskRole::LocalSsd
            && let Some(finding) = self.self_report.finding(now, &self.disk.account, &rates.health)
        {
            is_failing = finding.cause == Cause::FailingSsd;
            seen.losses.extend(is_failing.then(|| Loss { finding: finding.clone(), ratio: None }));
            seen.findings.push(finding);
        }
        if let Some(episode) = context.episode {
            seen.health = match episode.cause {
                Cause::FailingSsd if is_failing || rates.health == DiskHealth::default() => {
                    Health::Unknown
                }
                Cause::FailingSsd => Health::Well,
                _ => health,
            };
        }

        let recent = self.judged.is_some().then(|| self.speed.recent());
        seen.masks.disks.extend(recent.map(|work| DiskLoad {
            account: Arc::clone(&self.disk.account),
            cost_per_second: work.cost_per_second(),
            await_seconds: work.read_await().into_iter().chain(work.write_await()).reduce(f64::max),
            bytes_per_second: (work.read_bytes + work.write_bytes) / work.span,
            is_slow: !self.slow.is_calm(),
            contended: is_contended,
            has_a_queue: work.queue() >= A_QUEUE,
        }));
        let latency = recent.filter(|work| work.requests() > 0.0).map(|work| work.latency());
        seen.signals.readings.push(Reading {
            subject: Some(Arc::clone(&self.disk.name)),
            baseline: usual_latency,
            limit: usual_latency.map(|usual| usual * context.slow_factor),
            ..Reading::of(Gauge::Await, latency)
        });
        seen.signals.disks.push(self.signals(recent, usual_latency, &rates.health));
    }

    fn judge_speed(
        &mut self,
        now: Moment,
        latest: &IoWork,
        rates: &DiskRates,
        is_over_allowance: bool,
        context: &DeviceContext,
    ) -> Judged {
        let recent = self.speed.recent();
        let stopped = self.stopped(latest, &recent, rates.in_flight, context);
        let excuse = match (context.has_steal, is_over_allowance) {
            (true, _) => Some(Excuse::Steal),
            (false, true) => Some(Excuse::OverAllowance),
            (false, false) => None,
        };
        let outlier = match context.siblings {
            AmongSiblings::Slower(outlier) if excuse.is_none() => Some(outlier),
            _ => None,
        };
        let harmful_outlier = outlier.filter(Slowdown::is_harmful);
        // An emptied host has only a trickle of work. That is harmed by nothing, and meets no cap.
        let is_emptied = context.episode.is_some_and(|open| open.is_emptied);
        let reading = self.speed.judge(&Conditions {
            slow_factor: context.slow_factor,
            excuse,
            others: context.others,
            is_suspect: stopped.is_some() || harmful_outlier.is_some() || is_emptied,
        });

        let disk = &*self.disk;
        let slowdown = reading.slowdown.filter(Slowdown::is_harmful).or(harmful_outlier);
        let (suspicion, lost_ratio) = match (stopped, slowdown) {
            (Some(finding), _) => (Some(finding), 1.0),
            (None, Some(it)) => (Some(evidence::slower(disk, &it)), it.lost_ratio_of(latest)),
            (None, None) => (None, 0.0),
        };
        let loss = match suspicion.clone() {
            Some(finding) if lost_ratio > 0.0 => Some(Loss { finding, ratio: Some(lost_ratio) }),
            _ => None,
        };
        let agrees = slowdown.is_none_or(|window| 2.0 * lost_ratio >= window.lost_ratio());
        let slow = self.slow.observe_mean(now, suspicion, agrees).cloned();
        let as_outlier = outlier.map(|it| evidence::slower(disk, &it));
        let slow = slow.or(self.outlier.observe(now, as_outlier).cloned());

        let is_calm = self.slow.is_calm();
        if outlier.is_some() {
            self.last_an_outlier = Some(now);
        }
        // Its siblings carry the same load with ease, so the load is not what is wrong.
        let was_an_outlier =
            self.last_an_outlier.is_some_and(|at| now.since(at) < STAYS_AN_OUTLIER);
        let is_contended = is_calm && !was_an_outlier && self.is_contended(&recent, &reading);
        let at_ceiling = match reading.excuse {
            Some(Excuse::OverAllowance) => Some(Excuse::OverAllowance),
            // A disk that is mostly idle lacks nothing, whatever holds up its few requests.
            Some(Excuse::SharedCap) if recent.busy_ratio() >= 0.5 => Some(Excuse::SharedCap),
            _ => (is_contended && recent.is_deep()).then_some(Excuse::OwnLoad),
        };
        let saturation = match at_ceiling {
            Some(why) if is_calm && !was_an_outlier && recent.requests() > 0.0 => {
                evidence::saturated(disk, &recent, why, &rates.health)
            }
            _ => None,
        };
        let saturated = self.saturated.observe(now, saturation).cloned();

        if let Some(slowdown) = slowdown {
            self.was_slow_under_a_queue = matches!(slowdown.usual, Usual::Throughput { .. });
        }
        let has_peers = !matches!(context.siblings, AmongSiblings::Unknown);
        let is_tested = reading.is_tested || has_peers && excuse.is_none();
        let is_slower = reading.slowdown.is_some() || outlier.is_some();
        let health = match (is_slower, is_emptied) {
            (true, true) => Health::StillBad,
            (false, true) if self.was_slow_under_a_queue && !recent.is_deep() => Health::Unknown,
            (false, _) if is_tested && is_calm => Health::Well,
            _ => Health::Unknown,
        };
        Judged {
            loss,
            findings: Vec::from_iter(slow.or(saturated)),
            health,
            is_contended,
            usual_latency: reading.usual_latency,
        }
    }

    /// It hangs, or all but does. That needs no history.
    fn stopped(
        &mut self,
        latest: &IoWork,
        recent: &IoWork,
        in_flight: u64,
        context: &DeviceContext,
    ) -> Option<Finding> {
        let is_in_use = self.speed.baseline.can_judge() || !self.disk.is_unmounted;
        match self.hang.observe(latest, in_flight, is_in_use && context.tasks_may_wait) {
            _ if self.hang.is_trimming() => None,
            Some((waiting, silence)) => Some(evidence::hung(&self.disk, waiting, silence)),
            None if self.speed.own_queue.explains(recent) => None,
            None => hang::crawl(recent).map(|latency| evidence::crawling(&self.disk, latency)),
        }
    }

    /// The disk is never idle, and its requests wait for each other.
    fn is_contended(&self, recent: &IoWork, reading: &Comparison) -> bool {
        match reading.excuse {
            Some(Excuse::OverAllowance) => true,
            Some(Excuse::Steal | Excuse::Discards | Excuse::SharedCap) => false,
            Some(Excuse::OwnLoad) | None => {
                recent.is_never_idle()
                    && recent.queue() >= A_QUEUE
                    && self.speed.requests_wait_for_each_other(recent)
            }
        }
    }

    fn signals(
        &self,
        work: Option<IoWork>,
        usual_latency: Option<f64>,
        health: &DiskHealth,
    ) -> DiskSignals {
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
            queue_depth: per_second(|work| work.queue_time),
            baseline_await_seconds: usual_latency,
            temperature_celsius: health.celsius,
            worn_ratio: health.smart.map(Smart::worn_ratio),
            history: Arc::clone(&self.speed.summary),
        }
    }
}
