//! One pod's cgroup files.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    files::{self, Class, PodCgroup, field, number},
    layout::Layout,
};
use crate::{
    detect::{ByResource, ParentCounters, PodCounters, PodsWanted, Selection},
    host::{kernel, source::Source},
    model::{CpuWeight, Resource},
};

/// By `major:minor`, the name under which I/O on a device counts.
pub(super) type Accounts = BTreeMap<String, Option<Arc<str>>>;

const SHARES_FOR_A_CPU: f64 = 1024.0;
/// The kubelet maps 2 to 262,144 shares evenly onto weights of 1 to 10,000, and rounds down.
const SHARES_FOR_A_WEIGHT: f64 = 262_142.0 / 9999.0;
pub(super) const PRESSURE: [&str; 3] = ["cpu.pressure", "io.pressure", "memory.pressure"];

/// One file for each resource that is `wanted`.
pub(super) fn only_pressure(
    source: &mut impl Source,
    layout: &Layout,
    cgroup: &PodCgroup,
    wanted: ByResource<bool>,
) -> PodCounters {
    let stall = |resource: usize| {
        let unified = layout.unified.as_ref().filter(|_| wanted[resource])?;
        let path = [unified, &cgroup.path, PRESSURE[resource]].join("/");
        kernel::stall_counters(&source.poll(&path)?)
    };
    PodCounters {
        uid: cgroup.uid.as_str().into(),
        occupant: cgroup.class.occupant(),
        stalls: std::array::from_fn(stall),
        has_only_pressure: true,
        ..PodCounters::default()
    }
}

#[derive(Debug)]
pub(super) struct PodFiles<'a> {
    pub layout: &'a Layout,
    pub cgroup: PodCgroup,
    /// Its directory in the hierarchy that has the CPU controller.
    pub cpu: String,
    pub containers: Vec<String>,
}

impl<'a> PodFiles<'a> {
    pub(super) fn find(source: &mut impl Source, layout: &'a Layout, cgroup: PodCgroup) -> Self {
        let cpu = format!("{}/{}", layout.cpu, cgroup.path);
        Self { layout, cgroup, containers: source.list(&cpu, files::is_cgroup), cpu }
    }

    pub(super) fn below(&self, root: &str, file: &str) -> String {
        format!("{root}/{}/{file}", self.cgroup.path)
    }

    /// With nothing of its memory but the stall. `None` for a pod that has just gone.
    pub(super) fn counters(
        &self,
        source: &mut impl Source,
        accounts: &Accounts,
        wanted: &PodsWanted,
    ) -> Option<PodCounters> {
        // A request matters only beside those of all the others.
        let is_full = wanted.usage == Selection::All;
        let resources = if is_full { [true; 3] } else { wanted.pressure };
        let stat = source.poll(&format!("{}/cpu.stat", self.cpu)).unwrap_or_default().into_owned();
        let is_a_tenant = self.cgroup.class == Class::Tenant;
        let cpu_request = if is_full && !is_a_tenant { self.cpu_request(source) } else { None };
        let mut pod = PodCounters {
            has_only_pressure: false,
            cpu_micros: self.cpu_micros(source, &stat)?,
            cpu_request,
            cpu_weight: (is_full && is_a_tenant)
                .then(|| cpu_weight(source, self.layout, &self.cpu).unwrap_or(CpuWeight::DEFAULT)),
            has_exclusive_cpus: cpu_request
                .is_some_and(|cpus| self.has_exclusive_cpus(source, cpus)),
            ..only_pressure(source, self.layout, &self.cgroup, resources)
        };
        // Usage includes the containers below a pod. Throttling does not.
        let mut throttled = vec![(".".to_owned(), throttled_micros(&stat))];
        throttled
            .extend(self.containers.iter().map(|it| (it.clone(), self.throttling(source, it))));
        pod.throttled_micros = throttled.into_iter().filter(|(_, micros)| *micros > 0).collect();
        if resources[Resource::Io as usize] {
            let name =
                |number: String| accounts.get(&number).cloned().unwrap_or(Some(number.into()));
            let named = |(number, counts)| Some((name(number)?, counts));
            pod.io = self.io(source).map(|io| io.into_iter().filter_map(named).collect());
            if pod.io.is_none() {
                pod.uncounted.push(Resource::Io);
            }
        }
        Some(pod)
    }

