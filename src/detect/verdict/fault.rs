//! The time lost to one cause in the recent past, and whether that is enough for a breach.
//!
//! All times are seconds. `period` is `verdict.breachAfter`, and every other span scales with it.

use derive_more::{Add, Sum};

use crate::{
    detect::{assessment::Loss, saved_verdict::HarmSoFar},
    model::{Cause, Finding, Harm},
};

/// Harm is added up over this many periods.
pub(super) const WINDOW_PERIODS: f64 = 3.0;
/// And over this many, for heavy bursts that come only every few minutes.
const LONG_WINDOW_PERIODS: f64 = 10.0;
/// A fault that was there for less, in all, is a few blips.
const LEAST_PRESENT_PERIODS: f64 = 0.5;
const SLICES_IN_A_PERIOD: f64 = 30.0;
/// A fault that has done next to no harm for this long is in a lull, or over.
const LATELY_SECONDS: f64 = 30.0;
/// A fault that is there for this share of the time is steady.
const STEADY: f64 = 0.8;
/// A fault that comes and goes must cost this part of its threshold, over the whole window.
const PART_OF_THRESHOLD: f64 = 2.0 / 3.0;
/// Where its cost is unknown, it must be there for this share of the window instead.
const UNMEASURED_PRESENCE: f64 = 0.5;
/// The first and the last tenth of the harm do not count towards a fault's age. Otherwise one blip
/// and a speck a minute later would be a fault of a minute.
const EDGE: f64 = 0.1;

#[derive(Debug)]
pub(super) struct Fault {
    cause: Cause,
    period: f64,
    /// The share of a few seconds from which a loss counts.
    threshold: f64,
    /// Oldest first. The first one has harm in it.
    slices: Vec<Slice>,
    subject: String,
    is_measured: bool,
    /// `None` while it is known only from an earlier agent.
    pub latest: Option<Finding>,
    /// Since the latest loss.
    pub quiet: f64,
}

#[derive(Clone, Copy, Debug, Default, Add, Sum)]
struct Slice {
    span: f64,
    present: f64,
    lost: f64,
}

impl Slice {
    fn scaled(self, factor: f64) -> Self {
        Self { span: self.span * factor, present: self.present * factor, lost: self.lost * factor }
    }
}

impl Fault {
    pub(super) fn new(cause: Cause, period: f64, threshold: f64) -> Self {
        Self {
            cause,
            period,
            threshold,
            slices: Vec::new(),
            subject: String::new(),
            is_measured: false,
            latest: None,
            quiet: 0.0,
        }
    }

    /// Takes up what an earlier agent had added up, as if it had come evenly.
    pub(super) fn resume(&mut self, HarmSoFar { harm, quiet_seconds }: &HarmSoFar) {
        const PARTS: usize = 30;
        let lost = harm.lost_seconds.unwrap_or(0.0);
        let all = Slice { span: harm.over_seconds, present: harm.present_seconds, lost };
        let parts = [all.scaled(1.0 / PARTS as f64); PARTS];
        let quiet = Slice { span: *quiet_seconds, ..Slice::default() };
        self.slices.splice(..0, parts.into_iter().chain([quiet]));
        if self.latest.is_none() {
            self.subject.clone_from(&harm.subject);
            self.is_measured = harm.lost_seconds.is_some();
            self.quiet = *quiet_seconds;
        }
    }

    pub(super) fn add(&mut self, span: f64, loss: Option<&Loss>) {
        let mut slice = Slice { span, ..Slice::default() };
        self.quiet += span;
        if let Some(Loss { finding, ratio }) = loss {
            slice.present = span;
            slice.lost = span * ratio.unwrap_or(0.0);
            self.is_measured = ratio.is_some();
            self.subject.clone_from(&finding.subject);
            self.latest = Some(finding.clone());
            self.quiet = 0.0;
        }
        match self.slices.last_mut() {
            Some(last) if last.span + span <= self.period / SLICES_IN_A_PERIOD => {
                *last = *last + slice;
            }
            _ => self.slices.push(slice),
        }
        self.forget_old_slices();
    }

    fn forget_old_slices(&mut self) {
        let old = self.slices.len() - self.since_first_harm_in(LONG_WINDOW_PERIODS).len();
        self.slices.drain(..old);
    }

