//! What the agent's loops share.

use std::{
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use tokio::{sync::watch, time::sleep};

use super::{Standalone, published::Published};
use crate::{
    cluster::WriteCounts,
    config::LiveConfig,
    model::{Guidance, Report},
    rpc::validity::Validity,
};

#[derive(Debug, Default)]
pub(crate) struct Agent {
    pub node: String,
    pub config: LiveConfig,
    /// `None` until its Node has been seen.
    pub pool: watch::Sender<Option<String>>,
    /// Always the latest. Listeners are woken only for more than new figures.
    pub status: watch::Sender<Published>,
    pub activity: Activity,
    pub standalone: Option<Arc<Standalone>>,
    /// What an aggregator knows of the open episode, perhaps from the agent before this one.
    pub earlier: watch::Sender<Option<Report>>,
    /// From the aggregator that spoke last.
    pub guidance: watch::Sender<Option<Guidance>>,
    /// Its own, if it has one.
    pub certificate: watch::Sender<Option<Validity>>,
}

impl Agent {
    pub(super) async fn has_adopted(&self) {
        // The sender is this agent's own.
        let _ = self.status.subscribe().wait_for(|published| published.adopted).await;
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.status.borrow().is_stopping
    }

    pub(super) async fn has_signed_off(&self) {
        let _ = self.status.subscribe().wait_for(|published| published.is_stopping).await;
        while self.activity.open_streams() > 0 {
            sleep(Duration::from_millis(20)).await;
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Activity {
    pub samples: AtomicU64,
    pub sampling_nanos: AtomicU64,
    pub gap_millis: AtomicU64,
    pub writes: WriteCounts,
    /// Each open stream holds a copy, which goes even if its task is aborted.
    pub streams: Arc<()>,
}

impl Activity {
    pub(super) fn open_streams(&self) -> usize {
        Arc::strong_count(&self.streams) - 1
    }
}
