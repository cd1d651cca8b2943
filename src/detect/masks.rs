//! What one neighbour tells of the node, so that the next is not blamed for it.

use std::sync::Arc;

/// What is needed of the CPUs to blame a pod for them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CpuLoad {
    pub cpus: f64,
    /// The busy share of them all, and of the busiest one.
    pub busy: f64,
    pub busiest: f64,
}

/// What is needed of a disk to blame a pod for it.
#[derive(Clone, Debug)]
pub(crate) struct DiskLoad {
    /// The name under which cgroups book their I/O on it.
    pub account: Arc<str>,
    pub cost_per_second: f64,
    /// The node's own requests hold each other up, and the host is not at fault.
    pub contended: bool,
    pub is_volume: bool,
}

/// Each detector reads what those before it have set.
#[derive(Clone, Debug, Default)]
pub(crate) struct Masks {
    /// The hypervisor may be at work, so latency and stalls prove nothing else.
    pub has_steal: bool,
    /// The kernel says that no task waits for any I/O.
    pub nothing_waits_for_io: bool,
    pub cpu: Option<CpuLoad>,
    pub disks: Vec<DiskLoad>,
}
