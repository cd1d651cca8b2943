//! JSON objects that are stored in the cluster, each with a `version` beside its own fields.

use std::io::{self, Read, Write};

use anyhow::ensure;
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// A ConfigMap holds 1 MiB.
pub(crate) const FITS_A_CONFIG_MAP: usize = 900 << 10;
const LARGEST_TEXT: usize = 64 << 20;

#[derive(Debug, derive_more::Display)]
#[display("it is in version {_0}, of a later release")]
pub(crate) struct LaterRelease(pub u32);

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

pub(crate) fn version_of(text: &str) -> serde_json::Result<u32> {
    serde_json::from_str(text).map(|stored: Versioned<()>| stored.version)
}

/// `None` for text that is damaged, or of another version.
pub(crate) fn parse<T: DeserializeOwned>(text: &str, version: u32) -> Option<T> {
    let stored: Versioned<T> = serde_json::from_str(text).ok()?;
    (stored.version == version).then_some(stored.content)
}

pub(crate) fn to_json(content: &impl Serialize, version: u32) -> String {
    serde_json::to_string(&Versioned { version, content }).expect("its maps have string keys")
}

pub(crate) fn compress(text: &str) -> io::Result<Vec<u8>> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(text.as_bytes())?;
    packer.finish()
}

pub(crate) fn decompress(bytes: &[u8]) -> io::Result<String> {
    io::read_to_string(GzDecoder::new(bytes).take(LARGEST_TEXT as u64))
}

/// `None` if it is too large for a ConfigMap.
pub(crate) fn pack_if_it_fits(
    content: &impl Serialize,
    version: u32,
) -> io::Result<Option<Vec<u8>>> {
    let text = to_json(content, version);
    let bytes = compress(&text)?;
    Ok((bytes.len() <= FITS_A_CONFIG_MAP && text.len() <= LARGEST_TEXT).then_some(bytes))
}

pub(crate) fn unpack<T: DeserializeOwned>(bytes: &[u8], version: u32) -> anyhow::Result<T> {
    let text = decompress(bytes)?;
    let stored = version_of(&text)?;
    ensure!(stored == version, LaterRelease(stored));
    Ok(serde_json::from_str(&text)?)
}
