//! Whose pods an incident hurts, and what is to become of each.

use std::{collections::BTreeMap, sync::Arc};

use super::incident::AffectedWorkloads;
use crate::{
    model::{Cause, Code},
    rebalance::{
        Action, Plan, Step,
        view::{Node, Pod},
    },
};

/// So that a zone of bad nodes does not search the plan once for each.
#[derive(Default)]
pub(crate) struct PlanByNode<'a> {
    nodes: BTreeMap<&'a str, Part<'a>>,
    /// Some blocker concerns the whole cluster.
    is_all_blocked: bool,
    /// A follower's plan has waits that the leader's has not.
    is_the_leaders: bool,
}

#[derive(Default)]
struct Part<'a> {
    steps: Vec<&'a Step>,
    refused: Vec<&'a Step>,
    blockers: Vec<&'a Step>,
}

enum PodDisposition {
    ToMove,
    Blocked,
    Stays,
}

impl<'a> PlanByNode<'a> {
    pub(crate) fn of(plan: &'a Plan, is_the_leaders: bool) -> Self {
        let on_nodes =
            |steps: &'a [Step]| steps.iter().filter_map(|it| Some((it.node.as_deref()?, it)));
        let mut nodes = BTreeMap::<_, Part>::new();
        for (node, step) in on_nodes(&plan.steps) {
            nodes.entry(node).or_default().steps.push(step);
        }
        for (node, step) in on_nodes(&plan.refused).chain(on_nodes(&plan.would_stay)) {
            nodes.entry(node).or_default().refused.push(step);
        }
        for (node, step) in on_nodes(&plan.blockers) {
            nodes.entry(node).or_default().blockers.push(step);
        }
        let is_all_blocked = plan.blockers.iter().any(Step::blocks_everything);
        Self { nodes, is_all_blocked, is_the_leaders }
    }

    /// What holds up the work on a node, each with a sentence.
    pub(super) fn obstacles(&self, node: &Node) -> Vec<(&'a Code, String)> {
        let part = match self.nodes.get(&*node.name) {
            Some(part) if self.is_the_leaders => part,
            _ => return Vec::new(),
        };
        let held = part.steps.iter().chain(&part.refused).filter(|it| holds_back(it.obstacle()));
        part.blockers
            .iter()
            .chain(held)
            .map(|step| (step.obstacle(), Step { due: None, ..Step::clone(step) }.sentence()))
            .collect()
    }

    /// `None` for a pod that nobody means to move.
    fn disposition(&self, pod: &Pod, node: &Node) -> Option<PodDisposition> {
        let part = self.nodes.get(&*node.name)?;
        let name = Some(pod.full_name());
        let is_its_move = |step: &&&Step| step.action == Action::Move && step.pod == name;
        let blocks = |code| holds_back(code) || part.blockers.iter().any(|it| it.code == *code);
        if let Some(step) = part.steps.iter().find(is_its_move) {
            let is_blocked =
                step.waits.as_ref().is_some_and(|it| self.is_all_blocked || blocks(it));
            return Some(if is_blocked { PodDisposition::Blocked } else { PodDisposition::ToMove });
        }
        if let Some(refusal) = part.refused.iter().find(is_its_move) {
            return Some(match refusal.waits {
                Some(_) => PodDisposition::ToMove,
                None if blocks(&refusal.code) => PodDisposition::Blocked,
                None => PodDisposition::Stays,
            });
        }
        // It is a bad host that has no slot.
        if node.is_bad_host() && !node.paused {
            return Some(PodDisposition::Blocked);
        }
        (node.is_bad_host() || node.is_quarantined_by_hand()).then_some(PodDisposition::Stays)
    }
}

/// It is no blocker, since it needs no mending, but nothing moves while it lasts.
fn holds_back(code: &Code) -> bool {
    matches!(code, Code::Frozen | Code::WideEvent)
}

impl AffectedWorkloads {
    /// Of workloads, and of namespaces. The exposures have them all.
    pub(crate) const MOST_NAMES: usize = 50;

    /// Names are kept after their pods have left.
    pub(super) fn update(&mut self, node: &Node, pods: &[Arc<Pod>], plan: &PlanByNode) {
        (self.to_move, self.blocked, self.staying) = (0, 0, 0);
        for pod in pods.iter().filter(|pod| pod.is_a_guest()) {
            if node.cause() != Some(Cause::NoisyPod) || is_a_victim(pod, node) {
                self.name(pod);
            }
            match plan.disposition(pod, node) {
                Some(PodDisposition::ToMove) => self.to_move += 1,
                Some(PodDisposition::Blocked) => self.blocked += 1,
                Some(PodDisposition::Stays) => self.staying += 1,
                None => {}
            }
        }
    }

    pub(super) fn name(&mut self, pod: &Pod) {
        if self.workloads.len() < Self::MOST_NAMES {
            self.workloads.insert(pod.top_owner().to_string());
        }
        if self.namespaces.len() < Self::MOST_NAMES {
            self.namespaces.insert(pod.namespace.to_string());
        }
    }
}

fn is_a_victim(pod: &Pod, node: &Node) -> bool {
    let mut victims = node.evidence.iter().flat_map(|evidence| &evidence.victims);
    victims.any(|victim| victim.uid == pod.cgroup_uid())
}
