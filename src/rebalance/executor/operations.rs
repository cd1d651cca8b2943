//! One round of all operations: those under way are taken further, and new ones begin.

use std::{borrow::Cow, collections::BTreeMap, mem};

use super::{
    admission::Admission, carriers, conclusion, pace, store::PendingResult, waiting::WaitingTimes,
};
use crate::{
    config::{OrAuto, PoolPolicy},
    model::{Code, Moment, Refusal},
    rebalance::{
        Answer, Command, Inputs,
        ledger::{Ledger, Operation, OperationEntry},
        operation::{
            Claim, Declined, Offer, OperationState, Progress, Remaining, Round, Situation,
        },
        planner::{HostProposal, Planning, Proposal},
        problem::{Problem, ProblemKind},
        remedy::{Remedy, RemedyKind},
        step::{Action, Step},
        view::Node,
    },
};

/// A command, with the operation that waits for its answer.
pub(super) type Call = (Option<u64>, Command);

pub(super) struct Operations<'a, 'l> {
    inputs: Inputs<'a>,
    pub ledger: &'l mut Ledger,
    pub admission: Admission<'a>,
    /// To be made once the ledger is saved.
    pub calls: Vec<Call>,
    /// A step for each proposal that waits, with the reason.
    pub waiting: Vec<Step>,
    /// That of a replacement or a higher request, which is not in this round's simulation.
    has_taken_room: bool,
}

impl<'a, 'l> Operations<'a, 'l> {
    pub(super) fn new(inputs: Inputs<'a>, planning: &Planning, ledger: &'l mut Ledger) -> Self {
        Self {
            inputs,
            ledger,
            admission: Admission::new(inputs, &planning.plan),
            calls: Vec::new(),
            waiting: Vec::new(),
            has_taken_room: false,
        }
    }

    /// Takes further the operations whose problem `is_ours`.
    pub(super) fn follow(
        &mut self,
        planning: &Planning,
        results: &[PendingResult],
        is_ours: impl Fn(&ProblemKind) -> bool,
    ) {
        if self.ledger.operations.is_empty() {
            return;
        }
        let best_remedies = self.best_remedies(planning);
        for entry in mem::take(&mut self.ledger.operations) {
            let operation = match entry {
                OperationEntry::Known(operation) if is_ours(&operation.state.problem) => operation,
                other => {
                    self.ledger.operations.push(other);
                    continue;
                }
            };
            let state = &operation.state;
            let situation = match best_remedies.get(&state.uid) {
                None => Situation::Solved,
                Some(Some(best)) if *best < operation.remedy.kind() => Situation::HasBetterRemedy,
                Some(_) => Situation::Open,
            };
            if state.is_tentative() {
                // It is `begin` that renews it, or ends it.
                self.ledger.operations.push(OperationEntry::Known(operation));
            } else {
                let answer = answer_to(state.id, results);
                self.advance(operation, answer, situation);
            }
        }
    }

    /// By the UID of a pod that should move or a node that should go, where that may be worked on.
    fn best_remedies(&self, planning: &Planning) -> BTreeMap<String, Option<RemedyKind>> {
        let to_move = planning.problems().filter(|it| it.kind.calls_for_a_move());
        let pods = to_move.map(|it| (&it.pod.uid, it.node));
        let hosts = planning.bad_hosts.iter().map(|(it, _)| (&it.node.uid, it.node));
        let open = pods.chain(hosts).filter(|(_, node)| self.may_act_on(node));
        let mut best: BTreeMap<_, _> = open.map(|(uid, _)| (uid.clone(), None)).collect();
        let proposed = planning.proposals.iter().map(|it| (&it.problem.pod.uid, &it.offer.remedy));
        let begun = self.ledger.known_operations().map(|it| (&it.state.uid, &it.remedy));
        for (uid, kind) in proposed.chain(begun).map(|(uid, remedy)| (uid, remedy.kind())) {
            // A resize takes no pod off its node, so it is no better way to do that.
            if let Some(best) = best.get_mut(uid)
                && kind != RemedyKind::Resize
            {
                *best = Some(best.map_or(kind, |best: RemedyKind| best.min(kind)));
            }
        }
        best
    }

