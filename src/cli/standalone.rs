//! What both roles take to run without Kubernetes.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::config::Config;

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
        if let Some(key) = config.standalone_key().filter(|_| !self.standalone) {
            bail!("the config's key {key} is only for --standalone");
        }
        Ok(self.standalone.then_some(&self.state_dir))
    }
}
