use serde_json::{Value, json};

use super::{
    ask,
    replacers::{CLAIMS, HASH, REAL_HASH, heed_drift, heed_the_condition, launch},
};
use crate::support::{
    cluster::{ANY_PORT, Cluster, node},
    host::Host,
    kubelet::Kubelet,
    process::Finish,
    wait_until,
    workloads::{REBALANCE, workload},
};

const CONDITION: &str = "ReplacementRequested";

fn replacing(nodes: &[&str], timeout: &str) -> Cluster {
    let cluster = Cluster::with_nodes(nodes);
    cluster.apply("replace-node");
    cluster.set_config(&format!(
        "{REBALANCE}\nquarantine: {{budget: 2}}\nremedies: {{replaceNode: {{after: 3s, timeout: {timeout}, perHour: 9}}}}"
    ));
    cluster
}

impl Cluster {
    fn node_names(&self) -> Vec<String> {
        self.api
            .list("/api/v1/nodes")
            .iter()
            .map(|it| crate::support::text(&it["metadata"]["name"]))
            .collect()
    }
}

#[test]
fn hosts_are_drained_and_replaced_one_at_a_time_until_a_successor_is_bad_too() {
    let cluster = replacing(&["a", "b", "c", "d"], "5m");
    cluster.kubectl(&["annotate", "nodes", "--all", "cluster.x-k8s.io/machine=m"]).succeeds();
    let _stand_ins = (Kubelet::start(&cluster.api), heed_the_condition(&cluster.api));
    cluster.run_on("a", &[&workload("Deployment", "web", 2, "100m")]);
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b", "c", "d"], &grpc);

    hosts[0].set_steal(0.5);
    wait_until("the first to go", || cluster.node_names() == ["b", "c", "d"]);
    assert!(cluster.has_left("web", 2, "a") && cluster.evictions_answered(201) == 2);
    hosts[1].set_steal(0.5);
    wait_until("the second to wait", || {
        ask(&grpc, &["plan"]).contains("Waits for its turn (earlier-replacement)")
    });
    cluster.api.create(&node("e"));
    let _successor = cluster.agents(["e"], &grpc);
    wait_until("the second to go", || cluster.node_names() == ["c", "d", "e"]);

    let bad = Host::quiet();
    bad.set_steal(0.5);
    cluster.api.create(&node("f"));
    let _agent = cluster.agent("f", &bad, &grpc);
    cluster.node_when("f", "the hard taint", |node| node.taint() == "cpu-steal:NoSchedule");
    wait_until("the stop", || {
        ask(&grpc, &["status"]).contains("f has replaced a bad host, and has cpu-steal too")
    });
    (0..2).for_each(|_| aggregator.outlast_the_wait_for_moves());
    assert!(cluster.node("f").condition(CONDITION).is_null());
    let events = ["ReplacementRequested", "NodeReplaced", "ReplacementsStopped"];
    assert_eq!(events.map(|it| cluster.count_of_events(it)), [2, 2, 1]);
    aggregator.check_metrics();
}

fn replace_after(cluster: &Cluster, time: &str) {
    cluster.set_config(&format!("{REBALANCE}\nremedies: {{replaceNode: {{after: {time}}}}}"));
}

/// Drains node a, whose disk is slow, and with that its work ends.
fn empty_a_host_with_a_slow_disk(cluster: &Cluster) -> (Host, String, impl Sized + use<>) {
    replace_after(cluster, "1h");
    cluster.kubectl(&["annotate", "nodes", "--all", "cluster.x-k8s.io/machine=m"]).succeeds();
    let stand_ins = (Kubelet::start(&cluster.api), heed_the_condition(&cluster.api));
    cluster.run_on("a", &[&workload("Deployment", "web", 2, "100m")]);
    let aggregator = cluster.reloading_aggregator();
    let grpc = aggregator.address("grpc_listen");
    let others = cluster.agents(["b", "c", "d"], &grpc);
    cluster.mark_as_slow_disk("a");
    let host = Host::as_the_node(&cluster.api, "a");
    host.set_read_ms(4.0);
    let agent = cluster.agent("a", &host, &grpc);
    wait_until("the harm to end with the work", || {
        let status: Value = serde_json::from_str(&ask(&grpc, &["status", "-o", "json"])).unwrap();
        let a = status["nodes"].as_array().unwrap().iter().find(|it| it["name"] == "a").unwrap();
        a["state"] == "probation" && a["emptied"] == true
    });
    // Which of these depends on whether the agent saw the harm before the last pod left.
    let explained = ask(&grpc, &["explain", "a"]);
    let reasons = ["It was harmed until it was emptied", "is still bad when put to the test"];
    assert!(reasons.iter().any(|it| explained.contains(it)), "{explained}");
    (host, grpc, (stand_ins, aggregator, others, agent))
}

