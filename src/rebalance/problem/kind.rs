use serde::{Deserialize, Serialize};

use crate::{
    config::PoolPolicy,
    model::{Cause, Code},
    rebalance::view::{DedicatedLabel, Resources},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub(crate) enum ProblemKind {
    /// The pod's node is quarantined.
    BadHost { cause: Cause },
    /// A person is having the pod's node drained.
    Drain,
    /// The pod stalls its neighbours, by what it really uses.
    Offender { uses: Resources },
    /// The pod waits for a disk that an offender fills.
    DiskVictim,
    /// The pod waits for CPU, and would not with a request of `needs` millicores.
    Victim { needs: u64, greatest_user: Option<String> },
    /// Its workload asks to be spread, and has too many pods on this node.
    PiledUp,
    /// It prefers a dedicated pool, and runs outside it.
    AwayFromHome { home: DedicatedLabel },
    /// An operator is emptying its pool.
    Migration,
    /// A host stays bad. This one is a problem of the node, and of no pod.
    LastingFault { cause: Cause },
}

impl ProblemKind {
    pub(crate) fn code(&self) -> Code {
        match self {
            Self::BadHost { cause } | Self::LastingFault { cause } => (*cause).into(),
            Self::Drain => Code::ByHand,
            Self::Victim { .. } | Self::DiskVictim => Code::StarvedPod,
            Self::Offender { .. } => Code::NoisyPod,
            Self::PiledUp => Code::Spread,
            Self::AwayFromHome { .. } => Code::BringHome,
            Self::Migration => Code::Migrate,
        }
    }

    /// That of the breach behind it.
    pub(crate) fn cause(&self) -> Option<Cause> {
        match self {
            Self::BadHost { cause } | Self::LastingFault { cause } => Some(*cause),
            Self::Offender { .. } | Self::DiskVictim => Some(Cause::NoisyPod),
            Self::Drain
            | Self::Victim { .. }
            | Self::PiledUp
            | Self::AwayFromHome { .. }
            | Self::Migration => None,
        }
    }

    /// No breach and no operator calls for it.
    pub(crate) fn is_elective(&self) -> bool {
        match self {
            Self::PiledUp | Self::AwayFromHome { .. } => true,
            Self::BadHost { .. }
            | Self::Drain
            | Self::Offender { .. }
            | Self::DiskVictim
            | Self::Victim { .. }
            | Self::Migration
            | Self::LastingFault { .. } => false,
        }
    }

    /// Every pod is to leave the node, which takes no new ones.
    pub(crate) fn drains_the_node(&self) -> bool {
        match self {
            Self::BadHost { .. } | Self::Drain | Self::Migration | Self::LastingFault { .. } => {
                true
            }
            Self::Offender { .. }
            | Self::DiskVictim
            | Self::Victim { .. }
            | Self::PiledUp
            | Self::AwayFromHome { .. } => false,
        }
    }

    /// The pod is to leave a node that has our hard taint.
    pub(crate) fn is_of_a_quarantine(&self) -> bool {
        matches!(self, Self::BadHost { .. } | Self::Drain)
    }

    pub(crate) fn calls_for_a_move(&self) -> bool {
        match self {
            Self::BadHost { .. }
            | Self::Drain
            | Self::Offender { .. }
            | Self::DiskVictim
            | Self::PiledUp
            | Self::AwayFromHome { .. }
            | Self::Migration => true,
            Self::Victim { .. } | Self::LastingFault { .. } => false,
        }
    }

    /// The pod must stay in its pool. To leave it is the whole point of a migration.
    pub(crate) fn is_fenced(&self, policy: &PoolPolicy) -> bool {
        !policy.moves.across_pools && *self != Self::Migration
    }
}
