//! Judges the pods whenever they have been read.

use std::collections::BTreeSet;

use super::{
    cadence::{Cadence, Interest, may_hold_up_a_pod},
    contention::{Contention, is_full},
    counters::{PodsWanted, Selection},
    io_wait::{self, IoHabits},
    offenders,
    rates::{PodRates, PodUsage},
    sight::Sight,
    starved,
    suspects::Suspects,
    victims, weights,
};
use crate::{
    detect::{
        Assessment,
        assessment::{Loss, Masks},
        detector::{Detector, Extras, Glance, Sample},
        window::{Confirmations, WINDOW, Window},
    },
    model::{Cause, Finding, Health, Moment, Resource, Victim},
};

/// For each resource.
const MOST_UNEXPLAINED: usize = 10;

#[derive(Debug, Default)]
pub(crate) struct PodDetector {
    cadence: Cadence,
    suspects: Suspects,
    io_habits: IoHabits,
    sight: Sight,
    has_a_full_cpu: bool,
    window: Window<Vec<PodUsage>>,
    confirmations: Confirmations,
    /// When a victim was seen, while it is not yet known what every pod uses.
    alerted: Option<Moment>,
    /// Stands until the next reading.
    latest: PodOutcome,
}

#[derive(Clone, Debug, Default)]
struct PodOutcome {
    findings: Vec<Finding>,
    losses: Vec<Loss>,
    /// Stalled, with no clear offender.
    unexplained: Vec<Victim>,
}

impl Detector for PodDetector {
    fn ask(&mut self, Glance { before, after, .. }: &Glance, extras: &mut Extras) {
        self.cadence.note_stalls(after.at, may_hold_up_a_pod(before, after));
        if !self.cadence.is_due(after.at, self.confirmations.due(Cause::NoisyPod)) {
            return;
        }
        let suspects = || Selection::Only(self.suspects.uids());
        let wants_threads = self.has_a_full_cpu || !self.sight.sees_victims();
        extras.pods = Some(PodsWanted {
            pressure: self.cadence.pressure_to_read(after.at),
            usage: if self.cadence.wants_all_usage() { Selection::All } else { suspects() },
            threads: if wants_threads { suspects() } else { Selection::Only(BTreeSet::new()) },
        });
    }

    fn observe(&mut self, sample: &Sample, seen: &mut Assessment) {
        let Sample { now, rates, .. } = *sample;
        let pressure =
            rates.pressure.iter().flatten().map(|time| time.some_ratio()).reduce(f64::max);
        self.has_a_full_cpu = is_full(seen.masks.cpu);
        if let Some(reading) = &rates.pods {
            self.handle_reading(now, reading, &seen.masks);
        }
        self.cadence.note_load(now, pressure, self.has_a_full_cpu && seen.masks.cpu.is_some());

        let PodOutcome { findings, losses, unexplained } = self.latest.clone();
        seen.findings.extend(findings);
        seen.losses.extend(losses);
        seen.signals.stalled_pods = unexplained;
        self.sight.note_signals(seen);

        if sample.episode_of(Cause::NoisyPod).is_some()
            && self.sight.sees_victims()
            && self.alerted.is_none()
            && !self.confirmations.suspects(Cause::NoisyPod)
        {
            seen.health = Health::Well;
        }
    }
}

