//! Findings become a verdict.
//!
//! ```text
//! unknown ─► ok ─► breached ─► probation ─► ok
//!                     ▲────────────┤ relapse
//!                     └─────── unverified ─► ok
//! ```
//!
//! Time is only ever added up from samples, so a restart can lengthen a hold but never shorten it.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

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
pub(super) struct Judge {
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
    pub(super) fn new(settings: VerdictSettings, seed: u64) -> Self {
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

    pub(super) fn episode(&self) -> Option<&Episode> {
        self.open.as_ref().map(|(episode, _)| episode)
    }

    pub(super) fn released(&self) -> Option<Released> {
        self.released.map(|(released, _)| released)
    }

    pub(super) fn verdict(&self) -> Verdict {
        let state = match self.open {
            Some((_, Phase::Breached { .. })) => State::Breached,
            Some((_, Phase::Probation { .. })) => State::Probation,
            None if self.measuring => State::Ok,
            None | Some((_, Phase::Unverified { .. })) => State::Unknown,
        };
        Verdict { state, episode: self.episode().cloned() }
    }

    /// An idle node hides steal, so before its release it has to ask for some CPU.
    pub(super) fn needs_a_burst(&self) -> bool {
        matches!(&self.open, Some((episode, Phase::Probation { served, healthy: None }))
            if episode.cause == Cause::CpuSteal && 2.0 * served.as_secs_f64() >= episode.hold_seconds)
    }

    /// Ends the episode as if it had never been.
    pub(super) fn dismiss(&mut self) {
        if let Some((episode, _)) = self.open.take() {
            self.duties.remove(&episode.cause);
        }
    }

    /// Takes up where an earlier agent left off. A hold starts again.
    pub(super) fn adopt(&mut self, memory: &Memory) {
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

    pub(super) fn observe(&mut self, now: Moment, seen: &Assessment) {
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
        // A pod's fault must not cut short the probation of a bad host.
        let counts =
            |cause: Cause| cause.breaches() && (cause.is_host() || !episode.cause.is_host());
        let found = |of: &dyn Fn(&Finding) -> bool| seen.findings.iter().any(of);
        let persists = found(&|finding| finding.identity() == (episode.cause, &episode.subject));
        let in_breach = matches!(phase, Phase::Breached { .. });

        if let Some(finding) = self.lasting(seen, counts)
            && (!in_breach || !persists || finding.cause < episode.cause)
            // Offenders and disks can take turns. Following each turn would rewrite the Node.
            && !(in_breach && finding.cause == episode.cause && !self.is_over(phase, elapsed))
        {
            let relapsed = !in_breach && finding.cause == episode.cause;
            let relapses = episode.relapses.saturating_add(u32::from(relapsed));
            return Some((self.episode_of(finding, episode.id, relapses), BREACHED));
        }

        let hold = Duration::from_secs_f64(episode.hold_seconds);
        let calm = !found(&|finding| counts(finding.cause));
        let serve = |served: Duration| served + if calm { elapsed } else { Duration::ZERO };
        let next = match phase {
            Phase::Breached { .. } if persists => Some(BREACHED),
            Phase::Breached { .. } if self.is_over(phase, elapsed) => {
                // A relapse has to last as long as a first breach.
                self.duties.remove(&episode.cause);
                Some(PROBATION)
            }
            Phase::Breached { quiet } => Some(Phase::Breached { quiet: quiet + elapsed }),
            Phase::Probation { served, healthy } => {
                let served = serve(served);
                let latest = if persists { Some(false) } else { seen.healthy };
                match latest.or(healthy).filter(|_| served >= hold / 2) {
                    healthy if served < hold || !calm => Some(Phase::Probation { served, healthy }),
                    Some(true) if self.measuring => None,
                    Some(false) => Some(PROBATION),
                    _ => Some(UNVERIFIED),
                }
            }
            Phase::Unverified { served } => {
                let served = serve(served);
                (!calm || !(seen.healthy == Some(true) && self.measuring || served >= hold))
                    .then_some(Phase::Unverified { served })
            }
        };
        if next.is_none() {
            let released = Released { cause: episode.cause, relapses: episode.relapses };
            self.released = Some((released, self.settings.max_hold));
        }
        next.map(|phase| (episode, phase))
    }

    /// The finding has been gone for so long that it no longer fills most of `breachAfter`.
    fn is_over(&self, phase: Phase, elapsed: Duration) -> bool {
        let enough = self.settings.breach_after.mul_f64(1.0 - MOST);
        matches!(phase, Phase::Breached { quiet } if quiet + elapsed >= enough)
    }
}

/// The recent stretches of time in which one cause was found.
#[derive(Debug, Default)]
struct Duty(VecDeque<(Moment, Moment)>);

impl Duty {
    fn add(&mut self, from: Moment, to: Moment) {
        match self.0.back_mut() {
            Some((_, end)) if *end >= from => *end = to,
            _ => self.0.push_back((from, to)),
        }
    }

    /// Returns whether anything is left.
    fn keep_last(&mut self, span: Duration, now: Moment) -> bool {
        while self.0.pop_front_if(|(_, end)| now.since(*end) >= span).is_some() {}
        if let Some((start, _)) = self.0.front_mut() {
            *start = *start + now.since(*start).saturating_sub(span);
        }
        !self.0.is_empty()
    }

    fn total(&self) -> Duration {
        self.0.iter().map(|(start, end)| end.since(*start)).sum()
    }
}

#[cfg(test)]
mod tests;
