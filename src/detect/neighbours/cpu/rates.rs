use std::time::Duration;

use derive_more::{Add, Sum};

use super::counters::{CpuCounters, Ticks};

/// `USER_HZ`, which is 100 on every architecture that Kubernetes runs on.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct CpuRates {
    pub all: Option<CpuTime>,
    pub each: Vec<(u32, CpuTime)>,
    /// Whether the kernel prints a steal column at all.
    pub has_steal_column: bool,
    /// Steal that has been zero since boot says only that the hypervisor does not report it.
    pub steal_reported: bool,
    pub context_switches: Option<u64>,
}

impl CpuRates {
    pub(crate) fn between(before: &CpuCounters, after: &CpuCounters, span: Duration) -> Self {
        const MOST_CPUS: u32 = 1024;
        let mut has_a_broken_clock = false;
        let each: Vec<_> = (after.each.iter().enumerate())
            .filter_map(|(place, &(id, now))| {
                let earlier = find_cpu(&before.each, id, place).ok()?;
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
            context_switches: (after.context_switches.zip(before.context_switches))
                .and_then(|(after, before)| after.checked_sub(before)),
        }
    }
}

/// As a binary search. But for hotplug, a CPU has the same place in every list.
pub(crate) fn find_cpu<T>(cpus: &[(u32, T)], id: u32, place: usize) -> Result<usize, usize> {
    match cpus.get(place) {
        Some((there, _)) if *there == id => Ok(place),
        _ => cpus.binary_search_by_key(&id, |(id, _)| *id),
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
    pub(crate) fn between(before: Ticks, after: Ticks, capacity: Duration) -> Option<Self> {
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

    /// The CPU-seconds that were used or stolen.
    pub(crate) fn demand_between(before: Ticks, after: Ticks) -> f64 {
        let demand = |ticks: Ticks| ticks.busy.saturating_add(ticks.steal.unwrap_or(0));
        demand(after).saturating_sub(demand(before)) as f64 / TICKS_PER_SECOND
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
            context_switches: None,
            all: ticks(0, 90_000, 0),
            each: vec![(0, ticks(0, 0, 0)), (1, ticks(9000, 0, 0)), (2, ticks(10, 0, 0))],
        };
        let after = CpuCounters {
            context_switches: None,
            all: ticks(0, 200, 0),
            each: vec![(0, ticks(100, 0, 0)), (2, ticks(60, 0, 50))],
        };
        let rates = CpuRates::between(&before, &after, SECOND);
        assert_eq!(rates.all.unwrap().steal_ratio(), 0.25);
        assert_eq!(rates.each[1], (2, CpuTime { busy: 0.5, idle: 0.0, steal: 0.5, capacity: 1.0 }));
    }
}
