use serde::{Deserialize, Serialize};

use crate::{
    model::Cause,
    rebalance::{
        code::Code,
        view::{DedicatedLabel, Resources},
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum ProblemKind {
    /// The pod's node is quarantined.
    BadHost { cause: Cause },
    /// The pod stalls its neighbours, by what it really uses.
    Offender { uses: Resources },
    /// Its workload asks to be spread, and has too many pods on this node.
    PiledUp,
    /// It prefers a dedicated pool, and runs outside it.
    AwayFromHome { home: DedicatedLabel },
    /// An operator is emptying its pool.
    Migration,
}

impl ProblemKind {
    pub(crate) fn code(&self) -> Code {
        match self {
            Self::BadHost { cause } => (*cause).into(),
            Self::Offender { .. } => Code::NoisyPod,
            Self::PiledUp => Code::Spread,
            Self::AwayFromHome { .. } => Code::BringHome,
            Self::Migration => Code::Migrate,
        }
    }

    /// That of the breach behind it.
    pub(crate) fn cause(&self) -> Option<Cause> {
        match self {
            Self::BadHost { cause } => Some(*cause),
            Self::Offender { .. } => Some(Cause::NoisyPod),
            Self::PiledUp | Self::AwayFromHome { .. } | Self::Migration => None,
        }
    }

    /// No breach and no operator calls for it.
    pub(crate) fn is_elective(&self) -> bool {
        match self {
            Self::PiledUp | Self::AwayFromHome { .. } => true,
            Self::BadHost { .. } | Self::Offender { .. } | Self::Migration => false,
        }
    }

    /// Every pod is to leave the node, which takes no new ones.
    pub(crate) fn drains_the_node(&self) -> bool {
        match self {
            Self::BadHost { .. } | Self::Migration => true,
            Self::Offender { .. } | Self::PiledUp | Self::AwayFromHome { .. } => false,
        }
    }
}
