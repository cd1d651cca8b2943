//! The history as it is stored: versioned JSON, compressed.

use std::{
    cmp::Reverse,
    io::{Read, Write},
};

use anyhow::{Result, ensure};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};

use super::{costs::Cost, incident::Incident};
use crate::model::versioned;

const VERSION: u32 = 1;
/// A ConfigMap holds 1 MiB.
pub(super) const LARGEST_STORED: usize = 900 << 10;
const LARGEST_TEXT: usize = 64 << 20;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Contents {
    pub incidents: Vec<Incident>,
    /// Each with the number of its day since 1970.
    pub costs: Vec<(i64, Cost)>,
}

impl Contents {
    pub(crate) fn unpack(bytes: &[u8]) -> Result<Self> {
        let mut text = String::new();
        GzDecoder::new(bytes).take(LARGEST_TEXT as u64).read_to_string(&mut text)?;
        let version = versioned::version_of(&text)?;
        ensure!(version == VERSION, "it is in version {version}, of a later release");
        Ok(serde_json::from_str(&text)?)
    }

    /// What does not fit is left out: first the signals of the oldest incidents, then those incidents.
    pub(crate) fn pack(mut self) -> Result<Vec<u8>> {
        self.incidents.sort_by_key(|incident| Reverse((incident.is_open(), incident.began)));
        let mut with_signals = self.incidents.len();
        loop {
            let text = versioned::to_json(&self, VERSION);
            let mut packer = GzEncoder::new(Vec::new(), Compression::default());
            packer.write_all(text.as_bytes())?;
            let bytes = packer.finish()?;
            let fits = bytes.len() <= LARGEST_STORED && text.len() <= LARGEST_TEXT;
            if fits || self.incidents.is_empty() {
                return Ok(bytes);
            }
            if with_signals > self.incidents.len() / 8 {
                with_signals /= 2;
                self.incidents[with_signals..].iter_mut().for_each(|it| it.signals.clear());
            } else {
                self.incidents.truncate(self.incidents.len() * 3 / 4);
                with_signals = with_signals.min(self.incidents.len());
            }
        }
    }
}
