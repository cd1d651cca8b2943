//! What each pod used, and how long it waited, between two readings.

use std::{collections::BTreeMap, sync::Arc};

use derive_more::Add;

use super::{
    counters::{ParentCounters, PodCounters, PodsReading},
    threads,
};
use crate::{
    detect::{
        neighbours::disk::io_cost,
        stall::{ByResource, StallTime},
    },
    model::{CpuWeight, Occupant, Resource, text::short_name},
};

#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(crate) struct PodUsage {
    pub uid: Arc<str>,
    pub occupant: Occupant,
    /// Nothing is known but its stalls.
    pub has_only_pressure: bool,
    /// In CPUs.
    pub cpu_request: Option<f64>,
    pub cpu_weight: Option<CpuWeight>,
    pub parents: Vec<Arc<ParentCounters>>,
    /// The innermost of those that has met its memory limit.
    pub parent_at_memory_limit: Option<Arc<str>>,
    pub has_exclusive_cpus: bool,
    pub memory_bytes: Option<f64>,
    pub refaulted_pages: f64,
    pub is_within_memory_request: bool,
    /// Its cgroup has held a process.
    pub has_run: bool,
    pub has_pressure: bool,
    pub has_threads: bool,
    pub uncounted: Vec<Resource>,
    pub time: PodTime,
    /// As [`io_cost`], by device.
    pub io: BTreeMap<Arc<str>, f64>,
}

/// Seconds.
#[derive(Clone, Copy, Debug, Default, Add)]
pub(crate) struct PodTime {
    pub span: f64,
    pub cpu: f64,
    pub throttled: f64,
    /// By a limit on a cgroup that it lies in.
    pub throttled_above: f64,
    /// What its I/O takes at the rate of its tightest `io.max`.
    pub at_io_limit: f64,
    pub at_memory_limit: f64,
    /// With any of its tasks waiting.
    pub some_cpu_stall: f64,
    /// With all of its tasks waiting. `some` misleads: an offender shows more than its victim.
    pub cpu_stall: f64,
    pub io_stall: f64,
    pub memory_stall: f64,
}

impl PodUsage {
    /// Of the pods that are in both readings.
    pub(crate) fn between(before: &PodsReading, after: &PodsReading) -> Vec<Self> {
        let span = after.at.since(before.at);
        if span.is_zero() {
            return Vec::new();
        }
        let usage = after.pods.iter().filter_map(|now| {
            let at = before.pods.binary_search_by(|pod| pod.uid.cmp(&now.uid)).ok()?;
            Self::of(&before.pods[at], now, span)
        });
        usage.collect()
    }

