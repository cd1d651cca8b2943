//! What the kernel and the probe have counted of the CPUs.

use derive_more::{Add, Sub};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CpuCounters {
    pub all: Ticks,
    /// Online CPUs only, by rising number, so there can be gaps.
    pub each: Vec<(u32, Ticks)>,
    pub context_switches: Option<u64>,
}

/// Hundredths of a second. `idle` includes I/O wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Ticks {
    pub busy: u64,
    pub idle: u64,
    pub steal: Option<u64>,
}

/// Wake-ups and their summed lateness, net of the wait on the guest's own run queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, Sub)]
pub(crate) struct Lateness {
    pub wakeups: f64,
    pub seconds: f64,
}

impl Lateness {
    pub(crate) fn mean(self) -> f64 {
        self.seconds / self.wakeups
    }
}

/// The seconds for which this kernel ran a spinning thread, and those of them that it lost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Burst {
    pub asked: f64,
    pub lost: f64,
}
