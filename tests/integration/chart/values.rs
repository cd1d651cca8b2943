//! What the chart renders, and what it refuses.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use super::{PROGRAMS, helm};
use crate::support::{
    in_repository,
    process::{Finish, file_with, partywall},
    text, tool,
};

struct Rendered(Vec<Value>);

impl Rendered {
    fn with(program: &str, values: &Value, flags: &[&str]) -> Self {
        let mut command = helm(program, "template", flags);
        // As an install would, so that the hooks are there.
        command.arg("--api-versions=batch/v1/Job");
        let text = command.args(["-f", "-"]).fed(&values.to_string()).succeeds();
        Self(serde_saphyr::from_multiple(&text).unwrap())
    }

    fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter(move |object| object["kind"] == kind)
    }

    /// Of every role, such as `patch nodes`.
    fn rights(&self) -> BTreeSet<String> {
        let roles = self.all("ClusterRole").chain(self.all("Role"));
        let words = |list: &Value| list.as_array().unwrap().iter().map(text).collect::<Vec<_>>();
        let mut rights = BTreeSet::new();
        for rule in roles.flat_map(|role| role["rules"].as_array().unwrap()) {
            for verb in words(&rule["verbs"]) {
                rights.extend(words(&rule["resources"]).iter().map(|it| format!("{verb} {it}")));
            }
        }
        rights
    }

    /// The agent's, the aggregator's and the cleanup's.
    fn pods(&self) -> [&Value; 3] {
        ["DaemonSet", "Deployment", "Job"]
            .map(|kind| &self.all(kind).next().unwrap()["spec"]["template"])
    }
}

#[test]
fn what_is_rendered_for_kubectl_has_no_hook_and_no_job() {
    for program in PROGRAMS {
        for mode in ["observe", "taint", "rebalance"] {
            let mode = format!("--set=config.mode={mode}");
            let rendered = helm(program, "template", &[&mode]).succeeds();
            assert!(!rendered.contains("helm.sh/hook") && !rendered.contains("kind: Job"));
        }
    }
}

#[test]
fn it_lints_renders_the_same_each_time_and_refuses_values_that_make_no_sense() {
    for program in PROGRAMS {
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
            ("networkPolicy.enabled=true,podMonitor.enabled=true", "networkPolicy.metricsFrom"),
            ("agent.serviceAccount.create=false", "needs the name"),
            (
                "agent.serviceAccount.name=a,aggregator.serviceAccount.name=a",
                "different service accounts",
            ),
        ] {
            assert!(
                helm(program, "template", &["--set", value]).fails().contains(words),
                "{value}"
            );
        }
    }
}

#[test]
fn it_takes_a_config_only_if_the_binary_does() {
    for (config, is_good) in [
        ("quarantine: {budget: 2}", true),
        ("{quarantine: {budget: 25%}, moves: {after: 1h30m}, verdict: null}", true),
        ("pools: {a: {kind: dedicated, shape: {cpu: 7910m, memory: 32Gi}}, b: null}", true),
        ("pools: {a: {mode: taint, moves: {after: 1m, acrossPools: false}, cpu: null}}", true),
        ("{remedies: {replaceNode: {}}, pools: {a: {remedies: {replaceNode: false}}}}", true),
        ("moves: {excludeNamespaces: [kube-system], controllers: [Kafka.kafka.strimzi.io]}", true),
        ("pools: {a: {verdict: {hold: soon}}}", false),
        ("pools: {a: {sampleInterval: 1s}}", false),
        ("remedies: {replaceNode: 30m}", false),
        ("moves: {excludeNamespaces: [kube-*]}", false),
        ("moves: {controllers: [Job.batch]}", false),
        ("quarantine: {budget: 1.5}", false),
        ("sampleInterval: 30s", false),
        ("moves: {after: 0s}", false),
        ("moves: {perMinute: {node: 0}}", false),
        ("cpu: {stealThreshold: 10}", false),
        ("disks: {overrides: [{device: sda}]}", false),
        ("pools: {a: {shape: {cpu: 8}}}", false),
        ("pools: {a: {taints: [{key: k, effect: Never}]}}", false),
        ("pools: {a: {labels: {k: [v]}}}", false),
    ] {
        let file = file_with(config);
        let by_the_binary = partywall(&["idle", "1ms", "--config"]).arg(file.path()).output();
        assert_eq!(by_the_binary.unwrap().status.success(), is_good, "{config}");
        for program in PROGRAMS {
            let values = format!("config:\n  {config}");
            let output = helm(program, "template", &["-f", "-"]).fed(&values).output().unwrap();
            assert_eq!(output.status.success(), is_good, "{program}, {config}: {output:?}");
        }
    }
}

