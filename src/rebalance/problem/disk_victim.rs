//! A pod that floods a disk would flood the next node's too. So the pods that it stalls leave instead.

use super::{kind::ProblemKind, offender, statement::Problem};
use crate::{
    model::Cause,
    rebalance::{Inputs, plan::Plan, view::Pod},
};

const REASON: &str =
    "It waits for a disk that another pod fills, and that pod would fill any other.";

/// The worst stalled first.
pub(crate) fn find<'a>(inputs: Inputs<'a>, plan: &Plan) -> Vec<Problem<'a>> {
    let mut problems = Vec::new();
    for node in offender::noisy_nodes(inputs) {
        for uid in node.evidence.iter().flat_map(|evidence| &evidence.disk_victims) {
            let is_it = |pod: &Pod| pod.cgroup_uid() == uid && !pod.is_leaving();
            if let Some(&pod) = inputs.cluster.pods_on(node).iter().find(|pod| is_it(pod)) {
                problems.push(Problem {
                    pod,
                    node,
                    kind: ProblemKind::DiskVictim,
                    reason: REASON.to_owned(),
                    blocked_by: offender::blocked_by(pod, Cause::StarvedPod, node, inputs, plan),
                });
            }
        }
    }
    problems
}
