//! `freeze` and `thaw`. On Kubernetes they write a ConfigMap.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use super::{
    args::{Globals, OutputArg},
    ask::AggregatorArg,
    order::{OrderTarget, warn_unless_stored},
    output::warn,
    period::Time,
    status,
};
use crate::{
    cli::order::WithOrder,
    model::{
        Freezes, Order, OrderKind, Thaw,
        text::{printable, utc},
    },
    present::{Overview, freezes_in_words},
    rpc::client::Queries,
};

const CANNOT_WRITE: &str = "cannot write ConfigMap partywall-freeze";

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
pub(super) struct FreezeArgs {
    #[command(flatten)]
    args: Args,
    /// Begin later: after a time such as 2h, or at one such as 2027-01-31T18:00, in UTC unless it has an
    /// offset. --for counts from then
    #[arg(long, value_name = "TIME")]
    from: Option<Time>,
    /// Stop only moves, resizes and replacements, and go on quarantining bad hosts
    #[arg(long)]
    only_moves: bool,
}

pub(super) async fn freeze(given: WithOrder<FreezeArgs>, globals: &Globals) -> Result<()> {
    let FreezeArgs { args, from, only_moves } = &given.args;
    let target = find(args, globals).await?;
    // A freeze must work while the aggregator is away, and holds once that is back.
    match target.ask(&args.aggregator, globals, Queries::pools).await {
        Ok(overview) => status::check_pools(&overview, &args.pool)?,
        Err(error) if !args.pool.is_empty() => {
            warn(&format!("the pools' names were not checked: {error:#}"));
        }
        Err(_) => {}
    }
    let mut order =
        Order { only_moves: *only_moves, ..given.order(OrderKind::Freeze, &target).await };
    let now = order.since.unwrap_or_default();
    if let Some(from) = from.map(|from| from.ahead_of(now)) {
        ensure!(from >= now, "--from has passed, at {}; to freeze now, leave it out", utc(from));
        ensure!(from < now + 366 * 86_400, "--from must be within the next year");
        (order.from, order.until) = (Some(from), order.until.map(|until| until + from - now));
    }
    // A pool has one freeze with a start, and one without. So do all pools together.
    let earlier = stored(args, &target, globals).await.unwrap_or_default();
    let is_replaced = |pool: Option<&str>| {
        pool.map_or(args.pool.is_empty(), |it| args.pool.iter().any(|own| own == it))
    };
    for (_, replaced) in earlier
        .iter()
        .filter(|(pool, it)| is_replaced(*pool) && it.from.is_some() == order.from.is_some())
    {
        let would_thaw = replaced.has_begun(now) && !order.has_begun(now);
        ensure!(
            !would_thaw,
            "nothing was changed, since this would end the freeze that holds now. {replaced}"
        );
        warn(&format!("it replaces this freeze: {replaced}"));
    }
    if let OrderTarget::Cluster(cluster) = &target {
        cluster.freeze(&args.pool, &order).await.context(CANNOT_WRITE)?;
    } else {
        let freeze = async |queries: &mut Queries| queries.freeze(&args.pool, &order).await;
        warn_unless_stored(
            args.aggregator.ask(globals, freeze).await?.map_err(|why| anyhow!(why))?,
        );
    }
    let follows = "Taints stay, and agents still set the soft one. Moves under way are finished, and a \
                   node that recovers is released.";
    let freezes = stored(args, &target, globals).await?;
    // By the clock that will end it, which may not be this machine's.
    let now = freezes.iter().filter_map(|(_, order)| order.since).max();
    tell(args, &freezes, now.or(order.since).unwrap_or_default(), follows)
}

#[derive(Debug, clap::Args)]
pub(super) struct ThawArgs {
    #[command(flatten)]
    args: Args,
    /// Cancel the freezes that are still to begin, in place of those that hold
    #[arg(long)]
    later: bool,
}

pub(super) async fn thaw(ThawArgs { args, later }: ThawArgs, globals: &Globals) -> Result<()> {
    let target = find(&args, globals).await?;
    let (which, now) = (Thaw { pools: args.pool.clone(), later }, target.now().await);
    let before = stored(&args, &target, globals).await?;
    let ending: Vec<_> =
        before.iter().filter(|(pool, order)| which.ends(*pool, order, now)).collect();
    let ends_some = !ending.is_empty();
    match &target {
        _ if !ends_some => {}
        OrderTarget::Cluster(cluster) => cluster.thaw(&which, now).await.context(CANNOT_WRITE)?,
        OrderTarget::Aggregator => {
            let thaw = async |queries: &mut Queries| queries.thaw(which.clone()).await;
            warn_unless_stored(
                args.aggregator.ask(globals, thaw).await?.map_err(|why| anyhow!(why))?,
            );
        }
    }
    let after = stored(&args, &target, globals).await?;
    let in_force = after.at(now);
    let places: Vec<_> = ending.iter().map(|(pool, _)| pool.unwrap_or("all pools")).collect();
    let cancelled = format!("It is cancelled, for {}.", places.join(", "));
    let follows = match ends_some {
        true if later => &cancelled,
        false if later => "No such freeze was still to begin.",
        false if in_force.is_empty() => "Nothing was frozen.",
        false => "Nothing was thawed: that pool has no freeze of its own.",
        true if in_force.iter().any(|(pool, _)| pool.is_none()) => {
            "Its own freeze has ended, but that of all pools holds."
        }
        true => {
            "Thawed. What was held back begins now, within the budgets: partywall plan shows it."
        }
    };
    tell(&args, &after, now, follows)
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

/// Those in force, and those still to begin.
async fn stored(args: &Args, target: &OrderTarget, globals: &Globals) -> Result<Freezes> {
    let OrderTarget::Cluster(cluster) = target else {
        let Overview { freezes, later_freezes, .. } =
            args.aggregator.ask(globals, Queries::pools).await?;
        let all = freezes.iter().chain(later_freezes.iter());
        return Ok(all.map(|(pool, order)| (pool.map(str::to_owned), order.clone())).collect());
    };
    let stored = cluster.read_freezes().await.context("cannot read ConfigMap partywall-freeze")?;
    Ok(stored.not_over_at(target.now().await))
}

fn tell(args: &Args, freezes: &Freezes, now: i64, follows: &str) -> Result<()> {
    let lines = freezes_in_words(freezes, now).chain([follows.to_owned()]);
    let list = freezes.serialize_as_a_list(serde_json::value::Serializer)?;
    args.output
        .print(&json!({ "freezes": list }), || lines.map(|it| printable(&it) + "\n").collect())
}
