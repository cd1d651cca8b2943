//! Settings, validated as they are read. `docs/configuration.md` describes each key.

mod load;
mod policy;
mod pools;
mod quantity;
#[cfg(test)]
mod schema;
mod values;

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

pub(crate) use policy::{Policy, PoolPolicy};
pub(crate) use pools::{PoolKind, PoolSettings, Shape};
pub(crate) use quantity::parse_quantity;
pub(crate) use values::{HostPath, NodeShare, Pattern, parse_duration};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Config {
    pub mode: Mode,
    #[serde(with = "values::SampleInterval")]
    pub sample_interval: Duration,
    #[serde(deserialize_with = "values::section")]
    pub cpu: CpuSettings,
    #[serde(deserialize_with = "values::section")]
    pub disks: DiskSettings,
    #[serde(deserialize_with = "values::section")]
    pub verdict: VerdictSettings,
    #[serde(deserialize_with = "values::section")]
    pub quarantine: QuarantineSettings,
    #[serde(deserialize_with = "values::section")]
    pub moves: MoveSettings,
    #[serde(deserialize_with = "values::section")]
    pub spread: SpreadSettings,
    #[serde(deserialize_with = "values::section")]
    pub placeholders: PlaceholderSettings,
    /// By name. A pool need not be declared.
    #[serde(deserialize_with = "values::sections")]
    pub pools: BTreeMap<String, PoolSettings>,
    /// How long a node must be without an agent before the aggregator removes its marks.
    #[serde(with = "values::Wait")]
    pub dead_agent_after: Duration,
    /// The Node label that names its pool. It is tried before the providers' labels.
    pub pool_label: Option<String>,
}

impl Config {
    pub(crate) fn makes_room(&self) -> bool {
        self.mode == Mode::Rebalance && self.pools.values().any(|pool| pool.make_room)
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            mode: Mode::default(),
            sample_interval: Duration::from_secs(1),
            cpu: CpuSettings::default(),
            disks: DiskSettings::default(),
            verdict: VerdictSettings::default(),
            quarantine: QuarantineSettings::default(),
            moves: MoveSettings::default(),
            spread: SpreadSettings::default(),
            placeholders: PlaceholderSettings::default(),
            pools: BTreeMap::new(),
            dead_agent_after: Duration::from_mins(10),
            pool_label: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[derive(Serialize, Deserialize, strum::Display, strum::EnumString)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Mode {
    /// Changes nothing in the cluster.
    Observe,
    /// Marks nodes, and only publishes the moves that it would make.
    #[default]
    Taint,
    /// Also makes the moves.
    Rebalance,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct CpuSettings {
    /// Stolen time over all CPU time. The per-CPU and demand limits scale with it.
    #[serde(with = "values::Share")]
    pub steal_threshold: f64,
    /// Allows the wake-up probe, and the burst that verifies an idle node.
    pub probe: bool,
}

impl Default for CpuSettings {
    fn default() -> Self {
        Self { steal_threshold: 0.10, probe: true }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct DiskSettings {
    /// How many times its usual cost a disk's work must take.
    #[serde(with = "values::Factor")]
    pub slow_factor: f64,
    /// The first that matches a device decides.
    #[serde(deserialize_with = "values::section")]
    pub overrides: Vec<DiskOverride>,
    /// Where to watch free space.
    #[serde(deserialize_with = "values::section")]
    pub mounts: Vec<HostPath>,
    /// Read the SMART log and the AWS statistics page, which takes `CAP_SYS_ADMIN`.
    pub nvme_logs: bool,
}

impl Default for DiskSettings {
    fn default() -> Self {
        Self { slow_factor: 3.0, overrides: Vec::new(), mounts: Vec::new(), nvme_logs: false }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct DiskOverride {
    /// Matches the device's name or its model.
    pub device: Pattern,
    pub role: RoleOverride,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RoleOverride {
    System,
    LocalSsd,
    Volume,
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct VerdictSettings {
    #[serde(with = "values::Wait")]
    pub breach_after: Duration,
    #[serde(with = "values::Wait")]
    pub hold: Duration,
    /// The cap on a doubled hold, and how long after release a host cause counts as a relapse.
    #[serde(with = "values::Wait")]
    pub max_hold: Duration,
}

impl VerdictSettings {
    /// How old the measurements behind a finding can be. That of a fault which comes and goes stands
    /// through a short lull, and each sample is judged with those of the last five seconds.
    pub(crate) fn finding_reach(self) -> Duration {
        (self.breach_after / 2).min(Duration::from_secs(30)) + Duration::from_secs(5)
    }
}

impl Default for VerdictSettings {
    fn default() -> Self {
        Self {
            breach_after: Duration::from_mins(1),
            hold: Duration::from_mins(5),
            max_hold: Duration::from_hours(1),
        }
    }
}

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

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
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

#[cfg(test)]
mod tests;
