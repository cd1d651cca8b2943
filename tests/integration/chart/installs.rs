//! On a real API server and scheduler, with no kubelets.

use serde_json::{Value, json};

use super::{PROGRAMS, helm};
use crate::support::{
    cluster::{Cluster, node},
    eventually, in_repository,
    process::{Finish, Running},
    text, tool, wait_until,
};

const ADMIN: &str = "state/admin.kubeconfig";

fn may(cluster: &Cluster, role: &str, right: &str) -> bool {
    let account = format!("--as=system:serviceaccount:partywall:partywall-{role}");
    let mut command = cluster.kubectl(&["auth", "can-i", "-n", "partywall", &account]);
    command.args(right.split(' ')).output().unwrap().status.success()
}

fn may_change_nodes(cluster: &Cluster, role: &str) -> bool {
    ["patch nodes", "update nodes", "patch nodes --subresource=status"]
        .iter()
        .any(|right| may(cluster, role, right))
}

#[test]
fn it_installs_with_no_values_and_the_rights_follow_the_mode() {
    for program in PROGRAMS {
        let cluster = Cluster::bare();
        let run = |verb, values: &[&str]| {
            helm(program, verb, values).env("KUBECONFIG", cluster.path(ADMIN)).succeeds()
        };
        let rights = || {
            ["create pods --subresource=eviction", "create pods", "create leases", "patch nodes"]
                .map(|right| may(&cluster, "aggregator", right))
        };
        run("install", &["--create-namespace"]);
        assert_eq!(rights(), [false, false, true, true]);
        assert!(!may(&cluster, "agent", "list pods"));
        assert!(!may(&cluster, "agent", "get secrets/partywall-self-signed"));
        let all = "config.mode=rebalance,config.pools.p.makeRoom=true,networkPolicy.enabled=true,agent.nvmeLogs=true";
        run("upgrade", &["--set", all]);
        wait_until("the rights of rebalance", || rights() == [true; 4]);

        // No kubelet runs the hook's Job, so Helm waits for it.
        let observe =
            ["--reset-values", "--set=config.mode=observe,tls.source=secret,tls.secretName=ours"];
        let mut upgrade = Running::start(
            helm(program, "upgrade", &observe).env("KUBECONFIG", cluster.path(ADMIN)),
        );
        let job = eventually("the hook", || cluster.get(&["jobs", "-n", "partywall"]).pop());
        assert_eq!(
            job["spec"]["template"]["spec"]["containers"][0]["args"],
            json!(["cleanup", "--force"])
        );
        wait_until("the rights of observe", || rights() == [false, false, true, false]);
        assert!(may_change_nodes(&cluster, "cleanup"));
        finish_the_hook(&cluster);
        assert!(upgrade.exit().success());
        wait_until("no right to change a Node", || {
            !["agent", "aggregator", "cleanup"].iter().any(|role| may_change_nodes(&cluster, role))
        });
        // It would wait again if there were a hook.
        run("upgrade", &["--reuse-values", "--timeout=60s"]);

        let mut uninstall = tool(program);
        uninstall.args(["uninstall", "partywall", "--namespace=partywall", "--no-hooks"]);
        uninstall.env("KUBECONFIG", cluster.path(ADMIN)).succeeds();
        let level = "pod-security.kubernetes.io/warn=restricted";
        cluster.kubectl(&["label", "namespace", "partywall", level]).succeeds();
        let violates = |values: &[&str]| {
            let manifests = helm(program, "template", values).succeeds();
            let mut apply = cluster.kubectl(&["apply", "--dry-run=server", "-f", "-"]);
            let output = apply.fed(&manifests).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            String::from_utf8(output.stderr).unwrap().contains("would violate PodSecurity")
        };
        assert_eq!([violates(&[]), violates(&["-f", "values-restricted.yaml"])], [true, false]);
    }
}

fn finish_the_hook(cluster: &Cluster) {
    let selector = "app.kubernetes.io/component=cleanup";
    let pod = eventually("its pod", || cluster.get(&["pods", "-A", "-l", selector]).pop());
    let succeeded = json!({ "status": { "phase": "Succeeded" } }).to_string();
    let name = text(&pod["metadata"]["name"]);
    let patch =
        ["patch", "pod", &name, "-n", "partywall", "--subresource=status", "-p", &succeeded];
    cluster.kubectl(&patch).succeeds();
}

