//! What the detectors make of one sample.

use std::sync::Arc;

use crate::model::{Cause, Finding, Health, Report, Signal, Signals};

#[derive(Clone, Debug, Default)]
pub(crate) struct Assessment {
    /// Those that have held for some seconds.
    pub findings: Vec<Finding>,
    /// What harmed work in this sample. Bursts are too short to become findings, but they add up.
    pub losses: Vec<Loss>,
    /// Of the open episode's subject, by this sample alone.
    pub health: Health,
    pub warming_up: bool,
    pub blind_spots: Vec<Signal>,
    /// The causes whose last culprit can no longer be measured, as when a failed disk drops off the bus.
    pub out_of_sight: &'static [Cause],
    pub signals: Signals,
    pub masks: Masks,
    /// The seconds of a pause that has just ended.
    pub pause: Option<f64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Loss {
    pub finding: Finding,
    /// The share of the sample's time that was lost. `None` where the signal cannot tell.
    pub ratio: Option<f64>,
}

impl Assessment {
    /// For a signal that this node has need of.
    pub(crate) fn note_signal(&mut self, signal: Signal, is_offered: bool) {
        if is_offered {
            self.signals.offered.push(signal);
        } else {
            self.blind_spots.push(signal);
        }
    }

    /// For a sample of which nothing else can be told: what was last known stands.
    pub(super) fn carry_over(&mut self, last: &Report) {
        let own = std::mem::replace(&mut self.signals, last.signals.clone());
        self.signals.readings.retain(|it| own.readings.iter().all(|own| own.gauge != it.gauge));
        self.signals.readings.extend(own.readings);
        self.blind_spots.clone_from(&last.blind_spots);
        self.findings.extend(last.findings.iter().cloned());
    }

    /// Some signal could have shown a breach.
    pub(super) fn is_usable(&self) -> bool {
        self.signals.offered.iter().any(|signal| Cause::some_shows_in(*signal))
    }

    pub(super) fn is_blind_to(&self, cause: Cause) -> bool {
        let signals = cause.info().signals;
        let is_missing = signals.iter().any(|signal| self.blind_spots.contains(signal));
        is_missing && !signals.iter().any(|signal| self.signals.offered.contains(signal))
            || self.out_of_sight.contains(&cause)
    }

    /// The greatest, where several disks or pods did harm.
    pub(super) fn loss_to(&self, cause: Cause) -> Option<&Loss> {
        let ratio = |loss: &Loss| loss.ratio.unwrap_or(0.0);
        let of_cause = self.losses.iter().filter(|loss| loss.finding.cause == cause);
        of_cause.reduce(|worst, other| if ratio(other) > ratio(worst) { other } else { worst })
    }
}

/// What is needed of the CPUs to blame a pod for them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CpuLoad {
    pub cpus: f64,
    /// The busy share of them all, and of the busiest one.
    pub busy: f64,
    pub busiest: f64,
}

/// What is needed of a disk to blame a pod for it.
#[derive(Clone, Debug)]
pub(crate) struct DiskLoad {
    /// The name under which cgroups book their I/O on it.
    pub account: Arc<str>,
    pub cost_per_second: f64,
    pub bytes_per_second: f64,
    /// Of its reads or of its writes, whichever wait longer.
    pub await_seconds: Option<f64>,
    /// The node's own requests hold each other up, and the host is not at fault.
    pub contended: bool,
    /// For whatever reason.
    pub has_a_queue: bool,
    pub is_slow: bool,
}

/// Each detector reads what those before it have set.
#[derive(Clone, Debug, Default)]
pub(crate) struct Masks {
    /// The machine stood still, so every wait and rate of this sample is void.
    pub is_spoiled_by_a_pause: bool,
    /// The hypervisor may be at work, so latency and stalls prove nothing else.
    pub has_steal: bool,
    /// The kernel says that no task waits for any I/O.
    pub nothing_waits_for_io: bool,
    pub cpu: Option<CpuLoad>,
    pub disks: Vec<DiskLoad>,
}
