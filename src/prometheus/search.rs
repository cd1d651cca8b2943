//! Which machines are asked for, and at which times.

use std::{collections::BTreeMap, ops::RangeInclusive};

pub(super) type Labels = BTreeMap<String, String>;

/// Evenly spaced Unix seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub start: i64,
    pub end: i64,
    pub step: i64,
}

impl Grid {
    pub(super) fn len(self) -> i64 {
        (self.end - self.start) / self.step + 1
    }

    pub(super) fn pieces(self, steps: i64) -> impl Iterator<Item = Self> {
        (0..self.len()).step_by(steps as usize).map(move |first| Self {
            start: self.start + first * self.step,
            end: self.start + ((first + steps).min(self.len()) - 1) * self.step,
            step: self.step,
        })
    }

    /// For labels, which seldom change. Each point stands for the step that ends at it.
    pub(super) fn coarse(self) -> Self {
        const POINTS: i64 = 24;
        let step = self.step * (self.len() / POINTS + 1);
        Self { start: self.end - (POINTS - 1) * step, end: self.end, step }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Search {
    pub grid: Grid,
    /// Label matchers, without their braces.
    pub selector: String,
    /// Tried before the usual labels that name a node.
    pub node_label: Option<String>,
}

pub(super) type Span = RangeInclusive<i64>;

pub(super) const CPU: &str = "node_cpu_seconds_total";

pub(super) const DISK_METRICS: [&str; 13] = [
    "node_disk_reads_completed_total",
    "node_disk_read_time_seconds_total",
    "node_disk_read_bytes_total",
    "node_disk_writes_completed_total",
    "node_disk_write_time_seconds_total",
    "node_disk_written_bytes_total",
    "node_disk_discards_completed_total",
    "node_disk_discarded_sectors_total",
    "node_disk_discard_time_seconds_total",
    "node_disk_flush_requests_total",
    "node_disk_io_now",
    "node_disk_io_time_seconds_total",
    "node_disk_io_time_weighted_seconds_total",
];

/// The last two are of each CPU.
pub(super) const NETWORK_METRICS: [&str; 6] = [
    "node_nf_conntrack_entries",
    "node_nf_conntrack_stat_drop",
    "node_nf_conntrack_stat_early_drop",
    "node_nf_conntrack_stat_insert_failed",
    "node_softnet_processed_total",
    "node_softnet_dropped_total",
];
