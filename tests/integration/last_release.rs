//! The upgrade from the last release, whose binary and chart are built from this repository's history.
//! The control plane and Helm are real. The hosts are synthetic, and the test rolls the pods.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use crate::support::{
    cluster::{ANY_PORT, Cluster, TAINT, node},
    host::Host,
    in_repository,
    kubelet::Kubelet,
    marked::Marked,
    process::{Finish, Running},
    text, tool, wait_until,
    workloads::{budget, workload},
};

/// Version 0.1.0.
const COMMIT: &str = "8ae2798";
const VALUES: &str = "config:
  mode: rebalance
  verdict: {breachAfter: 3s, hold: 4s}
  moves: {after: 2s, coolDown: 1s}";

struct Release {
    binary: PathBuf,
    chart: PathBuf,
}

impl Release {
    fn last() -> Self {
        let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(COMMIT);
        let archive = source.with_extension("tar");
        fs::create_dir_all(&source).unwrap();
        let mut git = Command::new("git");
        git.args(["archive", COMMIT, "-o"]).arg(&archive).current_dir(in_repository("")).succeeds();
        Command::new("tar").arg("-xf").arg(archive).current_dir(&source).succeeds();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--locked", "--bin=partywall", "--target-dir=target"]);
        cargo.current_dir(&source).succeeds();
        Self {
            binary: source.join("target/debug/partywall"),
            chart: source.join("deploy/helm/partywall"),
        }
    }

    fn this() -> Self {
        Self {
            binary: env!("CARGO_BIN_EXE_partywall").into(),
            chart: in_repository("deploy/helm/partywall"),
        }
    }

    /// Roles that start from now on have the config that the chart has made.
    fn install(&self, cluster: &Cluster) {
        let mut helm = tool("helm");
        helm.args(["upgrade", "--install", "partywall"]).arg(&self.chart);
        helm.args(["--namespace=partywall", "--create-namespace", "--values=-"]).fed(VALUES);
        helm.env("KUBECONFIG", cluster.path("state/admin.kubeconfig")).succeeds();
        let made = cluster.api.get("/api/v1/namespaces/partywall/configmaps/partywall");
        fs::write(cluster.path("config.yaml"), text(&made["data"]["config.yaml"])).unwrap();
    }

    /// The same command, with this release's binary.
    fn running(&self, command: &Command) -> Command {
        let mut own = Command::new(&self.binary);
        own.args(command.get_args());
        own.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        own
    }

    fn aggregator(&self, cluster: &Cluster, address: &str) -> Running {
        let mut command = self.running(&cluster.role(&cluster.api_server));
        let aggregator = Running::start(command.args(["--grpc-listen", address]));
        wait_until("the Lease", || aggregator.leads());
        aggregator
    }

    fn agent(&self, cluster: &Cluster, node: &str, host: &Host, aggregator: &str) -> Running {
        let mut command = self.running(&cluster.role_on(Some(node), &cluster.api_server));
        command.args(["--plaintext", "--node-name", node, "--host-root", host.root()]);
        Running::start(command.args(["--aggregator", aggregator]))
    }

    fn operate(&self, cluster: &Cluster, aggregator: &str, args: &[&str]) -> String {
        let mut command = self.running(&cluster.as_operator(args));
        command.args(["-n", "partywall", "--aggregator", aggregator]).succeeds()
    }
}

/// Each incident, and each thing that happened in it.
fn facts(history: &Value) -> Vec<Value> {
    let mut facts = Vec::new();
    for incident in history["incidents"].as_array().unwrap() {
        facts.push(json!(["id", "node", "cause", "began"].map(|key| &incident[key])));
        for entry in incident["entries"].as_array().unwrap() {
            facts.push(json!([incident["id"], entry["t"], entry["kind"], entry["pod"]]));
        }
    }
    facts
}

