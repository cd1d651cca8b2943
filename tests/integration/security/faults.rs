//! With TLS and tokens on, each fault ends in the right marks, and no agent is restarted.

use std::time::Duration;

use crate::support::{
    cluster::{Cluster, Marked},
    host::Host,
    link::Link,
    process::Running,
    wait_until,
};

fn is_hard(node: &Marked) -> bool {
    node.taint() == "cpu-steal:NoSchedule"
}

fn start() -> (Cluster, Running, Link, [Host; 2], [Running; 2]) {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.issue_certificate();
    let aggregator = cluster.secure_aggregator(None);
    let link = Link::to(&aggregator.address("grpc_listen"), Duration::ZERO);
    let hosts = [Host::quiet(), Host::quiet()];
    let agents = [("a", 0), ("b", 1)]
        .map(|(node, at)| cluster.secure_agent(node, &hosts[at], &link.address));
    wait_until("both reports", || {
        aggregator.metric(r#"partywall_nodes{pool="games",state="ok"}"#) == Some(2.0)
    });
    (cluster, aggregator, link, hosts, agents)
}

#[test]
fn the_api_server_is_stopped_and_started_and_then_the_aggregator_is_killed() {
    let (cluster, aggregator, _link, hosts, agents) = start();
    cluster.set_api_server_running(false);
    hosts[0].set_steal(0.5);
    wait_until("a breach", || {
        agents[0].metric(r#"partywall_isolation_state{state="breached"}"#) == Some(1.0)
    });
    cluster.set_api_server_running(true);
    cluster.node_when("a", "the hard taint", is_hard);

    let grpc = aggregator.address("grpc_listen");
    drop(aggregator);
    hosts[0].set_steal(0.0);
    hosts[1].set_steal(0.5);
    cluster.node_when("a", "release", Marked::is_ok);
    let _next = cluster.secure_aggregator(Some(&grpc));
    cluster.node_when("b", "the hard taint", is_hard);
}

#[test]
fn a_connection_falls_silent_while_the_certificate_and_a_token_are_rotated() {
    let (cluster, aggregator, link, hosts, agents) = start();
    let reader = cluster.consumer_token();
    let mut consumer = cluster.grpcurl(&link.address, &reader, "QueryService/Watch", "{}");
    let _never_reads_again = Running::start(&mut consumer);
    wait_until("the watch", || aggregator.metric("partywall_watchers") == Some(1.0));

    std::fs::write(cluster.path("a.token"), "void").unwrap();
    cluster.issue_certificate();
    link.fall_silent();
    hosts[0].set_steal(0.5);
    wait_until("a new connection, with the void token", || {
        agents[0].output().contains("Unauthenticated")
    });
    assert_eq!(aggregator.output().matches("loaded a certificate").count(), 2);
    cluster.issue_token("a");
    cluster.node_when("a", "the hard taint", is_hard);
    assert!(cluster.node("b").is_ok());
}
