//! The aggregator's loops. Watches and reports fill the hub; the planner and the services read it.

mod hub;
mod metrics;
mod notices;
mod planner;
mod pods;
mod record;
mod services;

use std::{pin::pin, sync::Arc};

use anyhow::Result;
use futures::StreamExt;
pub(crate) use hub::Hub;
use tokio::{net::TcpListener, sync::mpsc};

use crate::{
    cluster::Cluster,
    config::{Config, Mode},
    rpc, web,
};

/// Ends only if a server or the planner fails.
pub(crate) async fn run(
    config: &Config,
    cluster: Cluster,
    grpc: TcpListener,
    http: TcpListener,
) -> Result<()> {
    let (grpc_listen, listen) = (grpc.local_addr()?, http.local_addr()?);
    tracing::info!(%grpc_listen, %listen, mode = %config.mode, "the aggregator has started");
    if config.mode == Mode::Rebalance {
        tracing::warn!("this release evicts nothing: mode rebalance acts as mode taint");
    }
    let (queue, notices) = mpsc::channel(notices::QUEUE);
    let hub = Arc::new(Hub::new(config.mode, Some(queue)));
    let watch = async {
        let mut nodes = pin!(cluster.watch_nodes(config.pool_label.clone()));
        let mut pods = pin!(cluster.watch_pods());
        loop {
            tokio::select! {
                Some(update) = nodes.next() => hub.update_nodes(update),
                Some(update) = pods.next() => hub.update_pods(update),
            }
        }
    };
    tokio::select! {
        never = watch => never,
        never = notices::keep_telling(&cluster, notices) => match never {},
        failure = plan_and_serve(config, &hub, Some(&cluster), grpc) => failure,
        failure = web::serve(http, vec![hub.clone()]) => failure,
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
        failure = planner::keep_planning(hub, config, cluster) => failure.map(|never| match never {}),
        failure = rpc::server::serve(grpc, services, hub.first_plan()) => failure,
    }
}
