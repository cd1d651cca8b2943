//! What the owner of a workload learns and can do, by the recipes of `docs/owners.md`.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::expect;
use crate::support::{
    browser::Browser,
    cluster::{ANY_PORT, Cluster, node},
    eventually,
    host::Host,
    kubelet::Kubelet,
    marked::Marked,
    process::{Finish, partywall},
    secure::OUR_AUDIENCE,
    text, wait_until,
    workloads::{REBALANCE, recipe, workload},
};

const CONDITION: &str = "partywall.io/IsolationBreached";

fn job(name: &str) -> Value {
    let mut job = recipe("## Retry a build");
    job["metadata"] = json!({ "name": name, "namespace": "default" });
    job["spec"]["template"]["metadata"]["labels"] = json!({ "app": name });
    job
}

fn condition(object: &Value, kind: &str) -> String {
    let mut all = object["status"]["conditions"].as_array().into_iter().flatten();
    all.find(|it| it["type"] == kind).map(|it| text(&it["status"])).unwrap_or_default()
}

fn harm(pod: &Value) -> Value {
    serde_json::from_str(&text(&pod["metadata"]["annotations"]["partywall.io/harm"]))
        .unwrap_or_default()
}

impl Cluster {
    fn start_jobs_on(&self, node: &str, jobs: &[Value]) {
        let others = self.api.list(&format!("/api/v1/nodes?fieldSelector=metadata.name!={node}"));
        self.api.patch_all(&others, "", &json!({ "spec": { "unschedulable": true } }));
        self.api.create_all(jobs);
        for job in jobs {
            wait_until("its pod", || self.places(&text(&job["metadata"]["name"])) == [node]);
        }
        self.api.patch_all(&others, "", &json!({ "spec": { "unschedulable": false } }));
    }

    fn job(&self, name: &str) -> Value {
        self.api.get(&format!("/apis/batch/v1/namespaces/default/jobs/{name}"))
    }

    fn end(&self, pod: &Value, phase: &str) {
        assert!(self.api.patch(pod, "status", &json!({ "status": { "phase": phase } })));
    }

    fn start_a_pod(&self, name: &str, node: &str) -> Value {
        let (namespace, name) = name.split_once('/').unwrap();
        let spec = json!({ "nodeName": node, "containers": [{ "name": "c", "image": "c" }] });
        let metadata = json!({ "name": name, "namespace": namespace });
        self.api.create(
            &json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec }),
        )
    }

    fn add_a_namespace(&self, name: &str) {
        self.kubectl(&["create", "namespace", name]).succeeds();
        let accounts = format!("/api/v1/namespaces/{name}/serviceaccounts");
        wait_until("its account", || !self.api.list(&accounts).is_empty());
    }
}

