//! Each kind of neighbour has a folder, or a file if it is small, with its counters, rules and baseline.

mod cpu;
mod disk;
pub(crate) mod pods;
mod pressure;
mod space;

use super::detector::Detector;
use crate::config::Config;

pub(crate) use cpu::{Burst, CpuCounters, CpuRates, CpuTime, LATEST_COUNTED, Lateness, Ticks};
pub(crate) use disk::{
    Disk, DiskCounters, DiskHealth, DiskProfiles, DiskRates, IoCounters, IoWork, Smart,
};
pub(crate) use pods::{
    ParentCounters, PodCounters, PodRates, PodUsage, PodsReading, PodsWanted, Selection, ThreadTime,
};

#[cfg(test)]
pub(crate) use pods::PodTime;

/// In the order in which they judge a sample. Steal also slows disks and stalls pods, and a slow
/// disk stalls pods too, so each leaves `Masks` for those that follow.
pub(crate) fn detectors(config: &Config) -> Vec<Box<dyn Detector>> {
    vec![
        Box::new(pressure::PressureDetector::default()),
        Box::new(cpu::CpuDetector::new(&config.cpu)),
        Box::new(disk::DiskDetector::new(config.disks.slow_factor)),
        Box::new(pods::PodDetector::default()),
        Box::new(space::SpaceDetector::new(config)),
    ]
}
