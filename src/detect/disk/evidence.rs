//! The words and figures of the findings about a disk's speed.

use std::time::Duration;

use super::{
    baseline::{Comparison, Outcome},
    siblings::AmongSiblings,
    workload::Workload,
};
use crate::{
    detect::{MOVE_OFF, counters::Disk},
    model::{
        Cause, DiskRole, Finding,
        text::{bytes, count, duration, millis},
    },
};

/// The severity of a disk that has all but stopped.
const STOPPED: f64 = 1000.0;

pub(super) fn slower_than_before(
    disk: &Disk,
    work: &Workload,
    usual: &Comparison,
) -> Option<Finding> {
    let Outcome::Slow(severity) = usual.outcome else { return None };
    let measured = if usual.by_delivery {
        format!(
            "{}; under such a queue it has completed {:.0}.",
            delivery(disk, work),
            usual.usual_iops
        )
    } else {
        format!("{}; like work has taken {}.", latency(disk, work), millis(usual.usual_latency))
    };
    let finding = with_work(slow(disk, severity, measured), work)
        .figure("baseline_await_seconds", usual.usual_latency)
        .figure("baseline_iops", usual.usual_iops);
    Some(finding)
}

pub(super) fn slower_than_siblings(
    disk: &Disk,
    work: &Workload,
    among: &AmongSiblings,
) -> Option<Finding> {
    let severity = among.slow?;
    let measured = format!(
        "{}; its siblings in {} take {}.",
        latency(disk, work),
        disk.raid_set.as_deref()?,
        millis(among.their_latency),
    );
    Some(
        with_work(slow(disk, severity, measured), work)
            .figure("sibling_await_seconds", among.their_latency),
    )
}

pub(super) fn hung(disk: &Disk, waiting: u64, silence: Duration) -> Finding {
    let (time, requests) = (duration(silence), count(waiting as usize, "request"));
    let measured =
        format!("{} has completed nothing for {time}, with {requests} waiting.", disk.name);
    slow(disk, STOPPED, measured)
        .figure("hung_seconds", silence.as_secs_f64())
        .figure("in_flight", waiting as f64)
}

pub(super) fn crawling(disk: &Disk, latency: f64) -> Finding {
    let measured = format!(
        "{} has all but stopped: the few requests that end take {latency:.1} s.",
        disk.name
    );
    slow(disk, STOPPED, measured).figure("await_seconds", latency)
}

pub(super) fn saturated(disk: &Disk, work: &Workload, provider_says_so: bool) -> Finding {
    let ceiling = if provider_says_so {
        "the provider counts the node's own demand as over its allowance"
    } else {
        "the node's own demand is at the ceiling of the device or its provider"
    };
    let advice = match disk.role {
        DiskRole::System => {
            "Give the pool a larger or faster disk, local SSDs, or fewer such pods a node."
        }
        DiskRole::LocalSsd => "Give the pool more local SSDs, or fewer such pods a node.",
        DiskRole::Volume => {
            "Give the volume more IOPS or throughput, or check the instance's own limit."
        }
    };
    let message =
        format!("{}, each for {}: {ceiling}.", delivery(disk, work), millis(work.latency));
    with_work(Finding::new(Cause::DiskSaturated, &disk.name, 1.0, message), work).advising(advice)
}

fn latency(disk: &Disk, work: &Workload) -> String {
    let (time, size) = (millis(work.latency), bytes(work.shape.request_bytes));
    format!("{} takes {time} a request at {:.0} requests of {size} a second", disk.name, work.iops)
}

fn delivery(disk: &Disk, work: &Workload) -> String {
    let Workload { iops, queue, .. } = work;
    let size = bytes(work.shape.request_bytes);
    format!("{} completes {iops:.0} requests of {size} a second with {queue:.0} waiting", disk.name)
}

fn slow(disk: &Disk, severity: f64, measured: String) -> Finding {
    let (cause, advice) = match disk.role {
        DiskRole::System | DiskRole::LocalSsd => (Cause::SlowDisk, MOVE_OFF),
        DiskRole::Volume => (
            Cause::SlowVolume,
            "The volume would follow its pod to another node: check its limits, its burst balance \
             and the storage service.",
        ),
    };
    Finding::new(cause, &disk.name, severity, measured).advising(advice)
}

fn with_work(finding: Finding, work: &Workload) -> Finding {
    finding
        .figure("await_seconds", work.latency)
        .figure("iops", work.iops)
        .figure("request_bytes", work.shape.request_bytes)
        .figure("queue_depth", work.queue)
}
