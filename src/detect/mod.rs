//! `Counters` → `Rates` → findings and losses → verdict → wanted marks, with no I/O and no clock.
//! `docs/detection.md` has the rules.

mod assessment;
mod call;
mod counters;
mod detector;
mod marks;
mod monitor;
mod neighbours;
mod rates;
mod repel;
mod saved_verdict;
mod stall;
mod verdict;
mod window;

pub(crate) use call::{Call, LogPage};
pub(crate) use counters::Counters;
pub(crate) use marks::{NodeOverrides, hardness, wanted_marks};
pub(crate) use monitor::{Monitor, NodeFacts, Status};
pub(crate) use neighbours::{
    Burst, CpuCounters, CpuTime, Device, Disk, DiskCounters, DiskHealth, DiskRates, IoCounters,
    IoWork, Lateness, PodCounters, PodsReading, SavedBaselines, Smart, Ticks,
};
pub(crate) use rates::Rates;
pub(crate) use repel::RepelTimer;
pub(crate) use saved_verdict::SavedVerdict;
pub(crate) use stall::{ByResource, StallCounters, stalls};
pub(crate) use window::Window;

#[cfg(test)]
pub(crate) use {
    assessment::{Assessment, Loss},
    verdict::Judge,
};

#[cfg(test)]
mod tests;
