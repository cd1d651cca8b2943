//! `freeze` and `thaw`. On Kubernetes they write a ConfigMap.

use anyhow::{Context, Result, anyhow};
use serde_json::json;

use super::{
    args::{Globals, OutputArg},
    ask::AggregatorArg,
    order::{OrderTarget, warn_unless_stored},
    output::warn,
    status,
};
use crate::{
    cli::order::WithOrder,
    model::{Freezes, Order, OrderKind, text::printable},
    present::freezes_in_words,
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

pub(super) async fn freeze(given: WithOrder<Args>, globals: &Globals) -> Result<()> {
    let args = &given.args;
    let target = find(args, globals).await?;
    // A freeze must work while the aggregator is away, and holds once that is back.
    match target.ask(&args.aggregator, globals, Queries::pools).await {
        Ok(overview) => status::check_pools(&overview, &args.pool)?,
        Err(error) if !args.pool.is_empty() => {
            warn(&format!("the pools' names were not checked: {error:#}"));
        }
        Err(_) => {}
    }
    let order = given.order(OrderKind::Freeze, &target).await;
    write(Some(&order), args, &target, globals).await?;
    let follows = "Taints stay, and agents still set the soft one. Moves under way are finished, and a \
                   node that recovers is released.";
    let freezes = in_force(args, &target, globals).await?;
    // By the clock that will end it, which may not be this machine's.
    let now = freezes.iter().filter_map(|(_, order)| order.since).max();
    tell(args, &freezes, now.or(order.since).unwrap_or_default(), follows)
}

pub(super) async fn thaw(args: Args, globals: &Globals) -> Result<()> {
    let target = find(&args, globals).await?;
    let before = in_force(&args, &target, globals).await?;
    if !before.is_empty() {
        write(None, &args, &target, globals).await?;
    }
    let after = in_force(&args, &target, globals).await?;
    let follows = match (after.iter().count() < before.iter().count(), &after.all) {
        (false, _) if after.is_empty() => "Nothing was frozen.",
        (false, _) => "Nothing was thawed: that pool has no freeze of its own.",
        (true, Some(_)) => "Its own freeze has ended, but that of all pools holds.",
        _ => "Thawed. What was held back begins now, within the budgets: partywall plan shows it.",
    };
    tell(&args, &after, target.now().await, follows)
}

/// In another namespace than the aggregator's, a freeze would do nothing.
async fn find(args: &Args, globals: &Globals) -> Result<OrderTarget> {
    match OrderTarget::find(&args.aggregator, globals).await? {
        OrderTarget::Cluster(cluster) if globals.locator.namespace.is_none() => {
            let advice = "found no aggregator pod in the cluster; name its namespace with -n";
            cluster.beside_the_aggregator().await?.map(OrderTarget::Cluster).context(advice)
        }
        target => Ok(target),
    }
}

/// With no order, it thaws.
async fn write(
    order: Option<&Order>,
    args: &Args,
    target: &OrderTarget,
    globals: &Globals,
) -> Result<()> {
    let OrderTarget::Cluster(cluster) = target else {
        let set = async |queries: &mut Queries| queries.set_freeze(args.pool.clone(), order).await;
        let answer = args.aggregator.ask(globals, set).await?;
        return answer.map(warn_unless_stored).map_err(|why| anyhow!(why));
    };
    let written = match order {
        Some(order) => cluster.freeze(&args.pool, order).await,
        None => cluster.thaw(&args.pool).await,
    };
    written.context("cannot write ConfigMap partywall-freeze")
}

async fn in_force(args: &Args, target: &OrderTarget, globals: &Globals) -> Result<Freezes> {
    let OrderTarget::Cluster(cluster) = target else {
        return Ok(args.aggregator.ask(globals, Queries::pools).await?.freezes);
    };
    let stored = cluster.read_freezes().await.context("cannot read ConfigMap partywall-freeze")?;
    Ok(stored.at(target.now().await))
}

fn tell(args: &Args, freezes: &Freezes, now: i64, follows: &str) -> Result<()> {
    let lines = freezes_in_words(freezes, now).chain([follows.to_owned()]);
    let list = freezes.serialize_as_a_list(serde_json::value::Serializer)?;
    args.output
        .print(&json!({ "freezes": list }), || lines.map(|it| printable(&it) + "\n").collect())
}
