//! Events: on an offender and its victims, so that a flaky build can be explained afterwards, and
//! on whatever the executor has acted on.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use tokio::{
    sync::mpsc,
    time::{Instant, sleep},
};

use crate::{
    aggregator::state::Pods,
    cluster::{Cluster, Event},
    model::{Cause, Code, Report, Resource, Victim, text::percent},
    rebalance::{Action, Outcome, Step, ledger::ActionRecord},
};

const REPEAT_AFTER: Duration = Duration::from_mins(10);
const BETWEEN_WRITES: Duration = Duration::from_millis(100);
/// More than an agent sends, so that a faulty one cannot fill the queue.
const MOST_IN_A_REPORT: usize = 40;
pub(crate) const JUDGE: &str = "Judge";
const NOISY: &str = "NoisyNeighbour";
const STALLED: &str = "StalledByNeighbour";

/// `report` has its pods named.
pub(crate) fn of_report(report: &Report, node: &str, pods: &Pods) -> Vec<Event> {
    let notice = |uid: &str, reason, note| {
        let pod = pods.on_node(node, uid)?;
        let (node, uid, pod) = (node.to_owned(), pod.uid.clone(), Some(pod.full_name()));
        Some(Event {
            node,
            pod,
            uid,
            is_warning: true,
            action: JUDGE,
            reason,
            note,
            ..Event::default()
        })
    };
    let noisy = report.findings_of(Cause::NoisyPod);
    let notices = noisy.flat_map(|finding| {
        let offender = finding.pod.as_ref().unwrap_or(&finding.subject);
        let names = finding.victims.iter().map(|it| it.pod.as_ref().unwrap_or(&it.uid).as_str());
        let note =
            format!("{} Stalled: {}.", finding.message, names.collect::<Vec<_>>().join(", "));
        let victims =
            finding.victims.iter().map(move |Victim { uid, resource, stall_ratio, .. }| {
                let share = percent(*stall_ratio);
                let trouble = match resource {
                    Resource::Network => format!("Lost {share} of its packets"),
                    Resource::Cpu | Resource::Io | Resource::Memory => {
                        format!("Waited for {resource} {share} of the time")
                    }
                };
                let note = format!("{trouble} on node {node}, because of pod {offender}.");
                notice(uid, STALLED, note)
            });
        [notice(&finding.subject, NOISY, note)].into_iter().chain(victims)
    });
    // One that an offender stalls has just been told so, and is not told twice.
    let starved = report.findings_of(Cause::StarvedPod);
    let starved = starved.map(|it| notice(&it.subject, STALLED, it.message.clone()));
    notices.chain(starved).flatten().take(MOST_IN_A_REPORT).collect()
}

pub(crate) fn of_action(ActionRecord { outcome, uid, step, .. }: &ActionRecord) -> Event {
    let (reason, is_warning) = match (outcome, step.action) {
        (Outcome::Done, Action::Advise) => ("MakingRoom", false),
        (_, Action::Advise) => ("NoRoom", true),
        (Outcome::Evicted, _) => ("Evicted", false),
        (Outcome::Surged, _) => ("Surged", false),
        (Outcome::Resized, _) => ("Resized", false),
        (Outcome::Helped, _) => ("ResizeHelped", false),
        (Outcome::Undone, Action::Resize) => ("ResizeUndone", true),
        (_, Action::Resize) if step.code == Code::Unmeasured => ("ResizeKept", false),
        (_, Action::Resize) => ("ResizeDropped", false),
        (Outcome::Requested, _) => ("ReplacementRequested", true),
        (Outcome::Replaced, Action::Replace) => ("NodeReplaced", false),
        (Outcome::Stopped, Action::Replace) => ("ReplacementsStopped", true),
        (_, Action::Replace) => ("ReplacementWithdrawn", false),
        (Outcome::Undone, _) => ("SurgeUndone", true),
        (Outcome::Replaced, _) => ("Replaced", false),
        (Outcome::Superseded, _) => ("MoveSuperseded", false),
        (Outcome::Deferred, _) => ("MoveDeferred", false),
        (Outcome::Stopped, _) => ("MovesStopped", true),
        (Outcome::Done, Action::Quarantine) => ("QuarantineGranted", false),
        (Outcome::Done, Action::Withhold) => ("TaintWithheld", true),
        (Outcome::Done, Action::Repel) => ("Repelling", false),
        (Outcome::Done, _) => ("Released", false),
    };
    let Step { node, pod, reason: note, .. } = step.clone();
    let (node, uid) = (node.unwrap_or_default(), uid.clone());
    Event { node, pod, uid, is_warning, action: "Rebalance", reason, note, ..Event::default() }
}

pub(crate) async fn keep_writing_events(
    cluster: &Cluster,
    mut notices: mpsc::Receiver<Event>,
) -> Infallible {
    let mut told: HashMap<(String, &str), Instant> = HashMap::new();
    while let Some(notice) = notices.recv().await {
        let key = (notice.uid.clone(), notice.reason);
        if told.get(&key).is_none_or(|at| at.elapsed() >= REPEAT_AFTER) {
            let comes_again = matches!(notice.reason, NOISY | STALLED);
            if cluster.write_event("aggregator", &notice).await && comes_again {
                told.retain(|_, at| at.elapsed() < REPEAT_AFTER);
                told.insert(key, Instant::now());
            }
            sleep(BETWEEN_WRITES).await;
        }
    }
    std::future::pending().await
}
