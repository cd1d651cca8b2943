//! Which pods are held up, and whether by their own limits.

use super::rates::PodUsage;
use crate::model::{Advice, Cause, Finding, Resource, Victim, text::percent};

const THROTTLED: f64 = 0.25;

/// A pod that is stalled for more than this share of the time is held up.
pub(super) fn stall_limit(resource: Resource) -> f64 {
    match resource {
        Resource::Cpu | Resource::Io | Resource::Network => 0.25,
        // Waiting for memory is thrashing, which a healthy pod never does.
        Resource::Memory => 0.10,
    }
}

/// Half way to being a victim, or to being held back by its own limit.
pub(super) fn is_nearly_held_up(pod: &PodUsage) -> bool {
    let stalls = |&resource: &Resource| pod.stall_ratio(resource) > stall_limit(resource) / 2.0;
    Resource::WITH_PRESSURE.iter().any(stalls) || pod.throttled_ratio() > THROTTLED / 2.0
}

/// Stalled, in a way that its own limits do not explain.
pub(super) fn is_victim(pod: &PodUsage, resource: Resource) -> bool {
    let (stall, limit) = (pod.stall_ratio(resource), stall_limit(resource));
    match resource {
        // Throttling is booked when it ends, so it trails the stall that it causes.
        Resource::Cpu => {
            let throttled = pod.throttled_ratio() + pod.time.throttled_above / pod.time.span;
            stall - 1.25 * throttled > limit
        }
        // Reading evicted pages back counts as an I/O stall too.
        Resource::Io => stall > limit && !is_thrashing(pod),
        Resource::Memory => is_short_of_memory(pod),
        Resource::Network => false,
    }
}

fn is_thrashing(pod: &PodUsage) -> bool {
    pod.stall_ratio(Resource::Memory) > stall_limit(Resource::Memory)
}

/// It thrashes below its own limit.
pub(super) fn is_short_of_memory(pod: &PodUsage) -> bool {
    is_thrashing(pod) && pod.time.at_memory_limit == 0.0
}

/// Its use of `resource` comes of its own memory limit.
pub(super) fn rereads_its_files(pod: &PodUsage, resource: Resource) -> bool {
    resource == Resource::Io && is_at_its_memory_limit(pod)
}

fn is_at_its_memory_limit(pod: &PodUsage) -> bool {
    is_thrashing(pod) && pod.time.at_memory_limit > 0.0
}

fn waits_for_a_shared_limit(pod: &PodUsage) -> bool {
    pod.stall_ratio(Resource::Cpu).min(pod.time.throttled_above / pod.time.span) > THROTTLED
}

/// Advice to lift the CPU limit of a pod that `takes_cpu` from others would hurt them more.
pub(super) fn self_throttled(pod: &PodUsage, takes_cpu: bool) -> Option<Finding> {
    let (throttled, uid) = (pod.throttled_ratio(), &pod.uid);
    let finding = |severity, message| Finding::new(Cause::SelfThrottled, uid, severity, message);
    if throttled > THROTTLED && !takes_cpu {
        let (time, cpus) = (percent(throttled), pod.cpus());
        let message = format!(
            "{} is held back by its own CPU limit {time} of the time, at {cpus:.2} CPUs.",
            pod.title()
        );
        let finding = finding(throttled / THROTTLED, message).figure("throttled_ratio", throttled);
        Some(finding.figure("used_cpus", cpus).advising(Advice::RaiseCpuLimit))
    } else if waits_for_a_shared_limit(pod) {
        let stall = pod.stall_ratio(Resource::Cpu);
        let message = format!(
            "{} is held back {} of the time by a CPU limit on a cgroup that it lies in.",
            pod.title(),
            percent(stall)
        );
        let finding = finding(stall / THROTTLED, message).figure("stall_ratio", stall);
        Some(finding.advising(Advice::RaiseSharedCpuLimit))
    } else if is_at_its_memory_limit(pod) {
        let stall = pod.stall_ratio(Resource::Memory);
        let message = format!(
            "{} is held back by its own memory limit {} of the time.",
            pod.title(),
            percent(stall)
        );
        let severity = stall / stall_limit(Resource::Memory);
        let finding = finding(severity, message).figure("stall_ratio", stall);
        Some(finding.advising(Advice::RaiseMemoryLimit))
    } else {
        None
    }
}

pub(super) fn worst_first(pods: &[&PodUsage], resource: Resource) -> Vec<Victim> {
    let victim = |pod: &&PodUsage| Victim {
        uid: pod.uid.to_string(),
        pod: None,
        resource,
        stall_ratio: pod.stall_ratio(resource),
    };
    let mut victims: Vec<_> = pods.iter().map(victim).collect();
    victims.sort_by(|a, b| b.stall_ratio.total_cmp(&a.stall_ratio));
    victims
}
