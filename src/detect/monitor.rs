//! Follows one node through time. Live running and replay both drive this.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{
    assessment::Assessment,
    counters::Counters,
    detector::Detector,
    neighbours::{SavedBaselines, pods},
    rates::Rates,
    saved_verdict::{Reference, SavedVerdict},
    verdict::Judge,
};
use crate::{
    config::Config,
    model::{Cause, Moment, Report},
};

/// A burst is repeated only if the last one could not tell.
const BETWEEN_BURSTS: Duration = Duration::from_secs(30);
/// What has been learned is compared this often with what is saved.
const REVIEW_BASELINES_EVERY: Duration = Duration::from_mins(5);

#[derive(Debug)]
pub(crate) struct Monitor {
    previous: Counters,
    detector: Detector,
    judge: Judge,
    /// The probe's baseline while it accuses the host. It is taken once, so the Node stays still.
    reference: Option<Reference>,
    /// The last request to reset the baselines that was carried out.
    rebaselined: Option<String>,
    baselines_reviewed: Option<Moment>,
    last_burst: Option<Moment>,
    status: Status,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Status {
    pub report: Report,
    pub saved: SavedVerdict,
    pub baselines: Arc<SavedBaselines>,
    /// The verdict is unknown only because measuring has just begun.
    pub warming_up: bool,
    /// To each cause, since the start.
    pub lost_seconds: BTreeMap<Cause, f64>,
}

/// What the Node says that bears on measuring.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct NodeFacts {
    pub instance_type: Option<String>,
    /// Each new value asks for the baselines to be reset.
    pub rebaseline: Option<String>,
}

impl Monitor {
    /// `seed` makes episode ids, and must differ between runs on one Node.
    pub(crate) fn new(config: &Config, seed: u64) -> Self {
        Self {
            previous: Counters::default(),
            detector: Detector::new(config),
            judge: Judge::new(config, seed),
            reference: None,
            rebaselined: None,
            baselines_reviewed: None,
            last_burst: None,
            status: Status { warming_up: true, ..Status::default() },
        }
    }

    pub(crate) fn status(&self) -> &Status {
        &self.status
    }

    /// Call it once before each sample.
    pub(crate) fn wants_a_burst(&mut self, now: Moment) -> bool {
        let rested = self.last_burst.is_none_or(|last| now.since(last) >= BETWEEN_BURSTS);
        let burst = rested && self.judge.needs_a_burst();
        self.last_burst = if burst { Some(now) } else { self.last_burst };
        burst
    }

    /// Call it once for each sample, with all but its pods, which are costly to read.
    pub(crate) fn wants_pods(&mut self, counters: &Counters) -> bool {
        let has_stalled = pods::one_may_be_held_up(&self.previous, counters);
        self.detector.pods.wants_reading(counters.at, has_stalled)
    }

    /// Judges the interval since the last reading, and returns its rates.
    pub(crate) fn sample(&mut self, mut counters: Counters) -> Rates {
        let rates = Rates::between(&self.previous, &counters);
        self.observe(counters.at, &rates);
        counters.pods = counters.pods.or(self.previous.pods.take());
        self.previous = counters;
        rates
    }

    pub(crate) fn observe(&mut self, now: Moment, rates: &Rates) {
        let seen = self.detector.observe(now, rates, self.judge.episode());
        self.judge.observe(now, &seen);
        self.review_baselines(now);

        let Assessment { mut findings, blind_spots, signals, warming_up, .. } = seen;
        findings.extend(self.judge.lasting_findings().cloned());
        findings.sort_by(|a, b| a.identity().cmp(&b.identity()));
        findings.dedup_by(|a, b| a.identity() == b.identity());
        self.status.report.findings = findings;
        self.status.report.blind_spots = blind_spots;
        self.status.report.signals = signals;
        self.status.warming_up = warming_up;
        self.status.lost_seconds.clone_from(self.judge.lost_seconds());
        self.publish_verdict();
    }

