//! What planning needs of a Pod: its owner, its state, and what keeps it in place.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1 as k8s;
use kube::ResourceExt;

use super::{cpu_request, local_volumes, rules};
use crate::cluster::objects::requests;
use crate::{
    cluster::objects::{catalogue::move_mark, workloads},
    model::{
        PodMark,
        marks::{PLACEHOLDER_LABEL, SPREAD_ANNOTATION},
    },
    rebalance::view::{ControllerKind, Labels, MoveMark, Owner, Pod, Workload},
};

const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

/// `None` for a pod that has finished.
pub(crate) fn project(pod: &k8s::Pod) -> Result<Option<Pod>> {
    let status = pod.status.as_ref();
    let phase = status.and_then(|status| status.phase.as_deref());
    if matches!(phase, Some("Succeeded" | "Failed")) {
        return Ok(None);
    }
    let Some(spec) = &pod.spec else { return Ok(None) };
    let namespace = pod.namespace().unwrap_or_else(|| "default".to_owned());
    let holding = |kind: &str| {
        let mut conditions = status?.conditions.iter().flatten();
        conditions.find(|it| it.type_ == kind && it.status == "True")
    };
    let created = pod.creation_timestamp().map_or(0, |time| time.0.as_second());
    let scheduled = holding("PodScheduled").and_then(|it| it.last_transition_time.as_ref());
    let labels = Labels::from(pod.labels());
    let owner = owner(pod, &namespace);
    Ok(Some(Pod {
        name: pod.name_any(),
        uid: pod.uid().unwrap_or_default(),
        static_hash: pod.annotations().get(MIRROR_ANNOTATION).cloned().map(Into::into),
        created,
        scheduled: scheduled.map_or(created, |time| time.0.as_second()),
        mark: pod
            .annotations()
            .get(PodMark::ANNOTATION)
            .and_then(|it| PodMark::parse(it))
            .map(Box::new),
        has_the_breach_condition: holding(PodMark::CONDITION).is_some(),
        controller: workloads::controller_of(pod).map(Into::into),
        node: spec.node_name.as_deref().filter(|node| !node.is_empty()).map(Into::into),
        nominated: status.and_then(|status| status.nominated_node_name.as_deref()).map(Into::into),
        cpu_request: cpu_request::of(pod, spec, &owner).into(),
        owner,
        server: None,
        stands_for: labels.get(PLACEHOLDER_LABEL).map(Into::into),
        priority: spec.priority.unwrap_or(0),
        finishes: matches!(spec.restart_policy.as_deref(), Some("Never" | "OnFailure")),
        ready: holding("Ready").is_some(),
        terminating: pod.metadata.deletion_timestamp.is_some(),
        requests: requests::effective(spec, status).context("requests")?.into(),
        move_mark: move_mark(pod),
        asks_to_spread: (pod.annotations().get(SPREAD_ANNOTATION))
            .is_some_and(|mark| mark.eq_ignore_ascii_case("true")),
        pinned_by: pinned_by(pod),
        pinned_until: pinned_until(pod),
        is_headroom: is_headroom(spec) && !labels.contains_key(PLACEHOLDER_LABEL),
        never_preempts: spec.preemption_policy.as_deref() == Some("Never"),
        empty_dir: local_volumes::empty_dir_with_data(pod, spec).map(Into::into),
        uses_host_path: local_volumes::has_host_path_with_data(pod, spec),
        rules: rules::of(pod, spec, &namespace, &labels).into(),
        labels: labels.into(),
        namespace: namespace.into(),
    }))
}

fn owner(pod: &k8s::Pod, namespace: &str) -> Owner {
    if pod.annotations().contains_key(MIRROR_ANNOTATION) {
        return Owner::Static;
    }
    let Some(owner) = workloads::controller_of(pod) else { return Owner::None };
    let kind = match (&*owner.api_version, &*owner.kind) {
        ("apps/v1", "ReplicaSet") => ControllerKind::ReplicaSet,
        ("apps/v1", "StatefulSet") => ControllerKind::StatefulSet,
        ("v1", "ReplicationController") => ControllerKind::ReplicationController,
        (_, "DaemonSet") => return Owner::DaemonSet(owner.name.clone().into()),
        ("agones.dev/v1", "GameServer") => return Owner::GameServer(owner.uid.clone().into()),
        ("batch/v1", "Job") if move_mark(pod) == MoveMark::Allow => ControllerKind::Job,
        (_, "Job") => return Owner::Job,
        (_, "Node") => return Owner::Static,
        _ => ControllerKind::Other,
    };
    let name = format!("{namespace}/{}", owner.name);
    let top = match (kind, owner.api_version.split_once('/')) {
        (ControllerKind::Other, Some((group, _))) => format!("{}.{group} {name}", owner.kind),
        (ControllerKind::Other, None) => format!("{} {name}", owner.kind),
        _ => workloads::top_controller(kind, namespace, &owner.name, pod.labels()),
    };
    Owner::Replicated(Workload { kind, name, uid: owner.uid.clone(), owner: top.into() }.into())
}

