//! Which pods are held up, and whether by their own limits.

use super::PodUsage;
use crate::model::{Cause, Finding, Resource, text::percent};

const STALLED: f64 = 0.25;
/// Waiting for memory is thrashing, which a healthy pod never does.
const STALLED_ON_MEMORY: f64 = 0.10;
const THROTTLED: f64 = 0.25;

/// Stalled, in a way that its own limits do not explain.
pub(super) fn is_victim(pod: &PodUsage, resource: Resource) -> bool {
    let stall = pod.stall_ratio(resource);
    match resource {
        // Throttling is booked when it ends, so it trails the stall that it causes.
        Resource::Cpu => stall - 1.25 * pod.throttled_ratio() > STALLED,
        // Reading evicted pages back counts as an I/O stall too.
        Resource::Io => stall > STALLED && !is_thrashing(pod),
        Resource::Memory => is_thrashing(pod) && pod.time.at_memory_limit == 0.0,
    }
}

/// A long interval waters down a stall that began in its last seconds. One that goes on as it did
/// `before` is how the pod lives.
pub(super) fn may_have_just_stalled(pod: &PodUsage, before: Option<&PodUsage>) -> bool {
    const LAST_SECONDS: f64 = 4.0;
    let added_seconds = |resource| {
        let usual = before.map_or(0.0, |before| before.stall_ratio(resource));
        (pod.stall_ratio(resource) - usual) * pod.time.span
    };
    added_seconds(Resource::Cpu).max(added_seconds(Resource::Io)) > STALLED * LAST_SECONDS
        || added_seconds(Resource::Memory) > STALLED_ON_MEMORY * LAST_SECONDS
}

pub(super) fn is_thrashing(pod: &PodUsage) -> bool {
    pod.stall_ratio(Resource::Memory) > STALLED_ON_MEMORY
}

pub(super) fn self_throttled(pod: &PodUsage) -> Option<Finding> {
    let (throttled, uid) = (pod.throttled_ratio(), &pod.uid);
    let finding = |severity, message| Finding::new(Cause::SelfThrottled, uid, severity, message);
    if throttled > THROTTLED {
        let (time, cpus) = (percent(throttled), pod.cpus());
        let message = format!(
            "Pod {uid} is held back by its own CPU limit {time} of the time, at {cpus:.2} CPUs."
        );
        let finding = finding(throttled / THROTTLED, message).figure("throttled_ratio", throttled);
        Some(finding.figure("used_cpus", cpus).advising("Raise the limit or remove it."))
    } else if is_thrashing(pod) && pod.time.at_memory_limit > 0.0 {
        let stall = pod.stall_ratio(Resource::Memory);
        let message = format!(
            "Pod {uid} is held back by its own memory limit {} of the time.",
            percent(stall)
        );
        let finding = finding(stall / STALLED_ON_MEMORY, message).figure("stall_ratio", stall);
        Some(finding.advising("Raise the limit."))
    } else {
        None
    }
}
