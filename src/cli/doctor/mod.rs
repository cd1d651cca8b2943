mod cluster;
mod host;
mod rights;

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use serde::Serialize;

use super::{
    Format, Globals, HostArg, NEEDS_ATTENTION, OutputArg,
    ask::AggregatorArg,
    output::{Tone, json_line, stdout, toned_table},
};
use crate::{
    cluster::Cluster,
    config::Config,
    rebalance::checkup::{Check, Level},
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    host: HostArg,
    #[command(flatten)]
    aggregator: AggregatorArg,
    #[command(flatten)]
    output: OutputArg,
}

#[derive(Debug, Serialize)]
struct Checks {
    host: Vec<Check>,
    /// `None` with no cluster to check.
    cluster: Option<Vec<Check>>,
}

pub(super) async fn run(args: Args, config: &Config, globals: &Globals) -> Result<ExitCode> {
    let locator = globals.locator();
    let cluster = match Cluster::connect(&locator).await {
        Ok(cluster) => Some(cluster::check(&cluster, &args.aggregator, config, globals).await),
        Err(error) if locator.is_given() => return Err(error),
        Err(_) => None,
    };
    let checks = Checks { host: host::check(&args.host.host_root, config).await?, cluster };
    let mut out = stdout();
    if args.output.output == Format::Json {
        json_line(&mut out, &checks)?;
    } else {
        write!(out, "This host\n{}", render(&checks.host))?;
        match &checks.cluster {
            Some(cluster) => write!(out, "\nThe cluster\n{}", render(cluster))?,
            None => writeln!(out, "\nNo cluster was checked, since there is no kubeconfig.")?,
        }
    }
    // Whoever checks a cluster is seldom on one of its nodes.
    let decisive = checks.cluster.as_ref().unwrap_or(&checks.host);
    let has_failed = decisive.iter().any(|check| check.result == Level::Failure);
    Ok(if has_failed { NEEDS_ATTENTION.into() } else { ExitCode::SUCCESS })
}

fn render(checks: &[Check]) -> String {
    let row = |Check { check, result, message }: &Check| {
        let tone = match result {
            Level::Ok => Tone::Plain,
            Level::Warning => Tone::Warning,
            Level::Failure => Tone::Alarm,
        };
        (tone, [check.clone(), result.to_string(), message.clone()])
    };
    toned_table("  ", ["CHECK", "RESULT", "DETAIL"], checks.iter().map(row))
}
