//! Generated cases. They share one cluster, and are kept apart by a taint and by label keys of
//! their own. Each has a quarantined node `0` with the pod `subject` on it.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::cluster::{TAINT, node};

pub(super) const NAMESPACES: [&str; 3] = ["red", "green", "blue"];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const APPS: [&str; 3] = ["web", "db", "cache"];
const DRIVER: &str = "disk.example.com";

#[derive(Default)]
pub(super) struct Case {
    pub nodes: Vec<Value>,
    pub storage: Vec<Value>,
    pub residents: Vec<Value>,
    /// How many of the residents, from the first, are terminating.
    pub terminating: usize,
    pub subject: Value,
}

struct Maker {
    id: String,
    rng: Rng,
    case: Case,
}

pub(super) fn generate(seed: u64) -> Case {
    let mut maker =
        Maker { id: format!("c{seed}"), rng: Rng::with_seed(seed), case: Case::default() };
    let size = maker.rng.usize(4..=5);
    (0..size).for_each(|at| maker.node(at));
    for at in 0..maker.rng.usize(2..8) {
        let (name, node) = (format!("r{at}"), maker.rng.usize(0..size));
        let mut pod = maker.pod(&name, node, 0.12);
        pod["spec"]["tolerations"] = json!([{ "operator": "Exists" }]);
        maker.case.residents.push(pod);
    }
    maker.case.terminating = usize::from(maker.chance(0.25));
    maker.case.subject = maker.pod("subject", 0, 0.27);
    maker.case
}

impl Maker {
    fn chance(&mut self, probability: f64) -> bool {
        self.rng.f64() < probability
    }

    fn pick<T: Clone>(&mut self, among: &[T]) -> T {
        among[self.rng.usize(..among.len())].clone()
    }

    fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.id)
    }

    fn zone(&mut self) -> String {
        let zone = self.rng.u8(0..3);
        format!("{}-z{zone}", self.id)
    }

    fn node(&mut self, at: usize) {
        let name = format!("{}-{at}", self.id);
        let mut node = node(&name);
        let mut labels =
            json!({ "agentpool": self.id, "partywall.io/isolation": "ok", self.key("host"): name });
        if self.chance(0.9) {
            let zone = self.zone();
            labels[self.key("zone")] = zone.clone().into();
            labels["topology.kubernetes.io/zone"] = zone.into();
        }
        if self.chance(0.8) {
            labels["size"] = self.pick(&["1", "5", "10", "large"]).into();
        }
        let mut taints = vec![json!({ "key": "case", "value": self.id, "effect": "NoSchedule" })];
        if at == 0 {
            labels["partywall.io/isolation"] = "breached".into();
            labels["partywall.io/cause"] = "cpu-steal".into();
            taints.push(json!({ "key": TAINT, "value": "cpu-steal", "effect": "NoSchedule" }));
        } else if self.chance(0.2) {
            let effect = self.pick(&["NoSchedule", "NoExecute", "PreferNoSchedule"]);
            taints
                .push(json!({ "key": "team", "value": self.pick(&["x", "y"]), "effect": effect }));
        }
        let room = json!({
            "cpu": self.pick(&["2", "1900m", "2.5", "4"]),
            "memory": self.pick(&["4Gi", "4G", "3145728Ki", "8e9"]),
            "ephemeral-storage": self.pick(&["10Gi", "1Gi"]),
            "example.com/gpu": self.pick(&["0", "1", "2"]),
            "pods": self.pick(&["110", "110", "110", "2", "1"]),
        });
        node["metadata"]["labels"] = labels;
        node["spec"]["taints"] = taints.into();
        (node["status"]["allocatable"], node["status"]["capacity"]) = (room.clone(), room);
        self.case.nodes.push(node);
        if self.chance(0.7) {
            let driver = json!({ "name": DRIVER, "nodeID": name, "allocatable": { "count": self.pick(&[1, 1, 2]) } });
            let (metadata, spec) = (json!({ "name": name }), json!({ "drivers": [driver] }));
            self.case.storage.push(json!({ "apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": metadata, "spec": spec }));
        }
    }

    /// Each kind of constraint is there with the probability `often`.
    fn pod(&mut self, name: &str, node: usize, often: f64) -> Value {
        let (name, namespace) =
            (format!("{}-{name}", self.id), self.pick(&["red", "red", "red", "green", "blue"]));
        let labels = json!({ "app": self.pick(&APPS), "revision": self.pick(&["1", "2"]) });
        let mut tolerations = vec![json!({ "key": "case", "value": self.id })];
        if self.chance(0.4) {
            tolerations.push(self.pick(&[
                json!({ "key": "team", "operator": "Exists" }),
                json!({ "key": "team", "value": "x" }),
                json!({ "key": "team", "value": "y", "effect": "NoExecute" }),
            ]));
        }
        let mut spec =
            json!({ "nodeName": format!("{}-{node}", self.id), "tolerations": tolerations });
        self.containers(&mut spec, often);
        if self.chance(often / 2.0) {
            spec["nodeSelector"] = json!({ self.key("zone"): self.zone() });
        }
        if self.chance(often) {
            let terms: Vec<_> = (0..self.rng.u8(1..3)).map(|_| self.node_term()).collect();
            spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"] = terms.into();
        }
        for (kind, often) in [("podAffinity", often / 1.5), ("podAntiAffinity", 0.3)] {
            if self.chance(often) {
                let terms: Vec<_> = (0..self.pick(&[1, 1, 2])).map(|_| self.pod_term()).collect();
                spec["affinity"][kind][REQUIRED] = terms.into();
            }
        }
        if self.chance(often) {
            let keys = self.pick(&[&["host"][..], &["zone"], &["zone", "host"]]);
            spec["topologySpreadConstraints"] = keys.iter().map(|key| self.spread(key)).collect();
        }
        if self.chance(often) {
            spec["volumes"] = (0..self.pick(&[1, 1, 2]))
                .map(|at| self.volume(&format!("{name}-{at}"), namespace))
                .collect();
        }
        let metadata = json!({ "name": name, "namespace": namespace, "labels": labels });
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec })
    }

    fn containers(&mut self, spec: &mut Value, often: f64) {
        spec["containers"] =
            (0..self.rng.u8(1..3)).map(|at| self.container(&format!("c{at}"), often)).collect();
        if self.chance(often) {
            let init = |at| {
                let mut container = self.container(&format!("i{at}"), often);
                container["restartPolicy"] = self.pick(&[json!("Always"), Value::Null]);
                container
            };
            spec["initContainers"] = (0..2).map(init).collect();
        } else if self.chance(often / 2.0) {
            spec["containers"] = json!([{ "name": "c", "image": "c" }]);
            spec["resources"]["requests"] =
                json!({ "cpu": self.pick(&["1", "2.2"]), "memory": "2Gi" });
        }
        if self.chance(often / 2.0) {
            spec["runtimeClassName"] = "sandbox".into();
        }
    }

    fn container(&mut self, name: &str, often: f64) -> Value {
        let mut container = json!({ "name": name, "image": "c" });
        let amounts = json!({
            "cpu": self.pick(&["0", "100m", ".25", "0.5", "950m", "1"]),
            "memory": self.pick(&["0", "64Mi", "5e8", "1G", "1.5Gi", "1288490188800m"]),
            "ephemeral-storage": self.pick(&["0", "0", "0", "600Mi"]),
        });
        container["resources"][self.pick(&["requests", "requests", "limits"])] = amounts;
        if self.chance(often / 3.0) {
            container["resources"]["limits"]["example.com/gpu"] = "1".into();
        }
        // The ports of one pod must differ.
        if matches!(name, "c0" | "i0") && self.chance(0.5) {
            container["ports"] = json!([{
                "containerPort": 80, "hostPort": if name == "c0" { self.pick(&[80, 80, 81]) } else { 82 },
                "protocol": self.pick(&["TCP", "TCP", "TCP", "UDP"]), "hostIP": self.pick(&["", "0.0.0.0", "10.0.0.1", "10.0.0.2"]),
            }]);
        }
        container
    }

    fn node_term(&mut self) -> Value {
        if self.chance(0.15) {
            let (operator, at) = (self.pick(&["In", "NotIn"]), self.rng.u8(0..4));
            return json!({ "matchFields": [{ "key": "metadata.name", "operator": operator, "values": [format!("{}-{at}", self.id)] }] });
        }
        let requirements = (0..self.pick(&[1, 1, 2])).map(|_| {
            let operator = self.pick(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
            let values = match operator {
                "In" | "NotIn" => vec![self.pick(&["1", "5"]), self.pick(&["10", "large"])],
                "Gt" | "Lt" => vec![self.pick(&["1", "5", "9"])],
                _ => Vec::new(),
            };
            json!({ "key": "size", "operator": operator, "values": values })
        });
        json!({ "matchExpressions": requirements.collect::<Value>() })
    }

    fn pod_selector(&mut self) -> Value {
        let [one, other] = [self.pick(&APPS), self.pick(&APPS)];
        let expression = |operator, values: &[&str]| json!({ "matchExpressions": [{ "key": "app", "operator": operator, "values": values }] });
        match self.rng.u8(0..12) {
            0 => Value::Null,
            1 => json!({}),
            2 | 3 => expression("Exists", &[]),
            4 | 5 => expression("NotIn", &[one]),
            6..9 => expression("In", &[one, other]),
            _ => json!({ "matchLabels": { "app": one } }),
        }
    }

    fn pod_term(&mut self) -> Value {
        let key = self.pick(&["host", "zone"]);
        let mut term =
            json!({ "topologyKey": self.key(key), "labelSelector": self.pod_selector() });
        match self.rng.u8(0..8) {
            0 => term["namespaces"] = json!([self.pick(&NAMESPACES), self.pick(&NAMESPACES)]),
            1 => term["namespaceSelector"] = json!({}),
            2 => {
                term["namespaceSelector"] =
                    json!({ "matchLabels": { "warm": self.pick(&["true", "false"]) } });
            }
            _ => {}
        }
        if !term["labelSelector"].is_null() && self.chance(0.2) {
            term[self.pick(&["matchLabelKeys", "mismatchLabelKeys"])] = json!(["revision"]);
        }
        term
    }

    fn spread(&mut self, key: &str) -> Value {
        let mut rule = json!({
            "topologyKey": self.key(key), "labelSelector": self.pod_selector(), "maxSkew": self.pick(&[1, 1, 1, 2]),
            "whenUnsatisfiable": "DoNotSchedule", "minDomains": self.pick(&[None, None, Some(3), Some(6)]),
            "nodeAffinityPolicy": self.pick(&[None, Some("Honor"), Some("Ignore")]),
            "nodeTaintsPolicy": self.pick(&[None, Some("Honor"), Some("Ignore")]),
        });
        if !rule["labelSelector"].is_null() && self.chance(0.2) {
            rule["matchLabelKeys"] = json!(["revision"]);
        }
        rule
    }

    fn volume(&mut self, name: &str, namespace: &str) -> Value {
        let size = json!({ "storage": "1Gi" });
        let mut volume = json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": name },
            "spec": { "capacity": size, "accessModes": ["ReadWriteOnce"], "csi": { "driver": DRIVER, "volumeHandle": name } },
        });
        let zones = [self.zone(), self.zone()];
        match self.rng.u8(0..4) {
            0 => {
                let term = json!({ "matchExpressions": [{ "key": self.key("zone"), "operator": "In", "values": zones }] });
                volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"] = json!([term]);
            }
            1 => {
                let key = self.pick(&[
                    "topology.kubernetes.io/zone",
                    "failure-domain.beta.kubernetes.io/zone",
                ]);
                volume["metadata"]["labels"][key] =
                    zones[..self.rng.usize(1..=2)].join("__").into();
            }
            _ => {}
        }
        self.case.storage.push(volume);
        self.case.storage.push(json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": { "name": name, "namespace": namespace },
            "spec": { "accessModes": ["ReadWriteOnce"], "resources": { "requests": size }, "storageClassName": "", "volumeName": name },
        }));
        json!({ "name": name, "persistentVolumeClaim": { "claimName": name } })
    }
}
