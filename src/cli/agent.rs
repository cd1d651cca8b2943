use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, Result};

use super::{
    args::{Globals, HostArg, StandaloneArgs},
    credentials::CredentialArgs,
    listen, stop,
};
use crate::{
    agent::{self, Aggregators, Backend, Standalone},
    cluster::{Cluster, DEFAULT_POOL},
    config::LiveConfig,
    host::{LiveHost, PinnedCode},
    model::name,
    rpc::{client::Target, v1},
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The Node that this agent marks
    #[arg(long, env = "NODE_NAME", value_name = "NAME", value_parser = name::of_object)]
    node_name: String,
    #[command(flatten)]
    standalone: StandaloneArgs,
    /// Without Kubernetes: its pool, which budgets apply to
    #[arg(long, value_name = "NAME", default_value = DEFAULT_POOL, requires = "standalone")]
    #[arg(value_parser = name::of_pool)]
    pool: String,
    /// Without Kubernetes: its zone, which can have a wide event
    #[arg(long, value_name = "NAME", requires = "standalone", value_parser = name::of_pool)]
    zone: Option<String>,
    /// Without Kubernetes: its machine type, such as m7i.large
    #[arg(long, value_name = "NAME", requires = "standalone", value_parser = name::of_pool)]
    machine_type: Option<String>,
    #[command(flatten)]
    host: HostArg,
    /// Stream to every address that HOST resolves to; may be repeated [default: only measure and mark]
    #[arg(long, value_name = "HOST:PORT")]
    aggregator: Vec<Target>,
    /// Stream to every ready endpoint of this Service, in the agent's own namespace; needs no DNS
    #[arg(long, value_name = "NAME", value_parser = name::of_object, conflicts_with = "standalone")]
    aggregator_service: Option<String>,
    #[command(flatten)]
    credentials: CredentialArgs,
    /// Serves /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", value_parser = listen::parse)]
    #[arg(default_value_t = listen::everywhere(listen::AGENT_PORT))]
    listen: SocketAddr,
}

pub(super) async fn run(args: Args, live: LiveConfig, globals: &Globals) -> Result<()> {
    super::memory::return_freed_pages_at_once();
    let config = &*live.config();
    let secure = |host: &str| (!globals.plaintext).then(|| args.credentials.for_host(host));
    let named =
        args.aggregator.iter().map(|it| (Aggregators::Named(it.clone()), secure(it.host())));
    let mut aggregators: Vec<_> = named.collect();
    let stop = stop::requested(None)?;
    let host = LiveHost::new(&args.host.host_root)?;
    let mut node = args.node_name;
    if config.notify.iter().any(|receiver| receiver.url.is_some()) {
        tracing::warn!("its config has a receiver's URL, which no agent needs; use urlFile");
    }
    let backend = if let Some(directory) = args.standalone.state_dir(config)? {
        // Nothing will put them there later, as the kubelet does.
        for files in aggregators.iter().filter_map(|(_, files)| files.as_ref()) {
            let advice = "give --tls-dir, or --plaintext for no TLS and no authentication";
            args.credentials.tls_dir.as_ref().context(advice)?;
            // Nomad names a client by its full host name, and a certificate often has the short one.
            if let Some(short) = files.read()?.name.filter(|it| node.split('.').next() == Some(it))
            {
                node = short;
            }
        }
        let place = v1::Place { pool: args.pool, zone: args.zone, machine_type: args.machine_type };
        Backend::Standalone(Arc::new(Standalone::open(directory, place)?))
    } else {
        let cluster = Cluster::connect(&globals.locator).await?;
        if let Some(name) = &args.aggregator_service {
            aggregators.push((Aggregators::Behind(cluster.clone(), name.clone()), secure(name)));
        }
        Backend::Kubernetes(cluster)
    };
    let listener = listen::bind("--listen", args.listen).await?;
    let _code = PinnedCode::of_this_process().inspect_err(|error| {
        tracing::warn!(%error, "its code is not kept in memory, so a hung disk can stall the agent");
    });
    agent::run(live, node, host, backend, aggregators, listener, stop).await
}
