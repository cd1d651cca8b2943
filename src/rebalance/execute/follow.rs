//! Follows each move from its reservation to a replacement that is Ready.

use std::{collections::HashMap, mem, time::Duration};

use super::{
    Answer,
    ledger::{Ledger, Left, Newest, Outcome, Passage, Phase, Rest, Spent, Stop},
};
use crate::{
    config::MoveSettings,
    model::{Directive, text::duration},
    rebalance::{
        Action, ClusterView, Step,
        plan::Refusal,
        view::{Node, Pod},
    },
};

const RATE_WINDOW: Duration = Duration::from_mins(1);
const FOR_THE_TAINT: Duration = Duration::from_secs(30);
/// Longer than a deposed leader may go on, with the timeouts of its calls.
const FOR_THE_ANSWER: Duration = Duration::from_mins(1);
const TO_TERMINATE: Duration = Duration::from_hours(1);
/// Time enough for a ReplicaSet's replacement to be bound.
const TO_BE_REPLACED_AT_ONCE: Duration = Duration::from_secs(10);
const REPEL_FOR: Duration = Duration::from_mins(5);
const RENEW_REPEL_AFTER: Duration = Duration::from_mins(2);
const LONGEST_BACK_OFF: Duration = Duration::from_mins(10);
/// Each such attempt taints a node, so they must not go on for ever.
const MOST_SETBACKS_WITH_A_REPEL: u32 = 5;
const REMEMBER_MOVED: Duration = Duration::from_hours(1);

/// The pods of some workloads, by the workload's UID.
pub(super) type Kin<'a> = HashMap<&'a str, Vec<&'a Pod>>;

pub(super) fn kin<'a>(cluster: &'a ClusterView, of: impl Iterator<Item = &'a str>) -> Kin<'a> {
    let mut kin: Kin = of.map(|workload| (workload, Vec::new())).collect();
    let any = !kin.is_empty();
    for pod in cluster.pods.iter().take_while(|_| any) {
        if let Some(pods) = pod.workload().and_then(|workload| kin.get_mut(&*workload.uid)) {
            pods.push(pod);
        }
    }
    kin
}

pub(super) struct Follower<'a> {
    pub ledger: &'a mut Ledger,
    pub settings: MoveSettings,
}

