//! All that differs between Kubernetes and hosts without it: where nodes come from, where commands
//! go, where state is stored, and who may call.

use std::{convert::Infallible, sync::Arc};

use anyhow::{Context, Result};
use futures::{StreamExt, future::ready, stream, stream::LocalBoxStream};

use super::{
    Hub, access::Access, kubernetes, rounds::Performer, standalone::Standalone,
    token_reviews::TokenReviews,
};
use crate::{
    cluster::{Cluster, StoredHistory, WriteError},
    config::{Config, Mode},
    model::Platform,
    rebalance::command::{Answer, Command},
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

    /// Keeps `hub` supplied.
    pub(super) async fn keep_running(&self, hub: &Hub, config: &Config) -> Infallible {
        match self {
            Self::Kubernetes(cluster) => kubernetes::keep_running(hub, config, cluster).await,
            Self::Standalone(standalone) => standalone.keep_running(hub).await,
        }
    }

    /// Once no command can follow.
    pub(super) async fn finish(&self, hub: &Hub, config: &Config) {
        if self.may_store_history(hub) {
            hub.history.save(self, hub).await;
        }
        match self {
            Self::Kubernetes(cluster) => kubernetes::finish(hub, config, cluster).await,
            Self::Standalone(standalone) => _ = standalone.save(hub).await,
        }
    }

    /// Mode observe writes nothing to a cluster.
    pub(super) fn stores_history(&self, mode: Mode) -> bool {
        mode != Mode::Observe || matches!(self, Self::Standalone(_))
    }

    pub(super) fn may_store_history(&self, hub: &Hub) -> bool {
        hub.leads() || matches!(self, Self::Standalone(_))
    }

    /// `None` while there is none.
    pub(super) fn watch_history(&self) -> LocalBoxStream<'static, Option<StoredHistory>> {
        match self {
            Self::Kubernetes(cluster) => cluster.watch_history().boxed_local(),
            Self::Standalone(standalone) => stream::once(ready(standalone.take_history()))
                .chain(stream::pending())
                .boxed_local(),
        }
    }

    /// Returns the new version.
    pub(super) async fn write_history(
        &self,
        bytes: Vec<u8>,
        version: Option<u64>,
        hub: &Hub,
    ) -> Result<u64, WriteError> {
        match self {
            Self::Kubernetes(cluster) => cluster.write_history(bytes, version).await,
            Self::Standalone(standalone) => {
                standalone.write_history(bytes, hub).await.map_err(WriteError::Failed)
            }
        }
    }
}

impl Performer for Backend {
    async fn carry_out(&self, command: &Command, hub: &Hub) -> Result<Answer, WriteError> {
        match self {
            Self::Kubernetes(cluster) => cluster.perform(command, || hub.leads()).await,
            Self::Standalone(standalone) => {
                standalone.carry_out(command, hub).await.map_err(WriteError::Failed)
            }
        }
    }
}
