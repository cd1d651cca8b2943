//! What the pods' cgroups have counted.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    detect::{ByResource, StallCounters},
    model::{Moment, Occupant},
};

#[derive(Clone, Debug, Default)]
pub(crate) struct PodsReading {
    pub at: Moment,
    /// Sorted by UID.
    pub pods: Vec<PodCounters>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PodCounters {
    pub uid: Arc<str>,
    pub occupant: Occupant,
    /// In CPUs, as its cgroup's weight gives it away.
    pub cpu_request: Option<f64>,
    /// The kubelet's static policy keeps every other pod off its CPUs.
    pub has_exclusive_cpus: bool,
    pub cpu_micros: u64,
    /// For the pod's own cgroup and for each container's.
    pub throttled_micros: BTreeMap<String, u64>,
    pub stalls: ByResource<Option<StallCounters>>,
    /// Requests and bytes, by device.
    pub io: BTreeMap<Arc<str>, [u64; 2]>,
    /// Without its page cache. It is read only while some pod stalls on memory.
    pub memory_bytes: Option<u64>,
    /// It is Guaranteed, so its limit is its request.
    pub is_within_memory_request: bool,
    pub near_memory_limit: bool,
    /// Its containers' included.
    pub memory_limit_hits: Option<u64>,
}
