//! Two aggregators, one Lease and one ledger.

use std::time::Instant;

use serde_json::{Value, json};

use crate::support::{
    cluster::{ANY_PORT, Cluster, brief, node, plan},
    kubelet::Kubelet,
    process::{Finish, Running},
    tool, wait_until,
    workloads::{REBALANCE, workload},
};

/// Keeps the leader from recording the answer to an eviction.
fn hold_the_ledger(cluster: &Cluster) {
    let object = |kind, spec| json!({ "apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": { "name": "hold" }, "spec": spec });
    let rule = json!({ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["configmaps"] });
    let check = json!({ "expression": "!has(object.data) || !object.data.exists(key, object.data[key].contains('evicted'))" });
    let policy = json!({ "matchConstraints": { "resourceRules": [rule] }, "validations": [check] });
    cluster.create(&object("ValidatingAdmissionPolicy", policy));
    cluster.create(&object(
        "ValidatingAdmissionPolicyBinding",
        json!({ "policyName": "hold", "validationActions": ["Deny"] }),
    ));
    let trial = ["create", "configmap", "trial", "--from-literal=k=evicted", "--dry-run=server"];
    wait_until("the policy", || !cluster.kubectl(&trial).output().unwrap().status.success());
}

#[test]
fn killing_the_leader_in_the_middle_of_a_move_repeats_no_eviction() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.set_config(REBALANCE);
    let kubelet = Kubelet::start(&cluster.api);
    cluster.run_on("a", &[&workload("Deployment", "web", 3, "100m")]);
    kubelet.begin_counting("web");
    hold_the_ledger(&cluster);
    let leader = cluster.aggregator(ANY_PORT);
    wait_until("a leader", || leader.leads());
    let mut follower = cluster.aggregator(ANY_PORT);
    let [first, second] = [&leader, &follower].map(|replica| replica.address("grpc_listen"));
    let (hosts, _agents) = cluster.agents(["a", "b"], &format!("{first},{second}"));
    let watch = Running::start(tool("grpcurl").args([
        "-plaintext",
        &second,
        "partywall.v1.QueryService/Watch",
    ]));
    wait_until("the watch", || watch.output().contains("synced"));

    hosts[0].set_steal(0.5);
    wait_until("the first eviction", || cluster.evictions_answered(201) == 1);
    wait_until("the follower's plan", || brief(&plan(&second))[0].len() == 3);
    wait_until("the leader's deed from the follower", || watch.output().contains("OUTCOME_DONE"));
    assert!(leader.leads() && !follower.leads());
    drop(leader);
    let killed = Instant::now();
    assert_eq!(cluster.ledger()["operations"][0]["remedy"]["phase"], "evicting");
    cluster.kubectl(&["delete", "validatingadmissionpolicybinding", "hold"]).succeeds();

    wait_until("the takeover", || follower.leads());
    println!("the follower took over after {:.1?}", killed.elapsed());
    wait_until("three replacements", || watch.output().matches("OUTCOME_REPLACED").count() == 3);
    assert!(cluster.has_left("web", 3, "a"));
    assert_eq!([201, 404, 409].map(|code| cluster.evictions_answered(code)), [3, 0, 0]);
    assert_eq!(watch.output().matches("OUTCOME_EVICTED").count(), 3);
    assert_eq!(kubelet.fewest_ready("web"), 2);

    assert!(follower.terminate().success());
    let lease = cluster
        .api
        .get("/apis/coordination.k8s.io/v1/namespaces/partywall/leases/partywall-aggregator");
    assert_eq!(
        (&lease["spec"]["holderIdentity"], &lease["spec"]["leaseTransitions"]),
        (&Value::Null, &json!(1))
    );
}

#[test]
fn with_40_percent_breached_nothing_is_evicted_and_a_restart_keeps_the_event() {
    let nodes = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
    let cluster = Cluster::with_nodes(&nodes);
    // The four must be able to breach one after another without the first being drained.
    cluster.set_config(&REBALANCE.replace("after: 2s", "after: 8s"));
    let _kubelet = Kubelet::start(&cluster.api);
    cluster.run_on("a", &[&workload("Deployment", "web", 2, "100m")]);
    let mut aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(nodes, &grpc);

    hosts[..4].iter().for_each(|host| host.set_steal(0.5));
    let is_wide = |breached: usize| {
        let [steps, refused] = brief(&plan(&grpc));
        let nodes = steps.iter().chain(&refused).filter(|step| step.starts_with("quarantine"));
        steps.first().is_some_and(|it| it == "advise games wide-event") && nodes.count() == breached
    };
    wait_until("the event", || is_wide(4));
    assert_eq!(aggregator.metric(r#"partywall_wide_event{scope="pool",name="games"}"#), Some(1.0));

    hosts[3].set_steal(0.0);
    cluster.api.create_all(&["k", "l"].map(node));
    let _more = cluster.agents(["k", "l"], &grpc);
    wait_until("three of twelve, which would begin none", || is_wide(3));
    assert!(aggregator.terminate().success());
    let aggregator = cluster.aggregator(&grpc);
    wait_until("reports", || {
        aggregator.leads()
            && aggregator.metric(r#"partywall_silent_nodes{pool="games"}"#) == Some(0.0)
    });
    aggregator.outlast_the_wait_for_moves();
    assert!(is_wide(3));
    assert!(cluster.node("a").taint().starts_with("cpu-steal:"));
    assert_eq!(cluster.evictions_answered(201), 0);
}
