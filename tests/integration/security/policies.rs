use serde_json::{Value, json};

use crate::support::{
    cluster::{Cluster, TAINT},
    process::Finish,
    wait_until,
};

#[track_caller]
fn expect(cluster: &Cluster, token: &str, node: &str, patch: &Value, words: &str) {
    let (patch, on_status) = (patch.to_string(), !patch["status"].is_null());
    let how = if on_status {
        ["--subresource=status", "--type=strategic"]
    } else {
        ["-v=0", "--type=merge"]
    };
    let said = cluster.refusal(token, &[&["patch", "node", node, "-p", &patch], &how[..]].concat());
    assert!(said.contains(words) && said.is_empty() == words.is_empty(), "{patch}: {said}");
}

fn label(key: &str) -> Value {
    json!({ "metadata": { "labels": { key: "x" } } })
}

fn annotation(key: &str) -> Value {
    json!({ "metadata": { "annotations": { key: "x" } } })
}

fn taint(key: &str, effect: &str) -> Value {
    json!({ "spec": { "taints": [{ "key": key, "effect": effect }] } })
}

fn condition(kind: &str) -> Value {
    json!({ "status": { "conditions": [{ "type": kind, "status": "False" }] } })
}

fn cluster_and_token(account: &str, node: Option<&str>) -> (Cluster, String) {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    let token = cluster.token(account, node, &[]);
    cluster.let_service_accounts_read("nodes/status");
    let trial = ["label", "node", "a", "team=x"];
    wait_until("the policy", || cluster.refusal(&token, &trial).contains("only its own labels"));
    (cluster, token)
}

