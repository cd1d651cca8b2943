//! Which of a pod's volumes on its node could hold data that an eviction would lose.

use k8s_openapi::api::core::v1 as k8s;
use kube::ResourceExt;

pub(super) const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
/// Agones hides the token from a game server by mounting an empty volume here.
const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// Sockets, certificates and locks of the sidecars of Istio, Linkerd, Consul and Kuma.
const OF_MESHES: [&str; 10] = [
    "istio-envoy",
    "istio-data",
    "workload-socket",
    "workload-certs",
    "credential-socket",
    "linkerd-proxy-init-xtables-lock",
    "linkerd-identity-end-entity",
    "consul-connect-inject-data",
    "kuma-sidecar-tmp",
    "kuma-init-tmp",
];

/// By Cluster Autoscaler's annotations, which webhooks such as Datadog's set for what they inject.
pub(super) fn is_declared_safe(pod: &k8s::Pod, volume: &str) -> bool {
    let annotation = |key| pod.annotations().get(key).map_or("", String::as_str);
    annotation(SAFE_TO_EVICT).eq_ignore_ascii_case("true")
        || annotation(SAFE_VOLUMES).split(',').any(|safe| safe.trim() == volume)
}

pub(super) fn has_host_path_with_data(pod: &k8s::Pod, spec: &k8s::PodSpec) -> bool {
    let mut volumes = spec.volumes.iter().flatten();
    volumes.any(|volume| volume.host_path.is_some() && !is_declared_safe(pod, &volume.name))
}

pub(super) fn empty_dir_with_data<'a>(pod: &k8s::Pod, spec: &'a k8s::PodSpec) -> Option<&'a str> {
    let holds_no_data = |name: &str| {
        is_declared_safe(pod, name) || OF_MESHES.contains(&name) || only_hides_the_token(name, spec)
    };
    let on_disk = spec.volumes.iter().flatten().filter(|volume| {
        volume.empty_dir.as_ref().is_some_and(|it| it.medium.as_deref().unwrap_or("").is_empty())
    });
    on_disk.map(|volume| &*volume.name).find(|name| !holds_no_data(name))
}

fn only_hides_the_token(volume: &str, spec: &k8s::PodSpec) -> bool {
    let containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
    let mounts = containers.flat_map(|container| container.volume_mounts.iter().flatten());
    let mut paths = mounts.filter(|mount| mount.name == volume).map(|it| &it.mount_path).peekable();
    paths.peek().is_some() && paths.all(|path| path == TOKEN_PATH)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_data_on_disk_that_nobody_calls_safe_counts() {
        for (name, medium, path, annotations, has_data) in [
            ("cache", "", "/cache", json!({}), true),
            ("cache", "Memory", "/cache", json!({}), false),
            ("cache", "", "/cache", json!({ SAFE_TO_EVICT: "true" }), false),
            ("cache", "", "/cache", json!({ SAFE_VOLUMES: "tmp, cache" }), false),
            ("cache", "", "/cache", json!({ SAFE_VOLUMES: "tmp" }), true),
            ("istio-data", "", "/var/lib/istio/data", json!({}), false),
            ("empty", "", TOKEN_PATH, json!({}), false),
            ("empty", "", "/saves", json!({}), true),
        ] {
            let container =
                json!({ "name": "c", "volumeMounts": [{ "name": name, "mountPath": path }] });
            let spec = json!({ "containers": [container], "volumes": [{ "name": name, "emptyDir": { "medium": medium } }] });
            let pod = json!({ "metadata": { "annotations": annotations }, "spec": spec });
            let pod: k8s::Pod = serde_json::from_value(pod).unwrap();
            let found = empty_dir_with_data(&pod, pod.spec.as_ref().unwrap());
            assert_eq!(found, has_data.then_some(name), "{name} at {path}, {annotations}");
        }
    }
}
