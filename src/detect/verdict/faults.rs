//! The recent harm of every cause.

use std::collections::BTreeMap;

use super::fault::Fault;
use crate::{
    config::Config,
    detect::{assessment::Assessment, saved_verdict::HarmSoFar},
    model::{Cause, Finding, Harm},
};

#[derive(Debug, Default)]
pub(super) struct Faults {
    period: f64,
    thresholds: BTreeMap<Cause, f64>,
    by_cause: BTreeMap<Cause, Fault>,
    /// Since the start.
    pub lost_seconds: BTreeMap<Cause, f64>,
}

impl Faults {
    pub(super) fn new(config: &Config) -> Self {
        let period = config.verdict.breach_after.as_secs_f64();
        Self { period, thresholds: config.harm_thresholds(), ..Self::default() }
    }

    pub(super) fn get(&self, cause: Cause) -> Option<&Fault> {
        self.by_cause.get(&cause)
    }

    pub(super) fn forget(&mut self, cause: Cause) {
        self.by_cause.remove(&cause);
    }

    pub(super) fn resume(&mut self, saved: &HarmSoFar) {
        self.get_or_start(saved.harm.cause).resume(saved);
    }

    pub(super) fn add(&mut self, seconds: f64, seen: &Assessment) {
        for loss in &seen.losses {
            self.get_or_start(loss.finding.cause);
        }
        self.by_cause.retain(|&cause, fault| {
            let loss = seen.loss_to(cause);
            if let Some(ratio) = loss.and_then(|loss| loss.ratio) {
                *self.lost_seconds.entry(cause).or_default() += ratio * seconds;
            }
            fault.add(seconds, loss);
            !fault.is_forgotten()
        });
    }

    /// Those that do harm now, and have done enough for a breach. Worst cause first.
    pub(super) fn breaching(&self) -> impl Iterator<Item = (&Fault, &Finding)> {
        let now = self.by_cause.values().filter(|fault| fault.quiet == 0.0 && fault.is_lasting());
        let with_findings = now.filter_map(|fault| Some((fault, fault.latest.as_ref()?)));
        with_findings.filter(|(_, finding)| finding.cause.breaches())
    }

    /// The worst that could breach if it went on as it has.
    pub(super) fn suspect(&self) -> Option<&Fault> {
        let mut faults = self.by_cause.iter();
        faults.find(|(cause, fault)| cause.breaches() && fault.may_last()).map(|(_, fault)| fault)
    }

    /// The findings of lasting faults, whose bursts may each be too short to become one.
    pub(super) fn findings(&self) -> impl Iterator<Item = &Finding> {
        // That of a steady fault ends with it. That of bursts stands through their short lulls.
        let stands = |fault: &&Fault| fault.quiet == 0.0 || fault.comes_and_goes();
        let lasting = self.by_cause.values().filter(stands).filter(|fault| fault.is_lasting());
        lasting.filter_map(|fault| fault.latest.as_ref())
    }

    fn get_or_start(&mut self, cause: Cause) -> &mut Fault {
        let threshold = self.thresholds.get(&cause).copied().unwrap_or(Harm::LEAST_LOSS);
        self.by_cause.entry(cause).or_insert_with(|| Fault::new(cause, self.period, threshold))
    }
}
