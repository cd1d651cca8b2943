//! Doing nothing would keep every other rule. So each pod that could be helped must be, in time, each
//! node that could be replaced too, and what has not worked must be undone.
//!
//! Whether it could is judged from the model and the documented limits. The plan's own reasons
//! count for nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    agent::{Machine, Rejects, Release},
    api::Api,
    invariants::{Checked, Referee, Rule, is_closed, require},
    providers::{Providers, Replacer},
    scheduler::{fits, takes_pods},
    workloads::{Habit, NEEDED_MILLICORES, STARVED_MILLICORES, Workloads, owner, ready_pods},
};
use crate::{
    config::Mode,
    model::{Cause, Code, Harm, State, marks::Hardness},
    rebalance::{
        Action, Outcome, Plan, Step,
        ledger::ActionRecord,
        view::{Node, Pod},
    },
};

const HELPED_WITHIN: u64 = 20 * 60;
const FIRST_STOP: u64 = 3600;

#[derive(Default)]
pub(super) struct Progress {
    /// By what could have been done, since when.
    waiting_since: BTreeMap<String, u64>,
    /// By workload, the serials of the records of its stops, and when the last of those stops ends.
    stops: BTreeMap<String, (BTreeSet<u64>, u64)>,
    /// Pools whose replacements have been stopped, and pods whose resize has been undone.
    left_alone: BTreeSet<String>,
    /// What was under way may then never be undone.
    pub has_lost_the_ledger: bool,
    /// A placeholder has brought no room that was used.
    pub has_failed_to_make_room: bool,
    pub longest_wait: u64,
}

impl Progress {
    pub(super) fn note(&mut self, record: &ActionRecord, now: u64) {
        self.has_failed_to_make_room |=
            matches!(record.step.code, Code::NoCapacity | Code::RoomUnused | Code::NoPlaceholder);
        match (record.outcome, record.step.action) {
            (Outcome::Stopped, Action::Replace) => self.left_alone.extend(record.step.pool.clone()),
            (Outcome::Undone, Action::Resize) => _ = self.left_alone.insert(record.uid.clone()),
            (Outcome::Stopped, _) => self.note_stop(record, now),
            _ => {}
        }
    }

    fn note_stop(&mut self, record: &ActionRecord, now: u64) {
        let workload = record.uid.split('-').next().unwrap().to_owned();
        let (serials, ends) = self.stops.entry(workload).or_default();
        if serials.insert(record.serial) {
            *ends = now + (FIRST_STOP << (serials.len() - 1));
        }
    }

    /// Five stops may halt its pool.
    fn end_of_the_stop_of(&self, pod: &Pod) -> u64 {
        let is_halted = self.stops.values().map(|(records, _)| records.len()).sum::<usize>() >= 5;
        let stops = self.stops.iter().filter(|(workload, _)| is_halted || *workload == owner(pod));
        stops.map(|(_, (_, ends))| *ends).max().unwrap_or(0)
    }

    pub(super) fn is_awaited(&self) -> bool {
        !self.waiting_since.is_empty()
    }

    pub(super) fn check(&mut self, truth: &Truth, now: u64) -> Checked {
        let mut due = Vec::new();
        for pod in truth.pods_that_could_be_helped() {
            let what = format!("{} on {:?} could have been helped", pod.name, pod.node);
            due.push((what, self.end_of_the_stop_of(pod)));
        }
        for pod in
            truth.pods_that_could_be_resized().filter(|it| !self.left_alone.contains(&it.uid))
        {
            due.push((format!("{} could have been resized", pod.name), 0));
        }
        for node in truth.nodes_that_could_be_replaced(now) {
            if !self.left_alone.contains(&node.pool) {
                due.push((format!("{} could have been replaced", node.name), 0));
            }
        }
        if !self.has_lost_the_ledger {
            due.extend(
                truth.left_half_done().map(|it| (format!("{it} should have been undone"), 0)),
            );
        }

        let mut waiting_since = BTreeMap::new();
        for (what, not_before) in due {
            let since = self.waiting_since.get(&what).copied().unwrap_or(now);
            let waited = now.saturating_sub(since.max(not_before));
            require(Rule::Progress, waited <= HELPED_WITHIN, || format!("{what} since {since} s"))?;
            self.longest_wait = self.longest_wait.max(waited);
            waiting_since.insert(what, since);
        }
        self.waiting_since = waiting_since;
        Ok(())
    }
}

pub(super) struct Truth<'a> {
    pub api: &'a Api,
    pub machines: &'a BTreeMap<String, Machine>,
    pub workloads: &'a Workloads,
    pub referee: &'a Referee,
    pub providers: &'a Providers,
}

