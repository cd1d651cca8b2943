//! The counters of pods or tenants, from cgroup v2, v1 or both.

mod files;
mod kubepods;
mod layout;
mod pod;
mod tenants;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{kernel, source::Source};
use crate::{
    config::{CgroupPattern, TenantSettings},
    detect::{ByResource, PodCounters, PodsReading, StallCounters},
    model::{Moment, Resource},
};
use layout::Layout;
use pod::{Accounts, PRESSURE, PodFiles};

pub(super) use layout::MOUNT;

const SEARCH_EVERY: Duration = Duration::from_secs(10);
/// Several times the sandboxes of a dense host.
const MOST_PODS: usize = 8192;

#[derive(Debug, Default)]
pub(super) struct Cgroups {
    /// Empty for the kubelet's pods.
    patterns: Vec<CgroupPattern>,
    layout: Option<Layout>,
    searched: Option<Moment>,
    /// The pressure files of the cgroups that hold all pods, and when those were looked for.
    parents: Vec<ByResource<String>>,
    parents_found: Option<Moment>,
    /// By UID, as of the last reading.
    memory: BTreeMap<Arc<str>, MemoryHistory>,
}

/// Each hit of a memory limit is a stall, so the count stands until the stalled time changes.
#[derive(Clone, Copy, Debug)]
struct MemoryHistory {
    stalled_micros: u64,
    limit_hits: Option<u64>,
}

fn memory_stall(pod: &PodCounters) -> Option<u64> {
    Some(pod.stalls[Resource::Memory as usize]?.some_micros)
}

impl Cgroups {
    pub(super) fn new(tenants: &[TenantSettings]) -> Self {
        let patterns = tenants.iter().flat_map(TenantSettings::patterns).collect();
        Self { patterns, ..Self::default() }
    }

    /// Of all pods together, at a cost that does not grow with their number.
    pub(super) fn pressure(
        &mut self,
        source: &mut impl Source,
        now: Moment,
    ) -> ByResource<Option<StallCounters>> {
        let Some(layout) = &self.layout else { return [None; 3] };
        // The parent of a runtime's tenants may appear only with the first of them.
        if self.parents_found.is_none_or(|then| now.since(then) >= SEARCH_EVERY) {
            let files = |parent: &String| PRESSURE.map(|file| format!("{parent}/{file}"));
            self.parents = layout.parents(source, &self.patterns).iter().map(files).collect();
            self.parents_found = Some(now);
        }
        std::array::from_fn(|resource| {
            let mut sum = None::<u64>;
            for files in &self.parents {
                let stalled = kernel::stall_counters(&source.poll(&files[resource])?)?.some_micros;
                sum = Some(stalled.saturating_add(sum.unwrap_or(0)));
            }
            Some(StallCounters { some_micros: sum?, full_micros: None })
        })
    }

    pub(super) fn read(
        &mut self,
        source: &mut impl Source,
        now: Moment,
        accounts: &Accounts,
    ) -> PodsReading {
        if self.layout.is_none() && self.searched.is_none_or(|then| now.since(then) >= SEARCH_EVERY)
        {
            (self.layout, self.searched) = (Layout::find(source, &self.patterns), Some(now));
            self.parents_found = None;
        }
        let mut pods = match &self.layout {
            Some(layout) => self.read_pods(source, layout, accounts),
            None => Vec::new(),
        };
        if pods.is_empty() {
            self.layout = None;
        }
        pods.sort_by(|a, b| a.uid.cmp(&b.uid));
        pods.dedup_by(|a, b| a.uid == b.uid);
        let history = |pod: &PodCounters| {
            let (stalled_micros, limit_hits) = (memory_stall(pod)?, pod.memory_limit_hits);
            Some((Arc::clone(&pod.uid), MemoryHistory { stalled_micros, limit_hits }))
        };
        self.memory = pods.iter().filter_map(history).collect();
        PodsReading { at: now, pods }
    }

    fn read_pods(
        &self,
        source: &mut impl Source,
        layout: &Layout,
        accounts: &Accounts,
    ) -> Vec<PodCounters> {
        let mut read = Vec::new();
        let mut some_pod_has_stalled = false;
        for cgroup in layout.pods(source, &self.patterns).into_iter().take(MOST_PODS) {
            let files = PodFiles::find(source, layout, cgroup);
            let Some(mut pod) = files.counters(source, accounts) else { continue };
            if let Some(stalled_micros) = memory_stall(&pod) {
                let earlier = self.memory.get(&pod.uid);
                some_pod_has_stalled |=
                    earlier.is_some_and(|it| it.stalled_micros != stalled_micros);
                pod.memory_limit_hits = match earlier {
                    Some(earlier) if earlier.stalled_micros == stalled_micros => earlier.limit_hits,
                    _ => files.memory_limit_hits(source),
                };
            }
            read.push((files, pod));
        }
        // Who holds the memory matters only while somebody waits for it.
        if some_pod_has_stalled {
            read.iter_mut().for_each(|(files, pod)| files.add_memory(source, pod));
        }
        read.into_iter().map(|(_, pod)| pod).collect()
    }
}

#[cfg(test)]
mod tests;
