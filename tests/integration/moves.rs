//! `mode: rebalance` against the real Eviction API, scheduler and controllers.

use serde_json::json;

use crate::support::{
    cluster::{ANY_PORT, Cluster, brief, node, plan},
    kubelet::Kubelet,
    process::{Finish, partywall},
    text, wait_until,
    workloads::{REBALANCE, budget, workload},
};

#[test]
fn a_deployment_leaves_a_breached_node_within_its_disruption_budget() {
    let cluster = Cluster::with_nodes(&["a", "b", "c"]);
    cluster.set_config(REBALANCE);
    let kubelet = Kubelet::start(&cluster.api);
    let (web, torn) =
        (workload("Deployment", "web", 4, "500m"), workload("Deployment", "torn", 1, "0"));
    cluster.run_on("a", &[&web, &torn, &workload("StatefulSet", "db", 1, "500m")]);
    let strict = budget("web", "web", 4);
    cluster.api.create_all([&strict, &budget("one", "torn", 0), &budget("two", "torn", 0)]);
    kubelet.begin_counting("web");
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b", "c"], &grpc);

    hosts[0].set_steal(0.5);
    let count = |outcome: &str, code: &str| {
        let labels = format!(r#"pool="games",action="move",outcome="{outcome}",code="{code}""#);
        aggregator.metric(&format!("partywall_actions_total{{{labels}}}")).unwrap_or(0.0) as u32
    };
    wait_until("both blockers", || {
        ["blocking-budget", "several-budgets"].iter().all(|code| {
            let series = format!(r#"partywall_blocked{{pool="games",node="a",code="{code}"}}"#);
            aggregator.metric(&series) == Some(1.0)
        })
    });
    for command in [&["status"][..], &["explain", "a"]] {
        let output = partywall(command).args(["--aggregator", &grpc]).output().unwrap();
        let words: Vec<_> = str::from_utf8(&output.stdout).unwrap().split_whitespace().collect();
        assert!(
            words.join(" ").contains("never allow an eviction. Mend this budget"),
            "{output:?}"
        );
    }
    aggregator.outlast_the_wait_for_moves();
    assert_eq!(cluster.places("web"), ["a"; 4]);

    cluster.api.patch(&strict, "", &json!({ "spec": { "minAvailable": 3 } }));
    wait_until("five replacements", || count("replaced", "cpu-steal") == 5);
    assert!(cluster.has_left("web", 4, "a") && cluster.has_left("db", 1, "a"));
    assert_eq!(cluster.places("torn"), ["a"]);
    assert_eq!(kubelet.fewest_ready("web"), 3);
    assert_eq!(cluster.evictions_answered(201), 5);
    assert_eq!(cluster.evictions_answered(429), count("deferred", "disruption-budget"), "a retry");
    wait_until("an Event for each action", || {
        let events = cluster.events();
        let count = |reason| events.iter().filter(|(of, _)| of == reason).count();
        ["QuarantineGranted", "Evicted", "Replaced"].map(count) == [1, 5, 5]
    });
    aggregator.check_metrics();
}

#[test]
fn with_no_room_nothing_is_evicted_until_the_pool_grows() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.set_config(REBALANCE);
    let _kubelet = Kubelet::start(&cluster.api);
    cluster.run_on("a", &[&workload("Deployment", "web", 2, "1500m")]);
    cluster.run_on("b", &[&workload("Deployment", "big", 1, "3")]);
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b"], &grpc);

    hosts[0].set_steal(0.5);
    cluster.node_when("a", "the hard taint", |node| node.taint() == "cpu-steal:NoSchedule");
    aggregator.outlast_the_wait_for_moves();
    let [steps, refused] = brief(&plan(&grpc));
    assert_eq!(steps, ["quarantine a cpu-steal", "advise games grow-pool"]);
    assert!(refused.len() == 2 && refused.iter().all(|line| line.ends_with(" no-room")));
    assert_eq!((cluster.evictions_answered(201), cluster.places("web")), (0, vec!["a".into(); 2]));

    cluster.api.create(&node("c"));
    let _agent = cluster.agents(["c"], &grpc);
    wait_until("both moves", || cluster.places("web") == ["c", "c"]);
}

#[test]
fn a_replacement_that_comes_back_or_stays_pending_stops_its_workload() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.set_config(&REBALANCE.replace("bindTimeout: 20s", "bindTimeout: 5s"));
    let _kubelet = Kubelet::start(&cluster.api);
    // Neither can be told from the running pods.
    let [homing, lost] = ["homing", "lost"].map(|app| workload("ReplicaSet", app, 3, "100m"));
    cluster.run_on("a", &[&homing, &lost]);
    let template = |spec| json!({ "spec": { "template": { "spec": spec } } });
    cluster.api.patch(&homing, "", &template(json!({ "nodeName": "a" })));
    cluster.api.patch(&lost, "", &template(json!({ "nodeSelector": { "disk": "gold" } })));
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b"], &grpc);

    hosts[0].set_steal(0.5);
    let codes = || {
        plan(&grpc)["refused"]
            .as_array()
            .unwrap()
            .iter()
            .map(|step| text(&step["code"]))
            .collect::<Vec<_>>()
    };
    let expected = [&["came-back"; 3][..], &["replacement-pending"; 2]].concat();
    wait_until("both stops", || codes() == expected);
    aggregator.outlast_the_wait_for_moves();
    assert_eq!(cluster.evictions_answered(201), 2);
    assert_eq!(cluster.events().iter().filter(|(reason, _)| reason == "MovesStopped").count(), 2);

    cluster.api.patch(&homing, "", &template(json!({ "nodeName": null })));
    cluster.as_operator(&["retry", "a"]).succeeds();
    wait_until("the moves that the stop held back", || cluster.has_left("homing", 3, "a"));
}

