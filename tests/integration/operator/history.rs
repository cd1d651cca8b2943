use std::fs;

use serde_json::{Value, json};

use super::expect;
use crate::support::{
    browser::Browser,
    cluster::{ANY_PORT, Cluster, node},
    kubelet::Kubelet,
    process::Finish,
    text, wait_until,
    workloads::{REBALANCE, workload},
};

#[test]
fn pods_are_told_once_and_the_history_outlives_the_node_and_the_aggregator() {
    let cluster = Cluster::with_nodes(&["b"]);
    let mut bad = node("a");
    bad["spec"]["providerID"] = "aws:///eu-west-1a/i-0123".into();
    bad["metadata"]["labels"]["topology.kubernetes.io/zone"] = "eu-west-1a".into();
    bad["metadata"]["labels"]["node.kubernetes.io/instance-type"] = "m7i.large".into();
    cluster.api.create(&bad);
    cluster.set_config(REBALANCE);
    let _kubelet = Kubelet::start(&cluster.api);
    let mut job = workload("Job", "build", 1, "100m");
    job["apiVersion"] = "batch/v1".into();
    job["spec"] = json!({ "template": job["spec"]["template"] });
    job["spec"]["template"]["spec"]["restartPolicy"] = "Never".into();
    job["spec"]["template"]["spec"]["nodeName"] = "a".into();
    cluster.api.create(&job);
    cluster.run_on("a", &[&workload("Deployment", "web", 2, "100m")]);
    let mut aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, [agent, _other]) = cluster.agents(["a", "b"], &grpc);
    let run = |args: &[&str]| cluster.operate(&grpc, args);

    hosts[0].set_steal(0.5);
    // Both, since a restart would begin a measurement again.
    wait_until("the follow-ups", || {
        let told = run(&["history", "a"]);
        told.contains("partly: ") && told.matches("Did it help? yes").count() == 2
    });
    expect(
        &run(&["status"]),
        &["Deployment default/web, Job default/build default 2 moved, 1 must stay"],
    );
    let build = text(&cluster.pods_of("build")[0]["metadata"]["name"]);
    let described = || cluster.kubectl(&["describe", "pod", &build]).succeeds();
    expect(
        &described(),
        &["NodeIsolationBreached", "node a is breached by cpu-steal. The node lost"],
    );
    assert!(aggregator.terminate().success());
    let aggregator = cluster.aggregator(&grpc);
    wait_until("the new leader", || {
        aggregator.leads()
            && aggregator.metric(r#"partywall_silent_nodes{pool="games"}"#) == Some(0.0)
    });
    aggregator.outlast_the_wait_for_moves();
    assert_eq!(described().matches("NodeIsolationBreached").count(), 1);
    assert_eq!(cluster.events().iter().filter(|(it, _)| it == "NodeIsolationBreached").count(), 5);

    drop((aggregator, agent));
    cluster.kubectl(&["delete", "node", "a"]).succeeds();
    let aggregator = cluster.aggregator(&grpc);
    wait_until("the aggregator", || aggregator.get("/readyz").0 == 200);
    wait_until("the deletion", || run(&["history", "a"]).contains("The Node was found to be gone"));
    expect(
        &run(&["history", "--since", "12h"]),
        &[
            "quarantined, 2 pods moved, node deleted",
            "games eu-west-1a m7i.large",
            "games: 2 moves saved about",
            "This assumes",
        ],
    );
    let history: Value = serde_json::from_str(&run(&["history", "-o", "json"])).unwrap();
    let entries = history["incidents"][0]["entries"].as_array().unwrap();
    for moved in [0, 1].map(|at| entries.iter().filter(|it| it["kind"] == "moved").nth(at).unwrap())
    {
        let [before, after] = ["before", "after"].map(|it| moved["followUp"][it].as_f64().unwrap());
        // A move can come within the first window of steal, over which the figure rises to 0.5.
        assert!((0.2..0.55).contains(&before), "{moved}");
        assert!(after < 0.05 && moved["serial"].is_u64(), "{moved}");
    }
    let cost = &history["costs"][0];
    let stolen = cost["stolenCpuSeconds"].as_f64().unwrap() / cost["cpuSeconds"].as_f64().unwrap();
    assert!((0.1..0.55).contains(&stolen) && history["notStored"].is_null(), "{history}");

    let path = cluster.path("ticket.html");
    let ticket = run(&["export", "a", "--html", path.to_str().unwrap()]);
    expect(
        &ticket,
        &["Instance i-0123", "Type m7i.large", "Zone eu-west-1a", " UTC", "of its CPU time"],
    );
    assert!(!ticket.contains("web") && !fs::read_to_string(&path).unwrap().contains("default/"));
    let browser = Browser::start();
    for width in [1280, 820, 390] {
        browser.set_size(width, 600);
        browser.open(&format!("file://{}", path.display()));
        assert_eq!(browser.count("svg path.value[d*=L]"), 1);
        browser.photograph("ticket");
        browser.open(&format!("http://{}/?history", aggregator.address("listen")));
        browser.photograph("history");
        browser.eval("document.querySelector('a[href*=incident]').click()");
        wait_until("the incident's page", || browser.text().contains("What happened"));
        expect(&browser.text(), &["a: cpu-steal from", "Its replacement is on b", "yes: "]);
        browser.photograph("incident");
    }
}
