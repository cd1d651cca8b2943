//! What `pause`, `quarantine`, `drain` and `freeze` share.

use std::{env, time::Duration};

use anyhow::Result;

use super::{args::Globals, ask::AggregatorArg};
use crate::{
    cluster::{Cluster, Locator},
    config::parse_duration,
    model::{Order, OrderKind},
    rpc::client::Queries,
};

const LONGEST: Duration = Duration::from_hours(365 * 24);

/// The flags of an order, beside those of its command.
#[derive(Debug, clap::Args)]
pub(super) struct WithOrder<Args: clap::Args> {
    #[command(flatten)]
    pub args: Args,
    /// End by itself after this long, such as 2h [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = length)]
    length: Option<Duration>,
    /// Why, for whoever finds it
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,
}

impl<Args: clap::Args> WithOrder<Args> {
    pub(super) async fn order(&self, action: OrderKind, target: &OrderTarget) -> Order {
        let by = target.user().await.map(|name| name.chars().take(Order::LONGEST_TEXT).collect());
        let now = target.now().await;
        let until = self.length.map(|length| now + length.as_secs().cast_signed());
        Order { by, reason: self.reason.clone(), since: Some(now), until, ..Order::bare(action) }
    }
}

fn length(text: &str) -> Result<Duration, String> {
    let length = parse_duration(text)?;
    let is_within = (Duration::from_secs(1)..=LONGEST).contains(&length);
    is_within.then_some(length).ok_or_else(|| "it must be between 1s and 365d".to_owned())
}

fn reason(text: &str) -> Result<String, String> {
    let is_within = (1..=Order::LONGEST_TEXT).contains(&text.trim().chars().count());
    let limit = || format!("it must have from 1 to {} characters", Order::LONGEST_TEXT);
    is_within.then(|| text.trim().to_owned()).ok_or_else(limit)
}

pub(super) enum OrderTarget {
    Cluster(Cluster),
    Aggregator,
}

impl OrderTarget {
    pub(super) async fn find(aggregator: &AggregatorArg, globals: &Globals) -> Result<Self> {
        let locator = &globals.locator;
        if aggregator.has_a_certificate() {
            return Ok(Self::Aggregator);
        }
        let cluster = Cluster::connect(locator).await;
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