#[test]
fn a_job_that_fails_of_a_breach_is_retried_elsewhere_for_free_and_no_other_is() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.apply("pod-marks");
    cluster.set_config("podMarks: true");
    let _kubelet = Kubelet::start(&cluster.api);
    cluster.start_jobs_on("a", &[job("spoiled"), job("survivor")]);
    cluster.start_jobs_on("b", &[job("broken")]);
    let aggregator = cluster.aggregator(ANY_PORT);
    let (hosts, _agents) = cluster.agents(["a", "b"], &aggregator.address("grpc_listen"));
    let pod_of = |job: &str| cluster.pods_of(job).remove(0);

    hosts[0].set_steal(0.5);
    cluster.node_when("a", "the hard taint", |it| it.taint() == "cpu-steal:NoSchedule");
    let spoiled = eventually("a figure", || {
        Some(pod_of("spoiled")).filter(|pod| harm(pod)["lostSeconds"].as_f64() > Some(1.0))
    });
    assert_eq!(condition(&spoiled, CONDITION), "True");
    cluster.end(&spoiled, "Failed");
    cluster.end(&pod_of("broken"), "Failed");
    wait_until("the retry", || cluster.places("spoiled") == ["-", "b"]);
    wait_until("the other's end", || condition(&cluster.job("broken"), "Failed") == "True");
    assert!(cluster.job("spoiled")["status"]["failed"].is_null());
    assert_eq!((cluster.pods_of("broken").len(), harm(&pod_of("broken"))), (1, Value::Null));

    // Someone takes the annotation off.
    let without = json!({ "metadata": { "annotations": { "partywall.io/harm": null } } });
    cluster.api.patch(&pod_of("survivor"), "", &without);
    wait_until("the annotation again", || harm(&pod_of("survivor"))["hurt"] == true);

    for (command, status) in [("pause", "False"), ("resume", "True")] {
        cluster.operate(&aggregator.address("grpc_listen"), &[command, "a"]);
        wait_until(command, || condition(&pod_of("survivor"), CONDITION) == status);
    }

    hosts[0].set_steal(0.0);
    wait_until("the recovery", || condition(&pod_of("survivor"), CONDITION) == "False");
    let survivor = pod_of("survivor");
    assert!(
        harm(&survivor)["hurt"] == false && harm(&survivor)["lostSeconds"].as_f64() > Some(4.0)
    );
    cluster.end(&survivor, "Failed");
    wait_until("a failure that counts", || condition(&cluster.job("survivor"), "Failed") == "True");
    let failed =
        cluster.pods_of("spoiled").into_iter().find(|it| it["spec"]["nodeName"] == "a").unwrap();
    assert!(condition(&failed, CONDITION) == "True" && harm(&failed)["hurt"] == true);
    let described = || cluster.kubectl(&["describe", "job", "spoiled"]).succeeds();
    wait_until("the Job's figure", || described().contains("TimeLost"));
    expect(&described(), &["NodeIsolationBreached", "lost about", "to cpu-steal on node a"]);
}

#[test]
fn a_job_is_moved_only_if_it_says_so_and_cannot_fail_by_it() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.set_config(&REBALANCE.replace("bindTimeout: 20s", "bindTimeout: 2m"));
    let _kubelet = Kubelet::start(&cluster.api);
    let [restartable, mut silent, mut fragile] = ["restartable", "silent", "fragile"].map(job);
    silent["spec"]["template"]["metadata"]["annotations"].take();
    let fails =
        json!({ "action": "FailJob", "onExitCodes": { "operator": "NotIn", "values": [0] } });
    fragile["spec"]["podFailurePolicy"]["rules"].as_array_mut().unwrap().insert(0, fails);
    cluster.start_jobs_on("a", &[restartable, silent, fragile]);
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b"], &grpc);

    hosts[0].set_steal(0.5);
    let history = || cluster.operate(&grpc, &["history", "job/default/restartable"]);
    wait_until("the move", || history().contains("node quarantined, moved to b"));
    assert_eq!(
        ["restartable", "silent", "fragile"].map(|it| cluster.places(it)),
        [["b"], ["a"], ["a"]]
    );
    assert!(cluster.job("restartable")["status"]["failed"].is_null());
    expect(
        &cluster.operate(&grpc, &["plan"]),
        &["would lose its work", "must first ignore DisruptionTarget"],
    );
    assert_eq!(cluster.evictions_answered(201), 1);
}