/// Each pins unless it has the one value that plainly does not.
fn pinned_by(pod: &k8s::Pod) -> Option<&'static str> {
    let annotations = [(DO_NOT_DISRUPT, "false"), (local_volumes::SAFE_TO_EVICT, "true")];
    let pins = |(key, harmless): &(&str, &str)| {
        pod.annotations().get(*key).is_some_and(|value| !value.eq_ignore_ascii_case(harmless))
    };
    annotations.into_iter().find(pins).map(|(key, _)| key)
}

/// Karpenter's annotation may be a duration from the pod's start.
fn pinned_until(pod: &k8s::Pod) -> Option<i64> {
    let annotations = pod.annotations();
    let length: jiff::SignedDuration = annotations.get(DO_NOT_DISRUPT)?.parse().ok()?;
    let is_safe = annotations
        .get(local_volumes::SAFE_TO_EVICT)
        .is_none_or(|it| it.eq_ignore_ascii_case("true"));
    let start = pod.status.as_ref()?.start_time.as_ref()?.0.as_second();
    (is_safe && length.is_positive()).then(|| start.saturating_add(length.as_secs()))
}

/// It does nothing but hold room, at a priority that any workload preempts.
fn is_headroom(spec: &k8s::PodSpec) -> bool {
    let is_pause = |container: &k8s::Container| {
        let image = container.image.as_deref().unwrap_or_default();
        let name = image.rsplit('/').next().unwrap_or(image).split([':', '@']).next();
        name.is_some_and(|name| name == "pause" || name.starts_with("pause-"))
    };
    spec.priority.is_some_and(|priority| priority < 0) && spec.containers.iter().all(is_pause)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::rebalance::view::Rules;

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
        assert_eq!(*pod(spec).requests, expected.into_iter().collect());
    }

    #[test]
    fn a_pod_that_is_being_made_smaller_still_holds_what_it_was_given() {
        let given = json!({ "name": "c", "image": "c", "imageID": "", "ready": true, "restartCount": 0,
            "allocatedResources": { "cpu": "1" }, "resources": { "requests": { "cpu": "2" } } });
        let pod = json!({ "spec": { "containers": [asking("1")] }, "status": { "containerStatuses": [given] } });
        let pod = project(&serde_json::from_value(pod).unwrap()).unwrap().unwrap();
        assert_eq!(pod.requests.get("cpu"), 2000);
    }

    #[test]
    fn what_cannot_be_evaluated_is_flagged() {
        let required = "requiredDuringSchedulingIgnoredDuringExecution";
        let spread =
            |when| json!([{ "maxSkew": 1, "topologyKey": "z", "whenUnsatisfiable": when }]);
        let near = json!({ "matchExpressions": [{ "key": "k", "operator": "Near" }] });
        for spec in [
            json!({ "schedulerName": "volcano" }),
            json!({ "affinity": { "nodeAffinity": { required: { "nodeSelectorTerms": [near] } } } }),
            json!({ "affinity": { "podAntiAffinity": { required: [{ "topologyKey": "z", "labelSelector": near }] } } }),
            json!({ "resourceClaims": [{ "name": "gpu" }] }),
            json!({ "volumes": [{ "name": "v", "ephemeral": {} }] }),
            json!({ "volumes": [{ "name": "v", "csi": { "driver": "d" } }] }),
        ] {
            assert!(pod(spec.clone()).rules.unevaluated.is_some(), "{spec}");
        }
        let soft = json!({
            "schedulerName": "default-scheduler",
            "topologySpreadConstraints": spread("ScheduleAnyway"),
            "volumes": [{ "name": "v", "emptyDir": {} }, { "name": "t", "projected": {} }],
        });
        assert_eq!(*pod(soft).rules, Rules::default());
        for scheduler in ["gke.io/optimize-utilization-scheduler", "bin-packing-scheduler"] {
            assert_eq!(pod(json!({ "schedulerName": scheduler })).rules.unevaluated, None);
        }
    }

    #[test]
    fn an_injected_socket_pins_its_pod_unless_it_is_declared_safe() {
        let named = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
        for source in
            [json!({ "hostPath": { "path": "/run/apm" } }), json!({ "csi": { "driver": "d" } })]
        {
            for (annotations, stays) in [
                (json!({}), true),
                (json!({ named: "other" }), true),
                (json!({ named: "other,apm" }), false),
                (json!({ local_volumes::SAFE_TO_EVICT: "true" }), false),
            ] {
                let mut volume = source.clone();
                volume["name"] = "apm".into();
                let spec = json!({ "containers": [], "volumes": [volume] });
                let pod = json!({ "metadata": { "annotations": annotations }, "spec": spec });
                let pod = project(&serde_json::from_value(pod).unwrap()).unwrap().unwrap();
                let is_pinned = pod.uses_host_path || pod.rules.unevaluated.is_some();
                assert_eq!(is_pinned, stays, "{source} {annotations}");
            }
        }
    }
}
