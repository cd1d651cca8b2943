//! The stable words that say why something is done, refused or waited for.
//! `docs/reference/codes.md` lists them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::model::Cause;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, Display, EnumString)]
#[serde(from = "String", into = "String")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Code {
    // Why a node is quarantined, or a pod is moved.
    FailingSsd,
    CpuSteal,
    SlowDisk,
    NoisyPod,
    StarvedPod,
    Spread,
    BringHome,
    Migrate,
    MakeRoom,
    ByHand,

    // Why a node is not quarantined, or is released.
    Budget,
    Yielded,
    LastNode,
    WideEvent,
    PoolUnknown,
    Silent,
    NotReady,
    Paused,
    Frozen,
    OrderEnded,
    Probation,
    NotTheHost,
    UnknownCause,
    UnknownDirective,
    NodeUnwritable,
    Recovered,
    Unverified,
    DeadAgent,
    Moving,
    Moved,

    // Why a pod stays.
    NoRoom,
    NoController,
    UnknownController,
    DaemonSet,
    StaticPod,
    Job,
    Pinned,
    Excluded,
    Fenced,
    LocalVolume,
    EmptyDir,
    SharedVolume,
    NeededNearby,
    ToleratesTaint,
    Unevaluated,
    SingleReplica,
    LastReadyPod,
    BlockingBudget,
    SeveralBudgets,
    GameServerInUse,
    GameServerNotReady,
    GameServerUnknown,
    NoFleet,
    NoRoomForUse,
    WithinRequest,
    UseUnknown,
    MovedBefore,
    CannotAim,
    Finishing,
    ResizeFirst,

    // Why a pod is not resized, or a node is not replaced.
    CannotResize,
    NoRoomToResize,
    GreatestUser,
    ControlPlane,

    // What a step waits for.
    Settling,
    NoEvidence,
    Tainting,
    Evicting,
    Leaving,
    Binding,
    Starting,
    EarlierMove,
    WorkloadMoving,
    WorkloadPending,
    WorkloadUnready,
    CouldLandBadly,
    CouldNotStart,
    CouldLeavePool,
    ReadyBuffer,
    Placeholder,
    Ledger,
    CoolDown,
    RateLimit,
    DisruptionBudget,
    Throttled,
    Forbidden,
    Outdated,
    NoTaint,
    Unconfirmed,
    Surging,
    Undoing,
    Resizing,
    EarlierResize,
    Measuring,
    Occupied,
    EarlierReplacement,
    NoNodeClaim,
    Requesting,
    Replacing,
    NoReplacer,
    NotReplaced,
    AwaitingSuccessor,

    // How an operation ended, or why a stop did.
    CameBack,
    LandedBadly,
    ReplacementPending,
    ReplacementUnready,
    NoReplacement,
    FaultFollowsPod,
    MovedTooOften,
    Reverted,
    Unmeasured,
    Quota,
    PoolHalted,
    ScaledDown,
    RollingOut,
    NoCapacity,
    NoPlaceholder,
    RoomUnused,
    NotUndone,
    NotApplied,
    NoHelp,
    PodChanged,
    NoDrift,
    Withdrawn,
    NoSuccessor,
    BadSuccessor,

    // What keeps the aggregator itself from working.
    ApiUnreachable,
    LedgerUnreadable,
    LedgerUnwritable,
    LedgerAhead,
    FreezeUnread,
    UnknownOperation,
    GameServerUnwritable,
    ReceiverFailing,

    // Without Kubernetes.
    SharedName,
    CertificateExpired,
    AgentStopped,
    CannotPlace,
    NotPlaced,
    Draining,
    StateUnwritable,
    NomadUnreachable,
    NomadFailed,
    NotInNomad,

    // Advice.
    GrowPool,
    ReplaceNode,
    RaiseRequest,
    LimitOffender,
    SlowerThanPeers,
    StealOnSoleTenant,
    AddTopologySpread,
    LabelWithoutTaint,
    TaintWithoutLabel,
    Intruder,
    NotDrawn,
    LowPriority,

    /// Of another release. It is kept as it was read.
    #[strum(default)]
    Other(String),
}

