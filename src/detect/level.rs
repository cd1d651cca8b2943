//! What something usually costs. It follows an improvement soon, and a decline slowly and not far.

use serde::{Deserialize, Serialize};

/// Until this many values are in, they all weigh the same.
const SETTLED: u32 = 12;
/// How far a slow decline can pull the baseline above the best level that was ever usual.
const MOST_DRIFT: f64 = 1.5;
const DECLINING: f64 = 1.2;

/// Kept as natural logarithms, since costs vary by factors.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Level {
    typical: f64,
    best: f64,
    /// Mean absolute deviation from `typical`.
    spread: f64,
}

impl Level {
    pub(super) fn new(value: f64) -> Self {
        Self { typical: value.ln(), best: f64::MAX, spread: 0.0 }
    }

    /// `seen` counts this value too.
    pub(super) fn learn(&mut self, value: f64, seen: u32) {
        // One wild value must not spoil a level for good.
        let gap = (value.ln() - self.typical).min(10_f64.ln());
        let memory = if gap < 0.0 { SETTLED } else { 5 * SETTLED };
        self.typical += gap / f64::from(seen.min(memory));
        // A decline is no scatter, and must not widen the limit that is there to catch it.
        if self.typical <= self.best + DECLINING.ln() {
            self.spread += (gap.abs() - self.spread) / f64::from(seen.min(5 * SETTLED));
        }
        if seen >= SETTLED {
            self.best = self.best.min(self.typical);
        }
    }

    pub(super) fn baseline(&self) -> f64 {
        self.typical.min(self.best + MOST_DRIFT.ln()).exp()
    }

    /// `factor` times the baseline, or more where the cost has always varied widely.
    pub(super) fn limit(&self, factor: f64) -> f64 {
        self.baseline() * factor.max((4.0 * self.spread).exp())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(values: impl IntoIterator<Item = f64>) -> Level {
        let mut level = Level::new(1.0);
        let values = std::iter::repeat_n(1.0, 100).chain(values);
        values.zip(2..).for_each(|(value, seen)| level.learn(value, seen));
        level
    }

    #[test]
    fn a_slow_decline_moves_the_baseline_by_half_at_most() {
        let level = after((0..100_000).map(|step| 1.0 + f64::from(step) / 10_000.0));
        assert!((level.baseline() - 1.5).abs() < 1e-9, "{level:?}");
    }

    #[test]
    fn an_improvement_is_learnt_within_a_few_dozen_values() {
        assert!(after([0.2; 36]).baseline() < 0.22);
    }

    #[test]
    fn a_cost_that_always_varied_gets_a_wider_limit() {
        assert!((after([]).limit(3.0) - 3.0).abs() < 1e-9);
        assert!(after([0.4, 2.5].repeat(100)).limit(3.0) > 10.0);
    }
}
