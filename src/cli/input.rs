use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, Result};

use crate::{cluster, config::Config, rebalance::ClusterView};

/// `-` is standard input.
pub(super) fn open(path: &Path) -> Result<Box<dyn Read>> {
    Ok(if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

pub(super) fn snapshot(path: &Path, config: &Config) -> Result<ClusterView> {
    let read = |file| cluster::snapshot::read(file, config.pool_label.as_deref());
    open(path).and_then(read).with_context(|| format!("snapshot {}", path.display()))
}
