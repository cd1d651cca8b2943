//! The one table of what each cause is. `docs/architecture.md` says how to add one.

use serde::{Deserialize, Serialize};
use strum::{AsRefStr, Display, EnumIter, EnumString, IntoEnumIterator};

use super::{Advice, Gauge, Signal, word::Word};

/// What is wrong. Declared worst first, so the least of several causes is the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, AsRefStr, Display, EnumIter, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Cause {
    FailingSsd,
    CpuSteal,
    SlowDisk,
    NoisyPod,
    CpuCredits,
    SlowVolume,
    DiskSaturated,
    StarvedPod,
    SelfThrottled,
    SsdFull,
    WornSsd,
    #[serde(untagged)]
    #[strum(default, transparent)]
    Later(Word),
}

pub(crate) struct CauseInfo {
    pub scope: CauseScope,
    /// It goes unseen on a node that offers none of these.
    pub signals: &'static [Signal],
    /// Those that bear it out. An incident keeps them, and its ticket plots them.
    pub gauges: &'static [Gauge],
    /// Who lost what, with `{lost}` and perhaps `{subject}`. `None` where that cannot be measured.
    pub harm: Option<&'static str>,
}

pub(crate) enum CauseScope {
    /// The machine is at fault, so any pod would do better on another.
    Host(HostFault),
    /// It breaches the node, but would follow its pod. `reason` is that of the Node's condition.
    Pod { reason: &'static str },
    /// It never breaches a node.
    Advice { hurts_new_pods: bool },
}

pub(crate) struct HostFault {
    /// That of the Node's condition.
    pub reason: &'static str,
    /// The fault, for the provider.
    pub ticket: &'static str,
    /// Where the evidence comes from, also for the provider.
    pub method: &'static str,
    /// For a fault that does not pass, such as broken hardware: what to do instead of waiting.
    pub if_fatal: Option<Advice>,
    /// For a fault that rests on a baseline: when to reset that instead.
    pub if_intended: Option<&'static str>,
}

const CPU_TIME: Option<&str> = Some("The node lost {lost} of its CPU time");
const DISK_TIME: Option<&str> = Some("Work on {subject} lost {lost} of its time");
const ONLY_ADVICE: CauseScope = CauseScope::Advice { hurts_new_pods: false };

impl Cause {
    pub(crate) fn info(self) -> CauseInfo {
        let advice = |signals| CauseInfo { scope: ONLY_ADVICE, signals, gauges: &[], harm: None };
        match self {
            Self::FailingSsd => CauseInfo {
                scope: CauseScope::Host(HostFault {
                    reason: "FailingSSD",
                    ticket: "A local SSD is failing.",
                    method: "The drive's own SMART log and temperature.",
                    if_fatal: Some(Advice::ReplaceFailingSsd),
                    if_intended: None,
                }),
                signals: &[Signal::SsdTemperature, Signal::SsdSmart],
                gauges: &[Gauge::Await, Gauge::IoPressure],
                harm: None,
            },
            Self::CpuSteal => CauseInfo {
                scope: CauseScope::Host(HostFault {
                    reason: "CPUSteal",
                    ticket: "CPU steal: the hypervisor withheld CPU time from this machine.",
                    method: "Steal in /proc/stat, or the lateness of timers where that is hidden.",
                    if_fatal: None,
                    if_intended: None,
                }),
                signals: &[Signal::Steal, Signal::Probe],
                gauges: &[Gauge::Steal, Gauge::WakeLateness],
                harm: CPU_TIME,
            },
            Self::SlowDisk => CauseInfo {
                scope: CauseScope::Host(HostFault {
                    reason: "SlowDisk",
                    ticket: "A disk took far longer than it usually does for the same work.",
                    method: "The guest kernel's counters in /proc/diskstats.",
                    if_fatal: None,
                    if_intended: Some("If the disk was slowed on purpose"),
                }),
                signals: &[Signal::Disks],
                gauges: &[Gauge::Await, Gauge::IoPressure],
                harm: DISK_TIME,
            },
            Self::NoisyPod => CauseInfo {
                scope: CauseScope::Pod { reason: "NoisyPod" },
                signals: &[Signal::PodPressure, Signal::PodThreads],
                gauges: &[Gauge::CpuPressure, Gauge::IoPressure, Gauge::MemoryPressure],
                harm: Some("The worst stalled victim lost {lost} of its time"),
            },
            Self::CpuCredits => CauseInfo {
                scope: CauseScope::Advice { hurts_new_pods: true },
                harm: CPU_TIME,
                ..advice(&[Signal::Steal, Signal::Probe])
            },
            Self::SlowVolume => CauseInfo { harm: DISK_TIME, ..advice(&[Signal::Disks]) },
            Self::DiskSaturated => advice(&[Signal::Disks]),
            Self::StarvedPod => advice(&[Signal::PodPressure, Signal::PodThreads]),
            Self::SelfThrottled => advice(&[Signal::PodUsage]),
            Self::SsdFull => advice(&[Signal::SsdSpace]),
            Self::WornSsd => advice(&[Signal::SsdTemperature, Signal::SsdSmart]),
            Self::Later(_) => CauseInfo {
                scope: CauseScope::Advice { hurts_new_pods: true },
                harm: Some("Work lost {lost} of its time"),
                ..advice(&[])
            },
        }
    }

    pub(crate) fn known() -> impl Iterator<Item = Self> {
        Self::iter().filter(|cause| cause.is_known())
    }

    pub(crate) fn is_known(self) -> bool {
        !matches!(self, Self::Later(_))
    }

    pub(crate) fn host_fault(self) -> Option<HostFault> {
        match self.info().scope {
            CauseScope::Host(fault) => Some(fault),
            CauseScope::Pod { .. } | CauseScope::Advice { .. } => None,
        }
    }

    pub(crate) fn is_host(self) -> bool {
        self.host_fault().is_some()
    }

    /// That of the Node's condition, for a cause that breaches the node if it lasts.
    pub(crate) fn reason(self) -> Option<&'static str> {
        match self.info().scope {
            CauseScope::Host(HostFault { reason, .. }) | CauseScope::Pod { reason } => Some(reason),
            CauseScope::Advice { .. } => None,
        }
    }

    pub(crate) fn breaches(self) -> bool {
        self.reason().is_some()
    }

    /// A node with this signal would show harm of some breaching cause. Other signals cannot vouch for it.
    pub(crate) fn some_shows_in(signal: Signal) -> bool {
        let measured = Self::known().filter(|cause| cause.breaches()).map(Self::info);
        measured.filter(|info| info.harm.is_some()).any(|info| info.signals.contains(&signal))
    }

    /// Under this release, or under the one that named it.
    pub(crate) fn may_breach(self) -> bool {
        self.breaches() || !self.is_known()
    }

    /// A pod that is moved to a node with this finding would suffer there.
    pub(crate) fn rules_out_moves_in(self) -> bool {
        !matches!(self.info().scope, CauseScope::Advice { hurts_new_pods: false })
    }
}
