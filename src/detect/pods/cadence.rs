//! How often pods' files are read. They are most of an agent's cost.

use std::time::Duration;

use crate::{detect::window::JITTER, model::Moment};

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

#[derive(Debug, Default)]
pub(super) struct Cadence {
    last_read: Option<Moment>,
    pods: usize,
    interest: Interest,
    last_noted: Option<Moment>,
    last_pressed: Option<Moment>,
    /// In all, since the last lull.
    pressed_for: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Interest {
    #[default]
    None,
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

    pub(super) fn note_read(&mut self, now: Moment, pods: usize, interest: Interest) {
        (self.last_read, self.pods, self.interest) = (Some(now), pods, interest);
    }

    pub(super) fn is_due(&self, now: Moment) -> bool {
        let pressed = self.last_pressed.filter(|last| Some(*last) == self.last_noted);
        let pressed_for = pressed.map(|last| self.pressed_for + now.since(last));
        let pace = if self.interest == Interest::Offender {
            NAMED
        } else if self.interest == Interest::Suspect
            || pressed_for.is_some_and(|time| time < NEW_PRESSURE)
        {
            EAGER
        } else {
            USUAL
        };
        let wait = Duration::from_secs_f64(pace.seconds * (self.pods as f64 / pace.pods).max(1.0));
        self.last_read.is_none_or(|last| now.since(last) + JITTER >= wait)
    }
}
