//! Advice on a bad host itself.

use crate::{
    config::{Policy, PoolKind},
    model::{Cause, Code, Episode},
    rebalance::{
        plan::Plan,
        problem::lasting_fault,
        step::{Action, Step},
        view::Node,
    },
};

pub(crate) fn advise(nodes: &[&Node], policy: &Policy, plan: &mut Plan) {
    for node in nodes {
        let Some(episode @ Episode { cause, relapses, .. }) = node.breach() else { continue };
        if episode.is_chronic() && !lasting_fault::may_be_replaced(node, policy) {
            let reason =
                format!("{cause} has come back {relapses} times. {}", how_to_replace(node));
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

/// It ends with a command, where the provider is known. To delete only the Node would leave the machine.
pub(crate) fn how_to_replace(node: &Node) -> String {
    if !node.platform.has_pods_and_nodes() {
        return "Replace the machine.".to_owned();
    }
    // Someone will paste it into a shell.
    let is_plain = |text: &&str| {
        text.chars().all(|c| c.is_ascii_alphanumeric() || "-._:/".contains(c))
            && !text.contains("/-")
    };
    let id = node.provider_id.as_deref().filter(is_plain).unwrap_or_default();
    let (provider, path) = id.split_once("://").unwrap_or_default();
    let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
    let command = match (provider, &parts[..]) {
        _ if node.node_claim.is_some() || node.soft_taint_is_hard => {
            format!("kubectl delete node {}", node.name)
        }
        ("gce", [project, zone, name]) => {
            format!("gcloud compute instances delete {name} --zone {zone} --project {project}")
        }
        ("aws", [.., instance]) => {
            let region = node.labels.get("topology.kubernetes.io/region").filter(is_plain);
            format!(
                "aws autoscaling terminate-instance-in-auto-scaling-group --instance-id {instance} \
                 --no-should-decrement-desired-capacity{}",
                region.map(|region| format!(" --region {region}")).unwrap_or_default()
            )
        }
        ("azure", [_, _, _, group, _, _, "virtualMachineScaleSets", set, _, instance]) => {
            return format!(
                "Delete its machine, and then scale its pool back up: az vmss delete-instances \
                 --resource-group {group} --name {set} --instance-ids {instance}"
            );
        }
        _ => {
            let name = &node.name;
            return format!(
                "Replace its machine at your provider, and run: kubectl delete node {name}"
            );
        }
    };
    format!("Replace it with: {command}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_is_the_providers_own_and_holds_nothing_that_a_shell_would_run() {
        let azure = "azure:///subscriptions/s/resourceGroups/mc_g/providers/Microsoft.Compute/\
                     virtualMachineScaleSets/aks-a-1-vmss/virtualMachines/3";
        for (id, words) in [
            ("gce://p/us-east1-b/gke-a", "instances delete gke-a --zone us-east1-b --project p"),
            ("aws:///eu-west-1a/i-0abc", "--instance-id i-0abc --no-should"),
            (azure, "--resource-group mc_g --name aks-a-1-vmss --instance-ids 3"),
            ("aws:///eu-west-1a/i-0abc;reboot", "kubectl delete node a"),
            ("gce://p/z/--all", "kubectl delete node a"),
            ("kind://docker/a", "kubectl delete node a"),
        ] {
            let node = Node { name: "a".into(), provider_id: Some(id.into()), ..Node::default() };
            assert!(how_to_replace(&node).contains(words), "{}", how_to_replace(&node));
        }
    }
}
