//! Nomad places its own work, so there a whole node is drained where Kubernetes has each pod moved.

use super::waiting::WaitingTimes;
use crate::{
    model::{Code, InNomad, Moment, Platform},
    rebalance::{
        inputs::Inputs,
        plan::Plan,
        quarantine::doubt_about,
        step::{Action, Step},
    },
};

/// A step that waits for nothing, or only for room, is tried.
pub(super) fn plan(now: Moment, waiting: &WaitingTimes, inputs: Inputs, plan: &mut Plan) {
    let view = inputs.cluster.view;
    for node in view.nodes.iter().filter(|node| node.platform == Platform::Nomad) {
        let (code, reason, doubt) = match node.cause() {
            _ if node.is_drained_by_hand() => {
                (Code::ByHand, "An operator has ordered it.".to_owned(), None)
            }
            Some(cause) if plan.quarantines(node) => {
                (cause.into(), format!("It is quarantined for {cause}."), doubt_about(node, plan))
            }
            _ => continue,
        };
        let waits = match (node.in_nomad, doubt) {
            (Some(InNomad::Drained | InNomad::Stranded | InNomad::Overruled), _) => continue,
            (Some(InNomad::Draining), _) => Some(Code::Draining),
            (_, Some(why)) => {
                plan.refused.push(Step::refusing(Action::Drain, &why).on(node));
                continue;
            }
            (Some(InNomad::Ineligible) | None, None) => (view.freezes.refusal_in(&node.pool))
                .or_else(|| waiting.wait_of_a_drain(now, node, inputs.policy))
                .map(|why| why.code)
                .or_else(|| {
                    view.has_trouble(node, &Code::CannotPlace).then_some(Code::CannotPlace)
                }),
        };
        plan.steps.push(Step { waits, ..Step::new(Action::Drain, code, reason).on(node) });
    }
}
