//! `slow-disk`: a disk is slower than its own history on like work, or hangs.

mod baseline;
mod hang;
mod workload;

use std::{sync::Arc, time::Duration};

pub(crate) use baseline::Baseline;
use baseline::{Comparison, Outcome};
use hang::Hang;
use workload::Workload;

use super::{
    counters::Disk,
    rates::{DiskRates, IoWork},
    window::{Confirmation, JITTER, WINDOW, Window},
};
use crate::model::{
    Cause, DiskRole, DiskSignals, Finding, Moment,
    text::{bytes, count, duration, millis},
};

#[derive(Debug)]
pub(super) struct DiskDetector {
    disk: Arc<Disk>,
    window: Window<IoWork>,
    baseline: Baseline,
    hang: Hang,
    confirmation: Confirmation,
    /// The next window to learn from starts here.
    learnt_until: Moment,
}

/// What the rest of the node means for this disk.
#[derive(Clone, Copy, Debug)]
pub(super) struct Circumstances {
    pub slow_factor: f64,
    /// A starved CPU lengthens disk latency too.
    pub cpu_suspect: bool,
    /// An open episode names this disk, so even new kinds of work may be slowed.
    pub accused: bool,
}

#[derive(Debug)]
pub(super) struct DiskOutcome {
    pub finding: Option<Finding>,
    /// It did work that it has a history of, at its usual speed.
    pub cleared: bool,
    pub signals: DiskSignals,
}

impl DiskDetector {
    pub(super) fn new(disk: Arc<Disk>, now: Moment) -> Self {
        Self {
            disk,
            window: Window::default(),
            baseline: Baseline::default(),
            hang: Hang::default(),
            confirmation: Confirmation::default(),
            learnt_until: now,
        }
    }

    pub(super) fn disk(&self) -> &Disk {
        &self.disk
    }

    pub(super) fn essential_baseline(&self) -> Baseline {
        self.baseline.essentials()
    }

    pub(super) fn replace_baseline(&mut self, baseline: Baseline) {
        self.baseline = baseline;
    }

    pub(super) fn observe(
        &mut self,
        now: Moment,
        rates: &DiskRates,
        around: Circumstances,
    ) -> DiskOutcome {
        self.disk = Arc::clone(&rates.disk);
        self.window.advance(now, rates.work);
        let work = Workload::of(&self.window);
        let comparison = work.and_then(|work| self.baseline.compare(&work, around.slow_factor));
        let judged = work.zip(comparison).filter(|_| !around.cpu_suspect);
        let hung = self.hang.observe(rates).map(|(waiting, silence)| self.hung(waiting, silence));
        let suspicion =
            hung.or_else(|| judged.and_then(|(work, usual)| self.suspicion(&work, &usual)));
        let finding = self.confirmation.observe(now, suspicion).cloned();

        let calm = self.confirmation.is_calm();
        if !calm || around.cpu_suspect || around.accused {
            self.learnt_until = now;
        } else if let Some(work) = work
            && now.since(self.learnt_until) + JITTER >= WINDOW
        {
            self.baseline.learn(&work);
            self.learnt_until = now;
        }
        DiskOutcome {
            finding,
            cleared: calm && judged.is_some_and(|(_, usual)| usual.outcome == Outcome::Usual),
            signals: self.signals(comparison),
        }
    }

    fn suspicion(&self, work: &Workload, usual: &Comparison) -> Option<Finding> {
        let Outcome::Slow(severity) = usual.outcome else { return None };
        let name = &self.disk.name;
        let size = bytes(work.shape.request_bytes);
        let measured = if usual.by_delivery {
            format!(
                "{name} completes {:.0} requests of {size} a second with {:.0} waiting; \
                 under such a queue it has completed {:.0}.",
                work.iops, work.queue, usual.usual_iops,
            )
        } else {
            format!(
                "{name} takes {} a request at {:.0} requests of {size} a second; \
                 like work has taken {}.",
                millis(work.latency),
                work.iops,
                millis(usual.usual_latency),
            )
        };
        let finding = self
            .slow(severity, &measured)
            .figure("await_seconds", work.latency)
            .figure("baseline_await_seconds", usual.usual_latency)
            .figure("iops", work.iops)
            .figure("baseline_iops", usual.usual_iops)
            .figure("request_bytes", work.shape.request_bytes)
            .figure("queue_depth", work.queue);
        Some(finding)
    }

    fn hung(&self, waiting: u64, silence: Duration) -> Finding {
        /// Worse than any disk that still answers.
        const SEVERITY: f64 = 1000.0;
        let measured = format!(
            "{} has completed nothing for {}, with {} waiting.",
            self.disk.name,
            duration(silence),
            count(waiting as usize, "request"),
        );
        self.slow(SEVERITY, &measured)
            .figure("hung_seconds", silence.as_secs_f64())
            .figure("in_flight", waiting as f64)
    }

    fn slow(&self, severity: f64, measured: &str) -> Finding {
        let (cause, advice) = match self.disk.role {
            DiskRole::System | DiskRole::LocalSsd => {
                (Cause::SlowDisk, "Move work off this node, and replace it if this lasts.")
            }
            DiskRole::Volume => (
                Cause::SlowVolume,
                "The volume would follow its pod to another node: check its limits, its burst \
                 balance and the storage service.",
            ),
        };
        Finding::new(cause, &self.disk.name, severity, format!("{measured} {advice}"))
    }

    fn signals(&self, usual: Option<Comparison>) -> DiskSignals {
        let work = self.window.sum();
        let per_second = |amount: fn(&IoWork) -> f64| work.map(|work| amount(&work) / work.span);
        DiskSignals {
            name: Arc::clone(&self.disk.name),
            role: self.disk.role,
            read_iops: per_second(|work| work.reads),
            write_iops: per_second(|work| work.writes),
            read_bytes_per_second: per_second(|work| work.read_bytes),
            write_bytes_per_second: per_second(|work| work.write_bytes),
            read_await_seconds: work.and_then(|work| work.read_await()),
            write_await_seconds: work.and_then(|work| work.write_await()),
            queue_depth: work.map(|work| work.queue_depth()),
            baseline_await_seconds: usual.map(|usual| usual.usual_latency),
        }
    }
}
