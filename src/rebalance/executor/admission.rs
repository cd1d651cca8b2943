//! The one place that grants claims and slots. What it grants is reserved in the ledger.

use std::{cell::OnceCell, collections::BTreeMap};

use super::{pace, replacements};
use crate::{
    model::{Code, Directive, Refusal},
    rebalance::{
        Inputs,
        ledger::{Ledger, OperationEntry, Slot},
        operation::{Claim, OperationState},
        plan::Plan,
        problem::ProblemKind,
        quarantine::{Budget, closes_node, uses_budget},
        scheduling::Scheduling,
        view::{Node, Pod},
    },
};

/// These keep the ledger small.
const MOST_MOVES: usize = 100;
const MOST_RESIZES: usize = 20;
const MOST_BACKOFFS_FOR_A_RESIZE: usize = 1000;
const MOST_PLACEHOLDERS: usize = 400;
const MOST_PLACEHOLDERS_IN_A_POOL: usize = 20;

pub(super) struct Admission<'a> {
    inputs: Inputs<'a>,
    /// The plan counts on taints coming off. These count only those that have.
    budgets: BTreeMap<&'a str, Budget<'a>>,
    /// Its quarantines and wide events.
    plan: Plan,
    /// The plan lets each move count on those before it, which may have to wait. This has none.
    scheduling: OnceCell<Scheduling<'a>>,
    /// The same, in which the healthy nodes of a wide event take pods.
    scheduling_of_drains: OnceCell<Scheduling<'a>>,
}

impl<'a> Admission<'a> {
    pub(super) fn new(inputs: Inputs<'a>, plan: &Plan) -> Self {
        Self {
            inputs,
            budgets: BTreeMap::new(),
            plan: plan.taints_only(),
            scheduling: OnceCell::new(),
            scheduling_of_drains: OnceCell::new(),
        }
    }

    /// The cluster as it is now, with room kept only for replacements that are on their way.
    pub(super) fn scheduling(&self, problem: &ProblemKind) -> &Scheduling<'a> {
        let simulate = |plan: &Plan| Scheduling::new(self.inputs, plan, |it| plan.quarantines(it));
        if *problem == ProblemKind::Drain {
            return (self.scheduling_of_drains)
                .get_or_init(|| simulate(&self.plan.without_wide_events()));
        }
        self.scheduling.get_or_init(|| simulate(&self.plan))
    }

    /// The part of `admit` that needs no simulation. The operation's earlier claims do not count.
    pub(super) fn check_limits(
        &self,
        state: &OperationState,
        ledger: &Ledger,
    ) -> Result<(), Refusal> {
        let policy = self.inputs.policy.of_pool(state.pool());
        let is_another =
            |entry: &&OperationEntry| entry.known().is_none_or(|it| it.state.id != state.id);
        let others: Vec<_> = ledger.operations.iter().filter(is_another).collect();
        for claim in &state.claims {
            if let Some(backoff) = claim.backoff_key().and_then(|key| ledger.backoffs.get(&key)) {
                let left = pace::wait_left(backoff, state.node(), policy, ledger);
                if !left.is_zero() {
                    return Err(backoff.why.clone().ending_in(left));
                }
            }
            match claim {
                Claim::Workload { owner, controller_uid, most_at_once } => {
                    check_workload(owner, controller_uid, *most_at_once, &others)?;
                }
                Claim::Rate { pool, node } => {
                    pace::check_rate(pool, node, policy, &others, ledger)?;
                }
                Claim::Placeholder { pool } => check_placeholders(pool, &others)?,
                Claim::Resize { node, .. } => check_resizes(node, &others, ledger)?,
                Claim::Replacement { pool } => {
                    replacements::check(pool, ledger, self.inputs.policy)?;
                }
                Claim::Placement { .. } | Claim::Repel { .. } => check_aim(claim, &others)?,
                Claim::Room { .. } | Claim::ReplacementRequest { .. } | Claim::Unknown(_) => {}
            }
        }
        Ok(())
    }

    /// Grants all the claims of an operation, or none. `pod` is the one that it works on.
    pub(super) fn admit(
        &mut self,
        pod: Option<&'a Pod>,
        state: &OperationState,
        ledger: &mut Ledger,
    ) -> Result<(), Refusal> {
        self.check_limits(state, ledger)?;
        let mut to_repel = Vec::new();
        for claim in &state.claims {
            if let (Claim::Placement { node, .. }, Some(pod)) = (claim, pod) {
                self.scheduling(&state.problem).check_placement(pod, node)?;
            } else if let Claim::Repel { node } = claim {
                to_repel.extend(self.inputs.cluster.node(node).filter(|node| !uses_budget(node)));
            }
        }
        let before = (self.budgets.clone(), ledger.slots.clone());
        for node in to_repel {
            if let Err(why) = self.admit_directive(node, &state.repel(), ledger) {
                (self.budgets, ledger.slots) = before;
                return Err(why);
            }
        }
        if let Some(pool) = state.replaces_a_node_of() {
            replacements::count(pool, ledger);
        }
        Ok(())
    }

    pub(super) fn admit_directive(
        &mut self,
        node: &'a Node,
        directive: &Directive,
        ledger: &mut Ledger,
    ) -> Result<(), Refusal> {
        let slot = Slot { version: node.version, directive: Some(directive.clone()) };
        if !closes_node(directive, node) || ledger.slots.get(&node.name) == Some(&slot) {
            return Ok(());
        }
        let Inputs { cluster, policy, .. } = self.inputs;
        let budget = self.budgets.entry(&node.pool).or_insert_with(|| {
            let pool: Vec<_> =
                cluster.view.nodes.iter().filter(|it| it.pool == node.pool).collect();
            Budget::of(&pool, policy.of_pool(&node.pool))
        });
        budget.take(node)?;
        ledger.slots.insert(node.name.clone(), slot);
        Ok(())
    }
}

