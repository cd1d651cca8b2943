//! What the aggregator's loops need of Kubernetes, or of what stands in for it: where nodes come from, where commands
//! go, where state is stored, and who may call.

use std::{convert::Infallible, sync::Arc};

use anyhow::{Context, Result};
use futures::{
    StreamExt,
    stream::{self, LocalBoxStream},
};
use tokio::task::spawn_blocking;

use super::{
    Hub,
    api::{Access, TokenReviews},
    history::StoredOutbox,
    kubernetes::watches,
    rounds::CommandRunner,
    standalone::Standalone,
};
use crate::{
    cluster::{Blob, Cluster, StoredBlob, WriteError},
    model::{Platform, versioned},
    notify::Outbox,
    rebalance::{Answer, Command},
};

pub(crate) enum Backend {
    Kubernetes(Cluster),
    Standalone(Arc<Standalone>),
}

impl Backend {
    pub(super) fn platform(&self) -> Platform {
        match self {
            Self::Kubernetes(_) => Platform::Kubernetes,
            Self::Standalone(standalone) => standalone.platform(),
        }
    }

    pub(super) fn cluster(&self) -> Result<&Cluster> {
        match self {
            Self::Kubernetes(cluster) => Some(cluster),
            Self::Standalone(_) => None,
        }
        .context("that takes a cluster")
    }

    pub(super) fn standalone(&self) -> Option<Arc<Standalone>> {
        match self {
            Self::Kubernetes(_) => None,
            Self::Standalone(standalone) => Some(Arc::clone(standalone)),
        }
    }

    pub(super) fn access(&self, hub: &Arc<Hub>) -> Access {
        match self {
            Self::Kubernetes(cluster) => {
                Access::Tokens(Box::new(TokenReviews::new(cluster.clone(), Arc::clone(hub))))
            }
            Self::Standalone(_) => Access::Certificates,
        }
    }

    /// Before anything runs, so that no stop can store less than was there.
    pub(super) fn restore(&self, hub: &Hub) {
        hub.history.expect_a_store();
        if hub.notifier.has_receivers() {
            hub.notices.expect_a_store();
        }
        match self {
            Self::Kubernetes(_) => hub.exposures.expect_a_store(),
            Self::Standalone(standalone) => standalone.restore(hub),
        }
    }

    /// Keeps `hub` supplied.
    pub(super) async fn keep_running(&self, hub: &Hub) -> Infallible {
        match self {
            Self::Kubernetes(cluster) => watches::keep_running(hub, cluster).await,
            Self::Standalone(standalone) => standalone.keep_running(hub).await,
        }
    }

    /// Once no command can follow.
    pub(super) async fn finish(&self, hub: &Hub) {
        match self {
            Self::Kubernetes(cluster) => watches::finish(hub, cluster).await,
            Self::Standalone(standalone) => _ = standalone.save(hub).await,
        }
    }

    /// `None` while there is none. Without Kubernetes there are no pods, and so only the one `blob`.
    pub(super) fn watch_history(&self, blob: Blob) -> LocalBoxStream<'static, Option<StoredBlob>> {
        match self {
            Self::Kubernetes(cluster) => cluster.watch_blob(blob).boxed_local(),
            Self::Standalone(standalone) => stream::iter([standalone.take_history()]).boxed_local(),
        }
    }

    /// Returns the new version.
    pub(super) async fn write_history(
        &self,
        blob: Blob,
        bytes: Vec<u8>,
        version: Option<u64>,
    ) -> Result<u64, WriteError> {
        match self {
            Self::Kubernetes(cluster) => cluster.write_blob(blob, bytes, version).await,
            Self::Standalone(standalone) => {
                standalone.write_history(bytes).await.map(|()| 0).map_err(WriteError::Failed)
            }
        }
    }

    /// `None` while there is none.
    pub(super) fn watch_outbox(&self) -> LocalBoxStream<'static, Option<StoredOutbox>> {
        let unpack = |bytes: &[u8]| Outbox::parse(&versioned::decompress(bytes)?);
        match self {
            Self::Kubernetes(cluster) => (cluster.watch_blob(Blob::NOTICES))
                .map(move |stored| stored.map(|it| (it.version, unpack(&it.bytes))))
                .boxed_local(),
            Self::Standalone(standalone) => {
                stream::iter([standalone.take_outbox().map(|outbox| (0, Ok(outbox)))]).boxed_local()
            }
        }
    }

    /// Returns the new version.
    pub(super) async fn write_outbox(
        &self,
        outbox: Outbox,
        version: Option<u64>,
        hub: &Hub,
    ) -> Result<u64, WriteError> {
        match self {
            Self::Kubernetes(cluster) => {
                let packed = async { spawn_blocking(|| outbox.pack()).await? };
                let bytes = packed.await.map_err(WriteError::Failed)?;
                cluster.write_blob(Blob::NOTICES, bytes, version).await
            }
            Self::Standalone(standalone) => {
                standalone.write_outbox(&outbox, hub).await.map(|()| 0).map_err(WriteError::Failed)
            }
        }
    }
}

impl CommandRunner for Backend {
    async fn execute(&self, command: &Command, hub: &Hub) -> Result<Answer, WriteError> {
        match self {
            Self::Kubernetes(cluster) => cluster.perform(command, || hub.leads()).await,
            Self::Standalone(standalone) => {
                standalone.execute(command, hub).await.map_err(WriteError::Failed)
            }
        }
    }
}
