//! On a sole-tenant host there is no stranger to steal from a node.

use super::{Action, Plan, Step};
use crate::{
    config::{Config, PoolKind},
    model::Cause,
    rebalance::view::Node,
};

pub(super) fn advise(nodes: &[&Node], config: &Config, plan: &mut Plan) {
    for node in nodes.iter().filter(|node| node.cause() == Some(Cause::CpuSteal)) {
        if config.pools.get(&node.pool).is_some_and(|pool| pool.kind == PoolKind::SoleTenant) {
            let reason = "Its CPU is stolen, though its pool is sole-tenant. Check that it runs on the \
                          host that it was meant for, and that the host's CPUs are not overcommitted.";
            plan.steps.push(Step::new(Action::Advise, "steal-on-sole-tenant", reason).on(node));
        }
    }
}
