//! The verdict annotation: what a restarted agent needs. It holds durations, never deadlines.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::assessment::Loss;
use crate::model::{Cause, Episode, Harm, State, Verdict, versioned};

const VERSION: u32 = 1;

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SavedVerdict {
    pub state: State,
    pub episode: Option<Episode>,
    /// With an episode, its harm when that was last saved. Without one, a fault that a new
    /// agent is still weighing.
    pub harm: Option<HarmSoFar>,
    pub released: Option<Released>,
    /// The healthy history behind the fault, in its detector's own form. Without it, a restarted
    /// agent would learn the fault as normal.
    pub reference: Option<Value>,
    /// The last request to reset the baselines that was carried out.
    pub rebaselined: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HarmSoFar {
    #[serde(flatten)]
    pub harm: Harm,
    /// Since the fault's latest sign.
    pub quiet_seconds: f64,
}

/// An episode that ended so recently that the same cause would be a relapse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Released {
    pub cause: Cause,
    pub relapses: u32,
}

impl SavedVerdict {
    pub(crate) fn of(Verdict { state, episode }: Verdict) -> Self {
        Self { state, episode, ..Self::default() }
    }

    /// `None` if that makes no sense.
    pub(crate) fn with_harm(verdict: Verdict, harm: Harm) -> Option<Self> {
        Self { harm: Some(HarmSoFar { harm, quiet_seconds: 0.0 }), ..Self::of(verdict) }.checked()
    }

    /// `None` for a damaged annotation, or one in a version that this release cannot read.
    pub(crate) fn parse(annotation: &str) -> Option<Self> {
        versioned::parse(annotation, VERSION).and_then(Self::checked)
    }

    fn checked(mut self) -> Option<Self> {
        self.harm = self.harm.filter(HarmSoFar::makes_sense);
        let makes_sense = match &self.episode {
            Some(episode) => episode.cause.may_breach() && self.state != State::Ok,
            None => !self.state.is_breached(),
        };
        makes_sense.then_some(self)
    }

    /// Of its episode, or else of the fault that is being weighed.
    pub(crate) fn cause(&self) -> Option<Cause> {
        let of_episode = self.episode.as_ref().map(|episode| episode.cause);
        of_episode.or(self.harm.as_ref().map(|so_far| so_far.harm.cause))
    }

    pub(crate) fn annotation(&self) -> String {
        versioned::to_json(self, VERSION)
    }
}

impl HarmSoFar {
    pub(super) fn starting_with(seconds: f64, loss: &Loss) -> Self {
        let harm = Harm {
            cause: loss.finding.cause,
            subject: loss.finding.subject.clone(),
            over_seconds: seconds,
            present_seconds: seconds,
            lost_seconds: loss.ratio.map(|ratio| ratio * seconds),
        };
        Self { harm, quiet_seconds: 0.0 }
    }

    pub(super) fn add(&mut self, seconds: f64, loss: &Loss) {
        let harm = &mut self.harm;
        harm.subject.clone_from(&loss.finding.subject);
        harm.over_seconds += std::mem::take(&mut self.quiet_seconds) + seconds;
        harm.present_seconds += seconds;
        if let Some(ratio) = loss.ratio {
            *harm.lost_seconds.get_or_insert(0.0) += ratio * seconds;
        }
    }

    pub(super) fn rounded(&self) -> Self {
        let tenths = |seconds: f64| (seconds * 10.0).round() / 10.0;
        let harm = Harm {
            over_seconds: tenths(self.harm.over_seconds),
            present_seconds: tenths(self.harm.present_seconds),
            lost_seconds: self.harm.lost_seconds.map(tenths),
            ..self.harm.clone()
        };
        Self { harm, quiet_seconds: tenths(self.quiet_seconds) }
    }

    fn makes_sense(&self) -> bool {
        const LONGEST_SECONDS: f64 = 1e9;
        let Harm { cause, over_seconds, present_seconds, lost_seconds, .. } = self.harm;
        let is_a_part = |seconds: f64| (0.0..=over_seconds).contains(&seconds);
        cause.may_breach()
            && (0.0..LONGEST_SECONDS).contains(&self.quiet_seconds)
            && over_seconds < LONGEST_SECONDS
            && is_a_part(present_seconds)
            && lost_seconds.is_none_or(is_a_part)
    }
}
