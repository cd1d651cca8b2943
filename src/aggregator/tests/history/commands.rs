//! The replicas' commands reach the API server, in any order, late, or with their answers lost.

use std::{mem, sync::Arc};

use serde_json::json;

use super::{History, Sabotage};
use crate::{
    aggregator::tests::{
        invariants::{Checked, Violation},
        workloads::owner,
    },
    config::Mode,
    model::{Directive, Marks, marks::DIRECTIVE_ANNOTATION},
    rebalance::{
        execute::{Answer, Command, Eviction, Ledger, NodeRef},
        plan::Refusal,
    },
};

impl History {
    /// Returns whether any was carried out.
    pub(super) fn run_commands(&mut self) -> Result<bool, Violation> {
        let now = self.now;
        let acts = |at: &usize| {
            let replica = &self.replicas[*at];
            let leads = replica.holds_the_lease(now) || now < replica.usurps_until;
            replica.paused_until <= now && (leads || self.config.mode == Mode::Observe)
        };
        let mut acting: Vec<_> = (0..self.replicas.len()).filter(acts).collect();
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
            let answer = self.send(at, &command)?;
            if self.is_traced {
                println!("{} s, replica {at}: {answer:?} to {command:?}", self.now);
            }
            any |= !matches!(answer, Answer::Unknown | Answer::Outdated);
            self.replicas[at].executor.answer(command, &answer);
            if self.is_troubled && self.rng.u8(..40) == 0 {
                self.count("crash between commands");
                self.replicas[at] = self.new_replica(at, 0);
            }
        }
        for at in 0..self.replicas.len() {
            for news in self.replicas[at].executor.take_news().into_iter().filter(|it| it.is_own) {
                self.count(format!("{} {}", <&str>::from(news.deed.outcome), news.deed.step.code));
            }
        }
        Ok(any)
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
            return Ok(Answer::Unknown);
        }
        let answer = match command {
            Command::Evict(eviction) => self.evict(at, eviction)?,
            _ if luck < 3 => {
                self.late.push((self.now + self.rng.u64(1..60), ledger, command.clone()));
                Answer::Unknown
            }
            Command::Record { ledger: new, .. } if replica.read[0] == self.api.node_log.len() => {
                self.check_new_slots(ledger, new, command)?
            }
            _ => self.write(ledger, command)?,
        };
        Ok(if luck == 3 { Answer::Unknown } else { answer })
    }

    fn check_new_slots(
        &mut self,
        ledger: usize,
        new: &Ledger,
        command: &Command,
    ) -> Result<Answer, Violation> {
        let old = self.api.ledgers[ledger].last().map(|(_, text)| Ledger::parse(text).unwrap());
        let answer = self.write(ledger, command)?;
        for (name, slot) in new.slots.iter().filter(|_| answer != Answer::Outdated) {
            if slot.directive.is_some()
                && old.as_ref().and_then(|old| old.slots.get(name)) != Some(slot)
            {
                self.referee.slot_reserved(&self.api, &self.api.nodes[name].view)?;
            }
        }
        Ok(answer)
    }

    fn write(&mut self, at: usize, command: &Command) -> Result<Answer, Violation> {
        let (NodeRef { name, version, .. }, patch) = match command {
            Command::Record { ledger, version } => {
                if self.api.ledgers[at].last().map(|(current, _)| *current) != *version {
                    self.count("ledger conflict");
                    return Ok(Answer::Outdated);
                }
                let version = self.api.next_revision();
                self.api.ledgers[at].push((version, ledger.text()));
                return Ok(Answer::Recorded(version));
            }
            Command::Direct { node, directive, .. } => {
                let text = directive.as_ref().map(Directive::annotation);
                (
                    node,
                    Some(json!({ "metadata": { "annotations": { DIRECTIVE_ANNOTATION: text } } })),
                )
            }
            Command::Unmark { node, .. } => (
                node,
                self.api.nodes.get(&node.name).and_then(|it| it.own.patch_for(&Marks::default())),
            ),
            Command::Hold(_) | Command::Vacate { .. } => unreachable!("no pool makes room"),
            Command::Evict(_) => unreachable!("an eviction follows its fresh read at once"),
        };
        let before = self.api.nodes.get(name).map(Arc::clone);
        match before.zip(patch) {
            Some((before, patch)) if self.api.patch_node(name, Some(*version), &patch) => {
                self.referee.node_written(&self.api, &before, self.now).map(|()| Answer::Done)
            }
            _ => Ok(Answer::Outdated),
        }
    }

    fn evict(&mut self, at: usize, eviction: &Eviction) -> Result<Answer, Violation> {
        let api = &self.api;
        let versions = [&eviction.from, &eviction.to]
            .map(|it| api.node(&it.name).map_or(0, |node| node.version));
        let neighbours = api.pods_on(&eviction.to.name).map(|pod| &*pod.uid);
        let holds = eviction.still_holds(api.pods.get(&eviction.pod.name), versions, neighbours);
        if !holds && self.sabotage != Some(Sabotage::NoFreshRead) {
            return Ok(Answer::Outdated);
        }
        let workload = owner(&eviction.pod);
        let ready =
            api.pods.values().filter(|pod| owner(pod) == workload && pod.ready && !pod.terminating);
        let least_ready = self.workloads.by_uid[workload].least_ready;
        if least_ready > 0 && ready.count() <= least_ready {
            return Ok(Answer::Denied(Refusal::new("disruption-budget", "")));
        }
        self.referee.evicting(api, &self.replicas[at], eviction, self.now)?;
        self.api.edit_pod(&eviction.pod.name, |pod| pod.terminating = true);
        Ok(Answer::Done)
    }
}
