use std::sync::Arc;

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// A source of evidence. One that a node does not offer is a blind spot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Signal {
    Steal,
    Pressure,
    Disks,
}

/// The last few seconds, as the detector saw them. `None` is unknown, never zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Signals {
    pub cpu: Option<CpuSignals>,
    pub pressure: Vec<Stall>,
    pub disks: Vec<DiskSignals>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CpuSignals {
    pub busy_ratio: f64,
    /// Stolen time over all CPU time, where the hypervisor reports it.
    pub steal_ratio: Option<f64>,
    /// The same by CPU number.
    pub steal_by_cpu: Vec<(u32, f64)>,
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
    /// Also any disk whose role is not known.
    System,
    LocalSsd,
    /// A pod's network volume, which would follow the pod to another node.
    Volume,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DiskSignals {
    pub name: Arc<str>,
    pub role: DiskRole,
    pub read_iops: Option<f64>,
    pub write_iops: Option<f64>,
    pub read_bytes_per_second: Option<f64>,
    pub write_bytes_per_second: Option<f64>,
    pub read_await_seconds: Option<f64>,
    pub write_await_seconds: Option<f64>,
    pub queue_depth: Option<f64>,
    /// What this disk has taken for like work, once it has a history of it.
    pub baseline_await_seconds: Option<f64>,
}
