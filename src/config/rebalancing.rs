//! What bounds quarantines and moves.

use std::time::Duration;

use serde::Deserialize;

use super::values::{self, KindAndGroup, NamespaceName, NodeShare};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct QuarantineSettings {
    /// How much of a pool may be hard-tainted or unready. One node always may.
    pub budget: NodeShare,
}

impl QuarantineSettings {
    pub(crate) fn budget_of(self, nodes: usize) -> usize {
        match self.budget {
            NodeShare::Nodes(count) => count,
            // The nudge keeps 29% of 100 from rounding down to 28.
            NodeShare::Ratio(ratio) => ((nodes as f64 * ratio + 1e-9) as usize).max(1),
        }
    }
}

impl Default for QuarantineSettings {
    fn default() -> Self {
        Self { budget: NodeShare::Ratio(0.10) }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct MoveSettings {
    /// How long the reason for a move must have lasted.
    #[serde(with = "values::Wait")]
    pub after: Duration,
    /// Between the end of one move of a workload and the next, whatever their reasons.
    #[serde(with = "values::Wait")]
    pub cool_down: Duration,
    /// For a replacement to be bound, once the evicted pod has gone.
    #[serde(with = "values::Wait")]
    pub bind_timeout: Duration,
    /// For a bound replacement to become Ready.
    #[serde(with = "values::Wait")]
    pub ready_timeout: Duration,
    #[serde(deserialize_with = "values::section")]
    pub per_minute: RateLimits,
    /// Move pods with a disk-backed `emptyDir`, which loses what is in it.
    pub delete_empty_dir_data: bool,
    /// No pod of these is moved or resized.
    #[serde(deserialize_with = "values::section")]
    pub exclude_namespaces: Vec<NamespaceName>,
    /// With `false`, a pod is moved only within its pool.
    pub across_pools: bool,
    /// Further owners that recreate their pods, as `Kind.group`.
    #[serde(deserialize_with = "values::section")]
    pub controllers: Vec<KindAndGroup>,
}

impl Default for MoveSettings {
    fn default() -> Self {
        Self {
            after: Duration::from_mins(5),
            cool_down: Duration::from_mins(1),
            bind_timeout: Duration::from_mins(2),
            ready_timeout: Duration::from_mins(10),
            per_minute: RateLimits::default(),
            delete_empty_dir_data: false,
            exclude_namespaces: Vec::new(),
            across_pools: true,
            controllers: Vec::new(),
        }
    }
}

/// The most evictions in any minute.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RateLimits {
    #[serde(with = "values::Count")]
    pub node: usize,
    #[serde(with = "values::Count")]
    pub pool: usize,
    #[serde(with = "values::Count")]
    pub cluster: usize,
}

impl Default for RateLimits {
    fn default() -> Self {
        Self { node: 3, pool: 10, cluster: 20 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct SpreadSettings {
    /// How many more pods of a spread workload one node may have than another.
    #[serde(with = "values::Count")]
    pub max_skew: usize,
}

impl Default for SpreadSettings {
    fn default() -> Self {
        Self { max_skew: 2 }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct PlaceholderSettings {
    pub priority_class: String,
    /// For a placeholder to be bound and its room to be used.
    #[serde(with = "values::Wait")]
    pub timeout: Duration,
}

impl Default for PlaceholderSettings {
    fn default() -> Self {
        Self {
            priority_class: "partywall-placeholder".to_owned(),
            timeout: Duration::from_mins(10),
        }
    }
}
