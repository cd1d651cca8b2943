mod html;
mod tables;

use std::{
    fs::{self, File},
    io::{self, IsTerminal, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, header::AUTHORIZATION};

use super::OutputArg;
use crate::{
    backtest,
    config::{Config, parse_duration},
    history::{Endpoint, Grid, Prometheus, Search},
    rpc::CredentialFiles,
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

pub(super) fn run(args: Args, config: &Config) -> Result<()> {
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
    let prometheus = Prometheus::new(args.prometheus.clone(), headers(&args)?);
    let config =
        &Config { pool_label: args.pool_label.or(config.pool_label.clone()), ..config.clone() };
    let cannot_write = |path: &PathBuf| format!("cannot write {}", path.display());
    if let Some(path) = &args.html {
        // Found out before the long part, and an earlier report is kept until there is a new one.
        File::options().append(true).create(true).open(path).with_context(|| cannot_write(path))?;
    }

    let bar = ProgressBar::new(1000).with_style(ProgressStyle::with_template(
        "Reading history {wide_bar} {percent}%, {eta} left",
    )?);
    bar.tick();
    let mut told = Instant::now();
    let outcome = backtest::run(prometheus, &search, config, args.html.is_some(), |share| {
        bar.set_position((share * 1e3) as u64);
        if !io::stderr().is_terminal() && told.elapsed() >= Duration::from_secs(5) {
            _ = writeln!(io::stderr(), "Reading history: {:.0}%", share * 100.0);
            told = Instant::now();
        }
    });
    bar.finish_and_clear();
    let outcome = outcome?;
    if let Some(path) = &args.html {
        fs::write(path, html::render(&outcome).into_string())
            .with_context(|| cannot_write(path))?;
    }
    args.output.print(&outcome, || tables::render(&outcome, args.all))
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
    let read = |path: &PathBuf| CredentialFiles::text(path, "--bearer-token-file");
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
