//! Everything that partywall advises about a finding. Findings, the plan and `explain` all quote it
//! from here, so that they cannot disagree.

use super::{CpuWeight, DiskRole, Occupant, Resource, text::bit_rate};

#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
pub(crate) enum Advice {
    #[display("Move work off this node, and replace it if this lasts.")]
    LeaveHost,
    #[display(
        "Nothing is left to move. Replace the node if this lasts. Unless an order holds it, it is \
         released once it recovers."
    )]
    ReplaceDrainedHost,
    #[display("Save what is on the SSD, and replace the node.")]
    ReplaceFailingSsd,
    #[display("It still works: plan to replace it, and keep backups.")]
    PlanSsdReplacement,
    #[display("Use a fixed-performance instance type, or allow unlimited credit.")]
    UseFixedPerformance,
    #[display(
        "The volume would follow its pod to another node: check its limits, its burst balance and \
         the storage service."
    )]
    CheckVolume,
    #[display(
        "It cannot be told from a pod's volume, so the node is not marked. If it is the node's own \
         disk, say so in disks.overrides."
    )]
    NameTheDisk,
    #[display("{}", more_capacity(*_0))]
    AddDiskCapacity(DiskRole),
    #[display("Use an instance type with a higher I/O limit, or lower the other disk's limit.")]
    RaiseMachineAllowance,
    #[display("It ends by itself. To leave more for other work, lower the set's sync_speed_max.")]
    AwaitResync,
    #[display("Clear it, limit the space that each workload may take, or add local SSDs.")]
    FreeSpace,
    #[display("Raise its CPU limit, or remove it.")]
    RaiseCpuLimit,
    #[display("Raise that limit, or run fewer beneath it.")]
    RaiseSharedCpuLimit,
    #[display("Raise its memory limit.")]
    RaiseMemoryLimit,
    /// With the CPUs that it needs.
    #[display("Raise the waiting pod's CPU request to {:.0}m.", _0 * 1e3)]
    RaiseVictimRequest(f64),
    #[display("Raise the CPU requests of the pods that wait.")]
    RaiseVictimsRequests,
    #[display("Raise the weight of each tenant that waits to {_0}.")]
    RaiseVictimWeight(CpuWeight),
    /// For where they may lie in different cgroups.
    #[display(
        "Give each tenant that waits four times the greatest user's cpu.weight. If they lie in \
         different slices, it is the slices' weights that count."
    )]
    OutweighGreatestUser,
    #[display("{}", restraint(*_0, *_1))]
    RestrainUser(Occupant, Resource),
    /// For the greatest user of a disk, where it thrashes at its own memory limit.
    #[display("Raise the memory limit of the greatest user.")]
    EndThrashing,
    #[display(
        "Find the processes outside pods that use the CPU, and limit them or reserve CPU for them \
         in the kubelet's systemReserved."
    )]
    RestrainSystemProcesses,
    #[display("Find the processes outside the tenants that use the CPU, and limit them.")]
    RestrainProcessesOfNoTenant,
    /// With the bytes a second that would leave the others room.
    #[display("{}", bandwidth_limit(*_0, *_1, *_2))]
    LimitBandwidth(Occupant, Direction, f64),
    #[display("Use an instance type with more bandwidth, or put less such work on a node.")]
    AddBandwidth,
    #[display(
        "Give the greatest users bandwidth limits, or use an instance type with more bandwidth."
    )]
    ShareBandwidth,
    #[display("Raise net.netfilter.nf_conntrack_max, or have clients keep their connections open.")]
    EnlargeConntrack,
    #[display(
        "Leave the node more CPU, spread its receive queues over more CPUs, or raise \
         net.core.netdev_max_backlog."
    )]
    SpeedUpReceiving,
    #[display("Use a larger instance type, or security groups whose connections are not tracked.")]
    TrackFewerConnections,
    #[display("Cache DNS answers on the node, and ask the metadata and time services less often.")]
    AskLinkLocalLess,
    #[display("{}", more_cpu(*_0))]
    GiveItMoreCpu(Occupant),
    #[display("New work would be faster on another node. Replace this one if speed matters.")]
    AvoidSlowHost,
    #[display(
        "A pause or two, as of a live migration, need nothing. Replace the node if they recur."
    )]
    AwaitMorePauses,
}

