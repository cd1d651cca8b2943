//! The aggregator's round.
//!
//! Every replica runs each round, so that all publish the same plan. Only the leader takes the
//! commands. They come in order: releases, the ledger, and then what the ledger has reserved, which
//! is dropped unless the ledger was saved.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use super::{
    carriers,
    directives::{self, Change},
    drains,
    game_servers::GameServerLabels,
    move_history,
    operations::{Call, Operations},
    replacements, slots, stops,
    store::{LedgerStore, PendingResult},
    waiting::WaitingTimes,
    writes::NodeWrites,
};
use crate::{
    config::Policy,
    model::{Code, Directive, Moment, Refusal, text::duration},
    rebalance::{
        Answer, Command, Inputs, NodeRef, blockers,
        ledger::{Ledger, OperationEntry},
        operation::Claim,
        plan::Plan,
        planner::Planning,
        step::{Action, Step},
        view::{BackendError, ClusterIndex, ClusterView, Scope},
    },
};

/// Of each kind, so that a round does not outlast its view.
const MOST_WRITES: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct Executor {
    policy: Arc<Policy>,
    pub store: LedgerStore,
    waiting: WaitingTimes,
    node_writes: NodeWrites,
    server_labels: GameServerLabels,
    /// For a replica that cannot save them.
    wide_events: BTreeSet<Scope>,
    round_began: Moment,
    calls: VecDeque<Call>,
    /// The operation whose command was last taken.
    asking: Option<u64>,
}

impl Executor {
    pub(crate) fn new(policy: Policy) -> Self {
        Self { policy: policy.into(), ..Self::default() }
    }

    /// It holds from the next round on. Waits and operations go on.
    pub(crate) fn set_policy(&mut self, policy: Arc<Policy>) {
        self.policy = policy;
    }

    /// Plans, and replaces the commands that are due.
    pub(crate) fn round(&mut self, now: Moment, mut view: ClusterView) -> Plan {
        self.round_began = now;
        let (mut ledger, obstacle) = self.store.open(now, &view);
        let may_reserve = self.policy.marks_nodes() && obstacle.is_none();

        // 1. Bring the ledger up to date with the cluster.
        slots::note_node_writes(self.store.pending(), &mut ledger);
        if may_reserve {
            slots::reconcile(&mut ledger, &ClusterIndex::of(&view));
        }
        let written: Vec<_> = view.nodes.iter().map(|node| node.directive.clone()).collect();
        slots::assume_reserved(&ledger, &mut view.nodes);
        let cluster = &ClusterIndex::of(&view);
        stops::expire(&mut ledger, cluster);
        stops::lift_on_request(&mut ledger, cluster);
        carriers::stop_carriers(&mut ledger, cluster, &self.policy);
        replacements::watch_nodes_launched_for_room(&mut ledger, cluster, &self.policy);
        replacements::stop_after_bad_successors(&mut ledger, cluster);
        if self.store.take_loss() {
            self.waiting.settle_again(now);
        }
        self.waiting.handle_nodes(now, cluster, &written);
        self.node_writes.forget_what_is_past(now, cluster);

        // 2. Plan.
        let policy = &*Arc::clone(&self.policy);
        let mut history = move_history::of(&ledger, cluster, policy);
        history.wide_events.append(&mut self.wide_events);
        history.untainted = self.waiting.untainted_nodes(now);
        history.due_for_replacement = self.waiting.due_for_replacement(now, cluster, policy);
        let inputs = Inputs { cluster, policy, history: &history };
        let mut planning = Planning::make(inputs);
        self.waiting.handle_problems(now, cluster, &planning);
        self.wide_events.clone_from(&planning.plan.wide_events);
        drains::plan(now, &self.waiting, inputs, &mut planning.plan);

        // 3. Act.
        self.calls = self.releases(inputs, &written, &planning.plan, &ledger);
        let mut held_up = self.own_troubles(inputs, &ledger);
        if may_reserve {
            held_up.extend(self.reserve(inputs, &written, &mut planning, ledger));
        } else if let Some(why) = obstacle
            && (policy.marks_nodes() || why.code == Code::ApiUnreachable)
        {
            hold_everything_up(&mut planning.plan, &why);
            held_up.push(Step::refusing(Action::Advise, &why));
        }
        if policy.marks_nodes() && view.api_outage.is_none() {
            let labels = self.server_labels.commands(now, cluster, policy);
            self.calls.extend(labels.into_iter().map(|command| (None, command)));
        }

        held_up.extend(planning.obstacles);
        let mut plan = planning.plan;
        plan.blockers = blockers::among(&held_up, &plan, cluster);
        plan
    }