#[test]
fn each_remedy_brings_only_its_own_rights_and_none_to_write_below_mode_rebalance() {
    let added = |mode: &str, remedies: &Value| {
        let rights = |config| Rendered::with("helm", &json!({ "config": config }), &[]).rights();
        let with = rights(json!({ "mode": mode, "pools": { "a": { "remedies": remedies } } }));
        let mut added: Vec<_> =
            with.difference(&rights(json!({ "mode": mode }))).cloned().collect();
        added.retain(|right| !right.starts_with("list ") && !right.starts_with("watch "));
        added.join(", ")
    };
    for (remedies, rights) in [
        (json!({ "surge": false, "resize": false, "replaceNode": false }), ""),
        (json!({ "surge": true }), "get deployments, patch deployments"),
        (json!({ "resize": true }), "patch pods/resize"),
        (json!({ "replaceNode": {} }), "create replacements, get nodeclaims, patch nodeclaims"),
    ] {
        assert_eq!(added("rebalance", &remedies), rights);
    }
    assert_eq!(added("taint", &json!({ "surge": true, "resize": true })), "");
    let off = Rendered::with("helm", &json!({ "config": { "mode": "rebalance" } }), &[]).rights();
    for resource in ["deployments", "resize", "nodeclaims", "nodehealthchecks", "replacements"] {
        assert!(off.iter().all(|right| !right.ends_with(resource)), "{resource}");
    }
}

#[test]
fn only_pod_marks_bring_a_right_to_write_pods_and_that_only_to_their_status() {
    let on_pods = |config: Value| {
        let values =
            json!({ "config": config, "cleanupOnUninstall": false, "cleanupOnObserve": false });
        let mut rights = Rendered::with("helm", &values, &[]).rights();
        rights.retain(|it| it.contains(" pods") && !it.ends_with("/portforward"));
        Vec::from_iter(rights).join(", ")
    };
    assert_eq!(on_pods(json!({})), "get pods, list pods, watch pods");
    assert_eq!(on_pods(json!({ "podMarks": true, "mode": "observe" })), on_pods(json!({})));
    assert_eq!(
        on_pods(json!({ "podMarks": true })),
        "get pods, list pods, patch pods/status, watch pods"
    );
}

#[test]
fn a_receivers_url_is_only_in_a_secret_that_only_the_aggregator_mounts() {
    let url = "https://hooks.example/hush";
    let values = json!({ "config": { "notify": [{ "urlFile": "/own" }, { "url": url }] } });
    let rendered = Rendered::with("helm", &values, &[]);
    assert!(!json!(rendered.0).to_string().contains("hush"));
    let secret = rendered.all("Secret").find(|it| it["metadata"]["name"] == "partywall-notify");
    assert_eq!(secret.unwrap()["data"], json!({ "1": "aHR0cHM6Ly9ob29rcy5leGFtcGxlL2h1c2g=" }));
    let mounts_it = |pod: &Value| pod["spec"]["volumes"].to_string().contains("partywall-notify");
    assert_eq!(rendered.pods().map(mounts_it), [false, true, false]);

    for mistake in [
        "{url: 'hooks.example/hush'}",
        "{url:https://hooks.example/hush}",
        "{urlFile: 'https://a/hush'}",
    ] {
        let config = format!("notify: [{mistake}]");
        let by_helm =
            helm("helm", "template", &["-f", "-"]).fed(&format!("config:\n  {config}")).fails();
        let by_the_binary =
            partywall(&["idle", "1ms", "--config"]).arg(file_with(&config).path()).fails();
        assert!(
            !by_helm.contains("hush") && !by_the_binary.contains("hush"),
            "{by_helm}{by_the_binary}"
        );
    }
}

#[test]
fn no_pod_mounts_a_secret_whatever_the_source_of_the_certificate() {
    for source in ["self-signed", "secret", "cert-manager"] {
        let values = json!({ "tls": { "source": source, "secretName": "ours" } });
        for pod in Rendered::with("helm", &values, &[]).pods() {
            assert!(!pod["spec"]["volumes"].to_string().contains("secret"), "{source}: {pod}");
        }
    }
}

