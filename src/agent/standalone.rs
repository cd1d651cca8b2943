//! An agent without Kubernetes. Its reports stand for its marks, the steering comes back on the same
//! stream, and a file keeps what the Node would.

use std::{
    convert::Infallible,
    path::Path,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};

use super::published::{NodeNews, Published};
use crate::{
    config::Policy,
    detect::{NodeFacts, NodeOverrides, SavedBaselines, SavedVerdict, Status, hardness},
    model::{Directive, Verdict, marks::Hardness},
    rpc::v1,
    state_dir::{StateDir, StateFile},
};

const VERSION: u32 = 1;
const AFTER_A_FAILURE: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) struct Standalone {
    pub(super) place: v1::Place,
    file: StateFile,
    earlier: Stored,
    steering: watch::Sender<v1::Steering>,
    /// Of this process.
    id: String,
    has_reported_before: AtomicBool,
}

/// The first two are as in the annotations, with versions of their own.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stored {
    verdict: Value,
    baselines: Value,
    directive: Option<String>,
    paused: bool,
    quarantined_by_hand: bool,
    rebaseline: Option<String>,
}

impl Standalone {
    /// A host is measured even if what was known of it is lost.
    pub(crate) fn open(directory: &Path, place: v1::Place) -> Result<Self> {
        let file = StateDir::open(directory, "agent")?.file("agent.json");
        let lost = |error: &_| tracing::warn!("starting afresh: {error:#}");
        let earlier: Stored = file.read_json(VERSION).inspect_err(lost).unwrap_or_default();
        let steering = watch::Sender::new(v1::Steering {
            directive: earlier.directive.clone(),
            paused: earlier.paused,
            quarantined_by_hand: earlier.quarantined_by_hand,
            rebaseline: earlier.rebaseline.clone(),
            name_is_shared: false,
        });
        Ok(Self {
            id: format!("{:016x}", fastrand::u64(..)),
            has_reported_before: AtomicBool::new(!earlier.verdict.is_null()),
            place,
            file,
            earlier,
            steering,
        })
    }

    pub(super) fn reporter(&self, is_stopping: bool) -> v1::Reporter {
        let has_reported_before = self.has_reported_before.load(Relaxed);
        v1::Reporter { id: self.id.clone(), has_reported_before, is_stopping }
    }

    pub(super) fn taint(&self, verdict: &Verdict, policy: &Policy) -> Option<Hardness> {
        let heard = self.steering.borrow();
        let steering = NodeOverrides {
            paused: heard.paused,
            is_quarantined_by_hand: heard.quarantined_by_hand,
            directive: heard.directive.as_deref().and_then(Directive::parse),
            ..NodeOverrides::default()
        };
        hardness(verdict, &steering).filter(|_| policy.of_pool(&self.place.pool).marks_nodes())
    }

    pub(super) fn handle_steering(&self, steering: v1::Steering) {
        self.has_reported_before.store(true, Relaxed);
        if *self.steering.borrow() != steering {
            if steering.name_is_shared {
                tracing::error!("another host reports under the same name; give each its own");
            }
            let v1::Steering { directive, paused, quarantined_by_hand, .. } = &steering;
            tracing::info!(directive, paused, quarantined_by_hand, "the aggregator steers it");
            self.steering.send_replace(steering);
        }
    }

    pub(super) async fn keep_marks(
        &self,
        statuses: watch::Receiver<Published>,
        news: mpsc::Sender<NodeNews>,
    ) {
        tokio::select! {
            never = self.keep_informing(news) => match never {},
            () = self.keep_saving(statuses) => {}
        }
    }

    async fn keep_informing(&self, news: mpsc::Sender<NodeNews>) -> Infallible {
        let mut changes = self.steering.subscribe();
        let mut left = Some((
            SavedVerdict::parse(&self.earlier.verdict.to_string()).unwrap_or_default(),
            SavedBaselines::parse(&self.earlier.baselines.to_string()).unwrap_or_default(),
        ));
        loop {
            let rebaseline = changes.borrow_and_update().rebaseline.clone();
            let facts = NodeFacts { instance_type: self.place.machine_type.clone(), rebaseline };
            // Neither can fail: the measuring loop lives as long as this one, and so does the sender.
            let _ = news
                .send(NodeNews { left: left.take(), facts, pool: self.place.pool.clone() })
                .await;
            let _ = changes.changed().await;
        }
    }

    /// Nothing waits for it, since the disk may be full, or the one that hangs.
    async fn keep_saving(&self, mut statuses: watch::Receiver<Published>) {
        let mut steerings = self.steering.subscribe();
        let _ = statuses.wait_for(|published| published.adopted).await;
        loop {
            let is_the_last = statuses.borrow().is_stopping;
            let stored = self.stored(&statuses.borrow_and_update().status);
            if let Err(error) = self.file.replace_json(&stored, VERSION).await {
                tracing::warn!("cannot store the state; will retry: {error:#}");
                sleep(AFTER_A_FAILURE).await;
                continue;
            }
            if is_the_last {
                return;
            }
            tokio::select! {
                _ = statuses.changed() => {}
                _ = steerings.changed() => {}
            }
        }
    }

    fn stored(&self, status: &Status) -> Stored {
        let json = |text: Option<String>| text.and_then(|it| it.parse().ok()).unwrap_or_default();
        let v1::Steering { directive, paused, quarantined_by_hand, rebaseline, .. } =
            self.steering.borrow().clone();
        Stored {
            verdict: json(Some(status.saved.annotation())),
            baselines: json(status.baselines.annotation()),
            directive,
            paused,
            quarantined_by_hand,
            rebaseline,
        }
    }
}
