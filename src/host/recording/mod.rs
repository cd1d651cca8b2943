//! Recordings: JSON Lines, plain or gzip, one line a sample. `docs/interfaces.md` has the format.

mod files;
mod read;
mod write;

use std::{collections::BTreeMap, path::Path};

pub(crate) use files::Files;
pub(crate) use read::Playback;
use serde::{Deserialize, Serialize};
pub(crate) use write::Recorder;

const VERSION: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Line {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    version: Option<u32>,
    t: f64,
    /// Wall-clock time, for people who match a recording with logs. Nothing reads it back.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    time: Option<jiff::Timestamp>,
    /// Only what changed. `None` removes a file.
    #[serde(default)]
    files: BTreeMap<String, Option<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    probe: Option<RecordedProbe>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct RecordedProbe {
    wakeups: u32,
    late_ms: f64,
}

fn is_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

#[cfg(test)]
mod tests;
