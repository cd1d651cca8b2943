//! Follows one node through time. Live running and replay both drive this.

use std::{sync::Arc, time::Duration};

use super::{
    Assessment, Counters, Rates, SavedBaselines, SavedVerdict, Status,
    detector::{Detector, Extras, Glance, Sample},
    neighbours::detectors,
    recent_losses,
    verdict::Judge,
    window::{CONFIRM, JITTER},
};
use crate::{
    config::Config,
    model::{Guidance, Moment},
};

/// Until a finding could have appeared, the lack of one means nothing.
const WARM_UP: Duration = CONFIRM.saturating_add(Duration::from_secs(2));
/// Of each finding, in a report.
const MOST_VICTIMS: usize = 10;

#[derive(Debug, Default)]
pub(crate) struct Monitor {
    started: Option<Moment>,
    /// Of the last sample, rounded.
    last_second: Option<u64>,
    previous: Counters,
    detectors: Vec<Box<dyn Detector>>,
    judge: Judge,
    instance_type: Option<String>,
    /// `None` until an aggregator has spoken.
    guidance: Option<Guidance>,
    status: Status,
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
            detectors: detectors(config),
            judge: Judge::new(config, seed),
            status: Status { warming_up: true, ..Status::default() },
            ..Self::default()
        }
    }

    pub(crate) fn status(&self) -> &Status {
        &self.status
    }

    /// Call it once for each sample, with the part that is cheap to read.
    pub(crate) fn extras_for(&mut self, counters: &Counters) -> Extras {
        let glance =
            Glance { before: &self.previous, after: counters, to_test: self.judge.cause_to_test() };
        let mut extras = Extras::default();
        self.detectors.iter_mut().for_each(|detector| detector.ask(&glance, &mut extras));
        extras
    }

    /// Judges the interval since the last reading, and returns its rates.
    pub(crate) fn sample(&mut self, mut counters: Counters) -> Rates {
        let rates = Rates::between(&self.previous, &counters);
        self.observe(counters.at, &rates);
        counters.pods = counters.pods.or(self.previous.pods.take());
        counters.network = counters.network.or(self.previous.network.take());
        self.previous = counters;
        rates
    }

    pub(crate) fn observe(&mut self, now: Moment, rates: &Rates) {
        if let Some(guidance) = &self.guidance {
            self.judge.set_emptied(guidance.emptied_episode.as_deref());
        }
        let sample = Sample {
            now,
            rates,
            episode: self.judge.episode(),
            instance_type: self.instance_type.as_deref(),
            peer_medians: self.guidance.as_ref().map_or(&[], |it| &it.peer_medians),
        };
        let warming_up = now.since(*self.started.get_or_insert(now)) + JITTER < WARM_UP;
        let mut seen = Assessment { warming_up, ..Assessment::default() };
        for detector in &mut self.detectors {
            detector.observe(&sample, &mut seen);
            if seen.masks.is_spoiled_by_a_pause {
                seen.carry_over(&self.status.report);
                break;
            }
        }
        if let Some(seconds) = seen.pause {
            self.status.pauses.add(seconds);
        }
        self.judge.observe(now, &seen);

        let report = &mut self.status.report;
        let second = now.seconds().round() as u64;
        let seconds = second.saturating_sub(self.last_second.replace(second).unwrap_or(second));
        recent_losses::extend(report, seconds as usize, &seen);
        (report.findings, report.blind_spots, report.signals) =
            (seen.findings, seen.blind_spots, seen.signals);
        report.findings.extend(self.judge.lasting_findings().cloned());
        report.findings.sort_by(|a, b| a.identity().cmp(&b.identity()));
        report.findings.dedup_by(|a, b| a.identity() == b.identity());
        report.findings.iter_mut().for_each(|it| it.victims.truncate(MOST_VICTIMS));
        report.blind_spots.sort();
        report.signals.offered.sort();
        self.status.warming_up = warming_up;
        self.status.lost_seconds.clone_from(self.judge.lost_seconds());
        self.publish_verdict();
    }

    /// Continues what an earlier agent left on the Node.
    pub(crate) fn adopt(&mut self, saved: &SavedVerdict, baselines: SavedBaselines) {
        self.judge.adopt(saved);
        (self.status.saved, self.status.baselines) = (saved.clone(), Arc::new(baselines));
        self.detectors.iter_mut().for_each(|detector| detector.adopt(&mut self.status));
        self.publish_verdict();
    }

    /// Takes over from one of the same agent that had other settings.
    pub(crate) fn succeed(&mut self, mut earlier: Self) {
        earlier.save_harm();
        let Status { report, mut saved, baselines, pauses, .. } = earlier.status;
        // The hold is then that of the new settings, even if it is shorter.
        saved.episode.iter_mut().for_each(|episode| episode.hold_seconds = 0.0);
        self.adopt(&saved, Arc::unwrap_or_clone(baselines));
        (self.status.report.recent_losses, self.status.pauses) = (report.recent_losses, pauses);
        self.status.report.recent_seconds = report.recent_seconds;
        self.last_second = earlier.last_second;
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

    /// It holds from the next sample on.
    pub(crate) fn handle_guidance(&mut self, guidance: Option<Guidance>) {
        self.guidance = guidance;
    }

    /// Returns whether the baselines were reset.
    pub(crate) fn handle_node(&mut self, facts: NodeFacts) -> bool {
        let resets =
            facts.rebaseline.is_some() && facts.rebaseline != self.status.saved.rebaselined;
        if resets {
            // The operator calls the present normal, so harm that rests on a baseline is void.
            self.status.baselines = Arc::default();
            for &cause in self.detectors.iter_mut().flat_map(|detector| detector.rebaseline()) {
                self.judge.dismiss(cause);
            }
        }
        (self.instance_type, self.status.saved.rebaselined) =
            (facts.instance_type, facts.rebaseline);
        self.publish_verdict();
        resets
    }

    /// Drops an episode of which nothing more can be known.
    pub(crate) fn dismiss(&mut self) {
        if let Some(cause) = self.judge.episode().map(|episode| episode.cause) {
            self.judge.dismiss(cause);
        }
        self.publish_verdict();
    }

    fn publish_verdict(&mut self) {
        self.judge.describe(&mut self.status.report);
        let earlier = std::mem::replace(&mut self.status.saved, self.judge.saved());
        if self.status.saved.cause() == earlier.cause() {
            self.status.saved.reference = earlier.reference;
        }
        self.status.saved.rebaselined = earlier.rebaselined;
        self.detectors.iter_mut().for_each(|detector| detector.save(&mut self.status));
    }
}
