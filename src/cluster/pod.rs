//! Reading a Pod.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1 as k8s;
use kube::ResourceExt;

use super::quantity::resources;
use crate::{
    model::marks::MOVE_ANNOTATION,
    rebalance::{
        Resources,
        view::{Owner, Pod, Repulsion, Toleration},
    },
};

const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// `None` for a pod that takes no room: one that is not bound yet, or has finished.
pub(super) fn project(pod: &k8s::Pod) -> Result<Option<Pod>> {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let Some(spec) = pod.spec.as_ref().filter(|_| !matches!(phase, Some("Succeeded" | "Failed")))
    else {
        return Ok(None);
    };
    let Some(node) = spec.node_name.clone().filter(|node| !node.is_empty()) else {
        return Ok(None);
    };
    let tolerations = spec.tolerations.iter().flatten().filter_map(|toleration| {
        let value = match toleration.operator.as_deref().unwrap_or_default() {
            "Exists" => None,
            "" | "Equal" => Some(toleration.value.clone().unwrap_or_default()),
            // Numeric comparisons never match our taint, and leaving one out only narrows fit.
            _ => return None,
        };
        let (key, effect) = (toleration.key.clone(), toleration.effect.clone());
        Some(Toleration { key: key.unwrap_or_default(), value, effect: effect.unwrap_or_default() })
    });
    Ok(Some(Pod {
        namespace: pod.namespace().unwrap_or_else(|| "default".to_owned()),
        name: pod.name_any(),
        uid: pod.uid().unwrap_or_default(),
        static_hash: pod.annotations().get(MIRROR_ANNOTATION).cloned(),
        node,
        labels: pod.labels().clone(),
        owner: owner(pod),
        terminating: pod.metadata.deletion_timestamp.is_some(),
        requests: effective_requests(spec).context("requests")?,
        node_selector: spec.node_selector.clone().unwrap_or_default(),
        tolerations: tolerations.collect(),
        pinned_by: pinned_by(pod),
        uses_host_path: spec.volumes.iter().flatten().any(|volume| volume.host_path.is_some()),
        unevaluated: unevaluated(spec),
        repulsions: anti_affinity(spec).iter().map(repulsion).collect(),
    }))
}

fn owner(pod: &k8s::Pod) -> Owner {
    if pod.annotations().contains_key(MIRROR_ANNOTATION) {
        return Owner::Static;
    }
    let controller = pod.owner_references().iter().find(|owner| owner.controller == Some(true));
    controller.map_or(Owner::None, |owner| match (&*owner.api_version, &*owner.kind) {
        ("apps/v1", "ReplicaSet" | "StatefulSet") | ("v1", "ReplicationController") => {
            Owner::Replicated
        }
        (_, "DaemonSet") => Owner::DaemonSet,
        (_, "Job") => Owner::Job,
        (_, "Node") => Owner::Static,
        (_, kind) => Owner::Other(kind.to_owned()),
    })
}

fn pinned_by(pod: &k8s::Pod) -> Option<&'static str> {
    let pins = |key: &str, value: &str| match key {
        MOVE_ANNOTATION => value.eq_ignore_ascii_case("never"),
        // It may also be a duration, which is honoured for ever.
        "karpenter.sh/do-not-disrupt" => !value.eq_ignore_ascii_case("false"),
        _ => value.eq_ignore_ascii_case("false"),
    };
    [
        MOVE_ANNOTATION,
        "karpenter.sh/do-not-disrupt",
        "cluster-autoscaler.kubernetes.io/safe-to-evict",
    ]
    .into_iter()
    .find(|key| pod.annotations().get(*key).is_some_and(|value| pins(key, value)))
}

/// The most that the pod needs at any point of its life, as the scheduler reckons it.
fn effective_requests(spec: &k8s::PodSpec) -> Result<Resources> {
    let of = |container: &k8s::Container| {
        let stated = container.resources.as_ref();
        // A missing request is the limit.
        let mut amounts = resources(stated.and_then(|stated| stated.limits.as_ref()))?;
        let requests = resources(stated.and_then(|stated| stated.requests.as_ref()))?;
        requests.iter().for_each(|(name, amount)| amounts.set(name, amount));
        anyhow::Ok(amounts)
    };
    let mut running = Resources::default();
    let mut peak = Resources::default();
    for container in spec.init_containers.iter().flatten() {
        let mut with_sidecars = of(container)?;
        with_sidecars.add(&running);
        peak.raise_to(&with_sidecars);
        if container.restart_policy.as_deref() == Some("Always") {
            running = with_sidecars;
        }
    }
    for container in &spec.containers {
        running.add(&of(container)?);
    }
    peak.raise_to(&running);
    let pod_level = resources(spec.resources.as_ref().and_then(|stated| stated.requests.as_ref()))?;
    pod_level.iter().for_each(|(name, amount)| peak.set(name, amount));
    peak.add(&resources(spec.overhead.as_ref())?);
    peak.set("pods", 1);
    Ok(peak)
}

fn anti_affinity(spec: &k8s::PodSpec) -> &[k8s::PodAffinityTerm] {
    let rules = spec.affinity.as_ref().and_then(|affinity| affinity.pod_anti_affinity.as_ref());
    rules
        .and_then(|rules| rules.required_during_scheduling_ignored_during_execution.as_deref())
        .unwrap_or_default()
}

