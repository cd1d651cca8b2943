//! Signs as Standard Webhooks has it.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use ring::hmac;

use crate::config::read_text;

/// Bytes, as the specification asks.
const SHORTEST_KEY: usize = 24;

/// There are two while a secret is rotated.
pub(super) struct Keys(Vec<hmac::Key>);

impl Keys {
    /// No error shows any of the file.
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, "secretFile")?;
        let parse = || {
            let keys: Vec<_> = text.split_whitespace().map(key).collect::<Result<_>>()?;
            ensure!(!keys.is_empty(), "it is empty");
            Ok(Self(keys))
        };
        parse().with_context(|| format!("cannot use the secretFile {}", path.display()))
    }

    pub(super) fn sign(&self, id: &str, unix_seconds: i64, body: &str) -> String {
        let signed = format!("{id}.{unix_seconds}.{body}");
        let signature = |key| format!("v1,{}", STANDARD.encode(hmac::sign(key, signed.as_bytes())));
        self.0.iter().map(signature).collect::<Vec<_>>().join(" ")
    }
}

fn key(secret: &str) -> Result<hmac::Key> {
    let key = STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret));
    let key = key.map_err(|_| anyhow!("it is not whsec_ followed by base64"))?;
    ensure!(key.len() >= SHORTEST_KEY, "its key has fewer than {SHORTEST_KEY} bytes");
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &key))
}
