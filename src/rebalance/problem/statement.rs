use std::sync::Arc;

use super::kind::ProblemKind;
use crate::{
    model::{Code, Refusal},
    rebalance::{
        scheduling::Scheduling,
        step::{Action, Step},
        view::{Node, Pod},
    },
};

#[derive(Clone, Debug)]
pub(crate) struct Problem<'a> {
    pub pod: &'a Arc<Pod>,
    pub node: &'a Node,
    pub kind: ProblemKind,
    /// A sentence for people.
    pub reason: String,
    /// Why nothing may be done about it for now. It is a problem all the same.
    pub blocked_by: Option<Refusal>,
}

/// More would disturb the scheduling of everything else.
pub(super) const MOST_REPELLED: usize = 10;

/// Where a replacement should go.
pub(crate) struct Route<'a> {
    /// A prediction: the scheduler decides.
    pub to: &'a Node,
    /// The nodes that need a soft taint first, so that the replacement does not get them.
    pub repels: Vec<&'a Node>,
    /// Why the replacement cannot be aimed yet.
    pub waits: Option<Refusal>,
}

impl<'a> Route<'a> {
    pub(super) fn new(to: &'a Node, repels: Vec<&'a Node>) -> Self {
        Self { to, repels, waits: None }
    }

    /// On Karpenter's nodes, a soft taint would take a slot of their budget.
    pub(super) fn can_also_repel(&self, nodes: &[&Node], scheduling: &Scheduling) -> bool {
        let can_repel = |node: &&Node| {
            scheduling.node_that_can_repel(&node.name).is_some() && !node.soft_taint_is_hard
        };
        nodes.len() + self.repels.len() <= MOST_REPELLED && nodes.iter().all(can_repel)
    }

    pub(crate) fn repel_names(&self) -> Vec<String> {
        self.repels.iter().map(|node| node.name.clone()).collect()
    }
}

impl Problem<'_> {
    /// Its pool must grow before its node can be quarantined.
    pub(crate) fn is_on_the_last_node(&self) -> bool {
        self.kind.is_of_a_quarantine()
            && self.blocked_by.as_ref().is_some_and(|why| why.code == Code::LastNode)
    }

    pub(crate) fn check_unblocked(&self) -> Result<(), Refusal> {
        self.blocked_by.clone().map_or(Ok(()), Err)
    }

    pub(crate) fn step(&self, action: Action) -> Step {
        Step::new(action, self.kind.code(), &self.reason).on(self.node).of(self.pod)
    }
}
