//! Keeps the Node's marks equal to the wanted ones. Nothing is queued: each write starts from the
//! latest verdict and a fresh read.

use std::{convert::Infallible, pin::pin, sync::atomic::Ordering::Relaxed, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::StreamExt;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use super::{Agent, measure::NodeNews};
use crate::{
    cluster::{Cluster, OwnNode, WriteError},
    config::Mode,
    detect::{NodeFacts, wanted_marks},
    model::Marks,
};

/// Bounds the load on the API server, should something keep undoing our marks.
const BETWEEN_WRITES: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(15);
const CONFLICTS_IN_A_ROW: usize = 5;

pub(super) async fn keep_marks(
    agent: &Agent,
    cluster: &Cluster,
    mode: Mode,
    news: mpsc::Sender<NodeNews>,
) -> Infallible {
    let mut updates = pin!(cluster.watch_own_node(&agent.node));
    let mut changes = agent.status.subscribe();
    let backoff =
        ExponentialBuilder::new().with_max_delay(LONGEST_WAIT).without_max_times().with_jitter();
    let mut delays = backoff.build();
    let mut watched = None;
    let mut told = None;
    let mut not_before = Instant::now();
    let mut failed = false;
    loop {
        let due =
            failed || watched.as_ref().is_some_and(|node| lacking(agent, node, mode).is_some());
        tokio::select! {
            biased;
            () = sleep_until(not_before), if due => {
                let result = write(agent, cluster, mode).await;
                failed = result.is_err() && watched.is_some();
                let delay = match result {
                    Ok(node) => {
                        delays = backoff.build();
                        watched = Some(node);
                        BETWEEN_WRITES
                    }
                    Err(WriteError::Conflict) => BETWEEN_WRITES,
                    Err(WriteError::Failed(error)) => {
                        tracing::warn!("cannot mark the Node; will retry: {error:#}");
                        delays.next().unwrap_or(LONGEST_WAIT)
                    }
                };
                not_before = Instant::now() + delay;
            }
            Some(update) = updates.next() => {
                if let Some(node) = &update {
                    pass_on(node, &mut told, &news).await;
                } else {
                    tracing::warn!(node = agent.node, "there is no such Node; waiting for it");
                }
                watched = update;
            }
            _ = changes.changed() => {}
        }
    }
}

async fn pass_on(node: &OwnNode, told: &mut Option<NodeFacts>, news: &mpsc::Sender<NodeNews>) {
    let facts = node.facts();
    let earlier = told.replace(facts.clone());
    if earlier != *told {
        let left = earlier.is_none().then(|| node.memory(fastrand::u64(..)));
        // The measuring loop lives as long as this one.
        let _ = news.send(NodeNews { left, facts }).await;
    }
}

/// The marks that `node` should have, unless it has them.
fn lacking(agent: &Agent, node: &OwnNode, mode: Mode) -> Option<Marks> {
    let published = agent.status.borrow();
    let status = &published.status;
    // Otherwise each rollout would take every healthy node to `unknown` and back.
    let just_restarted = status.warming_up && status.report.verdict.episode.is_none();
    if !published.adopted || (just_restarted && mode != Mode::Observe && node.is_marked_ok()) {
        return None;
    }
    Some(wanted_marks(status, &node.steering(), mode)).filter(|wanted| !node.has(wanted))
}

/// Returns the Node as it now is. The watch may lag behind our own last write, so this reads first.
async fn write(agent: &Agent, cluster: &Cluster, mode: Mode) -> Result<OwnNode, WriteError> {
    let counts = &agent.activity;
    for _ in 0..CONFLICTS_IN_A_ROW {
        let attempt = async {
            let node = cluster.own_node(&agent.node).await?;
            let Some(wanted) = lacking(agent, &node, mode) else { return Ok(node) };
            let node = cluster.write_marks(node, &wanted).await?;
            counts.writes.fetch_add(1, Relaxed);
            tracing::info!(
                isolation = wanted.isolation.map(<&str>::from),
                taint = wanted.taint.map(|taint| taint.hardness.effect()),
                "marked the Node",
            );
            Ok(node)
        };
        match attempt.await {
            Err(WriteError::Conflict) => counts.write_conflicts.fetch_add(1, Relaxed),
            result => {
                return result.inspect_err(|_| _ = counts.write_failures.fetch_add(1, Relaxed));
            }
        };
    }
    Err(WriteError::Conflict)
}
