use serde_json::json;

use super::ask;
use crate::support::{
    cluster::{ANY_PORT, Cluster},
    kubelet::Kubelet,
    wait_until,
    workloads::{REBALANCE, budget, workload},
};

#[test]
fn a_single_replica_moves_with_one_pod_ready_throughout_and_a_surge_that_cannot_finish_is_undone() {
    let cluster = Cluster::with_nodes(&["a", "b", "c"]);
    cluster.apply("surge");
    let config = REBALANCE.replace("bindTimeout: 20s", "bindTimeout: 20s, readyTimeout: 15s");
    cluster.set_config(&format!("{config}\nremedies: {{surge: true}}"));
    let kubelet = Kubelet::start(&cluster.api);
    let [solo, stuck, mut recreated] =
        ["solo", "stuck", "recreated"].map(|app| workload("Deployment", app, 1, "100m"));
    recreated["spec"]["strategy"] = json!({ "type": "Recreate" });
    cluster.run_on("a", &[&solo, &stuck, &recreated]);
    cluster.api.create(&budget("solo", "solo", 1));
    let deployment = || cluster.api.get("/apis/apps/v1/namespaces/default/deployments/stuck");
    let (template, pod) =
        (deployment()["spec"]["template"].take(), cluster.pods_of("stuck").remove(0));
    kubelet.hold_back("stuck");
    ["solo", "stuck"].iter().for_each(|app| kubelet.begin_counting(app));
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b", "c"], &grpc);

    hosts[0].set_steal(0.5);
    wait_until("the surge", || cluster.has_left("solo", 1, "a"));
    wait_until("the second pod that does not start", || cluster.places("stuck") == ["-", "a"]);
    wait_until("the undoing", || cluster.places("stuck") == ["a"]);
    assert_eq!(deployment()["spec"]["template"], template);
    assert_eq!(cluster.pods_of("stuck")[0]["metadata"]["uid"], pod["metadata"]["uid"]);

    wait_until("an Event for each", || {
        ["Surged", "Replaced", "SurgeUndone", "MovesStopped"].map(|it| cluster.count_of_events(it))
            == [2, 2, 1, 1]
    });
    aggregator.outlast_the_wait_for_moves();
    assert_eq!(["solo", "stuck"].map(|app| kubelet.fewest_ready(app)), [1, 1]);
    assert!(cluster.has_left("recreated", 1, "a") && cluster.evictions_answered(201) == 1);
    let explained = ask(&grpc, &["explain", "a"]);
    for words in ["so the surge was undone", "partywall retry a", "has the strategy Recreate"] {
        assert!(explained.contains(words), "{explained}");
    }
    aggregator.check_metrics();
}
