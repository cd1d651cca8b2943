use std::process::ExitCode;

use anyhow::{Result, bail};
use serde::Serialize;

use super::{
    args::{ExitCodeArg, Format, Globals, OutputArg},
    ask::AggregatorArg,
    output::{Tone, demo_banner, or_dash, table, toned_table},
    plan,
};
use crate::{
    history::{Incident, Query},
    model::text::{age, count, percent, printable},
    rebalance::overview::{NodeSummary, Overview, PoolSummary},
    rpc::client::Queries,
};

/// More would push the nodes that matter off the screen.
const MOST_HEALTHY_LISTED: usize = 20;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Only this pool; may be repeated
    #[arg(long, value_name = "POOL")]
    pool: Vec<String>,
    /// List healthy nodes even if there are over 20
    #[arg(short = 'A', long)]
    all: bool,
    #[command(flatten)]
    exit_code: ExitCodeArg,
    #[command(flatten)]
    aggregator: AggregatorArg,
    #[command(flatten)]
    output: OutputArg,
}

#[derive(Serialize)]
struct Status<'a> {
    #[serde(flatten)]
    overview: &'a Overview,
    /// Those that are open.
    incidents: &'a [Incident],
}

pub(super) async fn run(args: Args, globals: &Globals) -> Result<ExitCode> {
    // Only the text tells of wide events, which are in the plan.
    let is_text = args.output.output == Format::Text;
    let all = async |it: &mut Queries| {
        let steps = if is_text { it.plan().await?.steps } else { Vec::new() };
        let incidents = it.history(Query::default()).await?.unwrap_or_default().incidents;
        Ok((it.overview().await?, incidents, steps))
    };
    let (mut overview, mut incidents, steps) = args.aggregator.ask(globals, all).await?;
    check_pools(&overview, &args.pool)?;
    if !args.pool.is_empty() {
        overview.pools.retain(|pool| args.pool.contains(&pool.name));
        overview.nodes.retain(|node| args.pool.contains(&node.pool));
        overview.blockers.retain(|it| it.pool.as_ref().is_none_or(|pool| args.pool.contains(pool)));
        overview.freezes.retain(|it| it.pool.as_ref().is_none_or(|pool| args.pool.contains(pool)));
        incidents.retain(|incident| args.pool.contains(&incident.pool));
    }
    let now = jiff::Timestamp::now().as_second();
    let wide = steps.iter().filter(|step| step.is_of_a_wide_event());
    let of_the_cluster = overview.blockers.iter().filter(|step| step.pool.is_none());
    let mut banners = demo_banner(overview.demo);
    for step in of_the_cluster.chain(wide) {
        banners = banners + &Tone::Alarm.paint(&printable(&step.reason)) + "\n\n";
    }
    for freeze in &overview.freezes {
        banners = banners + &Tone::Warning.paint(&printable(&freeze.sentence(now))) + "\n\n";
    }
    let status = Status { overview: &overview, incidents: &incidents };
    args.output.print(&status, || banners + &render(&overview, &incidents, args.all, now))?;
    Ok(args.exit_code.of(&overview.nodes, &overview.blockers))
}

pub(super) fn check_pools(overview: &Overview, names: &[String]) -> Result<()> {
    match names.iter().find(|name| overview.pools.iter().all(|pool| pool.name != **name)) {
        Some(name) => bail!("there is no pool {name}"),
        None => Ok(()),
    }
}

