//! Whether a pod's CPU request can be raised while it runs, and in which container.

use k8s_openapi::api::core::v1 as k8s;

use crate::{
    cluster::objects::quantity::resources,
    rebalance::{
        Resources,
        view::{ContainerCpu, CpuRequest, Owner},
    },
};

/// A `VerticalPodAutoscaler` leaves these on the pods whose requests it sets.
const VPA_ANNOTATIONS: [&str; 2] = ["vpaUpdates", "vpaInPlaceUpdated"];

pub(super) fn of(pod: &k8s::Pod, spec: &k8s::PodSpec, owner: &Owner) -> CpuRequest {
    let status = pod.status.as_ref();
    if pod
        .metadata
        .annotations
        .iter()
        .any(|all| VPA_ANNOTATIONS.iter().any(|key| all.contains_key(*key)))
    {
        return CpuRequest::Fixed(
            "A VerticalPodAutoscaler sets its requests. Raise its minAllowed.",
        );
    }
    // Of equals the first, which is the main one by custom.
    let largest = spec.containers.iter().rev().max_by_key(|it| stated(it).0.get("cpu"));
    let Some(container) = largest else { return CpuRequest::default() };
    if let Some(why) = why_it_is_fixed(spec, container, owner) {
        return CpuRequest::Fixed(why);
    }
    let (requests, limits) = stated(container);
    let mut statuses = status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    let running_with =
        statuses.find(|it| it.name == container.name).and_then(|it| it.resources.as_ref());
    CpuRequest::Resizable(ContainerCpu {
        name: container.name.clone(),
        requested: requests.get("cpu"),
        granted: running_with.and_then(|it| Some(resources(it.requests.as_ref()).ok()?.get("cpu"))),
        limit: Some(limits.get("cpu")).filter(|limit| *limit > 0),
    })
}

fn why_it_is_fixed(
    spec: &k8s::PodSpec,
    container: &k8s::Container,
    owner: &Owner,
) -> Option<&'static str> {
    let all: Vec<_> =
        spec.containers.iter().chain(spec.init_containers.iter().flatten()).map(stated).collect();
    let holds_of_all = |holds: fn(u64, u64) -> bool| {
        all.iter().all(|(requests, limits)| {
            ["cpu", "memory"].iter().all(|name| holds(requests.get(name), limits.get(name)))
        })
    };
    let mut policies = container.resize_policy.iter().flatten();
    if *owner == Owner::Static {
        Some("A static pod cannot be resized.")
    } else if spec.resources.is_some() {
        Some("It has resources for the whole pod, which cannot be resized.")
    } else if holds_of_all(|request, limit| request == 0 && limit == 0) {
        Some("It is BestEffort, and no resize may change that. Give its template a CPU request.")
    } else if holds_of_all(|request, limit| request > 0 && request == limit) {
        Some("It is Guaranteed, so its request must stay at its limit.")
    } else if policies
        .any(|it| it.resource_name == "cpu" && it.restart_policy == "RestartContainer")
    {
        Some("Its resizePolicy would restart it.")
    } else {
        None
    }
}

/// Its requests and its limits. A missing request is the limit.
fn stated(container: &k8s::Container) -> (Resources, Resources) {
    let stated = container.resources.as_ref();
    let limits = resources(stated.and_then(|it| it.limits.as_ref())).unwrap_or_default();
    let mut requests = limits.clone();
    let own = resources(stated.and_then(|it| it.requests.as_ref())).unwrap_or_default();
    own.iter().for_each(|(name, amount)| requests.set(name, amount));
    (requests, limits)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_that_a_vertical_pod_autoscaler_has_set_is_left_to_it() {
        let app = json!({ "name": "app", "resources": { "requests": { "cpu": "50m" } } });
        let pod = json!({ "metadata": { "annotations": { "vpaUpdates": "" } }, "spec": { "containers": [app] } });
        let pod: k8s::Pod = serde_json::from_value(pod).unwrap();
        let request = of(&pod, pod.spec.as_ref().unwrap(), &Owner::None);
        assert!(matches!(request, CpuRequest::Fixed(why) if why.contains("minAllowed")));
    }

    #[test]
    fn only_a_burstable_pod_that_would_not_restart_is_resized_in_its_largest_container() {
        let asking =
            |name, cpu| json!({ "name": name, "resources": { "requests": { "cpu": cpu } } });
        let mut restarting = asking("app", "1");
        restarting["resizePolicy"] =
            json!([{ "resourceName": "cpu", "restartPolicy": "RestartContainer" }]);
        let limited =
            json!({ "name": "app", "resources": { "limits": { "cpu": "1", "memory": "1Gi" } } });
        for (containers, expected) in [
            (json!([asking("proxy", "10m"), asking("app", "50m"), asking("log", "50m")]), "app"),
            (json!([{ "name": "app" }]), "BestEffort"),
            (json!([limited]), "Guaranteed"),
            (json!([restarting]), "restart"),
        ] {
            let spec = serde_json::from_value(json!({ "containers": containers })).unwrap();
            match of(&k8s::Pod::default(), &spec, &Owner::None) {
                CpuRequest::Resizable(it) => assert_eq!((&*it.name, it.requested), (expected, 50)),
                CpuRequest::Fixed(why) => assert!(why.contains(expected), "{why}"),
            }
        }
    }
}
