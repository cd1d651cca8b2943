//! Whether a pod is moved by a rollout, which has its replacement Ready first.

use super::availability::Availability;
use crate::{
    model::{Code, Refusal},
    rebalance::{
        Inputs,
        operation::{Claim, Declined},
        problem::ProblemKind,
        view::{Deployment, Node, Pod},
    },
};

pub(crate) fn check<'a>(
    pod: &Pod,
    node: &Node,
    inputs: Inputs<'a>,
) -> Result<&'a Deployment, Declined> {
    let catalogue = &inputs.cluster.view.catalogue;
    // A pod that is not Ready has no service to lose.
    if !inputs.policy.of_pool(&node.pool).remedies.surge || !pod.ready || pod.server.is_some() {
        return Err(Declined::NotApplicable);
    }
    let workload = pod.workload().ok_or(Declined::NotApplicable)?;
    let Some(deployment) = catalogue.deployment(workload) else {
        let siblings = inputs.cluster.workload(&workload.uid).ok_or(Declined::NotApplicable)?;
        if siblings.replicas(catalogue) != 1 {
            return Err(Declined::NotApplicable);
        }
        if workload.deployment().is_some() && catalogue.deployments.is_none() {
            let reason = "Deployments have not been listed, so it is not known whether it can surge. \
                          A snapshot needs deploy, and the aggregator the rights of surge.yaml.";
            return Err(Refusal::new(Code::Unevaluated, reason).into());
        }
        return Err(cannot_surge("it is not of a Deployment"));
    };
    if deployment.replicas != 1 {
        return Err(Declined::NotApplicable);
    }
    if let Some(what) = deployment.cannot_surge {
        return Err(cannot_surge(&format!("its Deployment {what}")));
    }
    if let Some(why) = inputs.history.backed_off.get(&Claim::key_of_a_surge(&workload.owner)) {
        return Err(cannot_surge(&why.reason));
    }
    let is_shareable = |name: &String| catalogue.claims.get(name).is_some_and(|it| !it.single_node);
    match pod.rules.claims.iter().find(|name| !is_shareable(name)) {
        Some(name) => Err(cannot_surge(&format!("its claim {name} cannot be shared"))),
        None => Ok(deployment),
    }
}

/// It cannot go now by either way, and that is not because of a move of ours.
pub(crate) fn is_workload_stuck<'a>(
    pod: &'a Pod,
    node: &'a Node,
    kind: &ProblemKind,
    inputs: Inputs<'a>,
) -> bool {
    match check(pod, node, inputs) {
        Ok(deployment) => {
            deployment.is_rolling_out && !inputs.history.under_way.contains_key(&pod.uid)
        }
        Err(_) => Availability::of(pod, node, kind, inputs).is_some_and(|it| it.is_stuck()),
    }
}

pub(crate) fn cannot_surge(why: &str) -> Declined {
    Declined::Unsuitable(format!("It cannot surge, since {why}."))
}
