//! One host. It has what a Node would, and becomes the same [`Node`] for every decision.

use serde::{Deserialize, Serialize};

use super::{
    order_clock::move_the_end,
    presence::{Presence, Whereabouts},
};
use crate::{
    aggregator::Hub,
    config::Policy,
    detect::{NodeOverrides, hardness},
    model::{Directive, Harm, Isolation, NodeRequest, Order, OrderKind, Verdict, marks::Hardness},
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
    /// While two hosts have its name: the id of the agent whose reports count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder_of_a_shared_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Marks {
    #[serde(flatten)]
    verdict: Verdict,
    /// When it became ok, breached or unknown, in Unix seconds.
    since: i64,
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
        request.ends().iter().for_each(|kind| self.end_order(*kind));
        match request {
            NodeRequest::Order(order) => {
                let kind = order.action;
                *self.place_of(kind) = Some(order);
            }
            NodeRequest::Resume | NodeRequest::Release => {}
            NodeRequest::Retry => self.retry = Some(id),
            NodeRequest::Rebaseline => self.rebaseline = Some(id),
        }
    }

    pub(super) fn end_order(&mut self, kind: OrderKind) {
        *self.place_of(kind) = None;
    }

    fn place_of(&mut self, kind: OrderKind) -> &mut Option<Order> {
        if kind.closes_the_node() { &mut self.quarantine } else { &mut self.pause }
    }

    pub(super) fn orders(&self) -> impl Iterator<Item = &Order> {
        self.pause.iter().chain(&self.quarantine)
    }

    pub(super) fn move_the_ends(&mut self, step: i64) {
        self.pause.iter_mut().chain(&mut self.quarantine).for_each(|it| move_the_end(it, step));
    }

    /// Otherwise the executor first takes its marks and its directive, which tells of its release.
    pub(super) fn may_be_forgotten(&self) -> bool {
        let has_an_episode = self.marks.as_ref().is_some_and(|it| it.verdict.episode.is_some());
        !has_an_episode && self.directive.is_none() && self.orders().next().is_none()
    }

    pub(super) fn pool(&self) -> &str {
        &self.pool
    }

    /// By the agent's own rule. Nothing has to be written on the host, so it needs no live agent.
    pub(super) fn taint(&self, policy: &Policy) -> Option<Hardness> {
        let steering = NodeOverrides {
            paused: self.pause.is_some(),
            is_quarantined_by_hand: self.quarantine.is_some(),
            directive: self.directive.clone(),
            ..NodeOverrides::default()
        };
        let unknown = Verdict::default();
        let verdict = self.marks.as_ref().map_or(&unknown, |marks| &marks.verdict);
        if policy.of_pool(&self.pool).marks_nodes() { hardness(verdict, &steering) } else { None }
    }

    pub(super) fn steering(&self, policy: &Policy) -> v1::Steering {
        let is_closed = self.taint(policy) == Some(Hardness::Hard);
        v1::Steering {
            directive: self.directive.as_ref().map(Directive::annotation),
            paused: self.pause.is_some(),
            quarantined_by_hand: self.quarantine.is_some() && is_closed,
            rebaseline: self.rebaseline.clone(),
            name_is_shared: self.holder_of_a_shared_name.is_some(),
        }
    }

    pub(super) fn node(&self, name: &str, presence: &Presence, hub: &Hub) -> Node {
        let (marks, standing) = (self.marks.as_ref(), presence.in_nomad.unwrap_or_default());
        Node {
            name: name.to_owned(),
            uid: self.uid.clone(),
            platform: hub.platform,
            in_scheduler: standing.progress,
            version: presence.version,
            pool: self.pool.clone(),
            zone: self.zone.clone(),
            instance_type: self.machine_type.clone(),
            ready: !standing.is_down,
            is_stopped: presence.whereabouts == Whereabouts::Stopped,
            is_running_unheard: presence.whereabouts.is_running_unheard(),
            cordoned: standing.is_cordoned,
            paused: self.pause.is_some(),
            orders: self.orders().cloned().collect(),
            has_marks: marks.is_some(),
            verdict: marks.map(|marks| marks.verdict.clone()).unwrap_or_default(),
            marked_since: marks.map(|marks| marks.since),
            taint: self.taint(&hub.policy()),
            directive: self.directive.clone(),
            harm: Harm::USUAL_LOSS,
            retry_request: self.retry.clone(),
            ..Node::default()
        }
    }
}
