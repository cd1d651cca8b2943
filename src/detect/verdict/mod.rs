//! Findings become a verdict.
//!
//! ```text
//! unknown ─► ok ─► breached ─► probation ─► ok
//!                     ▲────────────┤ relapse
//!                     └─────── unverified ─► ok
//! ```
//!
//! Time is only ever added up from samples, so a restart can lengthen a hold but never shorten it.

mod duty;

use std::{cmp::Ordering, collections::BTreeMap, time::Duration};

use duty::Duty;

use super::{
    detector::Assessment,
    memory::{Memory, Released},
};
use crate::{
    config::VerdictSettings,
    model::{Cause, Episode, Finding, Moment, State, Verdict},
};

/// The share of `breachAfter` for which a cause must have been found.
const MOST: f64 = 0.8;
/// No configuration gives a longer one, so an annotation that does is damaged.
const LONGEST_HOLD: Duration = Duration::from_hours(24);

#[derive(Debug)]
pub(crate) struct Judge {
    settings: VerdictSettings,
    next_id: u64,
    last_sample: Option<Moment>,
    last_gap: Duration,
    duties: BTreeMap<Cause, Duty>,
    open: Option<(Episode, Phase)>,
    /// With how much longer it is remembered.
    released: Option<(Released, Duration)>,
    measuring: bool,
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Breached {
        quiet: Duration,
    },
    /// `healthy` is the latest evidence from the second half of the hold.
    Probation {
        served: Duration,
        healthy: Option<bool>,
    },
    /// The hold ended in silence, which is also what a drained bad node sounds like.
    Unverified {
        served: Duration,
    },
}

const BREACHED: Phase = Phase::Breached { quiet: Duration::ZERO };
const PROBATION: Phase = Phase::Probation { served: Duration::ZERO, healthy: None };
const UNVERIFIED: Phase = Phase::Unverified { served: Duration::ZERO };

impl Judge {
    /// Episodes are numbered from `seed`, which must differ between runs on one Node.
    pub(crate) fn new(settings: VerdictSettings, seed: u64) -> Self {
        Self {
            settings,
            next_id: seed,
            last_sample: None,
            last_gap: Duration::ZERO,
            duties: BTreeMap::new(),
            open: None,
            released: None,
            measuring: false,
        }
    }

    pub(crate) fn episode(&self) -> Option<&Episode> {
        self.open.as_ref().map(|(episode, _)| episode)
    }

    pub(crate) fn released(&self) -> Option<Released> {
        self.released.map(|(released, _)| released)
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let state = match self.open {
            Some((_, Phase::Breached { .. })) => State::Breached,
            Some((_, Phase::Probation { .. })) => State::Probation,
            None if self.measuring => State::Ok,
            None | Some((_, Phase::Unverified { .. })) => State::Unknown,
        };
        Verdict { state, episode: self.episode().cloned() }
    }

    /// An idle node hides steal, so before its release it has to ask for some CPU.
    pub(crate) fn needs_a_burst(&self) -> bool {
        matches!(&self.open, Some((episode, Phase::Probation { served, healthy: None }))
            if episode.cause == Cause::CpuSteal && 2.0 * served.as_secs_f64() >= episode.hold_seconds)
    }

    /// Ends the episode as if it had never been.
    pub(crate) fn dismiss(&mut self) {
        if let Some((episode, _)) = self.open.take() {
            self.duties.remove(&episode.cause);
        }
    }

    /// Takes up where an earlier agent left off. A hold starts again.
    pub(crate) fn adopt(&mut self, memory: &Memory) {
        if let Some(stored) = &memory.episode {
            let phase = match (&self.open, memory.state) {
                (Some((_, Phase::Breached { .. })), _) | (_, State::Breached) => BREACHED,
                (_, State::Probation) => PROBATION,
                (_, State::Unknown | State::Ok) => UNVERIFIED,
            };
            let configured = self.hold(stored.relapses).as_secs_f64();
            let hold_seconds = stored.hold_seconds.clamp(configured, LONGEST_HOLD.as_secs_f64());
            self.open = Some((Episode { hold_seconds, ..stored.clone() }, phase));
        } else if self.open.is_none() {
            self.released = memory.released.map(|released| (released, self.settings.max_hold));
        }
    }

    pub(crate) fn observe(&mut self, now: Moment, seen: &Assessment) {
        let previous = self.last_sample.replace(now).unwrap_or(now);
        for finding in seen.findings.iter().filter(|finding| finding.cause.breaches()) {
            self.duties.entry(finding.cause).or_default().add(previous, now);
        }
        self.duties.retain(|_, duty| duty.keep_last(self.settings.breach_after, now));

        // A hold is served by samples, so a pause of the whole process must not count.
        let gap = now.since(previous);
        let longest = 2 * std::mem::replace(&mut self.last_gap, gap).max(Duration::from_secs(1));
        let elapsed = if seen.warming_up { Duration::ZERO } else { gap.min(longest) };
        self.released = (self.released)
            .and_then(|(released, left)| Some((released, left.checked_sub(elapsed)?)));
        // Other signals cannot vouch for a node that has lost the one which accused it.
        let accuser =
            self.episode().map(|open| open.cause).or(self.released().map(|past| past.cause));
        self.measuring = seen.usable
            && !seen.warming_up
            && !accuser.is_some_and(|cause| seen.is_blind_to(cause));
        if let Some((episode, phase)) = self.open.take() {
            self.open = self.advance(episode, phase, seen, elapsed);
        }
        if self.open.is_none() {
            self.open = self.lasting(seen, |_| true).map(|found| (self.begin(found), BREACHED));
        }
    }

