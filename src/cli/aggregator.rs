use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result};

use super::{listen, stop};
use crate::{
    aggregator::{self, Certificate},
    cluster::Cluster,
    config::Config,
};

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
    /// Holds tls.crt and tls.key, which are read again when they change
    #[arg(long, value_name = "DIR", default_value = "/var/run/partywall/tls")]
    tls_dir: PathBuf,
    /// Instead keep a self-signed certificate in the Secret of this name, and publish it in the
    /// ConfigMap of the same name; both must exist
    #[arg(long, value_name = "NAME", conflicts_with = "tls_dir", requires = "tls_name")]
    self_signed: Option<String>,
    /// A name for that certificate; may be repeated
    #[arg(long, value_name = "NAME", requires = "self_signed")]
    tls_name: Vec<String>,
}

pub(super) async fn run(args: Args, config: &Config, plaintext: bool) -> Result<()> {
    let certificate = (!plaintext).then_some(match args.self_signed {
        Some(secret) => Certificate::SelfSigned(secret, args.tls_name),
        None => Certificate::Files(args.tls_dir),
    });
    let advice =
        "there is no certificate; set --tls-dir, or --plaintext for no TLS and no authentication";
    certificate.iter().try_for_each(Certificate::check).context(advice)?;
    let stop = stop::requested(None)?;
    let cluster = Cluster::connect(args.namespace).await?;
    let grpc = listen::bind("--grpc-listen", args.grpc_listen).await?;
    let http = listen::bind("--listen", args.listen).await?;
    aggregator::run(config, cluster, [grpc, http], certificate, stop).await
}
