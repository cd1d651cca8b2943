//! The one table of the figures that are plotted, compared between nodes, and exported as metrics.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

use super::{
    text::{bit_rate, millis, nanos, percent},
    word::Word,
};

/// Declared in the order in which they are shown: first those that can breach a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, Display, EnumIter, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Gauge {
    Steal,
    #[serde(rename = "wake lateness")]
    #[strum(serialize = "wake lateness")]
    WakeLateness,
    Paused,
    Await,
    #[serde(rename = "packet loss")]
    #[strum(serialize = "packet loss")]
    PacketLoss,
    Busy,
    #[serde(rename = "cpu pressure")]
    #[strum(serialize = "cpu pressure")]
    CpuPressure,
    #[serde(rename = "io pressure")]
    #[strum(serialize = "io pressure")]
    IoPressure,
    #[serde(rename = "memory pressure")]
    #[strum(serialize = "memory pressure")]
    MemoryPressure,
    Sent,
    Received,
    Packets,
    #[serde(rename = "clock loop")]
    #[strum(serialize = "clock loop")]
    ClockLoop,
    #[serde(rename = "core loop")]
    #[strum(serialize = "core loop")]
    CoreLoop,
    #[serde(rename = "memory loop")]
    #[strum(serialize = "memory loop")]
    MemoryLoop,
    #[serde(untagged)]
    #[strum(default, transparent)]
    Later(Word),
}

#[derive(Default)]
pub(crate) struct GaugeInfo {
    pub unit: Unit,
    /// The label for its subject, if it has one.
    pub label: Option<&'static str>,
    /// Each with its name and its help. `None` where a more detailed metric has the figure.
    pub metric: Option<[&'static str; 2]>,
    pub baseline_metric: Option<[&'static str; 2]>,
    pub peers: Peers,
}

/// What the nodes have in common among which a gauge compares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, EnumIter)]
pub(crate) enum Peers {
    #[default]
    MachineType,
    /// One machine type can come with several CPU models.
    TypeAndCpuModel,
    /// They run like work, on whatever machines.
    Pool,
}

impl Gauge {
    pub(crate) fn info(self) -> GaugeInfo {
        let exported = |unit, name, help| GaugeInfo {
            unit,
            metric: Some([name, help]),
            ..GaugeInfo::default()
        };
        let of_a_loop = |name, help| GaugeInfo {
            peers: Peers::TypeAndCpuModel,
            ..exported(Unit::Seconds, name, help)
        };
        match self {
            Self::Steal => {
                exported(Unit::Ratio, "cpu_steal_ratio", "Stolen time over all CPU time.")
            }
            Self::WakeLateness => GaugeInfo {
                unit: Unit::Seconds,
                metric: Some([
                    "wake_lateness_seconds",
                    "How late timers fire, where that stands in for steal.",
                ]),
                baseline_metric: Some([
                    "baseline_wake_lateness_seconds",
                    "How late timers usually fire.",
                ]),
                ..GaugeInfo::default()
            },
            Self::Await => GaugeInfo {
                unit: Unit::Seconds,
                label: Some("device"),
                metric: None,
                baseline_metric: Some([
                    "disk_baseline_await_seconds",
                    "What the present work should take.",
                ]),
                ..GaugeInfo::default()
            },
            Self::PacketLoss => GaugeInfo {
                metric: Some([
                    "network_loss_ratio",
                    "The share of its TCP segments that the median pod sends again.",
                ]),
                peers: Peers::Pool,
                ..GaugeInfo::default()
            },
            Self::Sent => exported(
                Unit::BytesPerSecond,
                "network_sent_bytes_per_second",
                "What leaves the node.",
            ),
            Self::Received => exported(
                Unit::BytesPerSecond,
                "network_received_bytes_per_second",
                "What reaches the node.",
            ),
            Self::Packets => exported(
                Unit::PerSecond,
                "network_packets_per_second",
                "Packets that leave or reach the node.",
            ),
            Self::ClockLoop => {
                of_a_loop("clock_loop_seconds", "One step of the loop that shows the clock rate.")
            }
            Self::CoreLoop => {
                of_a_loop("core_loop_seconds", "One step of the loop that shows a shared core.")
            }
            Self::MemoryLoop => {
                of_a_loop("memory_loop_seconds", "One load from memory that misses every cache.")
            }
            Self::Busy => exported(Unit::Ratio, "cpu_busy_ratio", "Busy time over all CPU time."),
            Self::Paused
            | Self::CpuPressure
            | Self::IoPressure
            | Self::MemoryPressure
            | Self::Later(_) => GaugeInfo::default(),
        }
    }

    pub(crate) fn known() -> impl Iterator<Item = Self> {
        Self::iter().filter(|gauge| gauge.is_known())
    }

    pub(crate) fn is_known(self) -> bool {
        !matches!(self, Self::Later(_))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Unit {
    #[default]
    Ratio,
    Seconds,
    BytesPerSecond,
    PerSecond,
    #[serde(untagged)]
    #[strum(default, transparent)]
    Other(Word),
}

impl Unit {
    pub(crate) fn show(self, value: f64) -> String {
        match self {
            Self::Ratio => percent(value),
            Self::Seconds if value > 0.0 && value < 5e-6 => nanos(value),
            Self::Seconds => millis(value),
            Self::BytesPerSecond => bit_rate(value),
            Self::PerSecond => format!("{value:.0}/s"),
            Self::Other(unit) => format!("{value:.1} {unit}"),
        }
    }
}

/// The latest value of one gauge. `None` is unknown, never zero.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reading {
    pub gauge: Gauge,
    /// Such as a device name.
    pub subject: Option<Arc<str>>,
    pub unit: Unit,
    pub value: Option<f64>,
    /// What is usual for this node.
    pub baseline: Option<f64>,
    /// A value above this is suspect.
    pub limit: Option<f64>,
}

impl Reading {
    pub(crate) fn of(gauge: Gauge, value: impl Into<Option<f64>>) -> Self {
        let unit = gauge.info().unit;
        Self { gauge, subject: None, unit, value: value.into(), baseline: None, limit: None }
    }

    /// How much of the way from what is usual to its limit it has gone.
    pub(crate) fn heat(&self) -> Option<f64> {
        let usual = self.baseline.unwrap_or(0.0);
        Some((self.value? - usual) / (self.limit? - usual))
    }
}

/// One gauge on a node's peers, itself among them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PeerMedian {
    pub gauge: Gauge,
    pub median: f64,
    pub nodes: u32,
}
