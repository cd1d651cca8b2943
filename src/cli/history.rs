use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::{
    args::{Globals, OutputArg},
    ask::AggregatorArg,
    name,
    output::{Tone, or_dash, table, titled, warn},
};
use crate::{
    config::parse_duration,
    history::{Cost, Entry, Excerpt, FollowUp, Incident, Query},
    model::text::{clock, printable, utc},
    rpc::client::Queries,
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Tell this node's incidents in full; it need not exist any more
    #[arg(value_parser = name::of_node)]
    node: Option<String>,
    /// Leave out incidents that ended longer ago
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "7d")]
    since: Duration,
    #[command(flatten)]
    aggregator: AggregatorArg,
    #[command(flatten)]
    output: OutputArg,
}

pub(super) async fn run(args: Args, globals: &Globals) -> Result<()> {
    let (now, span) = (jiff::Timestamp::now().as_second(), args.since.as_secs().cast_signed());
    let query = Query { node: args.node.clone(), since: Some(now - span), with_signals: false };
    let excerpt = fetch(&args.aggregator, globals, query).await?;
    if let Some(name) = args.node.as_ref().filter(|_| excerpt.is_of_an_unknown_name()) {
        bail!(unknown_name(name, &excerpt));
    }
    args.output.print(&excerpt, || {
        let dropped = excerpt.dropped_in_words().map(|it| it + "\n").unwrap_or_default();
        let incidents = match (&args.node, &excerpt.incidents[..]) {
            (node, []) => excerpt.absence_in_words(node.as_deref(), Some(span)) + "\n",
            (Some(_), incidents) => {
                let all: Vec<_> = incidents.iter().rev().map(|it| in_full(it, now)).collect();
                dropped + &all.join("\n")
            }
            (None, incidents) => list(incidents, now) + &dropped,
        };
        if args.node.is_some() { incidents } else { incidents + &costs(&excerpt.costs) }
    })?;
    excerpt.not_stored.iter().for_each(|why| warn(why));
    Ok(())
}

pub(super) fn unknown_name(name: &str, excerpt: &Excerpt) -> String {
    let dropped = excerpt.dropped_in_words().map(|it| format!(" {it}")).unwrap_or_default();
    format!(
        "no node named {name} is known, and none had an incident on record in that time. This takes \
         a node's name: partywall history lists those with incidents.{dropped}"
    )
}

pub(super) async fn fetch(
    aggregator: &AggregatorArg,
    globals: &Globals,
    query: Query,
) -> Result<Excerpt> {
    let answer = aggregator.ask(globals, async |it: &mut Queries| it.history(query.clone()).await);
    answer.await?.context("the aggregator is of an earlier release, which keeps no history")
}

pub(super) fn list(incidents: &[Incident], now: i64) -> String {
    let row = |incident: &Incident| {
        [
            clock(incident.began, "%b %d %H:%M"),
            incident.node.clone(),
            incident.pool.clone(),
            incident.cause_in_words().to_owned(),
            incident.length(now),
            or_dash(incident.harm_in_brief()),
            incident.what_was_done(),
            or_dash(incident.whether_it_helped()),
        ]
    };
    let header =
        ["BEGAN (UTC)", "NODE", "POOL", "CAUSE", "LASTED", "TIME LOST", "DONE", "DID IT HELP"];
    let worth_a_look = incidents.iter().find(|it| it.cause.is_some()).or(incidents.first());
    let newest = worth_a_look.map_or(String::new(), |it| printable(&it.node));
    table("", header, incidents.iter().map(row))
        + &format!("\nFor one node's in full: partywall history {newest}\n")
}

fn costs(costs: &[Cost]) -> String {
    if costs.is_empty() {
        return String::new();
    }
    let rows = table("  ", Cost::TITLES.map(str::to_uppercase), costs.iter().map(Cost::cells));
    format!("\nWhat neighbours on the hosts have cost, {}\n{rows}", Cost::SPAN)
}

fn in_full(incident: &Incident, now: i64) -> String {
    let Incident { id, node, began, harm, hurt, entries, .. } = incident;
    let (cause, length) = (incident.cause_in_words(), incident.length(now));
    let headline = format!("{node}: {cause}, from {} for {length}. Incident {id}.", utc(*began));
    let row = |entry: &Entry| {
        let helped = entry.follow_up.as_ref().map(FollowUp::in_words);
        let helped = helped.map(|words| format!(" Did it help? {words}")).unwrap_or_default();
        [clock(entry.t, "%H:%M:%S"), entry.kind.to_string(), entry.sentence() + &helped]
    };
    [
        Tone::Strong.paint(&printable(&headline)) + "\n",
        titled("Machine", [incident.machine()]),
        titled("Harm", harm.as_ref().map(ToString::to_string)),
        titled(if incident.cause.is_some() { "Hurt" } else { "Ran there" }, &hurt.workloads),
        titled("Pods", Some(hurt.pods_in_words()).filter(|words| !words.is_empty())),
        titled("Helped", incident.whether_it_helped()),
        table("  ", ["UTC", "WHAT", "DETAILS"], entries.iter().map(row)),
    ]
    .concat()
}
