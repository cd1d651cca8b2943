//! Rates become findings. The detectors meet here: CPU first, since steal also slows disks and
//! stalls pods; then disks, since a slow one stalls pods too.

use std::time::Duration;

use strum::VariantArray;

use super::{
    counters::ByResource,
    cpu::CpuDetector,
    disk::DiskDetector,
    memory::Reference,
    pods::{PodDetector, PodOutcome, Surroundings},
    rates::{Rates, StallTime, stalls},
    space,
    window::{CONFIRM, JITTER, Window},
};
use crate::{
    config::Config,
    model::{Cause, DiskRole, Episode, Finding, Moment, Signal, Signals},
};

/// Until a finding could have appeared, the lack of one means nothing.
const WARM_UP: Duration = CONFIRM.saturating_add(Duration::from_secs(2));

#[derive(Debug)]
pub(super) struct Detector {
    configured_mounts: usize,
    started: Option<Moment>,
    pressure: ByResource<Window<StallTime>>,
    pub cpu: CpuDetector,
    disks: DiskDetector,
    /// The last one that an episode named.
    accused_disk: Option<String>,
    pub pods: PodDetector,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Assessment {
    /// Worst cause first.
    pub findings: Vec<Finding>,
    /// How the open episode's subject did, if this sample put it to the test.
    pub healthy: Option<bool>,
    /// Some signal could have shown a breach.
    pub usable: bool,
    pub warming_up: bool,
    pub blind_spots: Vec<Signal>,
    /// A disk that fails for good drops off the bus.
    pub misses_accused_disk: bool,
    pub signals: Signals,
}

impl Assessment {
    pub(super) fn is_blind_to(&self, cause: Cause) -> bool {
        let signals: &[Signal] = match cause {
            Cause::CpuSteal => &[Signal::Steal, Signal::Probe],
            Cause::FailingSsd => &[Signal::SsdTemperature, Signal::SsdSmart],
            Cause::NoisyPod => &[Signal::PodPressure],
            _ => &[Signal::Disks],
        };
        signals.iter().all(|signal| self.blind_spots.contains(signal))
            || self.misses_accused_disk && matches!(cause, Cause::SlowDisk | Cause::FailingSsd)
    }
}

impl Detector {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            configured_mounts: config.disks.mounts.len(),
            started: None,
            pressure: Default::default(),
            cpu: CpuDetector::new(&config.cpu),
            disks: DiskDetector::new(config.disks.slow_factor),
            accused_disk: None,
            pods: PodDetector::default(),
        }
    }

    pub(super) fn observe(
        &mut self,
        now: Moment,
        rates: &Rates,
        episode: Option<&Episode>,
    ) -> Assessment {
        let cause = episode.map(|open| open.cause);
        let of_a_disk =
            episode.filter(|open| matches!(open.cause, Cause::SlowDisk | Cause::FailingSsd));
        self.accused_disk = of_a_disk.map(|open| open.subject.clone()).or(self.accused_disk.take());
        let cpu = self.cpu.observe(now, rates, cause == Some(Cause::CpuSteal));
        let disks = self.disks.observe(now, &rates.disks, cpu.suspect, of_a_disk);
        let around = Surroundings { cpu_suspect: cpu.suspect, cpu: cpu.load, disks: &disks.loads };
        let mut pods = self.pods.observe(now, rates, &around);

        let mut findings = disks.findings;
        findings.extend(cpu.finding);
        findings.append(&mut pods.findings);
        findings.extend(rates.spaces.iter().filter_map(space::finding));
        findings.sort_by(|a, b| a.identity().cmp(&b.identity()));
        findings.dedup_by(|a, b| a.identity() == b.identity());

        let mut signals = Signals {
            offered: Vec::new(),
            cpu: cpu.signals,
            pressure: stalls(std::array::from_fn(|resource| {
                self.pressure[resource].advance(now, rates.pressure[resource]);
                self.pressure[resource].sum()
            })),
            disks: disks.signals,
            spaces: rates.spaces.clone(),
            stalled_pods: std::mem::take(&mut pods.unexplained),
        };
        let mut blind_spots = Vec::new();
        for &signal in Signal::VARIANTS {
            match self.offers(signal, &signals, rates, &pods) {
                Some(true) => signals.offered.push(signal),
                Some(false) => blind_spots.push(signal),
                None => {}
            }
        }
        Assessment {
            findings,
            healthy: match cause {
                Some(Cause::CpuSteal) => cpu.healthy,
                Some(Cause::NoisyPod) => pods.cleared.then_some(true),
                _ => disks.cleared.then_some(true),
            },
            usable: signals.offered.iter().any(|signal| signal.can_breach()),
            warming_up: now.since(*self.started.get_or_insert(now)) + JITTER < WARM_UP,
            blind_spots,
            misses_accused_disk: (self.accused_disk.as_deref())
                .is_some_and(|name| rates.disks.iter().all(|it| *it.disk.name != *name)),
            signals,
        }
    }

    /// `None` for a signal that this node has no need of.
    fn offers(
        &self,
        signal: Signal,
        signals: &Signals,
        rates: &Rates,
        pods: &PodOutcome,
    ) -> Option<bool> {
        let has_steal = signals.cpu.steal_ratio.is_some();
        let mut ssds =
            signals.disks.iter().filter(|disk| disk.role == DiskRole::LocalSsd).peekable();
        let has_ssd = ssds.peek().is_some();
        match signal {
            Signal::Steal => Some(has_steal),
            Signal::Probe => (!has_steal).then_some(signals.cpu.wake_lateness_seconds.is_some()),
            Signal::Pressure => Some(!signals.pressure.is_empty()),
            Signal::Disks => Some(signals.disks.iter().any(|disk| disk.read_iops.is_some())),
            Signal::Mounts => Some(rates.sees_mounts),
            Signal::PodUsage => Some(pods.sees_usage),
            Signal::PodPressure => Some(pods.sees_pressure),
            Signal::SsdTemperature => {
                has_ssd.then(|| ssds.all(|ssd| ssd.temperature_celsius.is_some()))
            }
            Signal::SsdSmart => has_ssd.then(|| ssds.all(|ssd| ssd.worn_ratio.is_some())),
            Signal::SsdSpace => (has_ssd || self.configured_mounts > 0)
                .then_some(signals.spaces.len() == self.configured_mounts.max(1)),
        }
    }

    /// The history that `episode` was judged against.
    pub(super) fn reference(&self, episode: &Episode) -> Option<Reference> {
        match episode.cause {
            Cause::SlowDisk => self.disks.reference(&episode.subject),
            Cause::CpuSteal => self.cpu.usual_lateness().map(Reference::Probe),
            _ => None,
        }
    }

    pub(super) fn adopt(&mut self, reference: Reference) {
        match reference {
            Reference::Probe(usual) => self.cpu.replace_usual_lateness(Some(usual)),
            Reference::Disk { .. } => self.disks.adopt(reference),
        }
    }

    pub(super) fn forget_baselines(&mut self) {
        self.disks.forget_baselines();
        if self.cpu.usual_lateness().is_some() {
            self.cpu.replace_usual_lateness(None);
        }
    }
}
