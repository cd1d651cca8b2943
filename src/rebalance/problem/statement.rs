use std::sync::Arc;

use super::kind::ProblemKind;
use crate::rebalance::{
    code::Refusal,
    step::{Action, Step},
    view::{Node, Pod},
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

/// Where a replacement should go.
pub(crate) struct Route<'a> {
    /// A prediction: the scheduler decides.
    pub to: &'a Node,
    /// The nodes that need a soft taint first, so that the replacement does not get them.
    pub repels: Vec<&'a Node>,
}

impl Problem<'_> {
    pub(crate) fn step(&self, action: Action) -> Step {
        Step::new(action, self.kind.code(), &self.reason).on(self.node).of(self.pod)
    }
}
