//! A hung device completes nothing, so it has no latency to compare.

use std::time::Duration;

use super::workload::{ALWAYS_BUSY, FEWEST_REQUESTS, windows_in};
use crate::detect::rates::{DiskRates, IoWork};

/// Counts above this are a gauge that has gone below zero.
const MOST_IN_FLIGHT: u64 = 1 << 20;
const TELLING_SILENCE: f64 = 3.0;

#[derive(Debug, Default)]
pub(super) struct Hang {
    /// Seconds with requests outstanding and none completed.
    silence: f64,
    waiting: u64,
    /// Some kernels leak in-flight counts, which makes an idle disk look hung.
    leaked: u64,
}

impl Hang {
    /// Returns how many requests have waited, and for how long at least.
    pub(super) fn observe(&mut self, rates: &DiskRates) -> Option<(u64, Duration)> {
        let Some(work) = rates.work else {
            (self.silence, self.waiting) = (0.0, 0);
            return None;
        };
        let in_flight = if rates.in_flight <= MOST_IN_FLIGHT { rates.in_flight } else { 0 };
        let completed = work.requests() + work.discards + work.flushes > 0.0;
        // The device answered at once and the count stayed up, so nothing was really waiting.
        let waited = work.read_time + work.write_time + work.discard_time;
        if completed && self.silence >= TELLING_SILENCE && waited < self.silence / 2.0 {
            self.leaked += self.waiting;
        }
        self.leaked = self.leaked.min(in_flight);

        let waiting = in_flight - self.leaked;
        let is_stuck = !completed && waiting > 0 && self.waiting > 0;
        self.silence = if is_stuck { self.silence + work.span } else { 0.0 };
        self.waiting = waiting;
        (self.silence >= TELLING_SILENCE).then(|| (waiting, Duration::from_secs_f64(self.silence)))
    }
}

/// The mean latency of a disk that is never idle, yet completes too little to have a workload.
pub(super) fn crawl(window: &IoWork) -> Option<f64> {
    const CRAWLING_SECONDS: f64 = 1.0;
    let latency = (window.read_time + window.write_time) / window.requests().max(1.0);
    let is_stuck = window.busy_time >= ALWAYS_BUSY * window.span
        && window.requests() < FEWEST_REQUESTS * windows_in(window);
    // Trimming a file system holds up everything else, and is the node's own doing.
    (is_stuck && window.discards == 0.0 && latency >= CRAWLING_SECONDS).then_some(latency)
}
