mod apply;
mod ledger;
mod report;

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::{args::OutputArg, input};
use crate::{
    cluster::{Cluster, manifests},
    config::{Config, Policy},
    rebalance::migration::{self, Request, Target},
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The pool to be emptied
    #[arg(long, value_name = "POOL")]
    pool: String,
    /// A machine type such as cpu=8,memory=32Gi,ssds=2, or another pool; repeat it to compare
    #[arg(long, required = true, value_name = "SHAPE", value_parser = target)]
    to: Vec<Target>,
    /// Read the cluster from the output of `kubectl get`, as plan does; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "apply")]
    snapshot: Option<PathBuf>,
    /// Manifests of jobs and other work that is not running now; may be repeated
    #[arg(short = 'f', long, value_name = "FILE")]
    manifests: Vec<PathBuf>,
    /// Leave this DaemonSet off the new nodes, to see what that gains; may be repeated
    #[arg(long, value_name = "DAEMONSET", conflicts_with = "apply")]
    without: Vec<String>,
    /// Nodes to drain at a time [default: the pool's quarantine budget]
    #[arg(long, value_name = "NODES")]
    wave_size: Option<NonZeroUsize>,
    /// Cordon and drain the pool, with your own credentials
    #[arg(long)]
    apply: bool,
    /// The most evictions in any minute
    #[arg(long, value_name = "PODS", default_value = "60", requires = "apply")]
    per_minute: NonZeroUsize,
    /// Also move pods with an emptyDir, which loses what is in it
    #[arg(long)]
    delete_emptydir_data: bool,
    #[command(flatten)]
    output: OutputArg,
}

fn target(text: &str) -> Result<Target, String> {
    if text.contains('=') {
        text.parse().map(Target::Shape)
    } else {
        Ok(Target::Pool(text.to_owned()))
    }
}

pub(super) async fn run(args: Args, config: &Config, globals: &super::Globals) -> Result<()> {
    let config = &mut config.clone();
    for moves in config.all_move_settings() {
        moves.delete_empty_dir_data |= args.delete_emptydir_data;
    }
    let mut manifests = Vec::new();
    for path in &args.manifests {
        manifests.extend(
            input::open(path)
                .and_then(manifests::read)
                .with_context(|| format!("manifests {}", path.display()))?,
        );
    }
    let (view, cluster) = if let Some(path) = &args.snapshot {
        let view = input::snapshot(path, config)?;
        // The pool would seem empty, and its nodes free of DaemonSets.
        ensure!(!view.pods.is_empty(), input::NO_PODS);
        (view, None)
    } else {
        let cluster = Cluster::connect(&globals.locator).await?;
        (cluster.snapshot(config).await?, Some(cluster))
    };
    let request = Request {
        pool: &args.pool,
        targets: &args.to,
        manifests: &manifests,
        without: &args.without,
        wave_size: args.wave_size.map(NonZeroUsize::get),
    };
    let migration = migration::compare(&view, &Policy::resolve(config), &request)
        .map_err(|error| anyhow!(error))?;
    args.output.print(&migration, || report::render(&migration))?;
    match cluster {
        Some(cluster) if args.apply => {
            apply::run(&migration, &args.to, &view, &cluster, config, args.per_minute.get()).await
        }
        _ => Ok(()),
    }
}
