//! The states of a node.
//!
//! ```text
//! unknown ─► ok ─► breached ─► probation ─► ok
//!                     ▲────────────┤ relapse
//!                     └─────── unverified ─► ok
//! ```
//!
//! Time is only ever added up from samples, so a restart can lengthen a hold but never shorten it.

use std::{collections::BTreeMap, time::Duration};

use super::{
    episode::{BREACHED, OpenEpisode, PROBATION, Phase, Signs, UNVERIFIED, bears_on},
    fault::{Fault, WINDOW_PERIODS},
    faults::Faults,
};
use crate::{
    config::{Config, VerdictSettings},
    detect::{
        assessment::Assessment,
        saved_verdict::{HarmSoFar, Released, SavedVerdict},
    },
    model::{Cause, Episode, Finding, Health, Moment, Report, State, Verdict},
};

/// No configuration gives a longer one, so an annotation that does is damaged.
const LONGEST_HOLD: Duration = Duration::from_hours(24);
/// Between two saves of a fault that a new agent is still weighing. The wait grows with its age.
const LEAST_BETWEEN_SAVES: Duration = Duration::from_secs(2);
/// An episode's harm is saved each time that it has lasted twice as long, and no more often than this.
const LEAST_SECONDS_BETWEEN_HARMS: f64 = 60.0;

#[derive(Debug, Default)]
pub(crate) struct Judge {
    settings: VerdictSettings,
    next_id: u64,
    last_sample: Option<Moment>,
    last_gap: Duration,
    uptime: Duration,
    faults: Faults,
    open: Option<OpenEpisode>,
    /// With how much longer it is remembered.
    released: Option<(Released, Duration)>,
    measuring: bool,
    /// This agent has not yet seen the node without a fault that may last.
    unproven: bool,
    /// With the uptime at which it was taken. It is seldom renewed, since that rewrites the Node.
    saved_harm: Option<(HarmSoFar, Duration)>,
}

impl Judge {
    /// Episodes are numbered from `seed`, which must differ between runs on one Node.
    pub(crate) fn new(config: &Config, seed: u64) -> Self {
        Self {
            settings: config.verdict,
            next_id: seed,
            faults: Faults::new(config),
            unproven: true,
            ..Self::default()
        }
    }

    pub(crate) fn episode(&self) -> Option<&Episode> {
        self.open.as_ref().map(|open| &open.episode)
    }

    pub(crate) fn verdict(&self) -> Verdict {
        Verdict { state: self.state(), episode: self.episode().cloned() }
    }

    fn state(&self) -> State {
        match self.open.as_ref().map(|open| open.phase) {
            Some(Phase::Breached { .. }) => State::Breached,
            Some(Phase::Probation { .. }) => State::Probation,
            None if self.measuring && !self.unproven => State::Ok,
            None | Some(Phase::Unverified { .. }) => State::Unknown,
        }
    }

    /// Fills in the verdict, and the figures that go with it.
    pub(crate) fn describe(&self, report: &mut Report) {
        let so_far = match &self.open {
            Some(open) => open.harm.clone(),
            None => self.faults.suspect().map(Fault::so_far),
        };
        report.verdict = self.verdict();
        report.harm = so_far.map(|so_far| so_far.harm);
        report.health = self.open.as_ref().map_or(Health::Unknown, |open| open.health);
        report.hold_left_seconds = self.open.as_ref().and_then(|open| {
            let Phase::Probation { served, .. } = open.phase else { return None };
            Some((open.episode.hold_seconds - served.as_secs_f64()).max(0.0))
        });
    }

    pub(crate) fn lost_seconds(&self) -> &BTreeMap<Cause, f64> {
        &self.faults.lost_seconds
    }

    /// Of faults that have lasted, though perhaps only in bursts.
    pub(crate) fn lasting_findings(&self) -> impl Iterator<Item = &Finding> {
        self.faults.findings()
    }

    pub(crate) fn saved(&self) -> SavedVerdict {
        SavedVerdict {
            harm: self.saved_harm.as_ref().map(|(harm, _)| harm.clone()),
            released: self.released.map(|(released, _)| released),
            ..SavedVerdict::of(self.verdict())
        }
    }

    pub(crate) fn cause_to_test(&self) -> Option<Cause> {
        self.open.as_ref().filter(|open| open.needs_a_test()).map(|open| open.episode.cause)
    }

    /// `id` is that of the episode for which the host stands empty, if it does.
    pub(crate) fn set_emptied(&mut self, id: Option<&str>) {
        if let Some(OpenEpisode { episode, .. }) = &mut self.open {
            episode.is_emptied = id == Some(&episode.id);
        }
    }

    /// Forgets the harm of a cause, and its episode, as if they had never been.
    pub(crate) fn dismiss(&mut self, cause: Cause) {
        self.faults.forget(cause);
        self.open.take_if(|open| open.episode.cause == cause);
        self.saved_harm.take_if(|(saved, _)| saved.harm.cause == cause);
    }

