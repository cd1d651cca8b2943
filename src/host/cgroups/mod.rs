//! Pods' counters, from cgroup v2, v1 or both.

mod files;
mod layout;
mod pod;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use layout::Layout;
pub(super) use layout::MOUNT;
use pod::{Accounts, PodFiles};

use super::Source;
use crate::{
    detect::counters::{PodCounters, PodsReading},
    model::{Moment, Resource},
};

const SEARCH_EVERY: Duration = Duration::from_secs(10);
/// Four times the kubelet's largest usual limit.
const MOST_PODS: usize = 1024;

#[derive(Debug, Default)]
pub(super) struct Cgroups {
    layout: Option<Layout>,
    searched: Option<Moment>,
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
    pub(super) fn read(
        &mut self,
        source: &mut impl Source,
        now: Moment,
        accounts: &Accounts,
    ) -> PodsReading {
        if self.layout.is_none() && self.searched.is_none_or(|then| now.since(then) >= SEARCH_EVERY)
        {
            (self.layout, self.searched) = (Layout::find(source), Some(now));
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
        for cgroup in layout.pods(source).into_iter().take(MOST_PODS) {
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
