//! What the platform forbids, and what works all the same.

use anyhow::Result;

use crate::{
    cluster::{Admission, Cluster, Release},
    config::Mode,
    model::text::{count, some_of},
    present::{Check, Level},
    rebalance::view::Node,
};

const WITHOUT_HOST_MOUNTS: &str = "If that is for its host mounts, label the namespace \
    pod-security.kubernetes.io/enforce=privileged, or install with values-restricted.yaml. Without \
    them it still finds CPU steal and slow or failing disks, but no noisy pod.";

/// `mode` is `None` before partywall is installed.
pub(super) async fn node_writes(
    cluster: &Cluster,
    node: &Node,
    mode: Option<Mode>,
) -> Result<Option<Check>> {
    Ok(match cluster.admits_a_label_on(&node.name).await? {
        Admission::Allowed => {
            Some(Level::Ok.of("platform", "Admission lets a Node be labelled, in a dry run."))
        }
        Admission::Denied(why) => {
            let is_needed = mode.is_some_and(|mode| mode != Mode::Observe);
            let level = if is_needed { Level::Failure } else { Level::Warning };
            let message = format!(
                "Admission refuses a label on a Node: {why}. Unless partywall's service accounts are \
                 exempt, use mode observe, in which findings, metrics, alerts and the plan still work."
            );
            Some(level.of("platform", message))
        }
        Admission::Untried => None,
    })
}

/// Before partywall is installed.
pub(super) async fn host_mounts(cluster: &Cluster) -> Result<Check> {
    let namespace = cluster.namespace();
    let (level, message) = match cluster.admits_host_mounts().await? {
        Admission::Allowed => (
            Level::Ok,
            format!(
                "Namespace {namespace} admits host mounts, in a dry run. To check another, give -n."
            ),
        ),
        Admission::Denied(why) => (
            Level::Warning,
            format!(
                "Namespace {namespace} would refuse the agent's pod: {why}. {WITHOUT_HOST_MOUNTS}"
            ),
        ),
        Admission::Untried => (
            Level::Warning,
            format!(
                "Host mounts were not checked, since namespace {namespace} does not exist or takes \
                 no pod of yours. Create it, and run this again."
            ),
        ),
    };
    Ok(level.of("platform", message))
}

pub(super) async fn refused_agents(cluster: &Cluster, release: &Release) -> Result<Option<Check>> {
    if !release.lacks_pods {
        return Ok(None);
    }
    let refusal = cluster.refusal_of_agents(release).await?;
    let message = |why| format!("The agent's pods are refused. {why}. {WITHOUT_HOST_MOUNTS}");
    Ok(refusal.map(|why| Level::Failure.of("platform", message(why))))
}

pub(super) fn pending_agents(pods: &[String]) -> Option<Check> {
    if pods.is_empty() {
        return None;
    }
    let message = format!(
        "There is no room for {}: {}. An agent preempts nothing, and takes the next room that comes \
         free on its node. To let it preempt, set priorityClassName to a class that does.",
        count(pods.len(), "agent"),
        some_of(pods)
    );
    Some(Level::Warning.of("agents", message))
}

pub(super) fn unmeasured(nodes: &[Node]) -> Option<Check> {
    let names: Vec<_> =
        nodes.iter().filter(|node| !node.can_run_an_agent()).map(|node| &node.name).collect();
    if names.is_empty() {
        return None;
    }
    let message = format!(
        "Windows, Fargate, virtual and excluded nodes run no agent, and are not judged: {}.",
        some_of(&names)
    );
    Some(Level::Ok.of("agents", message))
}

/// In mode `observe`, which may not remove them.
pub(super) fn old_marks(nodes: &[Node]) -> Option<Check> {
    let marked = nodes.iter().filter(|node| node.has_marks || node.directive.is_some());
    let names: Vec<_> = marked.map(|node| &node.name).collect();
    if names.is_empty() {
        return None;
    }
    let message = format!(
        "Marks from another mode are left on {}. Remove them: partywall cleanup --force",
        some_of(&names)
    );
    Some(Level::Failure.of("marks", message))
}
