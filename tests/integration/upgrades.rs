//! Releases and modes that meet in a rollout.

use serde_json::json;

use crate::support::{
    cluster::{ANY_PORT, Cluster},
    kubelet::Kubelet,
    text, wait_until,
    workloads::{REBALANCE, workload},
};

#[test]
fn a_move_that_a_version_1_ledger_has_begun_is_carried_to_the_end() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.set_config(REBALANCE);
    let kubelet = Kubelet::start(&cluster.api);
    cluster.run_on("a", &[&workload("ReplicaSet", "web", 3, "100m")]);
    kubelet.begin_counting("web");
    let first = cluster.aggregator(ANY_PORT);
    let grpc = first.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b"], &grpc);
    drop(first);
    cluster.api.delete_all(
        &cluster.api.list(
            "/api/v1/namespaces/partywall/configmaps?fieldSelector=metadata.name=partywall-ledger",
        ),
        0,
    );
    hosts[0].set_steal(0.5);
    let breached = cluster.node_when("a", "a breach", |node| !node.taint().is_empty());

    // As that release left things when it was stopped just after an eviction.
    let grant = json!({ "action": "quarantine", "episode": breached.annotation("verdict")["episode"]["id"] });
    let mut directive = grant.clone();
    directive["version"] = 1.into();
    let annotations = json!({ "partywall.io/directive": directive.to_string() });
    cluster.api.patch(&breached.0, "", &json!({ "metadata": { "annotations": annotations } }));
    cluster.node_when("a", "the hard taint", |node| node.taint() == "cpu-steal:NoSchedule");
    let pods = cluster.pods_of("web");
    let (pod, uids) = (&pods[0]["metadata"], pods.iter().map(|it| &it["metadata"]["uid"]));
    let begun = json!({
        "serial": 2, "pool": "games", "from": "a", "to": "b", "code": "cpu-steal", "reason": "",
        "pod": format!("default/{}", text(&pod["name"])), "uid": pod["uid"],
        "workload": pod["ownerReferences"][0]["uid"], "isOffender": false, "isElective": false,
        "repels": [], "home": null, "replacement": null, "wasReady": true,
        "newest": { "created": 0, "uids": uids.collect::<Vec<_>>() },
        "phase": "evicting", "leftMs": 60_000, "renewals": 0, "renewMs": 120_000,
    });
    let slots = json!({ "a": { "version": 1, "directive": grant } });
    cluster.create_ledger(
        &json!({ "version": 1, "serial": 2, "slots": slots, "moves": [begun] }).to_string(),
    );
    cluster.api.delete_all([&pods[0]], 1);

    let aggregator = cluster.aggregator(&grpc);
    let replaced = r#"partywall_actions_total{pool="games",action="move",outcome="replaced",code="cpu-steal"}"#;
    wait_until("three replacements", || aggregator.metric(replaced) == Some(3.0));
    assert!(cluster.has_left("web", 3, "a"));
    assert_eq!((cluster.evictions_answered(201), kubelet.fewest_ready("web")), (2, 2));
    assert_eq!(cluster.ledger()["version"], 2);
    assert_eq!(cluster.node("a").annotation("directive"), directive);
    assert_eq!(aggregator.metric(r#"partywall_directive_writes_total{result="ok"}"#), Some(0.0));
}

#[test]
fn a_replica_in_mode_observe_leaves_a_directive_alone_with_or_without_a_leader() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    let mut leader = cluster.aggregator(ANY_PORT);
    let (hosts, _agents) = cluster.agents(["a", "b"], &leader.address("grpc_listen"));
    hosts[0].set_steal(0.5);
    cluster.node_when("a", "the hard taint", |node| node.taint() == "cpu-steal:NoSchedule");

    cluster.set_config("mode: observe");
    let observer = cluster.aggregator(ANY_PORT);
    wait_until("three rounds", || observer.metric("partywall_plans_total") >= Some(3.0));

    assert!(leader.terminate().success());
    observer.outlast_the_wait_for_moves();
    assert_eq!(cluster.node("a").annotation("directive")["action"], "quarantine");
    assert_eq!(observer.metric(r#"partywall_directive_writes_total{result="ok"}"#), Some(0.0));
}