#[test]
fn a_noisy_pod_leaves_a_karpenter_node_behind_a_repel() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.set_config(REBALANCE);
    cluster.kubectl(&["label", "nodes", "--all", "karpenter.sh/nodepool=games"]).succeeds();
    let _kubelet = Kubelet::start(&cluster.api);
    cluster.run_on(
        "a",
        &[&workload("Deployment", "hog", 2, "0"), &workload("Deployment", "meek", 1, "0")],
    );
    // Without the taint the scheduler would choose the emptier node again.
    cluster.run_on("b", &[&workload("Deployment", "busy", 1, "3")]);
    let aggregator = cluster.aggregator(ANY_PORT);
    let (hosts, _agents) = cluster.agents(["a", "b"], &aggregator.address("grpc_listen"));

    let [hog, meek] = ["hog", "meek"].map(|app| text(&cluster.pods_of(app)[0]["metadata"]["uid"]));
    hosts[0].starve_of_memory(&hog, &meek);
    wait_until("the move", || cluster.places("hog") == ["a", "b"]);
    wait_until("the repel to end", || cluster.events().contains(&("Released".into(), "a".into())));
    assert!(cluster.events().contains(&("Repelling".into(), "a".into())));
    let node = cluster.node_when("a", "no taint", |node| node.taint().is_empty());
    assert_eq!((node.label("cause"), cluster.evictions_answered(201)), ("noisy-pod", 1));
}

#[test]
fn a_repel_ends_by_itself_and_a_dead_agents_marks_are_removed() {
    let cluster = Cluster::with_nodes(&["a", "b", "c"]);
    cluster.set_config("deadAgentAfter: 3s");
    let _kubelet = Kubelet::start(&cluster.api);
    let (hosts, agents) = cluster.agents(["a", "b"], "127.0.0.2:1");
    let repel = r#"partywall.io/directive={"version":1,"action":"repel","id":"1","seconds":5}"#;
    cluster.kubectl(&["annotate", "node", "b", repel]).succeeds();
    cluster.node_when("b", "the repel", |node| node.taint() == "repel:PreferNoSchedule");
    cluster.node_when("b", "its end", |node| node.taint().is_empty());

    hosts[0].set_steal(0.5);
    cluster.node_when("a", "the condition", |node| {
        node.condition("IsolationBreached")["status"] == "True"
    });
    drop(agents);
    cluster.edit_taints("a", |taints| taints.push(json!({ "key": "k", "effect": "NoSchedule" })));
    let mut agent = workload("Deployment", "agent", 1, "0");
    let labels = &mut agent["spec"]["template"]["metadata"]["labels"];
    labels["app.kubernetes.io/name"] = "partywall".into();
    labels["app.kubernetes.io/component"] = "agent".into();
    cluster.run_on("b", &[&agent]);

    let _aggregator = cluster.aggregator(ANY_PORT);
    let bare =
        cluster.node_when("a", "no mark", |node| node.condition("IsolationBreached").is_null());
    assert_eq!((bare.label("isolation"), bare.annotation("verdict")), ("", json!(null)));
    assert_eq!(bare.taints(), [json!({ "key": "k", "effect": "NoSchedule" })]);
    assert!(cluster.node("b").is_ok(), "a Ready agent pod protects its marks");
}
