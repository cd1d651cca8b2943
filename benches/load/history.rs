//! How soon a history at its bounds answers, through each interface. Its contents are made up.

use std::io::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::{
    fleet,
    meter::time,
    stage,
    support::{
        cluster::{ANY_PORT, Cluster},
        process::{Finish, partywall},
        within,
    },
};

const INCIDENTS: usize = 500;
const EXPOSURES: usize = 20_000;

pub(crate) fn run(nodes: usize) {
    let cluster = stage::cluster(nodes, "mode: taint");
    let now = jiff::Timestamp::now().as_second();
    let began = |incident: usize| now - 1000 * (1 + i64::from(incident as u32));
    let coverage = json!({ "watched": [[began(INCIDENTS), now]] });
    let incidents: Vec<_> = (0..INCIDENTS).map(|at| incident(at, began(at))).collect();
    store(
        &cluster,
        "history",
        &json!({ "version": 1, "incidents": incidents, "costs": [], "coverage": coverage }),
    );
    let exposures: Vec<_> = (0..EXPOSURES).map(|at| exposure(at, began(at % INCIDENTS))).collect();
    store(
        &cluster,
        "exposures",
        &json!({ "version": 1, "exposures": exposures, "coverage": coverage }),
    );

    let aggregator = cluster.aggregator(ANY_PORT);
    within(stage::PATIENCE, "the Lease", || {
        aggregator.metric("partywall_leader").filter(|it| *it > 0.0)
    });
    let grpc = aggregator.address("grpc_listen");
    for (name, hurt) in
        [("job/team-1/build-1", 1), ("deploy/team-0/web", 1000), ("cj/team-2/tests", 9000)]
    {
        let ask =
            |format| partywall(&["history", name, "--aggregator", &grpc, "-o", format]).succeeds();
        assert_eq!(ask("csv").lines().count(), 1 + hurt);
        println!("{name}, with {hurt} exposures");
        ["text", "json", "csv"].into_iter().for_each(|format| time(format, || drop(ask(format))));
        time("page", || assert_eq!(aggregator.get(&format!("/?workload={name}")).0, 200));
    }
    println!("all");
    time("search", || assert_eq!(aggregator.get("/?history&q=build").0, 200));
    time("metrics", || assert_eq!(aggregator.get("/metrics").0, 200));
    time("history", || drop(partywall(&["history", "--aggregator", &grpc]).succeeds()));
}

fn incident(number: usize, began: i64) -> Value {
    let moved = |at: usize| {
        let pod = format!("team-3/api-{number}-{at}");
        json!({ "id": format!("deed-{at}"), "t": began, "kind": "moved", "text": "Its replacement is on b.", "pod": pod })
    };
    let hurt = json!({ "workloads": [], "namespaces": [], "moved": 20, "toMove": 0, "blocked": 0, "staying": 0 });
    json!({
        "id": number.to_string(), "node": fleet::node_name(number), "nodeUid": "", "pool": "ci", "cause": "cpu-steal",
        "began": began, "ended": began + 600, "hurt": hurt, "entries": (0..20).map(moved).collect::<Vec<_>>(),
    })
}

/// Half are of Jobs of their own. The others are of one Deployment and one CronJob.
fn exposure(number: usize, began: i64) -> Value {
    let (workload, pod) = match number % 20 {
        0 => ("Deployment team-0/web".to_owned(), format!("team-0/web-{number}")),
        even if even % 2 == 0 => {
            ("CronJob team-2/tests".to_owned(), format!("team-2/tests-{number}"))
        }
        _ => (format!("Job team-1/build-{number}"), format!("team-1/build-{number}-x")),
    };
    json!({
        "pod": pod, "podCreated": began, "workload": workload, "node": fleet::node_name(number % INCIDENTS), "pool": "ci",
        "cause": "cpu-steal", "began": began, "until": began + 300, "lostSeconds": number % 97,
    })
}

fn store(cluster: &Cluster, name: &str, contents: &Value) {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(contents.to_string().as_bytes()).unwrap();
    let data =
        json!({ format!("{name}.json.gz"): BASE64_STANDARD.encode(packer.finish().unwrap()) });
    let metadata = json!({ "name": format!("partywall-{name}"), "namespace": "partywall" });
    cluster.api.create(&json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data }));
}
