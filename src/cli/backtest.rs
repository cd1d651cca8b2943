use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, header::AUTHORIZATION};

use super::{
    args::{Globals, NEEDS_ATTENTION, OutputArg},
    input,
};
use crate::{
    backtest::{self, KnownNodes},
    cluster::{Cluster, Locator},
    config::{Config, parse_duration, read_text},
    prometheus::{Endpoint, Grid, Prometheus, Search},
};

const LONGEST: i64 = 400 * 86_400;
const MOST_STEPS: i64 = 1_000_000;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Prometheus, or anything with its query API
    #[arg(long, value_name = "URL")]
    prometheus: Endpoint,
    /// How far to look back from --until, such as 90m or 14d
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = seconds)]
    since: i64,
    /// Where to stop, such as 2026-03-01T12:00:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    until: Option<Timestamp>,
    /// Between readings [default: 60s, or less for under six hours]
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    step: Option<i64>,
    /// Label matchers for the exporter's series, such as 'cluster="prod",job=~"node.*"'
    #[arg(
        short = 'l',
        long,
        value_name = "MATCHERS",
        default_value = "",
        hide_default_value = true
    )]
    selector: String,
    /// The label that names a node [default: node and its like, the host name, or instance]
    #[arg(long, value_name = "LABEL")]
    node_label: Option<String>,
    /// The label that names a pool [default: the config's poolLabel, or the usual ones]
    #[arg(long, value_name = "LABEL")]
    pool_label: Option<String>,
    /// The output of `kubectl get nodes -o json`, for the pools of nodes whose series name none
    /// [default: the Nodes of the kubeconfig's cluster]
    #[arg(long, value_name = "FILE")]
    nodes: Option<PathBuf>,
    /// How long to wait for one answer; the default is a little over Prometheus's own limit
    #[arg(long, value_name = "DURATION", default_value = "130s", value_parser = seconds)]
    timeout: i64,
    /// Sent as Authorization: Bearer
    #[arg(long, value_name = "TOKEN", env = "PARTYWALL_BEARER_TOKEN", hide_env_values = true)]
    bearer_token: Option<String>,
    /// The same, from a file
    #[arg(long, value_name = "FILE")]
    bearer_token_file: Option<PathBuf>,
    /// Such as 'X-Scope-OrgID: team-a'; may be repeated
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// Also write the result with plots, as one page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// List uneventful nodes even if there are over 20
    #[arg(short = 'A', long)]
    all: bool,
    #[command(flatten)]
    output: OutputArg,
}

pub(super) async fn run(args: Args, config: &Config, globals: &Globals) -> Result<ExitCode> {
    let step = args.step.unwrap_or((args.since / 360).clamp(1, 60));
    ensure!(step < args.since, "--step must be shorter than --since");
    ensure!(args.since / step <= MOST_STEPS, "that is over {MOST_STEPS} steps: lengthen --step");
    let end = args.until.unwrap_or_else(Timestamp::now).as_second();
    let selector = args.selector.trim();
    let search = Search {
        grid: Grid { start: end - args.since / step * step, end, step },
        selector: selector
            .strip_prefix('{')
            .and_then(|it| it.strip_suffix('}'))
            .unwrap_or(selector)
            .to_owned(),
        node_label: args.node_label.clone(),
    };
    let timeout = Duration::from_secs(args.timeout.unsigned_abs());
    let prometheus = Prometheus::new(args.prometheus.clone(), headers(&args)?, timeout);
    let config =
        &Config { pool_label: args.pool_label.or(config.pool_label.clone()), ..config.clone() };
    let cannot_write = |path: &PathBuf| format!("cannot write {}", path.display());
    if let Some(path) = &args.html {
        // Found out before the long part.
        let has_a_directory = std::path::absolute(path)?.parent().is_some_and(Path::is_dir);
        ensure!(has_a_directory, "{}: there is no such directory", cannot_write(path));
    }
    let known = known_nodes(args.nodes.as_deref(), config, &globals.locator).await?;

    let bar = ProgressBar::new(1000).with_style(ProgressStyle::with_template(
        "Reading history {wide_bar} {percent}%, {eta} left",
    )?);
    bar.tick();
    let mut told = Instant::now();
    let outcome =
        backtest::run(prometheus, &search, &known, config, args.html.is_some(), |share| {
            bar.set_position((share * 1e3) as u64);
            if !io::stderr().is_terminal() && told.elapsed() >= Duration::from_secs(5) {
                _ = writeln!(io::stderr(), "Reading history: {:.0}%", share * 100.0);
                told = Instant::now();
            }
        });
    bar.finish_and_clear();
    let outcome = outcome?;
    args.output.print(&outcome, || outcome.screen(args.all, false).text())?;
    if let Some(path) = &args.html {
        super::output::save(path, &outcome.screen(true, true).html_file("partywall backtest"))
            .with_context(|| cannot_write(path))?;
    }
    Ok(if outcome.complete { ExitCode::SUCCESS } else { NEEDS_ATTENTION.into() })
}

/// A backtest needs no cluster, so it goes on without one that nobody asked for.
async fn known_nodes(
    file: Option<&Path>,
    config: &Config,
    locator: &Locator,
) -> Result<KnownNodes> {
    if let Some(path) = file {
        return Ok(KnownNodes::new(input::snapshot(path, config)?.nodes));
    } else if !locator.is_given() && !Locator::finds_a_kubeconfig() {
        return Ok(KnownNodes::default());
    }
    let pool_label = config.pool_label.as_deref();
    let listed = async { Cluster::connect(locator).await?.list_nodes(pool_label).await };
    match listed.await.context("cannot list the cluster's Nodes, which tell of pools") {
        Err(error) if !locator.is_given() => {
            tracing::warn!("{error:#}");
            Ok(KnownNodes::default())
        }
        listed => listed.map(KnownNodes::new),
    }
}

/// An error never repeats a value, which may be a secret.
fn headers(args: &Args) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for header in &args.header {
        let parsed = header.split_once(':').and_then(|(name, value)| {
            Some((
                name.trim().parse::<HeaderName>().ok()?,
                value.trim().parse::<HeaderValue>().ok()?,
            ))
        });
        let (name, value) = parsed.context("write --header like 'Name: value'")?;
        headers.append(name, value);
    }
    let read = |path: &PathBuf| read_text(path, "--bearer-token-file");
    if let Some(token) =
        args.bearer_token_file.as_ref().map(read).transpose()?.or(args.bearer_token.clone())
    {
        let value = format!("Bearer {}", token.trim());
        headers.insert(
            AUTHORIZATION,
            value.parse().context("the bearer token is not one line of text")?,
        );
    }
    Ok(headers)
}

fn seconds(text: &str) -> Result<i64, String> {
    let seconds = parse_duration(text).ok().and_then(|it| it.as_secs().try_into().ok());
    let seconds = seconds.filter(|it| (1..=LONGEST).contains(it));
    seconds.ok_or_else(|| "write it like 90s, 6h or 14d, up to 400d".to_owned())
}
