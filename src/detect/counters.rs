//! What the kernel has counted since boot, as read at one moment.

use std::sync::Arc;

use crate::model::{DiskRole, Moment};

/// A part that could not be read is `None` or empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counters {
    pub at: Moment,
    pub cpu: Option<CpuCounters>,
    pub pressure: ByResource<Option<StallCounters>>,
    pub disks: Vec<DiskCounters>,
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
    pub role: DiskRole,
    pub model: Option<String>,
    /// Model, serial number and size. When it changes, the disk's history no longer applies.
    pub identity: String,
}

#[derive(Clone, Debug)]
pub(crate) struct DiskCounters {
    pub disk: Arc<Disk>,
    pub io: Option<IoCounters>,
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
    pub discard_ms: u64,
    pub flushes: u64,
    pub in_flight: u64,
    pub busy_ms: u64,
    pub queue_ms: u64,
}
