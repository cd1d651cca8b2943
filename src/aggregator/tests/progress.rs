//! Doing nothing would keep every other rule. So each pod that could be helped must be, in time.
//!
//! Whether it could is judged from the model and the documented limits. The plan's own reasons
//! count for nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    agent::{Machine, Rejects, Release},
    api::Api,
    invariants::{Checked, Referee, Rule, is_closed, require},
    scheduler::{fits, takes_pods},
    workloads::{Workloads, owner, ready_pods},
};
use crate::{
    model::{Hardness, Harm, State},
    rebalance::{
        Code, Plan,
        ledger::ActionRecord,
        view::{Node, Pod},
    },
};

const HELPED_WITHIN: u64 = 20 * 60;
const FIRST_STOP: u64 = 3600;

#[derive(Default)]
pub(super) struct Progress {
    /// By pod, since when it could have been helped.
    waiting_since: BTreeMap<String, u64>,
    /// By workload, the serials of the records of its stops, and when the last of those stops ends.
    stops: BTreeMap<String, (BTreeSet<u64>, u64)>,
    pub longest_wait: u64,
}

impl Progress {
    pub(super) fn note_stop(&mut self, record: &ActionRecord, now: u64) {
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
        let mut waiting_since = BTreeMap::new();
        for pod in truth.pods_that_could_be_helped() {
            let since = self.waiting_since.get(&pod.name).copied().unwrap_or(now);
            let stop_ends = self.end_of_the_stop_of(pod);
            let waited = now.saturating_sub(since.max(stop_ends));
            require(Rule::Progress, waited <= HELPED_WITHIN, || {
                format!("{} on {:?} could have been helped since {since} s", pod.name, pod.node)
            })?;
            self.longest_wait = self.longest_wait.max(waited);
            waiting_since.insert(pod.name.clone(), since);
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
}

impl Truth<'_> {
    /// At rest, a bad host that still has a pod to move comes with an instruction to a person.
    pub(super) fn check_instructions(&self, plan: &Plan) -> Checked {
        for node in self.api.all_nodes() {
            let is_steady = self.machines[&node.name].fault.is_some_and(|it| it.rhythm.is_none());
            let has_work = self.api.pods_on(&node.name).any(|pod| pod.workload().is_some());
            // Kubernetes itself reports a node that is not Ready.
            if !is_steady || !has_work || node.paused || !node.ready || self.is_unheard(node) {
                continue;
            }
            let is_told = plan.blockers.iter().any(|step| step.node.as_ref() == Some(&node.name))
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
                self.can_be_spared(pod)
                    && self.api.all_nodes().any(|to| self.is_a_refuge(pod, to, &bad))
                    && !bad.iter().any(|other| self.is_a_trap(pod, node, other))
            }));
        }
        pods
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
            let is_karpenters = other.labels.contains_key("karpenter.sh/nodepool");
            let cannot_yield =
                is_karpenters || !self.is_writable(other) || is_in_a_wide_event(other, bad);
            !other.ready || is_closed(other) && cannot_yield
        };
        let unheard = pool().filter(|other| self.is_unheard(other)).count();
        (self.has_a_fault(node) && node.ready && !node.paused && self.is_writable(node))
            && !is_in_a_wide_event(node, bad)
            && 10 * unheard <= 3 * pool().count()
            && others().filter(keeps_its_slot).count() < self.referee.budget(&node.pool)
            && others().any(|other| takes_pods(other) && !is_closed(other))
    }

    fn can_be_spared(&self, pod: &Pod) -> bool {
        let workload = &self.workloads.by_name[owner(pod)];
        let mut siblings = self.api.pods.values().filter(|other| owner(other) == owner(pod));
        !workload.habit.is_hopeless()
            && siblings.all(|sibling| sibling.ready && !sibling.terminating)
            && ready_pods(self.api, owner(pod)) > workload.least_ready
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
            let of_its_breach = reported.filter(|harm| Some(harm.cause) == node.cause());
            of_its_breach.map_or(node.harm, Harm::weight)
        };
        other.taint != Some(Hardness::Soft)
            && harm(other) > 2.0 * harm(from)
            && fits(self.api, pod, other)
    }
}

/// No pool here has over twenty nodes, so three are always enough for an event to go on.
fn is_in_a_wide_event(node: &Node, bad: &[&Node]) -> bool {
    let in_its_pool = bad.iter().filter(|other| other.pool == node.pool).count();
    let in_its_zone = bad.iter().filter(|other| other.zone == node.zone).count();
    in_its_pool >= 3 || in_its_zone >= 3 || in_its_pool >= 2 && bad.len() - in_its_pool >= 2
}
