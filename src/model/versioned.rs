//! JSON objects that are stored in the cluster, each with a `version` beside its own fields.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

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
