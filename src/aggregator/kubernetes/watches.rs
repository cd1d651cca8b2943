//! Keeps the hub supplied from the API server, and sweeps placeholders.

use std::{convert::Infallible, pin::pin, time::Duration};

use futures::StreamExt;
use tokio::time::{sleep, timeout};

use super::pod_marks::keep_marking_pods;
use crate::{
    aggregator::Hub,
    cluster::{Cluster, Placeholders},
    config::{Config, Mode},
    model::Freezes,
    rebalance::view::ApiOutage,
};

const SWEEP_EVERY: Duration = Duration::from_secs(20);

pub(crate) async fn keep_running(hub: &Hub, cluster: &Cluster) -> Infallible {
    tokio::select! {
        never = keep_watching(hub, cluster) => never,
        never = keep_sweeping(hub, cluster) => never,
        never = keep_marking_pods(hub, cluster) => never,
    }
}

pub(crate) async fn finish(hub: &Hub, cluster: &Cluster) {
    sweep(hub, cluster, Placeholders::All).await;
}

async fn sweep(hub: &Hub, cluster: &Cluster, which: Placeholders) {
    if hub.leads()
        && hub.config.config().makes_room()
        && let Err(error) = cluster.delete_placeholders(which, false).await
    {
        tracing::warn!("cannot delete placeholders: {error:#}");
    }
}

/// The watch leaves finished pods out, so the executor never sees a placeholder that has failed.
async fn keep_sweeping(hub: &Hub, cluster: &Cluster) -> Infallible {
    loop {
        sleep(SWEEP_EVERY).await;
        sweep(hub, cluster, Placeholders::Finished).await;
    }
}

/// A config that calls for other watches begins them all again.
pub(crate) async fn keep_watching(hub: &Hub, cluster: &Cluster) -> Infallible {
    let needs = |config: &Config| {
        let remedies = config.remedies_anywhere();
        let acts = config.mode != Mode::Observe;
        (acts, remedies.surge, remedies.replace_node.is_some(), config.pool_label.clone())
    };
    let mut changes = hub.config.changes();
    loop {
        let config = hub.config.config();
        tokio::select! {
            never = watch_for(&config, hub, cluster) => match never {},
            _ = changes.wait_for(|loaded| needs(&loaded.config) != needs(&config)) => {}
        }
        // Only some configs keep these up to date.
        hub.update_catalogue(|it| {
            (it.deployments, it.node_claims, it.health_checks) = <_>::default();
        });
    }
}

async fn watch_for(config: &Config, hub: &Hub, cluster: &Cluster) -> Infallible {
    let patient = cluster.with_retries();
    let mut nodes = pin!(patient.watch_nodes(config.pool_label.clone()));
    let mut pods = pin!(patient.watch_pods());
    let mut servers = pin!(patient.watch_game_servers());
    let mut catalogue = pin!(patient.watch_catalogue(config.remedies_anywhere()));
    let mut ledger = pin!(cluster.watch_ledger());
    let mut freezes = pin!(cluster.watch_freezes());
    let acts = config.mode != Mode::Observe;
    hub.update_freezes(Freezes { is_unread: true, ..Freezes::default() });
    let mut probes = pin!(keep_probing(hub, cluster));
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

const BETWEEN_PROBES: Duration = Duration::from_secs(3);
const ONE_PROBE: Duration = Duration::from_secs(5);

pub(crate) async fn keep_probing(hub: &Hub, cluster: &Cluster) -> Infallible {
    let (mut since, mut failures) = (hub.now(), 0);
    loop {
        let error = match timeout(ONE_PROBE, cluster.probe()).await {
            Ok(Ok(date)) => {
                // Orders are dated by its clock, so that is the one to end them by.
                if let Some(date) = date {
                    hub.clock.follow(date);
                }
                None
            }
            Ok(Err(error)) => Some(error.root_cause().to_string()),
            Err(_) => Some(format!("no answer in {ONE_PROBE:?}")),
        };
        if let Some(error) = error {
            failures += 1;
            // One failure may be a connection that was closed.
            if failures > 1 {
                hub.update_api_outage(Some(ApiOutage { since, error }));
            }
        } else {
            (since, failures) = (hub.now(), 0);
            hub.update_api_outage(None);
        }
        sleep(BETWEEN_PROBES).await;
    }
}
