//! Where an operator's orders go: to the cluster, with the operator's own rights, or to a standalone
//! aggregator.

use std::env;

use anyhow::Result;

use super::{args::Globals, ask::AggregatorArg};
use crate::{
    cluster::{Cluster, Locator},
    rpc::client::Queries,
};

pub(super) enum OrderTarget {
    Cluster(Cluster),
    Aggregator,
}

impl OrderTarget {
    pub(super) async fn find(aggregator: &AggregatorArg, globals: &Globals) -> Result<Self> {
        let locator = globals.locator();
        if aggregator.has_a_certificate() {
            return Ok(Self::Aggregator);
        }
        let cluster = Cluster::connect(&locator).await;
        let means_a_cluster =
            cluster.is_ok() || locator.is_given() || Locator::finds_a_kubeconfig();
        if !aggregator.is_given() && means_a_cluster {
            return cluster.map(Self::Cluster);
        }
        match aggregator.ask(globals, Queries::pools).await {
            Ok(overview) if overview.standalone => Ok(Self::Aggregator),
            Err(error) if !means_a_cluster => Err(error),
            // A cluster takes orders while its aggregator is away.
            _ => cluster.map(Self::Cluster),
        }
    }

    /// A standalone aggregator puts the name in the certificate in its place.
    pub(super) async fn user(&self) -> Option<String> {
        match self {
            Self::Cluster(cluster) => cluster.user().await,
            Self::Aggregator => env::var("USER").ok(),
        }
    }

    /// In Unix seconds. A standalone aggregator dates an order anew if this is off.
    pub(super) async fn now(&self) -> i64 {
        let of_the_cluster = match self {
            Self::Cluster(cluster) => cluster.unix_seconds().await,
            Self::Aggregator => None,
        };
        of_the_cluster.unwrap_or_else(|| jiff::Timestamp::now().as_second())
    }

    pub(super) async fn ask<T>(
        &self,
        aggregator: &AggregatorArg,
        globals: &Globals,
        query: impl AsyncFn(&mut Queries) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::Cluster(cluster) => aggregator.ask_in(cluster, globals, query).await,
            Self::Aggregator => aggregator.ask(globals, query).await,
        }
    }
}

pub(super) fn warn_unless_stored(failure: Option<String>) {
    if let Some(why) = failure {
        super::output::warn(&format!("it is in force, but may not outlive the aggregator: {why}"));
    }
}
