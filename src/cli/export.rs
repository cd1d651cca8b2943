//! One incident, as a ticket for its provider.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{
    args::Globals,
    ask::AggregatorArg,
    history,
    output::{print, save},
};
use crate::{
    history::Query,
    model::{Cause, name, text::printable},
    present::{Block, ticket},
    rpc::client::Queries,
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The Node's name; it need not exist any more
    #[arg(value_parser = name::of_node)]
    node: String,
    /// As `history NODE` names it [default: the latest in which the host was at fault]
    #[arg(long, value_name = "ID")]
    incident: Option<String>,
    /// Where to write the page with the plots [default: NODE-ID.html]
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    aggregator: AggregatorArg,
}

pub(super) async fn run(args: Args, globals: &Globals) -> Result<()> {
    let Args { node, incident: id, .. } = &args;
    let query = Query { node: Some(node.clone()), since: Some(0), with_signals: true };
    let excerpt = args
        .aggregator
        .ask(globals, async |it: &mut Queries| it.history(query.clone()).await)
        .await?;
    ensure!(!excerpt.is_of_an_unknown_name(), history::unknown_name(node, &excerpt));
    let mut of_the_host =
        excerpt.incidents.iter().filter(|it| it.cause().is_some_and(Cause::is_host));
    let incident = of_the_host.find(|it| id.as_ref().is_none_or(|id| *id == it.id));
    let incident = incident.with_context(|| {
        let id = id.as_ref().map(|id| format!(" {id}")).unwrap_or_default();
        let dropped = excerpt.dropped_in_words().unwrap_or_else(|| "See partywall history.".into());
        format!("{node} has no incident{id} on record in which the host was at fault. {dropped}")
    })?;

    let now = jiff::Timestamp::now().as_second();
    let mut ticket = ticket(incident, now);
    let id: String = incident.id.chars().filter(char::is_ascii_alphanumeric).collect();
    let path = args.html.clone().unwrap_or_else(|| format!("{node}-{id}.html").into());
    let page = ticket.html_file(&format!("{} on {node}", incident.cause_in_words()));
    save(&path, &page).with_context(|| format!("cannot write {}", path.display()))?;
    // A provider's form would mangle the sparklines.
    ticket.blocks.retain(|block| matches!(block, Block::Facts(_)));
    print(&ticket.text())?;
    eprintln!("The same, with plots, is in {}.", printable(&path.display().to_string()));
    Ok(())
}
