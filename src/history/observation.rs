//! A node's state opens incidents, adds to them, and ends them.

use std::sync::Arc;

use super::{
    hurt::PlanByNode,
    incident::{Effect, Entry, EntryKind, Incident, IncidentKind},
    signals,
};
use crate::{
    model::{Code, Episode, Harm, Platform, SchedulerStatus, Series, State, text::first_sentence},
    rebalance::view::{Node, Pod},
};

/// In mode observe only reports tell of an episode, and a restart of the agent must not end it.
const LONGEST_SILENCE: i64 = 600;
/// For this replica's watch to show a Node that another replica has seen.
const LONGEST_LAG: i64 = 60;
/// Agents are silent for up to this long in each rollout, and that holds nothing up.
const USUAL_ROLLOUT: i64 = 120;
/// As agents report.
const BETWEEN_POINTS: i64 = 10;

pub(crate) struct Observation<'a> {
    pub now: i64,
    /// Joined with its latest report.
    pub node: &'a Node,
    pub harm: Option<Harm>,
    pub pods: &'a [Arc<Pod>],
    pub plan: &'a PlanByNode<'a>,
    pub recent_signals: &'a dyn Fn() -> Vec<Series>,
}

impl Observation<'_> {
    /// `incidents` are all those of its node.
    pub(super) fn apply(&self, incidents: &mut Vec<Incident>) {
        if incidents.iter().any(|incident| self.is_older_than(incident)) {
            return;
        }
        let current = self.current_id(incidents);
        let mut inherited = Vec::new();
        for incident in incidents.iter_mut().filter(|it| it.is_open_on_its_node()) {
            if Some(&incident.id) != current.as_ref() {
                self.end(incident);
                inherited = incident.standing_marks();
            }
        }
        let Some(id) = current else { return };
        let at = incidents.iter().position(|incident| incident.id == id).unwrap_or_else(|| {
            let succeeds_an_episode = !inherited.is_empty() && self.episode().is_none();
            let began = if succeeds_an_episode { self.now } else { self.beginning() };
            incidents.push(Incident::on(self.node, id, began));
            incidents.len() - 1
        });
        self.update(&mut incidents[at]);
        incidents[at].inherit(&inherited);
    }

    fn is_older_than(&self, Incident { node_uid, bookkeeping, .. }: &Incident) -> bool {
        *node_uid == self.node.uid
            && self.node.version < bookkeeping.node_version
            && (self.now - bookkeeping.last_seen).abs() < LONGEST_LAG
    }

    fn episode(&self) -> Option<&Episode> {
        self.node.verdict.episode.as_ref().filter(|episode| !episode.id.is_empty())
    }

    fn current_id(&self, incidents: &[Incident]) -> Option<String> {
        if let Some(episode) = self.episode() {
            return Some(episode.id.clone());
        }
        let open = incidents.iter().find(|it| it.is_open_on_its_node());
        let is_closed = self.node.is_quarantined_by_hand() || self.node.has_hard_taint();
        if let Some(open) = open {
            // The order outlasts the fault, and is an incident of its own from then on.
            if open.cause().is_some()
                && self.node.state() == State::Ok
                && self.node.is_quarantined_by_hand()
            {
                return Some(format!("by-hand-after-{}", open.id));
            }
            let is_unheard = open.cause().is_some()
                && (!self.node.fresh || self.node.state() == State::Unknown)
                && (self.now - open.bookkeeping.last_seen).abs() < LONGEST_SILENCE;
            return (is_closed || is_unheard).then(|| open.id.clone());
        }
        let order = self.node.order().filter(|order| order.action.closes_the_node())?;
        Some(format!("by-hand-{}", order.since.unwrap_or(self.now)))
    }

    fn beginning(&self) -> i64 {
        let began = match self.episode() {
            Some(_) if self.node.verdict.state.is_breached() => self.node.marked_since,
            Some(_) => None,
            None => self.node.order().and_then(|order| order.since),
        };
        began.unwrap_or(self.now).min(self.now)
    }

    fn update(&self, incident: &mut Incident) {
        let Self { now, node, pods, plan, .. } = *self;
        incident.ended = None;
        if let Some(episode) = self.episode() {
            self.follow_the_episode(incident, episode);
        }
        if self.episode().is_some() || node.is_quarantined_by_hand() {
            incident.bookkeeping.last_seen = now;
        }
        self.follow_the_marks(incident);
        if node.verdict.state == State::Breached || node.is_quarantined_by_hand() {
            incident.hurt.update(node, pods, plan);
            self.note_obstacles(incident);
        }
        let is_drained = node.in_scheduler == Some(SchedulerStatus::Drained);
        if is_drained {
            let text = "Its services run on other nodes again.";
            incident.add(Entry::new("drained".to_owned(), now, EntryKind::Drained, text));
        }
        let had_pods = !incident.hurt.workloads.is_empty();
        let is_empty = node.has_hard_taint() && !pods.iter().any(|it| it.is_a_guest());
        let effect = match node.platform {
            Platform::Kubernetes if is_empty && had_pods => Some(Effect::Helped),
            Platform::Kubernetes => is_empty.then_some(Effect::NoHarm),
            Platform::Nomad if node.in_scheduler == Some(SchedulerStatus::Stranded) => {
                Some(Effect::NoHelp)
            }
            Platform::Nomad => is_drained.then_some(Effect::Helped),
            // It is not known what became of its work.
            Platform::Standalone => Some(Effect::Unknown),
        };
        if let Some(effect) = effect {
            // Nothing is left there whose harm could be measured.
            incident.pending_quarantines().for_each(|it| (it.after, it.effect) = (None, effect));
        }
    }

    fn note_obstacles(&self, incident: &mut Incident) {
        let is_of_silence = |code: &Code| matches!(code, Code::PoolUnknown | Code::Silent);
        let obstacles = self.plan.obstacles(self.node);
        let since = &mut incident.bookkeeping.doubted_since;
        let is_doubted = obstacles.iter().any(|(code, _)| is_of_silence(code));
        *since = is_doubted.then(|| since.unwrap_or(self.now));
        let has_lasted = since.is_some_and(|since| self.now - since >= USUAL_ROLLOUT);
        for (code, text) in obstacles {
            if has_lasted || !is_of_silence(code) {
                let id = format!("blocked-{code}");
                let entry = Entry::new(id, self.now, EntryKind::Blocked, text);
                incident.add(Entry { code: Some(code.clone()), ..entry });
            }
        }
    }

    fn follow_the_episode(&self, incident: &mut Incident, episode: &Episode) {
        use EntryKind::{Breached, Emptied, Recovering, Relapsed};
        let evidence = first_sentence(&episode.evidence);
        (incident.kind, incident.evidence) =
            (IncidentKind::Episode(episode.cause), Some(evidence.to_owned()));
        if let Some(harm) = self.harm.clone().filter(|harm| harm.cause == episode.cause) {
            let mut first_sign = self.now - harm.over_seconds as i64;
            if incident.harm.is_none() {
                first_sign = first_sign.min(incident.began);
                incident.first_sign = Some(first_sign);
            }
            incident.count_harm(episode.relapses, harm, Some(first_sign));
        }
        let breach = format!("{}: {evidence}", episode.cause);
        match (
            incident.last_of(&[Breached, Recovering, Relapsed, Emptied]),
            self.node.verdict.state,
        ) {
            (None, _) => incident.note(incident.began, Breached, breach),
            (Some(Recovering), State::Breached) => incident.note(self.now, Relapsed, breach),
            (Some(Breached | Recovering | Relapsed), _) if episode.is_emptied => {
                let text = "No work is left to harm. It stays quarantined until it is shown well or replaced.";
                incident.note(self.now, Emptied, text);
            }
            (Some(Breached | Relapsed | Emptied), _) if self.node.is_recovering() => {
                incident.note(self.now, Recovering, "The cause is no longer seen.");
            }
            _ => {}
        }
        let last_point = incident.signals.iter().filter_map(|it| Some(it.points.last()?.t)).max();
        if last_point.is_none_or(|t| t + BETWEEN_POINTS <= self.now) {
            let began = incident.first_sign.unwrap_or(incident.began);
            signals::extend(&mut incident.signals, (self.recent_signals)(), episode, began);
        }
    }

    fn follow_the_marks(&self, incident: &mut Incident) {
        use EntryKind::{OrderEnded, Ordered, Quarantined, Released};
        let Self { now, node, .. } = *self;
        incident.bookkeeping.node_version = node.version;
        if let Some(order) = node.order() {
            let id = format!("{}-{}", order.action, order.since.unwrap_or_default());
            incident.add(Entry::new(id, now, Ordered, order.to_string()));
        } else if incident.last_of(&[Ordered, OrderEnded]) == Some(Ordered) {
            incident.note(now, OrderEnded, "The node is given back to the verdict.");
        }
        match (incident.last_of(&[Quarantined, Released]), node.has_hard_taint()) {
            (None | Some(Released), true) => {
                let text = format!("New {}s are kept off.", node.platform.occupant());
                let entry = incident.next_entry(now, Quarantined, text);
                incident.add(Entry { follow_up: Some(incident.follow_up_on(&node.name)), ..entry });
            }
            (Some(Quarantined), false) if node.verdict.state == State::Breached => {
                incident.note(
                    now,
                    Released,
                    "The hard taint is gone, though it is still breached.",
                );
            }
            (Some(Quarantined), false) => incident.note(now, Released, "The hard taint is gone."),
            _ => {}
        }
    }

    fn end(&self, incident: &mut Incident) {
        self.follow_the_marks(incident);
        let (kind, text) = match (self.episode(), self.node.state(), incident.cause()) {
            (Some(_), ..) => (EntryKind::Ended, "Another episode has begun."),
            (None, _, None) => (EntryKind::Ended, "The node takes work again."),
            (None, State::Ok, Some(_)) => (EntryKind::Recovered, "The node is healthy again."),
            (None, ..) => (EntryKind::Ended, "Its state is unknown, and its marks are gone."),
        };
        incident.end(self.now, kind, text);
    }
}