#[test]
fn pods_that_come_and_go_each_get_what_was_injected_while_they_were_there() {
    let cluster = Cluster::with_nodes(&["b"]);
    let mut bad = node("a");
    bad["spec"]["providerID"] = "aws:///eu-west-1a/i-0123".into();
    cluster.api.create(&bad);
    let mut aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    wait_until("a leader", || aggregator.leads());
    // Two replicas, as the chart has it. The leader is killed, and is the one that is asked.
    let (second_replica, host) = (cluster.aggregator(ANY_PORT), Host::quiet());
    let _agent =
        cluster.agent("a", &host, &format!("{grpc},{}", second_replica.address("grpc_listen")));
    cluster.node_when("a", "ok", Marked::is_ok);

    // By second: each step of the steal, and when each pod comes and goes. Times are kept in whole
    // seconds, so a stay is long enough for two of them to be under a tenth.
    let steps = [(2, 0.5), (30, 0.2), (44, 0.55), (76, 0.0)];
    let stays = [(0, 84), (0, 28), (8, 40), (20, 56), (36, 66), (50, 84)];
    let (start, mut pods, mut injected) = (Instant::now(), vec![Value::Null; 6], [[0.0; 2]; 6]);
    for second in 0..=84 {
        sleep(Duration::from_secs(second).saturating_sub(start.elapsed()));
        steps.iter().filter(|(at, _)| *at == second).for_each(|(_, steal)| host.set_steal(*steal));
        for (at, &(comes, goes)) in stays.iter().enumerate() {
            if second == comes {
                pods[at] = cluster.start_a_pod(&format!("default/p{at}"), "a");
                injected[at][0] = host.stolen_seconds();
            } else if second == goes {
                cluster.end(&pods[at], "Succeeded");
                injected[at][1] = host.stolen_seconds();
            }
        }
        if second == 31 {
            drop(aggregator);
            aggregator = cluster.aggregator(&grpc);
        }
    }
    let run = |args: &[&str]| cluster.operate(&grpc, args);
    for (at, [before, after]) in injected.into_iter().enumerate() {
        let (name, truth) = (format!("pod/default/p{at}"), after - before);
        let series = format!(
            r#"partywall_workload_lost_seconds_total{{namespace="default",kind="Pod",workload="p{at}",cause="cpu-steal"}}"#
        );
        let lost = eventually(&format!("{truth} s for {name}"), || {
            let history: Value =
                serde_json::from_str(&run(&["history", &name, "-o", "json"])).unwrap();
            let lost = history["lostSeconds"].as_f64()?;
            ((lost / truth - 1.0).abs() < 0.1 && (aggregator.metric(&series)? - lost).abs() < 0.1)
                .then_some(lost)
        });
        println!("{name} lost {lost:.1} s of the {truth:.1} s that were injected");
    }

    let today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
    let period = ["--since=2020-01-01", "--until", &today, "--pool=games"];
    let report = |args: &[&str]| run(&[args, &period, &["--price=games=3600"]].concat());
    expect(
        &report(&["history"]),
        &["1 incident in the", "that partywall has watched from 2020-01-01", "MONEY LOST"],
    );
    let totals =
        serde_json::from_str::<Value>(&report(&["history", "-o", "json"])).unwrap()["totals"]
            .take();
    assert!((15.0..40.0).contains(&totals["moneyLost"].as_f64().unwrap()), "{totals}");
    expect(
        &report(&["history", "-o", "csv"]),
        &["incident,node,provider_id,", ",a,aws:///eu-west-1a/i-0123,games,"],
    );
    expect(
        &report(&["history", "--costs", "-o", "csv"]),
        &["day,pool,", &format!("{today},games,")],
    );
    expect(
        &run(&["history", "--until=1h"]),
        &["No incident in the 0s that partywall has watched from"],
    );
    let dir = cluster.path("export");
    expect(
        &report(&["export", "--dir", dir.to_str().unwrap()]),
        &["1 incident on 1 instance", "i-0123"],
    );
    let [page, samples] =
        ["report.html", "samples.csv"].map(|it| fs::read_to_string(dir.join(it)).unwrap());
    assert!(samples.lines().filter(|it| it.contains(",steal,,ratio,")).count() > 2, "{samples}");
    assert!(page.contains("<svg") && !page.contains("default/"));

    let browser = Browser::start();
    browser.open(&format!("http://{}/?q=p3", aggregator.address("listen")));
    browser.eval("document.querySelector('a[href*=workload]').click()");
    wait_until("the pod's page", || browser.text().contains("pod/default/p3 lost about"));
    browser.photograph("workload");
}

