//! A pool's budget. The plan and the executor's gate both count with this.

use super::Refusal;
use crate::{
    config::QuarantineSettings,
    model::{Directive, Hardness},
    rebalance::view::{Node, Taint},
};

#[derive(Clone)]
pub(crate) struct Slots<'a> {
    /// Taints on all of its nodes reserve a pool. Any other shuts one node.
    pool_taints: Vec<&'a Taint>,
    pub size: usize,
    pub budget: usize,
    /// By hard taints, directives for them, and nodes that are not Ready.
    pub used: usize,
    /// Nodes that can still take a new pod.
    pub usable: usize,
}

impl<'a> Slots<'a> {
    pub(crate) fn of(pool: &[&'a Node], settings: QuarantineSettings) -> Self {
        let is_everywhere =
            |taint: &&Taint| pool.iter().all(|node| node.foreign_taints.contains(taint));
        let taints = pool.iter().take(1).flat_map(|node| &node.foreign_taints);
        let mut slots = Self {
            pool_taints: taints.filter(is_everywhere).collect(),
            size: pool.len(),
            budget: settings.budget_of(pool.len()),
            used: pool.iter().filter(|node| is_shut(node) || !node.ready).count(),
            usable: 0,
        };
        slots.usable = pool.iter().filter(|node| slots.is_usable(node)).count();
        slots
    }

    /// It takes the pool's usual pods, or would but for our own taint.
    pub(crate) fn is_open(&self, node: &Node) -> bool {
        let shuts = |taint: &Taint| taint.is_hard() && !self.pool_taints.contains(&taint);
        node.ready && !node.cordoned && !node.foreign_taints.iter().any(shuts)
    }

    pub(crate) fn is_last(&self, node: &Node) -> bool {
        self.usable == 1 && self.is_usable(node)
    }

    /// A node that is shut already is judged as if it were not.
    pub(crate) fn take(&mut self, node: &Node) -> Result<(), Refusal> {
        let Self { budget, size, .. } = *self;
        let used = self.used - usize::from(is_shut(node) || !node.ready);
        let usable = self.usable - usize::from(self.is_usable(node));
        if usable == 0 {
            return Err(Refusal::new("last-node", "Its pool has no other usable node."));
        } else if used >= budget {
            let reason = format!(
                "The pool's budget is {budget} of {size}, with {used} quarantined or unready."
            );
            return Err(Refusal::new("budget", reason));
        }
        (self.used, self.usable) = (used + 1, usable);
        Ok(())
    }

    /// Returns whether the slot of `from` is enough for `to`, which it is not in a pool over budget.
    pub(crate) fn hand_over(&mut self, from: &Node, to: &Node) -> bool {
        let before = self.used;
        self.give_back(from);
        self.take(to).inspect_err(|_| self.used = before).is_ok()
    }

    /// For a shut node that is about to be opened.
    pub(crate) fn give_back(&mut self, node: &Node) {
        self.used -= usize::from(node.ready);
    }

    fn is_usable(&self, node: &Node) -> bool {
        self.is_open(node) && !is_shut(node)
    }
}

/// Our taint keeps pods off it, or may at any moment.
pub(crate) fn is_shut(node: &Node) -> bool {
    node.taint == Some(Hardness::Hard)
        || node.soft_taint_is_hard && node.taint.is_some()
        || node.directive.as_ref().is_some_and(|directive| shuts(directive, node))
}

pub(crate) fn shuts(directive: &Directive, node: &Node) -> bool {
    match directive {
        Directive::Quarantine { .. } => true,
        Directive::Repel { .. } => node.soft_taint_is_hard,
        Directive::Withhold => false,
    }
}
