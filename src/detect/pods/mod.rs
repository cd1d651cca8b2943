//! `noisy-pod` and `self-throttled`. The agent knows pods by UID only.

mod cadence;
mod offenders;
mod usage;
mod victims;

use std::{collections::BTreeMap, sync::Arc};

use cadence::{Cadence, Interest};
use strum::VariantArray;
#[cfg(test)]
pub(super) use usage::PodTime;
pub(crate) use usage::PodUsage;

use super::{
    cpu::CpuLoad,
    disk::DiskLoad,
    rates::Rates,
    window::{Confirmation, WINDOW, Window},
};
use crate::model::{Cause, Finding, Moment, Resource, Victim};

/// Keeps reports and metrics small on a node where every pod has a tight limit.
const MOST_THROTTLED: usize = 10;

#[derive(Debug, Default)]
pub(super) struct PodDetector {
    cadence: Cadence,
    window: Window<Vec<PodUsage>>,
    last_interval: Vec<PodUsage>,
    confirmations: BTreeMap<(Cause, String), Confirmation>,
    /// Stands until the next reading.
    latest: PodOutcome,
}

#[derive(Clone, Debug, Default)]
pub(super) struct PodOutcome {
    pub findings: Vec<Finding>,
    /// Stalled, with no clear offender.
    pub unexplained: Vec<Victim>,
    pub sees_usage: bool,
    pub sees_pressure: bool,
    /// Pods' stalls are in sight, and no pod is under suspicion.
    pub cleared: bool,
}

#[derive(Debug)]
pub(super) struct Surroundings<'a> {
    /// Steal stalls every pod that has work.
    pub cpu_suspect: bool,
    pub cpu: Option<CpuLoad>,
    pub disks: &'a [(Arc<str>, DiskLoad)],
}

impl PodDetector {
    pub(super) fn wants_reading(&self, now: Moment) -> bool {
        self.cadence.is_due(now)
    }

    pub(super) fn observe(
        &mut self,
        now: Moment,
        rates: &Rates,
        around: &Surroundings,
    ) -> PodOutcome {
        let pressure =
            rates.pressure.iter().flatten().map(|time| time.some_ratio()).reduce(f64::max);
        self.cadence.note_pressure(now, pressure);
        if let Some(interval) = &rates.pods {
            let pods = self.recent_usage(now, &interval.usage);
            self.latest = self.judge(now, &pods, around);
            let suspects =
                |cause| self.confirmations.keys().any(|(suspected, _)| *suspected == cause);
            let awaits_rates = pods.len() < interval.found;
            let just_stalled = |pod: &PodUsage| {
                let at = self.last_interval.binary_search_by(|it| it.uid.cmp(&pod.uid));
                victims::may_have_just_stalled(pod, at.ok().map(|at| &self.last_interval[at]))
            };
            let interest = if self.latest.findings.iter().any(|it| it.cause == Cause::NoisyPod) {
                Interest::Offender
            } else if suspects(Cause::NoisyPod) {
                Interest::Suspect
            } else if awaits_rates
                || suspects(Cause::SelfThrottled)
                || !self.latest.unexplained.is_empty()
                || interval.usage.iter().any(just_stalled)
            {
                Interest::Some
            } else {
                Interest::None
            };
            self.latest.cleared = self.latest.sees_pressure && !suspects(Cause::NoisyPod);
            self.cadence.note_read(now, interval.found, interest);
            self.last_interval.clone_from(&interval.usage);
        }
        self.latest.clone()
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

    fn judge(&mut self, now: Moment, pods: &[PodUsage], around: &Surroundings) -> PodOutcome {
        let mut suspicions: Vec<_> = pods.iter().filter_map(victims::self_throttled).collect();
        let mut unexplained = Vec::new();
        // Memory first: a shortage of it shows as I/O and CPU stalls as well.
        for &resource in Resource::VARIANTS.iter().rev() {
            let stalled: Vec<_> =
                pods.iter().filter(|pod| victims::is_victim(pod, resource)).collect();
            let blamed = if stalled.is_empty() || around.cpu_suspect {
                Vec::new()
            } else {
                offenders::blame(resource, pods, &stalled, around)
            };
            if blamed.is_empty() {
                unexplained.extend(offenders::named(&stalled, resource));
            }
            suspicions.extend(blamed);
        }
        PodOutcome {
            findings: self.confirm(now, suspicions),
            unexplained,
            sees_usage: !pods.is_empty(),
            sees_pressure: pods.iter().any(|pod| pod.has_pressure),
            cleared: false,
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
        findings
            .truncate(findings.partition_point(|found| found.cause.breaches()) + MOST_THROTTLED);
        findings
    }
}
