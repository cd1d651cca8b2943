//! `Counters` → `Rates` → findings and losses → verdict → wanted marks, with no I/O and no clock.
//! `docs/reference/detection.md` has the rules.

mod assessment;
mod call;
mod counters;
mod detector;
mod level;
mod marks;
mod monitor;
mod neighbours;
mod pace;
mod rates;
mod recent_losses;
mod saved_verdict;
mod stall;
mod status;
mod verdict;
mod window;

pub(crate) use call::{Call, LogPage};
pub(crate) use counters::Counters;
pub(crate) use detector::Extras;
pub(crate) use marks::{NodeOverrides, RepelTimer, hardness, wanted_marks};
pub(crate) use monitor::{Monitor, NodeFacts};
pub(crate) use neighbours::{
    Allowance, Burst, Conntrack, CpuCounters, CpuTime, Disk, DiskCounters, DiskHealth, DiskRates,
    IoCounters, IoWork, LATEST_COUNTED, Lateness, LoopTimes, Namespace, NetworkReading,
    ParentCounters, PodCounters, PodNetwork, PodsReading, PodsWanted, Selection, Smart, Sockets,
    Softnet, ThreadTime, Ticks, Traffic, detectors,
};
pub(crate) use rates::Rates;
pub(crate) use saved_verdict::SavedVerdict;
pub(crate) use stall::{ByResource, StallCounters};
pub(crate) use status::{SavedBaselines, Status};
pub(crate) use window::Window;

pub(crate) use assessment::Assessment;
#[cfg(test)]
pub(crate) use {assessment::Loss, verdict::Judge};

#[cfg(test)]
mod tests;
