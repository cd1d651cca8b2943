//! The load generator. It runs the release binary against real servers on loopback, prints what it
//! measured, and stops by itself. `docs/performance.md` has the method.
#![expect(clippy::unwrap_used, reason = "a run that cannot be set up should stop")]

mod agent;
mod agents;
mod aggregator;
mod backtest;
mod benefit;
mod cgroups;
mod endurance;
mod fleet;
mod history;
mod interfaces;
mod limits;
mod machine;
mod meter;
mod probe;
mod replay;
mod sandboxes;
mod stage;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/integration/support/mod.rs"]
mod support;
mod worker;

use std::{path::PathBuf, time::Duration};

use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    run: Option<Run>,
    /// For how long to measure
    #[arg(long, global = true)]
    seconds: Option<u64>,
    /// Cargo adds it.
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Run {
    /// Four agents beside the node exporter; takes root, to make cgroups
    Agent,
    /// The wake-up probe, whether or not this machine needs it
    Probe,
    /// One aggregator, for a cluster with 30 pods on each node
    Aggregator {
        nodes: usize,
        /// Keep the cluster, and measure a new aggregator for each line of input
        #[arg(long)]
        repeat: bool,
    },
    /// What real programs lose to neighbours, with and without partywall; takes root
    Benefit {
        #[arg(long, default_value_t = 1)]
        seed: u64,
        /// Write a plot here, as SVG
        #[arg(long)]
        plot: Option<PathBuf>,
    },
    /// A history at its bounds, in a cluster with 30 pods on each node
    History { nodes: usize },
    /// Both roles, while everything comes and goes; takes root
    Endurance,
    /// An hour's recording and a day's
    Replay,
    /// A week of 50 nodes in Prometheus
    Backtest,
    /// Files beyond each limit, under caps on memory and CPU time
    Limits,
    /// What a pod of the run `agent` does
    #[command(hide = true)]
    Worker { micros: u64 },
    /// What a pod of the run `benefit` does
    #[command(hide = true)]
    Program(benefit::Program),
}

fn main() {
    let Cli { run, seconds, .. } = Cli::parse();
    let span = |default| Duration::from_secs(seconds.unwrap_or(default));
    match run {
        Some(Run::Agent) => agent::run(span(180)),
        Some(Run::Probe) => probe::run(span(60)),
        Some(Run::Aggregator { nodes, repeat }) => aggregator::run(nodes, span(120), repeat),
        Some(Run::Benefit { seed, plot }) => benefit::run(seed, span(300), plot.as_deref()),
        Some(Run::Program(program)) => program.run(),
        Some(Run::Endurance) => endurance::run(span(1800)),
        Some(Run::History { nodes }) => history::run(nodes),
        Some(Run::Replay) => replay::run(),
        Some(Run::Backtest) => backtest::run(),
        Some(Run::Limits) => limits::run(),
        Some(Run::Worker { micros }) => worker::run(Duration::from_micros(micros)),
        None => println!("Name a run: `cargo bench --bench load -- --help` lists them."),
    }
}
