//! A pool's budget. The plan and the admission of claims both count with this.

use crate::{
    config::PoolPolicy,
    model::{Code, Directive, Refusal},
    rebalance::view::{Node, Taint},
};

const KEY: &str = "quarantine.budget";

#[derive(Clone)]
pub(crate) struct Budget<'a> {
    /// Taints on all of its nodes reserve a pool. Any other closes one node.
    pool_taints: Vec<&'a Taint>,
    /// The pool's key that sets `slots`, if it has one.
    own_rule: Option<String>,
    pub size: usize,
    pub slots: usize,
    /// By hard taints, directives for them, and nodes that are not Ready.
    pub used: usize,
    by_hand: usize,
    /// Nodes that can still take a new pod.
    pub usable: usize,
}

impl<'a> Budget<'a> {
    pub(crate) fn of(pool: &[&'a Node], policy: &PoolPolicy) -> Self {
        let used = pool.iter().filter(|node| is_counted(node)).count();
        let pool: Vec<_> = pool.iter().copied().filter(|node| node.can_run_an_agent()).collect();
        let is_everywhere =
            |taint: &&Taint| pool.iter().all(|node| node.foreign_taints.contains(taint));
        let taints = pool.iter().take(1).flat_map(|node| &node.foreign_taints);
        let mut budget = Self {
            pool_taints: taints.filter(is_everywhere).collect(),
            own_rule: Some(policy.rule(KEY)).filter(|rule| rule != KEY),
            size: pool.len(),
            slots: policy.quarantine.budget_of(pool.len()),
            used,
            by_hand: pool.iter().filter(|node| node.is_quarantined_by_hand()).count(),
            usable: 0,
        };
        budget.usable = pool.iter().filter(|node| budget.is_usable(node)).count();
        budget
    }

    /// It takes the pool's usual pods, or would but for our own taint.
    pub(crate) fn is_schedulable(&self, node: &Node) -> bool {
        let closes_it = |taint: &Taint| taint.is_hard() && !self.pool_taints.contains(&taint);
        node.ready && !node.cordoned && !node.foreign_taints.iter().any(closes_it)
    }

    pub(crate) fn is_last_usable(&self, node: &Node) -> bool {
        self.usable == 1 && self.is_usable(node)
    }

    /// A node that uses the budget already is judged as if it did not.
    pub(crate) fn take(&mut self, node: &Node) -> Result<(), Refusal> {
        let Self { slots, size, .. } = *self;
        let used = self.used - usize::from(is_counted(node));
        let usable = self.usable - usize::from(self.is_usable(node));
        if usable == 0 {
            return Err(Refusal::new(Code::LastNode, "Its pool has no other usable node."));
        }
        if used >= slots {
            let rule = self.own_rule.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
            let orders = match self.by_hand.saturating_sub(node.is_quarantined_by_hand().into()) {
                0 => String::new(),
                orders => format!(" Orders by hand hold {orders}, until partywall release."),
            };
            let reason = format!(
                "Its pool of {size} may have {slots} quarantined or unready{rule}, and has {used}.{orders}"
            );
            return Err(Refusal::new(Code::Budget, reason));
        }
        self.used = used + 1;
        self.usable = usable;
        Ok(())
    }

    /// Returns whether the slot of `from` is enough for `to`, which it is not in a pool over budget.
    pub(crate) fn hand_over(&mut self, from: &Node, to: &Node) -> bool {
        let mut after = self.clone();
        after.give_back(from);
        if after.take(to).is_err() {
            return false;
        }
        *self = after;
        true
    }

    /// For a node that is about to lose its hard taint.
    pub(crate) fn give_back(&mut self, node: &Node) {
        self.used -= usize::from(node.ready && node.can_run_an_agent());
    }

    fn is_usable(&self, node: &Node) -> bool {
        node.can_run_an_agent() && self.is_schedulable(node) && !uses_budget(node)
    }
}

/// A machine that was stopped is no part of its pool. But it keeps a slot that it has, since it
/// would come back with its taint.
fn is_counted(node: &Node) -> bool {
    if node.is_stopped {
        return uses_budget(node);
    }
    node.can_run_an_agent() && (uses_budget(node) || !node.ready)
}

/// Our taint keeps pods off it, or may at any moment.
pub(crate) fn uses_budget(node: &Node) -> bool {
    node.has_hard_taint()
        || node.is_quarantined_by_hand()
        || node.soft_taint_is_hard && node.taint.is_some()
        || node.directive.as_ref().is_some_and(|directive| closes_node(directive, node))
}

pub(crate) fn closes_node(directive: &Directive, node: &Node) -> bool {
    match directive {
        Directive::Quarantine { .. } => true,
        Directive::Repel { .. } => node.soft_taint_is_hard,
        // An agent that knows it may set any taint, and is counted once it has.
        Directive::Withhold | Directive::Unknown => false,
    }
}
