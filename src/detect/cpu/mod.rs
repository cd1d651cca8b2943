//! `cpu-steal` and `cpu-credits`: the hypervisor withholds CPU.

mod burstable;
mod own_io;
mod probe;
mod steal;

use own_io::OwnIo;
use probe::Probe;
pub(crate) use probe::UsualLateness;
use steal::{Recent, Steal, harmless_loss};

use super::{
    MOVE_OFF,
    rates::{CpuTime, Rates},
    window::{Confirmation, TELLING_INTERVAL},
};
use crate::{
    config::CpuSettings,
    model::{Cause, CpuSignals, Finding, Moment},
};

const SUBJECT: &str = "cpu";
/// Below this share of its CPU time, a node asks for too little to show that steal is over.
const TELLING_DEMAND: f64 = 0.10;
/// A burst that got less of a CPU from this kernel says little about the hypervisor.
const TELLING_BURST_SECONDS: f64 = 0.2;

#[derive(Debug)]
pub(super) struct CpuDetector {
    threshold: f64,
    /// The instance type, if it is a burstable one.
    burstable: Option<String>,
    steal: Steal,
    probe: Probe,
    own_io: OwnIo,
    confirmation: Confirmation,
}

#[derive(Debug, Default)]
pub(super) struct CpuOutcome {
    pub finding: Option<Finding>,
    /// The hypervisor may be at work, so latency and stalls prove nothing else.
    pub suspect: bool,
    /// Whether the node got the CPU that it asked for, if it asked for enough to tell.
    pub healthy: Option<bool>,
    pub load: Option<CpuLoad>,
    pub signals: CpuSignals,
}

/// What is needed of the CPUs to blame a pod for them.
#[derive(Clone, Copy, Debug)]
pub(super) struct CpuLoad {
    pub cpus: f64,
    /// The busy share of them all, and of the busiest one.
    pub busy: f64,
    pub busiest: f64,
}

impl CpuDetector {
    pub(super) fn new(settings: &CpuSettings) -> Self {
        Self {
            threshold: settings.steal_threshold,
            burstable: None,
            steal: Steal::default(),
            probe: Probe::default(),
            own_io: OwnIo::default(),
            confirmation: Confirmation::default(),
        }
    }

    pub(super) fn set_instance_type(&mut self, name: Option<&str>) {
        self.burstable = name.filter(|name| burstable::is_burstable(name)).map(str::to_owned);
    }

    /// What the probe is judged against, if it is the probe that judges this node.
    pub(super) fn usual_lateness(&self) -> Option<UsualLateness> {
        self.probe.usual.filter(|_| !self.steal.reported)
    }

    pub(super) fn replace_usual_lateness(&mut self, usual: Option<UsualLateness>) {
        self.probe.usual = usual;
        self.confirmation = Confirmation::default();
    }

    /// While `accused` by an open episode, the probe learns nothing.
    pub(super) fn observe(&mut self, now: Moment, rates: &Rates, accused: bool) -> CpuOutcome {
        let recent = self.steal.observe(now, &rates.cpu);
        let time = recent.as_ref().map(|recent| recent.all);
        let stolen = recent.as_ref().filter(|_| self.steal.reported);
        let lateness = rates.probe.filter(|_| !self.steal.reported);
        let probed = self.probe.observe(now, lateness);
        let excused_cpus = self.own_io.observe(now, &rates.disks);
        // Lateness has no share to take off, so the probe has no say where own I/O could matter.
        let io_is_light = excused_cpus < self.threshold / 2.0 * rates.cpu.each.len().max(1) as f64;
        let telling = probed.filter(|_| io_is_light);
        let suspicion = match stolen {
            Some(stolen) => stolen.suspicion(self.threshold, excused_cpus),
            None => telling.and_then(|late| late.suspicion(!self.confirmation.is_calm())),
        };
        let is_starved =
            stolen.is_some_and(|stolen| stolen.suspicion(self.threshold, 0.0).is_some());
        let suspicion = suspicion.map(|finding| self.advise(finding));
        let agrees =
            (rates.cpu.all.filter(|latest| latest.total() >= TELLING_INTERVAL).zip(stolen))
                .is_none_or(|(latest, window)| {
                    2.0 * latest.steal_ratio() >= window.all.steal_ratio()
                });
        let finding = self.confirmation.observe_mean(now, suspicion, agrees).cloned();
        let calm = self.confirmation.is_calm();
        self.probe.learn(now, lateness.filter(|_| calm && io_is_light && !accused));

        let harmless = harmless_loss(self.threshold);
        let served = stolen.map_or(telling.is_some(), |stolen| stolen.of_demand() < harmless);
        let asked = time.is_some_and(|time| time.demand() >= TELLING_DEMAND * time.total());
        let burst = rates.burst.filter(|burst| burst.asked >= TELLING_BURST_SECONDS);
        CpuOutcome {
            finding,
            suspect: !calm || is_starved || probed.is_some_and(|late| late.is_rising()),
            healthy: (burst.map(|burst| burst.lost < harmless * burst.asked))
                .or((calm && asked && served).then_some(true)),
            load: recent.as_ref().map(Recent::load),
            signals: CpuSignals {
                busy_ratio: time.map(CpuTime::busy_ratio),
                steal_ratio: stolen.map(|stolen| stolen.all.steal_ratio()),
                steal_by_cpu: stolen
                    .map(|stolen| stolen.steal_by_cpu().collect())
                    .unwrap_or_default(),
                wake_lateness_seconds: probed.map(|late| late.lateness),
                baseline_wake_lateness_seconds: probed.map(|late| late.baseline),
            },
        }
    }

    fn advise(&self, finding: Finding) -> Finding {
        let Some(instance_type) = &self.burstable else { return finding.advising(MOVE_OFF) };
        Finding { cause: Cause::CpuCredits, ..finding }.advising(&format!(
            "On a burstable {instance_type} that is probably spent CPU credit, which other nodes of \
             the pool would spend too. Use a fixed-performance type, or allow unlimited credit."
        ))
    }
}
