//! Reading a Node.

use std::sync::Arc;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1 as k8s;
use kube::ResourceExt;

use super::{
    patch::{self, condition, taints},
    quantity::resources,
};
use crate::{
    cluster::api::version_of,
    detect::SavedVerdict,
    model::{
        Cause, Directive, Episode, Harm, Isolation, Marks, Order, OrderKind, State, Verdict,
        marks::{self, Hardness},
    },
    rebalance::view::{Node, Taint},
};

pub(crate) const KARPENTER_POOL_LABEL: &str = "karpenter.sh/nodepool";
pub(crate) const POOL_LABELS: [&str; 9] = [
    KARPENTER_POOL_LABEL,
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
    "worker.gardener.cloud/pool",
];
/// Cluster API sets no pool label.
const POOL_ANNOTATION: &str = "cluster.x-k8s.io/owner-name";
const POOL_KIND_ANNOTATION: &str = "cluster.x-k8s.io/owner-kind";
/// Of the suffixes that Kubernetes makes up.
const RANDOM_CHARACTERS: &str = "bcdfghjklmnpqrstvwxz2456789";
/// On a node that is not Ready, each says that somebody meant it to stop.
const TAINTS_OF_A_STOP: [&str; 4] = [
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.kubernetes.io/out-of-service",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
];
const MACHINE_ANNOTATION: &str = "cluster.x-k8s.io/machine";
pub(crate) const DEFAULT_POOL: &str = "default";
pub(crate) const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
pub(crate) const INSTANCE_TYPE_LABELS: [&str; 2] =
    ["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"];

/// The result is not `fresh`: only a report can make it so.
pub(crate) fn project(node: &k8s::Node, pool_label: Option<&str>) -> Result<Node> {
    let labels = node.labels();
    let (pool, pool_label) = pool(node, pool_label);
    let mut owners = node.owner_references().iter();
    let node_claim =
        owners.find(|it| it.kind == "NodeClaim" && it.api_version.starts_with("karpenter.sh/"));
    let allocatable =
        node.status.as_ref().and_then(|s| s.allocatable.as_ref().or(s.capacity.as_ref()));
    let foreign = taints(node).iter().filter(|taint| taint.key != marks::TAINT_KEY);
    let ready = condition(node, "Ready").is_some_and(|ready| ready.status == "True");
    let is_meant_to_stop = node.metadata.deletion_timestamp.is_some()
        || taints(node).iter().any(|taint| TAINTS_OF_A_STOP.contains(&&*taint.key));
    Ok(Node {
        name: node.name_any(),
        uid: node.uid().unwrap_or_default(),
        version: version_of(node),
        pool: pool.to_owned(),
        pool_label: pool_label.map(str::to_owned),
        zone: labels.get(ZONE_LABEL).cloned(),
        instance_type: instance_type(node),
        provider_id: node.spec.as_ref().and_then(|spec| spec.provider_id.clone()),
        created: node.creation_timestamp().map_or(0, |time| time.0.as_second()),
        node_claim: node_claim.map(|owner| owner.name.clone()),
        has_a_cluster_api_machine: node.annotations().contains_key(MACHINE_ANNOTATION),
        has_the_replacement_condition: has_the_replacement_condition(node),
        labels: Arc::new(labels.into()),
        foreign_taints: foreign
            .map(|taint| Taint {
                key: taint.key.clone(),
                value: taint.value.clone().unwrap_or_default(),
                effect: taint.effect.clone(),
            })
            .collect(),
        capacity: resources(node.status.as_ref().and_then(|status| status.capacity.as_ref()))
            .context("capacity")?,
        allocatable: resources(allocatable).context("allocatable")?,
        ready,
        is_stopped: !ready && is_meant_to_stop,
        cordoned: node.spec.as_ref().and_then(|spec| spec.unschedulable).unwrap_or(false)
            || node.metadata.deletion_timestamp.is_some(),
        paused: is_paused(node),
        orders: orders(node),
        soft_taint_is_hard: labels.contains_key(KARPENTER_POOL_LABEL),
        has_marks: has_marks(node),
        verdict: verdict(node),
        marked_since: marked_since(node),
        taint: hardness(node),
        directive: directive(node),
        harm: harm(node),
        retry_request: request(node, marks::RETRY_ANNOTATION),
        ..Node::default()
    })
}

/// With the key of the label that names it, if one does.
pub(crate) fn pool<'a>(
    node: &'a k8s::Node,
    pool_label: Option<&'a str>,
) -> (&'a str, Option<&'a str>) {
    let labels = node.labels();
    let mut keys = pool_label.into_iter().chain(POOL_LABELS);
    let key = keys.find(|key| labels.get(*key).is_some_and(|pool| !pool.is_empty()));
    let name = key.and_then(|key| labels.get(key)).map(String::as_str);
    (name.or_else(|| cluster_api_pool(node)).unwrap_or(DEFAULT_POOL), key)
}

