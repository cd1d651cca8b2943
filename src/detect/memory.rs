//! The verdict annotation: what a restarted agent needs. It holds durations, never deadlines.

use serde::{Deserialize, Serialize};

use super::{counters::Disk, cpu::UsualLateness, disk::Baseline};
use crate::model::{Cause, Episode, State, Verdict};

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Memory {
    version: u32,
    pub state: State,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub episode: Option<Episode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub released: Option<Released>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<Reference>,
    /// The last request to reset the baselines that was carried out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rebaselined: Option<String>,
}

/// An episode that ended so recently that the same cause would be a relapse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Released {
    pub cause: Cause,
    pub relapses: u32,
}

/// The healthy history behind an episode. Without it, a restarted agent would learn the fault as
/// normal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "of", rename_all = "camelCase")]
pub(crate) enum Reference {
    Disk { name: String, identity: String, profiles: Baseline },
    Probe(UsualLateness),
}

impl Reference {
    pub(super) fn is_of(&self, disk: &Disk) -> bool {
        matches!(self, Self::Disk { name, identity, .. }
            if **name == *disk.name && *identity == disk.identity)
    }
}

impl Memory {
    pub(crate) fn of(verdict: Verdict) -> Self {
        let Verdict { state, episode } = verdict;
        Self {
            version: VERSION,
            state,
            episode,
            released: None,
            reference: None,
            rebaselined: None,
        }
    }

    /// `None` for a damaged annotation, or one in a version that this release cannot read.
    pub(crate) fn parse(annotation: &str) -> Option<Self> {
        let memory: Self = serde_json::from_str(annotation).ok()?;
        let makes_sense = match &memory.episode {
            Some(episode) => episode.cause.breaches() && memory.state != State::Ok,
            None => !memory.state.is_breached(),
        };
        (memory.version == VERSION && makes_sense).then_some(memory)
    }

    pub(crate) fn annotation(&self) -> String {
        serde_json::to_string(self).expect("a memory has no map with other than string keys")
    }
}
