//! The agent goes on while the API server or the aggregator is away.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::json;

use crate::support::{
    cluster::{ANY_PORT, Cluster},
    host::Host,
    link::Link,
    marked::Marked,
    process::{Running, file_with, partywall},
    wait_until,
    web_server::serve,
};

#[test]
fn a_page_that_is_refused_with_429_is_asked_for_again_and_its_list_goes_on() {
    let pages = Arc::new(Mutex::new(Vec::new()));
    let asked = Arc::clone(&pages);
    let url = serve(move |head, _| {
        let request = head.lines().next().unwrap_or_default();
        if !request.starts_with("get /api/v1/pods?") || request.contains("watch=true") {
            return (404, String::new());
        }
        let mut asked = asked.lock().unwrap();
        asked.push(if request.contains("continue=more") { 2 } else { 1 });
        let page =
            |next| json!({ "metadata": { "resourceVersion": "1", "continue": next }, "items": [] });
        match asked.len() {
            1 => (200, page("more").to_string()),
            2 => (429, String::new()),
            _ => (200, page("").to_string()),
        }
    });
    let kubeconfig = json!({
        "clusters": [{ "name": "c", "cluster": { "server": url } }],
        "contexts": [{ "name": "c", "context": { "cluster": "c", "user": "" } }],
        "current-context": "c",
    });
    let kubeconfig = file_with(&kubeconfig.to_string());
    let mut command = partywall(&["aggregator", "--plaintext", "--listen=127.0.0.1:0"]);
    command.arg("--grpc-listen=127.0.0.1:0").env("KUBECONFIG", kubeconfig.path());
    let _aggregator = Running::start(&mut command);
    wait_until("three requests", || pages.lock().unwrap().len() >= 3);
    assert_eq!(pages.lock().unwrap()[..3], [1, 2, 2]);
}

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
