//! The aggregator's loops. Watches and reports fill the hub; the executor and the services read it.

mod hub;
mod leader;
mod metrics;
mod notices;
mod pods;
mod record;
mod rounds;
mod services;
mod usage;

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use anyhow::Result;
use futures::StreamExt;
pub(crate) use hub::Hub;
use tokio::{net::TcpListener, sync::mpsc, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::Cluster,
    config::{Config, Mode},
    rpc, web,
};

const SWEEP_EVERY: Duration = Duration::from_secs(20);

/// Ends after `stop`, or if a server or the executor fails.
pub(crate) async fn run(
    config: &Config,
    cluster: Cluster,
    [grpc, http]: [TcpListener; 2],
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let (grpc_listen, listen) = (grpc.local_addr()?, http.local_addr()?);
    let (namespace, mode) = (cluster.namespace(), config.mode);
    tracing::info!(%grpc_listen, %listen, namespace, %mode, "the aggregator has started");
    let (queue, notices) = mpsc::channel(notices::QUEUE);
    let hub = Arc::new(Hub::new(config, Some(queue)));
    let makes_room = config.pools.values().any(|pool| pool.make_room);
    let stopped = CancellationToken::new();
    let work = async {
        // The Lease is given up only once no command can follow.
        let _stopped = stopped.drop_guard_ref();
        let result = tokio::select! {
            () = stop => Ok(()),
            never = keep_watching(&hub, config, &cluster) => match never {},
            never = keep_sweeping(&hub, &cluster), if makes_room => match never {},
            never = notices::keep_telling(&cluster, notices) => match never {},
            failure = plan_and_serve(config, &hub, Some(&cluster), grpc) => failure,
            failure = web::serve(http, vec![hub.clone()]) => failure,
        };
        if hub.leads()
            && makes_room
            && let Err(error) = cluster.delete_placeholders(false).await
        {
            tracing::warn!("cannot delete the placeholders: {:#}", anyhow::Error::from(error));
        }
        result
    };
    if mode == Mode::Observe {
        return work.await;
    }
    let lease = leader::contend(Arc::clone(&hub), namespace.to_owned(), stopped.clone());
    tokio::try_join!(work, lease).map(drop)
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
    let mut nodes = pin!(cluster.watch_nodes(config.pool_label.clone()));
    let mut pods = pin!(cluster.watch_pods());
    let mut servers = pin!(cluster.watch_game_servers());
    let mut catalogue = pin!(cluster.watch_catalogue());
    let mut ledger = pin!(cluster.watch_ledger());
    loop {
        tokio::select! {
            Some(update) = nodes.next() => hub.update_nodes(hub.now(), update),
            Some(update) = pods.next() => hub.update_pods(update),
            Some(update) = servers.next() => hub.update_game_servers(update),
            Some(update) = catalogue.next() => hub.update_catalogue(update),
            Some(stored) = ledger.next(), if config.mode != Mode::Observe => {
                hub.update_ledger(hub.now(), stored);
            }
        }
    }
}

/// With no cluster, the plan is only published.
pub(crate) async fn plan_and_serve(
    config: &Config,
    hub: &Arc<Hub>,
    cluster: Option<&Cluster>,
    grpc: TcpListener,
) -> Result<()> {
    let services = services::Services(Arc::clone(hub));
    tokio::select! {
        failure = rounds::keep_running(hub, config, cluster) => failure.map(|never| match never {}),
        failure = rpc::server::serve(grpc, services, hub.first_plan()) => failure,
    }
}

#[cfg(test)]
mod tests;