#[test]
fn a_host_whose_disk_was_slow_until_it_was_emptied_is_replaced() {
    let cluster = replacing(&["a", "b", "c", "d"], "5m");
    let _running = empty_a_host_with_a_slow_disk(&cluster);
    assert_eq!(cluster.node("a").taint(), "slow-disk:NoSchedule");
    replace_after(&cluster, "1s");
    wait_until("it to go", || cluster.node_names() == ["b", "c", "d"]);
}

#[test]
fn an_emptied_host_that_tests_well_is_released_instead() {
    let cluster = replacing(&["a", "b", "c", "d"], "5m");
    let (mut host, grpc, _running) = empty_a_host_with_a_slow_disk(&cluster);
    assert!(ask(&grpc, &["plan"]).contains("replace"));
    host.set_read_ms(0.5);
    host.keep_working();
    wait_until("the replacement to leave the plan", || !ask(&grpc, &["plan"]).contains("replace"));
    assert!(ask(&grpc, &["explain", "a"]).contains("It is released by itself"));
    assert_eq!(cluster.count_of_events("ReplacementRequested"), 0);
}

#[test]
fn with_no_replacer_it_says_what_to_run_and_a_successor_that_never_comes_stops_the_pool() {
    let cluster = replacing(&["a", "b", "c", "d"], "5s");
    cluster.define("NodeHealthCheck", "remediation.medik8s.io/v1alpha1", "Cluster");
    cluster.api.patch(
        &node("a"),
        "",
        &json!({ "spec": { "providerID": "gce://shop/us-east1-b/a" } }),
    );
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b", "c", "d"], &grpc);

    hosts[0].set_steal(0.5);
    cluster.node_when("a", "the request", |node| node.condition(CONDITION)["status"] == "True");
    let told = |words: &str| wait_until(words, || ask(&grpc, &["status"]).contains(words));
    told("gcloud compute instances delete a --zone us-east1-b --project shop");

    let spec = json!({ "selector": {}, "unhealthyConditions": [{ "type": CONDITION, "status": "True", "duration": "1s" }] });
    cluster.create(&json!({ "apiVersion": "remediation.medik8s.io/v1alpha1", "kind": "NodeHealthCheck", "metadata": { "name": "all" }, "spec": spec }));
    told("medik8s has not replaced a in 5s");
    let _replacer = heed_the_condition(&cluster.api);
    told("a has gone, and no new node was Ready after 5s");

    hosts[1].set_steal(0.5);
    wait_until("the refusal", || ask(&grpc, &["explain", "b"]).contains("replace (no-successor)"));
    (0..2).for_each(|_| aggregator.outlast_the_wait_for_moves());
    assert_eq!(cluster.node_names(), ["b", "c", "d"]);
    cluster.as_operator(&["retry", "c"]).succeeds();
    wait_until("the next to go", || cluster.node_names() == ["c", "d"]);
}

#[test]
fn karpenter_is_asked_by_drift_which_a_pause_and_a_cleanup_take_back() {
    let cluster = replacing(&[], "5s");
    cluster.define("NodeClaim", "karpenter.sh/v1", "Cluster");
    ["a", "b", "c"].iter().for_each(|name| launch(&cluster, name));
    let _karpenter = heed_drift(&cluster.api);
    cluster.kubectl(&["annotate", "node", "a", "karpenter.sh/do-not-disrupt=true"]).succeeds();
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b", "c"], &grpc);
    let annotations = |node: &str| {
        cluster.api.get(&format!("{CLAIMS}/claim-{node}"))["metadata"]["annotations"].take()
    };
    let untouched = json!({ HASH: REAL_HASH });

    hosts[1].set_steal(0.5);
    wait_until("the end", || cluster.count_of_events("NodeReplaced") == 1);
    assert_eq!(cluster.node_names(), ["a", "c"]);

    hosts[0].set_steal(0.5);
    wait_until("the hint", || ask(&grpc, &["explain", "a"]).contains("do-not-disrupt on the Node"));
    let drifted = annotations("a");
    assert!(drifted[HASH] != REAL_HASH && cluster.node("a").condition(CONDITION).is_null());
    cluster.as_operator(&["pause", "a"]).succeeds();
    wait_until("the real hash", || annotations("a") == untouched);

    drop(aggregator);
    let claim = cluster.api.get(&format!("{CLAIMS}/claim-a"));
    cluster.api.patch(&claim, "", &json!({ "metadata": { "annotations": drifted } }));
    let condition = json!({ "type": CONDITION, "status": "True" });
    let ready = json!({ "type": "Ready", "status": "True" });
    cluster.api.patch(
        &node("c"),
        "status",
        &json!({ "status": { "conditions": [ready, condition] } }),
    );
    cluster.as_operator(&["cleanup", "--force", "-n", "partywall"]).succeeds();
    assert!(annotations("a") == untouched && cluster.node("c").condition(CONDITION).is_null());
}