#[test]
fn it_upgrades_the_released_chart_in_place() {
    for (program, values) in [("helm", "--reuse-values"), ("helm3", "--reset-then-reuse-values")] {
        let cluster = Cluster::bare();
        let mut install = tool(program);
        install.args(["install", "partywall", "--namespace=partywall", "--create-namespace"]);
        install.args([
            "--set=config.mode=rebalance,config.pools.p.makeRoom=true,networkPolicy.enabled=true",
        ]);
        install.arg(in_repository("tests/fixtures/partywall-0.1.0.tgz"));
        install.env("KUBECONFIG", cluster.path(ADMIN)).succeeds();
        let key = json!({ "data": { "tls.key": "a2V5" } }).to_string();
        let patch = ["patch", "secret", "partywall-self-signed", "-n", "partywall", "-p", &key];
        cluster.kubectl(&patch).succeeds();
        let kept = || {
            let kinds = "daemonsets,deployments,services,serviceaccounts,configmaps,secrets";
            let objects =
                cluster.get(&[kinds, "-n", "partywall", "-l", "app.kubernetes.io/name=partywall"]);
            objects.iter().map(|it| json!([it["metadata"]["uid"], it["data"]])).collect::<Vec<_>>()
        };
        let before = kept();

        helm(program, "upgrade", &[values]).env("KUBECONFIG", cluster.path(ADMIN)).succeeds();
        assert_eq!(kept(), before);
        assert!(may_change_nodes(&cluster, "agent"));
        assert!(may(&cluster, "aggregator", "create pods --subresource=eviction"));
        let agents = cluster.get(&["daemonsets", "-n", "partywall"]).remove(0);
        let spec = &agents["spec"]["template"]["spec"];
        assert!(spec["tolerations"].as_array().unwrap().contains(&json!({ "operator": "Exists" })));
        let class = format!(
            "/apis/scheduling.k8s.io/v1/priorityclasses/{}",
            text(&spec["priorityClassName"])
        );
        assert_eq!(cluster.api.get(&class)["preemptionPolicy"], "Never");
    }
}

#[test]
fn installing_preempts_nothing_and_sends_no_agent_where_none_can_run() {
    let cluster = Cluster::bare();
    for (name, label, value) in [
        ("free", "size", "small"),
        ("full", "size", "small"),
        ("fargate", "eks.amazonaws.com/compute-type", "fargate"),
        ("virtual", "type", "virtual-kubelet"),
        ("excluded", "partywall.io/exclude", "true"),
    ] {
        let mut node = node(name);
        node["metadata"]["labels"]["kubernetes.io/os"] = "linux".into();
        node["metadata"]["labels"][label] = value.into();
        cluster.api.create(&node);
    }
    let container =
        json!({ "name": "c", "image": "c", "resources": { "requests": { "cpu": "4" } } });
    let spec = json!({ "nodeName": "full", "containers": [container] });
    cluster.create(
        &json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "work" }, "spec": spec }),
    );
    helm("helm", "install", &["--create-namespace"])
        .env("KUBECONFIG", cluster.path(ADMIN))
        .succeeds();

    let is_tried = |pod: &Value| pod["status"]["conditions"][0]["type"] == "PodScheduled";
    let agents = eventually("the scheduler's decisions", || {
        let agents = cluster.get(&["pods", "-A", "-l", "app.kubernetes.io/component=agent"]);
        (agents.len() >= 2 && agents.iter().all(is_tried)).then_some(agents)
    });
    let mut places: Vec<_> = agents.iter().map(|pod| text(&pod["spec"]["nodeName"])).collect();
    places.sort();
    assert_eq!(places, ["", "free"]);
    let set = cluster.get(&["daemonsets", "-n", "partywall"]).remove(0);
    assert!(set["status"]["desiredNumberScheduled"].as_u64() <= Some(2));
    assert!(cluster.get(&["pods"])[0]["metadata"]["deletionTimestamp"].is_null());
    let doctor = cluster.as_operator(&["doctor"]).output().unwrap().stdout;
    assert!(String::from_utf8(doctor).unwrap().contains("no room for 1 agent"));
}
