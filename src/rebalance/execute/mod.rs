//! Carries a plan out: a state machine from views and answers to commands.
//!
//! Every replica runs each round, so that all publish the same plan. Only the leader takes the
//! commands. A round's commands come in order: releases, the ledger, and then what the ledger has
//! reserved, which is dropped unless that write succeeded.

mod command;
mod directives;
mod drain;
pub(crate) mod election;
mod follow;
mod gate;
mod holdings;
mod ledger;
mod pacing;
mod rooms;
mod watches;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    mem,
    time::Duration,
};

pub(crate) use command::{Answer, Command, Eviction, NodeRef, Placeholder, Stored};
pub(crate) use drain::Drain;
use follow::Follower;
use gate::Gate;
pub(crate) use ledger::{Deed, Ledger, Outcome};
use watches::Stopwatches;

use super::{Action, ClusterView, Plan, Step, plan, plan::Scope, view::Pod};
use crate::{
    config::{Config, Mode},
    model::{Directive, Moment, text::duration},
};

/// Writes to Nodes in one round, and deeds in the ledger.
const BATCH: usize = 64;
/// A ledger that stays ahead of the Nodes for this long was restored from another cluster.
const LONGEST_LAG: Duration = Duration::from_mins(10);

#[derive(Debug)]
pub(crate) struct Executor {
    config: Config,
    /// With when its waits began to run. `None` until the API server has been asked.
    stored: Option<(Stored, Moment)>,
    /// What has happened since the ledger was last written.
    unrecorded: Vec<Happening>,
    /// How many of those this round has put in its ledger.
    drafted: usize,
    wide_events: BTreeSet<Scope>,
    settling: Stopwatches,
    untidy: Stopwatches,
    abandoned: Stopwatches,
    lagging_since: Option<Moment>,
    /// The version of each Node at which a write was answered. Another would only conflict.
    answered: BTreeMap<String, u64>,
    round_began: Moment,
    commands: VecDeque<Command>,
    news: Vec<News>,
}

#[derive(Debug)]
enum Happening {
    Wrote { uid: String, step: Step },
    Evicted { serial: u64, answer: Answer },
}

#[derive(Debug)]
pub(crate) struct News {
    pub deed: Deed,
    /// This replica put it in the ledger.
    pub is_own: bool,
}

