//! An episode's way from its breach to the node's release.

use std::time::Duration;

use super::fault::Fault;
use crate::{
    detect::{assessment::Assessment, saved_verdict::HarmSoFar},
    model::{Cause, Episode},
};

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
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Phase {
    /// `watched` is for how long this agent has followed it.
    Breached { watched: Duration },
    /// `healthy` is the latest evidence from the second half of the hold.
    Probation { served: Duration, healthy: Option<bool> },
    /// The hold ended in silence, which is also what a drained bad node sounds like.
    Unverified { served: Duration },
}

pub(super) const BREACHED: Phase = Phase::Breached { watched: Duration::ZERO };
pub(super) const PROBATION: Phase = Phase::Probation { served: Duration::ZERO, healthy: None };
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
        let [subject_quiet, quiet, longest_lull] = [Duration::ZERO; 3];
        Self { episode, phase, harm, subject_quiet, quiet, longest_lull }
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
        let evidence = if self.subject_harms(seen) { Some(false) } else { seen.healthy };
        match self.phase {
            Phase::Breached { watched } => {
                let watched = watched + elapsed;
                let lull = self.lull_that_ends_it(signs.breach_after);
                let is_over = watched >= 2 * signs.breach_after
                    && signs.fault.is_none_or(|fault| fault.has_been_over_for(lull.as_secs_f64()));
                Some(if is_over { PROBATION } else { Phase::Breached { watched } })
            }
            Phase::Probation { served, healthy } => {
                let served = serve(served);
                match evidence.or(healthy).filter(|_| served >= hold / 2) {
                    healthy if served < hold || !calm => Some(Phase::Probation { served, healthy }),
                    Some(true) if signs.measuring => None,
                    Some(false) => Some(PROBATION),
                    _ => Some(UNVERIFIED),
                }
            }
            Phase::Unverified { served } => {
                let served = serve(served);
                let is_done = served >= hold || evidence == Some(true) && signs.measuring;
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
