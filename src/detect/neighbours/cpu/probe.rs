//! Steal that is not reported still makes timers late.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{counters::Lateness, steal::SUBJECT};
use crate::{
    detect::{
        level::Level,
        window::{JITTER, WINDOW, Window},
    },
    model::{Cause, Finding, Moment, text::millis},
};

const LATE_FACTOR: f64 = 3.0;
/// Waking from a deep sleep state can account for less.
const LEAST_RISE_SECONDS: f64 = 0.5e-3;
/// A longer one is a pause of the whole machine, which must not outweigh all the others.
pub(crate) const LATEST_COUNTED: Duration = Duration::from_millis(20);
/// A host that withholds a fifth of the time makes as many wake-ups that late. With some margin,
/// this is the rise that the probe must notice.
const TELLING_RISE_SECONDS: f64 = LATEST_COUNTED.as_secs_f64() / 5.0 * 0.6;
/// Most wake-ups are on time even on a crowded host, so a mean needs many.
const ENOUGH_WAKEUPS: f64 = 40.0;
/// Once late, the mean must fall this far below the limit to count as well again.
const RECOVERY: f64 = 2.0 / 3.0;
const TRUSTED_AFTER: u32 = 3;

#[derive(Debug, Default)]
pub(super) struct Probe {
    recent: Window<Lateness, 20>,
    pub usual: Option<UsualLateness>,
    gathering: Option<(Moment, Lateness)>,
    /// Learnt only once the next stretch has passed calmly: it may hold the start of a fault.
    on_hold: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct UsualLateness {
    windows: u32,
    lateness: Level,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Timing {
    /// Without its worst sample, so that one pause of the machine is no finding.
    pub lateness: f64,
    /// Of the last few seconds, with nothing left out. It rises sooner.
    latest: f64,
    pub baseline: f64,
    pub limit: f64,
}

impl Probe {
    /// `None` until there is a baseline.
    pub(super) fn observe(&mut self, now: Moment, interval: Option<Lateness>) -> Option<Timing> {
        self.recent.advance(now, interval.filter(|interval| interval.wakeups > 0.0));
        let usual = self.usual.filter(|usual| usual.windows >= TRUSTED_AFTER)?.lateness;

        let (mut sum, mut latest, mut worst) =
            (Lateness::default(), Lateness::default(), None::<Lateness>);
        let can_spare = |worst: &Lateness, sum: Lateness| worst.wakeups <= sum.wakeups / 3.0;
        for (age, &part) in self.recent.newest_first(now) {
            let is_latest = age + JITTER < WINDOW;
            let can_spare_one = worst.is_some_and(|worst| can_spare(&worst, sum));
            if !is_latest && sum.wakeups >= ENOUGH_WAKEUPS && can_spare_one {
                break;
            }
            sum = sum + part;
            latest = if is_latest { sum } else { latest };
            worst = worst.filter(|worst| worst.mean() >= part.mean()).or(Some(part));
        }
        let rest = sum - worst.filter(|worst| can_spare(worst, sum))?;
        let factor = LATE_FACTOR.min(1.0 + TELLING_RISE_SECONDS / usual.baseline());
        (latest.wakeups > 0.0).then(|| Timing {
            lateness: rest.mean(),
            latest: latest.mean(),
            baseline: usual.baseline(),
            limit: usual.limit(factor).max(usual.baseline() + LEAST_RISE_SECONDS),
        })
    }

    /// `None` throws away what has not been learnt yet.
    pub(super) fn learn(&mut self, now: Moment, calm_interval: Option<Lateness>) {
        const FINEST: f64 = 1e-6;
        const LONGEST: Duration = Duration::from_mins(1);
        let Some(interval) = calm_interval else {
            (self.gathering, self.on_hold) = (None, None);
            return;
        };
        let (since, sum) = self.gathering.take().unwrap_or((now, Lateness::default()));
        let sum = sum + interval;
        let enough =
            sum.wakeups >= ENOUGH_WAKEUPS || sum.wakeups > 0.0 && now.since(since) >= LONGEST;
        if !enough || now.since(since) + JITTER < WINDOW {
            self.gathering = Some((since, sum));
        } else if let Some(mean) = self.on_hold.replace(sum.mean().max(FINEST)) {
            let usual =
                self.usual.get_or_insert(UsualLateness { windows: 0, lateness: Level::new(mean) });
            usual.windows = usual.windows.saturating_add(1);
            usual.lateness.learn(mean, usual.windows);
        }
    }
}

impl Timing {
    /// False where timers are so late, or so unsteady, that a fifth of the time could go unnoticed.
    pub(super) fn is_keen(&self) -> bool {
        self.limit - self.baseline < (LATEST_COUNTED.as_secs_f64() - self.baseline) / 5.0
    }

    /// Reason enough not to blame a disk or a pod, though not yet the host.
    pub(super) fn is_rising(&self) -> bool {
        self.latest > self.limit
    }

    pub(super) fn suspicion(&self, already_suspect: bool) -> Option<Finding> {
        let severity = self.lateness / self.limit;
        let recovered = (RECOVERY * self.limit).max(f64::midpoint(self.baseline, self.limit));
        (self.lateness > if already_suspect { recovered } else { self.limit }).then(|| {
            let message = format!(
                "Timers fire {} late where {} is usual, apart from any wait inside the node: the \
                 hypervisor withholds CPU without reporting it.",
                millis(self.lateness),
                millis(self.baseline),
            );
            Finding::new(Cause::CpuSteal, SUBJECT, severity.max(1.0), message)
                .figure("wake_lateness_seconds", self.lateness)
                .figure("baseline_wake_lateness_seconds", self.baseline)
        })
    }
}
