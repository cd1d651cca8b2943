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
    HostPauses,
    SlowDisk,
    LossyNetwork,
    SlowHost,
    NoisyPod,
    CpuCredits,
    SlowVolume,
    DiskSaturated,
    NetworkSaturated,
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

#[derive(Default)]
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
    /// For a fault that does not mark a node just by lasting: when it does.
    pub marks_only: Option<&'static str>,
    /// Work does well enough there, so a move only prefers other nodes.
    pub is_mild: bool,
}

const CPU_TIME: Option<&str> = Some("The node lost {lost} of its CPU time");
const DISK_TIME: Option<&str> = Some("Work on {subject} lost {lost} of its time");
const ONLY_ADVICE: CauseScope = CauseScope::Advice { hurts_new_pods: false };

impl Cause {
    #[expect(clippy::too_many_lines, reason = "it is one table")]
    pub(crate) fn info(self) -> CauseInfo {
        let advice = |signals| CauseInfo { scope: ONLY_ADVICE, signals, gauges: &[], harm: None };
        match self {
            Self::FailingSsd => CauseInfo {
                scope: CauseScope::Host(HostFault {
                    reason: "FailingSSD",
                    ticket: "A local SSD is failing.",
                    method: "The drive's own SMART log and temperature.",
                    if_fatal: Some(Advice::ReplaceFailingSsd),
                    ..HostFault::default()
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
                    ..HostFault::default()
                }),
                signals: &[Signal::Steal, Signal::Probe],
                gauges: &[Gauge::Steal, Gauge::WakeLateness],
                harm: CPU_TIME,
            },
            Self::HostPauses => CauseInfo {
                scope: CauseScope::Host(HostFault {
                    reason: "HostPauses",
                    ticket: "The whole machine was stopped again and again, for over half a second each time.",
                    method: "A late timer, while the guest's kernel made next to no context switches.",
                    marks_only: Some("if the pauses recur"),
                    ..HostFault::default()
                }),
                signals: &[Signal::Pauses],
                gauges: &[Gauge::Paused],
                harm: Some("The node stood still for {lost} of its time"),
            },
            Self::SlowDisk => CauseInfo {
                scope: CauseScope::Host(HostFault {
                    reason: "SlowDisk",
                    ticket: "A disk took far longer than it usually does for the same work.",
                    method: "The guest kernel's counters in /proc/diskstats.",
                    if_intended: Some("If the disk was slowed on purpose"),
                    ..HostFault::default()
                }),
                signals: &[Signal::Disks],
                gauges: &[Gauge::Await, Gauge::IoPressure],
                harm: DISK_TIME,
            },
            Self::LossyNetwork => CauseInfo {
                scope: CauseScope::Host(HostFault {
                    reason: "LossyNetwork",
                    ticket: "The network lost this machine's packets under light load.",
                    method: "The TCP retransmissions of each network namespace, in /proc/net/snmp.",
                    marks_only: Some(
                        "if it lasts under light load, and five or more nodes of its pool show that they lose far less",
                    ),
                    ..HostFault::default()
                }),
                signals: &[Signal::Network],
                gauges: &[Gauge::PacketLoss, Gauge::Sent, Gauge::Received],
                harm: None,
            },
            Self::SlowHost => CauseInfo {
                scope: CauseScope::Host(HostFault {
                    reason: "SlowHost",
                    ticket: "The same instructions took longer on this machine than they should.",
                    method: "Three short loops, timed while the machine was nearly idle.",
                    if_intended: Some("If it is meant to be slower than it was"),
                    marks_only: Some("if it lasts, in a pool with cpu.markSlowHosts"),
                    is_mild: true,
                    ..HostFault::default()
                }),
                signals: &[Signal::Speed],
                gauges: &[Gauge::ClockLoop, Gauge::CoreLoop, Gauge::MemoryLoop],
                harm: None,
            },
            Self::NoisyPod => CauseInfo {
                scope: CauseScope::Pod { reason: "NoisyPod" },
                signals: &[Signal::PodPressure, Signal::PodThreads],
                gauges: &[
                    Gauge::CpuPressure,
                    Gauge::IoPressure,
                    Gauge::MemoryPressure,
                    Gauge::PacketLoss,
                ],
                harm: Some("The worst stalled victim lost {lost} of its time"),
            },
            Self::CpuCredits => CauseInfo {
                scope: CauseScope::Advice { hurts_new_pods: true },
                harm: CPU_TIME,
                ..advice(&[Signal::Steal, Signal::Probe])
            },
            Self::SlowVolume => CauseInfo { harm: DISK_TIME, ..advice(&[Signal::Disks]) },
            Self::DiskSaturated => advice(&[Signal::Disks]),
            Self::NetworkSaturated => advice(&[Signal::Network]),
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

    /// Its losses are those of whatever runs on the node, and not of certain pods.
    pub(crate) fn hurts_any_pod(self) -> bool {
        match self.info().scope {
            CauseScope::Host(_) => true,
            CauseScope::Pod { .. } => false,
            CauseScope::Advice { hurts_new_pods } => hurts_new_pods,
        }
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
        // That a machine never stands still says too little of it.
        let telling = Self::known().filter(|cause| cause.breaches() && *cause != Self::HostPauses);
        let measured = telling.map(Self::info);
        measured.filter(|info| info.harm.is_some()).any(|info| info.signals.contains(&signal))
    }

    /// Under this release, or under the one that named it.
    pub(crate) fn may_breach(self) -> bool {
        self.breaches() || !self.is_known()
    }

    /// A pod that is moved to a node with this finding would suffer there.
    pub(crate) fn rules_out_moves_in(self) -> bool {
        let is_harmless = matches!(self.info().scope, CauseScope::Advice { hurts_new_pods: false });
        !is_harmless && !self.is_mild()
    }

    pub(crate) fn is_mild(self) -> bool {
        self.host_fault().is_some_and(|fault| fault.is_mild)
    }
}
