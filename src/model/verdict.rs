use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::Cause;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum State {
    #[default]
    Unknown,
    Ok,
    Breached,
    Probation,
}

impl State {
    /// Marks and directives make no difference between a breach and its probation.
    pub(crate) fn is_breached(self) -> bool {
        matches!(self, Self::Breached | Self::Probation)
    }
}

/// An `Unknown` verdict that still has its episode is one whose hold ended with no evidence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub state: State,
    pub episode: Option<Episode>,
}

/// One breach, from its start to the node's release, relapses included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Episode {
    pub id: String,
    pub cause: Cause,
    pub subject: String,
    /// The finding's message at the breach. It is not refreshed, so the Node is not rewritten.
    pub evidence: String,
    pub relapses: u32,
    pub hold_seconds: f64,
    /// The host stands empty to be replaced. With no work to harm, its silence releases nothing.
    #[serde(default, rename = "emptied", skip_serializing_if = "std::ops::Not::not")]
    pub is_emptied: bool,
}

/// What the latest evidence says of the cause of an open episode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Health {
    /// Nothing has put it to the test, as on a node with no work.
    #[default]
    Unknown,
    /// Real work or a test went well.
    Well,
    StillBad,
}

impl Episode {
    /// With no relapse, and no hold yet.
    pub(crate) fn new(id: String, cause: Cause, subject: String, evidence: String) -> Self {
        Self { id, cause, subject, evidence, relapses: 0, hold_seconds: 0.0, is_emptied: false }
    }
    /// A host that keeps relapsing should be replaced, not drained again.
    pub(crate) fn is_chronic(&self) -> bool {
        self.cause.is_host() && self.relapses >= 3
    }
}
