//! The Nodes whose directive is not the one that they should have.

use std::collections::BTreeMap;

use crate::{
    model::{Code, Directive},
    rebalance::{
        Command, Inputs, NodeRef,
        ledger::Ledger,
        operation::Claim,
        plan::Plan,
        step::{Action, Step},
        view::Node,
    },
};

pub(super) struct Change<'a> {
    pub node: &'a Node,
    pub directive: Option<Directive>,
    /// Its place among the plan's steps, if it has one.
    pub step: Option<usize>,
    was_repelling: bool,
}

/// `written` has the directive that each Node of the view was seen with. In the plan's order, so
/// that the worst nodes come first.
pub(super) fn changes<'a>(
    inputs: Inputs<'a>,
    written: &[Option<Directive>],
    plan: &Plan,
    ledger: &Ledger,
) -> Vec<Change<'a>> {
    let repels = repels(ledger);
    let mut changes = Vec::new();
    for (node, written) in inputs.cluster.view.nodes.iter().zip(written) {
        let mut directive = match (plan.directives.get(&node.name), repels.get(&*node.name)) {
            (Some(Directive::Unknown), _) => Some(Directive::Unknown),
            _ if inputs.policy.leaves_unmarked(&node.pool) => None,
            (Some(planned), _) => Some(planned.clone()),
            _ if node.paused || node.is_quarantined_by_hand() => None,
            (None, Some(Some(repel))) => Some(repel.clone()),
            (None, Some(None)) => {
                written.clone().filter(|it| matches!(it, Directive::Repel { .. }))
            }
            (None, None) => None,
        };
        // A reserved write may still be on its way, and only a new version of the Node rules that
        // out. So one that is no longer wanted is made all the same, and then taken back.
        if directive == *written
            && let Some(slot) = ledger.slots.get(&node.name)
            && slot.version == node.version
            && slot.directive.is_some()
        {
            directive.clone_from(&slot.directive);
        }
        // A grant names its episode, which is not known until the agent has repaired its annotation.
        let is_nameless = directive.as_ref().is_some_and(|grant| grant.quarantines(""));
        if directive == *written || is_nameless {
            continue;
        }
        let is_its_step = |step: &Step| {
            step.action == action(directive.as_ref()) && step.node.as_ref() == Some(&node.name)
        };
        changes.push(Change {
            step: plan.steps.iter().position(is_its_step),
            was_repelling: matches!(written, Some(Directive::Repel { .. })),
            node,
            directive,
        });
    }
    changes.sort_by_key(|change| change.step);
    changes
}

/// By node. `None` for an operation of a later release, whose `repel` is left as it is.
fn repels(ledger: &Ledger) -> BTreeMap<&str, Option<Directive>> {
    let mut repels = BTreeMap::new();
    for entry in &ledger.operations {
        for claim in entry.claims() {
            if let Claim::Repel { node } = claim {
                repels.entry(&**node).or_insert(entry.known().map(|it| it.state.repel()));
            }
        }
    }
    repels
}

impl Change<'_> {
    /// Taking a taint off is always allowed. A `repel` and a slot that is given up are the
    /// ledger's business.
    pub(super) fn needs_the_ledger(&self, plan: &Plan) -> bool {
        match self.directive {
            Some(Directive::Withhold) => false,
            Some(Directive::Quarantine { .. } | Directive::Repel { .. } | Directive::Unknown) => {
                true
            }
            None if self.node.paused => false,
            None => self.was_repelling || plan.yielding.contains(&self.node.name),
        }
    }

    pub(super) fn command(self, plan: &Plan) -> Command {
        let is_renewal = self.was_repelling && action(self.directive.as_ref()) == Action::Repel;
        let step = match self.step {
            _ if is_renewal => None,
            Some(at) => Some(plan.steps[at].clone()),
            None => Some(self.unplanned_step()),
        };
        Command::SetDirective { node: NodeRef::of(self.node), directive: self.directive, step }
    }

    fn unplanned_step(&self) -> Step {
        let action = action(self.directive.as_ref());
        let (code, reason) = if action == Action::Quarantine {
            (Code::Ledger, "Its slot was reserved.")
        } else if action == Action::Repel {
            (Code::Moving, "A replacement is not bound yet, and must not come back.")
        } else if self.was_repelling {
            (Code::Moved, "No move from it is under way.")
        } else {
            (Code::Ledger, "Nothing calls for its directive any more.")
        };
        Step::new(action, code, reason).on(self.node)
    }
}

fn action(directive: Option<&Directive>) -> Action {
    match directive {
        Some(Directive::Quarantine { .. }) => Action::Quarantine,
        Some(Directive::Withhold) => Action::Withhold,
        Some(Directive::Repel { .. }) => Action::Repel,
        Some(Directive::Unknown) | None => Action::Release,
    }
}
