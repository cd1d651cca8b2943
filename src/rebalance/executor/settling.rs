//! How long a breach must last before pods are moved for it.

use std::time::Duration;

use super::pace::RATE_WINDOW;
use crate::{
    config::{OrAuto, PoolPolicy},
    model::Moment,
    rebalance::view::Node,
};

/// A report and the Node's marks do not arrive together.
const TIME_TO_AGREE: Duration = Duration::from_secs(10);

/// One episode of a node, as this process has followed it.
#[derive(Debug)]
pub(super) struct Breach {
    pub first_seen: Moment,
    /// How old its fault was then. `None` until its agent has told.
    fault_age: Option<Duration>,
    /// When its agent first told.
    told: Option<Moment>,
    /// For how long it had been breached when first seen.
    marked_for: Duration,
}

impl Breach {
    pub(super) fn new(now: Moment) -> Self {
        Self { first_seen: now, fault_age: None, told: None, marked_for: Duration::ZERO }
    }

    pub(super) fn handle_node(&mut self, now: Moment, node: &Node) {
        // A report is some seconds old, and its age stands still in a lull. So the greatest is right.
        let watched = now.since(self.first_seen);
        let fault_age = node.fault_age.map(|age| age.saturating_sub(watched));
        self.fault_age = self.fault_age.max(fault_age);
        self.told = self.told.or(fault_age.map(|_| now));

        // The mark is by the node's own clock, which the fault's age keeps in bounds.
        let marked =
            node.marked_since.map(|then| self.first_seen.unix_seconds().saturating_sub(then));
        let marked = Duration::from_secs(marked.unwrap_or(0).max(0).cast_unsigned());
        self.marked_for = marked.min(self.fault_age.unwrap_or_default());
    }

    /// Whether what was first seen `then` has been part of it for as long as it has been known.
    pub(super) fn began_with(&self, then: Moment) -> bool {
        then.since(self.told.unwrap_or(self.first_seen)) <= TIME_TO_AGREE
    }

    /// `ledger_lost` is when the record of the latest moves was last lost.
    pub(super) fn wait_left(
        &self,
        now: Moment,
        node: &Node,
        policy: &PoolPolicy,
        ledger_lost: Option<Moment>,
    ) -> Duration {
        let longest = policy.moves.longest_wait();
        let (wait, age, wait_after_a_loss) = match (policy.moves.after, self.fault_age) {
            (OrAuto::Auto, Some(fault_age)) => {
                let forgotten_waits = policy.moves.cool_down().max(RATE_WINDOW);
                (wait_for_its_harm(node, policy), fault_age, forgotten_waits)
            }
            _ => (longest, self.marked_for, longest),
        };
        let left = wait.saturating_sub(age.saturating_add(now.since(self.first_seen)));
        let left_of_a_loss =
            ledger_lost.map(|then| wait_after_a_loss.saturating_sub(now.since(then)));
        left.max(left_of_a_loss.unwrap_or_default())
    }
}

/// For a pod that takes part in a breach which is there already. It must last as a fault would have to.
pub(super) fn wait_of_a_latecomer(node: &Node, policy: &PoolPolicy) -> Duration {
    match policy.moves.after {
        OrAuto::Auto => wait_for_its_harm(node, policy).max(policy.verdict.breach_after),
        OrAuto::Fixed(wait) => wait,
    }
}

fn wait_for_its_harm(node: &Node, policy: &PoolPolicy) -> Duration {
    let threshold = node.cause().map_or(1.0, |cause| policy.harm_threshold(cause));
    policy.moves.longest_wait().div_f64((node.harm / threshold).max(1.0))
}
