use std::sync::Arc;

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

use super::{Reading, Signal};
use crate::model::text::percent;

/// A smaller rise in a disk's latency can come from caches and power states, and harms little.
pub(crate) const LEAST_RISE_SECONDS: f64 = 0.25e-3;

/// The last few seconds, as the detector saw them. `None` is unknown, never zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Signals {
    pub offered: Vec<Signal>,
    /// The first of a gauge matter most.
    pub readings: Vec<Reading>,
    pub cpu_busy_ratio: Option<f64>,
    /// Stolen time over all CPU time, where the hypervisor reports it.
    pub cpu_steal_ratio: Option<f64>,
    /// The same by CPU number.
    pub steal_ratio_by_cpu: Vec<(u32, f64)>,
    pub wake_lateness_seconds: Option<f64>,
    pub baseline_wake_lateness_seconds: Option<f64>,
    pub pressure: Vec<Stall>,
    pub disks: Vec<DiskSignals>,
    pub spaces: Vec<Space>,
    /// Those for which no offender is clear.
    pub stalled_pods: Vec<Victim>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[derive(Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Resource {
    Cpu,
    Io,
    Memory,
    Network,
}

impl Resource {
    /// Those whose waits the kernel counts.
    pub(crate) const WITH_PRESSURE: [Self; 3] = [Self::Cpu, Self::Io, Self::Memory];
}

/// The shares of time in which some task, and all tasks, waited for a resource.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Stall {
    pub resource: Resource,
    pub some_ratio: f64,
    pub full_ratio: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum DiskRole {
    #[default]
    System,
    LocalSsd,
    /// A pod's network volume, which would follow the pod to another node.
    Volume,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DiskSignals {
    pub name: Arc<str>,
    pub role: DiskRole,
    pub model: Option<Arc<str>>,
    pub raid_set: Option<Arc<str>>,
    pub read_iops: Option<f64>,
    pub write_iops: Option<f64>,
    pub read_bytes_per_second: Option<f64>,
    pub write_bytes_per_second: Option<f64>,
    pub read_await_seconds: Option<f64>,
    pub write_await_seconds: Option<f64>,
    pub queue_depth: Option<f64>,
    /// What the present work should take, once the disk has done its like.
    pub baseline_await_seconds: Option<f64>,
    pub temperature_celsius: Option<f64>,
    /// Of its rated endurance. It can pass 1.
    pub worn_ratio: Option<f64>,
    pub history: Arc<[UsualWork]>,
}

/// A disk's baseline in a form that compares between nodes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UsualWork {
    /// In words, and the same for like work on any node.
    pub kind: String,
    pub await_seconds: f64,
}

/// The file system at a configured mount.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Space {
    pub mount: String,
    /// The mount again, where the device is not known.
    pub device: String,
    pub size_bytes: f64,
    pub free_bytes: f64,
    pub free_inode_ratio: Option<f64>,
}

/// A pod that is held up by something other than its own limits.
#[derive(Clone, Debug, PartialEq, Serialize, derive_more::Display)]
#[display("{} {}", pod.as_ref().unwrap_or(uid), self.trouble())]
#[serde(rename_all = "camelCase")]
pub(crate) struct Victim {
    pub uid: String,
    pub pod: Option<String>,
    pub resource: Resource,
    /// The share of time in which all of its tasks waited. For the network it is the share of its
    /// TCP segments that it sent again.
    pub stall_ratio: f64,
}

impl Victim {
    fn trouble(&self) -> String {
        let (resource, share) = (self.resource, percent(self.stall_ratio));
        match resource {
            Resource::Network => format!("loses {share} of its packets"),
            Resource::Cpu | Resource::Io | Resource::Memory => {
                format!("waits for {resource} {share} of the time")
            }
        }
    }
}
