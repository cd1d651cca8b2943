//! What the kernel has counted since boot, as read at one moment.

use std::time::Duration;

use super::{
    Burst, ByResource, CpuCounters, DiskCounters, Lateness, LoopTimes, NetworkReading, PodsReading,
    StallCounters, call::Answers,
};
use crate::model::Moment;

/// A part that could not be read is `None` or empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counters {
    pub at: Moment,
    pub cpu: Option<CpuCounters>,
    pub pressure: ByResource<Option<StallCounters>>,
    pub disks: Vec<DiskCounters>,
    pub sees_mounts: bool,
    /// For each of `disks.mounts`, where it is known.
    pub devices_of_mounts: Vec<Option<String>>,
    pub answers: Answers,
    /// Since the last sample.
    pub probe: Option<Lateness>,
    /// One that has ended since the last sample.
    pub burst: Option<Burst>,
    /// Of the cgroups that hold all pods.
    pub pressure_of_pods: ByResource<Option<StallCounters>>,
    /// `None` when they were not read.
    pub pods: Option<PodsReading>,
    pub network: Option<NetworkReading>,
    pub loops: Option<LoopTimes>,
    /// How much later than it was due this reading is, with no excuse of the agent's own.
    pub delay: Option<Duration>,
}