impl PodDetector {
    fn handle_reading(&mut self, now: Moment, reading: &PodRates, masks: &Masks) {
        let is_waking = self.cadence.is_waking(now);
        self.cadence.note_read(now, reading.found);
        // Every pod has been replaced since the last reading, which says nothing of what is in sight.
        if reading.usage.is_empty() && is_waking {
            self.cadence.interest = Interest::Watchful;
            return;
        }

        let mut pods = self.recent_usage(now, &reading.usage);
        weights::share_out(&mut pods);
        io_wait::book_rereading_as_memory(&mut pods, &masks.disks);
        self.sight.update(&pods);
        self.suspects.update(&pods, masks.cpu);
        self.latest = self.judge(now, &pods, masks);

        let waits_for_io = |it: &Finding| it.victims.iter().any(|pod| pod.resource == Resource::Io);
        let is_contended = masks.disks.iter().any(|disk| disk.has_a_queue)
            || self.latest.losses.iter().any(|loss| waits_for_io(&loss.finding));
        if is_waking || !is_contended {
            self.io_habits.learn(&reading.usage);
        }

        let needs_all_usage = self.alerted.is_some()
            || self.confirmations.causes().any(|cause| cause != Cause::SelfThrottled)
            || !self.sight.can_go_by_pressure();
        if needs_all_usage {
            self.cadence.want_all_usage();
        }
        self.cadence.looks_again = self.sight.lacks_a_controller();
        self.cadence.interest = self.interest(&pods, needs_all_usage);
    }

    fn interest(&self, pods: &[PodUsage], needs_all_usage: bool) -> Interest {
        let is_all_well = !needs_all_usage
            && self.confirmations.causes().next().is_none()
            && self.latest.unexplained.is_empty()
            && !pods.iter().any(victims::is_nearly_held_up);
        if self.latest.findings.iter().any(|it| it.cause == Cause::NoisyPod) {
            Interest::Offender
        } else if self.confirmations.suspects(Cause::NoisyPod) {
            Interest::Suspect
        } else if is_all_well {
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
        let knows_all_usage = pods.iter().all(|pod| !pod.has_only_pressure);
        let (mut losses, mut suspicions, mut unexplained) = (Vec::new(), Vec::new(), Vec::new());
        let mut may_have_an_offender = false;

        // Memory first: a shortage of it shows as I/O and CPU stalls as well.
        for &resource in Resource::WITH_PRESSURE.iter().rev() {
            let stalled = self.victims_of(resource, pods, masks);
            let may_be_contended =
                !masks.has_steal && (resource != Resource::Cpu || self.has_a_full_cpu);
            let blamed_before = losses.len();
            may_have_an_offender |= may_be_contended && !stalled.is_empty();
            if may_be_contended && !stalled.is_empty() && knows_all_usage {
                for contention in Contention::all_for(resource, pods, &stalled, masks) {
                    let blamed = offenders::blame(&contention);
                    // An offender that also waits must not be advised to ask for more.
                    let is_blameless =
                        |pod: &Finding| blamed.iter().all(|it| it.finding.subject != pod.subject);
                    suspicions.extend(starved::findings(&contention).filter(is_blameless));
                    losses.extend(blamed);
                }
            }
            if losses.len() == blamed_before && (knows_all_usage || !may_be_contended) {
                let examined: Vec<_> =
                    stalled.into_iter().filter(|pod| !pod.has_only_pressure).collect();
                let worst_first = victims::worst_first(&examined, resource);
                unexplained.extend(worst_first.into_iter().take(MOST_UNEXPLAINED));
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

        // The wait to learn who uses what must not put off the finding.
        let since = self.alerted.take().unwrap_or(self.cadence.prompted_at(now));
        if may_have_an_offender {
            self.cadence.want_all_usage();
            self.alerted = (!knows_all_usage).then_some(since);
        }
        PodOutcome {
            findings: self.confirmations.observe(now, since, suspicions),
            losses,
            unexplained,
        }
    }

    /// Of a pod with only its pressure, it is not yet known whether its own limits explain that.
    fn victims_of<'a>(
        &self,
        resource: Resource,
        pods: &'a [PodUsage],
        masks: &Masks,
    ) -> Vec<&'a PodUsage> {
        let stalled = pods.iter().filter(|pod| victims::is_victim(pod, resource));
        let is_for_a_disk = |pod: &&PodUsage| {
            pod.has_only_pressure || self.io_habits.waits_for_a_disk(pod, &masks.disks)
        };
        stalled.filter(|pod| resource != Resource::Io || is_for_a_disk(pod)).collect()
    }
}
