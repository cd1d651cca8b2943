//! The flags that several commands share.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use clap::ValueEnum;

use super::output;
use crate::{cluster::Locator, config::Config, present::NodeSummary, rebalance::Step};

/// The exit code of a command that worked, and found something wrong. Bad usage is 2.
pub(super) const NEEDS_ATTENTION: u8 = 3;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub(super) struct Globals {
    #[command(flatten)]
    pub locator: Locator,
    /// YAML settings; every key has a default
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Turn off TLS and authentication, for development
    #[arg(long, global = true)]
    pub plaintext: bool,
    /// Logs go to standard error; RUST_LOG filters them
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    #[expect(clippy::doc_markdown, reason = "this is help text")]
    pub log_format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

#[derive(Debug, clap::Args)]
pub(super) struct OutputArg {
    /// Text for people, or JSON for programs
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
}

impl OutputArg {
    pub(super) fn print(
        &self,
        value: &impl serde::Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        output::print(&match self.output {
            Format::Json => output::json(value)?,
            Format::Text => text(),
        })
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct HostArg {
    /// The directory that holds the host's proc/ and sys/
    #[arg(long, value_name = "DIR", default_value = "/")]
    pub host_root: PathBuf,
}

#[derive(Debug, clap::Args)]
pub(super) struct ExitCodeArg {
    /// Exit with 3 if a node is breached or recovering, or if the work is blocked
    #[arg(long)]
    pub exit_code: bool,
}

impl ExitCodeArg {
    pub(super) fn of(&self, nodes: &[NodeSummary], blockers: &[Step]) -> ExitCode {
        let is_breached = nodes.iter().any(|node| node.state.is_breached());
        let needs_attention = is_breached || !blockers.is_empty();
        if self.exit_code && needs_attention { NEEDS_ATTENTION.into() } else { ExitCode::SUCCESS }
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct StandaloneArgs {
    /// Run without Kubernetes
    #[arg(long)]
    standalone: bool,
    /// Where it keeps its state then
    #[arg(long, value_name = "DIR", default_value = "/var/lib/partywall", requires = "standalone")]
    state_dir: PathBuf,
}

impl StandaloneArgs {
    /// `None` on Kubernetes.
    pub(super) fn state_dir(&self, config: &Config) -> Result<Option<&Path>> {
        config.check_platform(self.standalone)?;
        Ok(self.standalone.then_some(&self.state_dir))
    }
}
