//! What a pod holds of the memory, and what it may hold.

use super::{
    files::{self, Class, field, number},
    pod::PodFiles,
    processes::Processes,
};
use crate::{detect::PodCounters, host::source::Source, model::Moment};

/// It says nothing of the request, which may be any.
const NODE_CRITICAL_SCORE: i16 = -997;

impl PodFiles<'_> {
    /// Its containers' included. `None` without the controller.
    pub(super) fn memory_limit_hits(&self, source: &mut impl Source) -> Option<u64> {
        let Some(v1) = &self.layout.v1 else {
            return files::memory_limit_hits(&source.read(&format!("{}/memory.events", self.cpu))?);
        };
        let of_containers = self.containers.iter().map(|name| format!("{name}/memory.failcnt"));
        let files = of_containers.chain(["memory.failcnt".to_owned()]);
        let counts = files.filter_map(|file| number(source, &self.below(&v1.memory, &file)));
        counts.reduce(u64::saturating_add)
    }

    pub(super) fn add_memory(&self, source: &mut impl Source, pod: &mut PodCounters) {
        let (root, [usage, limit], [cache, shared]) = match &self.layout.v1 {
            Some(v1) => (
                &v1.memory,
                ["memory.usage_in_bytes", "memory.limit_in_bytes"],
                ["total_cache", "total_shmem"],
            ),
            None => (&self.layout.cpu, ["memory.current", "memory.max"], ["file", "shmem"]),
        };
        let Some(usage) = number(source, &self.below(root, usage)) else { return };
        // With no limit, v2 has a word and v1 a number near the largest.
        let limit = number(source, &self.below(root, limit)).filter(|bytes| *bytes < 1 << 60);
        let stat = source.read(&self.below(root, "memory.stat")).unwrap_or_default();
        pod.refaulted_pages = field(&stat, "workingset_refault_file");
        // Shared memory counts as page cache, but cannot be dropped.
        let [cache, shared] = [cache, shared].map(|name| field(&stat, name).unwrap_or(0));
        pod.memory_bytes = Some(usage.saturating_sub(cache.saturating_sub(shared)));
        pod.near_memory_limit = limit.is_some_and(|limit| usage >= limit / 10 * 9);
        pod.is_within_memory_request = self.cgroup.class == Class::Guaranteed && limit.is_some();
    }

    /// In bytes. It is zero where none can be told.
    pub(super) fn memory_request(
        &self,
        source: &mut impl Source,
        now: Moment,
        processes: &mut Processes,
    ) -> u64 {
        let files = ["memory.min", "memory.low"].map(|file| format!("{}/{file}", self.cpu));
        let bytes = |text: String| if text == "max" { Some(u64::MAX) } else { text.parse().ok() };
        let protected =
            files.iter().filter_map(|it| bytes(source.attribute(it)?)).max().unwrap_or(0);
        if self.cgroup.class != Class::Burstable {
            return protected;
        }
        // The kubelet gives a container's processes a score of 1,000, less its request in thousandths
        // of the node's memory, rounded down. A container with no request gets 999.
        let scores = processes.oom_scores_in(source, now, &self.cgroup);
        if scores.contains(&NODE_CRITICAL_SCORE) {
            return u64::MAX;
        }
        let asking = scores.into_iter().filter(|score| (2..999).contains(score));
        let thousandths: u64 = asking.map(|score| 1001 - u64::from(score.unsigned_abs())).sum();
        protected.max((node_memory(source).unwrap_or(0) / 1000).saturating_mul(thousandths))
    }
}

fn node_memory(source: &mut impl Source) -> Option<u64> {
    let info = source.read("proc/meminfo")?;
    let kib = info.strip_prefix("MemTotal:")?.split_ascii_whitespace().next()?;
    kib.parse::<u64>().ok()?.checked_mul(1024)
}
