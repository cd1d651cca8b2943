//! What the agent knows by UID, the aggregator tells by name. The cgroup tree is synthetic.

use serde_json::json;

use crate::support::{
    cluster::{ANY_PORT, Cluster, brief, plan},
    eventually,
    host::Host,
    marked::Marked,
    process::Finish,
    tool, wait_until,
};

#[test]
fn offender_and_victim_get_events_and_the_node_only_the_soft_taint() {
    const HASH: &str = "0123456789abcdef0123456789abcdef";
    let cluster = Cluster::with_nodes(&["a", "b"]);
    let spec = json!({ "nodeName": "a", "containers": [{ "name": "c", "image": "c" }] });
    let mirror =
        json!({ "name": "proxy-a", "annotations": { "kubernetes.io/config.mirror": HASH } });
    for metadata in [json!({ "name": "build" }), mirror] {
        cluster.create(
            &json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec }),
        );
    }
    let pods = cluster.get(&["pods"]);
    let offender = pods[0]["metadata"]["uid"].as_str().unwrap();

    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let hosts = [Host::quiet(), Host::quiet()];
    hosts[0].starve_of_memory(offender, HASH);
    let agent = cluster.agent("a", &hosts[0], &grpc);
    let _other = cluster.agent("b", &hosts[1], &grpc);

    cluster.node_when("a", "the soft taint", |node| node.taint() == "noisy-pod:PreferNoSchedule");
    let refused = ["quarantine a not-the-host", "move default/build no-controller"];
    wait_until("the refusals", || brief(&plan(&grpc))[1] == refused);
    assert_eq!(brief(&plan(&grpc))[0], ["advise default/build limit-offender"]);
    let series = format!(r#"partywall_finding{{cause="noisy-pod",subject="{offender}"}}"#);
    assert_eq!(agent.metric(&series), Some(1.0));
    agent.check_metrics();
    let listed = tool("grpcurl")
        .args(["-plaintext", &grpc, "partywall.v1.QueryService/ListNodes"])
        .succeeds();
    assert!(
        listed.contains(r#""pod": "default/build""#)
            && listed.contains(r#""pod": "default/proxy-a""#),
        "{listed}"
    );

    let told = || {
        let of_noise = "reportingComponent=partywall.io/aggregator,reason!=NodeIsolationBreached,reason!=TimeLost";
        cluster.get(&["events", "--field-selector", of_noise])
    };
    let reports = || aggregator.metric("partywall_reports_total").unwrap();
    let (events, then) =
        (eventually("two Events", || Some(told()).filter(|events| events.len() == 2)), reports());
    for ((event, pod), (reason, words)) in events.iter().zip(&pods).zip([
        ("NoisyNeighbour", "Stalled: default/proxy-a."),
        ("StalledByNeighbour", "because of pod default/build."),
    ]) {
        assert_eq!(
            [&event["reason"], &event["involvedObject"]["uid"]],
            [&json!(reason), &pod["metadata"]["uid"]]
        );
        assert!(event["message"].as_str().unwrap().ends_with(words), "{event}");
    }
    wait_until("further reports", || reports() >= then + 4.0);
    assert_eq!(told().len(), 2, "the Events were repeated");
}

#[test]
fn the_nodes_instance_type_and_a_request_to_rebaseline_reach_the_detector() {
    let cluster = Cluster::with_nodes(&["a"]);
    cluster
        .kubectl(&["label", "node", "a", "node.kubernetes.io/instance-type=t3.large"])
        .succeeds();
    let aggregator = cluster.aggregator(ANY_PORT);
    let host = Host::quiet();
    let agent = cluster.agent("a", &host, &aggregator.address("grpc_listen"));
    let baseline = || agent.metric(r#"partywall_disk_baseline_await_seconds{device="nvme0n1"}"#);
    wait_until("a baseline", || baseline().is_some());

    host.set_steal(0.5);
    wait_until("cpu-credits", || {
        agent.metric(r#"partywall_finding{cause="cpu-credits",subject="cpu"}"#).is_some()
    });
    cluster.kubectl(&["annotate", "node", "a", "partywall.io/rebaseline=monday"]).succeeds();
    cluster.node_when("a", "the receipt", |node| {
        node.annotation("verdict")["rebaselined"] == "monday"
    });
    wait_until("no baseline", || baseline().is_none());
    assert!(Marked::is_ok(&cluster.node("a")));
}
