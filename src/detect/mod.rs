//! `Counters` → `Rates` → findings → verdict → wanted marks, with no I/O and no clock.

pub(crate) mod counters;
mod cpu;
mod detector;
mod disk;
mod level;
mod marks;
mod memory;
pub(crate) mod rates;
mod verdict;
mod window;

pub(crate) use marks::{Steering, wanted_marks};
pub(crate) use memory::Memory;

use self::{
    counters::Counters, detector::Detector, memory::Reference, rates::Rates, verdict::Judge,
};
use crate::{
    config::Config,
    model::{Moment, Report, Verdict},
};

/// Follows one node through time. Live running and replay both drive this.
#[derive(Debug)]
pub(crate) struct Monitor {
    previous: Counters,
    detector: Detector,
    judge: Judge,
    /// Taken once for each subject of an episode, so that the annotation stays still.
    reference: Option<Reference>,
    status: Status,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Status {
    pub report: Report,
    pub memory: Memory,
    /// The verdict is unknown only because measuring has just begun.
    pub warming_up: bool,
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
            status: Status { report: Report::default(), memory, warming_up: true },
        }
    }

    pub(crate) fn status(&self) -> &Status {
        &self.status
    }

    /// Judges the interval since the last reading, and returns its rates.
    pub(crate) fn sample(&mut self, counters: Counters) -> Rates {
        let rates = Rates::between(&self.previous, &counters);
        self.observe(counters.at, &rates);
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
        if memory.episode.is_some() {
            self.reference.clone_from(&memory.reference);
        }
        if let Some(reference) = &memory.reference {
            self.detector.adopt(reference.clone());
        }
        self.publish_verdict();
    }

    fn publish_verdict(&mut self) {
        self.status.report.verdict = self.judge.verdict();
        self.status.memory = Memory::of(self.judge.verdict());
        self.status.memory.released = self.judge.released();
        self.status.memory.reference.clone_from(&self.reference);
    }
}

#[cfg(test)]
mod tests;
