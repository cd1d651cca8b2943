//! With TLS and tokens on, each fault ends in the right marks, and no agent is restarted.

use std::time::Duration;

use partywall::v1::{self, watch_response::Item};

use crate::support::secure::OUR_AUDIENCE;
use crate::support::{
    cluster::{self, Cluster},
    grpc::ok_report,
    host::Host,
    link::Link,
    marked::Marked,
    process::Running,
    wait_until,
};

fn is_hard(node: &Marked) -> bool {
    node.taint() == "cpu-steal:NoSchedule"
}

/// The agent of `a` reaches the API server and the aggregator through the links.
fn start() -> (Cluster, Running, [Link; 2], [Host; 2], [Running; 2]) {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    cluster.issue_certificate();
    let aggregator = cluster.secure_aggregator(None);
    let direct = [&*cluster.api_server, &aggregator.address("grpc_listen")];
    let link = direct.map(|address| Link::to(address, Duration::ZERO));
    let hosts = [Host::quiet(), Host::quiet()];
    let agents = [
        cluster.secure_agent("a", hosts[0].root(), link.each_ref().map(|link| &*link.address)),
        cluster.secure_agent("b", hosts[1].root(), direct),
    ];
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
fn both_connections_fall_silent_while_the_certificate_and_a_token_are_rotated() {
    let (cluster, aggregator, links, hosts, agents) = start();
    std::fs::write(cluster.path("a.token"), "void").unwrap();
    cluster.issue_certificate();
    links.iter().for_each(Link::fall_silent);
    hosts[0].set_steal(0.5);
    wait_until("a new connection, with the void token", || {
        agents[0].output().contains("Unauthenticated")
    });
    assert_eq!(aggregator.output().matches("loaded a certificate").count(), 2);
    cluster.issue_token("a");
    cluster.node_when("a", "the hard taint", is_hard);
    assert!(cluster.node("b").is_ok());
    // That took longer than a watch may be silent. One that only had no news is no failure.
    for quiet in [&agents[1], &aggregator] {
        assert!(!quiet.output().contains("cannot watch"), "{}", quiet.output());
    }
}

#[test]
fn a_consumer_that_never_reads_holds_up_neither_the_marks_nor_another_consumer() {
    let (cluster, aggregator, _links, hosts, _agents) = start();
    let consumers = cluster.grpc(&aggregator, &cluster.consumer_token());
    let [_never_read, mut read] = [(); 2].map(|()| consumers.watch(<_>::default()).unwrap());

    // 20 MB of changes, far more than the stalled call's window and buffers hold.
    cluster.api.create(&cluster::node("loud"));
    read.find(|item| matches!(item, Item::Node(node) if node.name == "loud")).unwrap();
    let token = cluster.token("partywall-agent", Some("loud"), &OUR_AUDIENCE);
    let loud = cluster.grpc(&aggregator, &token).reports("loud", ok_report()).unwrap();
    for turn in 0..100 {
        let (subject, message) = (turn.to_string(), "x".repeat(4000));
        let findings =
            vec![v1::Finding { subject: subject.clone(), message, ..<_>::default() }; 50];
        loud.send(v1::Report { findings, ..ok_report() });
        let is_new = |node: &v1::Node| node.findings.iter().any(|it| it.subject == subject);
        read.find(|item| matches!(item, Item::Node(node) if is_new(node))).unwrap();
    }
    cluster.kubectl(&["delete", "node", "loud"]).output().unwrap();

    hosts[0].set_steal(0.5);
    read.find(|item| matches!(item, Item::Node(node) if node.taint == "NoSchedule")).unwrap();
    assert!(is_hard(&cluster.node("a")));
    assert_eq!(aggregator.metric("partywall_watchers"), Some(2.0));
}
