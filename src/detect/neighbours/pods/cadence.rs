//! When pods' files are read. They would be most of an agent's cost, so on a calm node they are not.

use std::time::Duration;

use strum::VariantArray;

use super::victims::stall_limit;
use crate::{
    detect::{
        counters::Counters,
        neighbours::cpu::CpuTime,
        stall::StallTime,
        window::{JITTER, WINDOW},
    },
    model::{Moment, Resource},
};

const USUAL: Pace = Pace { seconds: 5.0, pods: 64.0 };
const EAGER: Pace = Pace { seconds: 1.0, pods: 64.0 };
const NAMED: Pace = Pace { seconds: 1.0, pods: 32.0 };
/// Pressure that has lasted this long with no offender is how the node lives.
const NEW_PRESSURE: Duration = Duration::from_secs(20);
/// Pressure that comes back sooner is not new. On a busy node it hovers about the threshold.
const LULL: Duration = Duration::from_mins(1);
const PRESSURE: f64 = 0.10;

/// The wait between readings. Beyond so many pods it grows, so that the cost does not.
struct Pace {
    seconds: f64,
    pods: f64,
}

impl Pace {
    fn wait(&self, pods: usize) -> Duration {
        Duration::from_secs_f64(self.seconds * (pods as f64 / self.pods).max(1.0))
    }
}

#[derive(Debug, Default)]
pub(super) struct Cadence {
    last_read: Option<Moment>,
    pods: usize,
    interest: Interest,
    last_noted: Option<Moment>,
    last_pressed: Option<Moment>,
    /// In all, since the last lull.
    pressed_for: Duration,
    /// Some pod may have been held up since the last reading.
    has_stalled: bool,
    /// The last reading ended a long calm, or was the first, so it serves only to compare the next with.
    has_woken: bool,
    calm_ended: Option<Moment>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Interest {
    /// The parent cgroup will tell when there is more to see.
    None,
    /// Some pod is held up, or the parent would not show that.
    #[default]
    Watchful,
    Suspect,
    /// Nothing is left to confirm.
    Offender,
}

impl Cadence {
    /// `pressure` is the machine's highest `some` ratio.
    pub(super) fn note_pressure(&mut self, now: Moment, pressure: Option<f64>) {
        let then = self.last_noted.replace(now).unwrap_or(now);
        if pressure.is_some_and(|ratio| ratio >= PRESSURE) {
            let goes_on =
                self.last_pressed.replace(now).is_some_and(|last| then.since(last) < LULL);
            self.pressed_for =
                if goes_on { self.pressed_for + now.since(then) } else { Duration::ZERO };
        }
    }

    pub(super) fn note_stall(&mut self) {
        self.has_stalled = true;
    }

    /// A reading now would be the first after a long calm.
    pub(super) fn is_waking(&self, now: Moment) -> bool {
        let is_long_ago = |last| now.since(last) > 2 * USUAL.wait(self.pods);
        self.interest == Interest::None && self.last_read.is_some_and(is_long_ago)
    }

    pub(super) fn note_read(&mut self, now: Moment, pods: usize, interest: Interest) {
        self.has_woken = self.last_read.is_none() || self.is_waking(now);
        if self.is_waking(now) {
            self.calm_ended = Some(now);
        }
        self.has_stalled = false;
        (self.last_read, self.pods, self.interest) = (Some(now), pods, interest);
    }

    pub(super) fn is_due(&self, now: Moment) -> bool {
        let pressed = self.last_pressed.filter(|last| Some(*last) == self.last_noted);
        let is_newly_pressed =
            pressed.is_some_and(|last| self.pressed_for + now.since(last) < NEW_PRESSURE);
        // The machine's own figures take a window to show what a pod waits for.
        let came_too_soon = (self.calm_ended.zip(self.last_read))
            .is_some_and(|(ended, last)| last.since(ended) < WINDOW);
        let pace = match self.interest {
            Interest::Offender => NAMED,
            Interest::Suspect => EAGER,
            _ if self.has_woken => EAGER,
            Interest::Watchful if came_too_soon => EAGER,
            Interest::None if !self.has_stalled => return false,
            _ if is_newly_pressed => EAGER,
            Interest::None | Interest::Watchful => USUAL,
        };
        self.last_read.is_none_or(|last| now.since(last) + JITTER >= pace.wait(self.pods))
    }
}

/// It is true also where that cannot be told.
pub(crate) fn one_may_be_held_up(before: &Counters, after: &Counters) -> bool {
    let span = after.at.since(before.at);
    let Some(ticks) = before.cpu.as_ref().zip(after.cpu.as_ref()) else { return true };
    let working_cpus = CpuTime::demand_between(ticks.0.all, ticks.1.all) / span.as_secs_f64();
    Resource::VARIANTS.iter().any(|&resource| {
        let [earlier, later] = [before, after].map(|it| it.pressure_of_pods[resource as usize]);
        let stall = earlier.zip(later).and_then(|(a, b)| StallTime::between(a, b, span));
        stall.is_none_or(|it| it.some_ratio() >= least_share(resource, working_cpus))
    })
}

/// The least that a pod at its stall limit adds to its parent's pressure. The kernel averages over
/// CPUs, weighing each by its time at work, and that of the pod's CPU may be no more than the stall.
fn least_share(resource: Resource, working_cpus: f64) -> f64 {
    let limit = stall_limit(resource);
    limit * limit / (working_cpus + limit).max(1.0)
}
