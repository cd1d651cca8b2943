use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};

use super::{
    args::{Globals, StandaloneArgs},
    listen, stop,
};
use crate::{
    aggregator::{self, Backend, Certificate, Standalone},
    cluster::Cluster,
    config::LiveConfig,
    notify::Notifier,
    web::Audience,
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    standalone: StandaloneArgs,
    /// Serves agents and consumers [default: port 9742, on loopback with both --standalone and --plaintext]
    #[arg(long, value_name = "ADDR", value_parser = listen::parse)]
    grpc_listen: Option<SocketAddr>,
    /// Serves the status page, /metrics, /healthz and /readyz [default: port 9741, likewise]
    #[arg(long, value_name = "ADDR", value_parser = listen::parse)]
    listen: Option<SocketAddr>,
    /// Serve the status page to whoever can reach --listen, and not to loopback alone; --plaintext does too
    #[arg(long)]
    open_page: bool,
    /// Holds tls.crt and tls.key, which are read again when they change; with --standalone also ca.crt, for clients
    #[arg(long, value_name = "DIR", default_value = "/var/run/partywall/tls")]
    tls_dir: PathBuf,
    /// Instead read them and ca.crt from the Secret of this name, through the API server
    #[arg(long, value_name = "NAME", requires = "tls_config_map")]
    #[arg(conflicts_with_all = ["tls_dir", "self_signed", "standalone"])]
    tls_secret: Option<String>,
    /// Where to publish that Secret's certificates for the agents; it must exist
    #[arg(long, value_name = "NAME", requires = "tls_secret")]
    tls_config_map: Option<String>,
    /// Instead keep a self-signed certificate in the Secret of this name, and publish it in the
    /// ConfigMap of the same name; both must exist
    #[arg(long, value_name = "NAME", conflicts_with_all = ["tls_dir", "standalone"], requires = "tls_name")]
    self_signed: Option<String>,
    /// A name for that certificate; may be repeated
    #[arg(long, value_name = "NAME", requires = "self_signed")]
    tls_name: Vec<String>,
}

pub(super) async fn run(args: Args, live: LiveConfig, globals: &Globals) -> Result<()> {
    let config = &*live.config();
    let state_dir = args.standalone.state_dir(config)?;
    let certificate = match (args.self_signed, args.tls_secret.zip(args.tls_config_map)) {
        _ if globals.plaintext => None,
        _ if state_dir.is_some() => Some(Certificate::Mutual(args.tls_dir)),
        (Some(name), _) => Some(Certificate::SelfSigned { name, server_names: args.tls_name }),
        (None, Some((secret, config_map))) => Some(Certificate::Issued { secret, config_map }),
        (None, None) => Some(Certificate::Files(args.tls_dir)),
    };
    let advice =
        "there is no certificate; set --tls-dir, or --plaintext for no TLS and no authentication";
    certificate.iter().try_for_each(Certificate::check).context(advice)?;
    #[cfg(target_os = "linux")]
    allow_more_open_files().context("cannot allow more open files")?;
    #[cfg(target_os = "linux")]
    super::memory::return_freed_pages_at_once();
    let notifier = Notifier::new(config)?;
    // Whoever reaches such an aggregator can give orders.
    let takes_anyones_orders = state_dir.is_some() && globals.plaintext;
    let usual = if takes_anyones_orders { listen::loopback } else { listen::everywhere };
    let stop = stop::requested(None)?;
    let backend = match state_dir {
        Some(directory) => Backend::Standalone(Arc::new(Standalone::open(directory, config)?)),
        None => Backend::Kubernetes(Cluster::connect(&globals.locator).await?),
    };
    let grpc =
        listen::bind("--grpc-listen", args.grpc_listen.unwrap_or(usual(listen::GRPC_PORT))).await?;
    let http =
        listen::bind("--listen", args.listen.unwrap_or(usual(listen::AGGREGATOR_PORT))).await?;
    let audience =
        if args.open_page || globals.plaintext { Audience::Everyone } else { Audience::Loopback };
    aggregator::run(live, (backend, notifier), [grpc, http], certificate, audience, stop).await
}

/// Each agent takes a descriptor, and containerd 2 starts a container with room for 1,024.
#[cfg(target_os = "linux")]
fn allow_more_open_files() -> nix::Result<()> {
    use nix::sys::resource::{Resource, getrlimit, setrlimit};
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)
}