    /// The worst finding whose cause has been there for most of `breachAfter`.
    fn lasting<'a>(
        &self,
        seen: &'a Assessment,
        counts: impl Fn(Cause) -> bool,
    ) -> Option<&'a Finding> {
        let needed = self.settings.breach_after.mul_f64(MOST);
        let lasted = |cause| self.duties.get(&cause).is_some_and(|duty| duty.total() >= needed);
        (seen.findings.iter())
            .filter(|finding| counts(finding.cause) && lasted(finding.cause))
            .min_by(|a, b| a.cause.cmp(&b.cause).then(b.severity.total_cmp(&a.severity)))
    }

    fn begin(&mut self, finding: &Finding) -> Episode {
        self.next_id = self.next_id.wrapping_add(1);
        let earlier = self.released.take().filter(|(earlier, _)| earlier.cause == finding.cause);
        let relapses = earlier.map_or(0, |(earlier, _)| earlier.relapses.saturating_add(1));
        self.episode_of(finding, format!("{:016x}", self.next_id), relapses)
    }

    fn episode_of(&self, finding: &Finding, id: String, relapses: u32) -> Episode {
        Episode {
            id,
            cause: finding.cause,
            subject: finding.subject.clone(),
            evidence: finding.message.clone(),
            relapses,
            hold_seconds: self.hold(relapses).as_secs_f64(),
        }
    }

    fn hold(&self, relapses: u32) -> Duration {
        let VerdictSettings { hold, max_hold, .. } = self.settings;
        hold.saturating_mul(2_u32.saturating_pow(relapses)).min(max_hold.max(hold))
    }

    /// `None` releases the node.
    fn advance(
        &mut self,
        episode: Episode,
        phase: Phase,
        seen: &Assessment,
        elapsed: Duration,
    ) -> Option<(Episode, Phase)> {
        if let Some(renewed) = self.renewal(&episode, phase, seen, elapsed) {
            return Some((renewed, BREACHED));
        }
        let next = self.next_phase(&episode, phase, seen, elapsed);
        match (phase, next) {
            // A relapse has to last as long as a first breach.
            (Phase::Breached { .. }, Some(Phase::Probation { .. })) => {
                self.duties.remove(&episode.cause);
            }
            (_, None) if episode.cause.is_host() => {
                let released = Released { cause: episode.cause, relapses: episode.relapses };
                self.released = Some((released, self.settings.max_hold));
            }
            _ => {}
        }
        next.map(|phase| (episode, phase))
    }

    /// The episode with new evidence: on a relapse, or when another cause or subject takes over.
    fn renewal(
        &self,
        episode: &Episode,
        phase: Phase,
        seen: &Assessment,
        elapsed: Duration,
    ) -> Option<Episode> {
        let finding = self.lasting(seen, |cause| bears_on(episode, cause))?;
        let in_breach = matches!(phase, Phase::Breached { .. });
        let takes_over = match finding.cause.cmp(&episode.cause) {
            Ordering::Less => true,
            // Offenders and disks can take turns. Following each turn would rewrite the Node.
            Ordering::Equal => !persists(episode, seen) && self.is_over(phase, elapsed),
            Ordering::Greater => !persists(episode, seen),
        };
        // Another offender is no sign that the node itself is bad.
        let is_same = finding.cause == episode.cause
            && (episode.cause.is_host() || finding.subject == episode.subject);
        let relapses = episode.relapses.saturating_add(u32::from(!in_breach && is_same));
        (!in_breach || takes_over).then(|| self.episode_of(finding, episode.id.clone(), relapses))
    }

    fn next_phase(
        &self,
        episode: &Episode,
        phase: Phase,
        seen: &Assessment,
        elapsed: Duration,
    ) -> Option<Phase> {
        let hold = Duration::from_secs_f64(episode.hold_seconds);
        let calm = !seen.findings.iter().any(|finding| bears_on(episode, finding.cause));
        let serve = |served: Duration| served + if calm { elapsed } else { Duration::ZERO };
        let evidence = if persists(episode, seen) { Some(false) } else { seen.healthy };
        match phase {
            Phase::Breached { .. } if persists(episode, seen) => Some(BREACHED),
            Phase::Breached { .. } if self.is_over(phase, elapsed) => Some(PROBATION),
            Phase::Breached { quiet } => Some(Phase::Breached { quiet: quiet + elapsed }),
            Phase::Probation { served, healthy } => {
                let served = serve(served);
                match evidence.or(healthy).filter(|_| served >= hold / 2) {
                    healthy if served < hold || !calm => Some(Phase::Probation { served, healthy }),
                    Some(true) if self.measuring => None,
                    Some(false) => Some(PROBATION),
                    _ => Some(UNVERIFIED),
                }
            }
            Phase::Unverified { served } => {
                let served = serve(served);
                let is_done = served >= hold || evidence == Some(true) && self.measuring;
                (!calm || !is_done).then_some(Phase::Unverified { served })
            }
        }
    }

    /// The finding has been gone for so long that it no longer fills most of `breachAfter`.
    fn is_over(&self, phase: Phase, elapsed: Duration) -> bool {
        let enough = self.settings.breach_after.mul_f64(1.0 - MOST);
        matches!(phase, Phase::Breached { quiet } if quiet + elapsed >= enough)
    }
}

/// A pod's fault must not cut short the probation of a bad host.
fn bears_on(episode: &Episode, cause: Cause) -> bool {
    cause.breaches() && (cause.is_host() || !episode.cause.is_host())
}

fn persists(episode: &Episode, seen: &Assessment) -> bool {
    seen.findings.iter().any(|finding| finding.identity() == (episode.cause, &episode.subject))
}

#[cfg(test)]
mod tests;
