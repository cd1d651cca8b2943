//! The pods of nodes that a person is having drained. A wide event does not hold them back.

use std::cmp::Reverse;

use super::{kind::ProblemKind, statement::Problem};
use crate::{
    model::{Code, Refusal},
    rebalance::{Inputs, view::Node},
};

/// Large pods first, since they are the hardest to place. Our own aggregator may lead, so it goes last.
pub(crate) fn find(inputs: Inputs) -> Vec<Problem> {
    let mut problems = Vec::new();
    for node in inputs.cluster.view.nodes.iter().filter(|node| node.is_drained_by_hand()) {
        let blocked_by = obstacle(node, inputs);
        for &pod in inputs.cluster.pods_on(node).iter().filter(|pod| !pod.is_leaving()) {
            let (reason, blocked_by) = ("Its node is drained by hand.".into(), blocked_by.clone());
            problems.push(Problem { pod, node, kind: ProblemKind::Drain, reason, blocked_by });
        }
    }
    problems.sort_by_key(|Problem { pod, node, .. }| {
        (pod.is_an_aggregator(), !pod.rules.affinity.is_empty(), Reverse(pod.size()), &node.name)
    });
    problems
}

fn obstacle(node: &Node, inputs: Inputs) -> Option<Refusal> {
    if !node.ready {
        let reason = "The node is not Ready, and may never let a pod go.";
        return Some(Refusal::new(Code::NotReady, reason));
    }
    inputs.history.halted.get(&node.pool).cloned()
}
