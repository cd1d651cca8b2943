//! `pause`, `resume`, `retry` and `rebaseline`, which each write one annotation with the operator's own rights.

use std::io::Write;

use anyhow::{Result, bail};
use serde_json::json;

use super::{
    Format, Globals, OutputArg, name,
    output::{json_line, stdout},
};
use crate::{
    cluster::Cluster,
    model::marks::{PAUSE_ANNOTATION, REBASELINE_ANNOTATION, RETRY_ANNOTATION},
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The Nodes' names
    #[arg(required = true, value_name = "NODE", value_parser = name::of_node)]
    nodes: Vec<String>,
    #[command(flatten)]
    output: OutputArg,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Request {
    Pause,
    Resume,
    Retry,
    Rebaseline,
}

pub(super) async fn run(request: Request, args: Args, globals: &Globals) -> Result<()> {
    let now = jiff::Timestamp::now().to_string();
    let (key, value, done) = match request {
        Request::Pause => (PAUSE_ANNOTATION, Some("true"), "paused"),
        Request::Resume => (PAUSE_ANNOTATION, None, "resumed"),
        Request::Retry => (RETRY_ANNOTATION, Some(&*now), "retried"),
        Request::Rebaseline => (REBASELINE_ANNOTATION, Some(&*now), "rebaselined"),
    };
    let cluster = Cluster::connect(&globals.locator()).await?;
    // Neither a name that is wrong nor a closed pipe keeps the others from being written.
    let (mut written, mut failures) = (Vec::new(), Vec::new());
    for node in &args.nodes {
        match cluster.annotate(node, key, value).await {
            Ok(()) => written.push(node),
            Err(error) => failures.push(format!("node/{node} was not {done}: {error:#}")),
        }
    }
    let printed = match args.output.output {
        Format::Json => json_line(&mut stdout(), &json!({ done: written })),
        Format::Text => {
            written.iter().try_for_each(|node| writeln!(stdout(), "node/{node} {done}"))
        }
    };
    if !failures.is_empty() {
        bail!(failures.join("; "));
    }
    Ok(printed?)
}
