//! The result, which is also the contract of `backtest --output json`. Times are Unix seconds.

use std::collections::{BTreeMap, BTreeSet};

use derive_more::{Add, Sum};
use serde::Serialize;

use crate::model::{Cause, Series, marks::Hardness};

#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    pub from: i64,
    pub until: i64,
    pub step_seconds: i64,
    pub pools: Vec<PoolOutcome>,
    /// Worst first.
    pub nodes: Vec<NodeOutcome>,
    pub cannot_judge: Vec<Limit>,
    /// False if the server says that data may be missing.
    pub complete: bool,
    /// Those of the server.
    pub warnings: BTreeSet<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Limit {
    pub causes: Vec<Cause>,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Add, Sum)]
pub(crate) struct Tally {
    pub observed_seconds: i64,
    pub episode_count: usize,
    pub breached_seconds: i64,
    /// Episodes, by the strongest taint that they led to.
    pub soft_taints: usize,
    pub hard_taints: usize,
    pub tainted_seconds: i64,
    pub steal_alerts: usize,
    pub disk_alerts: usize,
}

impl Tally {
    pub(crate) fn alerts(&self) -> usize {
        self.steal_alerts + self.disk_alerts
    }
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct PoolOutcome {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    /// All that were ever in it.
    pub nodes: usize,
    #[serde(flatten)]
    pub tally: Tally,
    /// When the largest share of the budget was in use.
    pub peak_budget_used: usize,
    pub budget: usize,
    pub wide_events: usize,
}

#[derive(Debug, Default, Serialize)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(crate) struct NodeOutcome {
    pub name: String,
    pub instance: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    pub pool: String,
    #[serde(flatten)]
    pub tally: Tally,
    pub episodes: Vec<EpisodeOutcome>,
    /// Of findings that only carry advice.
    pub advice_seconds: BTreeMap<Cause, i64>,
    pub gaps: usize,
    pub reboots: usize,
    pub sees_steal: bool,
    pub sees_disks: bool,
    #[serde(skip)]
    pub has_a_known_pool: bool,
    #[serde(skip)]
    pub readings: i64,
    #[serde(skip)]
    pub zone: Option<String>,
    #[serde(skip)]
    pub instance_type: Option<String>,
    #[serde(skip)]
    pub soft_taint_is_hard: bool,
    #[serde(skip)]
    pub plots: Option<super::plots::Plots>,
}

impl NodeOutcome {
    pub(crate) fn series(&self) -> Vec<Series> {
        self.plots.iter().flat_map(super::plots::Plots::series).collect()
    }

    /// The mean seconds between its readings.
    pub(crate) fn spacing(&self) -> i64 {
        self.tally.observed_seconds / self.readings.max(1)
    }

    pub(crate) fn is_eventful(&self) -> bool {
        !self.episodes.is_empty() || self.tally.alerts() > 0 || !self.advice_seconds.is_empty()
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct EpisodeOutcome {
    pub cause: Cause,
    pub subject: String,
    /// When the node would have been marked.
    pub start: i64,
    /// When the cause was last seen.
    pub end: i64,
    /// `None` if the data ends first.
    pub released: Option<i64>,
    pub relapses: u32,
    pub taint: Option<Hardness>,
    /// Why it got no hard taint, as a code of the plan.
    pub refused: Option<String>,
    pub evidence: String,
}
