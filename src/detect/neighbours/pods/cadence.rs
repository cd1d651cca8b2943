//! When pods' files are read, and which. They would be most of an agent's cost. So on a calm node
//! none is, and on one that works only each pod's pressure, until some pod may be a victim.

use std::time::Duration;

use super::victims::stall_limit;
use crate::{
    detect::{
        counters::Counters,
        neighbours::cpu::CpuTime,
        pace::Pace,
        stall::{ByResource, StallTime},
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
/// A resource that has held up no pod for this long is left out of the readings.
const FORGOTTEN: Duration = Duration::from_mins(5);
/// The longest wait for the second of two readings that give the first rates.
const SECOND_READING: Duration = Duration::from_secs(2);
/// In usual waits. A missing controller is looked for again this often.
const LOOK_AGAIN: u32 = 60;

#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(super) struct Cadence {
    pub interest: Interest,
    /// Even a calm node is read now and then.
    pub looks_again: bool,
    last_read: Option<Moment>,
    pods: usize,
    /// For so many more readings, what every pod uses is wanted.
    full_readings: u8,
    last_was_full: bool,
    last_full: Moment,
    last_stalled: ByResource<Option<Moment>>,
    pressure: Spell,
    full_cpu: Spell,
    /// Some pod may have been held up since the last reading.
    has_stalled: bool,
    /// The last reading serves only to compare the next with.
    awaits_rates: bool,
    calm_ended: Option<Moment>,
}

/// A sign of contention, which is worth a closer look while it is new.
#[derive(Debug, Default)]
struct Spell {
    last_noted: Option<Moment>,
    last_seen: Option<Moment>,
    /// In all, since the last lull.
    lasted: Duration,
}

impl Spell {
    fn note(&mut self, now: Moment, is_there: bool) {
        let then = self.last_noted.replace(now).unwrap_or(now);
        if is_there {
            let goes_on = self.last_seen.replace(now).is_some_and(|last| then.since(last) < LULL);
            self.lasted = if goes_on { self.lasted + now.since(then) } else { Duration::ZERO };
        }
    }

    fn has_just_begun(&self) -> bool {
        self.last_seen.is_some() && self.last_seen == self.last_noted && self.lasted.is_zero()
    }

    fn is_new(&self, now: Moment) -> bool {
        let latest = self.last_seen.filter(|last| Some(*last) == self.last_noted);
        latest.is_some_and(|last| self.lasted + now.since(last) < NEW_PRESSURE)
    }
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
    pub(super) fn note_load(&mut self, now: Moment, pressure: Option<f64>, has_a_full_cpu: bool) {
        self.pressure.note(now, pressure.is_some_and(|ratio| ratio >= PRESSURE));
        self.full_cpu.note(now, has_a_full_cpu);
    }

    /// `stalls` says which resources may have held up a pod in this sample.
    pub(super) fn note_stalls(&mut self, now: Moment, stalls: ByResource<bool>) {
        // Until the pods have been found, their parent is unknown.
        if self.last_read.is_none() {
            return self.want_all_usage();
        }
        let is_overdue = now.since(self.last_full) >= LOOK_AGAIN * USUAL.wait(self.pods);
        let mut is_news = self.looks_again && is_overdue;
        for (last, _) in self.last_stalled.iter_mut().zip(stalls).filter(|(_, stalls)| *stalls) {
            is_news |= last.replace(now).is_none_or(|then| now.since(then) >= FORGOTTEN);
            self.has_stalled = true;
        }
        if is_news {
            self.has_stalled = true;
            self.want_all_usage();
        }
    }

    /// A reading that a full CPU has prompted speaks for the sample in which that was seen.
    pub(super) fn prompted_at(&self, now: Moment) -> Moment {
        self.full_cpu.last_seen.filter(|_| self.full_cpu.has_just_begun()).unwrap_or(now)
    }

    pub(super) fn want_all_usage(&mut self) {
        self.full_readings = 2;
    }

    pub(super) fn wants_all_usage(&self) -> bool {
        self.full_readings > 0
    }

    pub(super) fn pressure_to_read(&self, now: Moment) -> ByResource<bool> {
        self.last_stalled.map(|last| last.is_some_and(|then| now.since(then) < FORGOTTEN))
    }

    /// A reading now would be the first after a long calm.
    pub(super) fn is_waking(&self, now: Moment) -> bool {
        let is_long_ago = |last| now.since(last) > 2 * USUAL.wait(self.pods);
        self.interest == Interest::None && self.last_read.is_some_and(is_long_ago)
    }

    pub(super) fn note_read(&mut self, now: Moment, pods: usize) {
        let is_full = self.wants_all_usage();
        self.awaits_rates = self.is_waking(now) || is_full && !self.last_was_full;
        if self.is_waking(now) {
            self.calm_ended = Some(now);
        }
        if is_full {
            self.last_full = now;
            self.full_readings -= 1;
        }
        (self.has_stalled, self.last_was_full) = (false, is_full);
        (self.last_read, self.pods) = (Some(now), pods);
    }

    /// A suspicion becomes a finding at the first reading from `confirmation` on.
    pub(super) fn is_due(&self, now: Moment, confirmation: Option<Moment>) -> bool {
        let Some(last_read) = self.last_read else { return true };
        if self.interest == Interest::None && !self.has_stalled && !self.awaits_rates {
            return false;
        }
        if self.wants_all_usage() && !self.last_was_full
            || self.full_cpu.has_just_begun()
            || self.awaits_rates && now.since(last_read) + JITTER >= SECOND_READING
            || confirmation.is_some_and(|due| now + JITTER >= due)
        {
            return true;
        }
        let is_newly_pressed = self.pressure.is_new(now) || self.full_cpu.is_new(now);
        // The machine's own figures take a window to show what a pod waits for.
        let came_too_soon = self.calm_ended.is_some_and(|ended| last_read.since(ended) < WINDOW);
        let pace = match self.interest {
            Interest::Offender => NAMED,
            Interest::Suspect => EAGER,
            _ if self.awaits_rates => EAGER,
            Interest::Watchful if came_too_soon => EAGER,
            _ if is_newly_pressed => EAGER,
            Interest::None | Interest::Watchful => USUAL,
        };
        now.since(last_read) + JITTER >= pace.wait(self.pods)
    }
}

/// For each resource. It is true also where that cannot be told.
pub(super) fn may_hold_up_a_pod(before: &Counters, after: &Counters) -> ByResource<bool> {
    let span = after.at.since(before.at);
    let Some(ticks) = before.cpu.as_ref().zip(after.cpu.as_ref()) else { return [true; 3] };
    let working_cpus = CpuTime::demand_between(ticks.0.all, ticks.1.all) / span.as_secs_f64();
    std::array::from_fn(|at| {
        let resource = Resource::WITH_PRESSURE[at];
        let [earlier, later] = [before, after].map(|it| it.pressure_of_pods[at]);
        // The parent has only just been found.
        if earlier.is_none() && later.is_some() {
            return false;
        }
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