    /// Saves what has been learned: rarely, but at once for a disk that a restart could clear.
    fn review_baselines(&mut self, now: Moment) {
        let harm = self.judge.harm().filter(|harm| harm.cause == Cause::SlowDisk);
        let slow_disk = harm.as_ref().map(|harm| &*harm.subject);
        let is_urgent = slow_disk.is_some_and(|disk| {
            !self.status.baselines.has(disk) && self.detector.disks.has_learned(disk)
        });
        let last = *self.baselines_reviewed.get_or_insert(now);
        if !is_urgent && now.since(last) < REVIEW_BASELINES_EVERY {
            return;
        }
        self.baselines_reviewed = Some(now);
        let learned = self.detector.disks.save(slow_disk);
        if learned.is_news_after(&self.status.baselines) {
            self.status.baselines = Arc::new(learned);
        }
    }

    /// Continues what an earlier agent left on the Node.
    pub(crate) fn adopt(&mut self, saved: &SavedVerdict, mut baselines: SavedBaselines) {
        self.judge.adopt(saved);
        self.rebaselined.clone_from(&saved.rebaselined);
        match &saved.reference {
            Some(Reference::Probe(usual)) => {
                self.detector.cpu.replace_usual_lateness(Some(*usual));
                self.reference.clone_from(&saved.reference);
            }
            Some(Reference::Disk(profiles)) => baselines = profiles.to_baselines(),
            None => {}
        }
        self.detector.disks.adopt(&baselines);
        self.status.baselines = Arc::new(baselines);
        self.publish_verdict();
    }

    /// `earlier` is what an aggregator knows. With `may_adopt`, nothing else has kept the episode.
    pub(crate) fn catch_up(&mut self, earlier: &SavedVerdict, may_adopt: bool) {
        self.judge.catch_up(earlier, may_adopt);
        self.publish_verdict();
    }

    pub(crate) fn save_harm(&mut self) {
        self.judge.save_harm();
        self.publish_verdict();
    }

    /// Returns whether the baselines were reset.
    pub(crate) fn handle_node(&mut self, facts: NodeFacts) -> bool {
        self.detector.cpu.set_instance_type(facts.instance_type.as_deref());
        let resets = facts.rebaseline.is_some() && facts.rebaseline != self.rebaselined;
        if resets {
            self.rebaseline();
        }
        self.rebaselined = facts.rebaseline;
        self.publish_verdict();
        resets
    }

    /// The operator calls the present normal, so harm that rests on a baseline is void.
    fn rebaseline(&mut self) {
        self.detector.disks.forget_baselines();
        self.status.baselines = Arc::default();
        self.judge.dismiss(Cause::SlowDisk);
        self.judge.dismiss(Cause::SlowVolume);
        if self.detector.cpu.usual_lateness().is_some() {
            self.detector.cpu.replace_usual_lateness(None);
            self.judge.dismiss(Cause::CpuSteal);
        }
    }

    /// Drops an episode of which nothing more can be known.
    pub(crate) fn dismiss(&mut self) {
        if let Some(cause) = self.judge.episode().map(|episode| episode.cause) {
            self.judge.dismiss(cause);
        }
        self.publish_verdict();
    }

    fn publish_verdict(&mut self) {
        let saved = self.judge.saved();
        let of_episode = saved.episode.as_ref().map(|episode| episode.cause);
        let cause = of_episode.or(saved.harm.as_ref().map(|so_far| so_far.harm.cause));
        if cause != Some(Cause::CpuSteal) {
            self.reference = None;
        } else if self.reference.is_none() {
            self.reference = self.detector.cpu.usual_lateness().map(Reference::Probe);
        }
        self.status.report.verdict = self.judge.verdict();
        self.status.report.harm = self.judge.harm();
        self.status.report.hold_left_seconds = self.judge.hold_left_seconds();
        self.status.saved = SavedVerdict {
            reference: self.reference.clone(),
            rebaselined: self.rebaselined.clone(),
            ..saved
        };
    }
}
