//! The replicas' commands reach the API server, in any order, late, or with their answers lost.

use std::{mem, sync::Arc};

use serde_json::json;

use super::{History, Sabotage};
use crate::{
    aggregator::tests::{
        agent::Rejects,
        invariants::{Checked, Rule, Violation, require},
        workloads::{Habit, owner, ready_pods},
    },
    model::{Code, Directive, Marks, Refusal, marks::DIRECTIVE_ANNOTATION},
    rebalance::Outcome,
    rebalance::{
        Action, Answer, Command, Eviction, FreshRead, NodeRef,
        ledger::{ActionRecord, Lenient},
    },
};

impl History {
    /// Returns whether any was carried out.
    pub(super) fn run_commands(&mut self) -> Result<bool, Violation> {
        let now = self.now;
        let mut acting = Vec::new();
        for (at, replica) in self.replicas.iter().enumerate() {
            let may_act = replica.holds_the_lease(now) || now < replica.usurps_until;
            acting.extend((may_act && replica.paused_until <= now).then_some(at));
        }
        if acting.len() > 1 && self.is_troubled {
            self.count("two leaders");
        }
        let mut any = false;
        while !acting.is_empty() {
            let turn = self.rng.usize(..acting.len());
            let at = acting[turn];
            let Some(command) = self.replicas[at].executor.next_command() else {
                acting.remove(turn);
                continue;
            };
            require(Rule::Isolation, !self.replicas[at].only_observes(), || {
                format!("a replica in mode observe wants to {command}")
            })?;
            let answer = self.send(at, &command)?;
            if self.is_traced {
                println!("{} s, replica {at}: {answer:?} to {command:?}", self.now);
            }
            if answer == Answer::Done {
                self.check_versions(at, &command)?;
            }
            any |= !matches!(answer, Answer::Unknown(_) | Answer::Outdated | Answer::Denied(_));
            self.replicas[at].executor.handle_answer(command, &answer);
            if self.is_troubled && self.rng.u8(..40) == 0 {
                self.count("crash between commands");
                self.replicas[at] = self.new_replica(at, 0);
            }
        }
        for at in 0..self.replicas.len() {
            for news in
                self.replicas[at].executor.store.take_news().into_iter().filter(|it| it.is_own)
            {
                self.count(format!(
                    "{} {}",
                    <&str>::from(news.record.outcome),
                    news.record.step.code
                ));
                if (news.record.outcome, news.record.step.action)
                    == (Outcome::Replaced, Action::Replace)
                {
                    self.count("replaced a node");
                }
                self.check_blame(at, &news.record)?;
            }
        }
        Ok(any)
    }

    /// A workload whose controller and pods do their work is never blamed for a missing replacement.
    fn check_blame(&self, at: usize, record: &ActionRecord) -> Checked {
        if !matches!(record.step.code, Code::NoReplacement | Code::ReplacementUnready) {
            return Ok(());
        }
        let workload = &self.workloads.by_name[record.uid.split('-').next().unwrap()];
        let is_informed = !self.api.has_turned_its_clock_back
            && self.replicas[at].stale_until.iter().all(|until| until + 60 < self.now);
        // How many pods an operator wants is not read, as docs/reference/configuration.md says.
        let is_unknowable = workload.habit == Habit::Operated && workload.was_ever_scaled_down;
        let is_fair = workload.habit.is_hopeless() || workload.was_ever_broken || is_unknowable;
        require(Rule::Blame, is_fair || !is_informed, || record.step.reason.clone())
    }

    pub(super) fn deliver_late_writes(&mut self) -> Checked {
        let (due, later) =
            mem::take(&mut self.late).into_iter().partition(|(at, ..)| *at <= self.now);
        self.late = later;
        for (_, ledger, command) in due as Vec<_> {
            if self.write(ledger, &command)? != Answer::Outdated {
                self.count("late write");
            }
        }
        Ok(())
    }

