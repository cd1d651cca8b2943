use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, Result};

use crate::{cluster, config::Config, rebalance::ClusterView};

/// `-` is standard input.
pub(super) fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    Ok(if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

/// What to say of a snapshot that has only Nodes.
pub(super) const NO_PODS: &str =
    "the snapshot has no pods; make it with kubectl get nodes,pods -A -o json";

pub(super) fn snapshot(path: &Path, config: &Config) -> Result<ClusterView> {
    let read = |file| cluster::snapshot::read(file, config.pool_label.as_deref());
    open(path).and_then(read).with_context(|| format!("snapshot {}", path.display()))
}