    fn cpu_micros(&self, source: &mut impl Source, stat: &str) -> Option<u64> {
        let Some(v1) = &self.layout.v1 else { return field(stat, "usage_usec") };
        let usage = source.poll(&self.below(&v1.cpuacct, "cpuacct.usage"));
        if let Some(nanos) = usage.and_then(|text| text.trim().parse::<u64>().ok()) {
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
        match cpu_weight(source, self.layout, &self.cpu)? {
            CpuWeight::V1(shares) => {
                Some((shares as f64 / SHARES_FOR_A_CPU * 100.0).round() / 100.0)
            }
            CpuWeight::V2(weight) => {
                // The middle of the requests that give this weight, to the round figure that it
                // likely was.
                let shares = 2.0 + (weight as f64 - 0.5) * SHARES_FOR_A_WEIGHT;
                Some((shares / SHARES_FOR_A_CPU * 40.0).round() / 40.0)
            }
        }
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

    fn throttling(&self, source: &mut impl Source, container: &str) -> u64 {
        let directory = format!("{}/{container}", self.cpu);
        let stat = source.poll(&format!("{directory}/cpu.stat")).unwrap_or_default();
        let (own, has_no_quota) = (throttled_micros(&stat), field(&stat, "nr_periods") == Some(0));
        let below = match container {
            // From libvirt 7.1, each vCPU has its quota down there.
            "libvirt" => source.list(&directory, files::is_cgroup),
            // Under systemd, crun runs the processes one level further down, with the quota at both.
            _ if !has_no_quota && container.rsplit('.').next() == Some("scope") => {
                vec!["container".to_owned()]
            }
            _ => Vec::new(),
        };
        let of_children = below.iter().map(|it| throttled_in(source, &format!("{directory}/{it}")));
        of_children.fold(own, u64::saturating_add)
    }

    /// `None` without the controller.
    fn io(&self, source: &mut impl Source) -> Option<files::Io> {
        let Some(v1) = &self.layout.v1 else {
            return Some(files::io_of_v2(&source.read(&format!("{}/io.stat", self.cpu))?));
        };
        let [requests, bytes] = ["io_serviced", "io_service_bytes"].map(|name| {
            let file = self.below(&v1.blkio, &format!("blkio.throttle.{name}_recursive"));
            source.read(&file).map(String::from)
        });
        Some(files::io_of_v1(&requests?, &bytes.unwrap_or_default()))
    }

    /// Of its own cgroup, of each container's and of its parents.
    pub(super) fn io_limits(
        &self,
        source: &mut impl Source,
        parents: &[Arc<ParentCounters>],
    ) -> BTreeMap<String, u64> {
        let mut used = BTreeMap::new();
        let containers = self.containers.iter().map(|name| format!("{}/{name}", self.cpu));
        let parents = parents.iter().map(|parent| parent.path.to_string());
        for cgroup in containers.chain([self.cpu.clone()]).chain(parents) {
            let Some(limits) = source.attribute(&format!("{cgroup}/io.max")) else { continue };
            let stat = source.read(&format!("{cgroup}/io.stat")).unwrap_or_default();
            let each = files::micros_at_io_limits(&limits, &stat);
            used.extend(each.map(|(limit, micros)| (format!("{cgroup} {limit}"), micros)));
        }
        used
    }
}

pub(super) fn cpu_weight(
    source: &mut impl Source,
    layout: &Layout,
    cgroup: &str,
) -> Option<CpuWeight> {
    match layout.v1 {
        Some(_) => number(source, &format!("{cgroup}/cpu.shares")).map(CpuWeight::V1),
        None => number(source, &format!("{cgroup}/cpu.weight")).map(CpuWeight::V2),
    }
}

fn throttled_in(source: &mut impl Source, cgroup: &str) -> u64 {
    throttled_micros(&source.poll(&format!("{cgroup}/cpu.stat")).unwrap_or_default())
}

pub(super) fn throttled_micros(stat: &str) -> u64 {
    let of_v1 = || Some(field(stat, "throttled_time")? / 1000);
    field(stat, "throttled_usec").or_else(of_v1).unwrap_or(0)
}
