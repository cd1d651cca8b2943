//! The aggregator's own troubles are named, and the work goes on once they are mended.

use std::{net::TcpStream, time::Duration};

use serde_json::json;

use crate::support::{
    cluster::{ANY_PORT, Cluster},
    link::Link,
    process::{Running, partywall},
    wait_until,
};

fn is_blocked_by(aggregator: &Running, code: &str) -> bool {
    let series = format!(r#"partywall_blocked{{pool="",node="",code="{code}"}}"#);
    aggregator.metric(&series) == Some(1.0)
}

/// Whether all is well, and what it prints.
fn status(grpc: &str) -> (bool, String) {
    let output = partywall(&["status", "--exit-code", "--aggregator", grpc]).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn a_ledger_that_cannot_be_read_is_named_and_following_the_advice_mends_it() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    let ledger = cluster.create_ledger(r#"{"version":2}"#);
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b"], &grpc);

    hosts[0].set_steal(0.5);
    cluster.node_when("a", "the soft taint", |node| node.taint() == "cpu-steal:PreferNoSchedule");
    for text in ["", r#"{"version":1,"serial":9,"mov"#, r#"{"version":3}"#] {
        wait_until("the metric", || is_blocked_by(&aggregator, "ledger-unreadable"));
        assert!(status(&grpc).1.contains("The ledger cannot be read"));
        cluster.api.patch(&ledger, "", &json!({ "data": { "ledger.json": text } }));
    }
    let doctor = cluster.as_operator(&["doctor", "--aggregator", &grpc]).output().unwrap();
    assert!(str::from_utf8(&doctor.stdout).unwrap().contains("ledger"), "{doctor:?}");
    assert!(cluster.node("a").annotation("directive").is_null());

    cluster.api.delete_all([&ledger], 0);
    cluster.node_when("a", "the hard taint", |node| node.taint() == "cpu-steal:NoSchedule");
    wait_until("no blocker", || !is_blocked_by(&aggregator, "ledger-unreadable"));
}

#[test]
fn an_api_server_that_is_away_is_named_and_a_quarantine_follows_its_return() {
    let cluster = Cluster::with_nodes(&["a", "b"]);
    let link = Link::to(&cluster.api_server, Duration::ZERO);
    let aggregator = Running::start(cluster.role(&link.address).args(["--grpc-listen", ANY_PORT]));
    let grpc = aggregator.address("grpc_listen");
    let (hosts, _agents) = cluster.agents(["a", "b"], &grpc);
    wait_until("a status", || status(&grpc).0);

    link.set_cut(true);
    hosts[0].set_steal(0.5);
    wait_until("the metric", || is_blocked_by(&aggregator, "api-unreachable"));
    let (is_success, printed) = status(&grpc);
    assert!(!is_success && printed.contains("cannot reach the API server"), "{printed}");

    link.set_cut(false);
    cluster.node_when("a", "the hard taint", |node| node.taint() == "cpu-steal:NoSchedule");
    assert!(!is_blocked_by(&aggregator, "api-unreachable"));
}

#[test]
fn idle_connections_to_an_agents_metrics_port_are_closed_and_it_goes_on() {
    let cluster = Cluster::with_nodes(&["a"]);
    let (_hosts, agents) = cluster.agents(["a"], "127.0.0.2:1");
    let address = agents[0].address("listen");
    let open_files = || std::fs::read_dir(format!("/proc/{}/fd", agents[0].id())).unwrap().count();
    let before = open_files();

    let _idle: Vec<_> = (0..400).map(|_| TcpStream::connect(&address).unwrap()).collect();
    assert_eq!(agents[0].get("/metrics").0, 200);
    wait_until("most of them to be closed", || open_files() < before + 200);
}
