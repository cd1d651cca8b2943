//! The aggregator's loops. Watches and reports fill the hub; the executor and the services read it.

mod api;
mod backend;
mod history;
mod hub;
mod kubernetes;
mod metrics;
mod pace;
mod rounds;
mod standalone;
mod state;

use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use anyhow::Result;
use futures::future::OptionFuture;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::Cluster,
    config::LiveConfig,
    notify::Notifier,
    rpc::{self, tls::Acceptors},
    web,
};
use api::{Access, Loaded, ingest, queries};
use kubernetes::{EventQueue, events, leader};
use standalone::Control;

pub(crate) use crate::aggregator::ingest::take_request;
pub(crate) use api::Certificate;
pub(crate) use backend::Backend;
pub(crate) use hub::Hub;
pub(crate) use kubernetes::keep_watching;
pub(crate) use rounds::CommandRunner;
pub(crate) use standalone::Standalone;

/// How gRPC is served. By default that is in plaintext, and for the nodes that the hub knows.
#[derive(Default)]
pub(crate) struct Serving {
    security: Option<(Acceptors, Arc<Access>)>,
    standalone: Option<Arc<Standalone>>,
}

/// Ends after `stop`, or if a server or the executor fails. With no certificate it is plaintext.
pub(crate) async fn run(
    config: LiveConfig,
    (backend, notifier): (Backend, Notifier),
    [grpc, http]: [TcpListener; 2],
    certificate: Option<Certificate>,
    audience: web::Audience,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let (grpc_listen, listen) = (grpc.local_addr()?, http.local_addr()?);
    let (cluster, mode) = (backend.cluster().ok(), config.policy().mode);
    let namespace = cluster.map(Cluster::namespace);
    tracing::info!(%grpc_listen, %listen, namespace, %mode, "the aggregator has started");
    let (queue, events) = cluster.map(|_| EventQueue::new()).unzip();
    let hub = Hub::new(&config.config());
    let hub =
        Arc::new(Hub { config, platform: backend.platform(), events: queue, notifier, ..hub });
    backend.restore(&hub);
    let loaded = Arc::new(Loaded::default());
    let serving = Serving {
        security: certificate
            .as_ref()
            .map(|_| (loaded.acceptors(), Arc::new(backend.access(&hub)))),
        standalone: backend.standalone(),
    };
    let mut exposed: Vec<Arc<dyn web::Exposed>> = vec![hub.clone()];
    if certificate.is_some() {
        exposed.push(loaded.clone());
    }
    let load = certificate.as_ref().map(|it| it.keep_loading(&backend, &loaded));
    let write_events =
        cluster.zip(events).map(|(cluster, events)| events::keep_writing_events(cluster, events));
    let store_notices =
        hub.notifier.has_receivers().then(|| hub.notices.keep_sharing(&backend, &hub));
    let store_exposures = cluster.map(|_| hub.exposures.keep_sharing(&backend, &hub));
    let stopped = CancellationToken::new();
    let work = async {
        // The Lease is given up only once no command can follow.
        let _stopped = stopped.drop_guard_ref();
        let result = tokio::select! {
            () = stop => Ok(()),
            never = backend.keep_running(&hub) => match never {},
            never = hub.config.keep_reloading(cluster.is_none()) => match never {},
            never = keep_following_the_config(&hub) => match never {},
            Some(never) = OptionFuture::from(load) => match never {},
            Some(never) = OptionFuture::from(write_events) => match never {},
            never = hub.history.keep_sharing(&backend, &hub) => match never {},
            Some(never) = OptionFuture::from(store_exposures) => match never {},
            Some(never) = OptionFuture::from(store_notices) => match never {},
            failure = plan_and_serve(&hub, Some(&backend), grpc, serving) => failure,
            never = web::serve(http, exposed, web::page(hub.clone(), audience)) => match never {},
        };
        if hub.leads() {
            hub.history.save(&backend, &hub).await;
            OptionFuture::from(cluster.map(|_| hub.exposures.save(&backend, &hub))).await;
        }
        backend.finish(&hub).await;
        result
    };
    let Some(cluster) = cluster else { return work.await };
    hub.leadership.has_a_lease.store(true, Relaxed);
    let lease = leader::contend(Arc::clone(&hub), cluster.locator.clone(), stopped.clone());
    tokio::try_join!(work, lease).map(drop)
}

async fn keep_following_the_config(hub: &Hub) -> Infallible {
    let mut changes = hub.config.changes();
    loop {
        for key in hub.policy().capped_rules() {
            tracing::warn!(key, "the top level of the config allows less, and decides");
        }
        for key in hub.config.keys_awaiting_a_restart() {
            tracing::warn!(key, "this key of the config has changed, and takes a restart");
        }
        // The sender is the hub's own.
        let _ = changes.changed().await;
        hub.plan_is_stale.notify_one();
    }
}

/// With no performer, the plan is only published.
pub(crate) async fn plan_and_serve(
    hub: &Arc<Hub>,
    performer: Option<&impl CommandRunner>,
    grpc: TcpListener,
    Serving { security, standalone }: Serving,
) -> Result<()> {
    let (tls, access) = security.unzip();
    let control = standalone.clone().map(|standalone| Control {
        hub: Arc::clone(hub),
        access: access.clone(),
        standalone,
    });
    let ingest = ingest::Ingest { hub: Arc::clone(hub), access: access.clone(), standalone };
    let queries = queries::Queries {
        hub: Arc::clone(hub),
        access,
        pace: <_>::default(),
        previewing: <_>::default(),
        last_test_notice: <_>::default(),
    };
    tokio::select! {
        failure = rounds::keep_running(hub, performer) => failure.map(|never| match never {}),
        never = hub.notifier.keep_sending(&**hub) => match never {},
        failure = rpc::server::serve(grpc, tls, ingest, queries, control, hub.first_plan()) => failure,
    }
}

#[cfg(test)]
mod tests;
