//! What the executor asks of the API server, and what it hears back. `cluster/commands.rs` makes the
//! calls.

use std::{collections::BTreeSet, fmt, sync::Arc, time::Duration};

use crate::{
    model::{Directive, OrderKind, Refusal},
    rebalance::{
        scheduling::PlaceholderRules,
        step::Step,
        view::{Deployment, Node, Pod},
    },
};

/// Each write succeeds only while its object is still as it was seen.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Command {
    /// `version` is `None` for a ledger that does not exist yet.
    SaveLedger {
        text: String,
        version: Option<u64>,
    },
    /// `step` is recorded once it is done.
    SetDirective {
        node: NodeRef,
        directive: Option<Directive>,
        step: Option<Step>,
    },
    /// The same as a dry run, for a Node that could not be patched.
    TryDirective {
        node: NodeRef,
        directive: Option<Directive>,
    },
    /// Those of a dead agent.
    RemoveMarks {
        node: NodeRef,
        step: Step,
    },
    /// A person's, whose time is up.
    EndOrder {
        node: NodeRef,
        kind: OrderKind,
        step: Step,
    },
    /// `None` takes the label off.
    LabelGameServer {
        pod: Arc<Pod>,
        cause: Option<String>,
    },
    /// A game server is deleted instead.
    Evict(Box<Eviction>),
    /// Begins a rollout in place of that eviction.
    Surge(Box<Eviction>, TemplateEdit),
    /// Unless the rollout has ended meanwhile.
    UndoSurge(TemplateEdit),
    Resize(CpuEdit),
    /// On Karpenter's nodes by drift, and elsewhere by a condition.
    RequestReplacement(ReplacementRequest),
    WithdrawReplacement {
        node: NodeRef,
        /// `None` where the request is a condition.
        node_claim: Option<String>,
    },
    CreatePlaceholder(Box<Placeholder>),
    DeletePlaceholder {
        name: String,
        uid: String,
    },
}

/// Goes after "cannot".
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SaveLedger { .. } => write!(f, "save the ledger"),
            Self::SetDirective { node, .. }
            | Self::TryDirective { node, .. }
            | Self::RemoveMarks { node, .. }
            | Self::EndOrder { node, .. } => {
                write!(f, "patch Node {}", node.name)
            }
            Self::LabelGameServer { pod, .. } => write!(f, "label GameServer {}", pod.full_name()),
            Self::Evict(eviction) => write!(f, "evict {}", eviction.pod.full_name()),
            Self::Surge(_, edit) | Self::UndoSurge(edit) => {
                write!(f, "patch Deployment {}", edit.deployment)
            }
            Self::Resize(edit) => write!(f, "resize {}", edit.pod),
            Self::RequestReplacement(it) => write!(f, "have Node {} replaced", it.node.name),
            Self::WithdrawReplacement { node, .. } => {
                write!(f, "withdraw the request to replace Node {}", node.name)
            }
            Self::CreatePlaceholder(placeholder) => write!(f, "create {}", placeholder.name),
            Self::DeletePlaceholder { name, .. } => write!(f, "delete {name}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Done,
    /// With the ledger's new version.
    Saved(u64),
    /// The object had changed, and nothing was written.
    Outdated,
    /// Nothing was written.
    Denied(Refusal),
    /// With the error. It may have been written all the same.
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NodeRef {
    pub name: String,
    pub uid: String,
    pub version: u64,
}

impl NodeRef {
    pub(crate) fn of(node: &Node) -> Self {
        Self { name: node.name.clone(), uid: node.uid.clone(), version: node.version }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Placeholder {
    pub name: String,
    /// The one that it stands for.
    pub pod: Arc<Pod>,
    pub rules: PlaceholderRules,
    pub priority_class: String,
    pub lifetime: Duration,
}

/// A change of our annotation on a Deployment's template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TemplateEdit {
    /// As `namespace/name`.
    pub deployment: String,
    /// The digest that the rest of the template must still have.
    pub template: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl TemplateEdit {
    /// A rollout begins only in a Deployment at rest, and is undone only while it goes on.
    pub(crate) fn applies_to(&self, live: &Deployment, is_undoing: bool) -> bool {
        let may_begin = live.replicas == 1 && live.cannot_surge.is_none() && !live.is_rolling_out;
        live.template == self.template
            && live.surge_mark == self.from
            && if is_undoing { live.is_rolling_out } else { may_begin }
    }
}

/// A change of one container's CPU request, in millicores.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CpuEdit {
    /// As `namespace/name`.
    pub pod: String,
    pub uid: String,
    pub container: String,
    pub from: u64,
    pub to: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ReplacementRequest {
    pub node: NodeRef,
    pub node_claim: Option<String>,
    /// The UIDs of the pods that go with it. It is not requested if there is any other.
    pub pods: BTreeSet<String>,
    /// For the condition.
    pub message: String,
}

/// With what it rests on, which is read afresh before the call: caches can lag.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Eviction {
    pub pod: Arc<Pod>,
    pub from: NodeRef,
    pub to: NodeRef,
    /// The UIDs of the pods on `to`.
    pub neighbours: BTreeSet<String>,
    /// The name of another pod of its workload, which must still be Ready.
    pub ready_sibling: Option<String>,
    /// They are deleted just before the call. One with an anti-affinity against the replacement is,
    /// since kube-scheduler 1.32 to 1.34 takes five minutes to notice a later deletion. So is its
    /// own behind a fence, since a preemption could choose a placeholder in another pool.
    pub placeholders_in_the_way: Vec<Pod>,
}

/// What the API server has now of the objects that an [`Eviction`] names.
pub(crate) struct FreshRead {
    pub pod: Option<Pod>,
    pub from_version: u64,
    pub to_version: u64,
    pub neighbours: Vec<String>,
    pub ready_sibling: Option<Pod>,
}

impl Eviction {
    /// A wrong UID would be refused too, but only after it had used up the disruption budget.
    pub(crate) fn still_holds(&self, fresh: FreshRead) -> bool {
        let Some(pod) = fresh.pod else { return false };
        // A placeholder is never evicted, but anyone can give a pod its label.
        let as_watched = Pod { stands_for: None, ..pod }.joined(self.pod.server.as_deref());
        let sibling_is_ready = fresh.ready_sibling.is_some_and(|it| it.ready && !it.terminating);
        as_watched == *self.pod
            && fresh.from_version == self.from.version
            && fresh.to_version == self.to.version
            && fresh.neighbours.iter().all(|uid| self.neighbours.contains(uid))
            && (self.ready_sibling.is_none() || sibling_is_ready)
    }
}