#[test]
fn an_agent_may_write_only_its_own_marks_on_its_own_node() {
    let (cluster, token) = cluster_and_token("partywall-agent", Some("a"));
    let hard = |episode: &str| {
        let mut patch = taint(TAINT, "NoSchedule");
        patch["metadata"]["annotations"]["partywall.io/verdict"] =
            format!(r#"{{"episode":{{"id":"{episode}"}}}}"#).into();
        patch
    };
    let mut label_by_status = label("team");
    label_by_status["status"] = json!({});
    for (node, patch, words) in [
        ("a", label("partywall.io/isolation"), ""),
        ("a", annotation("partywall.io/verdict"), ""),
        ("a", annotation("partywall.io/baselines"), ""),
        ("a", taint(TAINT, "PreferNoSchedule"), ""),
        ("a", condition("IsolationBreached"), ""),
        ("b", label("partywall.io/isolation"), "only the Node that its token is bound to"),
        ("a", label("team"), "only its own labels"),
        ("a", label_by_status, "only its own labels"),
        ("a", taint("theirs", "PreferNoSchedule"), "only its own taint"),
        ("a", taint(TAINT, "NoExecute"), "NoExecute"),
        ("a", hard("e1"), "only with a directive"),
        ("a", annotation("partywall.io/directive"), "only the annotation"),
        ("a", annotation("partywall.io/pause"), "only the annotation"),
        ("a", annotation("partywall.io/quarantine-order"), "only the annotation"),
        ("a", condition("Ready"), "only its own condition"),
        ("a", json!({ "spec": { "unschedulable": true } }), "no other field"),
    ] {
        expect(&cluster, &token, node, &patch, words);
    }
    let unbound = cluster.token("partywall-agent", None, &[]);
    expect(&cluster, &unbound, "a", &label("partywall.io/isolation"), "only the Node");

    let grant = r#"partywall.io/directive={"version":1,"action":"quarantine","episode":"e1"}"#;
    cluster.kubectl(&["annotate", "node", "a", grant]).succeeds();
    expect(&cluster, &token, "a", &hard("e1"), "");
    expect(&cluster, &token, "a", &hard("e2"), "only with a directive");
}

#[test]
fn the_aggregator_may_write_only_directives_and_placeholders() {
    let (cluster, token) = cluster_and_token("partywall-aggregator", None);
    for (patch, words) in [
        (annotation("partywall.io/directive"), ""),
        (annotation("partywall.io/verdict"), "only the annotation"),
        (annotation("partywall.io/baselines"), "only the annotation"),
        (label("partywall.io/isolation"), "not set them"),
        (taint(TAINT, "NoSchedule"), "not set them"),
        (condition("IsolationBreached"), "not set them"),
    ] {
        expect(&cluster, &token, "a", &patch, words);
    }

    let removal = |keys: &[&str]| {
        let keys = keys.iter().map(|key| (format!("partywall.io/{key}"), Value::Null));
        json!({ "metadata": { "annotations": keys.collect::<Value>() } })
    };
    expect(
        &cluster,
        &token,
        "a",
        &annotation("partywall.io/quarantine-order"),
        "only the annotation",
    );
    for (command, keys) in
        [("quarantine", &["quarantine-order"][..]), ("pause", &["pause", "pause-order"])]
    {
        cluster.as_operator(&[command, "a", "--reason", r#","until":1"#]).succeeds();
        cluster.as_operator(&[command, "b", "--for", "1h"]).succeeds();
        expect(&cluster, &token, "a", &removal(keys), "only the annotation");
        expect(&cluster, &token, "b", &removal(keys), "");
    }

    cluster.apply("make-room");
    let guard = json!({ "runAsNonRoot": true, "allowPrivilegeEscalation": false });
    let good = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": { "name": "partywall-room-1", "namespace": "partywall", "labels": { "partywall.io/placeholder": "u" } },
        "spec": {
            "priorityClassName": "partywall-placeholder", "automountServiceAccountToken": false,
            "containers": [{ "name": "c", "image": concat!("partywall:", env!("CARGO_PKG_VERSION")), "args": ["idle", "1s"], "securityContext": guard }],
        },
    });
    let create = |pod: &Value| {
        std::fs::write(cluster.path("pod.json"), pod.to_string()).unwrap();
        cluster.refusal(
            &token,
            &["create", "--validate=false", "-f", cluster.path("pod.json").to_str().unwrap()],
        )
    };
    wait_until("the right to create a placeholder", || create(&good).is_empty());
    let mut as_openshift_fills_it = good.clone();
    as_openshift_fills_it["spec"]["securityContext"] = json!({
        "fsGroup": 1_000_650_000, "seLinuxOptions": { "level": "s0:c26,c5" }, "seccompProfile": { "type": "RuntimeDefault" },
    });
    assert_eq!(create(&as_openshift_fills_it), "");
    for (parent, key, value, words) in [
        ("/metadata", "name", json!("shell"), "only placeholders"),
        ("/spec/containers/0", "image", json!("shell"), "must idle"),
        ("/spec/containers/0", "command", json!(["sh"]), "must idle"),
        ("/spec", "priorityClassName", json!("partywall-no-preemption"), "must idle"),
        (
            "/spec/containers/0",
            "livenessProbe",
            json!({ "exec": { "command": ["sh"] } }),
            "must idle",
        ),
        (
            "/spec/containers/0",
            "readinessProbe",
            json!({ "tcpSocket": { "port": 22 } }),
            "must idle",
        ),
        (
            "/spec",
            "securityContext",
            json!({ "seLinuxOptions": { "type": "spc_t" } }),
            "no privilege",
        ),
        ("/spec", "securityContext", json!({ "runAsGroup": 0 }), "no privilege"),
        (
            "/spec/containers/0/securityContext",
            "seccompProfile",
            json!({ "type": "Unconfined" }),
            "no privilege",
        ),
        ("/spec", "hostPID", json!(true), "no privilege"),
        ("/spec", "volumes", json!([{ "name": "v", "hostPath": { "path": "/" } }]), "no volume"),
        ("/spec", "serviceAccountName", json!("partywall-agent"), "no token"),
    ] {
        let mut pod = good.clone();
        pod.pointer_mut(parent).unwrap()[key] = value;
        wait_until(&format!("the refusal of {key}"), || create(&pod).contains(words));
    }
}
