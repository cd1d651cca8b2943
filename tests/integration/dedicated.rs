//! A pool that a label and a taint reserve, on a real control plane.

use serde_json::json;

use crate::support::{
    cluster::{ANY_PORT, Cluster, brief, node, plan},
    kubelet::Kubelet,
    wait_until,
    workloads::{REBALANCE, workload},
};

const KEY: &str = "agones.dev/agones-system";

#[test]
fn a_controller_on_a_shared_node_goes_home_once_its_pool_appears() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.set_config(REBALANCE);
    let _kubelet = Kubelet::start(&cluster.api);
    let mut controller = workload("Deployment", "controller", 2, "100m");
    let spec = &mut controller["spec"]["template"]["spec"];
    spec["tolerations"] = json!([{ "key": KEY, "value": "true", "effect": "NoExecute" }]);
    let preference = json!({ "matchExpressions": [{ "key": KEY, "operator": "Exists" }] });
    spec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
        json!([{ "weight": 1, "preference": preference }]);
    cluster.run_on("a", &[&controller, &workload("Deployment", "web", 1, "100m")]);
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let _agents = cluster.agents(["a", "b"], &grpc);
    assert_eq!(brief(&plan(&grpc)), [[""; 0]; 2], "with no such pool there is nothing to do");

    let mut home = node("system");
    home["metadata"]["labels"][KEY] = "true".into();
    home["metadata"]["labels"]["cloud.google.com/gke-nodepool"] = "system".into();
    home["spec"]["taints"] = json!([{ "key": KEY, "value": "true", "effect": "NoExecute" }]);
    cluster.api.create(&home);
    wait_until("a refusal while the node is unknown", || {
        brief(&plan(&grpc))[1].iter().any(|it| it.ends_with("no-room"))
    });
    let _agent = cluster.agents(["system"], &grpc);
    wait_until("the move", || cluster.places("controller") == ["system"; 2]);
    cluster.node_when("a", "no taint", |node| node.taint().is_empty());
    assert_eq!((cluster.places("web"), cluster.evictions_answered(201)), (vec!["a".into()], 2));
    let [steps, _] = brief(&plan(&grpc));
    let is_advice =
        |it: &String| it.starts_with("advise default/controller-") && it.ends_with(" low-priority");
    assert!(!steps.is_empty() && steps.iter().all(is_advice), "{steps:?}");
    assert_eq!(
        aggregator.metric(r#"partywall_pool_info{pool="system",kind="dedicated"}"#),
        Some(1.0)
    );
}
