//! A token, a certificate or a key that an operator has saved.

use std::{fs::File, io, path::Path};

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytes;

/// `setting` is the flag or the key that names it.
pub(crate) fn read_text(path: &Path, setting: &str) -> Result<String> {
    let text = File::open(path).map(DecodeReaderBytes::new).and_then(io::read_to_string);
    text.with_context(|| format!("cannot read {} ({setting})", path.display()))
}
