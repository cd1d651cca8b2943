//! Workloads in the namespace `default`, each with the label `app`.

use serde_json::{Value, json};

use super::{cluster::Cluster, in_repository, text, wait_until};

/// Short waits, and rate limits that a test does not meet.
pub(crate) const REBALANCE: &str = "mode: rebalance
moves: {after: 2s, coolDown: 1s, bindTimeout: 20s, perMinute: {node: 50, pool: 50, cluster: 50}}";

/// A Deployment, ReplicaSet or StatefulSet.
pub(crate) fn workload(kind: &str, app: &str, replicas: usize, cpu: &str) -> Value {
    let container =
        json!({ "name": "c", "image": "c", "resources": { "requests": { "cpu": cpu } } });
    let template =
        json!({ "metadata": { "labels": { "app": app } }, "spec": { "containers": [container] } });
    json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": { "name": app, "namespace": "default" },
        "spec": { "replicas": replicas, "selector": { "matchLabels": { "app": app } }, "template": template },
    })
}

/// The first YAML under a heading of the page for owners.
pub(crate) fn recipe(heading: &str) -> Value {
    let page = std::fs::read_to_string(in_repository("docs/owners.md")).unwrap();
    let block = page.split_once(heading).unwrap().1.split("```").nth(1).unwrap();
    serde_saphyr::from_str(block.strip_prefix("yaml").unwrap()).unwrap()
}

pub(crate) fn budget(name: &str, app: &str, min_available: usize) -> Value {
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
        "metadata": { "name": name, "namespace": "default" },
        "spec": { "minAvailable": min_available, "selector": { "matchLabels": { "app": app } } },
    })
}

impl Cluster {
    /// Has the real scheduler put them all on `node`, and waits until they run.
    pub(crate) fn run_on(&self, node: &str, workloads: &[&Value]) {
        let mut others = self.api.list("/api/v1/nodes");
        others.retain(|other| other["metadata"]["name"] != node);
        let cordon =
            |is: bool| self.api.patch_all(&others, "", &json!({ "spec": { "unschedulable": is } }));
        cordon(true);
        self.api.create_all(workloads.iter().copied());
        for workload in workloads {
            let (app, replicas) =
                (text(&workload["metadata"]["name"]), &workload["spec"]["replicas"]);
            wait_until("running pods", || {
                self.places(&app).iter().filter(|at| *at == node).count() == *replicas
            });
        }
        cordon(false);
    }

    pub(crate) fn pods_of(&self, app: &str) -> Vec<Value> {
        self.api.list(&format!("/api/v1/namespaces/default/pods?labelSelector=app={app}"))
    }

    /// The node of each pod, sorted, or `-` for a pod that is not running.
    pub(crate) fn places(&self, app: &str) -> Vec<String> {
        let place = |pod: &Value| {
            let runs = pod["status"]["phase"] == "Running"
                && pod["metadata"]["deletionTimestamp"].is_null();
            if runs { text(&pod["spec"]["nodeName"]) } else { "-".to_owned() }
        };
        let mut places: Vec<_> = self.pods_of(app).iter().map(place).collect();
        places.sort();
        places
    }

    pub(crate) fn has_left(&self, app: &str, replicas: usize, node: &str) -> bool {
        let places = self.places(app);
        places.len() == replicas && places.iter().all(|place| place != node && place != "-")
    }
}