    /// Takes up where an earlier agent left off. A hold starts again.
    pub(crate) fn adopt(&mut self, saved: &SavedVerdict) {
        // This release cannot measure it, so it could never end it.
        if saved.cause().is_some_and(|cause| !cause.is_known()) {
            return;
        }
        if let Some(stored) = &saved.episode {
            let phase = match (self.state(), saved.state) {
                (State::Breached, _) | (_, State::Breached) => BREACHED,
                (_, State::Probation) => PROBATION,
                (_, State::Unknown | State::Ok) => UNVERIFIED,
            };
            let configured = self.hold(stored.relapses).as_secs_f64();
            let hold_seconds = stored.hold_seconds.clamp(configured, LONGEST_HOLD.as_secs_f64());
            let episode = Episode { hold_seconds, ..stored.clone() };
            let harm = saved.harm.clone().filter(|saved| saved.harm.cause == episode.cause);
            self.saved_harm = harm.clone().map(|harm| (harm, self.uptime));
            self.open = Some(OpenEpisode::new(episode, phase, harm));
        } else if self.open.is_none() {
            self.released = saved.released.map(|released| (released, self.settings.max_hold));
            if let Some(harm) = &saved.harm {
                self.faults.resume(harm);
                self.saved_harm = Some((harm.clone(), self.uptime));
                self.unproven = true;
            }
        }
    }

    /// Takes up a longer account of the open episode than the one that was saved.
    pub(crate) fn catch_up(&mut self, earlier: &SavedVerdict, may_adopt: bool) {
        let (Some(episode), Some(theirs)) = (&earlier.episode, &earlier.harm) else { return };
        let identity = |it: &Episode| (it.id.clone(), it.cause, it.relapses);
        let is_shorter = |own: &HarmSoFar| own.harm.over_seconds < theirs.harm.over_seconds;
        match &mut self.open {
            Some(open) if identity(&open.episode) == identity(episode) => {
                if open.harm.as_ref().is_none_or(is_shorter) {
                    open.harm = Some(theirs.clone());
                }
            }
            None if may_adopt && self.unproven => self.adopt(earlier),
            Some(_) | None => {}
        }
    }

    pub(crate) fn save_harm(&mut self) {
        if let Some(harm) = self.open.as_ref().and_then(|open| open.harm.as_ref()) {
            self.saved_harm = Some((harm.rounded(), self.uptime));
        }
    }

    fn has_outgrown_the_saved_harm(&self) -> bool {
        let saved = self.saved_harm.as_ref().map_or(0.0, |(saved, _)| saved.harm.over_seconds);
        let due = saved + saved.max(LEAST_SECONDS_BETWEEN_HARMS);
        self.open.iter().flat_map(|open| &open.harm).any(|it| it.harm.over_seconds >= due)
    }

    pub(crate) fn observe(&mut self, now: Moment, seen: &Assessment) {
        let gap = now.since(self.last_sample.replace(now).unwrap_or(now));
        self.uptime += gap;
        self.faults.add(gap.as_secs_f64(), seen);

        // A hold is served by samples, so a pause of the whole process must not count.
        let longest = 2 * std::mem::replace(&mut self.last_gap, gap).max(Duration::from_secs(1));
        let elapsed = if seen.warming_up { Duration::ZERO } else { gap.min(longest) };
        self.released = (self.released)
            .and_then(|(released, left)| Some((released, left.checked_sub(elapsed)?)));
        // Other signals cannot vouch for a node that has lost the one which accused it.
        let released_of = self.released.map(|(released, _)| released.cause);
        let accuser = self.episode().map(|open| open.cause).or(released_of);
        self.measuring = seen.is_usable()
            && !seen.warming_up
            && !accuser.is_some_and(|cause| seen.is_blind_to(cause));

        if let Some(mut open) = self.open.take() {
            open.count_harm(gap, seen, self.settings.breach_after);
            open.note_health(gap, seen);
            self.open = self.advance(open, seen, elapsed);
        }
        if self.open.is_none() {
            self.open = self.begin();
        }
        if self.open.is_none() {
            self.save_undecided_fault(seen);
        } else if self.has_outgrown_the_saved_harm() {
            self.save_harm();
        }
    }

