//! The command line: one file for each command, and what they print.

#[cfg(target_os = "linux")]
mod agent;
mod aggregator;
mod annotate;
mod args;
mod ask;
mod backtest;
mod cleanup;
mod completions;
mod config;
mod credentials;
mod demo;
mod doctor;
mod drain;
mod explain;
mod export;
mod freeze;
mod history;
mod input;
mod listen;
#[cfg(target_os = "linux")]
mod local;
#[cfg(target_os = "linux")]
mod memory;
mod migrate;
mod order;
mod output;
mod period;
mod plan;
#[cfg(target_os = "linux")]
mod record;
mod replay;
mod sample;
mod status;
mod stop;
mod watch;

use std::{
    env,
    io::{self, IsTerminal},
    path::Path,
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use args::{Format, Globals};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{EnvFilter, fmt::writer::BoxMakeWriter};

use crate::{
    cli::order::WithOrder,
    config::{LiveConfig, parse_duration},
    model::{NodeRequest, OrderKind, text::printable},
};

#[derive(Debug, Parser)]
// The last of two flags counts, so that the chart's `extraArgs` can change its own.
#[command(version, about, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Show a whole incident on a made-up fleet, with no cluster, in about 90 seconds
    Demo(demo::Args),
    /// List pools and nodes, worst first
    Status(status::Args),
    /// Show why a node is as it is, what was done, and what is left to do
    Explain(explain::Args),
    /// Print changes as they happen
    Watch(watch::Args),
    /// Show what would be quarantined and moved, and what is refused
    Plan(plan::Args),
    /// List past incidents and what neighbours have cost, or what one workload has lost
    History(history::Args),
    /// Write up a bad host's incident for the provider, or all those of a period
    Export(export::Args),
    /// Keep new pods off nodes, whatever their verdict
    Quarantine(WithOrder<annotate::Args>),
    /// Quarantine nodes and move their pods, with every check of a move
    Drain(drain::Args),
    /// End a quarantine, drain or pause by hand, and give nodes back to their verdict
    Release(annotate::Args),
    /// Begin no new quarantine or remedy; taints stay, and nodes that recover are released
    Freeze(WithOrder<freeze::FreezeArgs>),
    /// End a freeze, or all of them
    Thaw(freeze::ThawArgs),
    /// Take the taint off nodes, and stop all action on them; measuring goes on
    Pause(WithOrder<annotate::Args>),
    /// End a pause
    Resume(annotate::Args),
    /// Lift the stops that keep the pods of these nodes from being moved
    Retry(annotate::Args),
    /// Have nodes take the present speed of their disks as normal
    Rebaseline(annotate::Args),
    /// Check what this host lets an agent see, and what in the cluster is amiss
    Doctor(doctor::Args),
    /// Check a config file, or the chart's values
    #[command(subcommand)]
    Config(config::Command),
    /// Show what would have been caught in the history that node_exporter left in Prometheus
    #[expect(clippy::doc_markdown, reason = "this is help text")]
    Backtest(backtest::Args),
    /// Watch this machine as the node `local`, with no cluster, and show the marks it would get
    #[cfg(target_os = "linux")]
    Local(local::Args),
    /// Compare machine types for a pool, and empty it
    Migrate(migrate::Args),
    /// Write this machine's kernel counters to a file
    #[cfg(target_os = "linux")]
    Record(record::Args),
    /// Pass a recording through the detector and the verdict
    Replay(replay::Args),
    /// Measure one node, mark it, and report to the aggregator
    #[cfg(target_os = "linux")]
    Agent(agent::Args),
    /// Take reports, grant quarantines, and publish a plan
    Aggregator(aggregator::Args),
    /// Remove every mark, directive, placeholder and ledger, once the roles have stopped or only observe
    Cleanup(cleanup::Args),
    /// Print a script that completes these commands
    #[command(alias = "completion")]
    Completions { shell: clap_complete::Shell },
    /// Do nothing for this long, as a placeholder pod does
    #[command(hide = true)]
    Idle {
        #[arg(value_parser = parse_duration)]
        limit: Duration,
    },
}

impl Command {
    fn is_the_agent(&self) -> bool {
        match self {
            #[cfg(target_os = "linux")]
            Self::Agent(_) => true,
            _ => false,
        }
    }
}

