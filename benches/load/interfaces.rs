//! How long each command and each view of the page takes, while the aggregator does its usual work.

use std::fs;

use crate::{
    fleet,
    meter::time,
    support::{cluster::Cluster, process::Running, secure::NAME},
};

/// `NODE` is a breached one.
const QUESTIONS: [&str; 12] = [
    "status",
    "status --all",
    "status -o json",
    "status --pool pool-0",
    "explain NODE",
    "plan",
    "plan -o json",
    "history",
    "history NODE",
    "history deploy/team-2/app-2",
    "export NODE",
    "doctor",
];
/// Each is timed together with the one that takes it back.
const ORDERS: [&[&str]; 5] = [
    &["drain NODE --dry-run"],
    &["drain -l eks.amazonaws.com/nodegroup=pool-0 --dry-run"],
    &["quarantine NODE", "release NODE"],
    &["pause NODE", "resume NODE"],
    &["freeze", "thaw"],
];
/// These read the whole cluster from the API server.
const SURVEYS: [&str; 2] = ["migrate --pool pool-0 --to cpu=32,memory=128Gi", "cleanup --dry-run"];
const VIEWS: [&str; 8] = [
    "/",
    "/?pool=pool-0",
    "/?standing=breached",
    "/?q=eu-west-1a",
    "/?node=NODE",
    "/?history",
    "/?workload=deploy/team-2/app-2",
    "/metrics",
];

pub(crate) fn time_all(cluster: &Cluster, aggregator: &Running, consumer_token: &str) {
    let node = fleet::node_name(0);
    fs::write(cluster.path("token"), consumer_token).unwrap();
    let address = aggregator.address("grpc_listen");
    let reach = format!(
        "--aggregator {address} --tls-server-name {NAME} --ca-file tls/tls.crt --token-file token"
    );
    let run = |line: &str, flags: &str| {
        let line = format!("{} -n partywall {flags}", line.replace("NODE", &node));
        let mut command = cluster.as_operator(&line.split_whitespace().collect::<Vec<_>>());
        let output = command.current_dir(cluster.path("")).output().unwrap();
        // `doctor` fails here, since no pod of partywall runs.
        assert!(output.status.success() || line.starts_with("doctor"), "{line}: {output:?}");
    };
    for view in VIEWS {
        time(view, || assert_eq!(aggregator.get(&view.replace("NODE", &node)).0, 200, "{view}"));
    }
    QUESTIONS.iter().for_each(|line| time(line, || run(line, &reach)));
    for lines in ORDERS {
        time(&lines.join(", "), || lines.iter().for_each(|line| run(line, &reach)));
    }
    SURVEYS.iter().for_each(|line| time(line, || run(line, "")));
}
