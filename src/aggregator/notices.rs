//! Events on an offender and its victims, so that a flaky build can be explained afterwards.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use tokio::{
    sync::mpsc,
    time::{Instant, sleep},
};

use super::pods::Pods;
use crate::{cluster::Cluster, model::text::percent, rebalance::view::Pod, rpc::v1};

/// A notice that finds the queue full is dropped, and comes again with the next report.
pub(super) const QUEUE: usize = 256;
const REPEAT_AFTER: Duration = Duration::from_mins(10);
const BETWEEN_WRITES: Duration = Duration::from_millis(200);
/// More than an agent sends, so that a faulty one cannot fill the queue.
const MOST_IN_A_REPORT: usize = 40;

#[derive(Debug)]
pub(crate) struct Notice {
    pod: Arc<Pod>,
    reason: &'static str,
    note: String,
}

/// `report` has its pods named.
pub(super) fn of(report: &v1::Report, node: &str, pods: &Pods) -> Vec<Notice> {
    let notice = |uid: &str, reason, note| {
        Some(Notice { pod: Arc::clone(pods.on_node(node, uid)?), reason, note })
    };
    let noisy = report.findings.iter().filter(|finding| finding.cause() == v1::Cause::NoisyPod);
    let notices = noisy.flat_map(|finding| {
        let offender = finding.pod.as_ref().unwrap_or(&finding.subject);
        let names = finding.victims.iter().map(|victim| victim.pod.as_ref().unwrap_or(&victim.uid).as_str());
        let note = format!("{} Stalled: {}.", finding.message, names.collect::<Vec<_>>().join(", "));
        let victims = finding.victims.iter().map(move |v1::Victim { uid, resource, stall_ratio, .. }| {
            let time = percent(*stall_ratio);
            let note = format!("Waited for {resource} {time} of the time on node {node}, because of pod {offender}.");
            notice(uid, "StalledByNeighbour", note)
        });
        [notice(&finding.subject, "NoisyNeighbour", note)].into_iter().chain(victims)
    });
    notices.flatten().take(MOST_IN_A_REPORT).collect()
}

pub(super) async fn keep_telling(
    cluster: &Cluster,
    mut notices: mpsc::Receiver<Notice>,
) -> Infallible {
    let mut told: HashMap<(String, &str), Instant> = HashMap::new();
    while let Some(Notice { pod, reason, note }) = notices.recv().await {
        let key = (pod.uid.clone(), reason);
        if told.get(&key).is_none_or(|at| at.elapsed() >= REPEAT_AFTER) {
            if cluster.warn_on_pod(&pod, reason, &note).await {
                told.retain(|_, at| at.elapsed() < REPEAT_AFTER);
                told.insert(key, Instant::now());
            }
            sleep(BETWEEN_WRITES).await;
        }
    }
    std::future::pending().await
}
