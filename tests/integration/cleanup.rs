//! `partywall cleanup`.

use serde_json::{Value, json};

use crate::support::{
    cluster::{ANY_PORT, Cluster},
    process::Finish,
    wait_until,
};

#[test]
fn it_removes_all_that_the_roles_wrote_and_nothing_else() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.edit_taints("a", |taints| {
        taints.push(json!({ "key": "theirs", "effect": "PreferNoSchedule" }));
    });
    cluster.kubectl(&["annotate", "node", "b", "partywall.io/pause=false"]).succeeds();
    let nodes = || {
        let parts = |node: &Value| {
            ["/metadata/labels", "/metadata/annotations", "/spec", "/status"]
                .map(|at| node.pointer(at).cloned())
        };
        cluster.api.list("/api/v1/nodes").iter().map(parts).collect::<Vec<_>>()
    };
    let aggregator = cluster.aggregator(ANY_PORT);
    let before = nodes();
    let (hosts, agents) = cluster.agents(["a", "b"], &aggregator.address("grpc_listen"));
    hosts[0].set_steal(0.5);
    cluster.node_when("a", "the hard taint", |node| node.taint() == "cpu-steal:NoSchedule");
    let has_a_history = || {
        let stored = cluster.api.list("/api/v1/namespaces/partywall/configmaps");
        stored.iter().any(|it| it["metadata"]["name"] == "partywall-history")
    };
    wait_until("the stored history", has_a_history);
    drop((aggregator, agents));
    let pod = |name: &str, labels: Value| {
        let spec = json!({ "nodeName": "b", "containers": [{ "name": "c", "image": "c" }] });
        let metadata = json!({ "name": name, "namespace": "partywall", "labels": labels });
        cluster.api.create(
            &json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec }),
        )
    };
    pod("room", json!({ "partywall.io/placeholder": "u" }));
    pod("theirs", json!({}));
    let writer = pod(
        "agent",
        json!({ "app.kubernetes.io/name": "partywall", "app.kubernetes.io/component": "agent" }),
    );

    let cleanup = || cluster.as_operator(&["cleanup", "-n", "partywall"]);
    assert!(cleanup().fails().contains("such as partywall/agent"));
    assert!(cluster.as_operator(&["cleanup", "-n", "typo"]).fails().contains("partywall/agent"));
    let listed = cleanup().arg("--dry-run").succeeds();
    assert_ne!(nodes(), before);
    cluster.api.delete_all([&writer], 0);
    let done = cleanup().succeeds();
    assert_eq!(
        done,
        "node/a unmarked\nnode/b unmarked\npod/room deleted\nconfigmap/partywall-ledger deleted\nconfigmap/partywall-history deleted\nlease/partywall-aggregator deleted\n"
    );
    assert_eq!((listed.replace(" (dry run)", ""), nodes()), (done, before));
    assert!(cleanup().succeeds().starts_with("Nothing to remove"));
    cluster
        .kubectl(&["get", "pod/theirs", "configmap/partywall-self-signed", "-n", "partywall"])
        .succeeds();
}