pub(super) fn render(overview: &Overview, incidents: &[Incident], all: bool, now: i64) -> String {
    let Overview { mode, pools, nodes, blockers, .. } = overview;
    let header = [
        "POOL",
        "KIND",
        "NODES",
        "BREACHED",
        "QUARANTINED",
        "UNKNOWN",
        "BUDGET",
        "NODE TIME",
        "STOLEN",
        "IN BREACH",
        "BY CAUSE",
    ];
    let mut text = toned_table("", header, pools.iter().map(pool));
    let healthy = nodes.iter().filter(|node| !node.needs_attention()).count();
    let lists_healthy = all || healthy <= MOST_HEALTHY_LISTED;
    let listed: Vec<_> =
        nodes.iter().filter(|node| lists_healthy || node.needs_attention()).collect();
    if !listed.is_empty() {
        let header = ["NODE", "POOL", "STATE", "FOR", "CAUSE", "TAINT", "EVIDENCE"];
        text = text + "\n" + &toned_table("", header, listed.iter().map(|it| node(it, now)));
    }
    text = text + &hurt(nodes, incidents) + &orders(nodes, now);
    let of_nodes: Vec<_> = blockers.iter().filter(|step| step.pool.is_some()).cloned().collect();
    if !of_nodes.is_empty() {
        text = text + "\n" + &plan::blockers(&of_nodes);
    }
    let unlisted = (!lists_healthy)
        .then(|| format!(" {} ok and not listed; --all lists them.", count(healthy, "node")));
    let is_blocked =
        |node: &&NodeSummary| blockers.iter().any(|it| it.node.as_ref() == Some(&node.name));
    let hint = nodes.iter().find(is_blocked).or(nodes.first().filter(|it| it.needs_attention()));
    let hint = hint
        .map(|worst| format!(" For what to do: partywall explain {}", worst.name.escape_debug()));
    let differing = pools.iter().filter(|pool| pool.mode != *mode);
    let differing = differing.map(|pool| {
        let doubt = if pool.nodes == 0 { " (which has no node: is its name right?)" } else { "" };
        format!(", {} in pool {}{doubt}", pool.mode, printable(&pool.name))
    });
    let modes = format!("{mode}{}", differing.collect::<Vec<_>>().concat());
    format!("{text}\nMode {modes}.{}{}\n", unlisted.unwrap_or_default(), hint.unwrap_or_default())
}

/// In the order of the nodes.
fn hurt(nodes: &[NodeSummary], incidents: &[Incident]) -> String {
    let row = |Incident { node, hurt, .. }: &Incident| {
        let cells = [hurt.some_workloads(), hurt.some_namespaces(), hurt.pods_in_words()];
        [node.clone()].into_iter().chain(cells.map(|cell| or_dash(Some(cell))))
    };
    // A healthy node hurts nobody, unless its drain is still going on.
    let hurts = |it: &&Incident| it.cause.is_some() || it.hurt.to_move + it.hurt.blocked > 0;
    let mut incidents: Vec<_> =
        incidents.iter().filter(|it| !it.hurt.workloads.is_empty()).filter(hurts).collect();
    if incidents.is_empty() {
        return String::new();
    }
    incidents.sort_by_cached_key(|it| nodes.iter().position(|node| node.name == it.node));
    let header = ["NODE", "WORKLOADS", "NAMESPACES", "PODS"];
    format!("\nWho is hurt\n{}", table("  ", header, incidents.into_iter().map(row)))
}

fn orders(nodes: &[NodeSummary], now: i64) -> String {
    let row = |it: &NodeSummary| Some([it.name.clone(), it.order.as_ref()?.with_time_left(now)]);
    let rows: Vec<_> = nodes.iter().filter_map(row).collect();
    if rows.is_empty() {
        String::new()
    } else {
        format!("\nBy hand\n{}", table("  ", ["NODE", "ORDER"], rows))
    }
}

fn pool(pool: &PoolSummary) -> (Tone, [String; 11]) {
    let causes = pool.ratio_by_cause().map(|(cause, ratio)| format!("{cause} {}", percent(ratio)));
    let cells = [
        pool.name.clone(),
        pool.kind.clone(),
        pool.max_nodes.map_or(pool.nodes.to_string(), |most| format!("{} of {most}", pool.nodes)),
        pool.breached_nodes.to_string(),
        pool.quarantined_nodes.to_string(),
        pool.unknown_nodes.to_string(),
        format!("{} of {}", pool.budget_used, pool.budget),
        age(pool.observed_seconds as i64),
        or_dash(pool.stolen_ratio().map(percent)),
        or_dash(pool.breached_ratio().map(percent)),
        or_dash(Some(causes.collect::<Vec<_>>().join(", "))),
    ];
    (if pool.breached_nodes > 0 { Tone::Alarm } else { Tone::Plain }, cells)
}

fn node(node: &NodeSummary, now: i64) -> (Tone, [String; 7]) {
    let cells = [
        node.name.clone(),
        node.pool.clone(),
        node.state_in_words(),
        age(now - node.since),
        or_dash(node.worst_cause()),
        or_dash(node.taint.as_ref()),
        or_dash(node.measured()),
    ];
    (Tone::of(node.standing()), cells)
}
