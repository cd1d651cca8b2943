//! Rates become findings and losses. The detectors meet here: CPU first, since steal also slows disks and
//! stalls pods; then disks, since a slow one stalls pods too.

use std::time::Duration;

use strum::VariantArray;

use super::{
    assessment::Assessment,
    neighbours::{
        CpuDetector, DiskContext, DiskDetector, PodContext, PodDetector, PodOutcome, space,
    },
    rates::Rates,
    stall::{ByResource, StallTime, stalls},
    window::{CONFIRM, JITTER, Window},
};
use crate::{
    config::Config,
    model::{Cause, DiskRole, Episode, Moment, Resource, Signal, Signals},
};

/// Until a finding could have appeared, the lack of one means nothing.
const WARM_UP: Duration = CONFIRM.saturating_add(Duration::from_secs(2));

#[derive(Debug)]
pub(super) struct Detector {
    configured_mounts: usize,
    started: Option<Moment>,
    pressure: ByResource<Window<StallTime>>,
    pub cpu: CpuDetector,
    pub disks: DiskDetector,
    /// The last one that an episode named.
    accused_disk: Option<String>,
    pub pods: PodDetector,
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
        let pressure: ByResource<_> = std::array::from_fn(|resource| {
            self.pressure[resource].advance(now, rates.pressure[resource]);
            self.pressure[resource].sum()
        });
        // One task that waits all the time shows as one CPU's part of the machine's pressure.
        let least_stall = 0.25 / rates.cpu.each.len().max(1) as f64;
        let io_stall = pressure[Resource::Io as usize];
        let context = DiskContext {
            has_steal: cpu.suspect,
            tasks_may_wait: io_stall.is_none_or(|stall| stall.some_ratio() >= least_stall),
            accused: of_a_disk.map(|open| (open.cause, &*open.subject)),
        };
        let disks = self.disks.observe(now, &rates.disks, context);
        let context = PodContext { has_steal: cpu.suspect, cpu: cpu.load, disks: &disks.loads };
        let mut pods = self.pods.observe(now, rates, &context);

        let mut findings = disks.findings;
        findings.extend(cpu.finding);
        findings.append(&mut pods.findings);
        findings.extend(rates.spaces.iter().filter_map(space::finding));
        let mut losses = disks.losses;
        losses.extend(cpu.loss);
        losses.append(&mut pods.losses);

        let mut signals = Signals {
            offered: Vec::new(),
            cpu: cpu.signals,
            pressure: stalls(pressure),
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
            losses,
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
}
