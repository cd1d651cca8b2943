//! What real clusters have beside plain nodes and pods. Each case is tried with and without it.

use serde_json::{Value, json};

use super::*;
use crate::support::cluster::TAINT;

/// `bad` is quarantined and has the pod `web`. `n1` to `n3` are healthy and empty.
struct Objects {
    all: Vec<Value>,
    config: &'static str,
}

fn node(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": { "name": name, "labels": { "agentpool": "p", "partywall.io/isolation": "ok" } },
        "status": {
            "allocatable": { "cpu": "4", "memory": "8Gi", "pods": "30" },
            "conditions": [{ "type": "Ready", "status": "True" }],
        },
    })
}

fn pod(name: &str, node: &str, cpu: &str) -> Value {
    let owner = json!({ "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": name, "controller": true });
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": { "name": name, "namespace": "shop", "uid": name, "ownerReferences": [owner] },
        "spec": { "nodeName": node, "containers": [{ "name": "app", "resources": { "requests": { "cpu": cpu } } }] },
        "status": { "startTime": "2020-01-01T00:00:00Z", "conditions": [{ "type": "Ready", "status": "True" }] },
    })
}

/// As a JSON merge patch.
fn merge(object: &mut Value, patch: &Value) {
    match patch.as_object() {
        Some(fields) => fields.iter().for_each(|(key, value)| merge(&mut object[key], value)),
        None => object.clone_from(patch),
    }
    object.as_object_mut().into_iter().for_each(|all| all.retain(|_, value| !value.is_null()));
}

impl Objects {
    fn new() -> Self {
        let mut all = ["bad", "n1", "n2", "n3"].map(node).to_vec();
        all.push(pod("web", "bad", "1"));
        let labels =
            json!({ "partywall.io/isolation": "breached", "partywall.io/cause": "cpu-steal" });
        let taint = json!({ "key": TAINT, "value": "cpu-steal", "effect": "NoSchedule" });
        Self { all, config: "mode: rebalance" }.patch(
            "bad",
            json!({ "metadata": { "labels": labels }, "spec": { "taints": [taint] } }),
        )
    }

    fn emptied() -> Self {
        let mut objects = Self::new().patch("web", json!({ "spec": { "nodeName": "n1" } }));
        objects.config = "mode: rebalance\nremedies: {replaceNode: {}}";
        objects
    }

    fn with(mut self, more: impl IntoIterator<Item = Value>) -> Self {
        self.all.extend(more);
        self
    }

    #[expect(clippy::needless_pass_by_value, reason = "each is a literal")]
    fn patch(mut self, name: &str, patch: Value) -> Self {
        let object = self.all.iter_mut().rfind(|it| it["metadata"]["name"] == name).unwrap();
        merge(object, &patch);
        self
    }

    fn plan(&self) -> Value {
        let config = tempfile::NamedTempFile::new().unwrap();
        fs::write(&config, self.config).unwrap();
        let list = json!({ "apiVersion": "v1", "kind": "List", "items": self.all });
        let path = config.path().to_str().unwrap();
        let command = ["plan", "--snapshot", "-", "--output", "json", "--config", path];
        serde_json::from_str(&partywall(&command).fed(&list.to_string()).succeeds()).unwrap()
    }

    /// `goes`, or the code for which it does not.
    fn fate_of(&self, action: &str) -> String {
        let plan = self.plan();
        let find = |list: &str| {
            plan[list].as_array().unwrap().iter().find(|step| step["action"] == action).cloned()
        };
        let code = find("refused").map(|step| step["code"].clone());
        let code = code.unwrap_or_else(|| find("steps").expect("a step")["waits"].clone());
        code.as_str().unwrap_or("goes").to_owned()
    }
}

/// Of the claim `data`, which `web` uses.
fn volume(spec: &Value) -> [Value; 2] {
    let claim = json!({ "volumeName": "pv", "accessModes": ["ReadWriteOnce"] });
    [
        json!({ "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": "pv" }, "spec": spec }),
        json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": claim, "status": { "phase": "Bound" },
            "metadata": { "name": "data", "namespace": "shop", "annotations": { "pv.kubernetes.io/bind-completed": "yes" } },
        }),
    ]
}

