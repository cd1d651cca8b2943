//! What happened between two readings.
//!
//! Each part keeps amounts together with the time that they took, so that intervals add up to a
//! window. A part whose counters are not consistent is unknown for that interval.

use std::{sync::Arc, time::Duration};

use derive_more::{Add, Sum};
use strum::VariantArray;

use super::{
    counters::{
        Burst, ByResource, Counters, CpuCounters, Disk, Health, IoCounters, Lateness,
        StallCounters, Ticks,
    },
    pods::PodUsage,
};
use crate::model::{Resource, Space, Stall};

/// `USER_HZ`, which is 100 on every architecture that Kubernetes runs on.
const TICKS_PER_SECOND: f64 = 100.0;
const SECTOR_BYTES: f64 = 512.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct Rates {
    pub cpu: CpuRates,
    pub pressure: ByResource<Option<StallTime>>,
    pub disks: Vec<DiskRates>,
    pub sees_mounts: bool,
    pub spaces: Vec<Space>,
    pub probe: Option<Lateness>,
    pub burst: Option<Burst>,
    /// Since pods were last read, if they were read now.
    pub pods: Option<PodRates>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PodRates {
    /// With those that are too new to have rates.
    pub found: usize,
    /// Sorted by UID.
    pub usage: Vec<PodUsage>,
}

impl Rates {
    pub(crate) fn between(before: &Counters, after: &Counters) -> Self {
        let span = after.at.since(before.at);
        let cpu = match (&before.cpu, &after.cpu) {
            (Some(before), Some(after)) => CpuRates::between(before, after, span),
            _ => CpuRates::default(),
        };
        let pressure = std::array::from_fn(|resource| {
            StallTime::between(before.pressure[resource]?, after.pressure[resource]?, span)
        });
        let disks = after.disks.iter().map(|now| {
            let earlier = before.disks.iter().find(|earlier| earlier.disk.name == now.disk.name);
            let both = earlier.and_then(|earlier| earlier.io).zip(now.io);
            DiskRates {
                disk: Arc::clone(&now.disk),
                work: both.and_then(|(before, after)| IoWork::between(&before, &after, span)),
                in_flight: now.io.map_or(0, |io| io.in_flight),
                health: now.health,
            }
        });
        let pods = after.pods.as_ref().map(|now| PodRates {
            found: now.pods.len(),
            usage: before
                .pods
                .as_ref()
                .map(|earlier| PodUsage::between(earlier, now))
                .unwrap_or_default(),
        });
        Self {
            cpu,
            pressure,
            disks: disks.collect(),
            sees_mounts: after.sees_mounts,
            spaces: after.spaces.clone(),
            probe: after.probe,
            burst: after.burst,
            pods,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CpuRates {
    pub all: Option<CpuTime>,
    pub each: Vec<(u32, CpuTime)>,
    /// Whether the kernel prints a steal column at all.
    pub has_steal_column: bool,
    /// Steal that has been zero since boot says only that the hypervisor does not report it.
    pub steal_reported: bool,
}

impl CpuRates {
    fn between(before: &CpuCounters, after: &CpuCounters, span: Duration) -> Self {
        const MOST_CPUS: u32 = 1024;
        let mut has_a_broken_clock = false;
        let each: Vec<_> = (after.each.iter())
            .filter_map(|&(id, now)| {
                let earlier = before.each.binary_search_by_key(&id, |(id, _)| *id).ok()?;
                let time = CpuTime::between(before.each[earlier].1, now, span);
                has_a_broken_clock |= time.is_none() && before.each[earlier].1 != now;
                Some((id, time?))
            })
            .collect();
        let summed = || (!each.is_empty()).then(|| each.iter().map(|(_, time)| *time).sum());
        // The summary line jumps when a CPU goes on or offline.
        let all = if before.each.iter().map(|cpu| cpu.0).eq(after.each.iter().map(|cpu| cpu.0)) {
            let cpus = u32::try_from(after.each.len()).ok().filter(|cpus| *cpus > 0);
            let capacity = span.saturating_mul(cpus.unwrap_or(MOST_CPUS));
            let all = CpuTime::between(before.all, after.all, capacity);
            if has_a_broken_clock { all.and_then(|_| summed()) } else { all }
        } else {
            summed()
        };
        Self {
            all,
            each,
            has_steal_column: after.all.steal.is_some(),
            steal_reported: after.all.steal.is_some_and(|ticks| ticks > 0),
        }
    }
}

/// CPU-seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, Sum)]
pub(crate) struct CpuTime {
    pub busy: f64,
    pub idle: f64,
    pub steal: f64,
    /// What the elapsed time has room for.
    pub capacity: f64,
}

impl CpuTime {
    fn between(before: Ticks, after: Ticks, capacity: Duration) -> Option<Self> {
        // I/O wait can fall a little by itself. More than that is a reset or a broken steal clock.
        const TOLERATED_FALL: u64 = 300;
        if capacity.is_zero() || before.idle.saturating_sub(after.idle) >= TOLERATED_FALL {
            return None;
        }
        let seconds = |ticks: u64| ticks as f64 / TICKS_PER_SECOND;
        let time = Self {
            busy: seconds(after.busy.checked_sub(before.busy)?),
            idle: seconds(after.idle.saturating_sub(before.idle)),
            steal: seconds(after.steal.unwrap_or(0).checked_sub(before.steal.unwrap_or(0))?),
            capacity: capacity.as_secs_f64(),
        };
        // A descheduled CPU books its steal late and in one lump, so leave room.
        let possible = 3.0 * time.capacity + 2.0;
        (time.total() > 0.0 && time.total() <= possible).then_some(time)
    }

    pub(crate) fn total(self) -> f64 {
        self.busy + self.idle + self.steal
    }

    pub(crate) fn demand(self) -> f64 {
        self.busy + self.steal
    }

    pub(crate) fn busy_ratio(self) -> f64 {
        self.busy / self.total()
    }

    pub(crate) fn steal_ratio(self) -> f64 {
        self.steal / self.total()
    }
}

/// Seconds. `full_span` is zero where the kernel has no `full` line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, Sum)]
pub(crate) struct StallTime {
    span: f64,
    some: f64,
    full_span: f64,
    full: f64,
}

impl StallTime {
    pub(super) fn between(
        before: StallCounters,
        after: StallCounters,
        span: Duration,
    ) -> Option<Self> {
        let span = span.as_secs_f64();
        let stalled = |before: u64, after: u64| {
            let seconds = after.checked_sub(before)? as f64 / 1e6;
            (span > 0.0 && seconds <= 2.0 * span + 1.0).then_some(seconds.min(span))
        };
        let some = stalled(before.some_micros, after.some_micros)?;
        let full = before.full_micros.zip(after.full_micros).and_then(|(a, b)| stalled(a, b));
        Some(Self { span, some, full_span: full.map_or(0.0, |_| span), full: full.unwrap_or(0.0) })
    }

    pub(crate) fn some_ratio(self) -> f64 {
        self.some / self.span
    }

    pub(crate) fn full_ratio(self) -> Option<f64> {
        (self.full_span > 0.0).then(|| self.full / self.full_span)
    }
}

/// The whole machine's stall, for each resource where it is known.
pub(crate) fn stalls(times: ByResource<Option<StallTime>>) -> Vec<Stall> {
    let stalls = times.into_iter().zip(Resource::VARIANTS).filter_map(|(time, &resource)| {
        // For the whole machine the kernel defines full CPU pressure as zero.
        let full_ratio = time?.full_ratio().filter(|_| resource != Resource::Cpu);
        Some(Stall { resource, some_ratio: time?.some_ratio(), full_ratio })
    });
    stalls.collect()
}

#[derive(Clone, Debug)]
pub(crate) struct DiskRates {
    pub disk: Arc<Disk>,
    pub work: Option<IoWork>,
    pub in_flight: u64,
    pub health: Health,
}

/// One measure for small and large requests, since a device can run out of either.
pub(super) fn io_cost(requests: f64, bytes: f64) -> f64 {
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
    fn between(before: &IoCounters, after: &IoCounters, span: Duration) -> Option<Self> {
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

    fn ticks(busy: u64, idle: u64, steal: u64) -> Ticks {
        Ticks { busy, idle, steal: Some(steal) }
    }

    #[test]
    fn a_steal_clock_that_falls_or_leaps_gives_no_rate() {
        let before = ticks(1000, 1000, 500_000_000);
        let after = |steal| CpuTime::between(before, ticks(1050, 1025, steal), SECOND);
        assert_eq!(after(500_000_025).unwrap().steal_ratio(), 0.25);
        assert_eq!(after(100_000_000), None);
        assert_eq!(after(900_000_000), None);
    }

    #[test]
    fn a_small_fall_in_idle_time_is_clamped_and_a_large_one_is_a_reset() {
        let after = |idle| CpuTime::between(ticks(0, 1000, 0), ticks(100, idle, 0), SECOND);
        assert_eq!(after(995), Some(CpuTime { busy: 1.0, idle: 0.0, steal: 0.0, capacity: 1.0 }));
        assert_eq!(after(600), None);
    }

    #[test]
    fn hotplug_compares_only_the_cpus_in_both_readings() {
        let before = CpuCounters {
            all: ticks(0, 90_000, 0),
            each: vec![(0, ticks(0, 0, 0)), (1, ticks(9000, 0, 0)), (2, ticks(10, 0, 0))],
        };
        let after = CpuCounters {
            all: ticks(0, 200, 0),
            each: vec![(0, ticks(100, 0, 0)), (2, ticks(60, 0, 50))],
        };
        let rates = CpuRates::between(&before, &after, SECOND);
        assert_eq!(rates.all.unwrap().steal_ratio(), 0.25);
        assert_eq!(rates.each[1], (2, CpuTime { busy: 0.5, idle: 0.0, steal: 0.5, capacity: 1.0 }));
    }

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
