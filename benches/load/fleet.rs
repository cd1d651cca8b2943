//! A made-up cluster: pools of 100 nodes in three zones, with one node in 20 breached. Each node
//! has two DaemonSets' pods and 28 others, and a third of all pods have a rule about other pods.

use serde_json::{Value, json};

pub(crate) const NAMESPACES: usize = 20;
const PODS_ON_A_NODE: usize = 28;
const HOSTNAME: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const CREATED: &str = "2026-01-01T00:00:00Z";

pub(crate) fn node_name(number: usize) -> String {
    format!("ip-10-0-{}-{}.eu-west-1.compute.internal", number / 250, number % 250)
}

pub(crate) fn is_breached(number: usize) -> bool {
    number.is_multiple_of(20)
}

pub(crate) fn uid(number: usize) -> String {
    format!("{:08x}-0000-4000-8000-{number:012x}", fastrand::Rng::with_seed(number as u64).u32(..))
}

/// A merge patch that gives a Node its agent's marks.
pub(crate) fn marks(is_breached: bool) -> Value {
    let episode = json!({
        "id": "e", "cause": "cpu-steal", "subject": "cpu", "relapses": 0, "holdSeconds": 300.0,
        "evidence": "The hypervisor withholds 30% of CPU time, 43% of what the node asks for.",
    });
    let state = if is_breached { "breached" } else { "ok" };
    let verdict =
        json!({ "version": 1, "state": state, "episode": is_breached.then_some(episode) });
    json!({ "metadata": {
        "labels": { "partywall.io/isolation": state, "partywall.io/cause": is_breached.then_some("cpu-steal") },
        "annotations": { "partywall.io/verdict": verdict.to_string() },
    } })
}

pub(crate) fn node(number: usize, cpus: u32) -> Value {
    let (name, zone) = (node_name(number), format!("eu-west-1{}", ["a", "b", "c"][number % 3]));
    let room = json!({
        "cpu": cpus.to_string(), "memory": "64Gi", "pods": "110",
        "ephemeral-storage": "100Gi", "hugepages-1Gi": "0", "hugepages-2Mi": "0",
    });
    let image = |at| json!({ "names": [format!("localhost/app-{at}@sha256:{:064}", 0)], "sizeBytes": 1 << 27 });
    let mut node = marks(is_breached(number));
    let labels = node["metadata"]["labels"].as_object_mut().unwrap();
    labels.retain(|_, value| !value.is_null());
    let own = [
        (HOSTNAME, &*name),
        (ZONE, &zone),
        ("failure-domain.beta.kubernetes.io/zone", &zone),
        ("topology.ebs.csi.aws.com/zone", &zone),
        ("topology.kubernetes.io/region", "eu-west-1"),
        ("failure-domain.beta.kubernetes.io/region", "eu-west-1"),
        ("kubernetes.io/os", "linux"),
        ("beta.kubernetes.io/os", "linux"),
        ("kubernetes.io/arch", "amd64"),
        ("beta.kubernetes.io/arch", "amd64"),
        ("node.kubernetes.io/instance-type", "m6i.4xlarge"),
        ("beta.kubernetes.io/instance-type", "m6i.4xlarge"),
        ("eks.amazonaws.com/capacityType", "ON_DEMAND"),
        ("eks.amazonaws.com/nodegroup", &format!("pool-{}", number / 100)),
    ];
    labels.extend(own.map(|(key, value)| (key.to_owned(), value.into())));
    (node["apiVersion"], node["kind"]) = ("v1".into(), "Node".into());
    node["metadata"]["name"] = name.into();
    node["status"] = json!({
        "capacity": room, "allocatable": room, "images": (0..25).map(image).collect::<Vec<_>>(),
        "conditions": [{ "type": "Ready", "status": "True" }],
    });
    node
}

/// For 100 nodes or more, and no multiple of 7919.
pub(crate) fn pods(nodes: usize) -> impl Iterator<Item = Value> {
    let sizes = [(nodes / 5, 1), (100.min(nodes / 2), 4), (30, 20), (10, 60), (3, 100)];
    let sizes: Vec<_> = sizes.iter().flat_map(|&(size, workloads)| vec![size; workloads]).collect();
    let (mut all, mut ruled) = (0, 0);
    let workloads = (2..).flat_map(move |workload: usize| {
        let size = sizes[workload * 38 % sizes.len()];
        let has_rule = 3 * PODS_ON_A_NODE * ruled < (PODS_ON_A_NODE + 2) * all;
        (all, ruled) = (all + size, ruled + if has_rule { size } else { 0 });
        (0..size).map(move |_| (workload, has_rule))
    });
    let daemons = (0..2 * nodes).map(move |number| (number / nodes, false));
    let all = daemons.chain(workloads.take(PODS_ON_A_NODE * nodes)).enumerate();
    all.map(move |(number, (workload, has_rule))| {
        pod(number, workload, has_rule, number * 7919 % nodes)
    })
}

