//! What an operator declares of a pool.

use std::{collections::BTreeMap, fmt, ops::RangeInclusive, str::FromStr};

use serde::{Deserialize, Deserializer};

use super::{
    CpuSettings, DiskSettings, Mode, MoveSettings, QuarantineSettings, RemedySettings,
    VerdictSettings, parse_quantity, values::Scalar,
};
use crate::config::values;

/// The top-level keys that a pool may have too.
pub(super) const KEYS_OF_A_POLICY: [&str; 7] =
    ["mode", "cpu", "disks", "verdict", "quarantine", "moves", "remedies"];
const GIBIBYTE: u64 = 1 << 30;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct PoolSettings {
    pub kind: PoolKind,
    /// Of its nodes, for while it has none.
    pub shape: Option<Shape>,
    #[serde(deserialize_with = "values::section")]
    pub labels: BTreeMap<String, String>,
    #[serde(deserialize_with = "values::section")]
    pub taints: Vec<DeclaredTaint>,
    #[serde(with = "MostNodes")]
    pub max_nodes: Option<u16>,
    /// Ask an autoscaler for room, with placeholder pods.
    pub make_room: bool,
    /// The top-level mode is the ceiling.
    pub mode: Option<Mode>,
    // `load.rs` fills in from the top level whatever these sections leave out.
    pub cpu: Option<CpuSettings>,
    pub disks: Option<DiskSettings>,
    pub verdict: Option<VerdictSettings>,
    pub quarantine: Option<QuarantineSettings>,
    pub moves: Option<MoveSettings>,
    pub remedies: Option<RemedySettings>,
    /// What it says itself in those and in `mode`, by keys such as `moves.after`.
    #[serde(skip)]
    pub own_keys: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, strum::IntoStaticStr)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum PoolKind {
    #[default]
    Shared,
    Dedicated,
    SoleTenant,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct DeclaredTaint {
    pub key: String,
    #[serde(default)]
    pub value: String,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

/// A machine type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Shape {
    #[serde(rename = "cpu", with = "Cpus")]
    pub millicores: u64,
    #[serde(with = "Memory")]
    pub memory: u64,
    #[serde(default)]
    pub local_ssds: u8,
}

pub(super) struct MostNodes;

impl MostNodes {
    fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u16>, D::Error> {
        from.deserialize_any(Scalar(|text: &str| {
            text.parse().map(Some).map_err(|_| format!("{text:?} is not a number of nodes"))
        }))
    }
}

pub(super) struct Cpus;

impl Cpus {
    pub(super) const MILLICORES: RangeInclusive<u64> = 250..=4_096_000;

    fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
        from.deserialize_any(Scalar(Self::parse))
    }

    fn parse(text: &str) -> Result<u64, String> {
        let amount = parse_quantity(text, 3).filter(|amount| Self::MILLICORES.contains(amount));
        amount.ok_or_else(|| format!("{text:?} is not a number of CPUs between 0.25 and 4096"))
    }
}

pub(super) struct Memory;

impl Memory {
    /// The lower limit catches a forgotten unit.
    pub(super) const BYTES: RangeInclusive<u64> = GIBIBYTE / 2..=65_536 * GIBIBYTE;

    fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
        from.deserialize_any(Scalar(Self::parse))
    }

    fn parse(text: &str) -> Result<u64, String> {
        let amount = parse_quantity(text.trim_end_matches('B'), 0);
        amount.filter(|amount| Self::BYTES.contains(amount)).ok_or_else(|| {
            format!(
                "{text:?} is not an amount of memory between 512Mi and 64Ti; write it like 32Gi"
            )
        })
    }
}

/// Reads `cpu=8,memory=32Gi,ssds=2`.
impl FromStr for Shape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut cpu, mut memory, mut local_ssds) = (None, None, 0);
        for part in text.split(',') {
            match part.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
                Some(("cpu", value)) => cpu = Some(Cpus::parse(value)?),
                Some(("memory", value)) => memory = Some(Memory::parse(value)?),
                Some(("ssds" | "ssd" | "localSsds", value)) => {
                    local_ssds =
                        value.parse().map_err(|_| format!("{value:?} is not a number of SSDs"))?;
                }
                _ => return Err(format!("{part:?} is none of cpu=, memory= and ssds=")),
            }
        }
        let (millicores, memory) = cpu.zip(memory).ok_or("a shape needs both cpu= and memory=")?;
        Ok(Self { millicores, memory, local_ssds })
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus = self.millicores as f64 / 1e3;
        let gibibytes = (self.memory as f64 / GIBIBYTE as f64 * 100.0).round() / 100.0;
        write!(f, "cpu={cpus},memory={gibibytes}Gi,ssds={}", self.local_ssds)
    }
}
