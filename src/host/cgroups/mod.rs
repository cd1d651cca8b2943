//! The counters of pods or tenants, from cgroup v2, v1 or both.

mod files;
mod kubepods;
mod layout;
mod memory;
mod parents;
mod pod;
mod processes;
mod tenants;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{kernel, source::Source};
use crate::{
    config::{CgroupPattern, TenantSettings},
    detect::{ByResource, PodCounters, PodsReading, PodsWanted, StallCounters},
    model::{Moment, Resource},
};
use files::Class;
use layout::Layout;
use parents::Parents;
use pod::{Accounts, PRESSURE, PodFiles};
use processes::Processes;

pub(super) use files::PodCgroup;
pub(super) use layout::MOUNT;

const SEARCH_EVERY: Duration = Duration::from_secs(10);
/// Waits for memory come in waves, with each round of reclaim.
const MEMORY_LULL: Duration = Duration::from_secs(15);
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
    history: BTreeMap<Arc<str>, History>,
    pub processes: Processes,
    last_wait_for_memory: Option<Moment>,
}

/// A pod that meets a limit stalls. So its limits are read only when its stalled time has changed.
#[derive(Clone, Copy, Debug)]
struct History {
    stalls: ByResource<Option<StallCounters>>,
    memory_limit_hits: Option<u64>,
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

    /// None until a reading of their counters has found where they are.
    pub(super) fn pods(&self, source: &mut impl Source) -> Vec<PodCgroup> {
        let all = self.layout.iter().flat_map(|layout| layout.pods(source, &self.patterns));
        all.take(MOST_PODS).collect()
    }

    /// In a pod that is its sandbox, which lives as long as it does.
    pub(super) fn oldest_process_in(
        &mut self,
        source: &mut impl Source,
        now: Moment,
        pod: &PodCgroup,
    ) -> Option<u32> {
        // A tenant's own list spares a search of all processes. Its ids are 0 outside the host's PID namespace.
        if pod.class == Class::Tenant {
            let path = format!("{}/{}/cgroup.procs", self.layout.as_ref()?.cpu, pod.path);
            let listed = source.read(&path).unwrap_or_default();
            if let Some(oldest @ 1..) = listed.lines().filter_map(|id| id.parse().ok()).min() {
                return Some(oldest);
            }
        }
        self.processes.oldest_in(source, now, pod)
    }

    pub(super) fn read(
        &mut self,
        source: &mut impl Source,
        now: Moment,
        accounts: &Accounts,
        wanted: &PodsWanted,
    ) -> PodsReading {
        if self.layout.is_none() && self.searched.is_none_or(|then| now.since(then) >= SEARCH_EVERY)
        {
            (self.layout, self.searched) = (Layout::find(source, &self.patterns), Some(now));
            self.parents_found = None;
        }
        let layout = self.layout.take();
        let mut pods = match &layout {
            Some(layout) => self.read_pods(source, now, layout, accounts, wanted),
            None => Vec::new(),
        };
        self.layout = layout.filter(|_| !pods.is_empty());
        pods.sort_by(|a, b| a.uid.cmp(&b.uid));
        pods.dedup_by(|a, b| a.uid == b.uid);
        let history = |&PodCounters { ref uid, stalls, memory_limit_hits, .. }: &PodCounters| {
            (Arc::clone(uid), History { stalls, memory_limit_hits })
        };
        self.history = pods.iter().filter(|pod| !pod.has_only_pressure).map(history).collect();
        PodsReading { at: now, pods }
    }

    fn read_pods(
        &mut self,
        source: &mut impl Source,
        now: Moment,
        layout: &Layout,
        accounts: &Accounts,
        wanted: &PodsWanted,
    ) -> Vec<PodCounters> {
        let (mut swept, mut read) = (Vec::new(), Vec::new());
        let mut parents = Parents::default();
        for cgroup in layout.pods(source, &self.patterns).into_iter().take(MOST_PODS) {
            if !wanted.usage.has(&cgroup.uid) {
                swept.push(pod::only_pressure(source, layout, &cgroup, wanted.pressure));
                continue;
            }
            let files = PodFiles::find(source, layout, cgroup);
            let Some(mut pod) = files.counters(source, accounts, wanted) else { continue };
            pod.parents = parents.of(source, layout, &files.cgroup.path, wanted);

            let earlier = self.history.get(&pod.uid);
            let has_stalled = |resource: Resource| {
                let stall = pod.stalls[resource as usize];
                stall.is_some() && earlier.is_none_or(|it| it.stalls[resource as usize] != stall)
            };
            let [waits_for_io, waits_for_memory] =
                [Resource::Io, Resource::Memory].map(has_stalled);
            if waits_for_io && pod.io.as_ref().is_some_and(|io| !io.is_empty()) {
                pod.micros_at_io_limit = files.io_limits(source, &pod.parents);
            }
            if waits_for_memory && earlier.is_some() {
                self.last_wait_for_memory = Some(now);
            }
            pod.memory_limit_hits = match earlier.and_then(|it| it.memory_limit_hits) {
                Some(hits) if !waits_for_memory => Some(hits),
                _ if pod.stalls[Resource::Memory as usize].is_some() => {
                    files.memory_limit_hits(source)
                }
                _ => None,
            };
            if pod.stalls[Resource::Memory as usize].is_some() && pod.memory_limit_hits.is_none() {
                pod.uncounted.push(Resource::Memory);
            }
            if wanted.threads.has(&pod.uid) {
                pod.threads = self.processes.threads_in(source, now, &files.cgroup);
            }
            read.push((files, pod));
        }

        // Who holds the memory matters only while somebody waits for it.
        if self.last_wait_for_memory.is_some_and(|then| now.since(then) < MEMORY_LULL) {
            for (files, pod) in &mut read {
                files.add_memory(source, pod);
            }
            // Only a pod that holds much can be blamed.
            let held = read.iter().filter_map(|(_, pod)| pod.memory_bytes);
            let all = held.fold(0, u64::saturating_add);
            for (files, pod) in &mut read {
                if let Some(bytes) = pod.memory_bytes.filter(|bytes| *bytes > all / 4) {
                    let request = files.memory_request(source, now, &mut self.processes);
                    pod.is_within_memory_request |= bytes <= request;
                }
            }
        }
        swept.extend(read.into_iter().map(|(_, pod)| pod));
        swept
    }
}

#[cfg(test)]
mod tests;
