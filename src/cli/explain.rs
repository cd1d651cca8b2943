use std::{process::ExitCode, slice};

use anyhow::{Context, Result};

use super::{
    args::{ExitCodeArg, Globals, OutputArg},
    ask::AggregatorArg,
};
use crate::{model::name, present::node_screen, rpc::client::Queries};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The Node's name
    #[arg(value_parser = name::of_node)]
    node: String,
    #[command(flatten)]
    exit_code: ExitCodeArg,
    #[command(flatten)]
    aggregator: AggregatorArg,
    #[command(flatten)]
    output: OutputArg,
}

pub(super) async fn run(args: Args, globals: &Globals) -> Result<ExitCode> {
    let found = args.aggregator.ask(globals, async |it: &mut Queries| it.explain(&args.node).await);
    let explanation = found.await?.with_context(|| {
        format!("there is no Node {0}; if there was, try partywall history {0}", args.node)
    })?;
    let now = jiff::Timestamp::now().as_second();
    args.output.print(&explanation, || node_screen(&explanation, &[], now).text())?;
    Ok(args.exit_code.of(slice::from_ref(&explanation.node), &explanation.plan.blockers))
}
