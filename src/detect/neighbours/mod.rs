//! Each kind of neighbour.

mod cpu;
mod disk;
pub(crate) mod pods;
pub(crate) mod space;

pub(crate) use cpu::{
    Burst, CpuCounters, CpuDetector, CpuRates, CpuTime, Lateness, Ticks, UsualLateness,
};
pub(crate) use disk::{
    Device, Disk, DiskContext, DiskCounters, DiskDetector, DiskHealth, DiskProfiles, DiskRates,
    IoCounters, IoWork, SavedBaselines, Smart,
};
pub(crate) use pods::{
    PodContext, PodCounters, PodDetector, PodOutcome, PodRates, PodUsage, PodsReading,
};

#[cfg(test)]
pub(crate) use pods::PodTime;
