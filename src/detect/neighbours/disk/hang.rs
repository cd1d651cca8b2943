//! A hung device completes nothing, so it has no latency to compare.

use std::time::Duration;

use super::rates::IoWork;

/// Counts above this are a gauge that has gone below zero.
const MOST_IN_FLIGHT: u64 = 1 << 20;
/// A count that grows by this much while nothing completes is no leak.
const FILLED_UP: u64 = 4;
const TELLING_SILENCE: f64 = 3.0;
/// A trim is taken to go on for this many times as long as its last long discard took.
const TRIM_GOES_ON: f64 = 3.0;

#[derive(Debug, Default)]
pub(super) struct Hang {
    /// Seconds with requests outstanding and none completed.
    silence: f64,
    waiting: u64,
    /// Some kernels leak in-flight counts, which makes an idle disk look hung.
    leaked: u64,
    /// The count before the last completion, or when the disk was first seen.
    before_silence: Option<u64>,
    /// Seconds for which a discard that has yet to end may hold everything up.
    trim_left: f64,
}

impl Hang {
    pub(super) fn is_beyond_leaks(&self, in_flight: u64) -> bool {
        in_flight > self.leaked && in_flight <= MOST_IN_FLIGHT
    }

    /// A discard is counted only once it ends, so the last one has to speak for the next.
    pub(super) fn is_trimming(&self) -> bool {
        self.trim_left > 0.0
    }

    /// Returns how many requests have waited, and for how long at least.
    ///
    /// A count that nothing waits for is a leak. A queue that fills up is never one.
    pub(super) fn observe(
        &mut self,
        work: &IoWork,
        in_flight: u64,
        something_may_wait: bool,
    ) -> Option<(u64, Duration)> {
        let in_flight = if in_flight <= MOST_IN_FLIGHT { in_flight } else { 0 };
        // Discards that were held up by a hang are no trim. Those of a trim hold up the rest.
        let each_discard = work.discard_time / work.discards.max(1.0);
        let is_a_trim = each_discard >= TELLING_SILENCE && work.discard_bytes >= work.write_bytes;
        self.trim_left =
            if is_a_trim { TRIM_GOES_ON * each_discard } else { self.trim_left - work.span };
        let completed = work.requests() + work.discards + work.flushes > 0.0;
        // The device answered at once and the count stayed up, so nothing was really waiting.
        let waited = work.wait() + work.discard_time;
        if completed && self.silence >= TELLING_SILENCE && waited < self.silence / 2.0 {
            self.leaked += self.waiting;
        }
        self.leaked = self.leaked.min(in_flight);

        let waiting = in_flight - self.leaked;
        if completed && self.before_silence.is_some() {
            self.before_silence = Some(self.waiting.min(waiting));
        }
        let has_filled_up = waiting >= *self.before_silence.get_or_insert(waiting) + FILLED_UP;
        let is_stuck = !completed && waiting > 0 && self.waiting > 0;
        self.silence = if is_stuck { self.silence + work.span } else { 0.0 };
        self.waiting = waiting;
        // A disk that has leaked before is likely to be leaking again.
        let is_believed = something_may_wait && self.leaked == 0;
        let is_hung = self.silence >= TELLING_SILENCE && (has_filled_up || is_believed);
        is_hung.then(|| (waiting, Duration::from_secs_f64(self.silence)))
    }
}

/// The mean latency of a disk that is never idle, yet completes next to nothing.
pub(super) fn crawl(recent: &IoWork) -> Option<f64> {
    const CRAWLING_SECONDS: f64 = 1.0;
    // Trimming a file system holds up everything else, and is the node's own doing.
    let is_stuck = recent.is_never_idle() && recent.iops() < 1.0 && recent.discards == 0.0;
    (is_stuck && recent.latency() >= CRAWLING_SECONDS).then(|| recent.latency())
}
