use std::{os::unix::fs::symlink, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::expect;
use crate::support::{
    cluster::{ANY_PORT, Cluster, node},
    host::Host,
    in_repository,
    process::{Finish, Running, file_with, partywall},
    text, tool, wait_until,
};

fn code_and_json(command: &mut Command) -> (i32, Value) {
    let output = command.args(["-o", "json"]).output().unwrap();
    (
        output.status.code().unwrap(),
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")),
    )
}

#[test]
fn status_explain_and_watch_tell_of_a_breach_and_pause_lifts_its_taint() {
    let cluster = Cluster::with_nodes(&["a", "b", "c"]);
    let mut elsewhere = node("d");
    elsewhere["metadata"]["labels"]["cloud.google.com/gke-nodepool"] = "other".into();
    cluster.api.create(&elsewhere);
    let aggregator = cluster.aggregator(ANY_PORT);
    let address = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b", "c"], &address);
    let ask = |args: &[&str]| partywall(&[args, &["--aggregator", &address]].concat());
    wait_until("the aggregator", || aggregator.get("/readyz").0 == 200);
    let watches = [["--pool", "games"], ["--pool", "other"], ["--node", "a"]]
        .map(|filter| Running::start(ask(&["watch"]).args(filter)));
    for (watch, nodes) in watches.iter().zip(["3 nodes", "1 node", "1 node"]) {
        wait_until("the snapshot", || watch.output().contains(&format!("watching {nodes}")));
    }
    assert_eq!(code_and_json(&mut ask(&["status", "--exit-code"])).0, 0);
    expect(&ask(&["watch", "--node", "nowhere"]).fails(), &["no Node nowhere"]);

    hosts[2].set_steal(0.5);
    wait_until("the taint", || watches[0].output().contains("tainted NoSchedule"));
    hosts[1].set_steal(0.3);
    wait_until("the refusal", || watches[0].output().contains("b  refused: quarantine (budget)"));
    watches[1..]
        .iter()
        .for_each(|watch| assert!(!watch.output().contains("cpu-steal"), "{}", watch.output()));

    let (code, status) = code_and_json(&mut ask(&["status", "--exit-code"]));
    let order: Vec<_> =
        status["nodes"].as_array().unwrap().iter().map(|node| text(&node["name"])).collect();
    assert_eq!((code, order.concat()), (3, "cbda".to_owned()), "{status}");
    let plain = ask(&["status"]).succeeds();
    expect(&plain, &["1 of 1", "cpu-steal", "NoSchedule", "partywall explain b"]);
    assert!(
        !plain.contains('\x1b')
            && ask(&["status"]).env("CLICOLOR_FORCE", "1").succeeds().contains('\x1b')
    );
    expect(
        &ask(&["explain", "c"]).succeeds(),
        &[
            "c is breached: cpu-steal",
            "Quarantined",
            "█",
            "limit 10%",
            "done: quarantine",
            "Blind to",
            "Next",
        ],
    );
    expect(&ask(&["explain", "node/b"]).succeeds(), &["Refused   quarantine (budget)"]);
    expect(&ask(&["explain", "nowhere"]).fails(), &["no Node nowhere"]);

    expect(
        &cluster.as_operator(&["pause", "nowhere", "c"]).fails(),
        &["node/nowhere is not paused"],
    );
    cluster.node_when("c", "no taint", |node| node.taint().is_empty());
    cluster.as_operator(&["resume", "c"]).succeeds();
    cluster.node_when("c", "a taint", |node| !node.taint().is_empty());
    cluster.as_operator(&["rebaseline", "a"]).succeeds();
    cluster.node_when("a", "new baselines", |node| {
        node.annotation("verdict")["rebaselined"].is_string()
    });
}

#[test]
fn doctor_names_missing_rights_silent_agents_autoscaler_traps_and_daemon_sets() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    let aggregator = cluster.aggregator(ANY_PORT);
    let address = aggregator.address("grpc_listen");
    let troubles = || {
        let (code, checks) =
            code_and_json(&mut cluster.as_operator(&["doctor", "--aggregator", &address]));
        let checks =
            checks["cluster"].as_array().unwrap().iter().filter(|check| check["result"] != "ok");
        (
            code,
            checks
                .map(|it| format!("{}: {}\n", text(&it["check"]), text(&it["message"])))
                .collect::<Vec<_>>()
                .concat(),
        )
    };
    let (_hosts, agents) = cluster.agents(["a", "b"], &address);
    wait_until("a healthy cluster", || troubles().0 == 0);
    assert!(
        ["rights:", "agents:", "autoscaler:", "daemon-sets:"]
            .iter()
            .all(|it| !troubles().1.contains(it))
    );

    cluster.api.create(&node("unwatched"));
    let mut fargate = node("fargate-1");
    fargate["metadata"]["labels"]["eks.amazonaws.com/compute-type"] = "fargate".into();
    cluster.api.create(&fargate);
    cluster.kubectl(&["delete", "rolebinding", "partywall-leader", "-n", "partywall"]).succeeds();
    let container = json!({ "name": "c", "image": "localhost/cluster-autoscaler:v1.27.3" });
    let template =
        json!({ "metadata": { "labels": { "app": "x" } }, "spec": { "containers": [container] } });
    let spec = json!({ "selector": { "matchLabels": { "app": "x" } }, "template": template });
    cluster.create(&json!({ "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": { "name": "logs" }, "spec": spec }));
    cluster.create(&json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "scaler" }, "spec": spec }));
    let picky =
        json!({ "containers": [container], "nodeSelector": { "partywall.io/cause": "none" } });
    cluster.create(&json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "picky" }, "spec": picky }));
    wait_until("the loss of rights", || troubles().1.contains("rights:"));
    let (code, found) = troubles();
    expect(
        &found,
        &[
            "may not list configmaps",
            "1 of 3 Ready Linux nodes: unwatched",
            "Autoscaler 1.27",
            "default/picky must have",
            "default/logs",
        ],
    );
    assert_eq!(code, 3);
    drop(agents);
}