    /// Begins each proposal that may begin, and notes in the plan what the others wait for.
    /// `wait_of` is what a problem has to wait for, whatever its remedy.
    pub(super) fn begin(
        &mut self,
        planning: &mut Planning<'a>,
        now: Moment,
        is_ours: impl Fn(&ProblemKind) -> bool,
        wait_of: impl Fn(&Problem) -> Option<Refusal>,
    ) {
        pace::end_doubtful_streaks(self.inputs.cluster, self.ledger);
        let mut renewed = Vec::new();
        for proposal in &planning.proposals {
            if !self.may_act_on(proposal.problem.node) {
                continue;
            }
            let wait =
                self.freeze_of(proposal.problem.node, now).or_else(|| wait_of(&proposal.problem));
            match self.try_to_begin(proposal, wait) {
                Ok((id, waits)) => {
                    renewed.push(id);
                    if let Some(at) = proposal.step {
                        planning.plan.steps[at].waits = waits;
                    }
                }
                Err(why) => {
                    let Problem { pod, node, .. } = proposal.problem;
                    let is_a_move = proposal.problem.kind.calls_for_a_move();
                    let action = if is_a_move { Action::Move } else { Action::Resize };
                    self.waiting.push(Step::refusing(action, &why).on(node).of(pod));
                    self.advise_of_a_backoff(proposal, &why, &mut planning.plan.steps);
                    if let Some(at) = proposal.step {
                        planning.plan.steps[at].wait_for(&why, now);
                    }
                }
            }
        }

        let is_dropped = |entry: &mut OperationEntry| {
            entry.known().is_some_and(|Operation { state, .. }| {
                state.is_tentative() && is_ours(&state.problem) && !renewed.contains(&state.id)
            })
        };
        for entry in self.ledger.operations.extract_if(.., is_dropped).collect::<Vec<_>>() {
            if let OperationEntry::Known(mut operation) = entry {
                let why = Refusal::new(Code::Outdated, "The plan no longer allows this move.");
                conclusion::cancelled(&mut operation.state, why, self.ledger);
            }
        }
    }

    /// The same for the replacing of nodes.
    pub(super) fn begin_replacements(
        &mut self,
        planning: &mut Planning<'a>,
        now: Moment,
        waiting: &WaitingTimes,
    ) {
        for (problem, proposal) in &planning.bad_hosts {
            let Some(HostProposal { offer, step }) = proposal else { continue };
            if !self.may_act_on(problem.node) {
                continue;
            }
            let kind = ProblemKind::LastingFault { cause: problem.cause };
            let state = self.new_state(&kind, &problem.node.uid, offer);
            let due = waiting.check_node(now, &kind, problem.node, self.inputs.policy);
            let admitted =
                match self.freeze_of(problem.node, now).or(due.err()).or(offer.waits.clone()) {
                    Some(why) => Err(why),
                    None => self.admission.admit(None, &state, self.ledger),
                };
            let step = &mut planning.plan.steps[*step];
            match admitted {
                Ok(()) => {
                    self.ledger.next_serial();
                    step.waits = self.start(state, offer.remedy.clone());
                }
                Err(why) => {
                    self.waiting.push(offer.step.held_up_by(&why));
                    step.wait_for(&why, now);
                }
            }
        }
    }

    /// Returns the id of its operation, and what that waits for unless it has ended.
    fn try_to_begin(
        &mut self,
        Proposal { problem, offer, .. }: &Proposal<'a>,
        wait: Option<Refusal>,
    ) -> Result<(u64, Option<Code>), Refusal> {
        let begun = self
            .ledger
            .known_operations()
            .find(|it| it.state.uid == problem.pod.uid && it.remedy.kind() == offer.remedy.kind());
        let begun = begun.map(|operation| operation.state.clone());
        if let Some(state) = &begun
            && (!state.is_tentative() || self.has_taken_room)
        {
            return Ok((state.id, Some(Code::EarlierMove)));
        }
        if let Some(why) = wait.or_else(|| offer.waits.clone()) {
            return Err(why);
        }
        let mut state = self.new_state(&problem.kind, &problem.pod.uid, offer);
        if let Some(begun) = &begun {
            (state.id, state.remaining, state.age_ms) = (begun.id, begun.remaining, begun.age_ms);
        }
        self.admission.check_limits(&state, self.ledger)?;
        let mut remedy = offer.remedy.clone();
        if state.takes_room() {
            let offer = self.propose_again(problem, remedy.kind())?;
            (remedy, state.claims) = (offer.remedy, offer.claims);
            state.step.to = offer.step.to;
            // A higher request may come out smaller now, and the reason has its figure.
            if !state.needs_room() {
                state.step.reason = offer.step.reason;
                self.has_taken_room = true;
            }
        }
        self.admission.admit(Some(problem.pod), &state, self.ledger)?;

        let id = state.id;
        if begun.is_some() {
            self.ledger.operations.retain(|entry| entry.known().is_none_or(|it| it.state.id != id));
        } else {
            self.ledger.next_serial();
        }
        Ok((id, self.start(state, remedy)))
    }

    fn start(&mut self, state: OperationState, remedy: Remedy) -> Option<Code> {
        let operation = Box::new(Operation { state, remedy, later_fields: <_>::default() });
        self.advance(operation, None, Situation::Open)
    }

    /// By itself, against the cluster as it is now.
    fn propose_again(
        &self,
        problem: &Problem<'a>,
        kind: RemedyKind,
    ) -> Result<Offer<Remedy>, Refusal> {
        let later = || Refusal::new(Code::EarlierMove, "It has to wait for an earlier move.");
        if self.has_taken_room {
            return Err(later());
        }
        match Remedy::propose(kind, problem, None, self.admission.scheduling(&problem.kind)) {
            Ok(Offer { waits: Some(why), .. }) => Err(why),
            Ok(offer) => Ok(offer),
            Err(Declined::NotApplicable | Declined::Unsuitable(_) | Declined::Refused(_)) => {
                Err(later())
            }
        }
    }

