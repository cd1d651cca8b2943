//! Whether a workload can spare a pod. It is judged from the cluster alone, so it holds without the
//! ledger.

use super::group::Groups;
use crate::{
    model::{Code, Refusal},
    rebalance::{
        Inputs,
        problem::ProblemKind,
        view::{Catalogue, ControllerKind, Node, Pod, Workload, WorkloadPods},
    },
};

/// A pod that is to leave its node, among the others of its workload.
pub(crate) struct Availability<'a> {
    pod: &'a Pod,
    node: &'a Node,
    drains_the_node: bool,
    workload: &'a Workload,
    siblings: &'a WorkloadPods<'a>,
    inputs: Inputs<'a>,
}

impl<'a> Availability<'a> {
    pub(crate) fn of(
        pod: &'a Pod,
        node: &'a Node,
        kind: &ProblemKind,
        inputs: Inputs<'a>,
    ) -> Option<Self> {
        let workload = pod.workload()?;
        let siblings = inputs.cluster.workload(&workload.uid)?;
        Some(Self {
            pod,
            node,
            drains_the_node: kind.drains_the_node(),
            workload,
            siblings,
            inputs,
        })
    }

    /// What rules an eviction out until someone changes the workload.
    pub(crate) fn check(&self) -> Result<(), Refusal> {
        // A game server is deleted, not evicted, and its fleet has a rule of its own.
        if self.pod.server.is_some() {
            return Ok(());
        }
        let owner = &self.workload.owner;
        let (pods, groups) =
            (self.siblings.replicas(self.catalogue()), Groups::of(self.pod, self.siblings));
        let replicas = groups.as_ref().map_or(pods, Groups::count);
        if replicas == 1 && !self.drains_the_node {
            let reason = format!("It is the only replica of {owner}, and this move can wait.");
            return Err(Refusal::new(Code::SingleReplica, reason));
        }
        self.check_budgets(pods)?;
        if let Some(groups) = groups {
            if replicas > 1 && groups.is_the_last_ready() && !self.is_moving() {
                let reason = format!(
                    "Its group would restart, and is the only Ready one of the {replicas} of {owner}."
                );
                return Err(Refusal::new(Code::LastReadyPod, reason));
            }
            return groups.check_the_rest(self.pod, self.inputs.cluster);
        }
        if replicas > 1 && self.is_last_ready() && !self.is_moving() {
            let other = self.others_down().next();
            let other = other.map(|it| format!(" Pod {} is not Ready.", it.full_name()));
            let reason = format!(
                "It is the only Ready pod of the {replicas} of {owner}.{}",
                other.unwrap_or_default()
            );
            return Err(Refusal::new(Code::LastReadyPod, reason));
        }
        Ok(())
    }

    /// What is amiss now, and may pass by itself.
    pub(crate) fn wait(&self) -> Option<Refusal> {
        let owner = &self.workload.owner;
        if self.is_moving() && self.pod.server.is_none() {
            let reason = format!("Another pod of {owner} is being moved.");
            return Some(Refusal::new(Code::WorkloadMoving, reason));
        }
        if let Some(pending) = self.others_down().find(|other| other.node.is_none()) {
            let reason = format!("Pod {} of {owner} is not scheduled.", pending.full_name());
            return Some(Refusal::new(Code::WorkloadPending, reason));
        }
        if self.pod.server.is_some() {
            let reason = format!("It is the last Ready server of {owner}.");
            return (self.idle_servers() <= 1).then(|| Refusal::new(Code::ReadyBuffer, reason));
        }
        if self.siblings.wanted(self.catalogue()) > Some(self.siblings.not_leaving()) {
            let reason = format!("{owner} has fewer pods than it asks for.");
            return Some(Refusal::new(Code::WorkloadPending, reason));
        }
        if let Some(unready) = self.unready_replacement().or_else(|| self.unready_in_order()) {
            let reason = format!("Pod {} of {owner} is not Ready.", unready.full_name());
            return Some(Refusal::new(Code::WorkloadUnready, reason));
        }
        let budgets = self.catalogue().budgets_of(self.pod);
        let (name, _) = budgets.iter().find(|(_, budget)| !budget.allows_now(self.pod.ready))?;
        let reason = format!("PodDisruptionBudget {name} allows no eviction now.");
        Some(Refusal::new(Code::DisruptionBudget, reason))
    }