/// The first two workloads are DaemonSets. One in ten is a StatefulSet, whose pods' labels differ.
pub(crate) fn pod(number: usize, workload: usize, has_rule: bool, node: usize) -> Value {
    let (app, hash) = (format!("app-{workload}"), &uid(workload)[..8]);
    let name = format!("{app}-{hash}-{number}");
    let mut labels = json!({ "app": app, "pod-template-hash": hash, "app.kubernetes.io/version": "1.4.2", "team": "shop" });
    let kind = match workload {
        0 | 1 => "DaemonSet",
        _ if workload % 10 == 9 => {
            labels["statefulset.kubernetes.io/pod-name"] = name.clone().into();
            "StatefulSet"
        }
        _ => "ReplicaSet",
    };
    let owner = json!({ "apiVersion": "apps/v1", "kind": kind, "name": format!("{app}-{hash}"), "uid": uid(!workload >> 16), "controller": true });
    let requests = json!({ "cpu": format!("{}m", 100 + 50 * (workload % 11)), "memory": format!("{}Mi", 256 << (workload % 4)) });
    let toleration = |key| json!({ "key": format!("node.kubernetes.io/{key}"), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300 });
    let mut spec = json!({
        "nodeName": node_name(node), "nodeSelector": { "kubernetes.io/os": "linux" },
        "tolerations": [toleration("not-ready"), toleration("unreachable")],
        "containers": [{ "name": "app", "image": "localhost/app", "resources": { "requests": requests } }],
    });
    let of = |workload| json!({ "matchLabels": { "app": format!("app-{workload}") } });
    let spread = |key| json!([{ "maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": of(workload) }]);
    match has_rule.then(|| fastrand::Rng::with_seed(workload as u64).u8(..4)) {
        None => {}
        Some(0) => spec["topologySpreadConstraints"] = spread(ZONE),
        Some(1) => spec["topologySpreadConstraints"] = spread(HOSTNAME),
        Some(2) => {
            spec["affinity"]["podAntiAffinity"][REQUIRED] =
                json!([{ "topologyKey": HOSTNAME, "labelSelector": of(workload) }]);
        }
        Some(_) => {
            spec["affinity"]["podAffinity"][REQUIRED] = json!([{ "topologyKey": ZONE, "labelSelector": of(workload - 1), "namespaceSelector": {} }]);
        }
    }
    json!({
        "apiVersion": "v1", "kind": "Pod", "spec": spec,
        "metadata": {
            "name": name, "namespace": format!("team-{}", workload % NAMESPACES), "uid": uid(number),
            "creationTimestamp": CREATED, "labels": labels, "ownerReferences": [owner],
        },
        "status": { "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] },
    })
}

/// Adds what planning ignores but a real pod has, which brings it to about 5 KB.
pub(crate) fn dressed(mut pod: Value) -> Value {
    let variable =
        |at| json!({ "name": format!("SETTING_{at}"), "value": "a value of ordinary length" });
    let fields = (0..90).map(|at| (format!("f:someFieldName{at}"), json!({})));
    let probe = json!({ "httpGet": { "path": "/healthz", "port": 8080 } });
    let container = &mut pod["spec"]["containers"][0];
    container["env"] = (0..12).map(variable).collect();
    (container["livenessProbe"], container["readinessProbe"]) = (probe.clone(), probe);
    container["volumeMounts"] =
        json!([{ "name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount" }]);
    pod["spec"]["volumes"] = json!([{ "name": "token", "projected": { "sources": [{ "serviceAccountToken": { "path": "token" } }] } }]);
    pod["metadata"]["managedFields"] = json!([{ "manager": "kubelet", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields.collect::<Value>() }]);
    pod["status"]["containerStatuses"] = json!([{
        "name": "app", "ready": true, "restartCount": 0, "image": "localhost/app", "imageID": format!("localhost/app@sha256:{:064}", 0),
        "containerID": format!("containerd://{:064}", 0), "state": { "running": { "startedAt": CREATED } },
    }]);
    pod
}