#[test]
#[ignore = "it builds the last release, so only `scripts/test release` runs it"]
fn an_upgrade_in_the_middle_of_a_drain_loses_nothing_and_repeats_no_taint() {
    let (last, this, cluster) = (Release::last(), Release::this(), Cluster::bare());
    let names = ["a", "b", "c", "d"];
    let mut nodes = names.map(node);
    nodes[3]["metadata"]["labels"]["cloud.google.com/gke-nodepool"] = "launch".into();
    cluster.api.create_all(&nodes);
    last.install(&cluster);
    let kubelet = Kubelet::start(&cluster.api);
    let [web, db] = ["web", "db"].map(|app| workload("Deployment", app, 2, "100m"));
    cluster.run_on("a", &[&web, &db]);
    let guard = cluster.api.create(&budget("db", "db", 2));
    let mut aggregator = last.aggregator(&cluster, ANY_PORT);
    let (grpc, hosts) = (aggregator.address("grpc_listen"), names.map(|_| Host::quiet()));
    let mut agents = [0, 1, 2, 3].map(|at| last.agent(&cluster, names[at], &hosts[at], &grpc));
    names.iter().for_each(|name| drop(cluster.node_when(name, "ok", Marked::is_ok)));
    let history = |release: &Release| -> Value {
        release.operate(&cluster, &grpc, &["history", "-o", "json"]).parse().unwrap()
    };

    // What it has stored: an incident that is over, two orders, and a move that is half done.
    let is_quarantined = |node: &Marked| node.taint() == "cpu-steal:NoSchedule";
    hosts[2].set_steal(0.5);
    cluster.node_when("c", "the quarantine", is_quarantined);
    hosts[2].set_steal(0.0);
    cluster.node_when("c", "the release", Marked::is_ok);
    last.operate(&cluster, &grpc, &["pause", "d", "--reason", "rack work"]);
    last.operate(&cluster, &grpc, &["freeze", "--pool", "launch", "--reason", "launch day"]);
    kubelet.hold_back("web");
    hosts[0].set_steal(0.5);
    let episode = cluster.node_when("a", "the quarantine", is_quarantined).annotation("verdict")["episode"]["id"].take();
    let effect =
        format!(r#"-o=jsonpath=taint {{.spec.taints[?(@.key=="{TAINT}")].effect}}{{"\n"}}"#);
    let every_version =
        Running::start(&mut cluster.kubectl(&["get", "node", "a", "--watch", &effect]));
    wait_until("the first eviction", || cluster.evictions_answered(201) == 1);
    aggregator.outlast_the_wait_for_moves();
    let before = history(&last);
    assert_eq!(before["incidents"].as_array().unwrap().len(), 2, "{before}");

    // Both roles roll at once, so each release's agents meet the other's aggregator.
    this.install(&cluster);
    let mut roll = |at: usize| {
        assert!(agents[at].terminate().success());
        agents[at] = this.agent(&cluster, names[at], &hosts[at], &grpc);
        wait_until("its stream", || agents[at].output().contains("streaming to the aggregator"));
    };
    roll(1);
    assert!(aggregator.terminate().success());
    let aggregator = this.aggregator(&cluster, &grpc);
    wait_until("every agent", || {
        aggregator.metric(r#"partywall_silent_nodes{pool="games"}"#) == Some(0.0)
    });
    assert!(this.operate(&cluster, &grpc, &["explain", "a"]).contains("agent 0.1.0"));
    [0, 2, 3].into_iter().for_each(roll);

    drop(kubelet);
    let _kubelet = Kubelet::start(&cluster.api);
    cluster.api.delete_all([&guard], 0);
    wait_until("the rest of the drain", || {
        ["web", "db"].iter().all(|app| cluster.has_left(app, 2, "a"))
    });
    let moves = || facts(&history(&this)).iter().filter(|it| it[2] == "moved").count();
    wait_until("all four moves in the history", || moves() == 4);
    assert_eq!(cluster.evictions_answered(201), 4);

    let after = history(&this);
    let lost: Vec<_> =
        facts(&before).into_iter().filter(|it| !facts(&after).contains(it)).collect();
    assert!(
        lost.is_empty() && after["incidents"].as_array().unwrap().len() == 2,
        "{lost:?} {after}"
    );
    let stolen = |history: &Value| history["costs"][0]["stolenCpuSeconds"].as_f64().unwrap();
    assert!(stolen(&before) > 0.0 && stolen(&after) > stolen(&before), "{before} {after}");
    let status = this.operate(&cluster, &grpc, &["status"]);
    assert!(status.contains("rack work") && status.contains("launch day"), "{status}");

    let taints = every_version.output();
    assert!(
        taints.lines().count() > 1 && taints.lines().all(|it| it == "taint NoSchedule"),
        "{taints}"
    );
    assert_eq!(cluster.node("a").annotation("verdict")["episode"]["id"], episode);
    let told = "--field-selector=reason=Quarantined,involvedObject.name=a";
    assert_eq!(cluster.get(&["events", told]).len(), 1);

    hosts[0].set_steal(0.0);
    cluster.node_when("a", "the release", |node| node.is_ok() && node.taint().is_empty());
}
