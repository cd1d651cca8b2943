//! The agent's loops. One measures and publishes; the others listen, and can fail by themselves.

mod measure;
mod metrics;
mod published;
mod sender;
mod shared;
mod standalone;
mod writer;

use std::{convert::Infallible, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use anyhow::Result;
use tokio::{net::TcpListener, time::timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{cluster::Cluster, config::LiveConfig, host::LiveHost, rpc::CredentialFiles, web};

pub(crate) use measure::Measurer;
pub(crate) use sender::{Aggregators, Senders};
pub(crate) use standalone::Standalone;

/// For the last report and the last marks, which hand the harm so far to the next agent.
const TIME_TO_STOP: Duration = Duration::from_secs(2);

/// Where its marks go, and where its steering comes from.
pub(crate) enum Backend {
    Kubernetes(Cluster),
    Standalone(Arc<Standalone>),
}

/// Ends after `stop`, or if measuring fails. The marks stay.
pub(crate) async fn run(
    config: LiveConfig,
    node: String,
    host: LiveHost,
    backend: Backend,
    aggregators: Vec<(Aggregators, Option<CredentialFiles>)>,
    listener: TcpListener,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let listen: SocketAddr = listener.local_addr()?;
    tracing::info!(node, %listen, mode = %config.policy().mode, "the agent has started");
    let standalone = match &backend {
        Backend::Kubernetes(_) => None,
        Backend::Standalone(standalone) => Some(Arc::clone(standalone)),
    };
    let (mut measurer, node_news) = Measurer::new(config, node, host, standalone)?;
    let agent = measurer.agent();
    // A task of its own, so that a sample does not poll every other loop.
    let stopping = CancellationToken::new();
    let stopped = stopping.clone();
    let measure = AbortOnDropHandle::new(tokio::spawn(async move {
        while stopped.run_until_cancelled(measurer.sample()).await.is_some() {}
        measurer.finish();
    }));
    let mark = async {
        match &backend {
            Backend::Kubernetes(cluster) => {
                writer::keep_marks(&agent, cluster, node_news).await;
            }
            Backend::Standalone(standalone) => {
                standalone.keep_marks(agent.status.subscribe(), node_news).await;
            }
        }
    };
    let send = async {
        // Its reports are its marks, and one without the earlier agent's episode would release the host.
        if agent.standalone.is_some() {
            agent.has_adopted().await;
        }
        let senders = aggregators.iter().map(async |(aggregators, credentials)| {
            let senders = Senders::new(Arc::clone(&agent), credentials.clone());
            match aggregators {
                Aggregators::Named(target) => senders.follow_name(target).await,
                Aggregators::Behind(cluster, service) => {
                    senders.follow_service(cluster, service).await
                }
            }
        });
        futures::future::join_all(senders).await;
        std::future::pending::<Infallible>().await
    };
    let send = async {
        tokio::select! {
            never = send => match never {},
            () = agent.has_signed_off() => {}
        }
    };
    let mut publish = pin!(async { tokio::join!(mark, send) });
    let mut measure = pin!(measure);
    tokio::select! {
        biased;
        Err(failure) = &mut measure => return Err(failure.into()),
        () = stop => stopping.cancel(),
        _ = &mut publish => return Ok(()),
        never = agent.config.keep_reloading(agent.standalone.is_some()) => match never {},
        never = web::serve(listener, vec![agent.clone()], <_>::default()) => match never {},
    }
    let _ = timeout(TIME_TO_STOP, publish).await;
    Ok(())
}
