use std::{sync::Arc, time::Duration};

use derive_more::{Add, Sum};
use serde::{Deserialize, Serialize};

use super::counters::{Disk, DiskHealth, IoCounters};

const SECTOR_BYTES: f64 = 512.0;
pub(crate) const BYTES_LIKE_A_REQUEST: f64 = 65_536.0;
/// With this share of the time busy, the busy time says no more about the device.
const ALWAYS_BUSY: f64 = 0.9;
const DEEP_QUEUE: f64 = 4.0;

#[derive(Clone, Debug)]
pub(crate) struct DiskRates {
    pub disk: Arc<Disk>,
    pub work: Option<IoWork>,
    pub in_flight: u64,
    pub health: DiskHealth,
}

/// One measure for small and large requests, since a device can run out of either.
pub(crate) fn io_cost(requests: f64, bytes: f64) -> f64 {
    requests + bytes / BYTES_LIKE_A_REQUEST
}

/// Requests completed, and the bytes and seconds that they took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, Sum, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct IoWork {
    pub span: f64,
    pub reads: f64,
    pub read_bytes: f64,
    pub read_time: f64,
    pub writes: f64,
    pub write_bytes: f64,
    pub write_time: f64,
    pub discards: f64,
    pub discard_bytes: f64,
    pub discard_time: f64,
    pub flushes: f64,
    /// Time with anything outstanding. It says nothing of how full a parallel device is.
    pub busy_time: f64,
    pub queue_time: f64,
}

impl IoWork {
    pub(crate) fn between(before: &IoCounters, after: &IoCounters, span: Duration) -> Option<Self> {
        const DEEPEST_QUEUE: f64 = 65_536.0;
        const MOST_A_SECOND: f64 = 1e9;
        let span = span.as_secs_f64();
        // A count that falls belongs to a device that was made again.
        let count = |of: fn(&IoCounters) -> u64| {
            Some(of(after).checked_sub(of(before))? as f64)
                .filter(|count| *count <= span * MOST_A_SECOND)
        };
        let time = |of: fn(&IoCounters) -> u64| {
            let wrapped = f64::from((of(after) as u32).wrapping_sub(of(before) as u32)) / 1e3;
            (wrapped <= span.max(1.0) * DEEPEST_QUEUE).then_some(wrapped)
        };
        // A trim can pass over terabytes in a second, so this count has no limit.
        let discarded = after.discard_sectors.saturating_sub(before.discard_sectors);
        (span > 0.0).then_some(Self {
            span,
            reads: count(|io| io.reads)?,
            read_bytes: count(|io| io.read_sectors)? * SECTOR_BYTES,
            read_time: time(|io| io.read_ms)?,
            writes: count(|io| io.writes)?,
            write_bytes: count(|io| io.write_sectors)? * SECTOR_BYTES,
            write_time: time(|io| io.write_ms)?,
            discards: count(|io| io.discards)?,
            discard_bytes: discarded as f64 * SECTOR_BYTES,
            discard_time: time(|io| io.discard_ms)?,
            flushes: count(|io| io.flushes)?,
            busy_time: time(|io| io.busy_ms)?.min(span),
            queue_time: time(|io| io.queue_ms)?,
        })
    }

    pub(crate) fn requests(&self) -> f64 {
        self.reads + self.writes
    }

    pub(crate) fn read_await(&self) -> Option<f64> {
        (self.reads > 0.0).then(|| self.read_time / self.reads)
    }

    pub(crate) fn write_await(&self) -> Option<f64> {
        (self.writes > 0.0).then(|| self.write_time / self.writes)
    }

    pub(crate) fn iops(&self) -> f64 {
        self.requests() / self.span
    }

    pub(crate) fn request_bytes(&self) -> f64 {
        ((self.read_bytes + self.write_bytes) / self.requests()).max(SECTOR_BYTES)
    }

    pub(crate) fn cost_per_second(&self) -> f64 {
        io_cost(self.requests(), self.read_bytes + self.write_bytes) / self.span
    }

