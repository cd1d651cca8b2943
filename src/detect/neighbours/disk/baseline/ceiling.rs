//! How low a cap on a disk could be, by what the disk has delivered.
//!
//! Providers cap requests and bytes a second, sometimes for each direction, and let bursts through.

use serde::{Deserialize, Serialize};

use super::cost::rounded;
use crate::detect::neighbours::disk::rates::IoWork;

/// A cap may lie this far below what the disk delivered at its best.
const OF_THE_BEST: f64 = 0.7;
/// A deep queue empties a burst allowance at full speed, so there it takes a long mean.
const ANY_LOAD_SECONDS: f64 = 60.0;
/// A cap is hardly below a load that the disk kept up with, and had room.
const OF_EASY_LOAD: f64 = 0.97;
const EASY_LOAD_SECONDS: f64 = 20.0;

/// Requests, and bytes. Each for both directions, for reads and for writes.
type Amounts = [[f64; 3]; 2];

/// Amounts are for each second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Ceiling {
    /// Whatever caps there are lie at least this high.
    at_least: Amounts,
    #[serde(skip)]
    any_load: Amounts,
    #[serde(skip)]
    easy_load: Amounts,
}

impl Ceiling {
    /// `recent` is the last few seconds, which end with `latest`.
    pub(crate) fn note_delivery(&mut self, latest: &IoWork, recent: Option<&IoWork>) {
        follow(&mut self.any_load, latest, ANY_LOAD_SECONDS);
        self.raise_to(self.any_load, OF_THE_BEST);
        if let Some(recent) = recent.filter(|recent| !recent.is_deep()) {
            self.raise_to(amounts(recent), OF_THE_BEST / recent.span);
        }
    }

    /// For work that was surely normal.
    pub(crate) fn learn(&mut self, work: &IoWork) {
        if !work.is_deep() {
            follow(&mut self.easy_load, work, EASY_LOAD_SECONDS);
            self.raise_to(self.easy_load, OF_EASY_LOAD);
        }
    }

    fn raise_to(&mut self, amounts: Amounts, factor: f64) {
        for (cap, amount) in self.at_least.as_flattened_mut().iter_mut().zip(amounts.as_flattened())
        {
            *cap = cap.max(amount * factor);
        }
    }

    /// While the disk was busy, it delivered as much as some cap might allow.
    pub(crate) fn may_cap(&self, work: &IoWork) -> bool {
        amounts(work).into_iter().zip(self.at_least).any(|(amounts, caps)| {
            let carries_the_load = |amount: f64| amount > 0.0 && amount >= amounts[0] / 2.0;
            let is_capped = |(amount, cap)| carries_the_load(amount) && amount / work.busy() >= cap;
            amounts.into_iter().zip(caps).any(is_capped)
        })
    }

    pub(crate) fn rounded(&self) -> Self {
        Self { at_least: self.at_least.map(|amounts| amounts.map(rounded)), ..Self::default() }
    }
}

/// Moves a mean of about so many `seconds` towards `work`.
fn follow(means: &mut Amounts, work: &IoWork, seconds: f64) {
    for (mean, amount) in means.as_flattened_mut().iter_mut().zip(amounts(work).as_flattened()) {
        *mean += (amount - *mean * work.span) / seconds.max(work.span);
    }
}

fn amounts(work: &IoWork) -> Amounts {
    [
        [work.requests(), work.reads, work.writes],
        [work.read_bytes + work.write_bytes, work.read_bytes, work.write_bytes],
    ]
}
