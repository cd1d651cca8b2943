//! What bounds quarantines and moves.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::values::{self, KindAndGroup, NamespaceName, NodeShare, OrAuto};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, SmartDefault)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct QuarantineSettings {
    /// How much of a pool may be hard-tainted or unready. One node always may.
    #[default(NodeShare::Ratio(0.10))]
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

#[derive(Clone, Debug, PartialEq, Deserialize, SmartDefault)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct MoveSettings {
    /// How long the reason for a move must have lasted. With auto, the worse a host, the shorter.
    pub after: OrAuto<Duration>,
    /// Between the end of one move of a workload and the next. With auto, less in a drain that goes well.
    pub cool_down: OrAuto<Duration>,
    /// For a replacement to be bound, once the evicted pod has gone.
    #[serde(with = "values::Wait")]
    #[default(Duration::from_mins(2))]
    pub bind_timeout: Duration,
    /// For a bound replacement to become Ready.
    #[serde(with = "values::Wait")]
    #[default(Duration::from_mins(10))]
    pub ready_timeout: Duration,
    #[serde(deserialize_with = "values::section")]
    pub per_minute: RateLimits,
    /// Move pods with a disk-backed `emptyDir`, which loses what is in it.
    pub delete_empty_dir_data: bool,
    /// No pod of these is moved or resized.
    #[serde(deserialize_with = "values::section")]
    pub exclude_namespaces: Vec<NamespaceName>,
    /// With `false`, a pod is moved only within its pool.
    #[default(true)]
    pub across_pools: bool,
    /// Further owners that recreate their pods, as `Kind.group`.
    #[serde(deserialize_with = "values::section")]
    pub controllers: Vec<KindAndGroup>,
}

impl MoveSettings {
    /// For harm that just counts, and for any reason that is no bad host.
    pub(crate) fn longest_wait(&self) -> Duration {
        self.after.or(Duration::from_mins(5))
    }

    pub(crate) fn cool_down(&self) -> Duration {
        self.cool_down.or(Duration::from_mins(1))
    }
}

/// The most evictions in any minute. With auto, more in a drain that goes well.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RateLimits {
    pub node: OrAuto<usize>,
    pub pool: OrAuto<usize>,
    pub cluster: OrAuto<usize>,
}

impl RateLimits {
    pub(crate) fn node(self) -> usize {
        self.node.or(3)
    }

    pub(crate) fn pool(self) -> usize {
        self.pool.or(10)
    }

    pub(crate) fn cluster(self) -> usize {
        self.cluster.or(20)
    }

    /// A pool may only tighten the cluster's limit.
    pub(super) fn exceeds_in_the_cluster(self, top: Self) -> bool {
        self.cluster() > top.cluster()
            || self.cluster == OrAuto::Auto && top.cluster != OrAuto::Auto
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, SmartDefault)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct SpreadSettings {
    /// How many more pods of a spread workload one node may have than another.
    #[serde(with = "values::Count")]
    #[default(2)]
    pub max_skew: usize,
}

#[derive(Clone, Debug, PartialEq, Deserialize, SmartDefault)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct PlaceholderSettings {
    #[default("partywall-placeholder")]
    pub priority_class: String,
    /// For a placeholder to be bound and its room to be used.
    #[serde(with = "values::Wait")]
    #[default(Duration::from_mins(10))]
    pub timeout: Duration,
}

/// Each does more than the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, strum::Display, strum::EnumString)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Mode {
    /// Changes nothing of yours. It writes only its own records, in its own namespace.
    Observe,
    /// Marks nodes, and only publishes the moves that it would make.
    #[default]
    Taint,
    /// Also makes the moves.
    Rebalance,
}
