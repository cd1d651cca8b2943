//! What would follow from a drain, by a plan for the cluster with that order in it.

use super::{Hub, answers::part_of};
use crate::{
    aggregator::state::summarise_pools,
    model::{Order, OrderKind, marks::Hardness},
    present::{Consequences, Explanation, NodeSummary, Overview},
    rebalance,
    web::Shown,
};

impl Hub {
    /// It takes as long as a round. The error is a name that is no node's.
    pub(crate) fn preview_a_drain(&self, names: &[String]) -> Result<Vec<Consequences>, String> {
        let (mut view, policy) = (self.view().unwrap_or_default(), self.policy());
        let order = Order::bare(OrderKind::Drain);
        for node in view.nodes.iter_mut().filter(|node| names.contains(&node.name)) {
            (node.orders, node.paused) = (vec![order.clone()], false);
            node.taint = Some(Hardness::Hard);
        }
        let plan = rebalance::plan(&view, &policy);
        let pools = Overview {
            pools: summarise_pools(&view.nodes, &policy, &<_>::default()),
            ..self.pools()
        };
        let preview = |name: &String| {
            let now = self.explain(name).ok_or(name)?;
            let then = Explanation {
                plan: part_of(&plan, name, &now.node.pool),
                node: NodeSummary { order: Some(order.clone()), paused: false, ..now.node.clone() },
                ..now
            };
            Ok(Consequences::of(&then, &pools))
        };
        names.iter().map(preview).collect()
    }
}