#[test]
fn a_viewer_of_one_namespace_learns_what_its_pods_lost_and_nothing_of_another() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.issue_certificate();
    cluster.add_a_namespace("bank");
    cluster.kubectl(&["create", "serviceaccount", "-n", "partywall", "owner"]).succeeds();
    let binding = ["owner", "--clusterrole=view", "--serviceaccount=partywall:owner"];
    cluster.kubectl(&["create", "rolebinding", "-n", "default"]).args(binding).succeeds();
    let _kubelet = Kubelet::start(&cluster.api);
    cluster.run_on("a", &[&workload("Deployment", "web", 1, "100m")]);
    let uid = |pod: &Value| text(&pod["metadata"]["uid"]);
    let (victim, offender) =
        (cluster.pods_of("web").remove(0), cluster.start_a_pod("bank/vault", "a"));
    let aggregator = cluster.secure_aggregator(None);
    let (grpc, host) = (aggregator.address("grpc_listen"), Host::quiet());
    host.starve_of_memory(&uid(&offender), &uid(&victim));
    let _agent = cluster.secure_agent("a", host.root(), [&cluster.api_server, &grpc]);

    let token = cluster.token("owner", None, &OUR_AUDIENCE);
    let ask = |namespace: &str| {
        let request = json!({ "kind": "deployment", "namespace": namespace, "name": "web" });
        let mut call =
            cluster.grpcurl(&grpc, &token, "QueryService/GetWorkloadHistory", &request.to_string());
        let output = call.output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    wait_until("a figure by gRPC", || ask("default").contains("lostSeconds"));
    expect(&ask("bank"), &["may not list the pods of namespace bank"]);
    assert!(!ask("default").contains("vault"));

    cluster.api.delete_all([&victim], 0);
    let kubeconfig =
        cluster.kubeconfig("owner", &cluster.token("owner", None, &[]), &cluster.api_server);
    let history = |name: &str| {
        partywall(&["history", name, "-o", "json"]).env("KUBECONFIG", &kubeconfig).output().unwrap()
    };
    let exposure = eventually("the figure in an Event", || {
        let history: Value = serde_json::from_slice(&history("deploy/default/web").stdout).unwrap();
        history["exposures"].get(0).cloned()
    });
    let seconds = exposure["until"].as_f64().unwrap() - exposure["began"].as_f64().unwrap();
    // The times are whole seconds, so the span between them is right only to a second.
    let expected = 0.5 * (seconds - 1.0)..0.65 * (seconds + 1.0);
    let lost = exposure["lostSeconds"].as_f64().unwrap();
    assert!(exposure["cause"] == "noisy-pod" && expected.contains(&lost), "{exposure}");
    let refused = history("pod/bank/vault");
    assert!(!refused.status.success() && refused.stdout.is_empty());

    let as_viewer = |args: &[&str]| cluster.kubectl(args).env("KUBECONFIG", &kubeconfig).succeeds();
    wait_until("the Deployment's Event", || {
        as_viewer(&["describe", "deployment", "-n", "default", "web"])
            .contains("to noisy-pod on node a")
    });
    // Those of Nodes live in this namespace too, and have a noisy pod's UID.
    let of_workloads = "--field-selector=involvedObject.kind!=Node";
    let events = eventually("the Event of the breach", || {
        let events = as_viewer(&["get", "events", "-n", "default", of_workloads, "-o", "json"]);
        events.contains("NodeIsolationBreached").then_some(events)
    });
    assert!(
        events.contains("because of pod (in another namespace)")
            && !events.contains("vault")
            && !events.contains(&uid(&offender)),
        "{events}"
    );
    assert!(
        !json!(cluster.api.list("/api/v1/namespaces/bank/events")).to_string().contains("web-")
    );
}