    /// An agent that is restarted again and again may never live to see a fault last. So while it
    /// is new it saves what it has seen, and does not call the node `ok` in the meantime.
    fn save_undecided_fault(&mut self, seen: &Assessment) {
        let window = self.settings.breach_after.mul_f64(WINDOW_PERIODS);
        let is_undecided =
            |fault: &&Fault| self.uptime < window && fault.span() < window.as_secs_f64();
        let Some(fault) = self.faults.suspect().filter(is_undecided) else {
            self.unproven &= seen.warming_up;
            self.saved_harm = None;
            return;
        };
        let last_saved = self.saved_harm.as_ref().map_or(Duration::ZERO, |(_, uptime)| *uptime);
        let wait = LEAST_BETWEEN_SAVES.max(last_saved / 4);
        let is_more_than_a_sample = fault.span() >= LEAST_BETWEEN_SAVES.as_secs_f64();
        if self.uptime >= last_saved + wait && is_more_than_a_sample {
            self.saved_harm = Some((fault.so_far().rounded(), self.uptime));
        }
    }

    fn begin(&mut self) -> Option<OpenEpisode> {
        let (fault, finding) = self.faults.breaching().next()?;
        let (harm, finding) = (fault.so_far(), finding.clone());
        self.next_id = self.next_id.wrapping_add(1);
        let relapses = match self.released.take() {
            Some((earlier, _)) if earlier.cause == finding.cause => {
                earlier.relapses.saturating_add(1)
            }
            _ => 0,
        };
        Some(self.breach(format!("{:016x}", self.next_id), &finding, relapses, harm))
    }

    fn breach(
        &mut self,
        id: String,
        finding: &Finding,
        relapses: u32,
        harm: HarmSoFar,
    ) -> OpenEpisode {
        let Finding { cause, subject, message, .. } = finding.clone();
        let hold_seconds = self.hold(relapses).as_secs_f64();
        let episode =
            Episode { relapses, hold_seconds, ..Episode::new(id, cause, subject, message) };
        self.unproven = false;
        self.saved_harm = Some((harm.rounded(), self.uptime));
        let lull = self.faults.get(finding.cause).map_or(0.0, Fault::longest_lull);
        let mut open = OpenEpisode::new(episode, BREACHED, Some(harm));
        open.longest_lull = Duration::from_secs_f64(lull);
        open.health = Health::StillBad;
        open
    }

    fn hold(&self, relapses: u32) -> Duration {
        let VerdictSettings { hold, max_hold, .. } = self.settings;
        hold.saturating_mul(2_u32.saturating_pow(relapses)).min(max_hold.max(hold))
    }

    /// `None` releases the node.
    fn advance(
        &mut self,
        mut open: OpenEpisode,
        seen: &Assessment,
        elapsed: Duration,
    ) -> Option<OpenEpisode> {
        let signs = Signs {
            measuring: self.measuring,
            fault: self.faults.get(open.episode.cause),
            breach_after: self.settings.breach_after,
        };
        let next = open.next_phase(seen, elapsed, signs);
        let stays_breached = matches!(next, Some(Phase::Breached { .. }));
        if let Some(renewed) = self.renewal(&open, stays_breached) {
            return Some(renewed);
        }
        let Episode { cause, relapses, .. } = open.episode;
        let Some(next) = next else {
            if cause.is_host() {
                self.released = Some((Released { cause, relapses }, self.settings.max_hold));
            }
            self.saved_harm = None;
            return None;
        };
        if open.is_breached() && !stays_breached {
            // A relapse has to do as much harm as a first breach.
            self.faults.forget(cause);
            if open.health == Health::StillBad {
                open.health = Health::Unknown;
            }
            self.saved_harm = open.harm.as_ref().map(|harm| (harm.rounded(), self.uptime));
        }
        open.phase = next;
        Some(open)
    }

    /// The episode with new evidence: on a relapse, or when another cause or subject takes over.
    fn renewal(&mut self, open: &OpenEpisode, stays_breached: bool) -> Option<OpenEpisode> {
        let episode = &open.episode;
        let (fault, finding) =
            self.faults.breaching().find(|(_, finding)| bears_on(episode, finding.cause))?;
        let is_same_cause = finding.cause == episode.cause;
        // Offenders and disks can take turns. Following each turn would rewrite the Node.
        let has_new_subject = is_same_cause && open.subject_quiet >= self.settings.breach_after;
        if stays_breached && finding.cause >= episode.cause && !has_new_subject {
            return None;
        }
        let is_same_culprit = episode.cause.is_host() || finding.identity() == open.identity();
        let relapses = match (is_same_culprit, is_same_cause && !open.is_breached()) {
            // A pod's relapses are neither the host's nor another pod's.
            (false, _) => 0,
            (true, false) => episode.relapses,
            (true, true) => episode.relapses.saturating_add(1),
        };
        let harm = match &open.harm {
            Some(harm) if is_same_cause && open.is_breached() => harm.clone(),
            _ => fault.so_far(),
        };
        let finding = finding.clone();
        let mut renewed = self.breach(episode.id.clone(), &finding, relapses, harm);
        if is_same_cause {
            renewed.longest_lull = renewed.longest_lull.max(open.longest_lull);
        }
        Some(renewed)
    }
}
