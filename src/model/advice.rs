//! Everything that partywall advises about a finding. Findings, the plan and `explain` all quote it
//! from here, so that they cannot disagree.

use std::fmt;

use super::{DiskRole, Occupant, Resource};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Advice {
    LeaveHost,
    ReplaceDrainedHost,
    ReplaceFailingSsd,
    PlanSsdReplacement,
    UseFixedPerformance,
    CheckVolume,
    NameTheDisk,
    AddDiskCapacity(DiskRole),
    RaiseMachineAllowance,
    FreeSpace,
    RaiseCpuLimit,
    RaiseMemoryLimit,
    /// For a pod that waits for CPU. It needs this many CPUs.
    RaiseVictimRequest(f64),
    /// For the pods that wait because of an offender, where what they need is not known.
    RaiseVictimsRequests,
    /// For the greatest user of a resource. CPU is shared by requests, so a higher request would
    /// give it even more.
    RestrainUser(Resource),
    /// For the greatest user of a disk, where it thrashes at its own memory limit.
    EndThrashing,
    RestrainSystemProcesses,
    /// A tenant's weight counts only beside the others', so there is no figure to give.
    RaiseVictimWeight,
    RestrainTenant(Resource),
    RestrainProcessesOfNoTenant,
}

impl Advice {
    /// In the order in which to try them.
    pub(crate) fn for_noisy(occupant: Occupant, resource: Resource) -> Vec<Self> {
        match (occupant, resource) {
            (Occupant::Pod, Resource::Cpu) => {
                vec![Self::RaiseVictimsRequests, Self::RestrainUser(resource)]
            }
            (Occupant::Tenant, Resource::Cpu) => {
                vec![Self::RaiseVictimWeight, Self::RestrainTenant(resource)]
            }
            (Occupant::Pod, Resource::Io | Resource::Memory) => vec![Self::RestrainUser(resource)],
            (Occupant::Tenant, Resource::Io | Resource::Memory) => {
                vec![Self::RestrainTenant(resource)]
            }
        }
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LeaveHost => "Move work off this node, and replace it if this lasts.",
            Self::ReplaceDrainedHost => {
                "Nothing is left to move. Replace the node if this lasts. Unless an order holds it, it \
                 is released once it recovers."
            }
            Self::ReplaceFailingSsd => "Save what is on the SSD, and replace the node.",
            Self::PlanSsdReplacement => "It still works: plan to replace it, and keep backups.",
            Self::UseFixedPerformance => {
                "Use a fixed-performance instance type, or allow unlimited credit."
            }
            Self::CheckVolume => {
                "The volume would follow its pod to another node: check its limits, its burst \
                 balance and the storage service."
            }
            Self::NameTheDisk => {
                "It cannot be told from a pod's volume, so the node is not marked. If it is the \
                 node's own disk, say so in disks.overrides."
            }
            Self::AddDiskCapacity(DiskRole::System) => {
                "Give the pool a larger or faster disk, local SSDs, or fewer such pods a node."
            }
            Self::AddDiskCapacity(DiskRole::LocalSsd) => {
                "Give the pool more local SSDs, or fewer such pods a node."
            }
            Self::AddDiskCapacity(DiskRole::Volume) => {
                "Give the volume more IOPS or throughput, or check the instance's own limit."
            }
            Self::RaiseMachineAllowance => {
                "Use an instance type with a higher I/O limit, or lower the other disk's limit."
            }
            Self::FreeSpace => {
                "Clear it, limit the pods' ephemeral storage, or give the pool more local SSDs."
            }
            Self::RaiseCpuLimit => "Raise its CPU limit, or remove it.",
            Self::RaiseMemoryLimit => "Raise its memory limit.",
            Self::RaiseVictimRequest(cpus) => {
                return write!(f, "Raise the waiting pod's CPU request to {:.0}m.", cpus * 1e3);
            }
            Self::RaiseVictimsRequests => "Raise the CPU requests of the pods that wait.",
            Self::RestrainUser(Resource::Cpu) => {
                "A CPU limit on the greatest user also helps, and so does moving one of the pods. \
                 Do not raise the greatest user's request: it would get even more."
            }
            Self::RestrainUser(Resource::Io) => {
                "Give the greatest user a volume or a node of its own."
            }
            Self::RestrainUser(Resource::Memory) => {
                "Give the greatest user a memory limit, or move one of the pods."
            }
            Self::EndThrashing => "Raise the memory limit of the greatest user.",
            Self::RestrainSystemProcesses => {
                "Find the processes outside pods that use the CPU, and limit them or reserve CPU \
                 for them in the kubelet's systemReserved."
            }
            Self::RaiseVictimWeight => {
                "Give each tenant that waits several times the CPU weight of the greatest user."
            }
            Self::RestrainTenant(Resource::Cpu) => {
                "A CPU limit on the greatest user also helps, and so does moving one of them."
            }
            Self::RestrainTenant(Resource::Io) => {
                "Limit the I/O of the greatest user, or give it a disk or a host of its own."
            }
            Self::RestrainTenant(Resource::Memory) => {
                "Give the greatest user a memory limit, or move one of them."
            }
            Self::RestrainProcessesOfNoTenant => {
                "Find the processes outside the tenants that use the CPU, and limit them."
            }
        })
    }
}
