//! Judges the CPUs, by reported steal or else by the probe.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    burstable,
    own_io::OwnIo,
    probe::{Probe, Timing, UsualLateness},
    rates::CpuTime,
    steal::{Recent, Steal, harmless_loss},
};
use crate::{
    config::CpuSettings,
    detect::{
        Assessment, Status,
        assessment::Loss,
        detector::{Detector, Extras, Glance, Sample},
        window::{Confirmation, TELLING_INTERVAL},
    },
    model::{
        Advice, Cause, Finding, Gauge, Health, Moment, PeerMedian, Reading, Signal, text::percent,
    },
};

/// Below this share of its CPU time, a node asks for too little to show that steal is over.
const TELLING_DEMAND: f64 = 0.10;
/// A burst that got less of a CPU from this kernel says little about the hypervisor.
const TELLING_BURST_SECONDS: f64 = 0.2;
const BETWEEN_BURSTS: Duration = Duration::from_secs(30);

/// The probe's baseline, as the verdict annotation has it while the probe accuses the host.
#[derive(Serialize, Deserialize)]
#[serde(tag = "of", rename_all = "camelCase")]
pub(crate) enum Reference {
    Probe(UsualLateness),
}

#[derive(Debug, Default)]
pub(crate) struct CpuDetector {
    threshold: f64,
    last_burst: Option<Moment>,
    steal: Steal,
    probe: Probe,
    own_io: OwnIo,
    confirmation: Confirmation,
}

impl CpuDetector {
    pub(crate) fn new(settings: &CpuSettings) -> Self {
        Self { threshold: settings.steal_threshold, ..Self::default() }
    }

    /// What the probe is judged against, if it is the probe that judges this node.
    fn usual_lateness(&self) -> Option<UsualLateness> {
        if self.steal.reported { None } else { self.probe.usual }
    }

    fn note_signals(
        &self,
        time: Option<CpuTime>,
        stolen: Option<&Recent>,
        probed: Option<Timing>,
        seen: &mut Assessment,
    ) {
        let signals = &mut seen.signals;
        signals.cpu_busy_ratio = time.map(CpuTime::busy_ratio);
        signals.readings.extend(time.map(|time| Reading::of(Gauge::Busy, time.busy_ratio())));
        if let Some(stolen) = stolen {
            signals.cpu_steal_ratio = Some(stolen.all.steal_ratio());
            signals.steal_ratio_by_cpu = stolen.steal_by_cpu().collect();
            let reading = Reading::of(Gauge::Steal, signals.cpu_steal_ratio);
            signals.readings.push(Reading { limit: Some(self.threshold), ..reading });
        }
        if let Some(Timing { lateness, baseline, limit, .. }) = probed {
            signals.wake_lateness_seconds = Some(lateness);
            signals.baseline_wake_lateness_seconds = Some(baseline);
            let reading = Reading::of(Gauge::WakeLateness, lateness);
            signals.readings.push(Reading {
                baseline: Some(baseline),
                limit: Some(limit),
                ..reading
            });
        }
        seen.note_signal(Signal::Steal, stolen.is_some());
        if stolen.is_none() {
            let is_telling = |timing: Timing| timing.is_keen() || !self.confirmation.is_calm();
            seen.note_signal(Signal::Probe, probed.is_some_and(is_telling));
        }
    }

    fn replace_usual_lateness(&mut self, usual: Option<UsualLateness>) {
        self.probe.usual = usual;
        self.confirmation = Confirmation::default();
    }
}

