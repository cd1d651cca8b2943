//! The round of `partywall migrate`, which empties cordoned nodes. Its operations are in the
//! aggregator's ledger, so each counts the other's claims. The cordons and the pods that are left
//! say how far it has come.

use std::collections::VecDeque;

use super::{
    move_history,
    operations::{Call, Operations},
    stops,
    store::{LedgerStore, PendingResult},
};
use crate::{
    config::Policy,
    model::{Code, Moment, Refusal},
    rebalance::{
        Answer, Command, Inputs,
        eligibility::consent,
        migration::{plan_drain, trust_the_marks},
        plan::Plan,
        problem::{Problem, ProblemKind},
        step::Step,
        view::{ClusterIndex, ClusterView},
    },
};

#[derive(Debug, Default)]
pub(crate) struct Migrator {
    policy: Policy,
    waves: Vec<Vec<String>>,
    /// The last wave that has begun.
    wave: usize,
    /// Its news include those of the aggregator, which follows these moves too.
    pub store: LedgerStore,
    calls: VecDeque<Call>,
    /// The operation whose command was last taken.
    asking: Option<u64>,
}

impl Migrator {
    pub(crate) fn new(policy: Policy, waves: Vec<Vec<String>>) -> Self {
        Self { policy, waves, ..Self::default() }
    }

    /// For a node that has joined the pool since.
    pub(crate) fn include(&mut self, node: &String) {
        if !self.waves.iter().flatten().any(|known| known == node) {
            self.waves.push(vec![node.clone()]);
        }
    }

    /// The plan has every pod that is left, as a move or a refusal.
    pub(crate) fn round(&mut self, now: Moment, mut view: ClusterView) -> Result<Plan, Refusal> {
        self.calls.clear();
        let (mut ledger, obstacle) = self.store.open(now, &view);
        if let Some(why) = obstacle {
            return Err(why);
        }
        trust_the_marks(&mut view);
        let cluster = &ClusterIndex::of(&view);
        stops::expire(&mut ledger, cluster);
        stops::lift_on_request(&mut ledger, cluster);
        let history = &move_history::of(&ledger, cluster, &self.policy);
        let inputs = Inputs { cluster, policy: &self.policy, history };
        let mut planning = plan_drain(inputs, &self.waves);

        let is_ours = |problem: &ProblemKind| *problem == ProblemKind::Migration;
        let wait_of = |problem: &Problem| {
            let is_due = self.has_begun(Some(&problem.node.name));
            if !is_due {
                return Some(Refusal::new(Code::Settling, "Its wave has not begun."));
            }
            consent::check_listed(problem.pod, &cluster.view.catalogue).err()
        };
        let mut operations = Operations::new(inputs, &planning, &mut ledger);
        operations.follow(&planning, self.store.pending(), is_ours);
        operations.begin(&mut planning, now, is_ours, wait_of);
        let Operations { calls, mut waiting, .. } = operations;
        self.calls.extend(self.store.save(ledger).map(|command| (None, command)));
        self.calls.extend(calls);

        waiting.retain(|step| Self::takes_a_person(&step.code));
        let plan = Plan { blockers: waiting, ..planning.plan };
        let keeps_its_wave_going =
            |step: &Step| !Self::waits_for_a_person(step) && self.has_begun(step.node.as_ref());
        if !plan.steps.iter().any(keeps_its_wave_going) && self.wave + 1 < self.waves.len() {
            self.wave += 1;
        }
        Ok(plan)
    }

    /// Nothing that a drain does can end such a wait, so it holds up no other wave.
    pub(crate) fn waits_for_a_person(step: &Step) -> bool {
        step.waits.as_ref().is_some_and(Self::takes_a_person)
    }

    fn takes_a_person(code: &Code) -> bool {
        matches!(
            code,
            Code::ReadyBuffer
                | Code::WorkloadUnready
                | Code::WorkloadPending
                | Code::CouldLandBadly
                | Code::RollingOut
                | Code::Frozen
        )
    }

    fn has_begun(&self, node: Option<&String>) -> bool {
        self.waves.iter().take(self.wave + 1).flatten().any(|name| Some(name) == node)
    }

    /// Give its answer to `handle_answer` before the next is taken.
    pub(crate) fn next_command(&mut self) -> Option<Command> {
        let command;
        (self.asking, command) = self.calls.pop_front()?;
        Some(command)
    }

    pub(crate) fn handle_answer(&mut self, command: &Command, answer: &Answer) {
        if let Some(operation) = self.asking.take() {
            self.store.add_pending(PendingResult::Answered { operation, answer: answer.clone() });
        }
        if matches!(command, Command::SaveLedger { .. }) && !self.store.handle_answer(answer) {
            self.calls.clear();
        }
    }

    pub(crate) fn moves_in_flight(&self) -> usize {
        let operations = self.store.ledger().known_operations();
        operations.filter(|it| it.state.problem == ProblemKind::Migration).count()
    }
}
