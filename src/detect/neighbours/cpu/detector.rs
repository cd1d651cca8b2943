//! Judges the CPUs, by reported steal or else by the probe.

use super::{
    burstable,
    own_io::OwnIo,
    probe::{Probe, UsualLateness},
    rates::CpuTime,
    steal::{CpuLoad, Recent, Steal, harmless_loss},
};
use crate::{
    config::CpuSettings,
    detect::{
        assessment::Loss,
        rates::Rates,
        window::{Confirmation, TELLING_INTERVAL},
    },
    model::{Advice, Cause, CpuSignals, Finding, Moment},
};

/// Below this share of its CPU time, a node asks for too little to show that steal is over.
const TELLING_DEMAND: f64 = 0.10;
/// A burst that got less of a CPU from this kernel says little about the hypervisor.
const TELLING_BURST_SECONDS: f64 = 0.2;

#[derive(Debug)]
pub(crate) struct CpuDetector {
    threshold: f64,
    /// The instance type, if it is a burstable one.
    burstable: Option<String>,
    steal: Steal,
    probe: Probe,
    own_io: OwnIo,
    confirmation: Confirmation,
}

#[derive(Debug, Default)]
pub(crate) struct CpuOutcome {
    pub finding: Option<Finding>,
    pub loss: Option<Loss>,
    /// The hypervisor may be at work, so latency and stalls prove nothing else.
    pub suspect: bool,
    /// Whether the node got the CPU that it asked for, if it asked for enough to tell.
    pub healthy: Option<bool>,
    pub load: Option<CpuLoad>,
    pub signals: CpuSignals,
}

impl CpuDetector {
    pub(crate) fn new(settings: &CpuSettings) -> Self {
        Self {
            threshold: settings.steal_threshold,
            burstable: None,
            steal: Steal::default(),
            probe: Probe::default(),
            own_io: OwnIo::default(),
            confirmation: Confirmation::default(),
        }
    }

    pub(crate) fn set_instance_type(&mut self, name: Option<&str>) {
        self.burstable = name.filter(|name| burstable::is_burstable(name)).map(str::to_owned);
    }

    /// What the probe is judged against, if it is the probe that judges this node.
    pub(crate) fn usual_lateness(&self) -> Option<UsualLateness> {
        self.probe.usual.filter(|_| !self.steal.reported)
    }

    pub(crate) fn replace_usual_lateness(&mut self, usual: Option<UsualLateness>) {
        self.probe.usual = usual;
        self.confirmation = Confirmation::default();
    }

    /// While `accused` by an open episode, the probe learns nothing.
    pub(crate) fn observe(&mut self, now: Moment, rates: &Rates, accused: bool) -> CpuOutcome {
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
        let suspicion = suspicion.map(|finding| self.advise(finding));
        let loss = suspicion.clone().and_then(|finding| match stolen {
            Some(stolen) => {
                let ratio = stolen.lost_ratio(self.threshold, excused_cpus)?;
                Some(Loss { finding, ratio: Some(ratio) })
            }
            None => Some(Loss { finding, ratio: None }),
        });
        let agrees =
            (rates.cpu.all.filter(|latest| latest.total() >= TELLING_INTERVAL).zip(stolen))
                .is_none_or(|(latest, window)| {
                    2.0 * latest.steal_ratio() >= window.all.steal_ratio()
                });
        let finding = self.confirmation.observe_mean(now, suspicion, agrees).cloned();
        // Even steal that the node's own I/O explains makes requests and pods wait.
        let calm = match stolen {
            Some(stolen) => stolen.lost_ratio(self.threshold, 0.0).is_none(),
            None => self.confirmation.is_calm(),
        };
        self.probe.learn(now, lateness.filter(|_| calm && io_is_light && !accused));

        let harmless = harmless_loss(self.threshold);
        let served = stolen.map_or(telling.is_some(), |stolen| stolen.of_demand() < harmless);
        let asked = time.is_some_and(|time| time.demand() >= TELLING_DEMAND * time.total());
        let burst = rates.burst.filter(|burst| burst.asked >= TELLING_BURST_SECONDS);
        CpuOutcome {
            finding,
            loss,
            suspect: !calm || probed.is_some_and(|late| late.is_rising()),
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
        let Some(instance_type) = &self.burstable else {
            return finding.advising(Advice::LeaveHost);
        };
        let message = format!(
            "{} On a burstable {instance_type} that is probably spent CPU credit, which other nodes \
             of the pool would spend too.",
            finding.message
        );
        Finding { cause: Cause::CpuCredits, message, ..finding }
            .advising(Advice::UseFixedPerformance)
    }
}
