//! Pods' counters, from cgroup v2, v1 or both.

mod files;
mod layout;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use layout::Layout;

use super::{Source, kernel};
use crate::{
    detect::counters::{PodCounters, PodsReading},
    model::{Moment, Resource},
};

pub(super) const MOUNT: &str = "sys/fs/cgroup";
const SEARCH_EVERY: Duration = Duration::from_secs(10);
/// Four times the kubelet's largest usual limit.
const MOST_PODS: usize = 1024;

#[derive(Debug, Default)]
pub(super) struct Cgroups {
    layout: Option<Layout>,
    searched: Option<Moment>,
    /// By UID, as of the last reading.
    limit_hits: BTreeMap<Arc<str>, LimitHits>,
}

/// Each hit of a memory limit is a stall, so the count stands until the stalled time changes.
#[derive(Clone, Copy, Debug)]
struct LimitHits {
    count: u64,
    stalled_micros: u64,
}

impl LimitHits {
    fn of(pod: &PodCounters) -> Option<Self> {
        Some(Self { count: pod.memory_limit_hits?, stalled_micros: memory_stall(pod)? })
    }
}

fn memory_stall(pod: &PodCounters) -> Option<u64> {
    Some(pod.stalls[Resource::Memory as usize]?.some_micros)
}

type Accounts = BTreeMap<String, Option<Arc<str>>>;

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
        let mut pods = Vec::new();
        if let Some(layout) = &self.layout {
            for (uid, path, cpu_share) in layout.pods(source).into_iter().take(MOST_PODS) {
                let hits = self.limit_hits.get(&*uid).copied();
                let counters = read_pod(source, layout, &path, accounts, hits);
                pods.extend(counters.map(|pod| PodCounters { uid: uid.into(), cpu_share, ..pod }));
            }
        }
        if pods.is_empty() {
            self.layout = None;
        }
        pods.sort_by(|a, b| a.uid.cmp(&b.uid));
        pods.dedup_by(|a, b| a.uid == b.uid);
        let hits = pods.iter().filter_map(|pod| Some((Arc::clone(&pod.uid), LimitHits::of(pod)?)));
        self.limit_hits = hits.collect();
        PodsReading { at: now, pods }
    }
}

/// `None` for a pod that has just gone.
fn read_pod(
    source: &mut impl Source,
    layout: &Layout,
    path: &str,
    accounts: &Accounts,
    earlier_hits: Option<LimitHits>,
) -> Option<PodCounters> {
    let mut pod = PodCounters::default();
    let cpu = format!("{}/{path}", layout.cpu);
    // Usage includes the containers below a pod. Throttling does not.
    let containers = source.list(&cpu, layout::is_cgroup);
    let mut usage = None;
    for child in ["."].into_iter().chain(containers.iter().map(String::as_str)) {
        let directory = if child == "." { cpu.clone() } else { format!("{cpu}/{child}") };
        let stat = source.read(&format!("{directory}/cpu.stat")).unwrap_or_default();
        let nanos = || Some(files::field(&stat, "throttled_time")? / 1000);
        let throttled =
            files::field(&stat, "throttled_usec").or_else(nanos).filter(|micros| *micros > 0);
        pod.throttled_micros.extend(throttled.map(|micros| (child.to_owned(), micros)));
        usage = if child == "." { files::field(&stat, "usage_usec") } else { usage };
    }
    if let Some(unified) = &layout.unified {
        pod.stalls = ["cpu", "io", "memory"].map(|name| {
            kernel::stall_counters(&source.read(&format!("{unified}/{path}/{name}.pressure"))?)
        });
    }

    let hits = earlier_hits.filter(|it| Some(it.stalled_micros) == memory_stall(&pod));
    let hits = hits.map(|it| it.count);
    let io = if let Some(v1) = &layout.v1 {
        usage = number(source, &format!("{}/{path}/cpuacct.usage", v1.cpuacct))
            .map(|nanos| nanos / 1000);
        let memory = format!("{}/{path}", v1.memory);
        pod.memory_limit_hits = hits.or_else(|| {
            let below = containers.iter().map(|child| format!("{memory}/{child}"));
            let counts = (below.chain([memory.clone()]))
                .filter_map(|cgroup| number(source, &format!("{cgroup}/memory.failcnt")));
            counts.reduce(u64::saturating_add)
        });
        read_memory(source, &mut pod, &memory, ["memory.usage_in_bytes", "memory.limit_in_bytes"]);
        let [requests, bytes] = ["io_serviced", "io_service_bytes"].map(|name| {
            let file = format!("{}/{path}/blkio.throttle.{name}_recursive", v1.blkio);
            source.read(&file).unwrap_or_default().into_owned()
        });
        files::io_of_v1(&requests, &bytes)
    } else {
        pod.memory_limit_hits = hits.or_else(|| {
            let events = source.read(&format!("{cpu}/memory.events"))?;
            let counts = ["high", "max"].into_iter().filter_map(|name| files::field(&events, name));
            counts.reduce(u64::saturating_add)
        });
        read_memory(source, &mut pod, &cpu, ["memory.current", "memory.max"]);
        files::io_of_v2(&source.read(&format!("{cpu}/io.stat")).unwrap_or_default())
    };
    let named =
        |number: String| accounts.get(&number).cloned().unwrap_or_else(|| Some(number.into()));
    pod.io = io.into_iter().filter_map(|(number, counts)| Some((named(number)?, counts))).collect();

    let in_unified = || {
        files::field(
            &source.read(&format!("{}/{path}/cpu.stat", layout.unified.as_ref()?))?,
            "usage_usec",
        )
    };
    pod.cpu_micros = usage.or_else(in_unified)?;
    Some(pod)
}

/// The limit matters only where its hits are not counted.
fn read_memory(source: &mut impl Source, pod: &mut PodCounters, cgroup: &str, names: [&str; 2]) {
    let mut read = |name| number(source, &format!("{cgroup}/{name}"));
    pod.memory_bytes = read(names[0]);
    let held = pod.memory_bytes.filter(|_| pod.memory_limit_hits.is_none());
    pod.near_memory_limit =
        held.is_some_and(|held| read(names[1]).is_some_and(|limit| held >= limit / 10 * 9));
}

fn number(source: &mut impl Source, path: &str) -> Option<u64> {
    source.read(path)?.trim().parse().ok()
}

#[cfg(test)]
mod tests;