impl Follower<'_> {
    /// Takes in what the API server said to the eviction of move `serial`.
    pub(super) fn hear(&mut self, serial: u64, answer: &Answer) {
        let is_it =
            |passage: &Passage| passage.serial == serial && passage.phase == Phase::Evicting;
        let Some(at) = self.ledger.moves.iter().position(is_it) else { return };
        let why = match answer {
            Answer::Done => {
                let mut passage = self.ledger.moves[at].clone();
                self.evicted(&mut passage);
                return self.ledger.moves[at] = passage;
            }
            Answer::Denied(why) => why.clone(),
            Answer::Outdated => Refusal::new("outdated", "The pod or a node had just changed."),
            Answer::Unknown | Answer::Recorded(_) => return,
        };
        let passage = self.ledger.moves.remove(at);
        self.defer(&passage, &why);
    }

    pub(super) fn advance(&mut self, cluster: &ClusterView) {
        let passages = mem::take(&mut self.ledger.moves);
        let kin = kin(cluster, passages.iter().map(|passage| &*passage.workload));
        for passage in &passages {
            let next = self.step(passage.clone(), &kin[&*passage.workload], cluster);
            self.ledger.moves.extend(next);
        }
    }

    /// `None` ends the move.
    fn step(&mut self, mut it: Passage, kin: &[&Pod], cluster: &ClusterView) -> Option<Passage> {
        if it.renew_ms.is_over() && it.phase < Phase::Starting {
            (it.renewals, it.renew_ms) = (it.renewals + 1, Left::of(RENEW_REPEL_AFTER));
        }
        let old = kin.iter().find(|pod| pod.uid == it.uid);
        let is_running = old.is_some_and(|pod| !pod.is_leaving());
        match it.phase {
            Phase::Tainting if it.left_ms.is_over() => {
                self.defer(&it, &Refusal::new("no-taint", "Its node was not tainted in time."));
                return None;
            }
            Phase::Evicting if is_running && it.left_ms.is_over() => {
                self.spend(&it);
                self.defer(&it, &Refusal::new("unconfirmed", "The eviction did not take place."));
                return None;
            }
            Phase::Tainting => return Some(it),
            Phase::Evicting if is_running => return Some(it),
            Phase::Evicting => self.evicted(&mut it),
            Phase::Leaving | Phase::Binding | Phase::Starting => {}
        }

        // One that the kubelet rejects is gone at once, and its successor may fare no better.
        it.replacement.take_if(|uid| kin.iter().all(|pod| pod.uid != *uid || pod.is_leaving()));
        let mut new: Vec<&Pod> = kin.iter().copied().filter(|pod| it.is_replaced_by(pod)).collect();
        new.sort_by_key(|pod| (!pod.is_on(&it.from), pod.node.is_none(), pod.created, &pod.uid));
        if let Some(pod) = new.first().filter(|_| it.is_offender) {
            self.ledger.moved.entry(pod.uid.clone()).or_insert(Left::of(REMEMBER_MOVED));
        }
        let outcome = self.bind(&mut it, old.is_some(), &new, cluster).and_then(|()| {
            let is_scaled_down = new.is_empty() && it.left_ms.is_over();
            let is_up = !it.was_ready || is_scaled_down || new.iter().any(|pod| pod.is_serving());
            let is_done = it.phase == Phase::Starting && is_up;
            if !is_done && it.left_ms.is_over() {
                Err(self.overdue(&it, &new))
            } else {
                Ok(is_done)
            }
        });
        match outcome {
            Ok(false) => return Some(it),
            Ok(true) => {
                let step = it.step(&it.code, format!("Its replacement is on {}.", it.to));
                self.ledger.note(Outcome::Replaced, &it.uid, step);
            }
            Err(why) => self.stop(&it, why),
        }
        self.rest(&it, "cool-down", 0, self.settings.cool_down);
        None
    }

    fn bind(
        &self,
        it: &mut Passage,
        is_terminating: bool,
        new: &[&Pod],
        cluster: &ClusterView,
    ) -> Result<(), Refusal> {
        let landing = new
            .first()
            .and_then(|pod| Some((pod, cluster.nodes.iter().find(|node| pod.is_on(&node.name))?)));
        match landing {
            _ if it.phase == Phase::Starting => {}
            Some((pod, node)) => {
                it.check_landing(node)?;
                (it.to, it.replacement) = (node.name.clone(), Some(pod.uid.clone()));
                it.enter(Phase::Starting, self.settings.ready_timeout);
            }
            None if it.phase == Phase::Leaving && !is_terminating => {
                it.enter(Phase::Binding, self.settings.bind_timeout);
            }
            None => {}
        }
        Ok(())
    }

    fn overdue(&self, it: &Passage, new: &[&Pod]) -> Refusal {
        let MoveSettings { bind_timeout, ready_timeout, .. } = self.settings;
        let (code, what, span) = match it.phase {
            Phase::Starting => ("replacement-unready", "was not Ready", ready_timeout),
            Phase::Leaving => ("no-replacement", "was not bound", TO_TERMINATE),
            _ if new.is_empty() => ("no-replacement", "was not created", bind_timeout),
            _ => ("replacement-pending", "was still Pending", bind_timeout),
        };
        it.failure(code, &format!("{what} after {}", duration(span)))
    }

    fn evicted(&mut self, it: &mut Passage) {
        it.enter(Phase::Leaving, TO_TERMINATE);
        self.spend(it);
        self.ledger.note(Outcome::Evicted, &it.uid, it.step(&it.code, &it.reason));
    }

    fn spend(&mut self, it: &Passage) {
        let (pool, node) = (it.pool.clone(), it.from.clone());
        self.ledger.evictions.push(Spent { pool, node, left_ms: Left::of(RATE_WINDOW) });
    }

    /// Each setback in a row doubles the wait.
    pub(super) fn defer(&mut self, it: &Passage, why: &Refusal) {
        let earlier = self.ledger.rests.get(&it.workload).map_or(0, |rest| rest.setbacks);
        let cool_down = self.settings.cool_down;
        let wait = cool_down.saturating_mul(2_u32.saturating_pow(earlier));
        self.rest(
            it,
            &why.code,
            earlier.saturating_add(1),
            wait.min(LONGEST_BACK_OFF.max(cool_down)),
        );
        if !it.repels.is_empty() && earlier + 1 >= MOST_SETBACKS_WITH_A_REPEL {
            self.stop(it, why.clone());
        } else {
            self.ledger.note(Outcome::Deferred, &it.uid, it.step(&why.code, &why.reason));
        }
    }

    fn rest(&mut self, it: &Passage, code: &str, setbacks: u32, span: Duration) {
        let rest = Rest { code: code.to_owned(), setbacks, left_ms: Left::of(span) };
        self.ledger.rests.insert(it.workload.clone(), rest);
    }

    fn stop(&mut self, it: &Passage, mut why: Refusal) {
        why.reason += " No more pods of this workload are moved.";
        self.ledger.note(Outcome::Stopped, &it.uid, it.step(&why.code, &why.reason));
        let (pool, node) = (it.pool.clone(), it.from.clone());
        self.ledger.stops.insert(
            it.workload.clone(),
            Stop { why, pool, node, is_elective: it.is_elective, left_ms: None },
        );
    }
}

