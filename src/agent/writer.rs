//! Keeps the Node's marks equal to the wanted ones. Nothing is queued: each write starts from the
//! latest verdict and a fresh read.

use std::{pin::pin, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::StreamExt;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use super::{published::NodeNews, shared::Agent};
use crate::{
    cluster::{Cluster, OwnNode, WriteError},
    config::Mode,
    detect::{NodeFacts, RepelTimer, wanted_marks},
    model::{Cause, Marks, Moment, State, Verdict},
};

/// Bounds the load on the API server, should something keep undoing our marks.
const BETWEEN_WRITES: Duration = Duration::from_millis(500);
/// Jitter can double it.
const LONGEST_WAIT: Duration = Duration::from_secs(4);
const CONFLICTS_IN_A_ROW: usize = 5;

struct Writer<'a> {
    agent: &'a Agent,
    started: Instant,
    repel: RepelTimer,
    pauses_told: u64,
}

pub(super) async fn keep_marks(agent: &Agent, cluster: &Cluster, news: mpsc::Sender<NodeNews>) {
    let mut updates = pin!(cluster.watch_own_node(&agent.node));
    let (mut changes, mut configs) = (agent.status.subscribe(), agent.config.changes());
    let backoff =
        ExponentialBuilder::new().with_max_delay(LONGEST_WAIT).without_max_times().with_jitter();
    let mut delays = backoff.build();
    let mut writer =
        Writer { agent, started: Instant::now(), repel: RepelTimer::default(), pauses_told: 0 };
    let mut watched = None;
    let mut told = None;
    let mut not_before = Instant::now();
    let mut failed = false;
    loop {
        if let Some(node) = &watched {
            pass_on(node, writer.pool_of(node), &mut told, &news).await;
            writer.tell_of_a_pause(cluster, node).await;
        }
        let due = failed || watched.as_ref().is_some_and(|node| writer.lacking(node).is_some());
        if agent.is_stopping() && (failed || !due) {
            return;
        }
        let repels_for = writer.repel.left(writer.now());
        tokio::select! {
            biased;
            () = sleep_until(not_before), if due => {
                let result = writer.write(cluster).await;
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
                if update.is_none() {
                    tracing::warn!(node = agent.node, "there is no such Node; waiting for it");
                }
                watched = update;
            }
            _ = changes.changed() => {}
            _ = configs.changed() => {}
            () = sleep(repels_for.unwrap_or_default()), if repels_for.is_some() => {}
        }
    }
}

async fn pass_on(
    node: &OwnNode,
    pool: String,
    told: &mut Option<(NodeFacts, String)>,
    news: &mpsc::Sender<NodeNews>,
) {
    let facts = node.facts();
    let latest = Some((facts.clone(), pool.clone()));
    if *told != latest {
        let left =
            told.is_none().then(|| (node.saved_verdict(fastrand::u64(..)), node.saved_baselines()));
        *told = latest;
        // The measuring loop lives as long as this one.
        let _ = news.send(NodeNews { left, facts, pool }).await;
    }
}

impl Writer<'_> {
    fn now(&self) -> Moment {
        Moment::START + self.started.elapsed()
    }

    fn pool_of(&self, node: &OwnNode) -> String {
        node.pool(self.agent.config.config().pool_label.as_deref()).to_owned()
    }

    fn mode_of(&self, node: &OwnNode) -> Mode {
        self.agent.config.policy().of_pool(&self.pool_of(node)).mode
    }

    /// The marks that `node` should have, unless it has them.
    fn lacking(&mut self, node: &OwnNode) -> Option<Marks> {
        // It then has no right to write. Where only its pool observes, it takes its marks off.
        if !self.agent.config.policy().marks_nodes() {
            return None;
        }
        let mode = self.mode_of(node);
        let steering = self.repel.apply(self.now(), node.steering());
        let published = self.agent.status.borrow();
        let status = &published.status;
        // Otherwise each rollout would take every healthy node to `unknown` and back.
        let has_no_doubts = status.saved.episode.is_none() && status.saved.harm.is_none();
        let stays_ok = (status.warming_up && has_no_doubts && node.is_marked_ok())
            && !steering.is_quarantined_by_hand;
        (published.adopted && !stays_ok)
            .then(|| wanted_marks(status, &steering, mode))
            .filter(|wanted| !node.has(wanted))
    }

    /// Once pauses have breached the node, its condition tells of them.
    async fn tell_of_a_pause(&mut self, cluster: &Cluster, node: &OwnNode) {
        let (pauses, is_breached_by_them) = {
            let status = &self.agent.status.borrow().status;
            let Verdict { state, episode } = &status.report.verdict;
            let is_their_episode = episode.as_ref().is_some_and(|it| it.cause == Cause::HostPauses);
            (status.pauses, *state == State::Breached && is_their_episode)
        };
        let is_new = std::mem::replace(&mut self.pauses_told, pauses.count) < pauses.count;
        let observes = self.mode_of(node) == Mode::Observe;
        if is_new && !is_breached_by_them && !observes {
            cluster.write_event("agent", &node.event_of_pause(pauses.latest_seconds)).await;
        }
    }

    /// Returns the Node as it now is. The watch may lag behind our last write, so this reads first.
    async fn write(&mut self, cluster: &Cluster) -> Result<OwnNode, WriteError> {
        for _ in 0..CONFLICTS_IN_A_ROW {
            let result = match cluster.own_node(&self.agent.node).await {
                Ok(node) => {
                    let Some(wanted) = self.lacking(&node) else { return Ok(node) };
                    cluster.write_marks(node, &wanted).await.inspect(|_| log(&wanted))
                }
                failure => failure,
            };
            self.agent.activity.writes.count(&result);
            if !matches!(result, Err(WriteError::Conflict)) {
                return result;
            }
        }
        Err(WriteError::Conflict)
    }
}

fn log(marks: &Marks) {
    tracing::info!(
        isolation = marks.isolation.map(<&str>::from),
        taint = marks.taint.map(|taint| taint.hardness.effect()),
        "marked the Node",
    );
}