impl Code {
    /// Mode observe suffers from it too.
    pub(crate) fn matters_in_every_mode(&self) -> bool {
        matches!(
            self,
            Self::ApiUnreachable
                | Self::ReceiverFailing
                | Self::SharedName
                | Self::CertificateExpired
        )
    }

    /// No change to a pod would end such a wait, so a round every second would be wasted on it.
    pub(crate) fn takes_long(&self) -> bool {
        matches!(
            self,
            Self::Settling
                | Self::Draining
                | Self::Frozen
                | Self::NoReplacer
                | Self::NotReplaced
                | Self::EarlierReplacement
                | Self::Occupied
        )
    }

    /// What a step with this wait is waiting for, to follow "Waits for".
    pub(crate) fn awaited(&self) -> &'static str {
        match self {
            Self::Settling => "the problem to last",
            Self::NoEvidence => "its agent to find that it is still bad",
            Self::Tainting | Self::NoTaint => "the agent to set a taint",
            Self::Evicting | Self::Unconfirmed => "the eviction to be confirmed",
            Self::Leaving => "the pod to terminate",
            Self::Binding => "its replacement to be scheduled",
            Self::Starting | Self::Surging => "its replacement to be Ready",
            Self::EarlierMove | Self::EarlierResize | Self::EarlierReplacement => "its turn",
            Self::WorkloadMoving => "another pod of its workload to be moved",
            Self::WorkloadPending | Self::WorkloadUnready => "its workload's pods to be Ready",
            Self::CouldLandBadly => "a breached node to be closed to its replacement",
            Self::CouldNotStart => "its replacement to be kept off nodes where it cannot start",
            Self::CouldLeavePool => "a way to keep its replacement in the pool",
            Self::ReadyBuffer => "its fleet to have another Ready server",
            Self::Draining => "Nomad to move its allocations",
            Self::CannotPlace => "its allocations to have somewhere to go",
            Self::Placeholder => "a new node",
            Self::Ledger => "the ledger",
            Self::ApiUnreachable => "the API server",
            Self::CoolDown => "its workload to rest from the last move",
            Self::RateLimit | Self::Throttled => "a rate limit",
            Self::DisruptionBudget => "its PodDisruptionBudget",
            Self::Budget | Self::LastNode => "a slot in the pool's budget",
            Self::Frozen | Self::FreezeUnread => "the freeze to end",
            Self::RollingOut => "its workload's rollout to end",
            Self::Undoing => "the change to be taken back",
            Self::Resizing => "the kubelet to apply the request",
            Self::Measuring => "its effect to be measured",
            Self::Occupied => "the last pods to leave",
            Self::Requesting | Self::Replacing | Self::NotReplaced => "the node to be replaced",
            Self::NoReplacer | Self::NoNodeClaim => "something that can replace the node",
            Self::AwaitingSuccessor => "a new node to be Ready",
            _ => "another attempt",
        }
    }
}

impl From<String> for Code {
    fn from(word: String) -> Self {
        Self::from(word.as_str())
    }
}

impl From<Code> for String {
    fn from(code: Code) -> Self {
        code.to_string()
    }
}

impl From<Cause> for Code {
    fn from(cause: Cause) -> Self {
        Self::from(cause.as_ref())
    }
}

/// Why something is not done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub code: Code,
    /// A sentence for people.
    pub reason: String,
    /// For a wait whose end is known.
    #[serde(skip)]
    pub ends_in: Option<Duration>,
}

impl Refusal {
    pub(crate) fn ending_in(self, wait: Duration) -> Self {
        Self { ends_in: Some(wait), ..self }
    }
    pub(crate) fn new(code: Code, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), ends_in: None }
    }
}
