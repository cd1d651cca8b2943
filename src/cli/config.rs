use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    args::{Format, OutputArg},
    output::print,
};
use crate::{
    config::{Config, EVERY_POOL},
    present::{Block, Document, Row},
};

/// With their headings. Any other key is shown where it is not at its default.
const COLUMNS: [(&str, &str); 6] = [
    ("Mode", "mode"),
    ("Steal", "cpu.stealThreshold"),
    ("Breach after", "verdict.breachAfter"),
    ("Hold", "verdict.hold"),
    ("Budget", "quarantine.budget"),
    ("Moves after", "moves.after"),
];

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Print each pool's policy, and fail if the file has a fault; it needs no cluster
    Check {
        file: PathBuf,
        /// The file is the chart's values, with the config under `config`
        #[arg(long)]
        values: bool,
        #[command(flatten)]
        output: OutputArg,
    },
}

pub(super) fn run(Command::Check { file, values, output }: Command) -> Result<()> {
    let config = Config::load(&file, values)?;
    if values {
        config.check_platform(false)?;
    }
    let faults = config.contradictions();
    let pools: BTreeMap<_, _> =
        config.pool_names().map(|it| (it, config.policy_in_words(it))).collect();
    output.print(&json!({ "pools": pools, "faults": faults }), || {
        let defaults = Config::default().policy_in_words(EVERY_POOL);
        let rows = config.pool_names().map(|name| row(name, &pools[name], &defaults));
        Document::of([Block::table(usize::MAX, rows)]).text()
    })?;
    if config == Config::default() && output.output == Format::Text {
        print("\nThe file sets nothing but the defaults.\n")?;
    }
    ensure!(faults.is_empty(), "config {}: {}", file.display(), faults.join("; "));
    Ok(())
}

type PolicyInWords = BTreeMap<&'static str, String>;

fn row(name: &str, policy: &PolicyInWords, defaults: &PolicyInWords) -> Row {
    let others = policy.iter().filter(|(key, value)| {
        defaults[*key] != **value && COLUMNS.iter().all(|(_, shown)| shown != *key)
    });
    let others: Vec<_> = others.map(|(key, value)| format!("{key}: {value}")).collect();
    let pool = if name == EVERY_POOL { "* (any other)" } else { name };
    let mut row = Row::new(name, [("Pool", pool.to_owned())]);
    row.cells
        .extend(Row::new(name, COLUMNS.map(|(heading, key)| (heading, policy[key].clone()))).cells);
    row.cells.extend(Row::new(name, [("Also", others.join(", "))]).cells);
    row
}