    /// What needs no reservation.
    fn releases(
        &self,
        inputs: Inputs,
        written: &[Option<Directive>],
        plan: &Plan,
        ledger: &Ledger,
    ) -> VecDeque<Call> {
        let (now, cluster) = (self.round_began, inputs.cluster);
        // Until the ledger is read, it is not known which taints an operation needs.
        if !self.policy.marks_nodes() || !self.store.has_been_asked() {
            return VecDeque::new();
        }
        let mut commands = self.node_writes.trials(now, ledger, cluster);
        for change in self.due_changes(inputs, written, plan, ledger) {
            if !change.needs_the_ledger(plan) {
                commands.push(change.command(plan));
            }
        }
        let wait = self.policy.dead_agent_after;
        for node in &cluster.view.nodes {
            if !self.node_writes.may_write(now, node) {
                continue;
            }
            if let Some(order) = node.orders.iter().find(|it| it.is_over(now.unix_seconds())) {
                let reason = format!("The {} by hand has reached its end.", order.action);
                let step = Step::new(Action::Release, Code::OrderEnded, reason).on(node);
                let (node, kind) = (NodeRef::of(node), order.action);
                commands.push(Command::EndOrder { node, kind, step });
            } else if self.waiting.without_an_agent_for(now, node) >= wait
                && !node.is_quarantined_by_hand()
                && !node.is_running_unheard
            {
                let reason =
                    format!("It has had no agent for {}, so its marks go.", duration(wait));
                let step = Step::new(Action::Release, Code::DeadAgent, reason).on(node);
                commands.push(Command::RemoveMarks { node: NodeRef::of(node), step });
            }
        }
        for (node, withdrawal) in replacements::withdrawals(cluster, ledger) {
            if self.node_writes.may_write(now, node) {
                commands.push(withdrawal);
            }
        }
        commands.truncate(MOST_WRITES);
        commands.extend(orphaned_placeholders(cluster, ledger).take(MOST_WRITES));
        commands.into_iter().map(|command| (None, command)).collect()
    }

