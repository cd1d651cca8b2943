//! The words and figures of the findings about a disk's speed.

use std::time::Duration;

use super::{
    counters::{Disk, DiskHealth},
    rates::IoWork,
    slowdown::{STOPPED, Slowdown, Usual},
    speed::Excuse,
};
use crate::model::{
    Advice, Cause, DiskRole, Finding,
    text::{bytes, count, duration, millis},
};

pub(super) fn slower(disk: &Disk, slowdown: &Slowdown) -> Finding {
    let Slowdown { window, usual, severity, .. } = *slowdown;
    let slow = |measured| with_work(slow(disk, severity, measured), &window);
    let finding = match usual {
        Usual::Latency(usual) => {
            let (now, normal) = (latency(disk, &window), millis(usual));
            slow(format!("{now}; normal latency at this load is {normal}."))
                .figure("baseline_await_seconds", usual)
        }
        Usual::Throughput { iops, latency } => {
            let now = delivery(disk, &window);
            slow(format!("{now}; under such a queue it has completed {iops:.0}."))
                .figure("baseline_await_seconds", latency)
                .figure("baseline_iops", iops)
        }
        Usual::Siblings(theirs) => {
            let siblings = match &disk.raid_set {
                Some(set) => format!("its siblings in {set}"),
                None => "the node's other such disks".to_owned(),
            };
            slow(format!("{}; {siblings} take {}.", latency(disk, &window), millis(theirs)))
                .figure("sibling_await_seconds", theirs)
        }
    };
    finding.figure("lost_ratio", slowdown.lost_ratio())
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

/// `None` for an excuse that has nothing to do with a limit.
pub(super) fn saturated(
    disk: &Disk,
    work: &IoWork,
    excuse: Excuse,
    health: &DiskHealth,
) -> Option<Finding> {
    let (ceiling, advice) = match excuse {
        Excuse::OwnLoad if health.is_resyncing => {
            ("its RAID set is being checked or rebuilt", Advice::AwaitResync)
        }
        Excuse::OverAllowance => (
            "the provider counts the node's own demand as over its allowance",
            Advice::AddDiskCapacity(disk.role),
        ),
        Excuse::OwnLoad => (
            "the node's own demand is at the ceiling of the device or its provider",
            Advice::AddDiskCapacity(disk.role),
        ),
        Excuse::SharedCap => (
            "another disk of this node is at its ceiling, and they seem to share the machine's limit",
            Advice::RaiseMachineAllowance,
        ),
        Excuse::Steal | Excuse::Discards => return None,
    };
    let message =
        format!("{}, each for {}: {ceiling}.", delivery(disk, work), millis(work.latency()));
    let finding = Finding::new(Cause::DiskSaturated, &disk.name, 1.0, message);
    Some(with_work(finding, work).advising(advice))
}

fn latency(disk: &Disk, work: &IoWork) -> String {
    let (time, size, iops) = (millis(work.latency()), bytes(work.request_bytes()), work.iops());
    format!("{} takes {time} a request at {iops:.0} requests of {size} a second", disk.name)
}

fn delivery(disk: &Disk, work: &IoWork) -> String {
    let (iops, queue, size) = (work.iops(), work.queue(), bytes(work.request_bytes()));
    format!("{} completes {iops:.0} requests of {size} a second with {queue:.0} waiting", disk.name)
}

fn slow(disk: &Disk, severity: f64, measured: String) -> Finding {
    let (cause, advice) = match disk.role {
        DiskRole::System | DiskRole::LocalSsd => (Cause::SlowDisk, Advice::LeaveHost),
        DiskRole::Volume if disk.may_be_the_nodes => (Cause::SlowVolume, Advice::NameTheDisk),
        DiskRole::Volume => (Cause::SlowVolume, Advice::CheckVolume),
    };
    Finding::new(cause, &disk.name, severity, measured).advising(advice)
}

fn with_work(finding: Finding, work: &IoWork) -> Finding {
    finding
        .figure("await_seconds", work.latency())
        .figure("iops", work.iops())
        .figure("request_bytes", work.request_bytes())
        .figure("queue_depth", work.queue())
}
