use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// What is wrong. Declared worst first, so the least of several causes is the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, Display, EnumString, IntoStaticStr, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Cause {
    FailingSsd,
    CpuSteal,
    SlowDisk,
    NoisyPod,
    CpuCredits,
    SlowVolume,
    DiskSaturated,
    StarvedPod,
    SelfThrottled,
    SsdFull,
    WornSsd,
}

impl Cause {
    /// The machine is at fault, so any pod would do better on another.
    pub(crate) fn is_host(self) -> bool {
        matches!(self, Self::FailingSsd | Self::CpuSteal | Self::SlowDisk)
    }

    /// Breaches the node if it lasts. The other causes only carry advice.
    pub(crate) fn breaches(self) -> bool {
        self.is_host() || self == Self::NoisyPod
    }

    /// A pod that is moved to a node with this finding would suffer there.
    pub(crate) fn rules_out_moves_in(self) -> bool {
        self.breaches() || self == Self::CpuCredits
    }
}
