//! Counts of what this replica has done, for its metrics.

use std::{collections::BTreeMap, sync::atomic::AtomicU64};

use parking_lot::Mutex;

use crate::{cluster::WriteCounts, rebalance::ledger::ActionRecord};

#[derive(Debug, Default)]
pub(crate) struct Activity {
    pub reports: AtomicU64,
    pub plans: AtomicU64,
    pub planning_nanos: AtomicU64,
    pub node_writes: WriteCounts,
    pub ledger_writes: WriteCounts,
    pub eviction_calls: WriteCounts,
    pub placeholder_writes: WriteCounts,
    pub game_server_writes: WriteCounts,
    pub surge_writes: WriteCounts,
    pub resize_writes: WriteCounts,
    pub replacement_writes: WriteCounts,
    pub token_reviews: WriteCounts,
    pub refusals: Mutex<BTreeMap<[String; 1], f64>>,
    pub moves_in_flight: AtomicU64,
    pub actions: Mutex<BTreeMap<[String; 4], f64>>,
}

impl Activity {
    pub(crate) fn refused(&self, status: tonic::Status) -> tonic::Status {
        let mut refusals = self.refusals.lock();
        *refusals.entry([format!("{:?}", status.code())]).or_default() += 1.0;
        status
    }

    pub(crate) fn keep_pools(&self, exists: impl Fn(&String) -> bool) {
        self.actions.lock().retain(|[pool, ..], _| exists(pool));
    }

    pub(crate) fn count(&self, ActionRecord { step, outcome, .. }: &ActionRecord) {
        let pool = step.pool.as_deref().unwrap_or_default();
        let labels =
            [pool, step.action.into(), outcome.into(), &step.code.to_string()].map(str::to_owned);
        *self.actions.lock().entry(labels).or_default() += 1.0;
    }
}
