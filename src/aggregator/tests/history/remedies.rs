//! The calls of the remedies, and the invariants that each must keep.

use serde_json::json;

use super::{AFTERMATH, History, TROUBLES};
use crate::{
    aggregator::tests::{
        invariants::{Checked, Rule, Violation, require},
        scheduler::has_room,
        workloads::{Habit, owner},
    },
    model::{State, marks::REPLACEMENT_CONDITION},
    rebalance::{
        Answer, CpuEdit, Eviction, NodeRef, Placeholder, ReplacementRequest, TemplateEdit,
        ledger::Ledger,
        view::{ContainerCpu, CpuRequest, Labels, NodeClaim, Pod},
    },
};

type Answered = Result<Answer, Violation>;

impl History {
    pub(super) fn surge(
        &mut self,
        at: usize,
        eviction: &Eviction,
        edit: &TemplateEdit,
    ) -> Answered {
        let name = owner(&eviction.pod);
        let live = self.workloads.by_name[name].deployment().unwrap();
        if !self.still_holds(eviction) || !edit.applies_to(&live, false) {
            return Ok(Answer::Outdated);
        }
        let (api, by) = (&self.api, &self.replicas[at]);
        self.referee.moving(api, &self.workloads, by, (eviction, true), self.now)?;
        self.later_release.check_eviction(&eviction.pod)?;
        self.check_deference(name)?;
        let workload = self.workloads.by_name.get_mut(name).unwrap();
        workload.rollouts.set_surge_mark(edit.to.clone());
        workload.is_surging = true;
        if workload.least_ready > 0 {
            self.count("surged past a blocking budget");
        }
        if self.is_troubled && self.rng.u8(..4) == 0 {
            self.trouble_a_workload(name);
        }
        Ok(Answer::Done)
    }

    pub(super) fn undo_surge(&mut self, edit: &TemplateEdit) -> Answer {
        let (_, name) = edit.deployment.split_once('/').unwrap();
        let workload = self.workloads.by_name.get_mut(name).unwrap();
        if !edit.applies_to(&workload.deployment().unwrap(), true) {
            return Answer::Outdated;
        }
        workload.rollouts.set_surge_mark(edit.to.clone());
        workload.is_surging = false;
        Answer::Done
    }

    pub(super) fn resize(&mut self, at: usize, edit: &CpuEdit) -> Answered {
        let Some(mut pod) = self.api.pods.get(&edit.uid).cloned() else {
            return Ok(Answer::Outdated);
        };
        let CpuRequest::Resizable(container) = CpuRequest::clone(&pod.cpu_request) else {
            unreachable!()
        };
        if container.requested != edit.from {
            return Ok(if container.requested == edit.to {
                Answer::Done
            } else {
                Answer::Outdated
            });
        }
        pod.requests.set("cpu", edit.to);
        pod.cpu_request =
            CpuRequest::Resizable(ContainerCpu { requested: edit.to, ..container }).into();
        let node = self.api.node(pod.node.as_deref().unwrap());
        if let Some(node) = node
            && edit.to > edit.from
        {
            self.referee.acting_on(node, self.referee.rules_of(node).resizes)?;
            require(Rule::Policy, !self.referee.is_excluded(&pod), || {
                format!("{} is excluded", pod.name)
            })?;
            let fits =
                has_room(&self.api, &pod, node) || !self.replicas[at].is_up_to_date(&self.api);
            require(Rule::Eviction, fits, || {
                format!("{} is raised beyond its node's room", pod.name)
            })?;
            self.check_deference(&pod.name)?;
        }
        self.referee.last_upheaval = self.now;
        self.api.put_pod(pod);
        Ok(Answer::Done)
    }

    /// Of a workload that is surged, or a pod that is raised. Once may be an answer that was lost,
    /// or a person's retry.
    fn check_deference(&mut self, name: &str) -> Checked {
        if !self.workloads.put_back.contains(name) || self.progress.has_lost_the_ledger {
            return Ok(());
        }
        let earlier = self.tried_again.insert(name.to_owned(), self.now);
        let is_a_fight =
            earlier.is_some_and(|at| at > TROUBLES + AFTERMATH && self.now - at < 3600);
        require(Rule::Deference, !is_a_fight, || format!("{name} is changed again and again"))
    }

