//! Rates become findings. The detectors of each resource meet here.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use strum::VariantArray;

use super::{
    counters::ByResource,
    cpu::CpuDetector,
    disk::{Circumstances, DiskDetector},
    memory::Reference,
    rates::{Rates, StallTime, stalls},
    window::{CONFIRM, JITTER, Window},
};
use crate::{
    config::Config,
    model::{Cause, Episode, Finding, Moment, Signal, Signals, Stall},
};

/// Until a finding could have appeared, the lack of one means nothing.
const WARM_UP: Duration = CONFIRM.saturating_add(Duration::from_secs(2));
/// A disk that is missing from a failed read keeps its history. One that was detached does not.
const FORGET_DISK_AFTER: Duration = Duration::from_mins(10);

#[derive(Debug)]
pub(super) struct Detector {
    slow_factor: f64,
    started: Option<Moment>,
    cpu: CpuDetector,
    pressure: ByResource<Window<StallTime>>,
    disks: BTreeMap<Arc<str>, (Moment, DiskDetector)>,
    /// Adopted figures, waiting for their disk to be seen.
    adopted: Option<Reference>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Assessment {
    /// Worst cause first.
    pub findings: Vec<Finding>,
    /// The open episode's subject was put to the test in this sample, and passed.
    pub cleared: bool,
    /// Some signal could have shown a breach.
    pub usable: bool,
    pub warming_up: bool,
    pub blind_spots: Vec<Signal>,
    pub signals: Signals,
}

impl Detector {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            slow_factor: config.disks.slow_factor,
            started: None,
            cpu: CpuDetector::new(&config.cpu),
            pressure: Default::default(),
            disks: BTreeMap::new(),
            adopted: None,
        }
    }

    pub(super) fn observe(
        &mut self,
        now: Moment,
        rates: &Rates,
        episode: Option<&Episode>,
    ) -> Assessment {
        let mut found = Assessment {
            warming_up: now.since(*self.started.get_or_insert(now)) + JITTER < WARM_UP,
            ..Assessment::default()
        };
        let cpu = self.cpu.observe(now, &rates.cpu);
        found.findings.extend(cpu.finding);
        found.cleared = cpu.cleared && episode.is_some_and(|open| open.cause == Cause::CpuSteal);
        found.signals.cpu = cpu.signals;
        found.signals.pressure = self.observe_pressure(now, rates);
        self.observe_disks(now, rates, cpu.suspect, episode, &mut found);

        found.findings.sort_by(|a, b| a.identity().cmp(&b.identity()));
        let offers = |signal: Signal| match signal {
            Signal::Steal => found.signals.cpu.as_ref().is_some_and(|c| c.steal_ratio.is_some()),
            Signal::Pressure => !found.signals.pressure.is_empty(),
            Signal::Disks => found.signals.disks.iter().any(|disk| disk.read_iops.is_some()),
        };
        // Pressure alone names no cause.
        found.usable = offers(Signal::Steal) || offers(Signal::Disks);
        found.blind_spots = Signal::VARIANTS.iter().copied().filter(|s| !offers(*s)).collect();
        found
    }

    /// The history that `episode` was judged against.
    pub(super) fn reference(&self, episode: &Episode) -> Option<Reference> {
        let (_, detector) = self.disks.get(episode.subject.as_str())?;
        (episode.cause == Cause::SlowDisk).then(|| Reference::Disk {
            name: episode.subject.clone(),
            identity: detector.disk().identity.clone(),
            profiles: detector.essential_baseline(),
        })
    }

    pub(super) fn adopt(&mut self, reference: Reference) {
        self.adopted = Some(reference);
    }

    fn observe_pressure(&mut self, now: Moment, rates: &Rates) -> Vec<Stall> {
        stalls(std::array::from_fn(|resource| {
            self.pressure[resource].advance(now, rates.pressure[resource]);
            self.pressure[resource].sum()
        }))
    }

    fn observe_disks(
        &mut self,
        now: Moment,
        rates: &Rates,
        cpu_suspect: bool,
        episode: Option<&Episode>,
        found: &mut Assessment,
    ) {
        for rates in &rates.disks {
            let disk = &rates.disk;
            let fresh = || DiskDetector::new(Arc::clone(disk), now);
            let (seen, detector) =
                self.disks.entry(Arc::clone(&disk.name)).or_insert_with(|| (now, fresh()));
            *seen = now;
            if detector.disk().identity != disk.identity {
                *detector = fresh();
            }
            if let Some(Reference::Disk { profiles, .. }) = self.adopted.take_if(|r| r.is_of(disk))
            {
                detector.replace_baseline(profiles);
            }
            let accused = episode
                .is_some_and(|open| open.cause == Cause::SlowDisk && *open.subject == *disk.name);
            let around = Circumstances { slow_factor: self.slow_factor, cpu_suspect, accused };
            let outcome = detector.observe(now, rates, around);
            found.findings.extend(outcome.finding);
            found.cleared |= accused && outcome.cleared;
            found.signals.disks.push(outcome.signals);
        }
        self.disks.retain(|_, (seen, _)| now.since(*seen) < FORGET_DISK_AFTER);
    }
}
