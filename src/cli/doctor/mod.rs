#[cfg(target_os = "linux")]
mod agent;
mod certificate;
mod cluster;
#[cfg(target_os = "linux")]
mod host;
mod platform;
mod rights;

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use super::{
    args::{Globals, HostArg, NEEDS_ATTENTION, OutputArg},
    ask::AggregatorArg,
};
use crate::{
    cluster::{Cluster, Locator},
    config::Config,
    present::{Block, Check, Level, Row, Tone, block_as_text},
    rpc::client::Queries,
};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[cfg(target_os = "linux")]
    #[command(flatten)]
    host: HostArg,
    /// Where this host's agent serves /metrics [default: 127.0.0.1:9740, unless --host-root is given]
    #[cfg(target_os = "linux")]
    #[arg(long, value_name = "ADDRESS")]
    agent: Option<std::net::SocketAddr>,
    /// Also have the aggregator send a test notice to each receiver
    #[arg(long)]
    test_notice: bool,
    #[command(flatten)]
    aggregator: AggregatorArg,
    #[command(flatten)]
    output: OutputArg,
}

#[derive(Debug, Serialize)]
struct Checks {
    /// Empty where the host is not Linux.
    host: Vec<Check>,
    /// `None` with no cluster to check.
    cluster: Option<Vec<Check>>,
}

pub(super) async fn run(args: Args, config: &Config, globals: &Globals) -> Result<ExitCode> {
    let locator = &globals.locator;
    let aggregator = &args.aggregator;
    let answer = if aggregator.is_given() || aggregator.has_a_certificate() {
        Some(aggregator.ask(globals, Queries::pools).await)
    } else {
        None
    };
    let is_standalone =
        aggregator.has_a_certificate() || matches!(&answer, Some(Ok(it)) if it.standalone);
    let mut cluster = match Cluster::connect(locator).await {
        _ if is_standalone => answer.as_ref().map(cluster::standalone),
        Ok(cluster) => Some(cluster::check(&cluster, aggregator, config, globals).await),
        Err(error) if locator.is_given() => return Err(error),
        Err(error) if Locator::finds_a_kubeconfig() => {
            Some(vec![Level::Failure.of("cluster", format!("{error:#}"))])
        }
        Err(_) => answer.as_ref().map(cluster::standalone),
    };
    if args.test_notice {
        cluster.get_or_insert_default().extend(cluster::test_notice(aggregator, globals).await);
    }
    #[cfg(target_os = "linux")]
    let host = host::check(&args.host.host_root, args.agent, config).await?;
    #[cfg(not(target_os = "linux"))]
    let host = Vec::new();
    let checks = Checks { host, cluster };
    args.output.print(&checks, || {
        let cluster = checks.cluster.as_ref().map(|it| format!("The cluster\n{}", render(it)));
        let cluster =
            cluster.as_deref().unwrap_or("No cluster was checked, since there is no kubeconfig.\n");
        if checks.host.is_empty() {
            return cluster.to_owned();
        }
        format!("This host\n{}\n{cluster}", render(&checks.host))
    })?;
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
        let cells =
            [("Check", check.clone()), ("Result", result.to_string()), ("Detail", message.clone())];
        Row { tone, ..Row::new(check, cells) }
    };
    block_as_text(&Block::table(usize::MAX, checks.iter().map(row)), "  ")
}
