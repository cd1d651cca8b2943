//! Counts of what this replica has done, for its metrics.

use std::{collections::BTreeMap, sync::atomic::AtomicU64};

use parking_lot::Mutex;
use strum::VariantArray;

use crate::{
    cluster::WriteCounts,
    rebalance::{Command, ledger::ActionRecord},
};

#[derive(Debug, Default)]
pub(crate) struct Activity {
    pub reports: AtomicU64,
    pub plans: AtomicU64,
    pub planning_nanos: AtomicU64,
    /// By `CommandCount`.
    pub writes: [WriteCounts; CommandCount::VARIANTS.len()],
    pub token_reviews: WriteCounts,
    pub pod_marks: WriteCounts,
    pub refusals: Mutex<BTreeMap<[String; 1], f64>>,
    pub moves_in_flight: AtomicU64,
    pub actions: Mutex<BTreeMap<[String; 4], f64>>,
}

/// Each is a metric, whose help is its comment.
#[derive(Clone, Copy, strum::Display, strum::EnumMessage, strum::VariantArray)]
#[strum(serialize_all = "snake_case", suffix = "_total")]
pub(crate) enum CommandCount {
    /// Attempts to change the ledger.
    LedgerWrites,
    /// Attempts to change a Node.
    DirectiveWrites,
    /// Attempts to label a game server.
    GameServerWrites,
    /// Attempts to create or delete a placeholder.
    PlaceholderWrites,
    /// Attempts to evict. A refusal is ok.
    EvictionAttempts,
    /// Attempts to begin or undo a surge.
    SurgeWrites,
    /// Attempts to change a CPU request.
    ResizeWrites,
    /// Attempts to request a node's replacement, or to withdraw that.
    ReplacementWrites,
}

impl CommandCount {
    pub(crate) fn of(command: &Command) -> Self {
        match command {
            Command::SaveLedger { .. } => Self::LedgerWrites,
            Command::SetDirective { .. }
            | Command::TryDirective { .. }
            | Command::RemoveMarks { .. }
            | Command::EndOrder { .. } => Self::DirectiveWrites,
            Command::LabelGameServer { .. } => Self::GameServerWrites,
            Command::CreatePlaceholder(_) | Command::DeletePlaceholder { .. } => {
                Self::PlaceholderWrites
            }
            Command::Evict(_) => Self::EvictionAttempts,
            Command::Surge(..) | Command::UndoSurge(_) => Self::SurgeWrites,
            Command::Resize(_) => Self::ResizeWrites,
            Command::RequestReplacement(_) | Command::WithdrawReplacement { .. } => {
                Self::ReplacementWrites
            }
        }
    }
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
