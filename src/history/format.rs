//! The history as it is stored: versioned JSON, compressed.

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{costs::Cost, coverage::Coverage, incident::Incident};
use crate::model::versioned;

const VERSION: u32 = 1;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Contents {
    pub incidents: Vec<Incident>,
    /// Each with the number of its day since 1970.
    pub costs: Vec<(i64, Cost)>,
    /// The first release of this version did not store it.
    pub coverage: Option<Coverage>,
}

impl Contents {
    pub(crate) fn unpack(bytes: &[u8]) -> Result<Self> {
        versioned::unpack(bytes, VERSION)
    }

    /// What does not fit is left out: first the signals of the oldest incidents, then those incidents.
    pub(crate) fn pack(mut self) -> Result<Vec<u8>> {
        self.incidents.sort_by_key(|incident| Reverse((incident.is_open(), incident.began)));
        let mut with_signals = self.incidents.len();
        loop {
            if let Some(bytes) = versioned::pack_if_it_fits(&self, VERSION)? {
                return Ok(bytes);
            }
            ensure!(!self.incidents.is_empty(), "its costs alone are too large");
            if with_signals > self.incidents.len() / 8 {
                with_signals /= 2;
                self.incidents[with_signals..].iter_mut().for_each(|it| it.signals.clear());
            } else {
                for dropped in self.incidents.split_off(self.incidents.len() * 3 / 4) {
                    let ended = dropped.ended.unwrap_or(dropped.began);
                    self.coverage.get_or_insert_default().note_dropped(ended);
                }
                with_signals = with_signals.min(self.incidents.len());
            }
        }
    }
}
