use std::net::SocketAddr;

use anyhow::Result;

use super::{listen, stop};
use crate::{aggregator, cluster::Cluster, config::Config};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Serves agents and consumers
    #[arg(long, value_name = "ADDR", value_parser = listen::parse)]
    #[arg(default_value_t = listen::everywhere(listen::GRPC_PORT))]
    grpc_listen: SocketAddr,
    /// Serves /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", value_parser = listen::parse)]
    #[arg(default_value_t = listen::everywhere(listen::AGGREGATOR_PORT))]
    listen: SocketAddr,
    /// Holds the Lease and the ledger [default: the pod's, or the kubeconfig's]
    #[arg(long, value_name = "NS")]
    namespace: Option<String>,
}

pub(super) async fn run(args: Args, config: &Config, plaintext: bool) -> Result<()> {
    listen::require_plaintext(plaintext)?;
    let stop = stop::requested(None)?;
    let cluster = Cluster::connect(args.namespace).await?;
    let grpc = listen::bind("--grpc-listen", args.grpc_listen).await?;
    let http = listen::bind("--listen", args.listen).await?;
    aggregator::run(config, cluster, [grpc, http], stop).await
}