    pub(super) fn request_replacement(&mut self, request: &ReplacementRequest) -> Answered {
        let name = &request.node.name;
        let node = self.api.node(name).filter(|node| node.version == request.node.version).cloned();
        let is_as_seen = self.api.pods_on(name).all(|pod| request.pods.contains(&pod.uid));
        let is_new = |node: &_| is_as_seen && !self.api.catalogue.has_a_replacement_request(node);
        let Some(node) = node.filter(is_new) else { return Ok(Answer::Outdated) };

        self.referee.acting_on(&node, self.referee.rules_of(&node).replaces.is_some())?;
        require(Rule::Replacement, node.is_quarantined() && !node.paused, || {
            format!("{name} is handed over with no quarantine")
        })?;
        let must_stay = |pod: &&Pod| {
            !pod.terminating
                && !matches!(self.workloads.habit_of(pod), Habit::Daemon | Habit::Placeholder)
        };
        let left = self.api.pods_on(name).find(must_stay);
        require(Rule::Replacement, left.is_none(), || {
            format!("{name} is handed over with {left:?}")
        })?;
        if !self.progress.has_lost_the_ledger {
            let other = self
                .api
                .pool(&node.pool)
                .find(|it| self.api.catalogue.has_a_replacement_request(it));
            require(Rule::Replacement, other.is_none(), || {
                format!("{name} is the second at once")
            })?;
            let is_a_bad_successor =
                self.providers.by_pool[&node.pool].bad_successors.contains(name);
            require(Rule::Replacement, !is_a_bad_successor || self.may_miss_a_successor, || {
                format!("{name} is a bad successor, and is replaced again")
            })?;
        }
        if node.verdict.state == State::Probation {
            self.count(format!("requested for {} with no harm left", node.cause().unwrap()));
        }
        self.count(if request.node_claim.is_some() {
            "requested by drift"
        } else {
            "requested by condition"
        });
        Ok(self.set_request(&request.node, request.node_claim.as_deref(), true))
    }

    pub(super) fn set_request(
        &mut self,
        node: &NodeRef,
        claim: Option<&str>,
        is_requested: bool,
    ) -> Answer {
        self.referee.last_upheaval = self.now;
        if let Some(name) = claim {
            let claim = self.api.catalogue.node_claims[name].clone();
            self.api.put_node_claim(name, NodeClaim { is_requested, ..claim });
            return Answer::Done;
        }
        let Some(live) = self.api.nodes.get(&node.name) else { return Answer::Outdated };
        let mut conditions = live.json["status"]["conditions"].as_array().unwrap().clone();
        conditions.retain(|condition| condition["type"] != REPLACEMENT_CONDITION);
        conditions.extend(
            is_requested.then(|| json!({ "type": REPLACEMENT_CONDITION, "status": "True" })),
        );
        let patch = json!({ "status": { "conditions": conditions } });
        if self.api.patch_node(&node.name, Some(node.version), &patch) {
            Answer::Done
        } else {
            Answer::Outdated
        }
    }

    /// Of a ledger that has just been saved.
    pub(super) fn count_replacements(&mut self, ledger: &Ledger) -> Checked {
        for state in ledger.known_operations().map(|operation| &operation.state) {
            let Some(pool) = state.replaces_a_node_of() else { continue };
            let turns = &mut self.providers.by_pool.get_mut(pool).unwrap().turns;
            turns.entry(state.id).or_insert(self.now);
            // A ledger that was held up on its way counts from when it was written.
            let lately = turns.values().filter(|at| self.now - **at < 3600 - 60).count();
            let is_slow = Some(lately) <= self.referee.rules.pools[pool].replaces;
            require(Rule::Replacement, is_slow || self.progress.has_lost_the_ledger, || {
                format!("too many nodes of {pool} are replaced in an hour")
            })?;
        }
        Ok(())
    }

    pub(super) fn create_placeholder(&mut self, wanted: &Placeholder) -> Answer {
        let mut pod = Pod {
            namespace: "partywall".into(),
            name: wanted.name.clone(),
            uid: wanted.name.clone(),
            labels: Labels::from_iter([("app", "placeholder")]).into(),
            requests: wanted.pod.requests.clone(),
            stands_for: Some(wanted.pod.uid.clone().into()),
            created: self.api.wall_clock,
            ..Pod::default()
        };
        pod.rules.node_affinity = Some(wanted.rules.nodes.clone());
        if self.api.pods.contains_key(&pod.name) {
            return Answer::Outdated;
        }
        self.api.put_pod(pod);
        Answer::Done
    }
}
