//! The agent's loops. One measures and publishes; the others listen, and can fail by themselves.

mod measure;
mod metrics;
mod sender;
mod standalone;
mod writer;

use std::{convert::Infallible, net::SocketAddr, sync::Arc};

use anyhow::Result;
pub(crate) use measure::Measurer;
pub(crate) use sender::{Aggregators, Senders};
pub(crate) use standalone::Standalone;
use tokio::{net::TcpListener, sync::watch};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    cluster::Cluster, config::Config, detect::Status, host::LiveHost, rpc::CredentialFiles, web,
};

/// Where its marks go, and where its steering comes from.
pub(crate) enum Backend {
    Kubernetes(Cluster),
    Standalone(Arc<Standalone>),
}

/// What the loops share.
#[derive(Debug)]
pub(crate) struct Agent {
    node: String,
    /// Always the latest. Listeners are woken only for more than new figures.
    status: watch::Sender<Published>,
    activity: metrics::Activity,
    standalone: Option<Arc<Standalone>>,
}

impl Agent {
    async fn has_adopted(&self) {
        // The sender is this agent's own.
        let _ = self.status.subscribe().wait_for(|published| published.adopted).await;
    }
}

#[derive(Clone, Debug)]
struct Published {
    status: Status,
    /// What an earlier agent left on the Node is part of `status`, so writing it loses nothing.
    adopted: bool,
}

/// Ends only if measuring fails.
pub(crate) async fn run(
    config: &Config,
    node: String,
    host: LiveHost,
    backend: Backend,
    aggregators: Vec<(Aggregators, Option<CredentialFiles>)>,
    listener: TcpListener,
) -> Result<()> {
    let listen: SocketAddr = listener.local_addr()?;
    tracing::info!(node, %listen, mode = %config.mode, "the agent has started");
    let standalone = match &backend {
        Backend::Kubernetes(_) => None,
        Backend::Standalone(standalone) => Some(Arc::clone(standalone)),
    };
    let (mut measurer, node_news) = Measurer::new(config, node, host, standalone)?;
    let agent = measurer.agent();
    // A task of its own, so that a sample does not poll every other loop.
    let measure = AbortOnDropHandle::<Infallible>::new(tokio::spawn(async move {
        loop {
            measurer.sample().await;
        }
    }));
    let mark = async {
        match &backend {
            Backend::Kubernetes(cluster) => {
                writer::keep_marks(&agent, cluster, config, node_news).await
            }
            Backend::Standalone(standalone) => standalone.keep_marks(&agent, node_news).await,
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
    tokio::select! {
        biased;
        Err(failure) = measure => Err(failure.into()),
        never = mark => match never {},
        never = send => match never {},
        never = web::serve(listener, vec![agent.clone()], <_>::default()) => match never {},
    }
}
