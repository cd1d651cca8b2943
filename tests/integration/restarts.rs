//! What one agent leaves on its Node for the next. The hosts are synthetic.

use serde_json::{Value, json};

use crate::support::{
    cluster::{ANY_PORT, Cluster},
    host::Host,
    marked::Marked,
    wait_until,
};

const SOFT: &str = "slow-disk:PreferNoSchedule";

#[test]
fn a_node_that_version_1_marked_keeps_its_state_and_what_its_disk_had_learned() {
    let cluster = Cluster::with_nodes(&["a"]);
    let stored = cluster.mark_as_slow_disk("a");
    let episode = serde_json::from_str::<Value>(&stored).unwrap()["episode"].take();

    let host = Host::quiet();
    host.set_read_ms(4.0);
    // The second agent has only what the first one wrote.
    for _ in 0..2 {
        let agent = cluster.agent("a", &host, "127.0.0.2:1");
        wait_until("the finding, and time enough for probation", || {
            agent.metric(r#"partywall_finding{cause="slow-disk",subject="nvme0n1"}"#).is_some()
                && agent.metric("partywall_samples_total") >= Some(20.0)
        });
        let node = cluster.node("a");
        let verdict = node.annotation("verdict");
        assert_eq!((&verdict["state"], &verdict["episode"]), (&json!("breached"), &episode));
        assert_eq!(
            (node.taint().as_str(), &node.annotation("baselines")["version"]),
            (SOFT, &json!(1))
        );
    }
}

#[test]
fn a_bad_node_is_marked_though_no_agent_lives_as_long_as_a_breach_takes() {
    let cluster = Cluster::with_nodes(&["a"]);
    std::fs::write(cluster.path("config.yaml"), "verdict: {breachAfter: 15s}").unwrap();
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let ([host], agents) = cluster.agents(["a"], &grpc);
    drop(agents);

    host.set_steal(0.5);
    wait_until("the breach", || {
        let before = cluster.node("a").annotation("verdict");
        let _agent = cluster.agent("a", &host, &grpc);
        let has_saved = |node: &Marked| node.annotation("verdict") != before;
        let node = cluster.node_when("a", "word of the fault", has_saved);
        assert_ne!(node.label("isolation"), "ok");
        node.label("isolation") == "breached"
    });
}
