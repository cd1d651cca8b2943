//! The command line: one file for each command, and what they print.

mod agent;
mod aggregator;
mod ask;
mod cleanup;
mod credentials;
mod input;
mod listen;
mod local;
mod migrate;
mod output;
mod plan;
mod record;
mod replay;
mod sample;
mod status;
mod stop;

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};
use tracing_subscriber::EnvFilter;

use crate::{
    config::{Config, parse_duration},
    model::text::printable,
};

#[derive(Debug, Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// YAML settings; every key has a default
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Turn off TLS and authentication, for development
    #[arg(long, global = true)]
    plaintext: bool,
    /// Logs go to standard error; RUST_LOG filters them
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    #[expect(clippy::doc_markdown, reason = "this is help text")]
    log_format: Format,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Watch this machine, with no cluster, and show the marks it would get
    Local(local::Args),
    /// Measure one node, mark it, and report to the aggregator
    Agent(agent::Args),
    /// Take reports, grant quarantines, and publish a plan
    Aggregator(aggregator::Args),
    /// Compare the pools, and list the nodes that are not ok
    Status(status::Args),
    /// Show what would be quarantined and moved, and what is refused
    Plan(plan::Args),
    /// Compare machine types for a pool, and empty it
    Migrate(migrate::Args),
    /// Remove every mark, directive, placeholder and ledger, once the roles have stopped
    Cleanup(cleanup::Args),
    /// Write this machine's kernel counters to a file
    Record(record::Args),
    /// Pass a recording through the detector and the verdict
    Replay(replay::Args),
    /// Do nothing for this long, as a placeholder pod does
    #[command(hide = true)]
    Idle {
        #[arg(value_parser = parse_duration)]
        limit: Duration,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Debug, clap::Args)]
struct OutputArg {
    /// Text for people, or JSON for programs
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Debug, clap::Args)]
struct HostArg {
    /// The directory that holds the host's proc/ and sys/
    #[arg(long, value_name = "DIR", default_value = "/")]
    host_root: PathBuf,
}

/// Runs the command that the process's arguments name.
#[must_use]
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let log_format = cli.log_format;
    start_logging(log_format, matches!(cli.command, Command::Agent(_) | Command::Aggregator(_)));
    match run(cli) {
        Ok(()) => ExitCode::SUCCESS,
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

fn run(cli: Cli) -> Result<()> {
    let config = cli.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
    // One thread serves every role: work that can block or take long is moved off it.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        match cli.command {
            Command::Local(args) => local::run(args, &config).await,
            Command::Agent(args) => agent::run(args, &config, cli.plaintext).await,
            Command::Aggregator(args) => aggregator::run(args, &config, cli.plaintext).await,
            Command::Plan(args) => plan::run(args, &config, cli.plaintext).await,
            Command::Status(args) => status::run(args, cli.plaintext).await,
            Command::Migrate(args) => migrate::run(args, &config).await,
            Command::Cleanup(args) => cleanup::run(args).await,
            Command::Idle { limit } => {
                stop::requested(Some(limit))?.await;
                Ok(())
            }
            Command::Record(args) => record::run(args, &config).await,
            Command::Replay(args) => replay::run(&args, &config),
        }
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn start_logging(format: Format, is_daemon: bool) {
    let default = if is_daemon { "warn,partywall=info" } else { "warn" };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    match format {
        Format::Text => logs.with_ansi(io::stderr().is_terminal()).with_target(false).init(),
        Format::Json => logs.json().flatten_event(true).init(),
    }
}
