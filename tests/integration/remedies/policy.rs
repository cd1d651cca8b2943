use serde_json::{Value, json};

use super::ask;
use crate::support::{
    cluster::{ANY_PORT, Cluster, node},
    host::Host,
    kubelet::Kubelet,
    process::Finish,
    wait_until,
    workloads::{REBALANCE, workload},
};

fn node_in(pool: &str, name: &str) -> Value {
    let mut node = node(name);
    node["metadata"]["labels"]["cloud.google.com/gke-nodepool"] = pool.into();
    node
}

#[test]
fn each_pool_keeps_to_its_own_mode_thresholds_and_fence() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    let others = [("careful", "c"), ("careful", "d"), ("batch", "e"), ("watched", "f")];
    cluster.api.create_all(&others.map(|(pool, name)| node_in(pool, name)));
    cluster.set_config(&format!(
        "{REBALANCE}
pools:
  games: {{moves: {{acrossPools: false}}}}
  careful: {{mode: taint}}
  batch: {{cpu: {{stealThreshold: 100%}}}}
  watched: {{mode: observe}}"
    ));
    let _kubelet = Kubelet::start(&cluster.api);
    let [mut web, mut kept, steady] =
        ["web", "kept", "steady"].map(|app| workload("Deployment", app, 2, "100m"));
    kept["metadata"]["annotations"] = json!({ "partywall.io/move": "nevr" });
    // The nodes that cannot repel it are closed to it, so that only `d` has to.
    let not_those =
        json!({ "key": "kubernetes.io/hostname", "operator": "NotIn", "values": ["e", "f"] });
    web["spec"]["template"]["spec"]["affinity"]["nodeAffinity"] = json!({
        "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": [{ "matchExpressions": [not_those] }] },
    });
    cluster.run_on("a", &[&web, &kept]);
    // Without the fence the scheduler would choose the emptier `d`.
    cluster.run_on("b", &[&workload("Deployment", "busy", 1, "3")]);
    cluster.run_on("c", &[&steady]);
    let pods = |app| {
        cluster.pods_of(app).iter().map(|it| it["metadata"]["uid"].clone()).collect::<Vec<_>>()
    };
    let before = ["steady", "kept"].map(pods);
    cluster.kubectl(&["label", "node", "f", "partywall.io/isolation=ok"]).succeeds();
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["c", "a", "b", "d", "e"], &grpc);
    let watched = Host::quiet();
    let _agent = cluster.agent("f", &watched, &grpc);

    [&hosts[0], &hosts[4]].iter().for_each(|host| host.set_steal(0.5));
    cluster.node_when("c", "the hard taint", |node| node.taint() == "cpu-steal:NoSchedule");
    hosts[1].set_steal(0.5);
    wait_until("the moves", || cluster.places("web") == ["b", "b"]);
    aggregator.outlast_the_wait_for_moves();
    assert_eq!((["steady", "kept"].map(pods), cluster.evictions_answered(201)), (before, 2));
    assert!(cluster.node("e").is_ok());
    for (command, words) in [
        (&["explain", "c"][..], "or set pools.careful.mode: rebalance"),
        (&["explain", "a"], "Its workload's annotation partywall.io/move is none of"),
        (&["explain", "e"], "Policy pools.batch.cpu.stealThreshold: 100%"),
        (&["status"], "taint in pool careful"),
    ] {
        let said = ask(&grpc, command);
        assert!(said.contains(words), "{said}");
    }

    hosts[0].set_steal(0.0);
    watched.set_steal(0.5);
    wait_until("the breach", || ask(&grpc, &["explain", "f"]).contains("f is breached"));
    aggregator.outlast_the_wait_for_moves();
    let node = cluster.node("f");
    assert_eq!(
        (node.label("isolation"), node.taint(), node.annotation("directive")),
        ("", String::new(), json!(null))
    );
}

#[test]
fn an_operators_pod_moves_once_its_kind_is_listed_unless_its_namespace_says_never() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    let config = REBALANCE.replace("{after:", "{controllers: [Cluster.postgresql.cnpg.io], after:");
    cluster.set_config(&config);
    cluster.define("Cluster", "postgresql.cnpg.io/v1", "Namespaced");
    let _kubelet = Kubelet::start(&cluster.api);
    let metadata = json!({ "name": "db", "namespace": "default" });
    let owner = cluster.api.create(
        &json!({ "apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "metadata": metadata }),
    );
    let instance = move |name: &str, node: Option<&str>| {
        let owner = json!({ "apiVersion": owner["apiVersion"], "kind": "Cluster", "name": "db", "uid": owner["metadata"]["uid"], "controller": true });
        let metadata = json!({ "name": name, "namespace": "default", "labels": { "app": "db" }, "ownerReferences": [owner] });
        let spec = json!({ "nodeName": node, "containers": [{ "name": "c", "image": "c" }] });
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec })
    };
    cluster.api.create_all(&["db-1", "db-2"].map(|name| instance(name, Some("a"))));
    // Stands in for the operator, which makes an instance again under its name.
    let _operator = cluster.api.play_a_controller(move |api| {
        let pods = api.list("/api/v1/namespaces/default/pods");
        for name in ["db-1", "db-2"] {
            if pods.iter().all(|pod| pod["metadata"]["name"] != name) {
                api.create(&instance(name, None));
            }
        }
    });
    cluster.kubectl(&["annotate", "namespace", "default", "partywall.io/move=never"]).succeeds();
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b"], &grpc);

    hosts[0].set_steal(0.5);
    wait_until("the refusal", || ask(&grpc, &["plan"]).contains("Its Namespace's annotation"));
    aggregator.outlast_the_wait_for_moves();
    assert_eq!(cluster.places("db"), ["a", "a"]);
    cluster.kubectl(&["annotate", "namespace", "default", "partywall.io/move-"]).succeeds();
    wait_until("both moves", || cluster.count_of_events("Replaced") == 2);
    assert_eq!(cluster.places("db"), ["b", "b"]);
}
