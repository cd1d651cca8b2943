//! Each remedy's rights serve that remedy and nothing else.

use serde_json::{Value, json};

use crate::support::{
    cluster::{Cluster, TAINT},
    process::Finish,
    wait_until,
    workloads::workload,
};

struct Trial(Cluster, String);

impl Trial {
    /// `words` is part of the refusal, or empty if the patch is to be allowed.
    #[track_caller]
    fn expect(&self, what: &str, patch: &Value, words: &str) {
        let patch = patch.to_string();
        let args: Vec<_> = ["patch", "-p", &patch].into_iter().chain(what.split(' ')).collect();
        let mut said = String::new();
        // Rights and policies take a moment to reach the API server's caches.
        wait_until(&format!("{words:?} for {patch}"), || {
            let earlier = std::mem::replace(&mut said, self.0.refusal(&self.1, &args));
            if earlier != said {
                eprintln!("{what} {patch}: {said}");
            }
            said.contains(words) && said.is_empty() == words.is_empty()
        });
    }

    fn of_a_surge(&self) {
        self.0.create(&workload("Deployment", "web", 1, "100m"));
        let template = |template| json!({ "spec": { "template": template } });
        let mark = |key: &str| template(json!({ "metadata": { "annotations": { key: "x" } } }));
        self.expect("deployment web", &mark("partywall.io/surge"), "cannot patch");
        self.0.apply("surge");
        for patch in [
            json!({ "spec": { "replicas": 0 } }),
            json!({ "spec": { "paused": true } }),
            json!({ "metadata": { "labels": { "a": "b" } } }),
            json!({ "metadata": { "annotations": { "partywall.io/move": "allow" } } }),
            mark("sidecar.istio.io/inject"),
            template(json!({ "metadata": { "labels": { "a": "b" } } })),
            template(json!({ "spec": { "containers": [{ "name": "c", "image": "other" }] } })),
        ] {
            self.expect("deployment web", &patch, "only the annotation partywall.io/surge");
        }
        self.expect("deployment web", &mark("partywall.io/surge"), "");
    }

    fn of_a_resize(&self) {
        let resources =
            json!({ "requests": { "cpu": "50m", "memory": "64Mi" }, "limits": { "cpu": "2" } });
        let containers = json!([{ "name": "c", "image": "c", "resources": resources }, { "name": "d", "image": "d" }]);
        let spec = json!({ "nodeName": "a", "containers": containers });
        self.0.create(&json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "p" }, "spec": spec }));
        let of_c =
            |key: &str, value| json!({ "spec": { "containers": [{ "name": "c", key: value }] } });
        let resize = |key: &str, name: &str, amount: &str| {
            of_c("resources", json!({ key: { name: amount } }))
        };
        let (raise, image) = (resize("requests", "cpu", "500m"), of_c("image", json!("other")));
        self.expect("pod p --subresource=resize", &raise, "cannot patch");
        self.0.apply("resize");
        for patch in
            [resize("requests", "memory", "128Mi"), resize("limits", "cpu", "100m"), image.clone()]
        {
            self.expect("pod p --subresource=resize", &patch, "only the CPU request");
        }
        self.expect("pod p --subresource=resize", &raise, "");
        self.expect("pod p", &image, "cannot patch");
        // Even if someone widens the role.
        self.0.kubectl(&["create", "role", "wide", "--verb=patch", "--resource=pods"]).succeeds();
        let binding = ["wide", "--role=wide", "--serviceaccount=partywall:partywall-aggregator"];
        self.0.kubectl(&["create", "rolebinding"]).args(binding).succeeds();
        self.expect("pod p", &image, "only the CPU request");
    }

    fn of_pod_marks(&self) {
        let annotate = |key: &str| json!({ "metadata": { "annotations": { key: "x" } } });
        let status = |status| json!({ "status": status });
        let condition =
            |kind: &str| status(json!({ "conditions": [{ "type": kind, "status": "True" }] }));
        let (what, ours) =
            ("pod p --subresource=status", condition("partywall.io/IsolationBreached"));
        self.expect(what, &ours, "cannot patch");
        self.0.apply("pod-marks");
        for patch in [
            annotate("partywall.io/move"),
            condition("Ready"),
            condition("DisruptionTarget"),
            status(json!({ "phase": "Failed" })),
            status(json!({ "podIP": "10.0.0.1", "podIPs": [{ "ip": "10.0.0.1" }] })),
            json!({ "metadata": { "labels": { "a": "b" } } }),
            json!({ "metadata": { "finalizers": ["example.com/stay"] } }),
            json!({ "metadata": { "generateName": "x" } }),
        ] {
            self.expect(what, &patch, "only the annotation partywall.io/harm");
        }
        self.expect(what, &ours, "");
        self.expect(what, &annotate("partywall.io/harm"), "");
        // The role is still widened.
        self.expect("pod p", &annotate("partywall.io/harm"), "the aggregator may change only");
    }

    fn of_a_replacement(&self) {
        let condition = |kind: &str, status: &str| json!({ "status": { "conditions": [{ "type": kind, "status": status }] } });
        let request = condition("ReplacementRequested", "True");
        let [quarantined, healthy] = ["node a --subresource=status", "node b --subresource=status"];
        self.0.edit_taints("a", |taints| {
            taints.push(json!({ "key": TAINT, "effect": "NoSchedule" }));
        });
        self.expect(quarantined, &request, "only with remedies.replaceNode");
        self.0.apply("replace-node");
        self.expect(quarantined, &request, "");
        self.expect(healthy, &request, "only of a quarantined node");
        self.expect(quarantined, &condition("ReplacementRequested", "Unknown"), "may request");
        self.expect(quarantined, &condition("Ready", "False"), "only its own condition");
        self.expect(quarantined, &condition("KernelDeadlock", "True"), "only its own condition");
        let agent = self.0.token("partywall-agent", Some("a"), &[]);
        let patch = request.to_string();
        let said =
            self.0.refusal(&agent, &["patch", "node", "a", "--subresource=status", "-p", &patch]);
        assert!(said.contains("only its own condition"), "{said}");

        let (hash, saved) = ("karpenter.sh/nodepool-hash", "partywall.io/nodepool-hash");
        self.0.define("NodeClaim", "karpenter.sh/v1", "Cluster");
        let metadata = json!({ "name": "c", "annotations": { hash: "1" } });
        self.0.create(&json!({ "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata, "spec": {} }));
        let annotations = |them| json!({ "metadata": { "annotations": them } });
        for patch in [
            json!({ "spec": { "expireAfter": "1s" } }),
            annotations(json!({ hash: "2" })),
            annotations(json!({ hash: "partywall", saved: "2" })),
            annotations(json!({ "karpenter.sh/nodepool-hash-version": "v0" })),
        ] {
            self.expect("nodeclaim c --type=merge", &patch, "only make a NodeClaim drift");
        }
        self.expect(
            "nodeclaim c --type=merge",
            &annotations(json!({ hash: "partywall", saved: "1" })),
            "",
        );
    }
}

#[test]
fn the_rights_of_a_remedy_come_only_with_it_and_serve_nothing_else() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.let_service_accounts_read("nodes/status,pods/resize,pods/status,deployments");
    let token = cluster.token("partywall-aggregator", None, &[]);
    let trial = Trial(cluster, token);
    trial.of_a_surge();
    trial.of_a_resize();
    trial.of_pod_marks();
    trial.of_a_replacement();
}
