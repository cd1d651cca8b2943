use std::{sync::Arc, time::Duration};

use derive_more::{Add, Sum};

use crate::detect::counters::{Disk, Health, IoCounters};

const SECTOR_BYTES: f64 = 512.0;

#[derive(Clone, Debug)]
pub(crate) struct DiskRates {
    pub disk: Arc<Disk>,
    pub work: Option<IoWork>,
    pub in_flight: u64,
    pub health: Health,
}

/// One measure for small and large requests, since a device can run out of either.
pub(crate) fn io_cost(requests: f64, bytes: f64) -> f64 {
    const BYTES_LIKE_A_REQUEST: f64 = 65_536.0;
    requests + bytes / BYTES_LIKE_A_REQUEST
}

/// Requests completed, and the bytes and seconds that they took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, Sum)]
pub(crate) struct IoWork {
    pub span: f64,
    pub reads: f64,
    pub read_bytes: f64,
    pub read_time: f64,
    pub writes: f64,
    pub write_bytes: f64,
    pub write_time: f64,
    pub discards: f64,
    pub discard_time: f64,
    pub flushes: f64,
    /// Time with anything outstanding. It says nothing of how full a parallel device is.
    pub busy_time: f64,
    pub queue_time: f64,
}

impl IoWork {
    pub(super) fn between(before: &IoCounters, after: &IoCounters, span: Duration) -> Option<Self> {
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
        (span > 0.0).then_some(Self {
            span,
            reads: count(|io| io.reads)?,
            read_bytes: count(|io| io.read_sectors)? * SECTOR_BYTES,
            read_time: time(|io| io.read_ms)?,
            writes: count(|io| io.writes)?,
            write_bytes: count(|io| io.write_sectors)? * SECTOR_BYTES,
            write_time: time(|io| io.write_ms)?,
            discards: count(|io| io.discards)?,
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

    pub(crate) fn queue_depth(&self) -> f64 {
        self.queue_time / self.span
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
