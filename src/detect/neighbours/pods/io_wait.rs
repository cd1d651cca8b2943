//! Whether a pod's I/O pressure is a wait for the node's disks. `io_uring`, NFS and a limit on its
//! I/O raise it just as well.

use std::{collections::BTreeMap, sync::Arc};

use super::{rates::PodUsage, victims::stall_limit};
use crate::{detect::assessment::DiskLoad, model::Resource};

/// The kernel holds a cgroup well below its limit where it has one request at a time.
const AT_ITS_LIMIT: f64 = 0.6;
/// The share of a stall that the pod's requests must account for, at the disks' mean wait.
const ACCOUNTED: f64 = 1.0 / 3.0;
const CLEARLY_LESS: f64 = 0.7;
const MEMORY_SECONDS: f64 = 300.0;

/// How each pod fares while nothing contends for a disk.
#[derive(Debug, Default)]
pub(super) struct IoHabits(BTreeMap<Arc<str>, Habit>);

#[derive(Clone, Copy, Debug, Default)]
struct Habit {
    span: f64,
    stall: f64,
    work: f64,
}

impl IoHabits {
    pub(super) fn learn(&mut self, pods: &[PodUsage]) {
        self.0.retain(|uid, _| pods.binary_search_by(|pod| pod.uid.cmp(uid)).is_ok());
        for pod in pods {
            let latest = Habit::of(pod);
            // What it got for its wait is unknown.
            if latest.stalls() && (pod.has_only_pressure || pod.uncounted.contains(&Resource::Io)) {
                continue;
            }
            let habit = self.0.entry(Arc::clone(&pod.uid)).or_default();
            let kept = (MEMORY_SECONDS / (habit.span + latest.span)).min(1.0);
            habit.span = kept * (habit.span + latest.span);
            habit.stall = kept * (habit.stall + latest.stall);
            habit.work = kept * (habit.work + latest.work);
        }
    }

    /// For a pod that is stalled. It is true also where its I/O is not counted.
    pub(super) fn waits_for_a_disk(&self, pod: &PodUsage, disks: &[DiskLoad]) -> bool {
        if pod.uncounted.contains(&Resource::Io) {
            return true;
        }
        if pod.time.at_io_limit >= AT_ITS_LIMIT * pod.time.span {
            return false;
        }
        let now = Habit::of(pod);
        let gets_less =
            |usual: &Habit| now.work / now.stall < CLEARLY_LESS * usual.work / usual.stall;
        let always_stalls = self.0.get(&pod.uid).filter(|usual| usual.stalls());
        seconds_in_queues(pod, disks) >= ACCOUNTED * now.stall
            && always_stalls.is_none_or(gets_less)
    }
}

impl Habit {
    fn of(pod: &PodUsage) -> Self {
        Self { span: pod.time.span, stall: pod.time.io_stall, work: pod.io.values().sum() }
    }

    fn stalls(&self) -> bool {
        self.stall > stall_limit(Resource::Io) / 2.0 * self.span
    }
}

/// The kernel books little of the wait for evicted page cache as a wait for memory. All of it is one
/// where that is most of what the disks do, and they are not at fault.
pub(super) fn book_rereading_as_memory(pods: &mut [PodUsage], disks: &[DiskLoad]) {
    const SMALLEST_PAGE: f64 = 4096.0;
    const LEAST_MEMORY_STALL: f64 = 0.005;
    if disks.is_empty() || disks.iter().any(|disk| disk.is_slow) {
        return;
    }
    let on_disks: f64 = disks.iter().map(|disk| disk.bytes_per_second).sum();
    for pod in pods {
        let reread = SMALLEST_PAGE * pod.refaulted_pages / pod.time.span;
        if reread > on_disks / 2.0 && pod.stall_ratio(Resource::Memory) >= LEAST_MEMORY_STALL {
            pod.time.memory_stall = pod.time.memory_stall.max(pod.time.io_stall);
        }
    }
}

/// A disk whose counters are unknown could account for any wait.
fn seconds_in_queues(pod: &PodUsage, disks: &[DiskLoad]) -> f64 {
    let on_device = |(device, cost): (&Arc<str>, &f64)| {
        let paths = disks.iter().filter(|disk| disk.account == *device);
        cost * paths.filter_map(|disk| disk.await_seconds).reduce(f64::max).unwrap_or(f64::INFINITY)
    };
    pod.io.iter().map(on_device).sum()
}
