//! A config file that changes under running roles, and `config check`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    cluster::{ANY_PORT, Cluster},
    host::Host,
    kubelet::Kubelet,
    marked::Marked,
    process::{Running, file_with, partywall},
    text, wait_until,
    workloads::workload,
};

#[test]
fn both_roles_go_from_observe_to_rebalance_in_one_incident_and_a_bad_file_changes_nothing() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    let _kubelet = Kubelet::start(&cluster.api);
    cluster.run_on("a", &[&workload("Deployment", "web", 2, "100m")]);
    let files = ["aggregator", "agents"].map(|it| cluster.path(&format!("{it}.yaml")));
    let write = |roles: &[usize], yaml: &str| {
        let waits = "verdict: {breachAfter: 3s, hold: 4s}\nmoves: {after: 2s, coolDown: 1s}";
        roles.iter().for_each(|at| fs::write(&files[*at], format!("{waits}\n{yaml}")).unwrap());
    };
    write(&[0, 1], "mode: observe");
    let role = |node, file| {
        let mut command = cluster.role_with(node, &cluster.api_server, file);
        command.arg("--plaintext");
        command
    };
    let aggregator = Running::start(role(None, &files[0]).args(["--grpc-listen", ANY_PORT]));
    let (grpc, hosts) = (aggregator.address("grpc_listen"), [Host::quiet(), Host::quiet()]);
    let agents = [("a", &hosts[0]), ("b", &hosts[1])].map(|(node, host)| {
        let args = ["--node-name", node, "--host-root", host.root(), "--aggregator", &grpc];
        Running::start(role(Some(node), &files[1]).args(args))
    });
    let status = || cluster.operate(&grpc, &["status"]);
    hosts[0].set_steal(0.4);
    wait_until("the aggregator", || aggregator.leads());
    wait_until("the breach", || status().contains("a games breached"));
    assert_eq!(cluster.node("a").taint(), "");

    let all_but_games = "mode: rebalance\npools: {'*': {mode: taint}, other: {mode: rebalance}}";
    write(&[0], all_but_games);
    wait_until("who is behind", || {
        status().contains("Not on the aggregator's config: 2 agents (a, b)")
    });
    write(&[1], all_but_games);
    let quarantined =
        cluster.node_when("a", "the hard taint", |it| it.taint() == "cpu-steal:NoSchedule");
    wait_until("all on one config", || !status().contains("Not on"));
    assert!(status().contains("pool other matches no node"));
    wait_until("advice for this pool alone", || {
        cluster.operate(&grpc, &["explain", "a"]).contains("set pools.games.mode: rebalance")
    });

    write(&[0, 1], "mode: rebalance\npools: {games: {cpu: {stealTreshold: 50%}}}");
    wait_until("the refusals", || status().matches("refused a new config").count() == 2);
    assert!(status().contains("stealTreshold") && cluster.places("web") == ["a", "a"]);
    assert_eq!(agents[0].metric("partywall_config_refused"), Some(1.0));

    // The agents now measure by another threshold, and it is still the same incident.
    write(
        &[0, 1],
        "mode: rebalance\npools: {'*': {mode: taint}, games: {mode: rebalance, cpu: {stealThreshold: 20%}}}",
    );
    wait_until("the moves", || cluster.has_left("web", 2, "a"));
    wait_until("the end of the refusals", || !status().contains("config"));
    let episode = |node: &Marked| text(&node.annotation("verdict")["episode"]["id"]);
    assert_eq!(episode(&cluster.node("a")), episode(&quarantined));
    let taints = cluster.get(&["events", "--field-selector=reason=Quarantined"]);
    assert_eq!(taints.len(), 1);

    write(&[0, 1], "clusterName: eu\npools: {games: {cpu: {stealThreshold: 90%}}}");
    cluster.node_when("a", "the release", Marked::is_ok);
    assert!(status().contains("only at its start: clusterName"));
}

#[test]
fn a_check_prints_each_pools_policy_and_fails_on_what_cannot_be_meant() {
    let check = |yaml: &str, flags: &[&str]| {
        let file = file_with(yaml);
        let mut command = partywall(&["config", "check"]);
        let output = command.arg(file.path()).args(flags).output().unwrap();
        let [out, error] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_eq!(output.status.success(), error.is_empty(), "{error}");
        (out, error)
    };
    let values =
        "config:\n  mode: rebalance\n  pools: {'*': {mode: taint}, ci: {mode: rebalance}, web: {}}";
    let pools = serde_json::from_str::<Value>(&check(values, &["--values", "-o", "json"]).0)
        .unwrap()["pools"]
        .take();
    assert_eq!(
        json!(["ci", "web", "*"].map(|it| &pools[it]["mode"])),
        json!(["rebalance", "taint", "taint"])
    );
    assert!(check("confg: {mode: observe}", &["--values"]).0.contains("nothing but the defaults"));
    assert_eq!(check(&values.replacen("rebalance", "observe", 1), &["--values"]).1, "");
    for (yaml, flags, words) in [
        ("mode: rebalance", &["--values"][..], "belongs under config"),
        ("pools: {ci: {mode: rebalance}}", &[], "pools.ci.mode has no effect"),
        ("pools: {'*': {mode: rebalance}}", &[], "pools.\"*\".mode has no effect"),
        ("pools: {ci: {verdict: {hold: 2h}}}", &[], "above verdict.maxHold (1h) in pool ci"),
        ("pools: {'ci-*': {mode: observe}}", &[], "can match no node"),
        ("verdict:\n  hodl: 1m", &[], "line 2"),
    ] {
        assert!(check(yaml, flags).1.contains(words), "{yaml}: {}", check(yaml, flags).1);
    }
}
