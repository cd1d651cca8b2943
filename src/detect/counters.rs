//! What the kernel has counted since boot, as read at one moment.

use std::{collections::BTreeMap, sync::Arc};

use derive_more::{Add, Sub};

use crate::model::{DiskRole, Moment, Occupant, Space};

/// A part that could not be read is `None` or empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counters {
    pub at: Moment,
    pub cpu: Option<CpuCounters>,
    pub pressure: ByResource<Option<StallCounters>>,
    pub disks: Vec<DiskCounters>,
    pub sees_mounts: bool,
    pub spaces: Vec<Space>,
    /// Since the last sample.
    pub probe: Option<Lateness>,
    /// One that has ended since the last sample.
    pub burst: Option<Burst>,
    /// Of the cgroups that hold all pods.
    pub pressure_of_pods: ByResource<Option<StallCounters>>,
    /// `None` when they were not read.
    pub pods: Option<PodsReading>,
}

/// One value for each of [`Resource::VARIANTS`](crate::model::Resource), in that order.
pub(crate) type ByResource<T> = [T; 3];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CpuCounters {
    pub all: Ticks,
    /// Online CPUs only, by rising number, so there can be gaps.
    pub each: Vec<(u32, Ticks)>,
}

/// Hundredths of a second. `idle` includes I/O wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Ticks {
    pub busy: u64,
    pub idle: u64,
    pub steal: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct StallCounters {
    pub some_micros: u64,
    pub full_micros: Option<u64>,
}

/// A device that does its own I/O, as opposed to a partition or a layer above others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Disk {
    pub name: Arc<str>,
    /// Where cgroups book their I/O on it: under its name, or that of its multipath head.
    pub account: Arc<str>,
    pub role: DiskRole,
    pub model: Option<Arc<str>>,
    /// The md array that it is a member of.
    pub raid_set: Option<Arc<str>>,
    pub serial: Option<Arc<str>>,
    pub sectors: Option<u64>,
    /// The mounts are known, and none is on it.
    pub is_unmounted: bool,
    /// If it counts as a volume, that is only because the mounts are hidden.
    pub may_be_the_nodes: bool,
}

/// When it changes, what was learned of the disk no longer applies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DiskIdentity<'a> {
    pub model: Option<&'a str>,
    pub serial: Option<&'a str>,
    pub sectors: Option<u64>,
}

impl Disk {
    pub(crate) fn identity(&self) -> DiskIdentity<'_> {
        let (model, serial) = (self.model.as_deref(), self.serial.as_deref());
        DiskIdentity { model, serial, sectors: self.sectors }
    }
}

impl DiskIdentity<'_> {
    /// A serial number that is not known yet may be any.
    pub(crate) fn may_be(&self, other: &Self) -> bool {
        (self.model, self.sectors) == (other.model, other.sectors)
            && self.serial.zip(other.serial).is_none_or(|(a, b)| a == b)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct DiskCounters {
    pub disk: Arc<Disk>,
    pub io: Option<IoCounters>,
    pub health: Health,
}

/// Times are milliseconds in 32 bits, and wrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct IoCounters {
    pub reads: u64,
    pub read_sectors: u64,
    pub read_ms: u64,
    pub writes: u64,
    pub write_sectors: u64,
    pub write_ms: u64,
    pub discards: u64,
    pub discard_sectors: u64,
    pub discard_ms: u64,
    pub flushes: u64,
    pub in_flight: u64,
    pub busy_ms: u64,
    pub queue_ms: u64,
}

/// What a device last said of itself.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Health {
    pub celsius: Option<f64>,
    pub limit_celsius: Option<f64>,
    pub heat_alarm: bool,
    pub smart: Option<Smart>,
    /// Time for which the provider found the node's demand above its allowance.
    pub over_limit_micros: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Smart {
    /// The critical warning bits.
    pub warnings: u8,
    pub spare_percent: u8,
    pub worn_percent: u8,
    pub media_errors: u64,
    pub throttled_seconds: u64,
}

impl Smart {
    pub(crate) fn worn_ratio(self) -> f64 {
        f64::from(self.worn_percent) / 100.0
    }
}

/// Wake-ups and their summed lateness, net of the wait on the guest's own run queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, Sub)]
pub(crate) struct Lateness {
    pub wakeups: f64,
    pub seconds: f64,
}

impl Lateness {
    pub(crate) fn mean(self) -> f64 {
        self.seconds / self.wakeups
    }
}

/// The seconds for which this kernel ran a spinning thread, and those of them that it lost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Burst {
    pub asked: f64,
    pub lost: f64,
}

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
