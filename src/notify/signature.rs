//! Signs as Standard Webhooks has it.

use std::{fs, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use ring::hmac;

/// Bytes, as the specification asks.
const SHORTEST_KEY: usize = 24;

pub(super) struct Key(hmac::Key);

impl Key {
    /// No error shows any of the file.
    pub(super) fn read(path: &Path) -> Result<Self> {
        let read = || {
            let text = fs::read_to_string(path)?;
            let text = text.trim_start_matches('\u{feff}').trim();
            let key = STANDARD.decode(text.strip_prefix("whsec_").unwrap_or(text));
            let key = key.map_err(|_| anyhow!("it is not whsec_ followed by base64"))?;
            ensure!(key.len() >= SHORTEST_KEY, "its key has fewer than {SHORTEST_KEY} bytes");
            Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &key)))
        };
        read().with_context(|| format!("cannot use the secretFile {}", path.display()))
    }

    pub(super) fn sign(&self, id: &str, unix_seconds: i64, body: &str) -> String {
        let tag = hmac::sign(&self.0, format!("{id}.{unix_seconds}.{body}").as_bytes());
        format!("v1,{}", STANDARD.encode(tag))
    }
}