/// Runs the command that the process's arguments name.
#[must_use]
pub fn main() -> ExitCode {
    let words: Vec<_> = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let program = words.first().and_then(|first| Path::new(first).file_stem()?.to_str());
    let command = match program {
        Some("kubectl-partywall") => Cli::command().bin_name("kubectl partywall"),
        Some("kubectl_complete-partywall") => {
            let printed = completions::for_kubectl(&words[1..], Cli::command());
            return printed.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
        }
        _ => Cli::command(),
    };
    let cli = Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit());
    let log_format = cli.globals.log_format;
    let _flushes_when_dropped = start_logging(log_format, &cli.command);
    match run(cli) {
        Ok(code) => code,
        Err(error) if output::reader_left(&error) => ExitCode::SUCCESS,
        Err(error) => {
            match log_format {
                Format::Text => eprintln!("error: {}", printable(&format!("{error:#}"))),
                Format::Json => tracing::error!("{error:#}"),
            }
            ExitCode::FAILURE
        }
    }
}

fn run(Cli { command, globals }: Cli) -> Result<ExitCode> {
    let live = LiveConfig::open(globals.config.as_deref())?;
    let config = &*live.config();
    let globals = &globals;
    // One thread serves every role: work that can block or take long is moved off it.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        match command {
            Command::Status(args) => return status::run(args, globals).await,
            Command::Explain(args) => return explain::run(args, globals).await,
            Command::Doctor(args) => return doctor::run(args, config, globals).await,
            Command::Backtest(args) => return backtest::run(args, config, globals).await,
            Command::Config(command) => config::run(command)?,
            Command::Demo(args) => demo::run(args).await?,
            Command::Watch(args) => watch::run(args, globals).await?,
            Command::Plan(args) => plan::run(args, config, globals).await?,
            Command::History(args) => history::run(args, globals).await?,
            Command::Export(args) => export::run(args, globals).await?,
            Command::Quarantine(args) => {
                annotate::order(OrderKind::Quarantine, args, globals).await?;
            }
            Command::Drain(args) => drain::run(args, globals).await?,
            Command::Release(args) => annotate::run(NodeRequest::Release, args, globals).await?,
            Command::Freeze(args) => freeze::freeze(args, globals).await?,
            Command::Thaw(args) => freeze::thaw(args, globals).await?,
            Command::Pause(args) => annotate::order(OrderKind::Pause, args, globals).await?,
            Command::Resume(args) => annotate::run(NodeRequest::Resume, args, globals).await?,
            Command::Retry(args) => annotate::run(NodeRequest::Retry, args, globals).await?,
            Command::Rebaseline(args) => {
                annotate::run(NodeRequest::Rebaseline, args, globals).await?;
            }
            #[cfg(target_os = "linux")]
            Command::Local(args) => local::run(args, config).await?,
            Command::Migrate(args) => migrate::run(args, config, globals).await?,
            #[cfg(target_os = "linux")]
            Command::Record(args) => record::run(args, config).await?,
            Command::Replay(args) => replay::run(&args, config)?,
            #[cfg(target_os = "linux")]
            Command::Agent(args) => agent::run(args, live, globals).await?,
            Command::Aggregator(args) => aggregator::run(args, live, globals).await?,
            Command::Cleanup(args) => cleanup::run(args, globals).await?,
            Command::Completions { shell } => completions::for_shell(shell, Cli::command())?,
            Command::Idle { limit } => stop::requested(Some(limit))?.await,
        }
        Ok(ExitCode::SUCCESS)
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn start_logging(format: Format, command: &Command) -> Option<WorkerGuard> {
    const MOST_WAITING_LINES: usize = 1000;
    let is_daemon = command.is_the_agent() || matches!(command, Command::Aggregator(_));
    let default = if is_daemon { "warn,partywall=info" } else { "warn" };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default));
    // The HTTP client would log whole requests, with the secrets in their URLs and headers.
    let filter = (["ureq=off", "ureq_proto=off"].into_iter().flat_map(str::parse))
        .fold(filter, EnvFilter::add_directive);
    // The runtime keeps an agent's log on a disk that may hang. Then lines are dropped, not awaited.
    let (writer, guard) = if command.is_the_agent() {
        let aside = NonBlockingBuilder::default().buffered_lines_limit(MOST_WAITING_LINES);
        let (writer, guard) = aside.finish(io::stderr());
        (BoxMakeWriter::new(writer), Some(guard))
    } else {
        (BoxMakeWriter::new(io::stderr), None)
    };
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(writer);
    match format {
        Format::Text => logs.with_ansi(io::stderr().is_terminal()).with_target(false).init(),
        Format::Json => logs.json().flatten_event(true).init(),
    }
    guard
}