fn check_workload(
    owner: &str,
    controller_uid: &str,
    most_at_once: usize,
    others: &[&OperationEntry],
) -> Result<(), Refusal> {
    let is_same_workload = |claim: &Claim| {
        matches!(claim, Claim::Workload { owner: its_owner, controller_uid: its_uid, .. }
            if its_owner == owner || its_uid == controller_uid)
    };
    let mut moving = 0;
    let mut has_an_unbound_one = false;
    for other in others.iter().filter(|other| other.claims().iter().any(is_same_workload)) {
        moving += 1;
        has_an_unbound_one |= other.claims().iter().any(|it| matches!(it, Claim::Placement { .. }));
    }
    // Two replacements that are both still to come could not be told apart.
    if moving >= most_at_once || has_an_unbound_one {
        return Err(Refusal::new(
            Code::WorkloadMoving,
            format!("Another pod of {owner} is being moved."),
        ));
    }
    let moves = claims_of(others).filter(|claim| matches!(claim, Claim::Workload { .. }));
    if moves.count() >= MOST_MOVES {
        return Err(Refusal::new(Code::EarlierMove, format!("{MOST_MOVES} moves are under way.")));
    }
    Ok(())
}

/// Two moves that each repel the other's replacement would drop each other for ever.
fn check_aim(claim: &Claim, others: &[&OperationEntry]) -> Result<(), Refusal> {
    let is_at_odds = |other: &Claim| match (claim, other) {
        (Claim::Placement { node, .. }, Claim::Repel { node: its_node })
        | (Claim::Repel { node }, Claim::Placement { node: its_node, .. }) => node == its_node,
        _ => false,
    };
    if claims_of(others).any(is_at_odds) {
        return Err(Refusal::new(Code::EarlierMove, "It has to wait for an earlier move."));
    }
    Ok(())
}

/// One on a node at a time, or it could not be told which has helped.
fn check_resizes(node: &str, others: &[&OperationEntry], ledger: &Ledger) -> Result<(), Refusal> {
    let nodes: Vec<_> = claims_of(others)
        .filter_map(|claim| if let Claim::Resize { node, .. } = claim { Some(node) } else { None })
        .collect();
    if nodes.iter().any(|other| *other == node) {
        return Err(Refusal::new(Code::EarlierResize, "Another pod of its node is being resized."));
    }
    if nodes.len() >= MOST_RESIZES || ledger.backoffs.len() >= MOST_BACKOFFS_FOR_A_RESIZE {
        return Err(Refusal::new(Code::EarlierResize, "Too many pods have been resized lately."));
    }
    Ok(())
}

fn check_placeholders(pool: &str, others: &[&OperationEntry]) -> Result<(), Refusal> {
    let (mut in_all, mut in_pool) = (0, 0);
    for claim in claims_of(others) {
        if let Claim::Placeholder { pool: its_pool } = claim {
            in_all += 1;
            in_pool += usize::from(its_pool == pool);
        }
    }
    if in_all >= MOST_PLACEHOLDERS || in_pool >= MOST_PLACEHOLDERS_IN_A_POOL {
        return Err(Refusal::new(Code::EarlierMove, "Other pods have all the placeholders."));
    }
    Ok(())
}

fn claims_of<'e>(entries: &[&'e OperationEntry]) -> impl Iterator<Item = &'e Claim> {
    entries.iter().flat_map(|entry| entry.claims())
}