    fn of(before: &PodCounters, after: &PodCounters, span: std::time::Duration) -> Option<Self> {
        let stalls: ByResource<_> = std::array::from_fn(|resource| {
            StallTime::between(before.stalls[resource]?, after.stalls[resource]?, span)
        });
        let span = span.as_secs_f64();
        let full = stalls.map(|stall| stall?.full_ratio());
        let [cpu_stall, io_stall, memory_stall] = full.map(|ratio| ratio.unwrap_or(0.0) * span);
        let cpu_pressure = stalls[Resource::Cpu as usize];
        let some_cpu_stall = cpu_pressure.map_or(0.0, |stall| stall.some_ratio() * span);
        let stalled = Self {
            uid: Arc::clone(&after.uid),
            occupant: after.occupant,
            has_only_pressure: before.has_only_pressure || after.has_only_pressure,
            has_pressure: full.iter().any(Option::is_some),
            time: PodTime {
                span,
                some_cpu_stall,
                cpu_stall,
                io_stall,
                memory_stall,
                ..PodTime::default()
            },
            ..Self::default()
        };
        if stalled.has_only_pressure {
            return Some(stalled);
        }

        let seconds = |micros: u64| micros as f64 / 1e6;
        let thread_wait = threads::wait_between(before, after, span, cpu_pressure);
        let at_io_limit = after.micros_at_io_limit.iter().filter_map(|(limit, micros)| {
            micros.checked_sub(*before.micros_at_io_limit.get(limit)?)
        });
        let parents = before.parents.iter().zip(&after.parents);
        let throttled_above = parents.clone().map(|(before, after)| {
            let throttled = seconds(after.throttled_micros.saturating_sub(before.throttled_micros));
            let cpu = seconds(after.cpu_micros.saturating_sub(before.cpu_micros));
            span * throttled_ratio(throttled, cpu, span)
        });
        let mut at_memory_limits = parents.filter(|(before, after)| {
            before.memory_limit_hits.is_some() && after.memory_limit_hits > before.memory_limit_hits
        });
        let parent_at_memory_limit =
            at_memory_limits.next_back().map(|(_, it)| Arc::clone(&it.path));
        // The pod's own cgroup and its containers count the same wait, each for its own limit.
        let throttled = after.throttled_micros.iter().map(|(cgroup, micros)| {
            micros.saturating_sub(before.throttled_micros.get(cgroup).copied().unwrap_or(0))
        });
        let io = after.io.iter().flatten().filter_map(|(device, [requests, bytes])| {
            let [earlier_requests, earlier_bytes] =
                before.io.as_ref()?.get(device).copied().unwrap_or_default();
            let (requests, bytes) =
                (requests.saturating_sub(earlier_requests), bytes.saturating_sub(earlier_bytes));
            Some((Arc::clone(device), io_cost(requests as f64, bytes as f64)))
        });
        // Page cache keeps many a pod near its limit, so that counts only for want of better.
        let hits = before.memory_limit_hits.zip(after.memory_limit_hits);
        let at_memory_limit =
            hits.map_or(after.near_memory_limit, |(before, after)| after > before);
        Some(Self {
            cpu_request: after.cpu_request,
            cpu_weight: after.cpu_weight,
            parents: after.parents.clone(),
            parent_at_memory_limit,
            has_exclusive_cpus: after.has_exclusive_cpus,
            is_within_memory_request: after.is_within_memory_request,
            has_run: after.cpu_micros > 0,
            memory_bytes: after.memory_bytes.map(|bytes| bytes as f64),
            refaulted_pages: (before.refaulted_pages.zip(after.refaulted_pages))
                .map_or(0.0, |(before, after)| after.saturating_sub(before) as f64),
            has_threads: thread_wait.is_some(),
            uncounted: after.uncounted.clone(),
            time: PodTime {
                cpu: seconds(after.cpu_micros.checked_sub(before.cpu_micros)?),
                throttled: seconds(throttled.max().unwrap_or(0)),
                throttled_above: throttled_above.fold(0.0, f64::max),
                at_io_limit: seconds(at_io_limit.max().unwrap_or(0)),
                at_memory_limit: if at_memory_limit { span } else { 0.0 },
                cpu_stall: cpu_stall.max(thread_wait.unwrap_or(0.0)),
                ..stalled.time
            },
            io: io.filter(|(_, cost)| *cost > 0.0).collect(),
            ..stalled
        })
    }

    pub(crate) fn include_earlier(&mut self, earlier: &Self) {
        if earlier.has_only_pressure != self.has_only_pressure
            || earlier.has_threads != self.has_threads
        {
            return;
        }
        self.time = self.time + earlier.time;
        self.refaulted_pages += earlier.refaulted_pages;
        if self.parent_at_memory_limit.is_none() {
            self.parent_at_memory_limit.clone_from(&earlier.parent_at_memory_limit);
        }
        for (device, cost) in &earlier.io {
            *self.io.entry(Arc::clone(device)).or_default() += cost;
        }
    }

    /// Such as `Pod 3f6c`, to begin a sentence.
    pub(crate) fn title(&self) -> String {
        format!("{} {}", self.occupant.capitalised(), short_name(&self.uid))
    }

    pub(crate) fn cpus(&self) -> f64 {
        self.time.cpu / self.time.span
    }

    pub(crate) fn io_per_second(&self, device: &str) -> f64 {
        self.io.get(device).map_or(0.0, |cost| cost / self.time.span)
    }

    pub(crate) fn throttled_ratio(&self) -> f64 {
        throttled_ratio(self.time.throttled, self.time.cpu, self.time.span)
    }

    pub(crate) fn stall_ratio(&self, resource: Resource) -> f64 {
        let seconds = match resource {
            Resource::Cpu => self.time.cpu_stall,
            Resource::Io => self.time.io_stall,
            Resource::Memory => self.time.memory_stall,
            Resource::Network => 0.0,
        };
        seconds / self.time.span
    }
}

/// Throttled time is summed over CPUs, so a wide cgroup's is weighed against the time that it ran.
fn throttled_ratio(throttled: f64, cpu: f64, span: f64) -> f64 {
    throttled / span.max(throttled + cpu)
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PodRates {
    /// With those that are too new to have rates.
    pub found: usize,
    /// Sorted by UID.
    pub usage: Vec<PodUsage>,
}
