//! The Nodes whose directive is not the one that they should have.

use std::collections::BTreeMap;

use super::{
    Command, NodeRef,
    ledger::{Ledger, Passage},
};
use crate::{
    model::Directive,
    rebalance::{Action, ClusterView, Plan, Step, view::Node},
};

pub(super) struct Change<'a> {
    pub node: &'a Node,
    pub directive: Option<Directive>,
    /// Its place among the plan's steps, if it has one.
    pub step: Option<usize>,
    was_repelling: bool,
}

/// `written` has the directive that each Node of `cluster` was seen with. In the plan's order, so
/// that the worst nodes come first.
pub(super) fn changes<'a>(
    cluster: &'a ClusterView,
    written: &[Option<Directive>],
    wanted: impl Fn(&Node) -> Option<Directive>,
    plan: &Plan,
) -> Vec<Change<'a>> {
    let steps = plan.steps.iter().enumerate();
    let steps = steps.filter(|(_, step)| !matches!(step.action, Action::Move | Action::Advise));
    let steps: BTreeMap<_, _> =
        steps.filter_map(|(at, step)| Some(((step.node.as_deref()?, step.action), at))).collect();
    let changes = cluster.nodes.iter().zip(written).filter_map(|(node, written)| {
        let directive = wanted(node);
        // A grant names its episode, which is not known until the agent has repaired its annotation.
        let is_nameless = directive.as_ref().is_some_and(|grant| grant.quarantines(""));
        (directive != *written && !is_nameless).then(|| Change {
            step: steps.get(&(&*node.name, action(directive.as_ref()))).copied(),
            was_repelling: matches!(written, Some(Directive::Repel { .. })),
            node,
            directive,
        })
    });
    let mut changes: Vec<_> = changes.collect();
    changes.sort_by_key(|change| change.step);
    changes
}

/// A node that the plan leaves alone repels for as long as a replacement could come back to it.
pub(super) fn wanted(node: &Node, plan: &Plan, ledger: &Ledger) -> Option<Directive> {
    let mut passages = ledger
        .moves
        .iter()
        .rev()
        .filter(|it| (it.from == node.name || it.repels.contains(&node.name)) && !node.paused);
    plan.directives.get(&node.name).cloned().or_else(|| passages.find_map(Passage::repel))
}

impl Change<'_> {
    /// Taking a taint off is always allowed. A `repel` and a slot that is given up are the
    /// ledger's business.
    pub(super) fn needs_the_ledger(&self, plan: &Plan) -> bool {
        match self.directive {
            Some(Directive::Withhold) => false,
            None => self.was_repelling || plan.yielding.contains(&self.node.name),
            Some(_) => true,
        }
    }

    pub(super) fn command(self, plan: &Plan) -> Command {
        let action = action(self.directive.as_ref());
        let unplanned = || {
            let (code, reason) = match action {
                Action::Repel => {
                    ("moving", "A replacement is not bound yet, and must not come back.")
                }
                _ if self.was_repelling => ("moved", "No move from it is under way."),
                _ => ("observe", "The mode is observe."),
            };
            Step::new(action, code, reason).on(self.node)
        };
        let step = self.step.map_or_else(unplanned, |at| plan.steps[at].clone());
        let is_renewal = self.was_repelling && action == Action::Repel;
        let node = NodeRef::of(self.node);
        Command::Direct { node, directive: self.directive, step: (!is_renewal).then_some(step) }
    }
}

fn action(directive: Option<&Directive>) -> Action {
    match directive {
        Some(Directive::Quarantine { .. }) => Action::Quarantine,
        Some(Directive::Withhold) => Action::Withhold,
        Some(Directive::Repel { .. }) => Action::Repel,
        None => Action::Release,
    }
}
