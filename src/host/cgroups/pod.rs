//! One pod's cgroup files.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    files::{self, Class, PodCgroup, field, number},
    layout::Layout,
};
use crate::{
    detect::PodCounters,
    host::{kernel, source::Source},
    model::Occupant,
};

/// By `major:minor`, the name under which I/O on a device counts.
pub(super) type Accounts = BTreeMap<String, Option<Arc<str>>>;

const SHARES_FOR_A_CPU: f64 = 1024.0;
/// The kubelet maps 2 to 262,144 shares evenly onto weights of 1 to 10,000, and rounds down.
const SHARES_FOR_A_WEIGHT: f64 = 262_142.0 / 9999.0;
const DEFAULT_WEIGHT: u64 = 100;
pub(super) const PRESSURE: [&str; 3] = ["cpu.pressure", "io.pressure", "memory.pressure"];

#[derive(Debug)]
pub(super) struct PodFiles<'a> {
    layout: &'a Layout,
    cgroup: PodCgroup,
    /// Its directory in the hierarchy that has the CPU controller.
    cpu: String,
    containers: Vec<String>,
}

impl<'a> PodFiles<'a> {
    pub(super) fn find(source: &mut impl Source, layout: &'a Layout, cgroup: PodCgroup) -> Self {
        let cpu = format!("{}/{}", layout.cpu, cgroup.path);
        Self { layout, cgroup, containers: source.list(&cpu, files::is_cgroup), cpu }
    }

    fn below(&self, root: &str, file: &str) -> String {
        format!("{root}/{}/{file}", self.cgroup.path)
    }

    /// With nothing of its memory but the stall. `None` for a pod that has just gone.
    pub(super) fn counters(
        &self,
        source: &mut impl Source,
        accounts: &Accounts,
    ) -> Option<PodCounters> {
        let stat = source.read(&format!("{}/cpu.stat", self.cpu)).unwrap_or_default().into_owned();
        let is_a_tenant = self.cgroup.class == Class::Tenant;
        let cpu_request =
            if is_a_tenant { Some(self.tenants_request(source)) } else { self.cpu_request(source) };
        let mut pod = PodCounters {
            uid: self.cgroup.uid.as_str().into(),
            occupant: if is_a_tenant { Occupant::Tenant } else { Occupant::Pod },
            cpu_micros: self.cpu_micros(source, &stat)?,
            cpu_request,
            has_exclusive_cpus: cpu_request
                .is_some_and(|cpus| self.has_exclusive_cpus(source, cpus)),
            ..PodCounters::default()
        };
        // Usage includes the containers below a pod. Throttling does not.
        let mut throttled = vec![(".".to_owned(), throttled_micros(&stat))];
        throttled
            .extend(self.containers.iter().map(|it| (it.clone(), self.throttling(source, it))));
        pod.throttled_micros = throttled.into_iter().filter(|(_, micros)| *micros > 0).collect();
        if let Some(unified) = &self.layout.unified {
            pod.stalls = PRESSURE
                .map(|file| kernel::stall_counters(&source.read(&self.below(unified, file))?));
        }
        let name = |number: String| accounts.get(&number).cloned().unwrap_or(Some(number.into()));
        let io = self.io(source).into_iter();
        pod.io = io.filter_map(|(number, counts)| Some((name(number)?, counts))).collect();
        Some(pod)
    }

    fn cpu_micros(&self, source: &mut impl Source, stat: &str) -> Option<u64> {
        let Some(v1) = &self.layout.v1 else { return field(stat, "usage_usec") };
        if let Some(nanos) = number(source, &self.below(&v1.cpuacct, "cpuacct.usage")) {
            return Some(nanos / 1000);
        }
        let unified = self.layout.unified.as_ref()?;
        field(&source.read(&self.below(unified, "cpu.stat"))?, "usage_usec")
    }

