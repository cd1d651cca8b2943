use std::{cmp::Ordering, sync::Arc};

use super::{Labels, Resources};
use crate::model::{
    Cause, Directive, Episode, Hardness, InNomad, Order, OrderKind, Platform, Resource, State,
    Verdict, Victim, marks,
};

/// Fargate, virtual nodes, and those that an operator has left out.
const WITHOUT_AN_AGENT: [(&str, &str); 3] = [
    ("eks.amazonaws.com/compute-type", "fargate"),
    ("type", "virtual-kubelet"),
    ("partywall.io/exclude", "true"),
];

#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
#[expect(clippy::struct_field_names, reason = "a NodeClaim is Karpenter's word")]
pub(crate) struct Node {
    pub name: String,
    pub uid: String,
    pub platform: Platform,
    pub in_nomad: Option<InNomad>,
    /// The `resourceVersion` that a write must find. Those of Nodes only ever rise.
    pub version: u64,
    pub pool: String,
    /// The key of the label that names its pool, if one does.
    pub pool_label: Option<String>,
    pub zone: Option<String>,
    pub instance_type: Option<String>,
    /// Names its machine, such as `aws:///eu-west-1a/i-0123`.
    pub provider_id: Option<String>,
    /// In seconds, by the API server's clock. It only orders the nodes of one pool.
    pub created: i64,
    /// The name of the `NodeClaim` that owns it.
    pub node_claim: Option<String>,
    pub has_a_cluster_api_machine: bool,
    pub has_the_replacement_condition: bool,
    pub labels: Arc<Labels>,
    pub foreign_taints: Vec<Taint>,
    pub capacity: Resources,
    pub allocatable: Resources,
    pub ready: bool,
    /// Its machine was shut down on purpose, or has left. That is no outage.
    pub is_stopped: bool,
    /// Its machine is known to run though its agent is not heard, so silence does not release it.
    pub is_running_unheard: bool,
    pub cordoned: bool,
    pub paused: bool,
    /// As they stand on the Node, in force or not.
    pub orders: Vec<Order>,
    /// Karpenter manages it.
    pub soft_taint_is_hard: bool,
    pub has_marks: bool,
    pub verdict: Verdict,
    /// When its condition last changed status, in Unix seconds.
    pub marked_since: Option<i64>,
    pub taint: Option<Hardness>,
    pub directive: Option<Directive>,
    /// Its agent was heard lately, and said what the marks say.
    pub fresh: bool,
    /// The share of its time that work has lost in this episode.
    pub harm: f64,
    /// Its agent is there, and has measured the cause of its breach since it last came back.
    pub harm_goes_on: bool,
    /// Each new value is an operator's request to lift the stops that concern it.
    pub retry_request: Option<String>,
    /// `None` unless its agent was heard lately.
    pub evidence: Option<Arc<Evidence>>,
}

/// What planning takes from an agent's report.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Evidence {
    /// It has a finding from which a pod that came here would suffer.
    pub suspect: bool,
    pub cpu_busy_ratio: Option<f64>,
    pub cpu_steal_ratio: Option<f64>,
    pub local_ssds: usize,
    /// Of the disks that belong to the node.
    pub disks: Vec<DiskHistory>,
    pub offenders: Vec<Offender>,
    pub victims: Vec<Victim>,
    pub cpu_needs: Vec<CpuNeed>,
}

impl Evidence {
    /// The share of its time for which a pod waits for CPU, if that is enough to be reported.
    pub(crate) fn cpu_stall_of(&self, cgroup_uid: &str) -> Option<f64> {
        let of_cpu = self.victims.iter().filter(|victim| victim.resource == Resource::Cpu);
        of_cpu.filter(|victim| victim.uid == cgroup_uid).map(|it| it.stall_ratio).reduce(f64::max)
    }
}

/// The request that would end a starved pod's wait.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CpuNeed {
    /// As its cgroup is named.
    pub uid: String,
    pub millicores: u64,
    /// The UID of the pod that uses the most.
    pub greatest_user: Option<String>,
}

/// What one disk usually takes for one kind of work.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DiskHistory {
    pub device: String,
    /// With its role, since virtio disks have no model.
    pub model: String,
    pub kind: String,
    pub await_seconds: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Offender {
    /// As its cgroup is named.
    pub uid: String,
    /// What it takes too much of. I/O is not among the resources that a node has room for.
    pub uses: Resources,
}

