//! Judges the pods whenever they have been read.

use std::collections::BTreeMap;

use strum::VariantArray;

use super::{
    cadence::{Cadence, Interest},
    contention::Contention,
    offenders, one_may_be_held_up,
    rates::PodUsage,
    starved, victims,
};
use crate::{
    detect::{
        Assessment,
        assessment::Loss,
        assessment::Masks,
        detector::{Detector, Extras, Glance, Sample},
        window::{Confirmation, WINDOW, Window},
    },
    model::{Cause, Finding, Health, Moment, Resource, Signal, Victim},
};

/// Of each cause. It keeps reports and metrics small where every pod has a tight limit.
const MOST_FINDINGS: usize = 10;

#[derive(Debug, Default)]
pub(crate) struct PodDetector {
    cadence: Cadence,
    window: Window<Vec<PodUsage>>,
    confirmations: BTreeMap<(Cause, String), Confirmation>,
    /// Stands until the next reading.
    latest: PodOutcome,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PodOutcome {
    pub findings: Vec<Finding>,
    pub losses: Vec<Loss>,
    /// Stalled, with no clear offender.
    pub unexplained: Vec<Victim>,
    pub sees_usage: bool,
    pub sees_pressure: bool,
}

impl Detector for PodDetector {
    fn ask(&mut self, Glance { before, after, .. }: &Glance, extras: &mut Extras) {
        if one_may_be_held_up(before, after) {
            self.cadence.note_stall();
        }
        extras.pods |= self.cadence.is_due(after.at);
    }

    fn observe(&mut self, sample: &Sample, seen: &mut Assessment) {
        let Sample { now, rates, .. } = *sample;
        let pressure =
            rates.pressure.iter().flatten().map(|time| time.some_ratio()).reduce(f64::max);
        self.cadence.note_pressure(now, pressure);
        match &rates.pods {
            // Every pod has been replaced since the last reading, which says nothing of what is in sight.
            Some(interval) if interval.usage.is_empty() && self.cadence.is_waking(now) => {
                self.cadence.note_read(now, interval.found, Interest::Watchful);
            }
            Some(interval) => {
                let pods = self.recent_usage(now, &interval.usage);
                self.latest = self.judge(now, &pods, &seen.masks);
                self.cadence.note_read(now, interval.found, self.interest(&pods));
            }
            None => {}
        }
        let PodOutcome { findings, losses, unexplained, sees_usage, sees_pressure } =
            self.latest.clone();
        seen.findings.extend(findings);
        seen.losses.extend(losses);
        seen.signals.stalled_pods = unexplained;
        seen.note_signal(Signal::PodUsage, sees_usage);
        seen.note_signal(Signal::PodPressure, sees_pressure);
        if sample.episode_of(Cause::NoisyPod).is_some()
            && sees_pressure
            && !self.suspects_an_offender()
        {
            seen.health = Health::Well;
        }
    }
}

impl PodDetector {
    fn suspects_an_offender(&self) -> bool {
        self.confirmations.keys().any(|(cause, _)| *cause == Cause::NoisyPod)
    }

    fn interest(&self, pods: &[PodUsage]) -> Interest {
        let is_all_well = self.confirmations.is_empty() && self.latest.unexplained.is_empty();
        // Where its processes are not in the unified hierarchy, a pod is throttled with no stall.
        let shows_in_the_parent = |pod: &PodUsage| {
            pod.has_pressure && (pod.time.throttled == 0.0 || pod.time.cpu_stall > 0.0)
        };
        if self.latest.findings.iter().any(|it| it.cause == Cause::NoisyPod) {
            Interest::Offender
        } else if self.suspects_an_offender() {
            Interest::Suspect
        } else if is_all_well && !pods.is_empty() && pods.iter().all(shows_in_the_parent) {
            Interest::None
        } else {
            Interest::Watchful
        }
    }

    fn recent_usage(&mut self, now: Moment, latest: &[PodUsage]) -> Vec<PodUsage> {
        self.window.advance(now, None);
        let mut pods = latest.to_vec();
        for earlier in self.window.iter().flatten() {
            if let Ok(at) = pods.binary_search_by(|pod| pod.uid.cmp(&earlier.uid)) {
                pods[at].include_earlier(earlier);
            }
        }
        // A long calm interval would water down the ones that follow it.
        let is_short = latest.first().is_some_and(|pod| pod.time.span < WINDOW.as_secs_f64() / 2.0);
        self.window.advance(now, is_short.then(|| latest.to_vec()));
        pods
    }

    fn judge(&mut self, now: Moment, pods: &[PodUsage], masks: &Masks) -> PodOutcome {
        let (mut losses, mut suspicions, mut unexplained) = (Vec::new(), Vec::new(), Vec::new());
        // Memory first: a shortage of it shows as I/O and CPU stalls as well.
        for &resource in Resource::VARIANTS.iter().rev() {
            let stalled: Vec<_> =
                pods.iter().filter(|pod| victims::is_victim(pod, resource)).collect();
            let blamed_before = losses.len();
            if !stalled.is_empty() && !masks.has_steal {
                for contention in Contention::all_for(resource, pods, &stalled, masks) {
                    let blamed = offenders::blame(&contention);
                    // An offender that also waits must not be advised to ask for more.
                    let is_blameless =
                        |pod: &Finding| blamed.iter().all(|it| it.finding.subject != pod.subject);
                    suspicions.extend(starved::findings(&contention).filter(is_blameless));
                    losses.extend(blamed);
                }
            }
            if losses.len() == blamed_before {
                unexplained.extend(victims::worst_first(&stalled, resource));
            }
        }
        let takes_cpu = |pod: &PodUsage| {
            losses.iter().any(|Loss { finding, .. }| {
                finding.subject == *pod.uid && finding.victims[0].resource == Resource::Cpu
            })
        };
        suspicions
            .extend(pods.iter().filter_map(|pod| victims::self_throttled(pod, takes_cpu(pod))));
        suspicions.extend(losses.iter().map(|loss| loss.finding.clone()));
        // Where kubelet and runtime use different cgroup drivers, the pods' cgroups stay empty.
        let sees_usage = pods.iter().any(|pod| pod.has_run);
        PodOutcome {
            findings: self.confirm(now, suspicions),
            losses,
            unexplained,
            sees_usage,
            sees_pressure: sees_usage && pods.iter().any(|pod| pod.has_pressure),
        }
    }

    fn confirm(&mut self, now: Moment, suspicions: Vec<Finding>) -> Vec<Finding> {
        let mut by_pod = BTreeMap::new();
        for finding in suspicions {
            let key = (finding.cause, finding.subject.clone());
            self.confirmations.entry(key.clone()).or_default();
            by_pod.entry(key).or_insert(finding);
        }
        let mut findings = Vec::new();
        self.confirmations.retain(|key, confirmation| {
            findings.extend(confirmation.observe(now, by_pod.remove(key)).cloned());
            !confirmation.is_calm()
        });
        findings.sort_by(|a, b| a.cause.cmp(&b.cause).then(b.severity.total_cmp(&a.severity)));
        let by_cause = findings.chunk_by(|a, b| a.cause == b.cause);
        by_cause.flat_map(|same| same.iter().take(MOST_FINDINGS).cloned()).collect()
    }
}
