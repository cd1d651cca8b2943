//! Who gets a slot when there are too few, and who gives one up.

use std::cmp::Ordering;

use crate::{
    model::State,
    rebalance::{
        Inputs,
        view::{Node, worst_first},
    },
};

/// Where partywall moves no pods, a node that a person could drain counts for this much more. It is
/// less than "clearly worse", so that a slot does not pass back and forth.
const WORTH_OF_A_DRAIN: f64 = 1.5;

#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(super) struct Candidate<'a> {
    pub node: &'a Node,
    can_drain: bool,
    is_schedulable: bool,
    pool_moves_pods: bool,
    /// Its taint can be changed, and that would disturb no move.
    can_yield: bool,
    /// Its agent has failed to set the hard taint before.
    ignores_grants: bool,
}

impl<'a> Candidate<'a> {
    pub(super) fn new(
        node: &'a Node,
        can_drain: bool,
        is_schedulable: bool,
        inputs: Inputs,
    ) -> Self {
        let history = inputs.history;
        let ignores_grants = history.untainted.contains(&node.name);
        Self {
            node,
            can_drain: can_drain && !ignores_grants,
            is_schedulable,
            pool_moves_pods: inputs.policy.of_pool(&node.pool).moves_pods(),
            can_yield: (node.fresh && node.ready && node.breach().is_some())
                && !node.is_quarantined_by_hand()
                && !history.draining.contains(&node.name)
                && !history.unwritable.contains_key(&node.name),
            ignores_grants,
        }
    }

    pub(super) fn most_deserving_first(&self, other: &Self) -> Ordering {
        // A hard taint adds nothing to a cordon, unless it lets pods leave.
        let is_of_use =
            |it: &Self| !it.ignores_grants && (it.is_schedulable || it.is_drained_by_us());
        (is_of_use(other).cmp(&is_of_use(self)))
            .then(other.is_drained_by_us().cmp(&self.is_drained_by_us()))
            .then(other.worth().total_cmp(&self.worth()))
            .then(other.can_drain.cmp(&self.can_drain))
            .then(worst_first(self.node, other.node))
    }

    /// For a node that holds a slot. It keeps the soft taint.
    pub(super) fn reason_to_yield_to(&self, waiting: &Self) -> Option<String> {
        let name = &waiting.node.name;
        // The slot is given out anew once it is free, so this node must not win it back.
        let would_get_it = waiting.most_deserving_first(self).is_lt();
        if !self.can_yield || waiting.ignores_grants || !would_get_it {
            return None;
        }
        // On Karpenter's nodes there is no soft taint to fall back on.
        if !self.can_drain
            && waiting.can_drain
            && !self.node.soft_taint_is_hard
            && (self.pool_moves_pods || waiting.worth() >= self.worth())
        {
            return Some(format!("No pod of it can be moved now, so its slot goes to {name}."));
        }
        // A new agent starts from a saved figure, which may be of the fault's first seconds only.
        let may_be_stale = self.node.verdict.state == State::Breached && !self.node.harm_goes_on;
        if waiting.node.is_clearly_worse_than(self.node) && !may_be_stale {
            return Some(format!("{name} loses far more of its time, and gets its slot."));
        }
        None
    }

    fn is_drained_by_us(&self) -> bool {
        self.can_drain && self.pool_moves_pods
    }

    fn worth(&self) -> f64 {
        if self.can_drain { WORTH_OF_A_DRAIN * self.node.harm } else { self.node.harm }
    }
}