    /// The kubelet sets a pod's weight from its request. On v2 that shows it to within 25m.
    fn cpu_request(&self, source: &mut impl Source) -> Option<f64> {
        if self.cgroup.class == Class::BestEffort {
            return Some(0.0);
        }
        if self.layout.v1.is_some() {
            let shares = number(source, &format!("{}/cpu.shares", self.cpu))? as f64;
            return Some((shares / SHARES_FOR_A_CPU * 100.0).round() / 100.0);
        }
        let weight = number(source, &format!("{}/cpu.weight", self.cpu))? as f64;
        // The middle of the requests that give this weight, to the round figure that it likely was.
        let shares = 2.0 + (weight - 0.5) * SHARES_FOR_A_WEIGHT;
        Some((shares / SHARES_FOR_A_CPU * 40.0).round() / 40.0)
    }

    /// A weight that was left at its default asks for nothing. Any other asks for a CPU for each
    /// time that it holds the default.
    fn tenants_request(&self, source: &mut impl Source) -> f64 {
        let (file, default) = match self.layout.v1 {
            Some(_) => ("cpu.shares", SHARES_FOR_A_CPU as u64),
            None => ("cpu.weight", DEFAULT_WEIGHT),
        };
        let weight = number(source, &format!("{}/{file}", self.cpu)).filter(|it| *it != default);
        weight.map_or(0.0, |weight| weight as f64 / default as f64)
    }

    /// Under the static policy, such a pod has a container that is confined to what it asked for.
    fn has_exclusive_cpus(&self, source: &mut impl Source, request: f64) -> bool {
        if self.cgroup.class != Class::Guaranteed || request < 1.0 {
            return false;
        }
        let root = self.layout.v1.as_ref().map_or(&self.layout.cpu, |v1| &v1.cpuset);
        self.containers.iter().any(|container| {
            let cpus = source.read(&self.below(root, &format!("{container}/cpuset.cpus")));
            cpus.and_then(|list| files::cpu_count(&list)).is_some_and(|n| f64::from(n) <= request)
        })
    }

    /// Under systemd, crun runs the processes one level further down, with the quota at both.
    fn throttling(&self, source: &mut impl Source, container: &str) -> u64 {
        let directory = format!("{}/{container}", self.cpu);
        let stat = source.read(&format!("{directory}/cpu.stat")).unwrap_or_default();
        let (own, has_no_quota) = (throttled_micros(&stat), field(&stat, "nr_periods") == Some(0));
        let is_a_scope = container.rsplit('.').next() == Some("scope");
        if has_no_quota || !is_a_scope {
            return own;
        }
        let below = source.read(&format!("{directory}/container/cpu.stat")).unwrap_or_default();
        own.saturating_add(throttled_micros(&below))
    }

    fn io(&self, source: &mut impl Source) -> files::Io {
        let Some(v1) = &self.layout.v1 else {
            let stat = source.read(&format!("{}/io.stat", self.cpu));
            return files::io_of_v2(&stat.unwrap_or_default());
        };
        let [requests, bytes] = ["io_serviced", "io_service_bytes"].map(|name| {
            let file = self.below(&v1.blkio, &format!("blkio.throttle.{name}_recursive"));
            source.read(&file).unwrap_or_default().into_owned()
        });
        files::io_of_v1(&requests, &bytes)
    }

    /// Its containers' included.
    pub(super) fn memory_limit_hits(&self, source: &mut impl Source) -> Option<u64> {
        let Some(v1) = &self.layout.v1 else {
            let events = source.read(&format!("{}/memory.events", self.cpu))?;
            let counts = ["high", "max"].into_iter().filter_map(|name| field(&events, name));
            return counts.reduce(u64::saturating_add);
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
        // Shared memory counts as page cache, but cannot be dropped.
        let [cache, shared] = [cache, shared].map(|name| field(&stat, name).unwrap_or(0));
        pod.memory_bytes = Some(usage.saturating_sub(cache.saturating_sub(shared)));
        pod.near_memory_limit = limit.is_some_and(|limit| usage >= limit / 10 * 9);
        pod.is_within_memory_request = self.cgroup.class == Class::Guaranteed && limit.is_some();
    }
}

fn throttled_micros(stat: &str) -> u64 {
    let of_v1 = || Some(field(stat, "throttled_time")? / 1000);
    field(stat, "throttled_usec").or_else(of_v1).unwrap_or(0)
}
