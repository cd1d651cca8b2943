use std::net::SocketAddr;

use anyhow::Result;

use super::{Globals, HostArg, credentials::CredentialArgs, listen, name, stop};
use crate::{
    agent::{self, Aggregators},
    cluster::Cluster,
    config::Config,
    host::LiveHost,
    rpc::client::Target,
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The Node that this agent marks
    #[arg(long, env = "NODE_NAME", value_name = "NAME", value_parser = name::of_object)]
    node_name: String,
    #[command(flatten)]
    host: HostArg,
    /// Stream to every address that HOST resolves to; may be repeated [default: only measure and mark]
    #[arg(long, value_name = "HOST:PORT")]
    aggregator: Vec<Target>,
    /// Stream to every ready endpoint of this Service, in the agent's own namespace; needs no DNS
    #[arg(long, value_name = "NAME", value_parser = name::of_object)]
    aggregator_service: Option<String>,
    #[command(flatten)]
    credentials: CredentialArgs,
    /// Serves /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", value_parser = listen::parse)]
    #[arg(default_value_t = listen::everywhere(listen::AGENT_PORT))]
    listen: SocketAddr,
}

pub(super) async fn run(args: Args, config: &Config, globals: &Globals) -> Result<()> {
    let secure = |host: &str| (!globals.plaintext).then(|| args.credentials.for_host(host));
    let named = args
        .aggregator
        .iter()
        .map(|target| (Aggregators::Named(target.clone()), secure(target.host())));
    let behind = args
        .aggregator_service
        .iter()
        .map(|name| (Aggregators::Behind(name.clone()), secure(name)));
    let aggregators = named.chain(behind).collect();
    let stop = stop::requested(None)?;
    let host = LiveHost::new(&args.host.host_root)?;
    let cluster = Cluster::connect(&globals.locator()).await?;
    let listener = listen::bind("--listen", args.listen).await?;
    // Every write is whole and guarded, so there is nothing to finish. The marks stay.
    tokio::select! {
        () = stop => Ok(()),
        failure = agent::run(config, args.node_name, host, cluster, aggregators, listener) => failure,
    }
}