/// Of traffic, as a pod or a node sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Direction {
    Egress,
    Ingress,
}

impl Advice {
    /// In the order in which to try them. `weight` is the greatest user's.
    pub(crate) fn for_noisy(
        occupant: Occupant,
        resource: Resource,
        weight: Option<CpuWeight>,
    ) -> Vec<Self> {
        let restrain = Self::RestrainUser(occupant, resource);
        match (occupant, resource) {
            (Occupant::Pod, Resource::Cpu) => vec![Self::RaiseVictimsRequests, restrain],
            (Occupant::Tenant, Resource::Cpu) => match weight {
                Some(weight) => vec![Self::RaiseVictimWeight(weight.outweighed()), restrain],
                None => vec![Self::OutweighGreatestUser, restrain],
            },
            (_, Resource::Io | Resource::Memory | Resource::Network) => vec![restrain],
        }
    }
}

fn more_capacity(role: DiskRole) -> &'static str {
    match role {
        DiskRole::System => {
            "Give the pool a larger or faster disk, local SSDs, or less such work a node."
        }
        DiskRole::LocalSsd => "Give the pool more local SSDs, or less such work a node.",
        DiskRole::Volume => {
            "Give the volume more IOPS or throughput, or check the instance's own limit."
        }
    }
}

fn restraint(occupant: Occupant, resource: Resource) -> &'static str {
    use {
        Occupant::{Pod, Tenant},
        Resource::{Cpu, Io, Memory, Network},
    };
    match (occupant, resource) {
        (Pod, Cpu) => {
            "A CPU limit on the greatest user also helps, and so does moving one of the pods. Do \
             not raise the greatest user's request: it would get even more."
        }
        (Pod, Io) => "Give the greatest user a volume or a node of its own.",
        (Pod, Memory) => "Give the greatest user a memory limit, or move one of the pods.",
        (Tenant, Cpu) => {
            "A CPU limit on the greatest user also helps, and so does moving one of them."
        }
        (Tenant, Io) => {
            "Limit the I/O of the greatest user, or give it a disk or a host of its own."
        }
        (Tenant, Memory) => "Give the greatest user a memory limit, or move one of them.",
        (Pod | Tenant, Network) => {
            "Give the greatest user a bandwidth limit. If it were moved, it would fill the next link."
        }
    }
}

fn bandwidth_limit(occupant: Occupant, direction: Direction, bytes_per_second: f64) -> String {
    let bits = 8.0 * bytes_per_second;
    let limit = match occupant {
        Occupant::Pod => {
            let (scale, suffix) = if bits < 1e7 { (1e3, "k") } else { (1e6, "M") };
            format!(
                "Give it the annotation kubernetes.io/{direction}-bandwidth: {:.0}{suffix}, which \
                 takes a CNI plugin that limits bandwidth.",
                bits / scale
            )
        }
        Occupant::Tenant => {
            format!("Limit its {direction} to {}, as with tc.", bit_rate(bytes_per_second))
        }
    };
    let senders = match direction {
        Direction::Egress => "",
        Direction::Ingress => {
            " A sender that does not back off as TCP does must be limited itself."
        }
    };
    format!(
        "{limit} The figure is an estimate: lower it if the loss goes on, and raise it while the loss stays away.{senders} If it were moved, it would fill the next link."
    )
}

fn more_cpu(occupant: Occupant) -> &'static str {
    match occupant {
        Occupant::Pod => "Raise its CPU request, and its CPU limit if it has one.",
        Occupant::Tenant => "Raise its cpu.weight, and its CPU limit if it has one.",
    }
}
