//! Each kind of neighbour has a folder, or a file if it is small, with its counters, rules and baseline.

mod cpu;
mod disk;
mod network;
mod pauses;
pub(crate) mod pods;
mod pressure;
mod space;
mod speed;

use super::detector::Detector;
use crate::config::Config;

pub(crate) use cpu::{Burst, CpuCounters, CpuRates, CpuTime, LATEST_COUNTED, Lateness, Ticks};
pub(crate) use disk::{
    Disk, DiskCounters, DiskHealth, DiskProfiles, DiskRates, IoCounters, IoWork, Smart,
};
pub(crate) use network::{
    Allowance, Conntrack, Namespace, NetworkRates, NetworkReading, PodNetwork, Sockets, Softnet,
    Traffic,
};
pub(crate) use pods::{
    ParentCounters, PodCounters, PodRates, PodUsage, PodsReading, PodsWanted, Selection, ThreadTime,
};
pub(crate) use speed::LoopTimes;

#[cfg(test)]
pub(crate) use pods::PodTime;

/// In the order in which they judge a sample. A pause spoils it for all. Steal also slows disks and stalls pods, and a slow
/// disk stalls pods too, so each leaves `Masks` for those that follow.
pub(crate) fn detectors(config: &Config) -> Vec<Box<dyn Detector>> {
    vec![
        Box::new(pauses::PauseDetector::default()),
        Box::new(pressure::PressureDetector::default()),
        Box::new(cpu::CpuDetector::new(&config.cpu)),
        Box::new(disk::DiskDetector::new(config.disks.slow_factor)),
        Box::new(pods::PodDetector::default()),
        Box::new(network::NetworkDetector::default()),
        Box::new(speed::SpeedDetector::new(config)),
        Box::new(space::SpaceDetector::new(config)),
    ]
}
