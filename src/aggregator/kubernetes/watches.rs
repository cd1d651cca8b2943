//! What the aggregator does only on Kubernetes: it watches, and sweeps placeholders.

use std::{convert::Infallible, pin::pin, time::Duration};

use futures::StreamExt;
use tokio::time::sleep;

use super::api_health;
use crate::{
    aggregator::Hub,
    cluster::Cluster,
    config::{Config, Mode},
    model::Freezes,
};

const SWEEP_EVERY: Duration = Duration::from_secs(20);

pub(crate) async fn keep_running(hub: &Hub, config: &Config, cluster: &Cluster) -> Infallible {
    tokio::select! {
        never = keep_watching(hub, config, cluster) => never,
        never = keep_sweeping(hub, cluster), if config.makes_room() => never,
    }
}

pub(crate) async fn finish(hub: &Hub, config: &Config, cluster: &Cluster) {
    if hub.leads()
        && config.makes_room()
        && let Err(error) = cluster.delete_placeholders(false).await
    {
        tracing::warn!("cannot delete the placeholders: {:#}", anyhow::Error::from(error));
    }
}

/// The watch leaves finished pods out, so the executor never sees a placeholder that has failed.
async fn keep_sweeping(hub: &Hub, cluster: &Cluster) -> Infallible {
    loop {
        sleep(SWEEP_EVERY).await;
        if hub.leads()
            && let Err(error) = cluster.delete_placeholders(true).await
        {
            tracing::warn!("cannot delete finished placeholders: {:#}", anyhow::Error::from(error));
        }
    }
}

pub(crate) async fn keep_watching(hub: &Hub, config: &Config, cluster: &Cluster) -> Infallible {
    let patient = cluster.with_retries();
    let mut nodes = pin!(patient.watch_nodes(config.pool_label.clone()));
    let mut pods = pin!(patient.watch_pods());
    let mut servers = pin!(patient.watch_game_servers());
    let mut catalogue = pin!(patient.watch_catalogue(config.remedies_anywhere()));
    let mut ledger = pin!(cluster.watch_ledger());
    let mut freezes = pin!(cluster.watch_freezes());
    let acts = config.mode != Mode::Observe;
    hub.update_freezes(Freezes { is_unread: true, ..Freezes::default() });
    let mut probes = pin!(api_health::keep_probing(hub, cluster));
    loop {
        tokio::select! {
            never = &mut probes => match never {},
            Some(update) = nodes.next() => hub.update_nodes(hub.now(), update),
            Some(update) = pods.next() => hub.update_pods(update),
            Some(update) = servers.next() => hub.update_game_servers(update),
            Some(update) = catalogue.next() => hub.update_catalogue(update),
            Some(stored) = ledger.next(), if acts => hub.update_ledger(stored),
            Some(stored) = freezes.next() => hub.update_freezes(stored),
        }
    }
}
