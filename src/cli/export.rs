//! For a provider: one incident as a ticket, or all the bad instances of a period.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use super::{
    args::Globals,
    ask::AggregatorArg,
    history,
    output::{print, save, warn},
    period::PeriodArgs,
};
use crate::{
    history::{Excerpt, Period, Query},
    model::{
        Cause, name,
        text::{clock, printable},
    },
    present::{Block, Price, Prices, bad_instances, csv, ticket},
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The Node's name; it need not exist any more [default: every bad instance of the period]
    #[arg(value_parser = name::of_node)]
    node: Option<String>,
    /// As `history NODE` names it [default: the latest in which the host was at fault]
    #[arg(long, value_name = "ID", requires = "node")]
    incident: Option<String>,
    /// Where to write the node's page with the plots [default: NODE-ID.html]
    #[arg(long, value_name = "FILE", requires = "node")]
    html: Option<PathBuf>,
    #[command(flatten)]
    period: PeriodArgs,
    /// Where to write a period's page, incidents and samples [default: bad-instances-FIRST-LAST]
    #[arg(long, value_name = "DIR", conflicts_with = "node")]
    dir: Option<PathBuf>,
    /// What one node costs for an hour, to have the loss in money too; give it once for each pool
    #[arg(long, value_name = "[POOL=]AMOUNT", conflicts_with = "node")]
    price: Vec<Price>,
    #[command(flatten)]
    aggregator: AggregatorArg,
}

pub(super) async fn run(args: Args, globals: &Globals) -> Result<()> {
    let now = jiff::Timestamp::now().as_second();
    let is_of_any_time = args.node.is_some() && !args.period.has_a_time();
    let period = if is_of_any_time { Period::EVER } else { args.period.period(now)? };
    let (node, pool) = (args.node.clone(), args.period.pool.clone());
    let query = Query { node, pool, period, with_signals: true, by_day: false };
    let prices = Prices::of(&args.price);
    let mut excerpt = history::ask(&args.aggregator, &query, &prices, globals).await?;
    excerpt.incidents.retain(|it| it.cause().is_some_and(Cause::is_host));
    match &args.node {
        Some(node) => of_a_node(&args, node, &excerpt, now),
        None => of_a_period(args.dir, &query, &excerpt, &prices, now),
    }
}

fn of_a_node(args: &Args, node: &str, excerpt: &Excerpt, now: i64) -> Result<()> {
    let id = args.incident.as_ref();
    let incident = excerpt.incidents.iter().find(|it| id.is_none_or(|id| *id == it.id));
    let incident = incident.with_context(|| {
        let id = id.map(|id| format!(" {id}")).unwrap_or_default();
        let dropped = excerpt.dropped_in_words().unwrap_or_else(|| "See partywall history.".into());
        format!("{node} has no incident{id} on record in which the host was at fault. {dropped}")
    })?;

    let mut ticket = ticket(incident, now);
    let id: String = incident.id.chars().filter(char::is_ascii_alphanumeric).collect();
    let path = args.html.clone().unwrap_or_else(|| format!("{node}-{id}.html").into());
    write(&path, &ticket.html_file(&format!("{} on {node}", incident.cause_in_words())))?;
    // A provider's form would mangle the sparklines.
    ticket.blocks.retain(|block| matches!(block, Block::Facts(_)));
    print(&ticket.text())?;
    eprintln!("The same, with plots, is in {}.", printable(&path.display().to_string()));
    Ok(())
}

fn of_a_period(
    dir: Option<PathBuf>,
    query: &Query,
    excerpt: &Excerpt,
    prices: &Prices,
    now: i64,
) -> Result<()> {
    let Excerpt { incidents, reach, .. } = excerpt;
    excerpt.dropped_in_words().iter().for_each(|dropped| warn(dropped));
    let watched = reach.time_in_words(query.period, now);
    ensure!(!incidents.is_empty(), "no host was at fault {watched}, so nothing was written");

    let days = [query.period.since.unwrap_or(now), query.period.end(now) - 1];
    let [first, last] = days.map(|it| clock(it, "%Y%m%d"));
    let dir = dir.unwrap_or_else(|| format!("bad-instances-{first}-{last}").into());
    fs::create_dir_all(&dir).with_context(|| format!("cannot make {}", dir.display()))?;
    let mut page = bad_instances(incidents, &watched, prices, now);
    let summary = page.text();
    page.blocks.extend(incidents.iter().rev().flat_map(|it| ticket(it, now).blocks));
    write(&dir.join("report.html"), &page.html_file("Bad instances"))?;
    write(&dir.join("incidents.csv"), &csv::of_incidents(incidents, prices))?;
    write(&dir.join("samples.csv"), &csv::of_samples(incidents))?;
    print(&summary)?;
    let dir = printable(&dir.display().to_string());
    eprintln!("{dir} has report.html, with each incident's plots, incidents.csv and samples.csv.");
    Ok(())
}

fn write(path: &Path, text: &str) -> Result<()> {
    save(path, text).with_context(|| format!("cannot write {}", path.display()))
}