    /// The time from submission to completion, summed over reads and writes.
    pub(crate) fn wait(&self) -> f64 {
        self.read_time + self.write_time
    }

    pub(crate) fn latency(&self) -> f64 {
        if self.requests() > 0.0 { self.wait() / self.requests() } else { 0.0 }
    }

    /// The mean number of reads and writes outstanding.
    pub(crate) fn queue(&self) -> f64 {
        self.wait() / self.span
    }

    /// The time with a read or a write outstanding, and no discard in their way.
    ///
    /// It cannot exceed their wait. `busy_time` can: kernels before mid-2024 book a whole tick for a
    /// quick request, and a leaked in-flight count keeps a disk busy for ever.
    pub(crate) fn busy(&self) -> f64 {
        (self.busy_time - self.discard_time).min(self.wait()).max(0.0)
    }

    pub(crate) fn busy_ratio(&self) -> f64 {
        self.busy() / self.span
    }

    pub(crate) fn is_never_idle(&self) -> bool {
        self.busy_ratio() >= ALWAYS_BUSY
    }

    /// While the disk was busy, many requests were waiting.
    pub(crate) fn is_deep(&self) -> bool {
        self.busy() > 0.0 && self.wait() >= DEEP_QUEUE * self.busy()
    }

    pub(crate) fn has_a_standing_queue(&self) -> bool {
        self.is_deep() && self.is_never_idle()
    }

    /// Each request is sent when another ends, so the disk sets the pace. Requests that come at
    /// random would leave it idle more often.
    pub(crate) fn is_waited_on(&self) -> bool {
        self.busy_ratio() >= 0.99 || self.is_never_idle() && self.queue() < 2.0
    }

    /// The disk keeps up with its load.
    pub(crate) fn has_room(&self) -> bool {
        !(self.is_waited_on() || self.has_a_standing_queue())
    }

    /// The sum of both, in which this one stands for `memory_seconds` at most.
    pub(crate) fn followed_by(&self, next: &Self, memory_seconds: f64) -> Self {
        let kept = (memory_seconds / self.span).min(1.0);
        self.map(|amount| amount * kept) + *next
    }

    /// Its requests are of about the same size and mix.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let differs_by = |amount: fn(&Self) -> f64| {
            (amount(self) / self.requests() - amount(other) / other.requests()).abs()
        };
        (1.0 / 1.5..=1.5).contains(&(self.request_bytes() / other.request_bytes()))
            && differs_by(|work| work.writes) <= 0.2
            && differs_by(|work| work.flushes) <= 0.1
    }

    pub(crate) fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        Self {
            span: change(self.span),
            reads: change(self.reads),
            read_bytes: change(self.read_bytes),
            read_time: change(self.read_time),
            writes: change(self.writes),
            write_bytes: change(self.write_bytes),
            write_time: change(self.write_time),
            discards: change(self.discards),
            discard_bytes: change(self.discard_bytes),
            discard_time: change(self.discard_time),
            flushes: change(self.flushes),
            busy_time: change(self.busy_time),
            queue_time: change(self.queue_time),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn disk_times_wrap_at_32_bits() {
        let before = IoCounters { read_ms: u64::from(u32::MAX) - 99, ..IoCounters::default() };
        let after = IoCounters { reads: 100, read_ms: 400, ..IoCounters::default() };
        assert_eq!(IoWork::between(&before, &after, SECOND).unwrap().read_await(), Some(0.005));
    }

    #[test]
    fn a_disk_made_again_or_a_counter_that_leaps_gives_no_rate() {
        let before = IoCounters { reads: 900, read_ms: 500, ..IoCounters::default() };
        for after in [
            IoCounters { reads: 5, ..before },
            IoCounters { read_ms: 499, ..before },
            IoCounters { reads: 1 << 50, ..before },
            IoCounters { read_ms: 1 << 30, ..before },
        ] {
            assert_eq!(IoWork::between(&before, &after, SECOND), None);
        }
    }
}
