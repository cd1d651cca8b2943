//! One line of a recording.

use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::Path};

use crate::detect::LoopTimes;

pub(super) const VERSION: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Line {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    pub t: f64,
    /// Wall-clock time, for people who match a recording with logs. Nothing reads it back.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub time: Option<jiff::Timestamp>,
    /// Only what changed. `None` removes a file.
    #[serde(default)]
    pub files: BTreeMap<String, Option<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<RecordedProbe>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loops: Option<LoopTimes>,
    /// How late this sample was, with no excuse of the recorder's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay_ms: Option<u32>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct RecordedProbe {
    pub wakeups: u32,
    pub late_ms: f64,
}

pub(super) fn is_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}
