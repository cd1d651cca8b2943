//! Who takes what the victims wait for. Several offenders, or none, is an honest answer.

use std::{collections::BTreeSet, sync::Arc};

use super::{PodUsage, Surroundings, victims};
use crate::model::{
    Cause, Finding, Resource, Victim,
    text::{bytes, count, percent},
};

/// With more than this, the node is simply overcommitted.
const MOST_OFFENDERS: usize = 3;
const FULL_CPU: f64 = 0.85;
const LEAST_EXCESS_CPUS: f64 = 0.2;
/// Of a device's work or of the pods' memory.
const DOMINANT: f64 = 0.30;

pub(super) fn blame(
    resource: Resource,
    pods: &[PodUsage],
    stalled: &[&PodUsage],
    around: &Surroundings,
) -> Vec<Finding> {
    match resource {
        Resource::Cpu => for_cpu(pods, stalled, around),
        Resource::Io => {
            let devices: BTreeSet<_> = pods.iter().flat_map(|pod| pod.io.keys()).collect();
            devices.into_iter().flat_map(|device| for_io(device, pods, stalled, around)).collect()
        }
        Resource::Memory => for_memory(pods, stalled),
    }
}

/// A pod at its own limit takes only what it was allowed.
fn may_offend(pod: &PodUsage) -> bool {
    victims::self_throttled(pod).is_none()
}

fn for_cpu(pods: &[PodUsage], stalled: &[&PodUsage], around: &Surroundings) -> Vec<Finding> {
    // With CPU to spare, pods that wait for each other's turn still get all that they ask for.
    if around.cpu.is_some_and(|cpu| cpu.busiest < FULL_CPU) {
        return Vec::new();
    }
    let all_pods: f64 = pods.iter().map(PodUsage::cpus).sum();
    // What runs outside pods may be the real cause.
    let outside = around.cpu.map_or(0.0, |cpu| (cpu.busy * cpu.cpus - all_pods).max(0.0));
    let on_offer = around.cpu.map_or(all_pods, |cpu| all_pods.max(cpu.cpus - outside));
    let share = |pod: &PodUsage| pod.cpu_share.unwrap_or(1.0) * on_offer;
    let excess = |pod: &PodUsage| pod.cpus() - share(pod);
    let greatest = pods.iter().map(excess).fold(0.0, f64::max);
    let least = LEAST_EXCESS_CPUS.max(greatest / 2.0).max(outside / 2.0);
    let greedy: Vec<_> = pods.iter().filter(|pod| excess(pod) >= least).collect();
    let victims: Vec<_> = stalled.iter().copied().filter(|pod| excess(pod) < least).collect();
    let offenders = greedy.iter().filter(|pod| greedy.len() <= MOST_OFFENDERS && may_offend(pod));
    let finding = |pod: &&PodUsage| {
        let (used, due) = (pod.cpus(), share(pod));
        let taken = format!("uses {used:.2} CPUs where its weight gives it {due:.2}");
        let advice = "Raise its CPU request to what it uses, or give it a limit.";
        let finding = noisy(pod, Resource::Cpu, &taken, &victims, advice)?;
        Some(finding.figure("used_cpus", used).figure("share_cpus", due))
    };
    offenders.filter_map(finding).collect()
}

