//! A real control plane with `deploy/` applied.

use std::{
    os::unix::fs::symlink,
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    api::Api,
    control_plane::ControlPlane,
    eventually, host, in_repository,
    marked::Marked,
    process::{Finish, partywall},
    text, tool,
};

pub(crate) const TAINT: &str = "status-taint.cluster-autoscaler.kubernetes.io/partywall";
/// No outgoing connection starts from this address, so a port on it stays free for a restart.
pub(crate) const ANY_PORT: &str = "127.0.0.2:0";

pub(crate) struct Cluster {
    plane: Option<ControlPlane>,
    /// A part of it was stopped, or it has learned a kind that it would not forget at once.
    is_spent: AtomicBool,
    /// Its counters run on from test to test.
    metrics_at_first: String,
    directory: TempDir,
    pub api: Api,
    /// As `HOST:PORT`.
    pub api_server: String,
}

impl Cluster {
    /// With no Nodes, and nothing of ours.
    pub(crate) fn bare() -> Self {
        let (plane, directory) = (ControlPlane::take(), TempDir::new().unwrap());
        symlink(&plane.directory, directory.path().join("state")).unwrap();
        let (api, api_server) =
            Api::connect(plane.directory.join("admin.kubeconfig").to_str().unwrap());
        let metrics_at_first = api.metrics();
        Self {
            plane: Some(plane),
            is_spent: false.into(),
            metrics_at_first,
            directory,
            api,
            api_server,
        }
    }

    pub(crate) fn with_nodes(names: &[&str]) -> Self {
        let cluster = Self::bare();
        cluster.set_config("");
        cluster.kubectl(&["apply", "-k"]).arg(in_repository("deploy")).succeeds();
        cluster.apply("rebalance");
        names.iter().for_each(|name| drop(cluster.api.create(&node(name))));
        cluster
    }

    /// One of `deploy/`, such as `surge`.
    pub(crate) fn apply(&self, manifest: &str) {
        self.kubectl(&["apply", "-f"])
            .arg(in_repository(&format!("deploy/{manifest}.yaml")))
            .succeeds();
    }

