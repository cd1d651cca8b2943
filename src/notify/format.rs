//! The outbox as it is stored.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::{
    notice::Notice,
    outbox::{Outbox, Queued},
    told::NodeNotice,
};
use crate::{config::NoticeType, model::versioned};

const VERSION: u32 = 2;

/// What had not been delivered, by the digest of its receiver's URL.
#[derive(Deserialize)]
struct Version1 {
    receivers: BTreeMap<String, Vec<Arc<Notice>>>,
}

impl Outbox {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        match versioned::version_of(text)? {
            1 => versioned::parse(text, 1).map(Self::from_version_1),
            VERSION => versioned::parse(text, VERSION),
            later => bail!(versioned::LaterRelease(later)),
        }
        .context("it is not a record of notices")
    }

    pub(crate) fn text(&self) -> String {
        versioned::to_json(self, VERSION)
    }

    /// For a ConfigMap. What does not fit is left out: the oldest of the queue.
    pub(crate) fn pack(mut self) -> Result<Vec<u8>> {
        loop {
            let bytes = versioned::compress(&self.text())?;
            if bytes.len() <= versioned::FITS_A_CONFIG_MAP || self.queue.is_empty() {
                return Ok(bytes);
            }
            self.queue.drain(..self.queue.len().div_ceil(2));
        }
    }

    /// Its keys are those of no subscription, so each receiver inherits its own as a new one does.
    fn from_version_1(Version1 { receivers }: Version1) -> Self {
        let mut outbox = Self::default();
        for (key, notices) in receivers {
            let told = &mut outbox.receivers.entry(key.clone()).or_default().nodes;
            for notice in notices {
                if let Ok(kind @ (NoticeType::Quarantined | NoticeType::Released)) =
                    notice.kind.parse()
                {
                    let word = NodeNotice {
                        pool: notice.pool().unwrap_or_default().to_owned(),
                        is_closed: kind == NoticeType::Quarantined,
                        ..NodeNotice::default()
                    };
                    told.0.insert(notice.subject.clone(), word);
                } else {
                    outbox.queue.push_back(Queued {
                        notice,
                        receivers: [key.clone()].into(),
                        revision: 0,
                    });
                }
            }
        }
        outbox
    }
}
