//! Where a migration keeps its moves: in the aggregator's ledger, or else in memory.

use anyhow::{Context, Result, bail};
use futures::{
    StreamExt,
    stream::{self, LocalBoxStream},
};

use crate::{
    cluster::{Cluster, WriteError},
    model::Freezes,
    rebalance::{Answer, Command, ledger::Stored},
};

pub(super) enum LedgerHome {
    /// In the aggregator's namespace.
    Shared(Cluster),
    /// There is no aggregator that acts, so there is nobody to share with.
    Memory { version: u64 },
}

impl LedgerHome {
    pub(super) async fn find(cluster: &Cluster) -> Result<Self> {
        let cluster = cluster.beside_the_aggregator().await?.unwrap_or_else(|| cluster.clone());
        let namespace = cluster.namespace().to_owned();
        let stored = cluster.read_ledger().await;
        match stored.with_context(|| format!("cannot read the ledger in namespace {namespace}"))? {
            Stored::Missing => Ok(Self::Memory { version: 0 }),
            Stored::Present { ledger: Ok(ledger), .. } if ledger.is_current() => {
                Ok(Self::Shared(cluster))
            }
            Stored::Present { ledger: Ok(_), .. } => {
                bail!(
                    "the aggregator in namespace {namespace} is of an earlier release; upgrade it first"
                )
            }
            Stored::Present { ledger: Err(why), .. } => {
                bail!("cannot read the ledger in namespace {namespace}: {why}")
            }
        }
    }

    /// Never ends.
    pub(super) fn watch(&self) -> LocalBoxStream<'static, Stored> {
        match self {
            Self::Shared(cluster) => cluster.watch_ledger().boxed_local(),
            Self::Memory { .. } => {
                stream::iter([Stored::Missing]).chain(stream::pending()).boxed_local()
            }
        }
    }

    /// Those in force.
    pub(super) async fn freezes(&self) -> Result<Freezes> {
        let Self::Shared(cluster) = self else { return Ok(Freezes::default()) };
        let stored = cluster.read_freezes().await.context("cannot read the freezes")?;
        Ok(stored.at(jiff::Timestamp::now().as_second()))
    }

    pub(super) async fn save(&mut self, command: &Command) -> Result<Answer, WriteError> {
        match self {
            Self::Shared(cluster) => cluster.perform(command, || true).await,
            Self::Memory { version } => {
                *version += 1;
                Ok(Answer::Saved(*version))
            }
        }
    }
}
