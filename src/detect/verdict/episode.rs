//! An episode's way from its breach to the node's release.

use std::time::Duration;

use super::fault::Fault;
use crate::{
    detect::{assessment::Assessment, saved_verdict::HarmSoFar},
    model::{Cause, Episode, Health},
};

/// For how long evidence of a node's health stands. Tests come more than twice as often.
const HEALTH_STANDS: Duration = Duration::from_secs(75);

#[derive(Debug)]
pub(super) struct OpenEpisode {
    pub episode: Episode,
    pub phase: Phase,
    /// Since the breach or the last relapse began.
    pub harm: Option<HarmSoFar>,
    /// Since the episode's own subject last did harm.
    pub subject_quiet: Duration,
    /// Since its cause last did harm, and the longest such lull that the cause came back from.
    quiet: Duration,
    pub longest_lull: Duration,
    /// By the latest evidence, and the time since that.
    pub health: Health,
    health_age: Duration,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Phase {
    /// `watched` is for how long this agent has followed it.
    Breached { watched: Duration },
    /// `health` is the latest evidence from the second half of the hold.
    Probation { served: Duration, health: Health },
    /// The hold ended in silence, which is also what a drained bad node sounds like.
    Unverified { served: Duration },
}

pub(super) const BREACHED: Phase = Phase::Breached { watched: Duration::ZERO };
pub(super) const PROBATION: Phase =
    Phase::Probation { served: Duration::ZERO, health: Health::Unknown };
pub(super) const UNVERIFIED: Phase = Phase::Unverified { served: Duration::ZERO };

/// What the judge knows beyond the latest sample.
#[derive(Clone, Copy, Debug)]
pub(super) struct Signs<'a> {
    /// The signal that accused the node is still there.
    pub measuring: bool,
    pub fault: Option<&'a Fault>,
    pub breach_after: Duration,
}

impl OpenEpisode {
    pub(super) fn new(episode: Episode, phase: Phase, harm: Option<HarmSoFar>) -> Self {
        let [subject_quiet, quiet, longest_lull, health_age] = [Duration::ZERO; 4];
        Self {
            episode,
            phase,
            harm,
            subject_quiet,
            quiet,
            longest_lull,
            health: Health::Unknown,
            health_age,
        }
    }

    /// A fault that has come back from long lulls has to stay away for longer.
    fn lull_that_ends_it(&self, breach_after: Duration) -> Duration {
        self.longest_lull.mul_f64(1.5).clamp(2 * breach_after, 6 * breach_after)
    }

    /// `None` releases the node. Only `elapsed` serves a hold.
    pub(super) fn next_phase(
        &self,
        seen: &Assessment,
        elapsed: Duration,
        signs: Signs,
    ) -> Option<Phase> {
        let episode = &self.episode;
        let hold = Duration::from_secs_f64(episode.hold_seconds);
        let calm = !seen.losses.iter().any(|loss| bears_on(episode, loss.finding.cause));
        let serve = |served: Duration| served + if calm { elapsed } else { Duration::ZERO };
        let evidence = if self.subject_harms(seen) { Health::StillBad } else { seen.health };
        match self.phase {
            Phase::Breached { watched } => {
                let watched = watched + elapsed;
                let lull = self.lull_that_ends_it(signs.breach_after);
                let is_over = watched >= 2 * signs.breach_after
                    && signs.fault.is_none_or(|fault| fault.has_been_over_for(lull.as_secs_f64()));
                Some(if is_over { PROBATION } else { Phase::Breached { watched } })
            }
            Phase::Probation { served, health } => {
                let served = serve(served);
                let health = match evidence {
                    _ if served < hold / 2 => Health::Unknown,
                    Health::Unknown => health,
                    Health::Well | Health::StillBad => evidence,
                };
                match health {
                    _ if served < hold || !calm => Some(Phase::Probation { served, health }),
                    Health::Well if signs.measuring => None,
                    Health::StillBad => Some(PROBATION),
                    _ if episode.is_emptied => Some(Phase::Probation { served, health }),
                    Health::Well | Health::Unknown => Some(UNVERIFIED),
                }
            }
            Phase::Unverified { served } => {
                let served = serve(served);
                let is_done = served >= hold || evidence == Health::Well && signs.measuring;
                (!calm || !is_done).then_some(Phase::Unverified { served })
            }
        }
    }

    pub(super) fn is_breached(&self) -> bool {
        matches!(self.phase, Phase::Breached { .. })
    }

    pub(super) fn identity(&self) -> (Cause, &str) {
        (self.episode.cause, &self.episode.subject)
    }

    fn subject_harms(&self, seen: &Assessment) -> bool {
        seen.losses.iter().any(|loss| loss.finding.identity() == self.identity())
    }

    /// A node can be too idle to show its fault. It is tested before its release, and for as long as
    /// it may be replaced.
    pub(super) fn needs_a_test(&self) -> bool {
        let Phase::Probation { served, health } = self.phase else { return false };
        let is_due =
            health == Health::Unknown && 2.0 * served.as_secs_f64() >= self.episode.hold_seconds;
        is_due || self.episode.is_emptied || self.health == Health::StillBad
    }

    pub(super) fn note_health(&mut self, gap: Duration, seen: &Assessment) {
        let harms = self.subject_harms(seen);
        let evidence = if harms && self.is_breached() { Health::StillBad } else { seen.health };
        self.health_age += gap;
        if evidence != Health::Unknown {
            (self.health, self.health_age) = (evidence, Duration::ZERO);
        }
        // A blip on probation is no proof of the fault, but it undoes that of health.
        if self.health_age >= HEALTH_STANDS || harms && self.health == Health::Well {
            self.health = Health::Unknown;
        }
    }

    pub(super) fn count_harm(&mut self, gap: Duration, seen: &Assessment, breach_after: Duration) {
        self.subject_quiet =
            if self.subject_harms(seen) { Duration::ZERO } else { self.subject_quiet + gap };
        if seen.loss_to(self.episode.cause).is_none() {
            self.quiet += gap;
        } else {
            // After a longer one, the node had really recovered.
            let lull = std::mem::take(&mut self.quiet);
            if lull <= 4 * breach_after {
                self.longest_lull = self.longest_lull.max(lull);
            }
        }
        if !self.is_breached() {
            return;
        }
        let seconds = gap.as_secs_f64();
        match (seen.loss_to(self.episode.cause), &mut self.harm) {
            (Some(loss), Some(harm)) => harm.add(seconds, loss),
            (Some(loss), None) => self.harm = Some(HarmSoFar::starting_with(seconds, loss)),
            (None, Some(harm)) => harm.quiet_seconds += seconds,
            (None, None) => {}
        }
    }
}

/// A pod's fault must not cut short the probation of a bad host.
pub(super) fn bears_on(episode: &Episode, cause: Cause) -> bool {
    cause.breaches() && (cause.is_host() || !episode.cause.is_host())
}
