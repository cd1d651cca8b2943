//! Tells a disk that is slow from one that the node's own load has pushed to its limit.
//!
//! Providers cap requests and bytes a second, sometimes for each direction. A cap cannot lie far
//! below what the disk has delivered, nor explain a queue under the load that it usually has.

use serde::{Deserialize, Serialize};

use super::cost::rounded;
use crate::detect::rates::IoWork;

/// A cap lets a short burst through, so it may lie this far below what a few seconds delivered.
const OF_A_BURST: f64 = 0.7;
/// The same for what the disk kept up with, and had room.
const OF_STEADY_LOAD: f64 = 0.9;
const STEADY_SECONDS: f64 = 20.0;
const MORE_THAN_USUAL: f64 = 1.1;
const USUAL_SECONDS: f64 = 1800.0;

/// Requests, and bytes. Each for both directions, for reads and for writes.
type Amounts = [[f64; 3]; 2];

/// Amounts are for each second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Ceiling {
    /// Whatever caps there are lie at least this high.
    at_least: Amounts,
    /// Requests and bytes, while the disk had room.
    usual: [f64; 2],
    usual_seconds: f64,
    /// The same over the last half minute or so.
    #[serde(skip)]
    steady: Amounts,
}

impl Ceiling {
    pub(super) fn note_delivery(&mut self, window: &IoWork) {
        self.raise_to(amounts(window), OF_A_BURST / window.span);
    }

    /// For work that the disk had room for.
    pub(super) fn learn_usual(&mut self, work: &IoWork) {
        let amounts = amounts(work);
        self.usual_seconds = (self.usual_seconds + work.span).min(USUAL_SECONDS.max(work.span));
        for (usual, [amount, ..]) in self.usual.iter_mut().zip(amounts) {
            *usual += (amount - *usual * work.span) / self.usual_seconds;
        }
        for (steady, amount) in
            self.steady.as_flattened_mut().iter_mut().zip(amounts.as_flattened())
        {
            *steady += (amount - *steady * work.span) / STEADY_SECONDS.max(work.span);
        }
        self.raise_to(self.steady, OF_STEADY_LOAD);
    }

    fn raise_to(&mut self, amounts: Amounts, factor: f64) {
        for (cap, amount) in self.at_least.as_flattened_mut().iter_mut().zip(amounts.as_flattened())
        {
            *cap = cap.max(amount * factor);
        }
    }

    pub(super) fn usual_iops(&self) -> f64 {
        self.usual[0]
    }

    /// While the disk was busy, it delivered as much as some cap might allow.
    pub(super) fn may_cap(&self, work: &IoWork) -> bool {
        amounts(work).into_iter().zip(self.at_least).any(|(amounts, caps)| {
            let carries_the_load = |amount: f64| amount > 0.0 && amount >= amounts[0] / 2.0;
            let is_capped = |(amount, cap)| carries_the_load(amount) && amount / work.busy() >= cap;
            amounts.into_iter().zip(caps).any(is_capped)
        })
    }

    pub(super) fn is_more_than_usual(&self, work: &IoWork) -> bool {
        // A count of requests that come at random varies by its square root.
        let by_chance = 1.0 + 3.0 / (self.usual_iops() * work.span).max(1.0).sqrt();
        let factor = MORE_THAN_USUAL.max(by_chance);
        let mut totals = amounts(work).into_iter().zip(self.usual);
        totals.any(|([amount, ..], usual)| amount / work.span > factor * usual)
    }

    pub(super) fn rounded(&self) -> Self {
        Self {
            at_least: self.at_least.map(|amounts| amounts.map(rounded)),
            usual: self.usual.map(rounded),
            usual_seconds: self.usual_seconds.round(),
            steady: Amounts::default(),
        }
    }

    pub(super) fn makes_sense(&self) -> bool {
        let figures = self.at_least.as_flattened().iter().chain(&self.usual);
        figures.chain([&self.usual_seconds]).all(|figure| *figure >= 0.0)
    }
}

fn amounts(work: &IoWork) -> Amounts {
    [
        [work.requests(), work.reads, work.writes],
        [work.read_bytes + work.write_bytes, work.read_bytes, work.write_bytes],
    ]
}