fn repulsion(term: &k8s::PodAffinityTerm) -> Repulsion {
    let labels = term.label_selector.as_ref().and_then(|selector| selector.match_labels.clone());
    Repulsion {
        topology_key: term.topology_key.clone(),
        own_namespace_only: term.namespace_selector.is_none()
            && term.namespaces.as_ref().is_none_or(Vec::is_empty),
        labels: labels.unwrap_or_default(),
    }
}

fn unevaluated(spec: &k8s::PodSpec) -> Option<&'static str> {
    let affinity = spec.affinity.as_ref();
    let node_affinity = (affinity.and_then(|affinity| affinity.node_affinity.as_ref()))
        .is_some_and(|rules| rules.required_during_scheduling_ignored_during_execution.is_some());
    let pod_affinity = (affinity.and_then(|affinity| affinity.pod_affinity.as_ref()))
        .and_then(|rules| rules.required_during_scheduling_ignored_during_execution.as_ref())
        .is_some_and(|terms| !terms.is_empty());
    let mut spread = spec.topology_spread_constraints.iter().flatten();
    let containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
    let mut ports = containers.flat_map(|container| container.ports.iter().flatten());
    let scheduler = spec.scheduler_name.as_deref().unwrap_or_default();
    [
        (!matches!(scheduler, "" | "default-scheduler"), "a scheduler of its own"),
        (node_affinity, "a required node affinity"),
        (pod_affinity, "a required pod affinity"),
        (!anti_affinity(spec).is_empty(), "a required pod anti-affinity"),
        (spread.any(|rule| rule.when_unsatisfiable != "ScheduleAnyway"), "a hard topology spread"),
        (
            ports.any(|port| spec.host_network == Some(true) || port.host_port.unwrap_or(0) != 0),
            "a host port",
        ),
        (!spec.volumes.iter().flatten().all(goes_anywhere), "a persistent volume"),
        (
            spec.resource_claims.as_ref().is_some_and(|claims| !claims.is_empty()),
            "a resource claim",
        ),
    ]
    .into_iter()
    .find_map(|(has, constraint)| has.then_some(constraint))
}

fn goes_anywhere(volume: &k8s::Volume) -> bool {
    volume.config_map.is_some()
        || volume.secret.is_some()
        || volume.projected.is_some()
        || volume.downward_api.is_some()
        || volume.empty_dir.is_some()
        || volume.image.is_some()
        || volume.nfs.is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(mut spec: Value) -> Pod {
        spec["nodeName"] = "a".into();
        if spec["containers"].is_null() {
            spec["containers"] = json!([{ "name": "app" }]);
        }
        project(&serde_json::from_value(json!({ "spec": spec })).unwrap()).unwrap().unwrap()
    }

    fn asking(cpu: &str) -> Value {
        json!({ "name": "c", "resources": { "requests": { "cpu": cpu } } })
    }

    #[test]
    fn requests_count_sidecars_init_containers_and_overhead() {
        let mut sidecar = asking("200m");
        sidecar["restartPolicy"] = "Always".into();
        let cpu = |init: [&Value; 2]| {
            let containers = [asking("300m"), asking("100m")];
            let spec = json!({ "initContainers": init, "containers": containers, "overhead": { "cpu": "50m" } });
            pod(spec).requests.get("cpu")
        };
        assert_eq!(cpu([&sidecar, &asking("100m")]), 650);
        assert_eq!(cpu([&sidecar, &asking("1")]), 1250);
        assert_eq!(cpu([&asking("1"), &sidecar]), 1050);
    }

    #[test]
    fn a_limit_stands_in_for_a_request_and_pod_level_requests_replace_both() {
        let limits = json!({ "cpu": "2", "example.com/gpu": "1" });
        let containers = json!([{ "name": "c", "resources": { "limits": limits } }]);
        let spec = json!({ "containers": containers, "resources": { "requests": { "cpu": "3" } } });
        let expected = [("cpu", 3000), ("example.com/gpu", 1), ("pods", 1)];
        assert_eq!(pod(spec).requests, expected.into_iter().collect());
    }

    #[test]
    fn hard_constraints_are_flagged_and_soft_ones_are_not() {
        let required = "requiredDuringSchedulingIgnoredDuringExecution";
        let spread =
            |when| json!([{ "maxSkew": 1, "topologyKey": "z", "whenUnsatisfiable": when }]);
        for spec in [
            json!({ "schedulerName": "volcano" }),
            json!({ "affinity": { "nodeAffinity": { required: { "nodeSelectorTerms": [] } } } }),
            json!({ "affinity": { "podAffinity": { required: [{ "topologyKey": "z" }] } } }),
            json!({ "affinity": { "podAntiAffinity": { required: [{ "topologyKey": "z" }] } } }),
            json!({ "topologySpreadConstraints": spread("DoNotSchedule") }),
            json!({ "containers": [{ "name": "c", "ports": [{ "containerPort": 1, "hostPort": 1 }] }] }),
            json!({ "volumes": [{ "name": "v", "persistentVolumeClaim": { "claimName": "c" } }] }),
        ] {
            assert!(pod(spec.clone()).unevaluated.is_some(), "{spec}");
        }
        let soft = json!({
            "schedulerName": "default-scheduler",
            "topologySpreadConstraints": spread("ScheduleAnyway"),
            "volumes": [{ "name": "v", "emptyDir": {} }, { "name": "t", "projected": {} }],
        });
        assert_eq!(pod(soft).unevaluated, None);
    }
}
