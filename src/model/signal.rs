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
    Pauses,
    /// The timed loops.
    Speed,
    Pressure,
    Disks,
    /// Without them, a disk that may be a pod's volume counts as one.
    Mounts,
    PodUsage,
    PodPressure,
    /// Stands in for the pods' CPU pressure.
    PodThreads,
    PodIo,
    PodMemory,
    Network,
    PodNetwork,
    NetworkAllowances,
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
                "Without steal, cpu-steal may go unseen. The probe needs cpu.probe, a virtual \
                 machine whose timers are steady, and a minute to learn."
            }
            Self::Pauses => {
                "A stopped machine goes unseen, and may be taken for steal. It takes the running \
                 kernel's /proc, with scheduler statistics."
            }
            Self::Speed => {
                "slow-host goes unseen. It takes cpu.probe, a virtual machine, and 20 moments in \
                 an hour in which the node is under 25% busy."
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
                 The agent must be able to read the host's /proc/1/mountinfo. With the chart, set \
                 agent.hostMounts, and under SELinux give the agent the type spc_t."
            }
            Self::PodUsage => {
                "No finding on pods or tenants is made. On Kubernetes it takes running pods, \
                 agent.hostMounts in the chart, and the same cgroup driver in the kubelet and the \
                 runtime. Elsewhere it takes patterns in tenants that match."
            }
            Self::PodPressure => {
                "Waits for a disk or for memory go unseen, and those for a CPU unless pod-threads \
                 is offered. It takes pod-usage, cgroup v2 or a hybrid tree, and psi=1."
            }
            Self::PodThreads => "It takes the host's /proc, mounted without hidepid.",
            Self::PodIo => {
                "Who fills a disk cannot be told, since some cgroups have no io.stat. Turn on the \
                 io controller: under systemd, set IOAccounting=yes on the unit, or \
                 DefaultIOAccounting=yes in system.conf."
            }
            Self::PodMemory => {
                "Who holds the memory cannot be told, since some cgroups do not count it. Turn on \
                 the memory controller: boot with cgroup_enable=memory, and under systemd set \
                 MemoryAccounting=yes."
            }
            Self::Network => {
                "No finding on the network is made. The agent must be able to read the host's \
                 /proc/1/net. With the chart, set agent.hostMounts."
            }
            Self::PodNetwork => {
                "Who loses packets, and who fills the link, cannot be told. It takes pod-usage, \
                 and the host's /proc, mounted without hidepid."
            }
            Self::NetworkAllowances => {
                "AWS's network limits show only by the packets that pods lose. ENA's counters take \
                 the host's network, which an agent has only without Kubernetes."
            }
            Self::SsdTemperature => {
                "Overheating goes unseen. It takes CONFIG_NVME_HWMON or the logs of ssd-smart, \
                 and for a SATA disk the module drivetemp."
            }
            Self::SsdSmart => {
                "Wear and warnings go unseen. Those of NVMe disks take CAP_SYS_ADMIN: set \
                 agent.nvmeLogs in the chart, or under systemd set disks.nvmeLogs and install the \
                 drop-in nvme-logs.conf. Those of SATA disks are not read."
            }
            Self::SsdSpace => "ssd-full goes unseen. List the SSDs' mounts in disks.mounts.",
            Self::Later(_) => "",
        }
    }
}