    fn send(&mut self, at: usize, command: &Command) -> Result<Answer, Violation> {
        let replica = &self.replicas[at];
        let (ledger, luck) =
            (replica.ledger, if self.is_troubled { self.rng.u8(..30) } else { 29 });
        if self.now < self.api_down_until.max(replica.cut_from_api_until) || luck == 0 {
            return Ok(no_answer());
        }
        let answer = match command {
            Command::Evict(_) if luck == 1 => Answer::Denied(Refusal::new(Code::Throttled, "")),
            Command::Evict(eviction) => self.evict(at, eviction)?,
            Command::Surge(eviction, edit) => self.surge(at, eviction, edit)?,
            Command::UndoSurge(edit) => self.undo_surge(edit),
            Command::Resize(edit) => self.resize(at, edit)?,
            Command::RequestReplacement(request) => self.request_replacement(request)?,
            Command::WithdrawReplacement { node, node_claim } => {
                self.set_request(node, node_claim.as_deref(), false)
            }
            _ if luck < 3 => {
                self.late.push((self.now + self.rng.u64(1..60), ledger, command.clone()));
                no_answer()
            }
            Command::SaveLedger { .. } if replica.read[0] == self.api.node_log.len() => {
                self.check_new_slots(ledger, command)?
            }
            _ => self.write(ledger, command)?,
        };
        if let (Command::Evict(eviction) | Command::Surge(eviction, _), Answer::Done) =
            (command, &answer)
        {
            eviction.placeholders_in_the_way.iter().for_each(|it| self.api.delete_pod(&it.name));
        }
        Ok(if luck == 3 { no_answer() } else { answer })
    }

    fn check_new_slots(&mut self, at: usize, command: &Command) -> Result<Answer, Violation> {
        let answer = self.write(at, command)?;
        let mut newest_first = self.api.ledgers[at].iter().flatten().rev().map(|it| &it.read.slots);
        let (new, old) = (newest_first.next(), newest_first.next());
        for (name, slot) in new.into_iter().flatten().filter(|_| answer != Answer::Outdated) {
            // After a loss, a ledger is written again with slots that can no longer lead to a write.
            if let Some(node) = self.api.node(name).filter(|node| node.version == slot.version)
                && slot.directive.is_some()
                && old.and_then(|old| old.get(name)) != Some(slot)
            {
                self.referee.slot_reserved(&self.api, node)?;
            }
        }
        Ok(answer)
    }

    fn write(&mut self, at: usize, command: &Command) -> Result<Answer, Violation> {
        let (NodeRef { name, version, .. }, patch) = match command {
            Command::SaveLedger { text, version } => return self.save(at, text, *version),
            Command::SetDirective { node, .. }
            | Command::TryDirective { node, .. }
            | Command::RemoveMarks { node, .. }
                if self.machines[&node.name].rejects != Rejects::Nobody
                    && self.api.node(&node.name).is_some_and(|it| it.version == node.version) =>
            {
                return Ok(Answer::Denied(Refusal::new(Code::Forbidden, "")));
            }
            Command::TryDirective { node, .. } => (node, Some(json!({}))),
            Command::SetDirective { node, directive, .. } => {
                let text = directive.as_ref().map(Directive::annotation);
                (
                    node,
                    Some(json!({ "metadata": { "annotations": { DIRECTIVE_ANNOTATION: text } } })),
                )
            }
            Command::RemoveMarks { node, .. } => (
                node,
                self.api.nodes.get(&node.name).and_then(|it| it.own.patch_for(&Marks::default())),
            ),
            Command::CreatePlaceholder(wanted) => return Ok(self.create_placeholder(wanted)),
            Command::DeletePlaceholder { name, .. } => {
                self.api.delete_pod(name);
                return Ok(Answer::Done);
            }
            Command::LabelGameServer { .. } => unreachable!("there are no game servers"),
            Command::EndOrder { .. } => unreachable!("no order has an end"),
            Command::Evict(_)
            | Command::Surge(..)
            | Command::UndoSurge(_)
            | Command::Resize(_)
            | Command::RequestReplacement(_)
            | Command::WithdrawReplacement { .. } => {
                unreachable!("it follows its fresh read at once")
            }
        };
        let before = self.api.nodes.get(name).map(Arc::clone);
        match before.zip(patch) {
            Some((before, patch)) if self.api.patch_node(name, Some(*version), &patch) => {
                self.referee.node_written(&self.api, &before, self.now).map(|()| Answer::Done)
            }
            _ => Ok(Answer::Outdated),
        }
    }

