//! The aggregator's loops. Watches and reports fill the hub; the executor and the services read it.

mod access;
mod answers;
mod api_health;
mod breach_events;
mod certificate;
mod events;
mod feed;
mod filter;
mod history_keeper;
mod hub;
mod incidents;
mod ingest;
mod latest_report;
mod leader;
mod limits;
mod metrics;
mod pods;
mod queries;
mod record;
mod ring;
mod rounds;
mod usage;
mod watcher;

use std::{
    convert::Infallible,
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use access::Access;
use anyhow::Result;
pub(crate) use certificate::Certificate;
use futures::StreamExt;
pub(crate) use hub::Hub;
pub(crate) use ingest::take_request;
pub(crate) use rounds::Performer;
use tokio::{net::TcpListener, sync::mpsc, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::Cluster,
    config::{Config, Mode},
    rebalance::view::Freezes,
    rpc::{self, tls::Acceptors},
    web,
};

const SWEEP_EVERY: Duration = Duration::from_secs(20);

/// Ends after `stop`, or if a server or the executor fails. With no certificate it is plaintext.
pub(crate) async fn run(
    config: &Config,
    cluster: Cluster,
    [grpc, http]: [TcpListener; 2],
    certificate: Option<Certificate>,
    audience: web::Audience,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let (grpc_listen, listen) = (grpc.local_addr()?, http.local_addr()?);
    let (namespace, mode) = (cluster.namespace(), config.mode);
    tracing::info!(%grpc_listen, %listen, namespace, %mode, "the aggregator has started");
    let (queue, events) = mpsc::channel(events::QUEUE);
    let hub = Arc::new(Hub::new(config, Some(queue)));
    let loaded = Arc::new(certificate::Loaded::default());
    let security = certificate
        .as_ref()
        .map(|_| (loaded.acceptors(), Arc::new(Access::new(cluster.clone(), Arc::clone(&hub)))));
    let load = async {
        match &certificate {
            Some(certificate) => certificate.keep_loading(&cluster, &loaded).await,
            None => std::future::pending().await,
        }
    };
    let mut exposed: Vec<Arc<dyn web::Exposed>> = vec![hub.clone()];
    if certificate.is_some() {
        exposed.push(loaded.clone());
    }
    let makes_room = config.makes_room();
    let stopped = CancellationToken::new();
    let work = async {
        // The Lease is given up only once no command can follow.
        let _stopped = stopped.drop_guard_ref();
        let result = tokio::select! {
            () = stop => Ok(()),
            never = keep_watching(&hub, config, &cluster) => match never {},
            never = load => match never {},
            never = keep_sweeping(&hub, &cluster), if makes_room => match never {},
            never = events::keep_writing_events(&cluster, events) => match never {},
            never = hub.history.keep_sharing(&cluster, || hub.leads()), if mode != Mode::Observe => {
                match never {}
            }
            failure = plan_and_serve(config, &hub, Some(&cluster), grpc, security) => failure,
            never = web::serve(http, exposed, web::page(hub.clone(), audience)) => match never {},
        };
        if hub.leads() {
            hub.history.save(&cluster).await;
        }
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
    hub.activity.contends.store(true, Relaxed);
    let lease = leader::contend(Arc::clone(&hub), cluster.locator().clone(), stopped.clone());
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
    let mut catalogue = pin!(cluster.watch_catalogue(config.remedies_anywhere()));
    let mut ledger = pin!(cluster.watch_ledger());
    let mut freezes = pin!(cluster.watch_freezes());
    let acts = config.mode != Mode::Observe;
    if acts {
        hub.update_freezes(Freezes::Unread);
    }
    let mut probes = pin!(api_health::keep_probing(hub, cluster));
    loop {
        tokio::select! {
            never = &mut probes => match never {},
            Some(update) = nodes.next() => hub.update_nodes(hub.now(), update),
            Some(update) = pods.next() => hub.update_pods(update),
            Some(update) = servers.next() => hub.update_game_servers(update),
            Some(update) = catalogue.next() => hub.update_catalogue(update),
            Some(stored) = ledger.next(), if acts => hub.update_ledger(stored),
            Some(stored) = freezes.next(), if acts => hub.update_freezes(stored),
        }
    }
}

/// With no cluster, the plan is only published.
pub(crate) async fn plan_and_serve(
    config: &Config,
    hub: &Arc<Hub>,
    cluster: Option<&impl Performer>,
    grpc: TcpListener,
    security: Option<(Acceptors, Arc<Access>)>,
) -> Result<()> {
    hub.notifier.check_secrets()?;
    let (tls, access) = security.unzip();
    let ingest =
        ingest::Ingest { hub: Arc::clone(hub), access: access.clone(), streams: <_>::default() };
    let queries = queries::Queries {
        hub: Arc::clone(hub),
        access,
        pace: <_>::default(),
        watches: <_>::default(),
    };
    tokio::select! {
        failure = rounds::keep_running(hub, config, cluster) => failure.map(|never| match never {}),
        never = hub.notifier.keep_sending() => match never {},
        failure = rpc::server::serve(grpc, tls, ingest, queries, hub.first_plan()) => failure,
    }
}

#[cfg(test)]
mod tests;
