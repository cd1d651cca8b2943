//! Advice on a bad host itself.

use crate::{
    config::{Policy, PoolKind},
    model::{Cause, Episode},
    rebalance::{
        code::Code,
        plan::Plan,
        step::{Action, Step},
        view::Node,
    },
};

pub(crate) fn advise(nodes: &[&Node], policy: &Policy, plan: &mut Plan) {
    for node in nodes {
        let Some(episode @ Episode { cause, relapses, .. }) = node.breach() else { continue };
        if episode.is_chronic() {
            let reason = format!("{cause} has come back {relapses} times. Replace the node.");
            plan.steps.push(Step::new(Action::Advise, Code::ReplaceNode, reason).on(node));
        }
        // On a sole-tenant host there is no stranger to steal from a node.
        let declared = policy.of_pool(&node.pool).declared.as_ref();
        if *cause == Cause::CpuSteal && declared.is_some_and(|it| it.kind == PoolKind::SoleTenant) {
            let reason = "Its CPU is stolen, though its pool is sole-tenant. Check that it runs on the \
                          host that it was meant for, and that the host's CPUs are not overcommitted.";
            plan.steps.push(Step::new(Action::Advise, Code::StealOnSoleTenant, reason).on(node));
        }
    }
}