    pub(super) fn is_forgotten(&self) -> bool {
        self.slices.is_empty()
    }

    pub(super) fn is_lasting(&self) -> bool {
        let lately = LATELY_SECONDS.min(self.period / 2.0);
        let goes_on = self.weight(self.last(lately)) >= lately / 2.0;
        goes_on && self.lasting_stretch().is_some()
    }

    /// Slices in which it is a period old, and has either been steady or cost a share of a window.
    fn lasting_stretch(&self) -> Option<&[Slice]> {
        let is_steady = self.last(self.period).present >= STEADY * self.period;
        [WINDOW_PERIODS, LONG_WINDOW_PERIODS].into_iter().find_map(|periods| {
            let stretch = self.since_first_harm_in(periods);
            let total = sum(stretch);
            let is_costly = self.weight(total) >= periods * self.period
                && total.present >= LEAST_PRESENT_PERIODS * self.period;
            let counts = is_costly || is_steady && periods <= WINDOW_PERIODS;
            (counts && self.age(stretch) >= self.period).then_some(stretch)
        })
    }

    /// The slices that its harm is told by.
    fn stretch(&self) -> &[Slice] {
        self.lasting_stretch().unwrap_or_else(|| self.since_first_harm_in(WINDOW_PERIODS))
    }

    fn since_first_harm_in(&self, periods: f64) -> &[Slice] {
        let (mut start, mut later) = (self.slices.len(), 0.0);
        for (at, slice) in self.slices.iter().enumerate().rev() {
            // Two always count, for samples that are further apart than the window.
            if later >= periods * self.period && at + 2 < self.slices.len() {
                break;
            }
            if slice.present > 0.0 {
                start = at;
            }
            later += slice.span;
        }
        &self.slices[start..]
    }

    /// At the rate that it has had so far, it is at least half way to a breach.
    pub(super) fn may_last(&self) -> bool {
        let total = sum(self.stretch());
        total.span > 0.0 && self.weight(total) >= total.span / 2.0
    }

    /// It has done next to no harm for so long.
    pub(super) fn has_been_over_for(&self, seconds: f64) -> bool {
        self.weight(self.last(seconds)) < seconds / 2.0
    }

    pub(super) fn comes_and_goes(&self) -> bool {
        let harm = self.so_far().harm;
        harm.present_seconds < STEADY * harm.over_seconds
    }

    pub(super) fn longest_lull(&self) -> f64 {
        let lulls = self.stretch().split(|slice| slice.present > 0.0);
        lulls.map(|lull| sum(lull).span).fold(0.0, f64::max)
    }

    pub(super) fn span(&self) -> f64 {
        sum(self.stretch()).span
    }

    pub(super) fn so_far(&self) -> HarmSoFar {
        let Slice { span, present, lost } = sum(self.stretch());
        let harm = Harm {
            cause: self.cause,
            subject: self.subject.clone(),
            over_seconds: (span - self.quiet).max(present),
            present_seconds: present,
            lost_seconds: self.is_measured.then_some(lost),
        };
        HarmSoFar { harm, quiet_seconds: self.quiet }
    }

    /// For how long a fault that is just bad enough to breach would have to go on to do this harm.
    fn weight(&self, slice: Slice) -> f64 {
        if self.is_measured {
            slice.lost / (PART_OF_THRESHOLD * self.threshold)
        } else {
            slice.present / UNMEASURED_PRESENCE
        }
    }

    /// Its edges are left out, and made up for as if it were steady.
    fn age(&self, stretch: &[Slice]) -> f64 {
        let total = sum(stretch);
        let time_until = |share: f64| {
            let mut so_far = Slice::default();
            for &slice in stretch {
                so_far = so_far + slice;
                if self.weight(so_far) >= share * self.weight(total) {
                    break;
                }
            }
            so_far.span
        };
        let middle = time_until(1.0 - EDGE) - time_until(EDGE);
        (middle / (1.0 - 2.0 * EDGE)).min(total.span)
    }

    fn last(&self, span: f64) -> Slice {
        let mut sum = Slice::default();
        for &slice in self.slices.iter().rev() {
            if sum.span + slice.span > span {
                return sum + slice.scaled((span - sum.span) / slice.span);
            }
            sum = sum + slice;
        }
        sum
    }
}

fn sum(slices: &[Slice]) -> Slice {
    slices.iter().copied().sum()
}