    fn new_state(&self, problem: &ProblemKind, uid: &str, offer: &Offer<Remedy>) -> OperationState {
        let relocation = self.ledger.relocations.get(uid).and_then(|it| it.known());
        let for_this_cause =
            relocation.filter(|it| Some(it.cause) == problem.cause() && it.departure.is_none());
        OperationState {
            id: self.ledger.serial.saturating_add(1),
            problem: problem.clone(),
            step: offer.step.clone(),
            uid: uid.to_owned(),
            claims: offer.claims.clone(),
            remaining: Remaining::of(offer.timeout),
            age_ms: 0,
            replacement: None,
            earlier_nodes: for_this_cause.map(|it| it.earlier_nodes.clone()).unwrap_or_default(),
            earlier_moves: relocation.map_or(0, |it| it.moves),
        }
    }

    /// Puts the operation back in the ledger and returns what it waits for, unless it has ended.
    fn advance(
        &mut self,
        mut operation: Box<Operation>,
        answer: Option<&Answer>,
        situation: Situation,
    ) -> Option<Code> {
        let Operation { state, remedy, .. } = &mut *operation;
        let policy = policy_for(state, self.inputs);
        let node_is_draining = self.ledger.evictions.iter().any(|it| it.node == state.node());
        let mut round = Round {
            cluster: self.inputs.cluster,
            policy: &policy,
            answer,
            situation,
            node_is_draining,
            launched_for: &self.inputs.history.launched_for,
        };
        let (was_tentative, was_unbound) = (state.is_tentative(), state.needs_room());
        let waits = loop {
            match remedy.advance(state, &round) {
                Progress::Acted(note) => {
                    conclusion::acted(state, note, self.ledger);
                    round.answer = None;
                    continue;
                }
                Progress::Wait(code) => break Some(code),
                Progress::Call(code, commands) => {
                    self.calls.extend(commands.into_iter().map(|call| (Some(state.id), call)));
                    break Some(code);
                }
                Progress::Done(note) => {
                    pace::extend_streak(state, self.inputs.cluster, self.ledger);
                    conclusion::done(state, note, &policy, self.ledger);
                }
                Progress::Cancelled(why) => conclusion::cancelled(state, why, self.ledger),
                Progress::Deferred(why, retry) => {
                    conclusion::deferred(state, why, retry, self.ledger);
                }
                Progress::Undone(why, retry) => conclusion::undone(state, why, retry, self.ledger),
                Progress::Rest(why, retry) => {
                    _ = conclusion::back_off(state, &why, retry, self.ledger);
                }
                Progress::Failed(why) => conclusion::failed(state, why, &policy, self.ledger),
            }
            self.calls.extend(remedy.undo(state, &round).into_iter().map(|call| (None, call)));
            break None;
        };
        self.has_taken_room |= was_tentative && state.replacement.is_some();
        if was_unbound && !state.needs_room() {
            carriers::note_relocation(state, self.inputs.cluster, self.ledger);
        }
        if waits.is_some() {
            state.step.waits.clone_from(&waits);
            self.ledger.operations.push(OperationEntry::Known(operation));
        }
        waits
    }

    /// A remedy that has no step of its own in the plan still says there why it pauses.
    fn advise_of_a_backoff(&self, proposal: &Proposal, why: &Refusal, steps: &mut Vec<Step>) {
        let has_failed = |key: String| {
            self.ledger.backoffs.get(&key).is_some_and(|it| it.why.reason == why.reason)
        };
        let mut keys = proposal.offer.claims.iter().filter_map(Claim::backoff_key);
        let advice =
            Step { pool: proposal.offer.step.pool.clone(), ..Step::refusing(Action::Advise, why) };
        if proposal.step.is_none() && keys.any(has_failed) && !steps.contains(&advice) {
            steps.push(advice);
        }
    }

    fn freeze_of(&self, node: &Node, now: Moment) -> Option<Refusal> {
        self.inputs.cluster.view.freezes.wait_in(&node.pool, now)
    }

    fn may_act_on(&self, node: &Node) -> bool {
        self.inputs.policy.of_pool(&node.pool).moves_pods()
    }
}

fn policy_for<'a>(state: &OperationState, inputs: Inputs<'a>) -> Cow<'a, PoolPolicy> {
    let mut policy = Cow::Borrowed(inputs.policy.of_pool(state.pool()));
    if state.problem == ProblemKind::Migration {
        // Someone is watching it.
        policy.to_mut().moves.cool_down = OrAuto::Fixed(pace::SHORT_COOL_DOWN);
    }
    policy
}

fn answer_to(id: u64, results: &[PendingResult]) -> Option<&Answer> {
    results.iter().rev().find_map(|result| match result {
        PendingResult::Answered { operation, answer } if *operation == id => Some(answer),
        _ => None,
    })
}