#[test]
fn each_knob_reaches_its_place() {
    let zone = json!({ "key": "zone", "operator": "In", "values": ["a"] });
    let required = "requiredDuringSchedulingIgnoredDuringExecution";
    let of_a_role = |account: &str| {
        json!({
            "affinity": { "nodeAffinity": { required: { "nodeSelectorTerms": [{ "matchExpressions": [zone] }] } } },
            "tolerations": [{ "key": "gpu", "operator": "Exists" }],
            "extraArgs": ["--log-format=text"],
            "extraEnv": [{ "name": "RUST_LOG", "value": "debug" }],
            "extraVolumes": [{ "name": "more", "emptyDir": {} }],
            "extraVolumeMounts": [{ "name": "more", "mountPath": "/more" }],
            "podSecurityContext": { "runAsUser": 1234 },
            "securityContext": { "readOnlyRootFilesystem": false },
            "serviceAccount": { "create": false, "name": account },
        })
    };
    let values = json!({
        "global": { "imageRegistry": "registry.example", "imagePullSecrets": [{ "name": "pull" }] },
        "commonLabels": { "team": "t", "app.kubernetes.io/name": "ignored" },
        "fullnameOverride": "pw",
        "priorityClassName": "theirs",
        "agent": of_a_role("for-nodes"),
        "aggregator": of_a_role("for-all"),
        "extraObjects": [{ "kind": "Extra", "metadata": { "name": "{{ .Release.Name }}" } }],
    });
    for program in PROGRAMS {
        let rendered = Rendered::with(program, &values, &[]);
        for (pod, account) in rendered.pods().into_iter().zip(["for-nodes", "for-all"]) {
            let (spec, container) = (&pod["spec"], &pod["spec"]["containers"][0]);
            for (place, wanted) in [
                (&pod["metadata"]["labels"], r#""team":"t""#),
                (&spec["affinity"], &zone.to_string()),
                (&spec["tolerations"], "gpu"),
                (&spec["volumes"], "more"),
                (&spec["securityContext"], "1234"),
                (&spec["serviceAccountName"], account),
                (&spec["priorityClassName"], "theirs"),
                (&spec["imagePullSecrets"], "pull"),
                (&container["image"], "registry.example/partywall:"),
                (&container["args"], "--log-format=text"),
                (&container["env"], "RUST_LOG"),
                (&container["volumeMounts"], "/more"),
                (&container["securityContext"], r#""readOnlyRootFilesystem":false"#),
            ] {
                assert!(place.to_string().contains(wanted), "no {wanted} in {place}");
            }
            assert!(container["securityContext"]["runAsUser"].is_null());
            let user = format!("system:serviceaccount:partywall:{account}");
            assert!(
                rendered.all("ValidatingAdmissionPolicy").any(|it| it.to_string().contains(&user))
            );
            assert!(
                rendered.all("ClusterRoleBinding").any(|it| it["subjects"][0]["name"] == account)
            );
        }
        let agent = rendered.pods()[0]["spec"].to_string();
        assert!(agent.contains("fargate") && agent.contains("status-taint"), "{agent}");
        assert_eq!(rendered.all("PriorityClass").count(), 0);
        assert_eq!(rendered.all("Extra").next().unwrap()["metadata"]["name"], "partywall");
        for object in rendered.0.iter().filter(|it| it["kind"] != "Extra") {
            let labels = &object["metadata"]["labels"];
            assert!(
                labels["team"] == "t" && labels["app.kubernetes.io/name"] == "partywall",
                "{object}"
            );
        }
    }
}

#[test]
fn on_openshift_only_an_agent_with_host_mounts_names_a_user_and_has_an_scc() {
    for host_mounts in [true, false] {
        let values = json!({ "agent": { "hostMounts": host_mounts } });
        let rendered =
            Rendered::with("helm", &values, &["--api-versions=security.openshift.io/v1"]);
        let contexts = rendered.pods().map(|pod| &pod["spec"]["containers"][0]["securityContext"]);
        for key in ["runAsUser", "seLinuxOptions"] {
            assert_eq!(contexts.map(|it| !it[key].is_null()), [host_mounts, false, false], "{key}");
        }
        assert_eq!(rendered.all("SecurityContextConstraints").count(), usize::from(host_mounts));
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
    for program in PROGRAMS {
        let rendered = Rendered::with(program, &values, &[]);
        let all = |kind| rendered.all(kind);
        assert_eq!(all("PrometheusRule").next().unwrap()["spec"], rules);
        assert!(
            all("ConfigMap").any(|map| map["data"]["partywall.json"] == source("dashboard.json"))
        );
        assert_eq!(
            all("PodMonitor").filter(|it| it["metadata"]["labels"]["release"] == "p").count(),
            2
        );
        let [agent, aggregator, _] = rendered.pods().map(|pod| &pod["spec"]["containers"][0]);
        assert_ne!(
            agent["securityContext"]["runAsUser"],
            aggregator["securityContext"]["runAsUser"]
        );
        assert_eq!(agent["image"], "partywall:20260301");
    }
}
