//! Overruling partywall, on the real control plane and under the shipped rights.

use serde_json::Value;

use super::expect;
use crate::support::{
    cluster::{ANY_PORT, Cluster},
    kubelet::Kubelet,
    process::Finish,
    wait_until,
    workloads::{REBALANCE, budget, workload},
};

#[test]
fn a_healthy_node_is_quarantined_drained_and_released_by_hand() {
    let cluster = Cluster::with_nodes(&["a", "b", "c"]);
    cluster.set_config(REBALANCE);
    let kubelet = Kubelet::start(&cluster.api);
    let [web, db] =
        [("web", 2), ("db", 1)].map(|(app, pods)| workload("Deployment", app, pods, "100m"));
    cluster.run_on("a", &[&web, &db]);
    cluster.api.create(&budget("db", "db", 1));
    kubelet.begin_counting("web");
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let _agents = cluster.agents(["a", "b", "c"], &grpc);
    let run = |args: &[&str]| cluster.operate(&grpc, args);
    wait_until("the reports", || {
        aggregator.metric(r#"partywall_silent_nodes{pool="games"}"#) == Some(0.0)
    });

    let said = run(&["quarantine", "a", "--reason", "rack work"]);
    expect(
        &said,
        &["node/a quarantined", "with no end: rack work.", "Its pods stay", "no slot left"],
    );
    let node = cluster.node_when("a", "the taint", |node| node.taint() == "by-hand:NoSchedule");
    let whoami = cluster
        .kubectl(&["auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"])
        .succeeds();
    assert_eq!(node.annotation("quarantine-order")["by"], whoami);
    aggregator.outlast_the_wait_for_moves();
    assert_eq!(
        (cluster.places("web"), cluster.evictions_answered(201)),
        (vec!["a".to_owned(); 2], 0)
    );

    expect(
        &run(&["quarantine", "b", "--for", "8s"]),
        &["warning: node/b: Pool games is now beyond its budget"],
    );
    cluster.node_when("b", "the taint", |node| node.taint() == "by-hand:NoSchedule");
    cluster.node_when("b", "its end", |it| {
        it.taint().is_empty() && it.annotation("quarantine-order").is_null()
    });

    // It counts the pods that are still there, and the first may have gone already.
    let said = run(&["drain", "a"]);
    assert!(
        ["2 pods.", "1 pod."].iter().any(|it| said.contains(&format!("partywall moves {it}"))),
        "{said}"
    );
    expect(&said, &["stays (blocking-budget)"]);
    wait_until("the moves", || run(&["status"]).contains("2 moved, 1 blocked"));
    assert!(cluster.has_left("web", 2, "a") && cluster.places("db") == ["a"]);
    assert_eq!(kubelet.fewest_ready("web"), 1);
    cluster.kubectl(&["cordon", "c"]).succeeds();
    run(&["pause", "b", "--for", "1h", "--reason", "kernel test"]);
    let status = run(&["status"]);
    expect(
        &status,
        &[
            "ok (drain ordered)",
            "ok (cordoned)",
            "kernel test. It ends in",
            "Deployment default/db",
        ],
    );
    for (action, node) in [("drain", "a"), ("pause", "b"), ("cordon", "c")] {
        let series = format!(r#"partywall_order{{action="{action}",pool="games",node="{node}"}}"#);
        assert_eq!(aggregator.metric(&series), Some(1.0), "{series}");
    }
    aggregator.check_metrics();

    expect(&run(&["release", "a"]), &["node/a released", "it takes pods"]);
    cluster.node_when("a", "no taint", |node| node.taint().is_empty());
    cluster.run_on("a", &[&workload("Deployment", "later", 1, "100m")]);
    wait_until("the history", || run(&["history", "a"]).contains("The node takes work again"));
    expect(&run(&["history", "a"]), &[&format!("Quarantined by {whoami}"), "2 moved"]);
}

#[test]
fn a_freeze_holds_through_a_failover_and_ends_by_itself() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.set_config(REBALANCE);
    let _kubelet = Kubelet::start(&cluster.api);
    cluster.run_on("a", &[&workload("Deployment", "web", 2, "100m")]);
    let mut leader = cluster.aggregator(ANY_PORT);
    wait_until("a leader", || leader.leads());
    let follower = cluster.aggregator(ANY_PORT);
    let [first, second] = [&leader, &follower].map(|replica| replica.address("grpc_listen"));
    let (hosts, _agents) = cluster.agents(["a", "b"], &format!("{first},{second}"));
    let run = |args: &[&str]| cluster.operate(&second, args);
    wait_until("the follower", || follower.get("/readyz").0 == 200);
    let typo = cluster.as_operator(&["freeze", "--pool", "gmaes", "--aggregator", &second]).fails();
    expect(&typo, &["no pool gmaes"]);

    run(&["freeze", "--pool", "games", "--reason", "release day"]);
    hosts[0].set_steal(0.5);
    wait_until("the refusal", || run(&["plan"]).contains("quarantine a - frozen"));
    assert!(leader.terminate().success());
    wait_until("the takeover", || follower.leads());
    follower.outlast_the_wait_for_moves();
    expect(&run(&["status"]), &["release day. Nothing new is begun in pool games", "2 blocked"]);
    assert_eq!(
        follower.metric(r#"partywall_order{action="freeze",pool="games",node=""}"#),
        Some(1.0)
    );
    assert_eq!(cluster.node("a").taint(), "cpu-steal:PreferNoSchedule");

    let frozen: Value =
        serde_json::from_str(&run(&["freeze", "--for", "15s", "-o", "json"])).unwrap();
    expect(&run(&["thaw", "--pool", "games"]), &["that of all pools holds"]);
    cluster.node_when("a", "the hard taint", |node| node.taint() == "cpu-steal:NoSchedule");
    assert!(Some(jiff::Timestamp::now().as_second()) >= frozen["freezes"][0]["until"].as_i64());
    wait_until("the moves", || cluster.has_left("web", 2, "a"));
    expect(&run(&["thaw"]), &["Nothing was frozen"]);
}