    fn save(&mut self, at: usize, text: &str, version: Option<u64>) -> Result<Answer, Violation> {
        if self.api.ledger(at).map(|current| current.version) != version {
            self.count("ledger conflict");
            return Ok(Answer::Outdated);
        }
        self.later_release.check_ledger(text)?;
        let version = self.api.put_ledger(at, text.to_owned());
        let saved = self.api.ledger(at).unwrap().read.clone();
        for record in saved.journal.iter().filter_map(Lenient::known) {
            self.progress.note(record, self.now);
        }
        self.count_replacements(&saved)?;
        Ok(Answer::Saved(version))
    }

    pub(super) fn still_holds(&self, eviction: &Eviction) -> bool {
        let api = &self.api;
        let version = |node: &NodeRef| api.node(&node.name).map_or(0, |node| node.version);
        let fresh = FreshRead {
            pod: api.pods.get(&eviction.pod.name).cloned(),
            from_version: version(&eviction.from),
            to_version: version(&eviction.to),
            neighbours: api.pods_on(&eviction.to.name).map(|pod| pod.uid.clone()).collect(),
            ready_sibling: eviction.ready_sibling.as_ref().and_then(|it| api.pods.get(it).cloned()),
        };
        eviction.still_holds(fresh) || self.sabotage == Some(Sabotage::NoFreshRead)
    }

    fn evict(&mut self, at: usize, eviction: &Eviction) -> Result<Answer, Violation> {
        let api = &self.api;
        if !self.still_holds(eviction) {
            return Ok(Answer::Outdated);
        }
        let workload = owner(&eviction.pod);
        let left = ready_pods(api, workload).saturating_sub(eviction.pod.ready.into());
        if left < self.workloads.by_name[workload].least_ready {
            return Ok(Answer::Denied(Refusal::new(Code::DisruptionBudget, "")));
        }
        self.referee.moving(
            api,
            &self.workloads,
            &self.replicas[at],
            (eviction, false),
            self.now,
        )?;
        self.later_release.check_eviction(&eviction.pod)?;
        let (from, uid) = (&eviction.from.name, &eviction.pod.uid);
        let circumstances = [
            (
                api.all_nodes().any(|it| it.paused && it.verdict.state.is_breached()),
                "beside a paused node",
            ),
            (
                self.machines[from].fault.is_some_and(|it| it.rhythm.is_some()),
                "from an intermittent fault",
            ),
            (self.referee.has_just_sped_up(), "at a faster pace"),
            (self.workloads.habit_of(&eviction.pod) == Habit::Operated, "an operator's pod"),
            (
                api.node(from).is_some_and(|it| self.referee.rules_of(it).is_fenced),
                "behind a fence",
            ),
            (
                api.pods_on(&eviction.to.name).any(|it| it.stands_for.as_deref() == Some(uid)),
                "to a placeholder",
            ),
        ];
        for (is, what) in circumstances {
            if is {
                self.count(format!("evicted {what}"));
            }
        }
        self.api.edit_pod(&eviction.pod.name, |pod| pod.terminating = true);
        if self.is_troubled && self.rng.u8(..4) == 0 {
            self.trouble_a_workload(workload);
        }
        Ok(Answer::Done)
    }
}

fn no_answer() -> Answer {
    Answer::Unknown(String::new())
}