    /// It waits, and not for a move of ours.
    pub(crate) fn is_stuck(&self) -> bool {
        self.wait().is_some_and(|why| why.code != Code::WorkloadMoving)
    }

    /// How many pods of the workload may be on the move at once.
    pub(crate) fn most_at_once(&self) -> usize {
        const MOST_SERVERS: usize = 3;
        if self.pod.server.is_none() {
            return 1;
        }
        // Servers that are starting count too, or each retirement would shrink the next share.
        let starting = self.others_down().count();
        ((self.idle_servers() + starting) / 4).clamp(1, MOST_SERVERS)
    }

    fn check_budgets(&self, replicas: usize) -> Result<(), Refusal> {
        match self.catalogue().budgets_of(self.pod)[..] {
            [(name, budget)] if self.pod.ready && budget.never_allows_an_eviction(replicas) => {
                let reason = format!("PodDisruptionBudget {name} can never allow an eviction.");
                Err(Refusal::new(Code::BlockingBudget, reason))
            }
            [] | [_] => Ok(()),
            [(first, _), (second, _), ..] => {
                let reason = format!(
                    "PodDisruptionBudgets {first} and {second} both select it, so Kubernetes \
                     refuses to evict it."
                );
                Err(Refusal::new(Code::SeveralBudgets, reason))
            }
        }
    }

    fn is_last_ready(&self) -> bool {
        self.pod.ready && self.siblings.available() <= 1
    }

    fn is_moving(&self) -> bool {
        self.inputs.history.moving.contains(&self.workload.owner)
    }

    fn idle_servers(&self) -> usize {
        let is_idle = |pod: &Pod| pod.server.as_ref().is_some_and(|server| server.is_idle());
        self.siblings.all.iter().filter(|pod| !pod.terminating && is_idle(pod)).count()
    }

    fn others_down(&self) -> impl Iterator<Item = &'a Pod> {
        let unavailable = self.siblings.unavailable.iter().copied();
        unavailable.filter(|other| !other.is_leaving() && other.name != self.pod.name)
    }

    /// One that is newer than the breach may be the replacement from an earlier move. An older one
    /// is not our doing, and must not hold up the drain for ever.
    fn unready_replacement(&self) -> Option<&'a Pod> {
        if !self.pod.ready {
            return None;
        }
        let breached_at = self.node.breach().and(self.node.marked_since);
        self.others_down().find(|other| {
            let is_to_be_drained = self.inputs.cluster.node_of(other).is_some_and(|node| {
                node.cordoned || node.name == self.node.name && self.drains_the_node
            });
            !is_to_be_drained && breached_at.is_none_or(|at| other.created >= at)
        })
    }

    /// A StatefulSet makes no pod while one with a lower number is not Ready. An operator may not
    /// either, and may need a quorum.
    fn unready_in_order(&self) -> Option<&'a Pod> {
        let is_ordered = match self.catalogue().controller(self.workload) {
            Some(controller) => controller.is_ordered,
            None => {
                matches!(self.workload.kind, ControllerKind::StatefulSet | ControllerKind::Other)
            }
        };
        if !is_ordered {
            return None;
        }
        let number = |pod: &'a Pod| (pod.name.len(), &pod.name);
        let mut unavailable = self.siblings.unavailable.iter().copied();
        unavailable.find(|other| self.pod.ready || number(other) < number(self.pod))
    }

    fn catalogue(&self) -> &'a Catalogue {
        &self.inputs.cluster.view.catalogue
    }
}
