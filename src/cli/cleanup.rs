use std::{
    io::{self, Write},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{
    args::{Format, Globals, OutputArg},
    output::json_line,
};
use crate::{
    cluster::Cluster,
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
    let cluster = Cluster::connect(&globals.locator()).await?;
    if !args.dry_run && !args.force {
        await_writers(&cluster, args.wait).await?;
    }
    let nodes = cluster.marked_nodes().await.context("cannot list Nodes")?;
    let to_clean = stream::iter(nodes.iter().filter(|_| !args.dry_run));
    let cleaning = to_clean.map(|node| cluster.clean_node(node)).buffer_unordered(NODES_AT_ONCE);
    // One Node that fails must not leave the others marked.
    let cleaned: Result<()> = cleaning.collect::<Vec<_>>().await.into_iter().collect();
    let placeholders = if args.dry_run {
        cluster.placeholders(false).await.map(|all| all.into_iter().map(|(name, _)| name).collect())
    } else {
        cluster.delete_placeholders(false).await
    };
    let placeholders: Vec<_> =
        placeholders.map_err(anyhow::Error::from).context("cannot delete the placeholders")?;
    let records = cluster
        .delete_records(args.force, args.dry_run)
        .await
        .context("cannot delete the ConfigMaps and the Lease")?;
    let servers =
        cluster.clean_game_servers(args.dry_run).await.context("cannot clean the GameServers")?;
    let claims =
        cluster.clean_node_claims(args.dry_run).await.context("cannot clean the NodeClaims")?;
    cleaned?;

    let nodes = nodes.iter().map(|node| format!("node/{node}"));
    let servers = servers.iter().map(|server| format!("gameserver/{server}"));
    let claims = claims.iter().map(|claim| format!("nodeclaim/{claim}"));
    let placeholders = placeholders.iter().map(|pod| format!("pod/{pod}"));
    let all: Vec<_> =
        nodes.chain(claims).chain(servers).chain(placeholders).chain(records).collect();
    let mut out = io::stdout().lock();
    if args.output.output == Format::Json {
        return Ok(json_line(&mut out, &json!({ "cleaned": all, "dryRun": args.dry_run }))?);
    } else if all.is_empty() {
        writeln!(
            out,
            "Nothing to remove from the Nodes, or from namespace {}.",
            printable(cluster.namespace())
        )?;
    }
    for object in all {
        let is_unmarked = object.starts_with("node") || object.starts_with("gameserver/");
        let done = if is_unmarked { "unmarked" } else { "deleted" };
        writeln!(
            out,
            "{} {done}{}",
            printable(&object),
            if args.dry_run { " (dry run)" } else { "" }
        )?;
    }
    Ok(())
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
