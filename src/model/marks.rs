//! What partywall writes on a Node, and the annotations that it reads from operators.

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

use super::{Cause, State};

pub(crate) const ISOLATION_LABEL: &str = "partywall.io/isolation";
pub(crate) const CAUSE_LABEL: &str = "partywall.io/cause";
pub(crate) const LOCAL_SSD_LABEL: &str = "partywall.io/local-ssd";
pub(crate) const VERDICT_ANNOTATION: &str = "partywall.io/verdict";
pub(crate) const BASELINES_ANNOTATION: &str = "partywall.io/baselines";
pub(crate) const DIRECTIVE_ANNOTATION: &str = "partywall.io/directive";
pub(crate) const PAUSE_ANNOTATION: &str = "partywall.io/pause";
/// Who paused it, why, and until when.
pub(crate) const PAUSE_ORDER_ANNOTATION: &str = "partywall.io/pause-order";
pub(crate) const QUARANTINE_ORDER_ANNOTATION: &str = "partywall.io/quarantine-order";
pub(crate) const REBASELINE_ANNOTATION: &str = "partywall.io/rebaseline";
pub(crate) const RETRY_ANNOTATION: &str = "partywall.io/retry";
pub(crate) const MOVE_ANNOTATION: &str = "partywall.io/move";
pub(crate) const SPREAD_ANNOTATION: &str = "partywall.io/spread";
/// On a Deployment's template. Its value is the UID of the pod that the rollout moves.
pub(crate) const SURGE_ANNOTATION: &str = "partywall.io/surge";
/// Its value is the UID of the pod that the placeholder stands for.
pub(crate) const PLACEHOLDER_LABEL: &str = "partywall.io/placeholder";
pub(crate) const CONDITION: &str = "IsolationBreached";
/// The aggregator's. It is `True` or absent, since Gardener takes `Unknown` for unhealthy.
pub(crate) const REPLACEMENT_CONDITION: &str = "ReplacementRequested";
/// Cluster Autoscaler leaves this prefix out of its node templates, so the pool can still grow.
pub(crate) const TAINT_KEY: &str = "status-taint.cluster-autoscaler.kubernetes.io/partywall";
/// Stands in for the cause on a healthy node that a person has quarantined.
pub(crate) const BY_HAND: &str = "by-hand";

/// Everything that one agent wants on its Node. The default is no mark at all.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Marks {
    pub isolation: Option<Isolation>,
    pub cause: Option<Cause>,
    pub local_ssd: bool,
    pub verdict_annotation: Option<String>,
    pub baselines_annotation: Option<String>,
    pub condition: Option<Condition>,
    pub taint: Option<Taint>,
}

impl Marks {
    /// Each of our labels, with `None` for one that should be absent.
    pub(crate) fn labels(&self) -> [(&'static str, Option<&str>); 3] {
        [
            (ISOLATION_LABEL, self.isolation.map(Into::into)),
            (CAUSE_LABEL, self.cause.as_ref().map(Cause::as_ref)),
            (LOCAL_SSD_LABEL, self.local_ssd.then_some("true")),
        ]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Isolation {
    Ok,
    Breached,
    Unknown,
}

impl From<State> for Isolation {
    fn from(state: State) -> Self {
        match state {
            State::Unknown => Self::Unknown,
            State::Ok => Self::Ok,
            State::Breached | State::Probation => Self::Breached,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Condition {
    pub status: &'static str,
    pub reason: &'static str,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Taint {
    /// `None` on a healthy node that repels, or is quarantined by hand.
    pub cause: Option<Cause>,
    pub hardness: Hardness,
}

impl Taint {
    pub(crate) fn value(&self) -> &str {
        match (&self.cause, self.hardness) {
            (Some(cause), _) => cause.as_ref(),
            (None, Hardness::Soft) => "repel",
            (None, Hardness::Hard) => BY_HAND,
        }
    }
}

/// There is no `NoExecute`: it would evict with no regard for budgets or room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Display, EnumString, IntoStaticStr)]
pub(crate) enum Hardness {
    #[serde(rename = "PreferNoSchedule")]
    #[strum(serialize = "PreferNoSchedule")]
    Soft,
    #[serde(rename = "NoSchedule")]
    #[strum(serialize = "NoSchedule")]
    Hard,
}

impl Hardness {
    pub(crate) fn effect(self) -> &'static str {
        self.into()
    }
}