#[test]
fn no_pod_is_moved_while_its_replacement_could_get_a_node_without_its_csi_driver() {
    let fate = |driver_of_n3| {
        let drivers = [("bad", "disks"), ("n1", "disks"), ("n2", "disks"), ("n3", driver_of_n3)];
        let csi_nodes = drivers.map(|(name, driver)| {
            let spec = json!({ "drivers": [{ "name": driver, "nodeID": name }] });
            json!({ "apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": { "name": name }, "spec": spec })
        });
        let volumes = json!([{ "name": "data", "persistentVolumeClaim": { "claimName": "data" } }]);
        Objects::new()
            .patch("web", json!({ "spec": { "volumes": volumes } }))
            .with(volume(&json!({ "csi": { "driver": "disks", "volumeHandle": "1" } })))
            .with(csi_nodes)
            .fate_of("move")
    };
    assert_eq!([fate("disks"), fate("files")], ["goes", "could-not-start"]);
}

#[test]
fn no_linux_pod_is_moved_while_its_replacement_could_get_a_windows_node() {
    let on = |system| json!({ "metadata": { "labels": { "kubernetes.io/os": system } } });
    let mixed = || Objects::new().patch("n1", on("linux")).patch("n3", on("windows"));
    let selector = json!({ "spec": { "nodeSelector": { "kubernetes.io/os": "linux" } } });
    assert_eq!(mixed().fate_of("move"), "could-not-start");
    assert_eq!(mixed().patch("web", selector).fate_of("move"), "goes");
}

#[test]
fn room_is_sought_for_the_template_where_that_is_larger_than_the_pod() {
    let fate = |cpu| {
        let template = json!({ "spec": pod("web", "", cpu)["spec"] });
        let set = json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet",
            "metadata": { "name": "web", "namespace": "shop", "uid": "web" },
            "spec": { "replicas": 1, "selector": {}, "template": template },
        });
        Objects::new().with([set]).fate_of("move")
    };
    assert_eq!([fate("4"), fate("4100m")], ["goes", "no-room"]);
}

fn pause_pod(node: &str, image: &str, priority: i32) -> Value {
    let mut holder = pod(&format!("spare-{node}"), node, "3500m");
    holder["spec"]["containers"][0]["image"] = json!(image);
    holder["spec"]["priority"] = json!(priority);
    holder
}

#[test]
fn room_that_pause_pods_hold_at_a_low_priority_is_room() {
    let fate = |image, priority| {
        let holders = ["n1", "n2", "n3"].map(|node| pause_pod(node, image, priority));
        Objects::new().with(holders).fate_of("move")
    };
    let fates = [fate("example.org/pause:3.10", -10), fate("batch:1", -10), fate("pause", 0)];
    assert_eq!(fates, ["goes", "no-room", "no-room"]);
}

#[test]
fn no_preemption_is_counted_on_that_could_choose_a_bad_host_or_cross_a_fence() {
    let fate = |config, labels: Value| {
        let holders = ["n1", "n2", "n3"].map(|node| pause_pod(node, "pause", -10));
        let objects = Objects { config, ..Objects::new() }.with(holders);
        objects.patch("n3", json!({ "metadata": { "labels": labels } })).fate_of("move")
    };
    let fenced = "mode: rebalance\nmoves: {acrossPools: false}";
    assert_eq!(fate(fenced, json!({})), "goes");
    assert_eq!(fate(fenced, json!({ "agentpool": "q" })), "could-leave-pool");
    let stolen = json!({ "partywall.io/isolation": "breached", "partywall.io/cause": "cpu-steal" });
    assert_eq!(fate("mode: rebalance", stolen), "no-room");
}

#[test]
fn a_pin_for_a_time_runs_out() {
    let fate = |time| {
        let pin = json!({ "metadata": { "annotations": { "karpenter.sh/do-not-disrupt": time } } });
        Objects::new().patch("web", pin).fate_of("move")
    };
    assert_eq!([fate("45m"), fate("900000h"), fate("true")], ["goes", "pinned", "pinned"]);
}

