//! Pods that wait for CPU because they request too little. On a bad host no request would help.

use super::{kind::ProblemKind, statement::Problem};
use crate::rebalance::{
    Inputs,
    plan::Plan,
    quarantine::doubt_about,
    view::{CpuNeed, Pod},
};

/// Only where `remedies.resize` is on. Elsewhere the finding's advice is all there is.
pub(crate) fn find<'a>(inputs: Inputs<'a>, plan: &Plan) -> Vec<Problem<'a>> {
    let mut problems = Vec::new();
    for node in inputs.cluster.view.nodes.iter().filter(|node| !node.cpu_needs().is_empty()) {
        if node.paused
            || node.is_bad_host()
            || node.is_drained_by_hand()
            || !inputs.policy.of_pool(&node.pool).remedies.resize
        {
            continue;
        }
        for CpuNeed { uid, millicores, greatest_user } in node.cpu_needs() {
            let is_it = |pod: &Pod| pod.cgroup_uid() == uid && !pod.is_leaving();
            let Some(&pod) = inputs.cluster.pods_on(node).iter().find(|pod| is_it(pod)) else {
                continue;
            };
            // A finding is some seconds older than a resize.
            if pod.requests.get("cpu") >= *millicores
                || inputs.history.ongoing.contains_key(&pod.uid)
            {
                continue;
            }
            problems.push(Problem {
                pod,
                node,
                kind: ProblemKind::Victim {
                    needs: *millicores,
                    greatest_user: greatest_user.clone(),
                },
                reason: "It waits for CPU that other pods are using.".to_owned(),
                blocked_by: doubt_about(node, plan),
            });
        }
    }
    problems.sort_by_key(|it| (&it.node.name, &it.pod.namespace, &it.pod.name));
    problems
}
