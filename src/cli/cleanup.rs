use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::args::{Globals, OutputArg};
use crate::{
    cluster::{Cluster, Placeholders},
    config::parse_duration,
    model::text::{count, printable},
};

const NODES_AT_ONCE: usize = 16;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// How long to wait for agents and aggregators to stop, since they would write everything again
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "0s")]
    wait: Duration,
    /// Do not wait for them, as after a change to mode observe, in which they mark nothing;
    /// the history, the notices, the freezes and the Lease then stay
    #[arg(long, conflicts_with = "wait")]
    force: bool,
    /// Only list what would be removed
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: OutputArg,
}

pub(super) async fn run(args: Args, globals: &Globals) -> Result<()> {
    let cluster = Cluster::connect(&globals.locator).await?;
    if !args.dry_run && !args.force {
        await_writers(&cluster, args.wait).await?;
    }
    let nodes = cluster.marked_nodes().await.context("cannot list Nodes")?;
    let Args { force, dry_run, .. } = args;
    let to_clean = stream::iter(if dry_run { &[] } else { &nodes[..] });
    let cleaning = to_clean.map(|node| cluster.clean_node(node)).buffer_unordered(NODES_AT_ONCE);
    // One Node that fails must not leave the others marked.
    let cleaned: Result<()> = cleaning.collect::<Vec<_>>().await.into_iter().collect();
    let placeholders = cluster.delete_placeholders(Placeholders::All, dry_run).await;
    let placeholders = placeholders.context("cannot delete the placeholders")?;
    let records = cluster.delete_records(force, dry_run).await;
    let records = records.context("cannot delete the ConfigMaps and the Lease")?;
    let servers = cluster.clean_game_servers(dry_run).await.context("cannot clean GameServers")?;
    let claims = cluster.clean_node_claims(dry_run).await.context("cannot clean NodeClaims")?;
    let pods = cluster.clean_pods(dry_run).await.map_err(anyhow::Error::from);
    let pods = pods.context("cannot clean pods")?;
    cleaned?;

    let nodes = nodes.iter().map(|node| format!("node/{node}")).collect();
    let (unmarked, deleted) =
        ([nodes, claims, servers, pods].concat(), [placeholders, records].concat());
    let all = [&unmarked[..], &deleted].concat();
    args.output.print(&json!({ "cleaned": all, "dryRun": dry_run }), || {
        if all.is_empty() {
            let namespace = printable(cluster.namespace());
            return format!("Nothing to remove from the Nodes, or from namespace {namespace}.\n");
        }
        let caveat = if dry_run { " (dry run)" } else { "" };
        let line = |object, done| format!("{} {done}{caveat}\n", printable(object));
        let lines = unmarked.iter().map(|it| line(it, "unmarked"));
        lines.chain(deleted.iter().map(|it| line(it, "deleted"))).collect()
    })
}

async fn await_writers(cluster: &Cluster, patience: Duration) -> Result<()> {
    let started = Instant::now();
    loop {
        let writers = cluster.writers().await.context("cannot list our pods")?;
        let Some(first) = writers.first() else { return Ok(()) };
        ensure!(
            started.elapsed() < patience,
            "nothing was removed, since {} of partywall still run, such as {first}; delete them, or pass --wait, or --force if they are in mode observe",
            count(writers.len(), "pod"),
        );
        sleep(Duration::from_secs(1)).await;
    }
}
