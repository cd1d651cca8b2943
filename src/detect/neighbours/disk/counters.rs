//! A disk, what the kernel has counted of it, and what it says of itself.

use std::sync::Arc;

use crate::model::DiskRole;

/// A device that does its own I/O, as opposed to a partition or a layer above others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
    /// A path to a disk also answers to that disk's name.
    pub(crate) fn is_called(&self, name: &str) -> bool {
        *self.name == *name || *self.account == *name
    }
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
    pub health: DiskHealth,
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
pub(crate) struct DiskHealth {
    pub celsius: Option<f64>,
    pub limit_celsius: Option<f64>,
    pub heat_alarm: bool,
    pub smart: Option<Smart>,
    /// Time for which the provider found the node's demand above its allowance.
    pub over_limit_micros: Option<u64>,
    /// Its RAID set is being checked or rebuilt.
    pub is_resyncing: bool,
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