/// The policy and the namespace's label stand in for AKS Automatic's safeguards.
#[test]
fn doctor_says_what_a_platform_forbids_and_what_still_works() {
    let cluster = Cluster::bare();
    cluster.api.create(&node("a"));
    let doctor = || {
        let (_, checks) = code_and_json(&mut cluster.as_operator(&["doctor"]));
        let checks = checks["cluster"].as_array().unwrap().iter();
        let troubles = checks.filter(|it| it["check"] == "platform" && it["result"] != "ok");
        troubles.map(|it| text(&it["message"])).collect::<Vec<_>>()
    };
    assert_eq!(doctor(), [""; 0]);

    let level = "pod-security.kubernetes.io/enforce=baseline";
    cluster.kubectl(&["label", "namespace", "default", level]).succeeds();
    let object = |kind: &str, spec: Value| json!({ "apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": { "name": "p" }, "spec": spec });
    let rule = json!({ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"] });
    let validation = json!({ "expression": "object.metadata.labels == oldObject.metadata.labels", "message": "label the pool" });
    cluster.create(&object(
        "ValidatingAdmissionPolicy",
        json!({ "matchConstraints": { "resourceRules": [rule] }, "validations": [validation] }),
    ));
    cluster.create(&object(
        "ValidatingAdmissionPolicyBinding",
        json!({ "policyName": "p", "validationActions": ["Deny"] }),
    ));
    wait_until("both refusals", || doctor().len() == 2);
    expect(
        &doctor().concat(),
        &["hostPath", "values-restricted.yaml", "label the pool", "use mode observe"],
    );

    cluster.kubectl(&["apply", "-k"]).arg(in_repository("deploy")).succeeds();
    cluster.kubectl(&["label", "--overwrite", "namespace", "partywall", level]).succeeds();
    let mut linux = node("b");
    linux["metadata"]["labels"]["kubernetes.io/os"] = "linux".into();
    cluster.api.create(&linux);
    wait_until("the refused agents", || doctor().concat().contains("The agent's pods are refused"));
}

#[test]
fn doctor_says_what_a_host_offers_and_how_to_get_the_rest() {
    let (host, empty) = (Host::quiet(), TempDir::new().unwrap());
    expect(
        &partywall(&["doctor", "--host-root", host.root()]).succeeds(),
        &["nvme0n1 (local-ssd)", "agent.nvmeLogs"],
    );
    assert_eq!(code_and_json(partywall(&["doctor", "--host-root"]).arg(empty.path())).0, 3);
}

#[test]
fn it_works_and_completes_as_a_kubectl_plugin() {
    let plugins = TempDir::new().unwrap();
    for name in ["kubectl-partywall", "kubectl_complete-partywall"] {
        symlink(env!("CARGO_BIN_EXE_partywall"), plugins.path().join(name)).unwrap();
    }
    let kubectl = |words: &str| {
        let line = format!("PATH={}:$PATH kubectl {words}", plugins.path().display());
        tool("bash").args(["-c", &line]).env("KUBECONFIG", "/nonexistent").succeeds()
    };
    expect(&kubectl("partywall --help"), &["Usage: kubectl partywall"]);
    expect(&kubectl("__complete partywall exp"), &["explain"]);
    tool("bash").arg("-n").fed(&partywall(&["completions", "bash"]).succeeds()).succeeds();
    let config = file_with("{apiVersion: v1, kind: Config}");
    let mut status = partywall(&["status", "--context", "nowhere", "--kubeconfig"]);
    expect(&status.arg(config.path()).fails(), &["nowhere"]);
}