    /// A kind of an operator that is not installed, with any fields.
    pub(crate) fn define(&self, kind: &str, api_version: &str, scope: &str) {
        self.is_spent.store(true, Relaxed);
        let (group, version) = api_version.split_once('/').unwrap();
        let plural = format!("{}s", kind.to_lowercase());
        let name = format!("{plural}.{group}");
        let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
        self.create(&json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": { "name": name },
            "spec": {
                "group": group, "scope": scope, "names": { "kind": kind, "plural": plural },
                "versions": [{ "name": version, "served": true, "storage": true, "schema": schema }],
            },
        }));
        self.kubectl(&["wait", "crd", &name, "--for=condition=Established"]).succeeds();
    }

    /// For roles that start from now on. Waits are short whatever else it says.
    pub(crate) fn set_config(&self, yaml: &str) {
        let config = format!("verdict: {{breachAfter: 3s, hold: 4s}}\n{yaml}");
        host::write(&self.path(""), "config.yaml", &config);
    }

    pub(crate) fn kubectl(&self, args: &[&str]) -> Command {
        let mut command = tool("kubectl");
        command.env("KUBECONFIG", self.path("state/admin.kubeconfig"));
        command.arg("--cache-dir").arg(self.path("cache")).args(args);
        command
    }

    pub(crate) fn get(&self, args: &[&str]) -> Vec<Value> {
        let list = self.kubectl(&["get", "-o", "json"]).args(args).succeeds();
        serde_json::from_value(serde_json::from_str::<Value>(&list).unwrap()["items"].take())
            .unwrap()
    }

    pub(crate) fn create(&self, object: &Value) {
        self.kubectl(&["create", "-f", "-"]).fed(&object.to_string()).succeeds();
    }

    /// `null` while there is none.
    pub(crate) fn ledger(&self) -> Value {
        let path =
            "/api/v1/namespaces/partywall/configmaps?fieldSelector=metadata.name=partywall-ledger";
        let read = |it: &Value| serde_json::from_str(&text(&it["data"]["ledger.json"])).unwrap();
        self.api.list(path).first().map(read).unwrap_or_default()
    }

    pub(crate) fn create_ledger(&self, text: &str) -> Value {
        let metadata = json!({ "name": "partywall-ledger", "namespace": "partywall" });
        self.api.create(&json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "ledger.json": text } }))
    }

    pub(crate) fn node(&self, name: &str) -> Marked {
        Marked(self.api.get(&format!("/api/v1/nodes/{name}")))
    }

    #[track_caller]
    pub(crate) fn node_when(
        &self,
        name: &str,
        what: &str,
        holds: impl Fn(&Marked) -> bool,
    ) -> Marked {
        eventually(&format!("{what} on {name}"), || Some(self.node(name)).filter(&holds))
    }

    /// Read, edit and write under a guard, as a well-behaved controller does.
    pub(crate) fn edit_taints(&self, name: &str, edit: impl Fn(&mut Vec<Value>)) {
        loop {
            let node = self.node(name);
            let mut taints = node.taints();
            edit(&mut taints);
            let patch = json!({ "metadata": { "resourceVersion": node.version() }, "spec": { "taints": taints } });
            if self.api.patch(&node.0, "", &patch) {
                return;
            }
        }
    }

    /// As an agent left it that had learned what is usual for a quiet host's disk. Returns the annotation.
    pub(crate) fn mark_as_slow_disk(&self, node: &str) -> String {
        let stored = include_str!("../../../src/detect/tests/verdict-v1.json");
        let stored = stored.trim().replace("sda", "nvme0n1").replace("m/1/100", "nvme_card0//");
        let labels = ["partywall.io/isolation=breached", "partywall.io/cause=slow-disk"];
        self.kubectl(&["label", "node", node]).args(labels).succeeds();
        self.kubectl(&["annotate", "node", node, &format!("partywall.io/verdict={stored}")])
            .succeeds();
        let taint = json!({ "key": TAINT, "value": "slow-disk", "effect": "PreferNoSchedule" });
        self.edit_taints(node, |taints| taints.push(taint.clone()));
        stored
    }

    /// By the API server's own count.
    pub(crate) fn evictions_answered(&self, code: u16) -> u32 {
        let series = format!("apiserver_request_total{{code=\"{code}\"");
        let count = |metrics: &str| -> u32 {
            let lines = metrics.lines().filter(|line| line.starts_with(&series));
            let counts = lines.filter(|line| line.contains(r#"subresource="eviction""#));
            counts.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum()
        };
        count(&self.api.metrics()) - count(&self.metrics_at_first)
    }

    /// The reasons of the aggregator's Events, each with its object's name.
    pub(crate) fn events(&self) -> Vec<(String, String)> {
        let events = self
            .api
            .list("/api/v1/events?fieldSelector=reportingComponent=partywall.io/aggregator");
        events
            .iter()
            .map(|event| (text(&event["reason"]), text(&event["involvedObject"]["name"])))
            .collect()
    }

    /// Of a service account in the namespace `partywall`, bound to `node`.
    pub(crate) fn token(&self, account: &str, node: Option<&str>, more: &[&str]) -> String {
        let mut command = self.kubectl(&["create", "token", "-n", "partywall", account]);
        let binding = node.map(|node| ["--bound-object-kind=Node", "--bound-object-name", node]);
        command.args(binding.into_iter().flatten()).args(more).succeeds().trim().to_owned()
    }

    /// The API server's refusal of kubectl with this token, or nothing. No change is kept.
    pub(crate) fn refusal(&self, token: &str, args: &[&str]) -> String {
        let mut command = self.kubectl(&["--kubeconfig=/dev/null", "--token", token]);
        command.arg(format!("--server=https://{}", self.api_server));
        command.arg("--certificate-authority").arg(self.path("state/ca.crt"));
        let output = command.args(args).arg("--dry-run=server").output().unwrap();
        if output.status.success() {
            String::new()
        } else {
            String::from_utf8(output.stderr).unwrap()
        }
    }

    /// kubectl reads before it patches, which the roles do not.
    pub(crate) fn let_service_accounts_read(&self, resource: &str) {
        self.kubectl(&["create", "clusterrole", "read", "--verb=get", "--resource", resource])
            .succeeds();
        let binding = ["read", "--clusterrole=read", "--group=system:serviceaccounts"];
        self.kubectl(&["create", "clusterrolebinding"]).args(binding).succeeds();
    }

    pub(crate) fn set_api_server_running(&self, is_running: bool) {
        self.control(if is_running { "start-api" } else { "stop-api" });
    }

    /// A verb of `scripts/control-plane`.
    pub(crate) fn control(&self, verb: &str) {
        self.is_spent.store(true, Relaxed);
        self.plane.as_ref().unwrap().control(verb);
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }
}

/// Ready, in the pool `games`.
pub(crate) fn node(name: &str) -> Value {
    let room = json!({ "cpu": "4", "memory": "8Gi", "pods": "110" });
    let labels =
        json!({ "kubernetes.io/hostname": name, "cloud.google.com/gke-nodepool": "games" });
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": { "name": name, "labels": labels },
        "status": { "capacity": room, "allocatable": room, "conditions": [{ "type": "Ready", "status": "True" }] },
    })
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let plane = self.plane.take().unwrap();
        if !self.is_spent.load(Relaxed) && !thread::panicking() {
            plane.give_back();
        }
    }
}

/// The plan, as `action node-or-pod code` for its steps and for its refusals.
pub(crate) fn brief(plan: &Value) -> [Vec<String>; 2] {
    ["steps", "refused"].map(|list| {
        let line = |step: &Value| {
            let subject = ["pod", "node", "pool"].iter().find_map(|key| step[key].as_str());
            let text = |key: &str| step[key].as_str().unwrap();
            format!("{} {} {}", text("action"), subject.unwrap_or("-"), text("code"))
        };
        plan[list].as_array().unwrap().iter().map(line).collect()
    })
}

pub(crate) fn plan(aggregator: &str) -> Value {
    serde_json::from_str(&partywall(&["plan", "--aggregator", aggregator, "-o", "json"]).succeeds())
        .unwrap()
}
