//! Game servers, on the real API server and scheduler. Agones itself is a stand-in.

mod fleet;

use std::time::Duration;

use fleet::{Fleet, SERVERS};
use serde_json::json;

use crate::support::{
    cluster::{ANY_PORT, Cluster, brief, node, plan},
    kubelet::Kubelet,
    link::Link,
    process::Running,
    text, wait_until,
    workloads::{REBALANCE, workload},
};

fn on(cluster: &Cluster, app: &str, node: &str) -> usize {
    cluster.places(app).iter().filter(|place| *place == node).count()
}

#[test]
fn a_distributed_fleet_that_has_piled_up_is_evened_out_and_a_packed_one_is_not() {
    let cluster = Cluster::with_nodes(&["b"]);
    cluster.set_config(REBALANCE);
    let _kubelet = Kubelet::start(&cluster.api);
    let mut large = node("a");
    large["status"]["allocatable"] = json!({ "cpu": "64", "memory": "256Gi", "pods": "110" });
    cluster.api.create(&large);
    cluster.run_on("b", &[&workload("Deployment", "other", 1, "2")]);
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    wait_until("a leader", || aggregator.metric("partywall_leader") == Some(1.0));

    fleet::install(&cluster);
    let spread = Fleet::start(&cluster.api, "spread", "Distributed", 20);
    let packed = Fleet::start(&cluster.api, "packed", "Packed", 6);
    wait_until("the scheduler's own 20/0", || {
        on(&cluster, "spread", "a") == 20 && on(&cluster, "packed", "a") == 6
    });
    let _agents = cluster.agents(["a", "b"], &grpc);
    wait_until("the advice", || {
        brief(&plan(&grpc))[0].contains(&"advise games add-topology-spread".into())
    });
    wait_until("11/9", || on(&cluster, "spread", "b") == 9 && brief(&plan(&grpc))[0].is_empty());

    cluster.node_when("a", "no taint", |node| node.taint().is_empty());
    aggregator.outlast_the_wait_for_moves();
    assert_eq!([on(&cluster, "spread", "a"), on(&cluster, "spread", "b")], [11, 9]);
    assert_eq!(*spread.deleted.lock().unwrap(), ["Ready"; 9]);
    assert!(packed.deleted.lock().unwrap().is_empty());
    assert_eq!(cluster.evictions_answered(201), 0);
    assert!(!aggregator.output().contains("WARN"), "the time without Agones gave warnings");
}

#[test]
fn in_a_race_with_allocation_no_allocated_server_is_deleted() {
    let cluster = Cluster::with_nodes(&["a"]);
    cluster.set_config(REBALANCE);
    let _kubelet = Kubelet::start(&cluster.api);
    fleet::install(&cluster);
    let fleet = Fleet::start(&cluster.api, "game", "Packed", 10);
    wait_until("ten servers", || on(&cluster, "game", "a") == 10);
    cluster.api.create(&node("b"));
    // Each request is held up, so that an allocation can come between the decision and the call.
    let link = Link::to(&cluster.api_server, Duration::from_millis(150));
    let aggregator = Running::start(cluster.role(&link.address).args(["--grpc-listen", ANY_PORT]));
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b"], &grpc);

    hosts[0].set_steal(0.5);
    let (mut tried, mut allocated) = (Vec::new(), Vec::new());
    wait_until("every server to be allocated or retired", || {
        let ledger = cluster.ledger();
        let mut operations = ledger["operations"].as_array().into_iter().flatten();
        let name = (operations.find(|it| it["remedy"]["phase"] == "evicting"))
            .map(|it| text(&it["step"]["pod"]).replace("default/", ""))
            .filter(|it| !tried.contains(it));
        tried.extend(name.clone());
        // As Agones allocates: by a versioned write to a Ready server that is not being deleted.
        let servers = cluster.api.list(SERVERS);
        let server = servers.iter().find(|it| {
            Some(text(&it["metadata"]["name"])) == name
                && it["metadata"]["deletionTimestamp"].is_null()
        });
        if let Some(server) = server.filter(|_| allocated.len() < 4) {
            let state = if allocated.len() % 2 == 0 { "Allocated" } else { "Reserved" };
            let patch = json!({ "metadata": { "resourceVersion": server["metadata"]["resourceVersion"] }, "status": { "state": state } });
            allocated.extend(name.filter(|_| cluster.api.patch(server, "", &patch)));
        }
        on(&cluster, "game", "a") == allocated.len()
            && on(&cluster, "game", "b") == 10 - allocated.len()
    });

    let lost = aggregator.metric(
        r#"partywall_actions_total{pool="games",action="move",outcome="deferred",code="outdated"}"#,
    );
    assert!(
        !allocated.is_empty() && lost >= Some(allocated.len() as f64),
        "{allocated:?} {lost:?}"
    );
    assert_eq!(*fleet.deleted.lock().unwrap(), vec!["Ready"; 10 - allocated.len()]);
    let in_use: Vec<_> =
        allocated.iter().map(|name| format!("move default/{name} game-server-in-use")).collect();
    wait_until("the refusals", || brief(&plan(&grpc))[1] == in_use);
}

#[test]
fn the_documented_allocation_selector_leaves_out_the_servers_of_a_breached_node() {
    let cluster = Cluster::with_nodes(&["a"]);
    let _kubelet = Kubelet::start(&cluster.api);
    fleet::install(&cluster);
    let _first = Fleet::start(&cluster.api, "first", "Packed", 3);
    wait_until("servers on a", || on(&cluster, "first", "a") == 3);
    cluster.api.create(&node("b"));
    let aggregator = cluster.aggregator(ANY_PORT);
    let (hosts, _agents) = cluster.agents(["a", "b"], &aggregator.address("grpc_listen"));
    let preferred = || cluster.api.list(&format!("{SERVERS}?labelSelector=!partywall.io/cause"));

    hosts[0].set_steal(0.5);
    cluster.node_when("a", "the hard taint", |node| node.taint() == "cpu-steal:NoSchedule");
    let _second = Fleet::start(&cluster.api, "second", "Packed", 2);
    wait_until("only the servers on b", || {
        preferred().iter().map(|it| text(&it["metadata"]["name"])).eq(["second-01", "second-02"])
    });

    let token = cluster.token("partywall-aggregator", None, &[]);
    cluster.let_service_accounts_read("gameservers.agones.dev");
    for (patch, is_allowed) in [
        (json!({ "metadata": { "labels": { "partywall.io/cause": "x" } } }), true),
        (json!({ "metadata": { "labels": { "agones.dev/fleet": "x" } } }), false),
        (json!({ "metadata": { "annotations": { "k": "x" } } }), false),
        (json!({ "metadata": { "finalizers": null } }), false),
        (json!({ "spec": { "container": "x" } }), false),
        (json!({ "status": { "state": "Shutdown" } }), false),
    ] {
        let args = [
            "patch",
            "gameserver",
            "first-01",
            "-n",
            "default",
            "--type=merge",
            "-p",
            &patch.to_string(),
        ];
        wait_until("the policy's answer", || {
            let said = cluster.refusal(&token, &args);
            if is_allowed { said.is_empty() } else { said.contains("only the label") }
        });
    }

    hosts[0].set_steal(0.0);
    wait_until("every server again", || preferred().len() == 5);
}