impl Node {
    /// Silence does not lift a breach, but it is no ground for `ok`.
    pub(crate) fn state(&self) -> State {
        match self.verdict.state {
            State::Ok if !self.fresh => State::Unknown,
            state => state,
        }
    }

    /// The chart keeps the agent off the others, by the same labels.
    pub(crate) fn can_run_an_agent(&self) -> bool {
        !self.is_stopped
            && self.operating_system() == "linux"
            && WITHOUT_AN_AGENT.iter().all(|&(key, value)| self.labels.get(key) != Some(value))
    }

    pub(crate) fn operating_system(&self) -> &str {
        self.labels.get("kubernetes.io/os").unwrap_or("linux")
    }

    /// Taints of others aside.
    pub(crate) fn takes_pods(&self) -> bool {
        self.ready && !self.cordoned && !self.is_tainted_for_a_cause()
    }

    pub(crate) fn should_report(&self) -> bool {
        self.ready && self.can_run_an_agent()
    }

    /// While breached or on probation.
    pub(crate) fn breach(&self) -> Option<&Episode> {
        self.verdict.episode.as_ref().filter(|_| self.verdict.state.is_breached())
    }

    pub(crate) fn cause(&self) -> Option<Cause> {
        self.breach().map(|episode| episode.cause)
    }

    /// A cause that this release does not know may be the host's.
    pub(crate) fn is_bad_host(&self) -> bool {
        self.verdict.state.is_breached() && self.cause().is_none_or(Cause::is_host)
    }

    /// Harm varies from report to report, so a small difference decides nothing.
    pub(crate) fn is_clearly_worse_than(&self, other: &Self) -> bool {
        self.harm > 2.0 * other.harm
    }

    pub(crate) fn cpu_needs(&self) -> &[CpuNeed] {
        self.evidence.as_ref().map_or(&[], |evidence| &evidence.cpu_needs)
    }

    /// The one in force. A pause outranks a quarantine.
    pub(crate) fn order(&self) -> Option<&Order> {
        self.orders.iter().find(|order| (order.action == OrderKind::Pause) == self.paused)
    }

    pub(crate) fn is_quarantined_by_hand(&self) -> bool {
        self.order().is_some_and(|order| order.action.closes_the_node())
    }

    pub(crate) fn is_drained_by_hand(&self) -> bool {
        self.order().is_some_and(|order| order.action == OrderKind::Drain)
    }

    /// Its agent has followed a grant or an order that still stands.
    pub(crate) fn is_quarantined(&self) -> bool {
        let is_granted = matches!(self.directive, Some(Directive::Quarantine { .. }));
        self.has_hard_taint() && (is_granted || self.is_quarantined_by_hand())
    }

    pub(crate) fn has_hard_taint(&self) -> bool {
        self.taint == Some(Hardness::Hard)
    }

    /// A `repel` is no sign of bad health.
    pub(crate) fn is_tainted_for_a_cause(&self) -> bool {
        self.has_hard_taint()
            || self.is_quarantined_by_hand()
            || self.taint.is_some() && self.verdict.episode.is_some()
    }

    pub(crate) fn labelled_as_healthy(&self) -> Self {
        let labels = self.labels.without(|key| key == marks::CAUSE_LABEL);
        Self { labels: labels.with([(marks::ISOLATION_LABEL, "ok")]).into(), ..self.clone() }
    }

    /// Our taint, as this node would carry it.
    pub(crate) fn own_taint(&self, hardness: Hardness) -> Taint {
        Taint::ours(self.verdict.episode.as_ref().map(|episode| episode.cause), hardness)
    }
}

pub(crate) fn worst_first(a: &Node, b: &Node) -> Ordering {
    let on_probation = |node: &Node| node.verdict.state != State::Breached;
    (on_probation(a).cmp(&on_probation(b)))
        .then(b.harm.total_cmp(&a.harm))
        .then(a.cause().cmp(&b.cause()))
        .then(a.name.cmp(&b.name))
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

impl Taint {
    pub(crate) fn ours(cause: Option<Cause>, hardness: Hardness) -> Self {
        Self {
            key: marks::TAINT_KEY.to_owned(),
            value: marks::Taint { cause, hardness }.value().to_owned(),
            effect: hardness.effect().to_owned(),
        }
    }

    /// A soft taint only lowers a node's score.
    pub(crate) fn is_hard(&self) -> bool {
        self.effect != Hardness::Soft.effect()
    }
}
