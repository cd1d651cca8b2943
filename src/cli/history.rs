use std::time::Duration;

use anyhow::{Result, bail};

use super::{
    args::{Globals, OutputArg},
    ask::AggregatorArg,
    output::warn,
};
use crate::{
    config::parse_duration,
    history::{Excerpt, Query},
    model::name,
    present::{Block, history_of_a_node, history_screen},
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
    let excerpt = args
        .aggregator
        .ask(globals, async |it: &mut Queries| it.history(query.clone()).await)
        .await?;
    let screen = match &args.node {
        Some(name) if excerpt.is_of_an_unknown_name() => bail!(unknown_name(name, &excerpt)),
        Some(name) => history_of_a_node(&excerpt, name, span, now),
        None => {
            let mut screen = history_screen(&excerpt, Some(span), now);
            let worth_a_look = excerpt.incidents.iter().min_by_key(|it| it.cause().is_none());
            let hint = worth_a_look
                .map(|it| format!("For one node's in full: partywall history {}", it.node));
            screen.blocks.extend(hint.map(Block::Paragraph));
            screen
        }
    };
    args.output.print(&excerpt, || screen.text())?;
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
