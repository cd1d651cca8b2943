//! The made-up cluster at the start, as kubectl would list it.

use serde_json::{Value, json};

const POOLS: [(&str, usize); 2] = [("games", 4), ("ci", 2)];
/// Each has one pod on every node of its pool.
const DEPLOYMENTS: [(&str, &str); 4] =
    [("chat", "games"), ("lobby", "games"), ("matchmaker", "games"), ("runner", "ci")];

pub(super) fn list() -> Value {
    let mut items = Vec::new();
    for (pool, size) in POOLS {
        let nodes: Vec<_> = (1..=size).map(|number| format!("demo-{pool}-{number}")).collect();
        items.extend(nodes.iter().map(|name| node(name, pool)));
        for (name, _) in DEPLOYMENTS.iter().filter(|(_, its_pool)| *its_pool == pool) {
            items.push(replica_set(name, size));
            items.extend((1..).zip(&nodes).map(|(number, node)| pod(name, number, node, pool)));
        }
    }
    json!({ "apiVersion": "v1", "kind": "List", "items": items })
}

fn node(name: &str, pool: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": { "name": name, "uid": name, "labels": { "agentpool": pool } },
        "status": {
            "capacity": { "cpu": "4" },
            "allocatable": { "cpu": "4", "memory": "16Gi", "pods": "110" },
            "conditions": [{ "type": "Ready", "status": "True" }],
        },
    })
}

fn replica_set(name: &str, replicas: usize) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": { "name": name, "namespace": "demo", "uid": name },
        "spec": { "replicas": replicas, "selector": { "matchLabels": { "app": name } } },
    })
}

fn pod(workload: &str, number: usize, node: &str, pool: &str) -> Value {
    let name = format!("{workload}-{number}");
    let owner = json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": workload, "uid": workload, "controller": true,
    });
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": "demo",
            "uid": name,
            "labels": { "app": workload },
            "ownerReferences": [owner],
        },
        "spec": {
            "nodeName": node,
            "nodeSelector": { "agentpool": pool },
            "containers": [{ "name": workload, "resources": { "requests": { "cpu": "500m" } } }],
        },
        "status": { "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] },
    })
}
