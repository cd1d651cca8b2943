use std::process::ExitCode;

use anyhow::{Result, bail};
use serde::Serialize;

use super::{
    args::{ExitCodeArg, Format, Globals, OutputArg},
    ask::AggregatorArg,
};
use crate::{
    history::{Incident, Query},
    present::{Overview, status_screen},
    rpc::client::Queries,
};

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
        let incidents = it.history(Query::default()).await?.incidents;
        Ok((it.overview().await?, incidents, steps))
    };
    let (mut overview, mut incidents, steps) = args.aggregator.ask(globals, all).await?;
    check_pools(&overview, &args.pool)?;
    if !args.pool.is_empty() {
        overview.keep_pools(|pool| args.pool.contains(pool));
        incidents.retain(|incident| args.pool.contains(&incident.pool));
    }
    let now = jiff::Timestamp::now().as_second();
    let status = Status { overview: &overview, incidents: &incidents };
    args.output
        .print(&status, || status_screen(&overview, &incidents, &steps, args.all, now).text())?;
    Ok(args.exit_code.of(&overview.nodes, &overview.blockers))
}

pub(super) fn check_pools(overview: &Overview, names: &[String]) -> Result<()> {
    match names.iter().find(|name| overview.pools.iter().all(|pool| pool.name != **name)) {
        Some(name) => bail!("there is no pool {name}"),
        None => Ok(()),
    }
}
