//! The agent goes on while the API server or the aggregator is away.

use std::time::Duration;

use crate::support::{
    cluster::{ANY_PORT, Cluster},
    host::Host,
    link::Link,
    marked::Marked,
    wait_until,
};

#[test]
fn the_marks_catch_up_when_the_api_server_and_the_aggregator_return() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let hosts = [Host::quiet(), Host::quiet()];
    let link = Link::to(&cluster.api_server, Duration::ZERO);
    link.set_cut(true);
    let mut agent = cluster.agent_through(&link.address, "a", &hosts[0], &grpc);
    let _other = cluster.agent("b", &hosts[1], &grpc);
    let streams = || agent.metric("partywall_aggregator_streams");
    let is = |state: &str| {
        agent.metric(&format!(r#"partywall_isolation_state{{state="{state}"}}"#)) == Some(1.0)
    };

    wait_until("a stream with no API server", || streams() == Some(1.0));
    assert_eq!([agent.get("/healthz").0, agent.get("/readyz").0], [200, 200]);
    link.set_cut(false);
    cluster.node_when("a", "ok", Marked::is_ok);

    drop(aggregator);
    link.set_cut(true);
    hosts[0].set_steal(0.5);
    wait_until("a breach with both away", || is("breached") && streams() == Some(0.0));
    wait_until("a failed write", || {
        agent.metric(r#"partywall_node_writes_total{result="error"}"#) > Some(0.0)
    });
    assert!(cluster.node("a").is_ok());

    link.set_cut(false);
    let soft = cluster
        .node_when("a", "the soft taint", |node| node.taint() == "cpu-steal:PreferNoSchedule");
    assert!(soft.annotation("directive").is_null());

    let mut aggregator = cluster.aggregator(&grpc);
    cluster.node_when("a", "the hard taint", |node| node.taint() == "cpu-steal:NoSchedule");

    // Release needs nobody's leave.
    assert!(aggregator.terminate().success());
    hosts[0].set_steal(0.0);
    assert_eq!(cluster.node_when("a", "release", Marked::is_ok).taint(), "");
    assert!(agent.terminate().success());
    assert!(cluster.node("a").is_ok(), "stopping the agent removes nothing");

    let aggregator = cluster.aggregator(&grpc);
    cluster.node_when("a", "no directive", |node| node.annotation("directive").is_null());
    assert_eq!(
        aggregator.metric(r#"partywall_nodes{pool="games",state="unknown"}"#).map(|n| n >= 1.0),
        Some(true)
    );
}
