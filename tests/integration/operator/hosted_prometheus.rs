//! The backtest against what kube-prometheus-stack keeps by default: no node or pool label on the
//! exporter's series, and no `kube_node_labels`. The history is synthetic, and Prometheus is real.

use std::{fs, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    cluster::{Cluster, node},
    exporter::{Event, Machine, write_blocks},
    process::{Finish, file_with, partywall},
    prometheus::Server,
    web_server,
};

const POOLS: [&str; 5] = ["web", "web", "web", "ci", "ci"];

/// As on EKS, it is not the host's name.
fn node_name(at: usize) -> String {
    format!("ip-10-0-0-{at}.eu-west-1.compute.internal")
}

/// Returns the end of the history too.
fn prometheus(blocks: &TempDir) -> (Server, String) {
    let machine = |at| {
        let mut machine = Machine::new(&format!("host-{at}"), "", 30);
        machine.labels = r#"job="node-exporter",namespace="monitoring","#.into();
        machine.node = Some(node_name(at));
        if at % 3 == 0 { machine.with(60..100, Event::Steal(0.3)) } else { machine }
    };
    let mut machines: Vec<_> = (0..POOLS.len()).map(machine).collect();
    let span = write_blocks(&mut machines, 4, blocks.path());
    let until = jiff::Timestamp::from_second(span.end).unwrap().to_string();
    (Server::prometheus_of(blocks.path(), &[]), until)
}

fn backtest(url: &str, until: &str) -> Command {
    partywall(&["backtest", "--since=4h", "--prometheus", url, "--until", until])
}

/// It refuses what Google's managed Prometheus does: any matcher on a metric's name but equality.
fn like_googles(behind: &Server) -> String {
    let forward = behind.forwarder();
    web_server::serve(move |_, form| {
        let matcher = regex::Regex::new(r"__name__\s*(=~|!)").unwrap();
        if form_urlencoded::parse(form.as_bytes()).any(|(_, value)| matcher.is_match(&value)) {
            return (
                400,
                json!({ "error": "=~ is an unsupported matchtype for the __name__ label" })
                    .to_string(),
            );
        }
        forward(form)
    })
}

#[test]
fn each_node_gets_its_name_and_its_pool_behind_a_server_like_googles() {
    let blocks = TempDir::new().unwrap();
    let (prometheus, until) = prometheus(&blocks);
    let google = like_googles(&prometheus);
    let cluster = Cluster::bare();
    for (at, pool) in POOLS.into_iter().enumerate() {
        let mut node = node(&node_name(at));
        node["metadata"]["labels"] = json!({ "eks.amazonaws.com/nodegroup": pool });
        cluster.api.create(&node);
    }
    let outcome = |command: &mut Command| -> Value {
        serde_json::from_str(&command.args(["-o", "json"]).succeeds()).unwrap()
    };

    let kubeconfig = cluster.path("state/admin.kubeconfig");
    let live = outcome(backtest(&google, &until).env("KUBECONFIG", kubeconfig));
    let pools = live["pools"].as_array().unwrap().iter();
    let pools: Vec<_> =
        pools.map(|it| json!([it["name"], it["nodes"], it["episode_count"]])).collect();
    assert_eq!(pools, [json!(["ci", 2, 1]), json!(["web", 3, 1])]);
    // In one pool they would have shared one slot.
    for node in &live["nodes"].as_array().unwrap()[..2] {
        assert!([node_name(0), node_name(3)].iter().any(|name| node["name"] == *name), "{node}");
        assert_eq!(node["episodes"][0]["taint"], "NoSchedule");
    }

    let nodes = file_with(&cluster.kubectl(&["get", "nodes", "-o", "yaml"]).succeeds());
    assert_eq!(outcome(backtest(&google, &until).arg("--nodes").arg(nodes.path())), live);
    assert!(backtest(&google, &until).succeeds().contains("The pool is not known"));
}

#[test]
fn a_partial_answer_is_told_and_a_report_that_cannot_be_saved_loses_nothing() {
    let blocks = TempDir::new().unwrap();
    let (prometheus, until) = prometheus(&blocks);
    for (addition, words) in [
        (r#"{"isPartial":true,"#, "an answer was partial"),
        (r#"{"warnings":["store b is away"],"#, "store b is away"),
    ] {
        let forward = prometheus.forwarder();
        let gateway =
            web_server::serve(move |_, form| (200, forward(form).1.replacen('{', addition, 1)));
        let output = backtest(&gateway, &until).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(printed.contains("Incomplete") && printed.contains(words), "{printed}");
        assert_eq!(output.status.code(), Some(3));
    }

    let directory = TempDir::new().unwrap();
    let report = directory.path().join("report.html");
    fs::write(&report, "the old one").unwrap();
    let command = backtest(&prometheus.url(), &until);
    // A limit on the size of files stands in for a full disk.
    let mut limited = Command::new("bash");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 1; exec "$@""#, "-"]).arg(command.get_program());
    limited.args(command.get_args()).arg("--html").arg(&report).env("KUBECONFIG", "/nonexistent");
    let output = limited.output().unwrap();
    assert!(String::from_utf8(output.stdout).unwrap().contains("2 episodes"));
    assert!(String::from_utf8(output.stderr).unwrap().contains("cannot write"));
    assert_eq!(fs::read_to_string(report).unwrap(), "the old one");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}