impl Passage {
    pub(super) fn await_taint(&mut self) {
        self.enter(Phase::Tainting, FOR_THE_TAINT);
        self.renew_ms = Left::of(RENEW_REPEL_AFTER);
    }

    pub(super) fn evict(&mut self, kin: &[&Pod]) {
        let created = kin.iter().map(|pod| pod.created).max().unwrap_or_default();
        let newest = kin.iter().filter(|pod| pod.created == created);
        self.newest = Newest { created, uids: newest.map(|pod| pod.uid.clone()).collect() };
        self.enter(Phase::Evicting, FOR_THE_ANSWER);
    }

    /// The room that its replacement takes is not known yet, so no other move can be judged. One
    /// that waits for a slow termination holds its predicted room instead.
    pub(super) fn has_the_floor(&self) -> bool {
        match self.phase {
            Phase::Leaving => {
                self.left_ms > Left::of(TO_TERMINATE.saturating_sub(TO_BE_REPLACED_AT_ONCE))
            }
            phase => phase != Phase::Starting,
        }
    }

    pub(super) fn repel(&self) -> Option<Directive> {
        let id = format!("{}.{}", self.serial, self.renewals);
        (self.phase < Phase::Starting)
            .then_some(Directive::Repel { id, seconds: REPEL_FOR.as_secs() })
    }

    fn enter(&mut self, phase: Phase, span: Duration) {
        (self.phase, self.left_ms) = (phase, Left::of(span));
    }

    fn is_replaced_by(&self, pod: &Pod) -> bool {
        let Newest { created, uids } = &self.newest;
        let is_newer = pod.created >= *created && !uids.contains(&pod.uid);
        !pod.is_leaving() && self.replacement.as_ref().map_or(is_newer, |uid| *uid == pod.uid)
    }

    fn check_landing(&self, node: &Node) -> Result<(), Refusal> {
        let flaw = if node.name == self.from {
            return Err(self.failure("came-back", &format!("came back to {}", node.name)));
        } else if node.breach().is_some() {
            "is breached"
        } else if self.repels.contains(&node.name) {
            "has as many"
        } else if self.home.as_ref().is_some_and(|home| !home.includes(node)) {
            "is outside its pool"
        } else {
            return Ok(());
        };
        Err(self.failure("landed-badly", &format!("got {}, which {flaw}", node.name)))
    }

    fn failure(&self, code: &str, what: &str) -> Refusal {
        Refusal::new(code, format!("The replacement of {} {what}.", self.pod))
    }

    fn step(&self, code: &str, reason: impl Into<String>) -> Step {
        let [node, pod, to] = [&self.from, &self.pod, &self.to].map(|text| Some(text.clone()));
        Step { node, pod, to, ..Step::new(Action::Move, code, reason).in_pool(&self.pool) }
    }
}