    /// Queues the ledger and what it reserves. Returns a step for each proposal that waits.
    fn reserve<'a>(
        &mut self,
        inputs: Inputs<'a>,
        written: &[Option<Directive>],
        planning: &mut Planning<'a>,
        mut ledger: Ledger,
    ) -> Vec<Step> {
        let now = self.round_began;
        ledger.wide_events.clone_from(&planning.plan.wide_events);
        let mut operations = Operations::new(inputs, planning, &mut ledger);
        operations.follow(planning, self.store.pending(), |_| true);
        operations.begin(
            planning,
            now,
            |_| true,
            |it| self.waiting.check_pod(now, it, inputs).err(),
        );
        operations.begin_replacements(planning, now, &self.waiting);
        let Operations { mut admission, mut calls, waiting, .. } = operations;

        let plan = &mut planning.plan;
        let mut changes = self.due_changes(inputs, written, plan, &ledger);
        changes.retain(|change| change.needs_the_ledger(plan));
        let most = calls.len() + MOST_WRITES;
        for change in changes {
            if calls.len() == most {
                break;
            }
            if let Some(directive) = &change.directive
                && let Err(why) = admission.admit_directive(change.node, directive, &mut ledger)
            {
                if let Some(at) = change.step {
                    plan.steps[at].waits = Some(why.code);
                }
                continue;
            }
            calls.push((None, change.command(plan)));
        }
        self.calls.extend(self.store.save(ledger).map(|command| (None, command)));
        self.calls.extend(calls);
        waiting
    }

    fn due_changes<'a>(
        &self,
        inputs: Inputs<'a>,
        written: &[Option<Directive>],
        plan: &Plan,
        ledger: &Ledger,
    ) -> Vec<Change<'a>> {
        let mut changes = directives::changes(inputs, written, plan, ledger);
        changes.retain(|Change { node, .. }| {
            self.node_writes.may_write(self.round_began, node)
                && !ledger.unwritable.contains_key(&node.name)
        });
        changes
    }

    /// What keeps the executor from doing as the plan says.
    fn own_troubles(&self, inputs: Inputs, ledger: &Ledger) -> Vec<Step> {
        let on_node = |name: &str, why: &Refusal| {
            let step = Step::refusing(Action::Quarantine, why);
            inputs.cluster.node(name).map(|node| step.on(node))
        };
        let mut troubles = Vec::new();
        if inputs.cluster.view.api_outage.is_none() {
            let failures = self.store.failed_save().into_iter().chain(self.server_labels.failure());
            troubles.extend(failures.map(|why| Step::refusing(Action::Advise, &why)));
        }
        for BackendError { node, why } in &inputs.cluster.view.troubles {
            let step = node.as_ref().and_then(|name| on_node(name, why));
            troubles.push(step.unwrap_or_else(|| Step::refusing(Action::Advise, why)));
        }
        for (name, why) in &inputs.history.unwritable {
            troubles.extend(on_node(name, why));
        }
        let no_taint = Refusal::new(
            Code::NoTaint,
            "Its agent has not set the hard taint that it was granted.",
        );
        for name in &inputs.history.untainted {
            troubles.extend(on_node(name, &no_taint));
        }
        let unknown = Refusal::new(
            Code::UnknownOperation,
            "A later release has begun an operation, whose claims hold.",
        );
        for entry in ledger.operations.iter().filter(|entry| entry.known().is_none()) {
            let step = entry.node().and_then(|name| on_node(name, &unknown));
            troubles.push(step.unwrap_or_else(|| Step::refusing(Action::Advise, &unknown)));
        }
        troubles
    }

    /// Give its answer to `handle_answer` before the next is taken.
    pub(crate) fn next_command(&mut self) -> Option<Command> {
        let command;
        (self.asking, command) = self.calls.pop_front()?;
        Some(command)
    }

    pub(crate) fn handle_answer(&mut self, command: Command, answer: &Answer) {
        let now = self.round_began;
        if let Some(operation) = self.asking.take() {
            self.store.add_pending(PendingResult::Answered { operation, answer: answer.clone() });
        }
        match &command {
            Command::SaveLedger { .. } => {
                if !self.store.handle_answer(answer) {
                    self.calls.retain(|(_, next)| matches!(next, Command::LabelGameServer { .. }));
                }
            }
            Command::LabelGameServer { pod, .. } => {
                if !self.server_labels.handle_answer(now, pod, answer) {
                    self.calls.retain(|(_, next)| !matches!(next, Command::LabelGameServer { .. }));
                }
            }
            Command::SetDirective { .. }
            | Command::TryDirective { .. }
            | Command::RemoveMarks { .. }
            | Command::EndOrder { .. }
            | Command::WithdrawReplacement { .. } => {
                if let Some(result) = self.node_writes.handle_answer(now, command, answer) {
                    self.store.add_pending(result);
                }
            }
            Command::Evict(_)
            | Command::Surge(..)
            | Command::UndoSurge(_)
            | Command::Resize(_)
            | Command::RequestReplacement(_)
            | Command::CreatePlaceholder(_)
            | Command::DeletePlaceholder { .. } => {}
        }
        // The next may time out as well, and the round would outlast its view. What is dropped is
        // due again in the next round, before what has failed.
        if let Answer::Unknown(_) = answer {
            self.calls.retain(|(_, next)| {
                matches!(
                    next,
                    Command::SaveLedger { .. }
                        | Command::Evict(_)
                        | Command::Surge(..)
                        | Command::Resize(_)
                )
            });
        }
    }

    /// As last seen.
    pub(crate) fn moves_in_flight(&self) -> usize {
        let claims = self.store.ledger().operations.iter().flat_map(OperationEntry::claims);
        claims.filter(|claim| matches!(claim, Claim::Workload { .. })).count()
    }

    /// The node that each is leaving, and the pod.
    pub(crate) fn pods_on_the_move(&self) -> Vec<(String, String)> {
        let states = self.store.ledger().known_operations().map(|it| &it.state);
        let moves = states.filter(|it| it.step.action == Action::Move);
        moves.map(|it| (it.node().to_owned(), it.pod_name().to_owned())).collect()
    }

    /// What each operation waits for, where that is known.
    pub(crate) fn waits_of_operations(&self) -> impl Iterator<Item = Option<&Code>> {
        let operations = self.store.ledger().operations.iter();
        operations.map(|entry| entry.known()?.state.step.waits.as_ref())
    }
}

fn hold_everything_up(plan: &mut Plan, why: &Refusal) {
    let code = if why.code == Code::ApiUnreachable { Code::ApiUnreachable } else { Code::Ledger };
    for step in &mut plan.steps {
        if matches!(
            step.action,
            Action::Quarantine | Action::Move | Action::Resize | Action::Replace
        ) {
            (step.waits, step.due) = (Some(code.clone()), None);
        }
    }
}

/// Those whose operation has ended, or was lost with the ledger.
fn orphaned_placeholders<'c>(
    cluster: &'c ClusterIndex,
    ledger: &'c Ledger,
) -> impl Iterator<Item = Command> + 'c {
    let is_wanted = |uid: &String| {
        ledger.operations.iter().any(|entry| {
            entry.claims().iter().any(|claim| matches!(claim, Claim::Placeholder { .. }))
                && entry.known().is_none_or(|operation| operation.state.uid == *uid)
        })
    };
    (cluster.view.pods.iter())
        .filter(move |pod| {
            pod.stands_for.as_deref().is_some_and(|it| !is_wanted(it)) && !pod.terminating
        })
        .map(|pod| Command::DeletePlaceholder { name: pod.name.clone(), uid: pod.uid.clone() })
}
