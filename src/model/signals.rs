use std::sync::Arc;

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// A smaller rise in a disk's latency can come from caches and power states, and harms little.
pub(crate) const LEAST_RISE_SECONDS: f64 = 0.25e-3;

/// A source of evidence. One that a node does not offer is a blind spot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Signal {
    Steal,
    /// Stands in for steal.
    Probe,
    Pressure,
    Disks,
    /// Without them, a disk that may be a pod's volume counts as one.
    Mounts,
    PodUsage,
    PodPressure,
    SsdTemperature,
    SsdSmart,
    SsdSpace,
}

impl Signal {
    /// The others add detail or advice, and cannot vouch for a node by themselves.
    pub(crate) fn can_breach(self) -> bool {
        matches!(self, Self::Steal | Self::Probe | Self::Disks | Self::PodPressure)
    }

    /// What its lack costs, and how to get it.
    pub(crate) fn remedy(self) -> &'static str {
        match self {
            Self::Steal => {
                "The hypervisor reports none, so cpu-steal rests on the probe. On VMware, set \
                 stealclock.enable; bare metal needs neither."
            }
            Self::Probe => {
                "Without steal, cpu-steal goes unseen. The probe needs cpu.probe, a virtual machine \
                 and a minute to learn."
            }
            Self::Pressure => {
                "The kernel has no PSI; steal and disks are still judged. Boot Linux 4.20 or \
                 later with psi=1."
            }
            Self::Disks => {
                "Slow disks go unseen. Set queue/iostats to 1, or name a device in disks.overrides."
            }
            Self::Mounts => {
                "Only the boot disk, local SSDs and those in disks.overrides can mark the node. \
                 Set agent.hostMounts, and under SELinux give the agent the type spc_t."
            }
            Self::PodUsage => {
                "No finding on pods is made. It takes running pods, the host's /sys/fs/cgroup \
                 (agent.hostMounts), and the same cgroup driver in the kubelet and the runtime. \
                 Without Kubernetes, it takes only patterns in tenants that match."
            }
            Self::PodPressure => {
                "noisy-pod and starved-pod go unseen; steal and disks are still judged. It takes \
                 running pods, cgroup v2 or a hybrid tree, psi=1, and agent.hostMounts."
            }
            Self::SsdTemperature => {
                "Overheating goes unseen. It takes CONFIG_NVME_HWMON, or agent.nvmeLogs."
            }
            Self::SsdSmart => {
                "Wear and warnings go unseen. Set agent.nvmeLogs, which makes the agent privileged."
            }
            Self::SsdSpace => "ssd-full goes unseen. List the SSDs' mounts in disks.mounts.",
        }
    }
}

/// The last few seconds, as the detector saw them. `None` is unknown, never zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Signals {
    pub offered: Vec<Signal>,
    pub cpu: CpuSignals,
    pub pressure: Vec<Stall>,
    pub disks: Vec<DiskSignals>,
    pub spaces: Vec<Space>,
    /// Those for which no offender is clear.
    pub stalled_pods: Vec<Victim>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CpuSignals {
    pub busy_ratio: Option<f64>,
    /// Stolen time over all CPU time, where the hypervisor reports it.
    pub steal_ratio: Option<f64>,
    /// The same by CPU number.
    pub steal_by_cpu: Vec<(u32, f64)>,
    pub wake_lateness_seconds: Option<f64>,
    pub baseline_wake_lateness_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Resource {
    Cpu,
    Io,
    Memory,
}

/// The shares of time in which some task, and all tasks, waited for a resource.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Stall {
    pub resource: Resource,
    pub some_ratio: f64,
    pub full_ratio: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum DiskRole {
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

impl DiskSignals {
    /// Of reads and writes together.
    pub(crate) fn await_seconds(&self) -> Option<f64> {
        mean_await([
            (self.read_iops, self.read_await_seconds),
            (self.write_iops, self.write_await_seconds),
        ])
    }
}

/// Of each direction's requests a second and latency.
pub(crate) fn mean_await(directions: [(Option<f64>, Option<f64>); 2]) -> Option<f64> {
    let known = directions.into_iter().filter_map(|(rate, latency)| rate.zip(latency));
    let (requests, time) =
        known.fold((0.0, 0.0), |(n, t), (rate, latency)| (n + rate, t + rate * latency));
    (requests > 0.0).then(|| time / requests)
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
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Victim {
    pub uid: String,
    pub pod: Option<String>,
    pub resource: Resource,
    /// The share of time in which all of its tasks waited.
    pub stall_ratio: f64,
}
