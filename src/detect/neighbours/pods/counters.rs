//! What the pods' cgroups have counted, and how much of it is wanted.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    detect::{ByResource, StallCounters},
    model::{CpuWeight, Moment, Occupant, Resource},
};

#[derive(Clone, Debug)]
pub(crate) struct PodsWanted {
    /// The pressure files that are read of every pod.
    pub pressure: ByResource<bool>,
    /// The pods whose use of those resources is read too. With all pods it is of all resources.
    pub usage: Selection,
    /// Those among them whose threads are read.
    pub threads: Selection,
}

impl PodsWanted {
    pub(crate) const EVERYTHING: Self =
        Self { pressure: [true; 3], usage: Selection::All, threads: Selection::All };
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Selection {
    All,
    /// By UID.
    Only(BTreeSet<Arc<str>>),
}

impl Selection {
    pub(crate) fn has(&self, uid: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(uids) => uids.contains(uid),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PodsReading {
    pub at: Moment,
    /// Sorted by UID.
    pub pods: Vec<PodCounters>,
}

#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(crate) struct PodCounters {
    pub uid: Arc<str>,
    pub occupant: Occupant,
    pub stalls: ByResource<Option<StallCounters>>,
    /// Nothing below was read.
    pub has_only_pressure: bool,
    /// A pod's, in CPUs, as its cgroup's weight gives it away.
    pub cpu_request: Option<f64>,
    /// A tenant's.
    pub cpu_weight: Option<CpuWeight>,
    /// The kubelet's static policy keeps every other pod off its CPUs.
    pub has_exclusive_cpus: bool,
    pub cpu_micros: u64,
    /// For the pod's own cgroup and for each container's.
    pub throttled_micros: BTreeMap<String, u64>,
    /// The cgroups that it lies in, outermost first.
    pub parents: Vec<Arc<ParentCounters>>,
    /// By thread id. Empty where they were not read.
    pub threads: BTreeMap<u32, ThreadTime>,
    /// Requests and bytes, by device. `None` where they were not read.
    pub io: Option<BTreeMap<Arc<str>, [u64; 2]>>,
    /// For each limit in an `io.max`, how long the I/O so far takes at that rate.
    pub micros_at_io_limit: BTreeMap<String, u64>,
    /// Without its page cache. It is read only while some pod stalls on memory.
    pub memory_bytes: Option<u64>,
    /// Of files, that were read again after they had been evicted. It is read with the above.
    pub refaulted_pages: Option<u64>,
    pub is_within_memory_request: bool,
    pub near_memory_limit: bool,
    /// Its containers' included.
    pub memory_limit_hits: Option<u64>,
    /// Its cgroup lacks the controllers that count these.
    pub uncounted: Vec<Resource>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ParentCounters {
    pub path: Arc<str>,
    pub cpu_weight: Option<CpuWeight>,
    pub cpu_micros: u64,
    pub throttled_micros: u64,
    /// Of its own limit only.
    pub memory_limit_hits: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ThreadTime {
    pub running_nanos: u64,
    /// For a CPU.
    pub waiting_nanos: u64,
}
