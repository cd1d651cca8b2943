use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::Result;

/// `-` is standard input.
pub(super) fn open(path: &Path) -> Result<Box<dyn Read>> {
    Ok(if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}
