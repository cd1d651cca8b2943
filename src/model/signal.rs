//! The sources of evidence that a node may offer.

use serde::Serialize;
use strum::{AsRefStr, Display, EnumString};

use super::Word;

/// A source of evidence. One that a node does not offer is a blind spot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, AsRefStr, Display, EnumString)]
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
    #[serde(untagged)]
    #[strum(default, transparent)]
    Later(Word),
}

impl Signal {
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
            Self::Later(_) => "",
        }
    }
}
