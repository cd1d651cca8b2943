//! Where the scheduler drains whole nodes, that takes the place of moving each pod.

use super::waiting::WaitingTimes;
use crate::{
    model::{Code, Moment, SchedulerStatus},
    rebalance::{
        Inputs,
        plan::Plan,
        problem::ProblemKind,
        quarantine::doubt_about,
        step::{Action, Step},
    },
};

/// A step that waits for nothing, or only for room, is tried.
pub(super) fn plan(now: Moment, waiting: &WaitingTimes, inputs: Inputs, plan: &mut Plan) {
    let view = inputs.cluster.view;
    for node in view.nodes.iter().filter(|node| node.platform.drains_whole_nodes()) {
        let (problem, reason, doubt) = match node.cause() {
            _ if node.is_drained_by_hand() => {
                (ProblemKind::Drain, "An operator has ordered it.".to_owned(), None)
            }
            Some(cause) if plan.quarantines(node) => (
                ProblemKind::BadHost { cause },
                format!("It is quarantined for {cause}."),
                doubt_about(node, plan),
            ),
            _ => continue,
        };
        let mut step = Step::new(Action::Drain, problem.code(), reason).on(node);
        match (node.in_scheduler, doubt) {
            (
                Some(
                    SchedulerStatus::Drained
                    | SchedulerStatus::Stranded
                    | SchedulerStatus::Overruled,
                ),
                _,
            ) => continue,
            (Some(SchedulerStatus::Draining), _) => step.waits = Some(Code::Draining),
            (_, Some(why)) => {
                plan.refused.push(Step::refusing(Action::Drain, &why).on(node));
                continue;
            }
            (Some(SchedulerStatus::Ineligible) | None, None) => {
                let freeze = view.freezes.wait_in(&node.pool, now);
                let wait = waiting.check_node(now, &problem, node, inputs.policy).err();
                if let Some(why) = freeze.or(wait) {
                    step.wait_for(&why, now);
                } else if view.has_trouble(node, &Code::CannotPlace) {
                    step.waits = Some(Code::CannotPlace);
                }
            }
        }
        plan.steps.push(step);
    }
}
