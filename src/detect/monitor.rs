//! Follows one node through time. Live running and replay both drive this.

use std::time::Duration;

use super::{
    counters::Counters,
    detector::Detector,
    memory::{Memory, Reference},
    rates::Rates,
    verdict::Judge,
};
use crate::{
    config::Config,
    model::{Moment, Report, Verdict},
};

/// A burst is repeated only if the last one could not tell.
const BETWEEN_BURSTS: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct Monitor {
    previous: Counters,
    detector: Detector,
    judge: Judge,
    /// Taken once for each subject of an episode, so that the annotation stays still.
    reference: Option<Reference>,
    /// The last request to reset the baselines that was carried out.
    rebaselined: Option<String>,
    last_burst: Option<Moment>,
    status: Status,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Status {
    pub report: Report,
    pub memory: Memory,
    /// The verdict is unknown only because measuring has just begun.
    pub warming_up: bool,
}

/// The costly parts of the next sample, which are taken only when they are needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Wanted {
    pub pods: bool,
    pub burst: bool,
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
        let memory = Memory::of(Verdict::default());
        Self {
            previous: Counters::default(),
            detector: Detector::new(config),
            judge: Judge::new(config.verdict, seed),
            reference: None,
            rebaselined: None,
            last_burst: None,
            status: Status { report: Report::default(), memory, warming_up: true },
        }
    }

    pub(crate) fn status(&self) -> &Status {
        &self.status
    }

    /// Call it once before each sample.
    pub(crate) fn wanted(&mut self, now: Moment) -> Wanted {
        let rested = self.last_burst.is_none_or(|last| now.since(last) >= BETWEEN_BURSTS);
        let burst = rested && self.judge.needs_a_burst();
        self.last_burst = if burst { Some(now) } else { self.last_burst };
        Wanted { pods: self.detector.pods.wants_reading(now), burst }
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

        let episode = self.judge.episode();
        let earlier = self.status.report.verdict.episode.as_ref();
        if episode.map(|e| (e.cause, &e.subject)) != earlier.map(|e| (e.cause, &e.subject)) {
            self.reference = episode.and_then(|episode| self.detector.reference(episode));
        }
        self.status.warming_up = seen.warming_up;
        self.status.report.findings = seen.findings;
        self.status.report.blind_spots = seen.blind_spots;
        self.status.report.signals = seen.signals;
        self.publish_verdict();
    }

    /// Continues what an earlier agent left on the Node.
    pub(crate) fn adopt(&mut self, memory: &Memory) {
        self.judge.adopt(memory);
        self.rebaselined.clone_from(&memory.rebaselined);
        if memory.episode.is_some() {
            self.reference.clone_from(&memory.reference);
        }
        if let Some(reference) = &memory.reference {
            self.detector.adopt(reference.clone());
        }
        self.publish_verdict();
    }

    /// Returns whether the baselines were reset.
    pub(crate) fn hear(&mut self, facts: NodeFacts) -> bool {
        self.detector.cpu.set_instance_type(facts.instance_type.as_deref());
        let resets = facts.rebaseline.is_some() && facts.rebaseline != self.rebaselined;
        if resets {
            self.detector.forget_baselines();
            // The operator calls the present normal, so an episode that rests on a baseline is void.
            if self.reference.take().is_some() {
                self.judge.dismiss();
            }
        }
        self.rebaselined = facts.rebaseline;
        self.publish_verdict();
        resets
    }

    /// Drops an episode of which nothing more can be known.
    pub(crate) fn dismiss(&mut self) {
        self.judge.dismiss();
        self.publish_verdict();
    }

    fn publish_verdict(&mut self) {
        self.status.report.verdict = self.judge.verdict();
        self.status.memory = Memory::of(self.judge.verdict());
        self.status.memory.released = self.judge.released();
        self.status.memory.reference.clone_from(&self.reference);
        self.status.memory.rebaselined.clone_from(&self.rebaselined);
    }
}