fn for_io(
    device: &Arc<str>,
    pods: &[PodUsage],
    stalled: &[&PodUsage],
    around: &Surroundings,
) -> Vec<Finding> {
    let cost = |pod: &PodUsage| pod.io_per_second(device);
    let all_pods: f64 = pods.iter().map(cost).sum();
    let paths =
        || around.disks.iter().filter(|(account, _)| account == device).map(|(_, load)| load);
    let on_disk: f64 = paths().map(|load| load.cost_per_second).sum();
    // The disk has a say only if its counters account for what the pods did.
    if on_disk >= all_pods / 2.0 && !paths().any(|load| load.contended) {
        return Vec::new();
    }
    let total = on_disk.max(all_pods);
    // A pod that does its waiting elsewhere is no victim here. One with no I/O to its name may be
    // waiting for a shared journal, but not for another pod's volume.
    let is_shared = !paths().any(|load| load.is_volume);
    let uses_it = |pod: &&PodUsage| {
        let most = pod.io.values().copied().reduce(f64::max);
        most.map_or(is_shared, |most| cost(pod) * pod.time.span >= most / 2.0)
    };
    let stalled: Vec<_> = stalled.iter().copied().filter(uses_it).collect();
    let finding = |(pod, victims): (&PodUsage, Vec<&PodUsage>)| {
        let part = cost(pod) / total;
        let taken = format!("does {} of the I/O on {device}", percent(part));
        let advice = "Give it a volume or a node of its own.";
        Some(noisy(pod, Resource::Io, &taken, &victims, advice)?.figure("io_ratio", part))
    };
    // A pod that thrashes reads a lot, through no choice of its own.
    dominant(pods, &stalled, total, cost)
        .filter(|(pod, _)| !victims::is_thrashing(pod))
        .filter_map(finding)
        .collect()
}

fn for_memory(pods: &[PodUsage], stalled: &[&PodUsage]) -> Vec<Finding> {
    let held = |pod: &PodUsage| pod.memory_bytes.unwrap_or(0.0);
    let total: f64 = pods.iter().map(held).sum();
    let finding = |(pod, victims): (&PodUsage, Vec<&PodUsage>)| {
        let taken = format!(
            "holds {}, {} of all pods' memory",
            bytes(held(pod)),
            percent(held(pod) / total)
        );
        let advice = "Raise its memory request to what it uses, or give it a limit.";
        Some(
            noisy(pod, Resource::Memory, &taken, &victims, advice)?
                .figure("memory_bytes", held(pod)),
        )
    };
    dominant(pods, stalled, total, held).filter_map(finding).collect()
}

/// Each dominant user, with the stalled pods that use less than half as much.
fn dominant<'a>(
    pods: &'a [PodUsage],
    stalled: &[&'a PodUsage],
    total: f64,
    usage: impl Fn(&PodUsage) -> f64 + Copy,
) -> impl Iterator<Item = (&'a PodUsage, Vec<&'a PodUsage>)> {
    let users = pods.iter().filter(move |pod| usage(pod) > DOMINANT * total && may_offend(pod));
    users.map(move |pod| {
        (pod, stalled.iter().copied().filter(|other| 2.0 * usage(other) < usage(pod)).collect())
    })
}

fn noisy(
    pod: &PodUsage,
    resource: Resource,
    taken: &str,
    victims: &[&PodUsage],
    advice: &str,
) -> Option<Finding> {
    let worst = victims.iter().map(|victim| victim.stall_ratio(resource)).reduce(f64::max)?;
    let message = format!(
        "Pod {} {taken}, and stalls {} for up to {} of the time.",
        pod.uid,
        count(victims.len(), "other pod"),
        percent(worst),
    );
    let finding = Finding::new(Cause::NoisyPod, &pod.uid, 1.0 + 4.0 * worst, message);
    let finding = Finding { victims: named(victims, resource), ..finding };
    Some(finding.figure("victim_stall_ratio", worst).advising(advice))
}

/// The worst stalled first.
pub(super) fn named(pods: &[&PodUsage], resource: Resource) -> Vec<Victim> {
    const MOST_NAMED: usize = 10;
    let victim = |pod: &&PodUsage| Victim {
        uid: pod.uid.to_string(),
        resource,
        stall_ratio: pod.stall_ratio(resource),
    };
    let mut victims: Vec<_> = pods.iter().map(victim).collect();
    victims.sort_by(|a, b| b.stall_ratio.total_cmp(&a.stall_ratio));
    victims.truncate(MOST_NAMED);
    victims
}
