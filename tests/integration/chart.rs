//! The Helm chart, with Helm 3 and 4, on a real API server that has no kubelets.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::{cluster::Cluster, in_repository, process::Finish, tool, wait_until};

fn helm(program: &str, verb: &str, values: &[&str]) -> Command {
    let mut command = tool(program);
    command.args([verb, "partywall", ".", "--namespace=partywall"]).args(values);
    command.env("KUBECONFIG", "/nonexistent").current_dir(in_repository("deploy/helm/partywall"));
    command
}

#[test]
fn it_lints_renders_the_same_each_time_and_refuses_values_that_make_no_sense() {
    for program in ["helm", "helm3"] {
        tool(program)
            .args(["lint", "--strict"])
            .arg(in_repository("deploy/helm/partywall"))
            .succeeds();
        assert_eq!(
            helm(program, "template", &[]).succeeds(),
            helm(program, "template", &[]).succeeds()
        );
        for (value, words) in [
            ("config.mode=evict", "mode"),
            ("config.verdcit.hold=1m", "verdcit"),
            ("config.verdict.hodl=1m", "hodl"),
            ("tls.source=secret", "needs tls.secretName"),
            ("config.disks.nvmeLogs=true", "set agent.nvmeLogs"),
        ] {
            assert!(
                helm(program, "template", &["--set", value]).fails().contains(words),
                "{value}"
            );
        }
    }
}

#[test]
fn it_installs_with_no_values_and_the_rights_follow_the_mode() {
    for program in ["helm", "helm3"] {
        let cluster = Cluster::bare();
        let run = |verb, values: &[&str]| {
            helm(program, verb, values)
                .env("KUBECONFIG", cluster.path("state/admin.kubeconfig"))
                .succeeds()
        };
        let may = |role: &str, right: &str| {
            let account = format!("--as=system:serviceaccount:partywall:partywall-{role}");
            let mut command = cluster.kubectl(&["auth", "can-i", "-n", "partywall", &account]);
            command.args(right.split(' ')).output().unwrap().status.success()
        };
        let rights = || {
            ["create pods --subresource=eviction", "create pods", "create leases"]
                .map(|it| may("aggregator", it))
        };
        run("install", &["--create-namespace"]);
        assert_eq!(
            (rights(), may("agent", "list pods"), may("agent", "get secrets")),
            ([false, false, true], false, false)
        );
        let all = "config.mode=rebalance,config.pools.p.makeRoom=true,networkPolicy.enabled=true,agent.nvmeLogs=true";
        run("upgrade", &["--set", all]);
        wait_until("the rights of rebalance", || rights() == [true; 3]);
        run(
            "upgrade",
            &[
                "--reset-values",
                "--set",
                "config.mode=observe,tls.source=secret,tls.secretName=ours",
            ],
        );
        wait_until("the rights of observe", || rights() == [false; 3]);

        let mut uninstall = tool(program);
        uninstall.args(["uninstall", "partywall", "--namespace=partywall", "--no-hooks"]);
        uninstall.env("KUBECONFIG", cluster.path("state/admin.kubeconfig")).succeeds();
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

#[test]
fn it_offers_the_rules_and_the_dashboard_as_they_are_and_keeps_the_agents_user_apart() {
    let values = json!({
        "image": { "tag": 20_260_301 },
        "podMonitor": { "enabled": true, "labels": { "release": "p" } },
        "prometheusRule": { "enabled": true, "alertLabels": { "team": "t" }, "disabled": ["PartywallNoLeader"] },
        "dashboard": { "enabled": true },
    });
    let source =
        |name: &str| fs::read_to_string(in_repository("deploy/prometheus").join(name)).unwrap();
    let mut rules: Value = serde_saphyr::from_str(&source("rules.yaml")).unwrap();
    let each = rules["groups"][0]["rules"].as_array_mut().unwrap();
    each.retain(|rule| rule["alert"] != "PartywallNoLeader");
    each.iter_mut()
        .filter(|rule| rule["record"].is_null())
        .for_each(|rule| rule["labels"]["team"] = "t".into());
    for program in ["helm", "helm3"] {
        let rendered = helm(program, "template", &["-f", "-"]).fed(&values.to_string()).succeeds();
        let objects: Vec<Value> = serde_saphyr::from_multiple(&rendered).unwrap();
        let all = |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind);
        assert_eq!(all("PrometheusRule").next().unwrap()["spec"], rules);
        assert!(
            all("ConfigMap").any(|map| map["data"]["partywall.json"] == source("dashboard.json"))
        );
        assert_eq!(
            all("PodMonitor").filter(|it| it["metadata"]["labels"]["release"] == "p").count(),
            2
        );
        let [agent, aggregator] = ["DaemonSet", "Deployment"]
            .map(|kind| &all(kind).next().unwrap()["spec"]["template"]["spec"]["containers"][0]);
        assert_ne!(
            agent["securityContext"]["runAsUser"],
            aggregator["securityContext"]["runAsUser"]
        );
        assert_eq!(agent["image"], "partywall:20260301");
    }
}
