//! `starved-pod`: a pod that waits for a resource which others are using.

use super::{
    contention::{Contended, Contention},
    rates::PodUsage,
    victims, weights,
};
use crate::model::{
    Advice, Cause, Finding, Occupant, Resource, ResourceUser,
    text::{percent, short_name},
};

const MOST_USERS: usize = 3;
/// A pod's wait falls as its request rises, and does not end at a request that just covers its use.
const HEADROOM: f64 = 1.5;

pub(super) fn findings(contention: &Contention) -> impl Iterator<Item = Finding> {
    let starved = contention.stalled.iter().filter(|pod| !contention.is_greatest_user(pod));
    starved.map(|pod| finding(contention, pod))
}

fn finding(contention: &Contention, pod: &PodUsage) -> Finding {
    let (resource, occupant) = (contention.resource(), pod.occupant);
    let stall = pod.stall_ratio(resource);
    let others = contention.users.iter().filter(|user| user.uid != pod.uid);
    let greatest = others.clone().next().map_or(0.0, |user| contention.used_by(user));
    let users: Vec<_> = others
        .filter(|user| contention.used_by(user) >= greatest / 10.0)
        .take(MOST_USERS)
        .collect();

    let mut uses: Vec<_> = users
        .iter()
        .map(|user| {
            format!("{occupant} {} {}", short_name(&user.uid), contention.use_in_words(user))
        })
        .collect();
    let is_mostly_outside = contention.outside > greatest;
    if is_mostly_outside {
        uses.insert(
            0,
            match contention.contended {
                Contended::Cpu => {
                    format!("processes outside {occupant}s use {:.2} CPUs", contention.outside)
                }
                Contended::Memory | Contended::Disk(..) => {
                    format!("{} of the work is of no {occupant}", percent(contention.outside))
                }
            },
        );
    }
    let own = match contention.contended {
        Contended::Cpu => format!("{} and waits for more", contention.use_in_words(pod)),
        Contended::Memory => "waits for memory".to_owned(),
        Contended::Disk(device, _) => format!("waits for {device}"),
    };
    let message =
        format!("{} {own} {} of the time, while {}.", pod.title(), percent(stall), uses.join(", "));

    let severity = stall / victims::stall_limit(resource);
    let mut finding =
        Finding::new(Cause::StarvedPod, &pod.uid, severity, message).figure("stall_ratio", stall);
    finding.victims = victims::worst_first(&[pod], resource);
    let listed = |user: &&PodUsage| ResourceUser {
        uid: user.uid.to_string(),
        pod: None,
        used: contention.used_by(user),
        request: if resource == Resource::Cpu { user.cpu_request } else { None },
    };
    let has_thrashing_user =
        users.first().is_some_and(|it| victims::rereads_its_files(it, resource));
    let greatest_weight = users.first().and_then(|user| weights::to_outweigh(user, pod));
    finding.users = users.into_iter().map(listed).collect();
    if has_thrashing_user {
        return finding.advising(Advice::EndThrashing);
    }
    match occupant {
        Occupant::Pod => advised(finding, pod, resource, is_mostly_outside),
        Occupant::Tenant if is_mostly_outside && resource == Resource::Cpu => {
            finding.advising(Advice::RestrainProcessesOfNoTenant)
        }
        Occupant::Tenant => {
            let advice = Advice::for_noisy(occupant, resource, greatest_weight);
            advice.into_iter().fold(finding, Finding::advising)
        }
    }
}

fn advised(
    mut finding: Finding,
    pod: &PodUsage,
    resource: Resource,
    is_mostly_outside: bool,
) -> Finding {
    if resource != Resource::Cpu {
        return finding.advising(Advice::RestrainUser(Occupant::Pod, resource));
    }
    let (request, needed) = (pod.cpu_request.unwrap_or_default(), needed_cpus(pod));
    finding = finding.figure("used_cpus", pod.cpus()).figure("request_cpus", request);
    // Requests share out what is left to pods, and take nothing back from the system.
    if is_mostly_outside {
        return finding.advising(Advice::RestrainSystemProcesses);
    }
    if needed > request {
        finding =
            finding.figure("needed_cpus", needed).advising(Advice::RaiseVictimRequest(needed));
    }
    finding.advising(Advice::RestrainUser(Occupant::Pod, resource))
}

/// What it would use if it never waited, with headroom up to the next whole CPU.
fn needed_cpus(pod: &PodUsage) -> f64 {
    let (used, stall) = (pod.cpus(), pod.stall_ratio(Resource::Cpu));
    // At least one task waited in each stall. A wide pod has as many waiting as it has running.
    let wanted = (used + stall).max(used / (1.0 - stall).max(0.05));
    let whole_cpus = (wanted - 0.1).ceil().max(1.0);
    ((HEADROOM * wanted).min(whole_cpus) * 10.0).ceil() / 10.0
}