/// Each rollout of a `MachineDeployment` makes a `MachineSet` with a new suffix.
fn cluster_api_pool(node: &k8s::Node) -> Option<&str> {
    let owner = node.annotations().get(POOL_ANNOTATION)?;
    let is_a_set =
        node.annotations().get(POOL_KIND_ANNOTATION).is_some_and(|it| it == "MachineSet");
    let is_random =
        |suffix: &str| suffix.len() >= 5 && suffix.chars().all(|c| RANDOM_CHARACTERS.contains(c));
    match owner.rsplit_once('-') {
        Some((deployment, suffix)) if is_a_set && is_random(suffix) => Some(deployment),
        _ => Some(owner),
    }
}

pub(crate) fn has_the_replacement_condition(node: &k8s::Node) -> bool {
    condition(node, marks::REPLACEMENT_CONDITION).is_some_and(|it| it.status == "True")
}

pub(crate) fn last_heartbeat(node: &k8s::Node) -> Option<i64> {
    Some(condition(node, "Ready")?.last_heartbeat_time.as_ref()?.0.as_second())
}

fn harm(node: &k8s::Node) -> f64 {
    let saved = saved_verdict(node).and_then(|saved| saved.harm);
    saved.map_or(Harm::USUAL_LOSS, |saved| saved.harm.weight())
}

/// The condition is written after the labels, and until then tells of the state before.
fn marked_since(node: &k8s::Node) -> Option<i64> {
    let status = match Isolation::from(verdict(node).state) {
        Isolation::Ok => "False",
        Isolation::Breached => "True",
        Isolation::Unknown => "Unknown",
    };
    let condition = condition(node, marks::CONDITION).filter(|it| it.status == status)?;
    Some(condition.last_transition_time.as_ref()?.0.as_second())
}

pub(crate) fn has_marks(node: &k8s::Node) -> bool {
    patch::of_node(node, &Marks::default()).is_some() || condition(node, marks::CONDITION).is_some()
}

pub(crate) fn instance_type(node: &k8s::Node) -> Option<String> {
    INSTANCE_TYPE_LABELS.into_iter().find_map(|key| node.labels().get(key)).cloned()
}

pub(crate) fn hardness(node: &k8s::Node) -> Option<Hardness> {
    let ours = taints(node).iter().filter(|taint| taint.key == marks::TAINT_KEY);
    ours.filter_map(|taint| taint.effect.parse().ok()).max()
}

/// A value that is not understood pauses it.
pub(crate) fn is_paused(node: &k8s::Node) -> bool {
    let pause = node.annotations().get(marks::PAUSE_ANNOTATION);
    pause.is_some_and(|pause| !pause.eq_ignore_ascii_case("false"))
}

fn orders(node: &k8s::Node) -> Vec<Order> {
    let stored =
        |place: OrderKind| Some(Order::parse(node.annotations().get(place.annotation()?)?, place));
    // `kubectl annotate` pauses a node too.
    let bare_pause = || is_paused(node).then(|| Order::bare(OrderKind::Pause));
    let pause = stored(OrderKind::Pause).or_else(bare_pause);
    pause.into_iter().chain(stored(OrderKind::Quarantine)).collect()
}

/// An operator's annotation, of which each new value asks for something once.
pub(crate) fn request(node: &k8s::Node, annotation: &str) -> Option<String> {
    const LONGEST: usize = 64;
    Some(node.annotations().get(annotation)?.chars().take(LONGEST).collect())
}

pub(crate) fn directive(node: &k8s::Node) -> Option<Directive> {
    Directive::parse(node.annotations().get(marks::DIRECTIVE_ANNOTATION)?)
}

pub(crate) fn saved_verdict(node: &k8s::Node) -> Option<SavedVerdict> {
    SavedVerdict::parse(node.annotations().get(marks::VERDICT_ANNOTATION)?)
}

/// The two labels decide. The annotation adds detail where it agrees with them.
pub(crate) fn verdict(node: &k8s::Node) -> Verdict {
    let label = |key: &str| node.labels().get(key).map_or("", String::as_str);
    let isolation = label(marks::ISOLATION_LABEL).parse().unwrap_or(Isolation::Unknown);
    let cause = node.labels().get(marks::CAUSE_LABEL).map(|word| Cause::from(&**word));
    if let Some(SavedVerdict { state, episode, .. }) = saved_verdict(node)
        && Isolation::from(state) == isolation
        && (!state.is_breached() || episode.as_ref().map(|episode| episode.cause) == cause)
    {
        return Verdict { state, episode };
    }
    match isolation {
        Isolation::Ok => Verdict { state: State::Ok, episode: None },
        Isolation::Unknown => Verdict::default(),
        Isolation::Breached => Verdict {
            state: State::Breached,
            episode: cause.filter(|cause| cause.may_breach()).map(|cause| {
                let id = match directive(node) {
                    Some(Directive::Quarantine { episode }) => episode,
                    _ => String::new(),
                };
                let subject = if cause == Cause::CpuSteal { "cpu" } else { "" };
                let evidence = format!("The Node's labels name {cause}; the figures are lost.");
                Episode::new(id, cause, subject.to_owned(), evidence)
            }),
        },
    }
}
