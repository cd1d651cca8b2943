//! What someone on call does with only the shipped roles, and what `doctor` tells them.

use std::{
    process::Output,
    sync::{Arc, Mutex},
};

use super::expect;
use crate::support::{
    cluster::{ANY_PORT, Cluster},
    in_repository,
    kubelet::Kubelet,
    process::{Finish, partywall},
    wait_until, web_server,
    workloads::{REBALANCE, budget, workload},
};

fn said(output: &Output) -> String {
    String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap()
}

#[test]
fn the_shipped_roles_can_try_a_drain_wait_for_it_and_freeze_and_do_nothing_else_to_a_node() {
    let cluster = Cluster::with_nodes(&["a", "b", "c"]);
    cluster.set_config(REBALANCE);
    let bind = |args: &[&str]| {
        cluster.kubectl(args).args(["-n", "partywall", "--serviceaccount=partywall:ada"]).succeeds()
    };
    cluster.kubectl(&["create", "serviceaccount", "-n", "partywall", "ada"]).succeeds();
    bind(&["create", "clusterrolebinding", "ada", "--clusterrole=partywall-orders"]);
    bind(&["create", "rolebinding", "ada", "--role=partywall-freezes"]);
    bind(&["create", "rolebinding", "ada-looks", "--role=partywall-operator"]);
    bind(&["create", "rolebinding", "ada-reads", "--clusterrole=view"]);
    let kubelet = Kubelet::start(&cluster.api);
    cluster.run_on("a", &[&workload("Deployment", "web", 2, "100m")]);
    cluster.run_on("b", &[&workload("Deployment", "db", 1, "100m")]);
    cluster.api.create(&budget("db", "db", 1));
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b", "c"], &grpc);
    wait_until("the reports", || {
        aggregator.metric(r#"partywall_silent_nodes{pool="games"}"#) == Some(0.0)
    });
    let token = cluster.token("ada", None, &[]);
    let kubeconfig = cluster.kubeconfig("ada", &token, &cluster.api_server);
    let run = |line: &str| {
        let mut command = partywall(&["-n", "partywall"]);
        command
            .args(line.split(' '))
            .args(["--aggregator", &grpc])
            .env("KUBECONFIG", &kubeconfig)
            .output()
            .unwrap()
    };

    let checked = said(&run("doctor"));
    expect(&checked, &["Not checked, since it takes an admin's rights", "certificate"]);
    for false_alarm in ["Admission refuses", "does not exist", "config and rights"] {
        assert!(!checked.contains(false_alarm), "{checked}");
    }

    let tried = said(&run("drain --dry-run -l kubernetes.io/hostname!=c"));
    expect(
        &tried,
        &[
            "node/a draining (dry run)",
            "moves 2 pods",
            "can go to c.",
            "stays (blocking-budget)",
            "beyond its budget",
        ],
    );
    assert!(cluster.node("a").annotation("quarantine-order").is_null());
    expect(&said(&run("drain -l rack=9")), &["no Node has the labels rack=9"]);
    let drained = run("drain --wait -l kubernetes.io/hostname=a");
    assert!(drained.status.success() && cluster.has_left("web", 2, "a"), "{}", said(&drained));
    let stuck = run("drain --wait b");
    assert!(
        !stuck.status.success() && said(&stuck).contains("(blocking-budget) has to stay"),
        "{}",
        said(&stuck)
    );
    assert!(run("release a b").status.success());
    for args in [
        &["patch", "node", "a", "-p", r#"{"spec":{"unschedulable":true}}"#][..],
        &["label", "node", "a", "a=b"],
        &["annotate", "node", "a", "partywall.io/directive=x"],
    ] {
        expect(&cluster.refusal(&token, args), &["only the annotations of partywall's orders"]);
    }

    expect(
        &said(&run("freeze --from 6s --only-moves")),
        &["It begins in", "From then on nothing is moved"],
    );
    expect(&said(&run("status")), &["It begins in"]);
    wait_until("the freeze", || {
        said(&run("status")).contains("Bad hosts are quarantined, but nothing is moved")
    });
    expect(&said(&run("freeze --from 1h")), &["would end the freeze that holds now"]);
    assert!(run("freeze --from 1h --pool games --reason launch").status.success());
    let evictions = cluster.evictions_answered(201);
    cluster.node_when("c", "no taint", |node| node.taint().is_empty());
    hosts[2].set_steal(0.5);
    cluster.node_when("c", "the hard taint", |node| node.taint() == "cpu-steal:NoSchedule");
    let doctor =
        || said(&cluster.as_operator(&["doctor", "--aggregator", &grpc]).output().unwrap());
    wait_until("the doctor's word", || {
        doctor().contains("A freeze with no end holds up the relief of pool games")
    });
    assert_eq!(cluster.evictions_answered(201), evictions);
    assert!(run("freeze --pool games").status.success());
    expect(&said(&run("thaw")), &["launch. It begins in", "Thawed."]);
    assert!(!said(&run("thaw --later")).contains("launch"));
    wait_until("the moves", || cluster.has_left("web", 2, "c"));

    cluster.run_on("a", &[&workload("Deployment", "slow", 1, "100m")]);
    kubelet.hold_back("slow");
    wait_until("a wait for a pod that has gone", || {
        let unready = run("drain --wait --timeout 1s a");
        assert!(!unready.status.success(), "{}", said(&unready));
        said(&unready).contains("waiting for the replacement of default/slow")
    });
}

#[test]
fn doctor_sees_a_misspelt_pool_and_a_missing_leader_and_sends_a_test_notice() {
    let cluster = Cluster::with_nodes(&["a"]);
    let heard = Arc::new(Mutex::new(String::new()));
    let all = Arc::clone(&heard);
    let good = web_server::serve(move |_, body| {
        all.lock().unwrap().push_str(&body);
        (200, String::new())
    });
    let bad = web_server::serve(|_, _| (401, String::new()));
    let pools = "pools: {gmaes: {mode: observe}, spare: {shape: {cpu: 4, memory: 8Gi}}}";
    cluster.set_config(&format!("{pools}\nnotify: [{{url: '{good}', types: [pod.moved]}}, {{url: '{bad}', types: [pod.moved]}}]"));
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let doctor = |flags: &[&str]| {
        said(&cluster.as_operator(&["doctor", "--aggregator", &grpc]).args(flags).output().unwrap())
    };
    wait_until("a leader", || aggregator.leads());

    let checked = doctor(&["--test-notice"]);
    expect(
        &checked,
        &["pool gmaes matches no node", "The nodes are in: games.", "took it.", "answers 401"],
    );
    assert!(
        !checked.contains("pool spare") && !checked.contains("No aggregator has led"),
        "{checked}"
    );
    // It was started with a file of its own.
    expect(&checked, &["does not run by the ConfigMap yet"]);
    assert!(heard.lock().unwrap().contains(r#""type":"io.partywall.test""#));
    expect(&doctor(&["--test-notice"]), &["wait ten seconds"]);

    cluster
        .kubectl(&["delete", "rolebinding", "partywall-aggregator", "-n", "partywall"])
        .succeeds();
    wait_until("the vacancy", || doctor(&[]).contains("No aggregator has led for"));
    expect(&cluster.operate(&grpc, &["status"]), &["No aggregator has led for"]);
}

#[test]
fn doctor_sees_the_rights_that_a_higher_mode_has_left_behind() {
    let cluster = Cluster::with_nodes(&["a"]);
    cluster.set_config("mode: observe");
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let doctor =
        || said(&cluster.as_operator(&["doctor", "--aggregator", &grpc]).output().unwrap());
    wait_until("a leader", || aggregator.leads());
    expect(&doctor(), &["partywall-agent may still patch nodes"]);

    let delete = |file| cluster.kubectl(&["delete", "-f"]).arg(in_repository(file)).succeeds();
    delete("deploy/taint.yaml");
    wait_until("the next right", || doctor().contains("may still create pods/eviction"));
    delete("deploy/rebalance.yaml");
    wait_until("no spare right", || !doctor().contains("may still"));
}