#[test]
fn the_last_ready_group_of_a_leader_worker_set_is_not_restarted() {
    let fate = |status| {
        let member = |(name, node, group, ready): (&str, &str, &str, &str)| {
            let mut member = pod(name, node, "100m");
            member["metadata"]["ownerReferences"] =
                pod("llm", "", "0")["metadata"]["ownerReferences"].take();
            member["metadata"]["labels"] =
                json!({ "leaderworkerset.sigs.k8s.io/group-index": group });
            member["status"]["conditions"][0]["status"] = json!(ready);
            member
        };
        let members = [
            ("llm-0", "bad", "0", "True"),
            ("llm-0-1", "n1", "0", "True"),
            ("llm-1", "n2", "1", "True"),
            ("llm-1-1", "n3", "1", status),
        ];
        let objects = Objects::new().patch("web", json!({ "spec": { "nodeName": "n1" } }));
        objects.with(members.map(member)).fate_of("move")
    };
    assert_eq!([fate("True"), fate("False")], ["goes", "last-ready-pod"]);
}

#[test]
fn machines_that_were_stopped_use_no_budget_and_those_that_failed_do() {
    let fate = |taint| {
        let down = json!({
            "spec": { "taints": [{ "key": taint, "effect": "NoSchedule" }] },
            "status": { "conditions": [{ "type": "Ready", "status": "Unknown" }] },
        });
        let ungranted = Objects::new().patch("bad", json!({ "spec": null }));
        ungranted.patch("n3", down).fate_of("quarantine")
    };
    assert_eq!(fate("node.cloudprovider.kubernetes.io/shutdown"), "goes");
    assert_eq!(fate("node.kubernetes.io/unreachable"), "budget");
}

#[test]
fn a_node_with_etcd_or_with_a_volume_under_any_label_is_never_replaced() {
    assert_eq!(Objects::emptied().fate_of("replace"), "goes");
    let etcd = json!({ "metadata": { "labels": { "node-role.kubernetes.io/etcd": "true" } } });
    assert_eq!(Objects::emptied().patch("bad", etcd).fate_of("replace"), "control-plane");

    let id = json!({ "key": "lvm.example.org/node-id", "operator": "In", "values": ["7f3a"] });
    let affinity = json!({ "required": { "nodeSelectorTerms": [{ "matchExpressions": [id] }] } });
    let with_data = Objects::emptied()
        .patch("bad", json!({ "metadata": { "labels": { "lvm.example.org/node-id": "7f3a" } } }))
        .with(volume(
            &json!({ "csi": { "driver": "lvm", "volumeHandle": "1" }, "nodeAffinity": affinity }),
        ));
    assert_eq!(with_data.fate_of("replace"), "occupied");
}

#[test]
fn nobody_is_told_to_delete_a_pod_that_keeps_a_node_from_being_replaced() {
    let mut objects = Objects::new();
    objects.config = Objects::emptied().config;
    assert_eq!(objects.plan()["blockers"], Value::Null, "partywall is about to move it");
    let budget = json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
        "metadata": { "name": "all", "namespace": "shop" }, "spec": { "maxUnavailable": 0, "selector": {} },
    });
    let blockers = objects.with([budget]).plan()["blockers"].to_string();
    assert!(blockers.contains("blocking-budget") && !blockers.contains("delete"), "{blockers}");
}

#[test]
fn a_pool_keeps_its_name_through_a_rollout_of_cluster_api() {
    let sets =
        [("bad", "w-0-b7x2k"), ("n1", "w-0-9zqfd"), ("n2", "w-0-9zqfd"), ("n3", "w-1-9zqfd")];
    let objects = sets.into_iter().fold(Objects::new(), |objects, (node, set)| {
        let owner = json!({ "cluster.x-k8s.io/owner-kind": "MachineSet", "cluster.x-k8s.io/owner-name": set });
        objects.patch(node, json!({ "metadata": { "labels": { "agentpool": null }, "annotations": owner } }))
    });
    assert_eq!(objects.plan()["steps"][0]["pool"], "w-0");
    assert_eq!(objects.fate_of("move"), "goes");
}