impl Truth<'_> {
    /// At rest, a bad host that still has a pod to move comes with an instruction to a person.
    pub(super) fn check_instructions(&self, plan: &Plan, progress: &Progress) -> Checked {
        for node in self.api.all_nodes() {
            let is_steady = self.machines[&node.name].fault.is_some_and(|it| it.rhythm.is_none());
            let is_to_move = |pod: &Pod| pod.workload().is_some() && self.may_be_moved(pod);
            let has_work = self.acts_on(node) && self.api.pods_on(&node.name).any(is_to_move);
            // Kubernetes itself reports a node that is not Ready.
            if !is_steady || !has_work || node.paused || !node.ready || self.is_unheard(node) {
                continue;
            }
            let is_its_own = |step: &&Step| step.node.as_ref() == Some(&node.name);
            // A stop can end in the history's last round.
            let is_beginning = |step: &Step| step.waits == Some(Code::Tainting);
            let gets_room = |step: &Step| {
                step.waits == Some(Code::Placeholder) && !progress.has_failed_to_make_room
            };
            let is_told = plan.blockers.iter().any(|step| is_its_own(&step))
                || plan.steps.iter().filter(is_its_own).any(is_beginning)
                || plan.refused.iter().filter(is_its_own).any(gets_room)
                || plan.steps.iter().any(|step| step.code == Code::WideEvent);
            require(Rule::Progress, is_told, || format!("nobody is told about {}", node.name))?;
        }
        Ok(())
    }

    fn pods_that_could_be_helped(&self) -> Vec<&Pod> {
        let bad: Vec<_> = self.api.all_nodes().filter(|node| self.is_bad(node)).collect();
        let sources = bad.iter().filter(|node| self.may_be_drained(node, &bad));
        let mut pods = Vec::new();
        for node in sources {
            pods.extend(self.api.pods_on(&node.name).filter(|pod| {
                (self.may_be_moved(pod) && self.can_be_spared(pod, node))
                    && self.has_a_way_out(pod, node, &bad)
                    && !bad.iter().any(|other| self.is_a_trap(pod, node, other))
            }));
        }
        pods
    }

    fn has_a_way_out(&self, pod: &Pod, from: &Node, bad: &[&Node]) -> bool {
        let is_fenced = self.referee.rules_of(from).is_fenced;
        let (own, outside): (Vec<_>, Vec<_>) =
            self.api.all_nodes().partition(|node| !is_fenced || node.pool == from.pool);
        let can_repel = |node: &Node| {
            self.is_a_refuge(pod, node, bad)
                && self.is_writable(node)
                && self.is_in_a_known_pool(node)
                && !is_karpenters(node)
        };
        own.iter().any(|to| self.is_a_refuge(pod, to, bad))
            && outside.iter().all(|node| !fits(self.api, pod, node) || can_repel(node))
    }

    fn pods_that_could_be_resized(&self) -> impl Iterator<Item = &Pod> {
        let bad: Vec<_> = self.api.all_nodes().filter(|node| self.is_bad(node)).collect();
        self.api.pods.values().filter(move |pod| {
            let node = pod.node.as_deref().and_then(|name| self.api.node(name));
            let Some(node) = node.filter(|_| self.workloads.habit_of(pod) == Habit::Starves) else {
                return false;
            };
            let requested: u64 =
                self.api.pods_on(&node.name).map(|it| it.requests.get("cpu")).sum();
            (self.acts_on(node) && self.referee.rules_of(node).resizes)
                && (self.workloads.is_starved(pod) && !self.referee.is_excluded(pod))
                && pod.requests.get("cpu") == STARVED_MILLICORES
                && !self.workloads.put_back.contains(&pod.name)
                && requested + NEEDED_MILLICORES <= node.allocatable.get("cpu")
                && (node.ready && !node.paused && !self.is_bad(node) && !self.is_unheard(node))
                && (self.is_in_a_known_pool(node) && !is_in_a_wide_event(node, &bad))
        })
    }

    fn nodes_that_could_be_replaced(&self, now: u64) -> Vec<&Node> {
        let bad: Vec<_> = self.api.all_nodes().filter(|node| self.is_bad(node)).collect();
        let could_be = |node: &&Node| {
            let provider = &self.providers.by_pool[&node.pool];
            let is_steady = self.machines[&node.name].fault.is_some_and(|it| it.rhythm.is_none());
            let is_a_daemon = |pod: &Pod| self.workloads.habit_of(pod) == Habit::Daemon;
            let machine = &self.machines[&node.name];
            let is_known = machine.was_emptied
                || machine.fault.is_some_and(|it| it.cause == Cause::FailingSsd);
            (is_steady && is_known && provider.replacer == Replacer::Works)
                && self.referee.rules_of(node).replaces > Some(provider.turns_in_the_hour_to(now))
                && self.api.pods_on(&node.name).all(is_a_daemon)
                && self.may_be_drained(node, &bad)
        };
        bad.iter().copied().filter(could_be).collect()
    }

    /// A surge that goes on and on, and a higher request that does not help.
    fn left_half_done(&self) -> impl Iterator<Item = &String> {
        let surging =
            self.workloads.by_name.iter().filter(|(_, it)| it.is_surging && it.replicas == 1);
        let raised = self.api.pods.values().filter(|pod| {
            self.workloads.habit_of(pod) == Habit::StarvesAnyway
                && pod.requests.get("cpu") > STARVED_MILLICORES
        });
        surging.map(|(name, _)| name).chain(raised.map(|pod| &pod.name))
    }

    fn acts_on(&self, node: &Node) -> bool {
        self.referee.rules_of(node).mode == Mode::Rebalance
    }

    fn may_be_moved(&self, pod: &Pod) -> bool {
        self.referee.may_be_moved(pod, self.workloads)
    }

    fn is_in_a_known_pool(&self, node: &Node) -> bool {
        let unheard = self.api.pool(&node.pool).filter(|other| self.is_unheard(other)).count();
        10 * unheard <= 3 * self.api.pool(&node.pool).count()
    }

    fn has_a_fault(&self, node: &Node) -> bool {
        self.machines[&node.name].host_fault(&node.name, self.api, self.workloads).is_some()
    }

    /// Or its marks say so.
    fn is_bad(&self, node: &Node) -> bool {
        self.has_a_fault(node) || node.is_bad_host()
    }

    /// Its agent cannot write down what it finds.
    fn is_unheard(&self, node: &Node) -> bool {
        self.machines[&node.name].rejects == Rejects::Everyone
    }

    fn is_writable(&self, node: &Node) -> bool {
        self.machines[&node.name].rejects == Rejects::Nobody
    }

    fn may_be_drained(&self, node: &Node, bad: &[&Node]) -> bool {
        let pool = || self.api.pool(&node.pool);
        let others = || pool().filter(|other| other.name != node.name);
        let keeps_its_slot = |other: &&Node| {
            let cannot_yield =
                is_karpenters(other) || !self.is_writable(other) || is_in_a_wide_event(other, bad);
            !other.ready || is_closed(other) && cannot_yield
        };
        let slots = self.referee.rules_of(node).slots(pool().count());
        (self.has_a_fault(node) && node.ready && !node.paused && self.is_writable(node))
            && !is_in_a_wide_event(node, bad)
            && (self.acts_on(node) && self.is_in_a_known_pool(node))
            && others().filter(keeps_its_slot).count() < slots
            && others().any(|other| takes_pods(other) && !is_closed(other))
    }

    fn can_be_spared(&self, pod: &Pod, node: &Node) -> bool {
        let workload = &self.workloads.by_name[owner(pod)];
        let surges = self.referee.rules_of(node).surges && workload.can_surge();
        let mut siblings = self.api.pods.values().filter(|other| owner(other) == owner(pod));
        !workload.habit.is_hopeless()
            && siblings.all(|sibling| sibling.ready && !sibling.terminating)
            && (surges || ready_pods(self.api, owner(pod)) > workload.least_ready)
    }

    fn is_a_refuge(&self, pod: &Pod, node: &Node, bad: &[&Node]) -> bool {
        (node.verdict.state == State::Ok && node.taint.is_none() && node.directive.is_none())
            && (!node.paused && !self.is_unheard(node) && !self.has_a_fault(node))
            && !is_in_a_wide_event(node, bad)
            && fits(self.api, pod, node)
    }

    /// The scheduler might choose it, and it is over twice as bad.
    fn is_a_trap(&self, pod: &Pod, from: &Node, other: &Node) -> bool {
        let harm = |node: &Node| {
            let machine = &self.machines[&node.name];
            let agent = machine.agent.as_ref().filter(|_| machine.release == Release::This);
            let reported = agent.and_then(|agent| agent.status.report.harm.as_ref());
            let is_unmarked = self.referee.rules_of(node).mode == Mode::Observe;
            let of_its_breach =
                reported.filter(|harm| is_unmarked || Some(harm.cause) == node.cause());
            of_its_breach.map_or(node.harm, Harm::weight)
        };
        other.taint != Some(Hardness::Soft)
            && harm(other) > 2.0 * harm(from)
            && fits(self.api, pod, other)
    }
}

fn is_karpenters(node: &Node) -> bool {
    node.labels.contains_key("karpenter.sh/nodepool")
}

/// No pool here has over twenty nodes, so three are always enough for an event to go on.
fn is_in_a_wide_event(node: &Node, bad: &[&Node]) -> bool {
    let in_its_pool = bad.iter().filter(|other| other.pool == node.pool).count();
    let in_its_zone = bad.iter().filter(|other| other.zone == node.zone).count();
    in_its_pool >= 3 || in_its_zone >= 3 || in_its_pool >= 2 && bad.len() - in_its_pool >= 2
}
