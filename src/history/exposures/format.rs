//! The exposures as they are stored: versioned JSON, compressed.

use std::cmp::Reverse;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::exposure::Exposure;
use crate::{history::coverage::Coverage, model::versioned};

const VERSION: u32 = 1;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredExposures {
    pub exposures: Vec<Exposure>,
    pub coverage: Coverage,
}

impl StoredExposures {
    pub(crate) fn unpack(bytes: &[u8]) -> Result<Self> {
        versioned::unpack(bytes, VERSION)
    }

    /// The oldest are left out if they do not all fit.
    pub(crate) fn pack(mut self) -> Result<Vec<u8>> {
        // The pods of one incident then stand together, which compresses best.
        self.exposures.sort_by(|a, b| {
            (Reverse(a.until / 600), &a.node, a.began).cmp(&(
                Reverse(b.until / 600),
                &b.node,
                b.began,
            ))
        });
        loop {
            if let Some(bytes) = versioned::pack_if_it_fits(&self, VERSION)? {
                return Ok(bytes);
            }
            for dropped in self.exposures.split_off(self.exposures.len() * 3 / 4) {
                self.coverage.note_dropped(dropped.until);
            }
        }
    }
}
