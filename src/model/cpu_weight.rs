//! A cgroup's claim on the CPUs.

use std::fmt;

/// As the kernel has it, by the version of cgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CpuWeight {
    V1(u64),
    V2(u64),
}

impl CpuWeight {
    /// Of a cgroup without the controller.
    pub(crate) const DEFAULT: Self = Self::V2(100);

    pub(crate) fn value(self) -> u64 {
        let (Self::V1(value) | Self::V2(value)) = self;
        value
    }

    /// A weight that gets four fifths of a CPU which it shares with this one.
    pub(crate) fn outweighed(self) -> Self {
        match self {
            Self::V1(shares) => Self::V1(shares.saturating_mul(4).min(262_144)),
            Self::V2(weight) => Self::V2(weight.saturating_mul(4).min(10_000)),
        }
    }
}

impl fmt::Display for CpuWeight {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::V1(shares) => write!(f, "a cpu.shares of {shares}"),
            Self::V2(weight) => {
                // Of the runtimes' two formulas, the linear one needs more shares for any weight.
                let shares = 2 + (weight.saturating_sub(1) * 262_142).div_ceil(9999);
                write!(f, "a cpu.weight of {weight}, which is --cpu-shares {shares} in Docker")
            }
        }
    }
}
