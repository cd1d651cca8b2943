//! `freeze` and `thaw`, which write a ConfigMap with the operator's own rights.

use anyhow::{Context, Result};
use serde_json::json;

use super::{Globals, OutputArg, ask::AggregatorArg, order::OrderArgs, output::warn, status};
use crate::{
    cluster::Cluster,
    model::{OrderKind, text::printable},
    rebalance::{overview::Freeze, view::Freezes},
    rpc::client::Queries,
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Only this pool; may be repeated [default: all]
    #[arg(long, value_name = "POOL")]
    pool: Vec<String>,
    #[command(flatten)]
    aggregator: AggregatorArg,
    #[command(flatten)]
    output: OutputArg,
}

#[derive(Debug, clap::Args)]
pub(super) struct WithOrder {
    #[command(flatten)]
    order: OrderArgs,
    #[command(flatten)]
    args: Args,
}

pub(super) async fn freeze(WithOrder { order, args }: WithOrder, globals: &Globals) -> Result<()> {
    let cluster = connect(globals).await?;
    // A freeze must work while the aggregator is away, and holds once that is back.
    match args.aggregator.ask_in(&cluster, globals, Queries::pools).await {
        Ok(overview) => status::check_pools(&overview, &args.pool)?,
        Err(error) if !args.pool.is_empty() => {
            warn(&format!("the pools' names were not checked: {error:#}"));
        }
        Err(_) => {}
    }
    let order = order.order(OrderKind::Freeze, &cluster).await;
    cluster.freeze(&args.pool, &order).await.context("cannot write ConfigMap partywall-freeze")?;
    let follows = "Taints stay, and agents still set the soft one. Moves under way are finished, and a \
                   node that recovers is released.";
    tell(&args, &in_force(&cluster).await?, follows)
}

pub(super) async fn thaw(args: Args, globals: &Globals) -> Result<()> {
    let cluster = connect(globals).await?;
    let before = in_force(&cluster).await?;
    if !before.is_empty() {
        cluster.thaw(&args.pool).await.context("cannot write ConfigMap partywall-freeze")?;
    }
    let after = in_force(&cluster).await?;
    let follows = match (before.len() - after.len().min(before.len()), &after[..]) {
        (0, []) => "Nothing was frozen.",
        (0, _) => "Nothing was thawed: that pool has no freeze of its own.",
        (_, [Freeze { pool: None, .. }, ..]) => {
            "Its own freeze has ended, but that of all pools holds."
        }
        _ => "Thawed. What was held back begins now, within the budgets: partywall plan shows it.",
    };
    tell(&args, &after, follows)
}

/// In another namespace than the aggregator's, a freeze would do nothing.
async fn connect(globals: &Globals) -> Result<Cluster> {
    let cluster = Cluster::connect(&globals.locator()).await?;
    if globals.namespace.is_some() {
        return Ok(cluster);
    }
    let found = cluster.beside_the_aggregator().await?;
    found.context("found no aggregator pod in the cluster; name its namespace with -n")
}

async fn in_force(cluster: &Cluster) -> Result<Vec<Freeze>> {
    let stored = cluster.read_freezes().await.context("cannot read ConfigMap partywall-freeze")?;
    let in_force: Freezes = stored.at(jiff::Timestamp::now().as_second());
    let freeze = |(pool, order): (Option<&str>, &_)| Freeze {
        pool: pool.map(str::to_owned),
        order: Clone::clone(order),
    };
    Ok(in_force.iter().map(freeze).collect())
}

fn tell(args: &Args, freezes: &[Freeze], follows: &str) -> Result<()> {
    let now = jiff::Timestamp::now().as_second();
    let lines = freezes.iter().map(|freeze| freeze.sentence(now)).chain([follows.to_owned()]);
    args.output
        .print(&json!({ "freezes": freezes }), || lines.map(|it| printable(&it) + "\n").collect())
}
