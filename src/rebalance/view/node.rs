use std::{cmp::Ordering, sync::Arc, time::Duration};

use super::{CpuNeed, Evidence, Labels, Resources};
use crate::model::{
    Cause, Directive, Episode, Health, Order, OrderKind, Platform, SchedulerStatus, State, Verdict,
    marks::{self, Hardness},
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
    pub in_scheduler: Option<SchedulerStatus>,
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
    /// From the first sign of its fault to the latest, by its agent's latest report.
    pub fault_age: Option<Duration>,
    /// Its agent is there, and has measured the cause of its breach since it last came back.
    pub harm_goes_on: bool,
    /// Of its episode, by its agent's latest report.
    pub health: Health,
    /// It is on probation only for want of work, and its pool replaces such hosts.
    pub is_still_bad: bool,
    /// Each new value is an operator's request to lift the stops that concern it.
    pub retry_request: Option<String>,
    /// `None` unless its agent was heard lately.
    pub evidence: Option<Arc<Evidence>>,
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

    /// While breached or on probation, by a cause that this release knows.
    pub(crate) fn breach(&self) -> Option<&Episode> {
        let episode = self.verdict.episode.as_ref()?;
        (self.verdict.state.is_breached() && episode.cause.is_known()).then_some(episode)
    }

    /// On probation, with nothing against its release.
    pub(crate) fn is_recovering(&self) -> bool {
        let is_emptied = self.breach().is_some_and(|episode| episode.is_emptied);
        self.verdict.state == State::Probation && !is_emptied && !self.is_still_bad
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

    pub(crate) fn is_well(&self) -> bool {
        let is_suspect = self.evidence.as_ref().is_some_and(|evidence| evidence.suspect);
        self.state() == State::Ok && self.ready && !is_suspect
    }

    pub(crate) fn is_slow(&self) -> bool {
        self.evidence.as_ref().is_some_and(|evidence| evidence.is_slow)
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
