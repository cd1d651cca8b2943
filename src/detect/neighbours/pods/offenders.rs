//! `noisy-pod`: a pod that clearly takes what others wait for. Several, or none, is an honest answer.

use super::{
    contention::{Contended, Contention},
    rates::PodUsage,
    victims, weights,
};
use crate::{
    detect::assessment::Loss,
    model::{
        Advice, Cause, Finding,
        text::{count, percent},
    },
};

/// With more than this, the node is simply overcommitted.
const MOST_OFFENDERS: usize = 3;
const TIMES_ITS_REQUEST: f64 = 1.25;
const LEAST_EXCESS_CPUS: f64 = 0.2;
/// Of a disk's work or of the pods' memory.
const DOMINANT: f64 = 0.30;

/// Each loss is the stall of the offender's worst victim.
pub(super) fn blame(contention: &Contention) -> Vec<Loss> {
    match contention.contended {
        Contended::Cpu => beyond_their_requests(contention),
        Contended::Memory => {
            let total = contention.users.iter().map(|pod| contention.used_by(pod)).sum();
            dominant(contention, total, |pod| !pod.is_within_memory_request)
        }
        // A pod that another has pushed out of memory reads a lot, through no choice of its own.
        Contended::Disk(..) => dominant(contention, 1.0, |pod| !victims::is_short_of_memory(pod)),
    }
}

/// Only a pod's own request and use count, so a third pod that sits idle changes nothing.
fn beyond_their_requests(contention: &Contention) -> Vec<Loss> {
    // One that waits beside a far greater user is a victim, however small its request.
    let most = contention.users.first().map_or(0.0, |pod| pod.cpus());
    let is_squeezed = |pod: &PodUsage| {
        pod.cpus() < most / 2.0 && contention.stalled.iter().any(|it| it.uid == pod.uid)
    };
    let excess = |pod: &PodUsage| match pod.cpu_request {
        _ if is_squeezed(pod) => 0.0,
        Some(request) if pod.cpus() >= TIMES_ITS_REQUEST * request => pod.cpus() - request,
        _ => 0.0,
    };
    let greatest = contention.users.iter().map(|pod| excess(pod)).fold(0.0, f64::max);
    // What runs outside pods may be the real cause.
    let least = LEAST_EXCESS_CPUS.max(greatest / 2.0).max(contention.outside / 2.0);
    let greedy: Vec<_> = contention.users.iter().filter(|pod| excess(pod) >= least).collect();
    if greedy.len() > MOST_OFFENDERS {
        return Vec::new();
    }
    let is_victim = |pod: &&PodUsage| excess(pod) < least && !contention.is_greatest_user(pod);
    let victims: Vec<_> = contention.stalled.iter().copied().filter(is_victim).collect();
    greedy.into_iter().filter_map(|pod| noisy(contention, pod, &victims)).collect()
}

/// The victims of each are the stalled pods that use less than half as much.
fn dominant(contention: &Contention, total: f64, may_offend: fn(&PodUsage) -> bool) -> Vec<Loss> {
    let is_dominant =
        |pod: &&&PodUsage| contention.used_by(pod) > DOMINANT * total && may_offend(pod);
    let blame = |pod: &&PodUsage| {
        let is_victim =
            |other: &&PodUsage| 2.0 * contention.used_by(other) < contention.used_by(pod);
        let victims: Vec<_> = contention.stalled.iter().copied().filter(is_victim).collect();
        noisy(contention, pod, &victims)
    };
    contention.users.iter().filter(is_dominant).filter_map(blame).collect()
}

fn noisy(contention: &Contention, pod: &PodUsage, victims: &[&PodUsage]) -> Option<Loss> {
    let resource = contention.resource();
    let worst = victims.iter().map(|victim| victim.stall_ratio(resource)).reduce(f64::max)?;
    let message = format!(
        "{} {}, and stalls {} for up to {} of the time.",
        pod.title(),
        contention.use_in_words(pod),
        count(victims.len(), &format!("other {}", pod.occupant)),
        percent(worst),
    );
    let mut finding = Finding::new(Cause::NoisyPod, &pod.uid, 1.0 + 4.0 * worst, message)
        .figure("victim_stall_ratio", worst);
    finding.victims = victims::worst_first(victims, resource);
    let used = contention.used_by(pod);
    finding = match contention.contended {
        Contended::Cpu => finding
            .figure("used_cpus", used)
            .figure("request_cpus", pod.cpu_request.unwrap_or_default()),
        Contended::Memory => finding.figure("memory_bytes", used),
        Contended::Disk(..) => finding.figure("io_ratio", used),
    };
    if victims::rereads_its_files(pod, resource) {
        finding.message += " It is at its memory limit, and reads its files again and again.";
        finding = finding.advising(Advice::EndThrashing);
    } else {
        let weight = victims.iter().try_fold(None, |_, it| weights::to_outweigh(pod, it).map(Some));
        let advice = Advice::for_noisy(pod.occupant, resource, weight.flatten());
        finding = advice.into_iter().fold(finding, Finding::advising);
    }
    Some(Loss { finding, ratio: Some(worst) })
}
