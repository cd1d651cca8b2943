//! What an agent measures and judges by.

use std::time::Duration;

use serde::Deserialize;
use smart_default::SmartDefault;

use super::values::{self, HostPath, Pattern};

#[derive(Clone, Debug, PartialEq, Deserialize, SmartDefault)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct CpuSettings {
    /// Stolen time over all CPU time. The per-CPU and demand limits scale with it.
    #[serde(with = "values::Share")]
    #[default(0.10)]
    pub steal_threshold: f64,
    /// Allows the wake-up probe, the timed loops, and the burst that verifies an idle node.
    #[default(true)]
    pub probe: bool,
    /// Makes `slow-host` a breach, where it is otherwise advice.
    pub mark_slow_hosts: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, SmartDefault)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct DiskSettings {
    /// How many times its usual cost a disk's work must take.
    #[serde(with = "values::Factor")]
    #[default(3.0)]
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

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct DiskOverride {
    /// Matches the device's name or its model.
    pub device: Pattern,
    pub role: RoleOverride,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum RoleOverride {
    System,
    LocalSsd,
    Volume,
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, SmartDefault)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct VerdictSettings {
    #[serde(with = "values::Wait")]
    #[default(Duration::from_mins(1))]
    pub breach_after: Duration,
    #[serde(with = "values::Wait")]
    #[default(Duration::from_mins(5))]
    pub hold: Duration,
    /// The cap on a doubled hold, and how long after release a host cause counts as a relapse.
    #[serde(with = "values::Wait")]
    #[default(Duration::from_hours(1))]
    pub max_hold: Duration,
}

impl VerdictSettings {
    /// How old the measurements behind a finding can be. That of a fault which comes and goes stands
    /// through a short lull, and each sample is judged with those of the last five seconds.
    pub(crate) fn finding_reach(self) -> Duration {
        (self.breach_after / 2).min(Duration::from_secs(30)) + Duration::from_secs(5)
    }
}
