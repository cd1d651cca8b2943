//! Who waits for a resource, and who is using it.

use std::{collections::BTreeSet, sync::Arc};

use super::rates::PodUsage;
use crate::{
    detect::assessment::{CpuLoad, DiskLoad, Masks},
    model::{
        Occupant, Resource,
        text::{bytes, percent},
    },
};

const FULL_CPU: f64 = 0.85;

/// With CPU to spare, pods that wait for each other's turn still get all that they ask for.
pub(super) fn is_full(load: Option<CpuLoad>) -> bool {
    load.is_none_or(|cpu| cpu.busiest >= FULL_CPU)
}

/// The CPUs, the memory or one disk, while there is too little of it.
#[derive(Debug)]
pub(super) struct Contention<'a> {
    pub contended: Contended<'a>,
    pub stalled: Vec<&'a PodUsage>,
    /// The greatest first.
    pub users: Vec<&'a PodUsage>,
    /// What is used outside pods, in the same unit as [`Self::used_by`].
    pub outside: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Contended<'a> {
    Cpu,
    Memory,
    /// With the cost of all of its work, for each second.
    Disk(&'a Arc<str>, f64),
}

impl<'a> Contention<'a> {
    pub(super) fn all_for(
        resource: Resource,
        pods: &'a [PodUsage],
        stalled: &[&'a PodUsage],
        masks: &Masks,
    ) -> Vec<Self> {
        match resource {
            Resource::Cpu => vec![Self::for_cpu(pods, stalled, masks.cpu)],
            Resource::Memory => {
                let limits: BTreeSet<_> =
                    stalled.iter().map(|it| &it.parent_at_memory_limit).collect();
                limits
                    .into_iter()
                    .map(|parent| Self::for_memory(parent.as_ref(), pods, stalled))
                    .collect()
            }
            Resource::Io => {
                let devices: BTreeSet<_> = pods.iter().flat_map(|pod| pod.io.keys()).collect();
                let contention = |device| Self::for_disk(device, pods, stalled, &masks.disks);
                devices.into_iter().filter_map(contention).collect()
            }
            Resource::Network => Vec::new(),
        }
    }

    fn for_cpu(pods: &'a [PodUsage], stalled: &[&'a PodUsage], load: Option<CpuLoad>) -> Self {
        let in_pods: f64 = pods.iter().map(PodUsage::cpus).sum();
        let outside = load.map_or(0.0, |cpu| (cpu.busy * cpu.cpus - in_pods).max(0.0));
        let sharing = pods.iter().filter(|pod| !pod.has_exclusive_cpus);
        let stalled = stalled.iter().copied().filter(|pod| !pod.has_exclusive_cpus).collect();
        Self::new(Contended::Cpu, sharing, stalled, outside)
    }

    /// Below a `parent` that is at its limit, only what lies in it can take the memory.
    fn for_memory(
        parent: Option<&Arc<str>>,
        pods: &'a [PodUsage],
        stalled: &[&'a PodUsage],
    ) -> Self {
        let sharing = pods
            .iter()
            .filter(|pod| parent.is_none_or(|path| pod.parents.iter().any(|it| it.path == *path)));
        let stalled = stalled.iter().filter(|pod| pod.parent_at_memory_limit.as_ref() == parent);
        Self::new(Contended::Memory, sharing, stalled.copied().collect(), 0.0)
    }

    fn for_disk(
        device: &'a Arc<str>,
        pods: &'a [PodUsage],
        stalled: &[&'a PodUsage],
        disks: &[DiskLoad],
    ) -> Option<Self> {
        let cost = |pod: &PodUsage| pod.io_per_second(device);
        let of_pods: f64 = pods.iter().map(cost).sum();
        let paths = || disks.iter().filter(|load| load.account == *device);
        let on_disk: f64 = paths().map(|load| load.cost_per_second).sum();
        // The disk has a say only if its counters account for what the pods did.
        if on_disk >= of_pods / 2.0 && !paths().any(|load| load.contended) {
            return None;
        }
        // A pod that does its waiting elsewhere is no victim here.
        let waits_here = |pod: &&PodUsage| {
            let most = pod.io.values().copied().reduce(f64::max);
            most.is_some_and(|most| cost(pod) * pod.time.span >= most / 2.0)
        };
        let stalled = stalled.iter().copied().filter(waits_here).collect();
        let total = on_disk.max(of_pods);
        Some(Self::new(Contended::Disk(device, total), pods.iter(), stalled, 1.0 - of_pods / total))
    }

    fn new(
        contended: Contended<'a>,
        pods: impl Iterator<Item = &'a PodUsage>,
        stalled: Vec<&'a PodUsage>,
        outside: f64,
    ) -> Self {
        let mut contention = Self { contended, stalled, users: Vec::new(), outside };
        let mut users: Vec<_> = pods.filter(|pod| contention.used_by(pod) > 0.0).collect();
        users.sort_by(|a, b| contention.used_by(b).total_cmp(&contention.used_by(a)));
        contention.users = users;
        contention
    }

    pub(super) fn resource(&self) -> Resource {
        match self.contended {
            Contended::Cpu => Resource::Cpu,
            Contended::Memory => Resource::Memory,
            Contended::Disk(..) => Resource::Io,
        }
    }

    /// CPUs, bytes, or a share of the disk's work.
    pub(super) fn used_by(&self, pod: &PodUsage) -> f64 {
        match self.contended {
            Contended::Cpu => pod.cpus(),
            Contended::Memory => pod.memory_bytes.unwrap_or(0.0),
            Contended::Disk(device, total) => pod.io_per_second(device) / total,
        }
    }

    /// No other pod, nor all that is outside pods, uses clearly more. Such a pod waits for its own
    /// appetite.
    pub(super) fn is_greatest_user(&self, pod: &PodUsage) -> bool {
        let greatest = self.users.first().map_or(0.0, |user| self.used_by(user));
        greatest.max(self.outside) <= 1.25 * self.used_by(pod)
    }

    /// Such as `uses 1.80 CPUs on a request of 100m`.
    pub(super) fn use_in_words(&self, pod: &PodUsage) -> String {
        let used = self.used_by(pod);
        match (self.contended, pod.cpu_request) {
            (Contended::Cpu, Some(share)) if pod.occupant == Occupant::Tenant => {
                format!("uses {used:.2} CPUs where its weight's share is {share:.2}")
            }
            (Contended::Cpu, Some(0.0)) => format!("uses {used:.2} CPUs with no request"),
            (Contended::Cpu, Some(request)) => {
                format!("uses {used:.2} CPUs on a request of {:.0}m", request * 1e3)
            }
            (Contended::Cpu, None) => format!("uses {used:.2} CPUs"),
            (Contended::Memory, _) => format!("holds {}", bytes(used)),
            (Contended::Disk(device, _), _) => {
                format!("does {} of the I/O on {device}", percent(used))
            }
        }
    }
}
