//! A pod that drops its own UDP packets, because it does not get to read them in time.

use super::rates::{Flow, PodFlow};
use crate::model::{
    Advice, Cause, Finding, Resource, Victim,
    text::{percent, short_name},
};

const LEAST_DROPPED: f64 = 5.0;
const LEAST_SHARE: f64 = 0.005;
/// A pod that waits less is slow by itself, or has too small a buffer.
const LEAST_CPU_WAIT: f64 = 0.10;
const FIGURE: &str = "udp_drop_ratio";

pub(super) fn dropped_share(flow: &Flow) -> Option<f64> {
    let share = flow.datagrams_dropped / (flow.datagrams_dropped + flow.datagrams_received);
    (flow.datagrams_dropped >= LEAST_DROPPED && share >= LEAST_SHARE).then_some(share)
}

pub(super) fn finding(uid: &str, pod: &PodFlow) -> Option<Finding> {
    let share = dropped_share(&pod.flow)?;
    let stall_ratio = pod.cpu_wait.filter(|wait| *wait >= LEAST_CPU_WAIT)?;
    let message = format!(
        "{} {} drops {} of the UDP packets that reach it, because it waits for a CPU {} of the time.",
        pod.occupant.capitalised(),
        short_name(uid),
        percent(share),
        percent(stall_ratio),
    );
    let victims =
        vec![Victim { uid: uid.to_owned(), pod: None, resource: Resource::Cpu, stall_ratio }];
    let finding = Finding::new(Cause::StarvedPod, uid, share / LEAST_SHARE, message)
        .figure(FIGURE, share)
        .figure("stall_ratio", stall_ratio)
        .advising(Advice::GiveItMoreCpu(pod.occupant));
    Some(Finding { victims, ..finding })
}

/// A finding that already says why the pod waits has better advice, so that one is added to.
pub(super) fn add(findings: &mut Vec<Finding>, new: &Finding) {
    let explains = |it: &&mut Finding| {
        it.subject == new.subject && matches!(it.cause, Cause::StarvedPod | Cause::SelfThrottled)
    };
    match new
        .evidence
        .get(FIGURE)
        .and_then(|share| Some((share, findings.iter_mut().find(explains)?)))
    {
        Some((share, known)) => {
            let drops = format!(
                ". For that it drops {} of the UDP packets that reach it. ",
                percent(*share)
            );
            known.message = known.message.replacen(". ", &drops, 1);
            known.evidence.insert(FIGURE.to_owned(), *share);
        }
        None => findings.push(new.clone()),
    }
}
