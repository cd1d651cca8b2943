//! The aggregator's files. Each is apart from the others, so that losing one loses no other.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::hosts::StoredHosts;
use crate::{
    history::Contents,
    model::versioned::{self, LaterRelease},
    nomad::Hold,
    notify::Outbox,
    rebalance::ledger::{self, Ledger},
    state_dir::{StateDir, StateFile},
};

/// Of each file but the ledger, the history and the notices, which have their own.
pub(super) const VERSION: u32 = 1;

#[derive(Debug)]
pub(super) struct Files {
    pub hosts: StateFile,
    pub ledger: StateFile,
    pub freezes: StateFile,
    pub history: StateFile,
    pub outbox: StateFile,
    pub holds: StateFile,
}

/// What they held at the start.
#[derive(Debug, Default)]
pub(super) struct Earlier {
    pub hosts: StoredHosts,
    pub ledger: Option<Box<Ledger>>,
    pub history: Option<Vec<u8>>,
    pub outbox: Option<Outbox>,
    pub holds: Holds,
}

impl Files {
    pub(super) fn open(directory: &Path) -> Result<Self> {
        let directory = StateDir::open(directory, "aggregator")?;
        Ok(Self {
            hosts: directory.file("hosts.json"),
            ledger: directory.file("ledger.json"),
            freezes: directory.file("freezes.json"),
            history: directory.file("history.json.gz"),
            outbox: directory.file("notices.json"),
            holds: directory.file("nomad.json"),
        })
    }

    pub(super) fn read(&self) -> Result<Earlier> {
        let mut outbox = self.outbox.read(|bytes| Outbox::parse(&String::from_utf8(bytes)?))?;
        if self.outbox.is_stale() {
            outbox.iter_mut().for_each(Outbox::doubt);
        }
        Ok(Earlier {
            hosts: self.hosts.read_json(VERSION)?,
            ledger: self.ledger.read(parse_ledger)?,
            history: self.history.read(|bytes| Contents::unpack(&bytes).map(|_| bytes))?,
            outbox,
            holds: self.holds.read_json(VERSION)?,
        })
    }
}

fn parse_ledger(bytes: Vec<u8>) -> Result<Box<Ledger>> {
    let text = String::from_utf8(bytes)?;
    ledger::parse(&text).map_err(|why| match versioned::version_of(&text) {
        Ok(version) if version > ledger::VERSION => anyhow!(LaterRelease(version)),
        _ => anyhow!(why),
    })
}

/// By host.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Holds {
    pub hosts: BTreeMap<String, Hold>,
}

impl Holds {
    pub(super) fn is_empty(&self) -> bool {
        self.hosts.is_empty()
    }
}
