//! One host. It has what a Node would, and becomes the same [`Node`] for every decision.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{
    aggregator::Hub,
    config::Policy,
    detect::{Steering, hardness},
    model::{
        Directive, Hardness, Harm, InNomad, Isolation, Moment, NodeRequest, Order, OrderKind,
        Verdict,
    },
    rebalance::view::Node,
    rpc::v1,
};

/// What is stored of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Host {
    uid: String,
    pool: String,
    zone: Option<String>,
    machine_type: Option<String>,
    /// `None` in mode observe, and once its agent is taken for dead.
    pub marks: Option<Marks>,
    pub directive: Option<Directive>,
    pause: Option<Order>,
    quarantine: Option<Order>,
    /// Each new value asks for it once.
    retry: Option<String>,
    rebaseline: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Marks {
    #[serde(flatten)]
    verdict: Verdict,
    /// When it became ok, breached or unknown, in Unix seconds.
    since: i64,
}

/// What is known of it only while the aggregator runs.
#[derive(Debug)]
pub(super) struct Presence {
    /// It rises with each change, as a `resourceVersion` does.
    pub version: u64,
    pub last_heard: Moment,
    pub standing: NomadStanding,
    pub steering: watch::Sender<v1::Steering>,
}

/// The default is that of a host which Nomad does not know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct NomadStanding {
    pub is_down: bool,
    /// Someone else has made it ineligible.
    pub is_cordoned: bool,
    pub progress: Option<InNomad>,
}

impl Host {
    pub(super) fn new(uid: String) -> Self {
        Self { uid, ..Self::default() }
    }

    /// `verdict` is `None` where nothing is marked.
    pub(super) fn handle_report(&mut self, now: i64, place: v1::Place, verdict: Option<Verdict>) {
        (self.pool, self.zone, self.machine_type) = (place.pool, place.zone, place.machine_type);
        self.marks = verdict.map(|verdict| {
            let stands = |it: &&Marks| Isolation::from(it.verdict.state) == verdict.state.into();
            let since = self.marks.as_ref().filter(stands).map_or(now, |marks| marks.since);
            Marks { verdict, since }
        });
    }

    /// `id` is new with each request.
    pub(super) fn handle_request(&mut self, request: NodeRequest, id: String) {
        match request {
            NodeRequest::Order(order) if order.action == OrderKind::Pause => {
                self.pause = Some(order);
            }
            NodeRequest::Order(order) => (self.pause, self.quarantine) = (None, Some(order)),
            NodeRequest::Resume => self.pause = None,
            NodeRequest::Release => (self.pause, self.quarantine) = (None, None),
            NodeRequest::Retry => self.retry = Some(id),
            NodeRequest::Rebaseline => self.rebaseline = Some(id),
        }
    }

    pub(super) fn end_order(&mut self, kind: OrderKind) {
        *(if kind == OrderKind::Pause { &mut self.pause } else { &mut self.quarantine }) = None;
    }

    /// The executor first takes the marks and the directive of a dead agent, which tells of its release.
    pub(super) fn has_left(&self, silence: Duration, dead_agent_after: Duration) -> bool {
        let is_bare = self.marks.is_none() && self.directive.is_none();
        is_bare && self.pause.is_none() && self.quarantine.is_none() && silence >= dead_agent_after
    }

    pub(super) fn pool(&self) -> &str {
        &self.pool
    }

    /// By the agent's own rule. Nothing has to be written on the host, so it needs no live agent.
    pub(super) fn taint(&self, policy: &Policy) -> Option<Hardness> {
        let steering = Steering {
            paused: self.pause.is_some(),
            is_quarantined_by_hand: self.quarantine.is_some(),
            directive: self.directive.clone(),
            ..Steering::default()
        };
        let unknown = Verdict::default();
        let verdict = self.marks.as_ref().map_or(&unknown, |marks| &marks.verdict);
        hardness(verdict, &steering).filter(|_| policy.of_pool(&self.pool).marks_nodes())
    }

    pub(super) fn steering(&self, policy: &Policy) -> v1::Steering {
        let is_closed = self.taint(policy) == Some(Hardness::Hard);
        v1::Steering {
            directive: self.directive.as_ref().map(Directive::annotation),
            paused: self.pause.is_some(),
            quarantined_by_hand: self.quarantine.is_some() && is_closed,
            rebaseline: self.rebaseline.clone(),
        }
    }

    pub(super) fn node(&self, name: &str, presence: &Presence, hub: &Hub) -> Node {
        let (marks, standing) = (self.marks.as_ref(), presence.standing);
        Node {
            name: name.to_owned(),
            uid: self.uid.clone(),
            platform: hub.platform,
            in_nomad: standing.progress,
            version: presence.version,
            pool: self.pool.clone(),
            zone: self.zone.clone(),
            instance_type: self.machine_type.clone(),
            ready: !standing.is_down,
            cordoned: standing.is_cordoned,
            paused: self.pause.is_some(),
            orders: self.pause.iter().chain(&self.quarantine).cloned().collect(),
            has_marks: marks.is_some(),
            verdict: marks.map(|marks| marks.verdict.clone()).unwrap_or_default(),
            marked_since: marks.map(|marks| marks.since),
            taint: self.taint(&hub.policy),
            directive: self.directive.clone(),
            harm: Harm::USUAL_LOSS,
            retry_request: self.retry.clone(),
            ..Node::default()
        }
    }
}