impl Detector for CpuDetector {
    fn observe(&mut self, sample: &Sample, seen: &mut Assessment) {
        let Sample { now, rates, .. } = *sample;
        let accused = sample.episode_of(Cause::CpuSteal).is_some();
        let recent = self.steal.observe(now, &rates.cpu);
        let time = recent.as_ref().map(|recent| recent.all);
        let stolen = if self.steal.reported { recent.as_ref() } else { None };
        let lateness = if self.steal.reported { None } else { rates.probe };
        let probed = self.probe.observe(now, lateness);
        let excused_cpus = self.own_io.observe(now, &rates.disks);
        // Lateness has no share to take off, so the probe has no say where own I/O could matter.
        let io_is_light = excused_cpus < self.threshold / 2.0 * rates.cpu.each.len().max(1) as f64;
        let telling = if io_is_light { probed } else { None };
        let suspicion = match stolen {
            Some(stolen) => stolen.suspicion(self.threshold, excused_cpus),
            None => telling.and_then(|late| late.suspicion(!self.confirmation.is_calm())),
        };
        let suspicion = suspicion.map(|finding| advised(finding, sample));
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
        seen.findings.extend(self.confirmation.observe_mean(now, suspicion, agrees).cloned());
        seen.losses.extend(loss);
        // Even steal that the node's own I/O explains makes requests and pods wait.
        let calm = match stolen {
            Some(stolen) => stolen.lost_ratio(self.threshold, 0.0).is_none(),
            None => self.confirmation.is_calm(),
        };
        let is_usual = calm && io_is_light && !accused;
        self.probe.learn(now, if is_usual { lateness } else { None });

        let harmless = harmless_loss(self.threshold);
        let served = stolen.map_or(telling.is_some(), |stolen| stolen.of_demand() < harmless);
        let asked = time.is_some_and(|time| time.demand() >= TELLING_DEMAND * time.total());
        let burst = rates.burst.filter(|burst| burst.asked >= TELLING_BURST_SECONDS);
        if accused {
            seen.health = match burst {
                Some(burst) if burst.lost < harmless * burst.asked => Health::Well,
                Some(_) => Health::StillBad,
                None if calm && asked && served => Health::Well,
                None => Health::Unknown,
            };
        }
        seen.masks.has_steal = !calm || probed.is_some_and(|late| late.is_rising());
        seen.masks.cpu = recent.as_ref().map(Recent::load);
        self.note_signals(time, stolen, probed, seen);
    }

    /// An idle node hides steal, so to be judged it has to ask for some CPU.
    fn ask(&mut self, glance: &Glance, extras: &mut Extras) {
        let now = glance.after.at;
        let has_rested = self.last_burst.is_none_or(|last| now.since(last) >= BETWEEN_BURSTS);
        if has_rested && glance.to_test == Some(Cause::CpuSteal) {
            (extras.burst, self.last_burst) = (true, Some(now));
        }
    }

    /// It is taken once, so that the Node stays still.
    fn save(&mut self, Status { saved, .. }: &mut Status) {
        if saved.cause() == Some(Cause::CpuSteal) && saved.reference.is_none() {
            saved.reference = self.usual_lateness().map(|usual| json!(Reference::Probe(usual)));
        }
    }

    fn adopt(&mut self, status: &mut Status) {
        if let Some(Ok(Reference::Probe(usual))) =
            status.saved.reference.as_ref().map(Reference::deserialize)
        {
            self.replace_usual_lateness(Some(usual));
        }
    }

    fn rebaseline(&mut self) -> &'static [Cause] {
        if self.usual_lateness().is_none() {
            return &[];
        }
        self.replace_usual_lateness(None);
        &[Cause::CpuSteal]
    }
}

/// The advice depends on the instance type.
fn advised(mut finding: Finding, sample: &Sample) -> Finding {
    if let Some(&PeerMedian { median, nodes, .. }) = sample.peer_median(Gauge::Steal) {
        let peers = format!("The median of {nodes} nodes of its type is {}.", percent(median));
        finding.message = format!("{} {peers}", finding.message);
        finding = finding.figure("peer_median_steal_ratio", median);
    }
    let Some(instance_type) = sample.instance_type.filter(|it| burstable::is_burstable(it)) else {
        return finding.advising(Advice::LeaveHost);
    };
    let message = format!(
        "{} On a burstable {instance_type} that is probably spent CPU credit, which other nodes \
         of the pool would spend too.",
        finding.message
    );
    Finding { cause: Cause::CpuCredits, message, ..finding }.advising(Advice::UseFixedPerformance)
}
