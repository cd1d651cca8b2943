//! The aggregator's files. Each is apart from the others, so that losing one loses no other.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::{hosts::StoredHosts, nomad_keeper::Holds};
use crate::{
    history::Contents,
    model::Order,
    notify::Outbox,
    rebalance::{
        ledger::{self, Ledger},
        view::Freezes,
    },
    state_dir::{StateDir, StateFile},
};

/// Of each file but the ledger and the history, which have their own.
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
    pub outbox: Outbox,
    pub holds: Holds,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct StoredFreezes {
    pub all: Option<Order>,
    pub pools: BTreeMap<String, Order>,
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
        let parse = |bytes| ledger::parse(&String::from_utf8(bytes)?).map_err(|why| anyhow!(why));
        Ok(Earlier {
            hosts: self.hosts.read_json(VERSION)?,
            ledger: self.ledger.read(parse)?,
            outbox: self.outbox.read_json(VERSION)?,
            holds: self.holds.read_json(VERSION)?,
        })
    }

    pub(super) fn read_history(&self) -> Result<Option<Vec<u8>>> {
        self.history.read(|bytes| Contents::unpack(&bytes).map(|_| bytes))
    }
}

impl StoredFreezes {
    pub(super) fn view(&self) -> Freezes {
        let of_pools = self.pools.iter().map(|(pool, order)| (Some(pool.clone()), order.clone()));
        Freezes::Read(
            self.all.clone().map(|order| (None, order)).into_iter().chain(of_pools).collect(),
        )
    }
}