impl Executor {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            config: config.clone(),
            stored: None,
            unrecorded: Vec::new(),
            drafted: 0,
            wide_events: BTreeSet::new(),
            settling: Stopwatches::default(),
            untidy: Stopwatches::default(),
            abandoned: Stopwatches::default(),
            lagging_since: None,
            answered: BTreeMap::new(),
            round_began: Moment::START,
            commands: VecDeque::new(),
            news: Vec::new(),
        }
    }

    /// Takes in the ledger as it was seen at `now`, unless a later version is known.
    pub(crate) fn hear(&mut self, now: Moment, stored: Stored) {
        let known = self.stored.as_ref().map(|(known, _)| known.version);
        if stored.version.is_none() || Some(stored.version) > known {
            self.keep(now, stored, false);
        }
    }

    /// Plans, and replaces the commands that are due.
    pub(crate) fn round(&mut self, now: Moment, mut cluster: ClusterView) -> Plan {
        (self.round_began, self.drafted) = (now, self.unrecorded.len());
        self.settling.run(now, watches::settling(&cluster));
        self.abandoned.run(now, watches::abandoned(&cluster));
        let read = self.stored.as_ref().and_then(|(stored, since)| {
            Some((stored.ledger.clone()?.aged(now.since(*since)), stored.version))
        });
        let mut ledger = read.as_ref().map(|(ledger, _)| ledger.clone()).unwrap_or_default();
        let read = read
            .filter(|_| self.config.mode != Mode::Observe && !self.lags(now, &ledger, &cluster));
        if read.is_some() {
            self.catch_up(&mut ledger, &cluster);
        }

        let written: Vec<_> = cluster.nodes.iter().map(|node| node.directive.clone()).collect();
        holdings::assume_reserved(&ledger, &mut cluster.nodes);
        cluster.past = holdings::past(&ledger, &cluster);
        cluster.past.wide_events.append(&mut self.wide_events);
        let mut plan = plan(&cluster, &self.config);
        self.untidy.run(now, watches::untidy(&plan));
        self.wide_events.clone_from(&plan.wide_events);

        self.answered.retain(|name, version| {
            cluster.nodes.iter().any(|node| node.version == *version && node.name == *name)
        });
        self.commands = self.releases(now, &cluster, &written, &plan, &ledger);
        if let Some((before, version)) = read {
            let reserved = self.reserve(now, &cluster, &written, &mut plan, &mut ledger);
            if ledger == before {
                self.unrecorded.clear();
            } else {
                self.commands.push_back(Command::Record { ledger: Box::new(ledger), version });
            }
            self.commands.extend(reserved);
        } else if self.stored.is_some() {
            let held_up = plan
                .steps
                .iter_mut()
                .filter(|it| matches!(it.action, Action::Quarantine | Action::Move));
            held_up.for_each(|step| step.waits = Some("ledger".to_owned()));
        }
        plan
    }

    pub(crate) fn next_command(&mut self) -> Option<Command> {
        self.commands.pop_front()
    }

    /// Call it for each command before the next is taken.
    pub(crate) fn answer(&mut self, command: Command, answer: &Answer) {
        let (node, step) = match (command, answer.clone()) {
            (Command::Record { ledger, .. }, Answer::Recorded(version)) => {
                self.unrecorded.drain(..self.drafted);
                let stored = Stored { version: Some(version), ledger: Some(*ledger) };
                return self.keep(self.round_began, stored, true);
            }
            (Command::Record { .. }, _) => return self.commands.clear(),
            (Command::Evict(Eviction { serial, .. }), answer) => {
                return self.unrecorded.push(Happening::Evicted { serial, answer });
            }
            (Command::Hold(_), Answer::Unknown) => {
                return self.commands.retain(|next| !matches!(next, Command::Hold(_)));
            }
            (Command::Hold(_) | Command::Vacate { .. }, _) => return,
            (Command::Direct { node, step, .. }, _) => (node, step),
            (Command::Unmark { node, step }, _) => (node, Some(step)),
        };
        match answer {
            Answer::Done | Answer::Outdated => _ = self.answered.insert(node.name, node.version),
            // The next would fail as well, and the round would outlast its view.
            _ => self
                .commands
                .retain(|next| matches!(next, Command::Record { .. } | Command::Evict(_))),
        }
        let is_kept = *answer == Answer::Done && self.unrecorded.len() < 2 * BATCH;
        let step = step.filter(|_| is_kept && self.config.mode != Mode::Observe);
        self.unrecorded.extend(step.map(|step| Happening::Wrote { uid: node.uid, step }));
    }

    pub(crate) fn take_news(&mut self) -> Vec<News> {
        mem::take(&mut self.news)
    }

    /// As last seen.
    pub(crate) fn moves_in_flight(&self) -> usize {
        let ledger = self.stored.as_ref().and_then(|(stored, _)| stored.ledger.as_ref());
        ledger.map_or(0, |ledger| ledger.moves.len())
    }

    fn keep(&mut self, since: Moment, stored: Stored, is_own: bool) {
        // The deeds in the first ledger that is seen are history, not news.
        if let Some(earlier) = self.stored.as_ref().and_then(|(earlier, _)| earlier.ledger.as_ref())
        {
            let journal = stored.ledger.iter().flat_map(|ledger| &ledger.journal);
            let new = journal.filter(|deed| deed.serial > earlier.serial);
            self.news.extend(new.map(|deed| News { deed: deed.clone(), is_own }));
        }
        self.stored = Some((stored, since));
    }

    fn lags(&mut self, now: Moment, ledger: &Ledger, cluster: &ClusterView) -> bool {
        let since = self.lagging_since.unwrap_or(now);
        self.lagging_since = holdings::is_ahead(ledger, cluster).then_some(since);
        self.lagging_since.is_some_and(|since| now.since(since) < LONGEST_LAG)
    }

    fn catch_up(&self, ledger: &mut Ledger, cluster: &ClusterView) {
        let recorded = ledger.journal.len();
        let mut follower = Follower { ledger, settings: self.config.moves };
        for happening in &self.unrecorded {
            match happening {
                Happening::Wrote { uid, step } => {
                    follower.ledger.note(Outcome::Done, uid, step.clone());
                }
                Happening::Evicted { serial, answer } => follower.hear(*serial, answer),
            }
        }
        follower.advance(cluster);
        holdings::review(ledger, cluster);
        ledger.journal.drain(..ledger.journal.len().saturating_sub(BATCH).min(recorded));
    }

    /// What needs no reservation.
    fn releases(
        &self,
        now: Moment,
        cluster: &ClusterView,
        written: &[Option<Directive>],
        plan: &Plan,
        ledger: &Ledger,
    ) -> VecDeque<Command> {
        let observes = self.config.mode == Mode::Observe;
        // The ledger may know of a wide event that this replica would take to be over.
        if self.stored.is_none() && !observes {
            return VecDeque::new();
        }
        let wanted = |node: &_| directives::wanted(node, plan, ledger).filter(|_| !observes);
        let changes = directives::changes(cluster, written, wanted, plan).into_iter();
        let changes = changes.filter(|change| {
            (observes || !change.needs_the_ledger(plan))
                && !self.answered.contains_key(&change.node.name)
        });
        let wait = self.config.dead_agent_after;
        let abandoned = cluster.nodes.iter().filter(|node| {
            self.abandoned.elapsed(now, &node.name) >= wait
                && !self.answered.contains_key(&node.name)
        });
        let unmark = abandoned.map(|node| {
            let reason = format!("It has had no agent for {}, so its marks go.", duration(wait));
            let step = Step::new(Action::Release, "dead-agent", reason).on(node);
            Command::Unmark { node: NodeRef::of(node), step }
        });
        let writes = changes.map(|change| change.command(plan)).chain(unmark).take(BATCH / 2);
        writes.chain(rooms::surplus(ledger, cluster).take(BATCH)).collect()
    }

    /// What may be done once `ledger` is written.
    fn reserve(
        &self,
        now: Moment,
        cluster: &ClusterView,
        written: &[Option<Directive>],
        plan: &mut Plan,
        ledger: &mut Ledger,
    ) -> Vec<Command> {
        ledger.wide_events.clone_from(&plan.wide_events);
        for node in cluster.nodes.iter().filter(|node| plan.yielding.contains(&node.name)) {
            ledger.yielded.extend(node.breach().map(|open| (node.name.clone(), open.id.clone())));
        }
        let mut gate = Gate::new(ledger, cluster, &self.config);
        let mut commands = Vec::new();
        if self.config.mode == Mode::Rebalance {
            let after = self.config.moves.after;
            let has_settled = |pod: &Pod| {
                self.settling.elapsed(now, pod.node.as_deref().unwrap_or_default()) >= after
            };
            let eviction = gate.admit_a_move(plan, |wanted| match wanted.pod.workload() {
                Some(workload) if wanted.purpose.is_elective() => {
                    self.untidy.elapsed(now, &workload.uid) >= after
                }
                _ => has_settled(&wanted.pod),
            });
            commands.extend(eviction.map(Command::Evict));
            commands.extend(rooms::make(
                gate.ledger,
                cluster,
                plan,
                &self.config.placeholders,
                has_settled,
            ));
        } else {
            gate.ledger.rooms.clear();
        }
        let wanted = |node: &_| directives::wanted(node, plan, gate.ledger);
        let mut changes = directives::changes(cluster, written, wanted, plan);
        changes.retain(|change| {
            change.needs_the_ledger(plan) && !self.answered.contains_key(&change.node.name)
        });
        for change in changes {
            if commands.iter().filter(|it| matches!(it, Command::Direct { .. })).count()
                >= BATCH / 2
            {
                break;
            }
            let admitted =
                change.directive.as_ref().map_or(Ok(()), |it| gate.admit(change.node, it));
            match (admitted, change.step) {
                (Ok(()), _) => commands.push(change.command(plan)),
                (Err(why), Some(at)) => plan.steps[at].waits = Some(why.code),
                (Err(_), None) => {}
            }
        }
        commands
    }
}

#[cfg(test)]
mod tests;
