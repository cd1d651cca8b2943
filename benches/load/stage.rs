//! A real API server that holds the made-up cluster, and an aggregator with TLS and tokens.

use std::{
    fs,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::{Value, json};

use crate::{
    agents::Agents,
    fleet,
    support::{api::Api, cluster::Cluster, process::Running, prometheus::http, text, within},
};

/// A small API server takes minutes over the largest cluster.
pub(crate) const PATIENCE: Duration = Duration::from_mins(15);

/// With no scheduler and no controllers, which would delete pods whose owners do not exist.
pub(crate) fn cluster(nodes: usize, config: &str) -> Cluster {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
    let cluster = Cluster::with_nodes(&[]);
    cluster.control("stop-controllers");
    cluster.set_config(config);
    cluster.issue_certificate();
    for name in (0..fleet::NAMESPACES).map(|number| format!("team-{number}")) {
        let object =
            |kind, metadata| json!({ "apiVersion": "v1", "kind": kind, "metadata": metadata });
        cluster.api.create(&object("Namespace", json!({ "name": name })));
        cluster
            .api
            .create(&object("ServiceAccount", json!({ "name": "default", "namespace": name })));
    }
    cluster.api.create_all(&(0..nodes).map(|number| fleet::node(number, 16)).collect::<Vec<_>>());
    if nodes > 0 {
        store_pods(&cluster, fleet::pods(nodes).map(fleet::dressed));
    }
    cluster
}

/// Straight into etcd, from where the API server serves them. Through the API each would take two
/// calls, since a pod cannot be created with a status.
fn store_pods(cluster: &Cluster, mut pods: impl Iterator<Item = Value>) {
    let addresses = fs::read_to_string(cluster.path("state/addresses")).unwrap();
    let (url, client) =
        (format!("{}/v3/kv/txn", addresses.split(' ').nth(1).unwrap().trim()), http());
    let put = |pod: Value| {
        let [namespace, name] = ["namespace", "name"].map(|key| text(&pod["metadata"][key]));
        let pair = [format!("/registry/pods/{namespace}/{name}"), pod.to_string()];
        let [key, value] = pair.map(|it| BASE64_STANDARD.encode(it));
        json!({ "requestPut": { "key": key, "value": value } })
    };
    while let batch = pods.by_ref().take(128).map(put).collect::<Vec<_>>()
        && !batch.is_empty()
    {
        let mut answer = client.post(&url).send(json!({ "success": batch }).to_string()).unwrap();
        let body = answer.body_mut().read_to_string().unwrap();
        assert!(answer.status().is_success(), "{body}");
    }
}

pub(crate) fn token(api: &Api, number: usize) -> String {
    let node = json!({ "apiVersion": "v1", "kind": "Node", "name": fleet::node_name(number) });
    let request = json!({ "spec": { "audiences": ["partywall"], "boundObjectRef": node, "expirationSeconds": 7200 } });
    let path = "/api/v1/namespaces/partywall/serviceaccounts/partywall-agent/token";
    text(&api.post(path, &request)["status"]["token"])
}

/// Once it leads, and hears from each of the first `nodes`.
pub(crate) fn aggregator(cluster: &Cluster, nodes: usize) -> (Running, Agents) {
    let tokens: Vec<_> = (0..nodes).map(|number| token(&cluster.api, number)).collect();
    let (start, aggregator) = (Instant::now(), cluster.secure_aggregator(None));
    within(PATIENCE, "the Lease", || aggregator.metric("partywall_leader").filter(|it| *it > 0.0));
    println!("it leads after {:.0?}", start.elapsed());
    let mut agents = Agents::new(cluster.grpc(&aggregator, "").endpoint);
    tokens.into_iter().enumerate().for_each(|(number, token)| agents.add(number, token));
    println!("all streaming {}", agents.await_all());
    (aggregator, agents)
}

pub(crate) fn reference(number: usize) -> Value {
    json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": fleet::node_name(number) } })
}

/// Each call makes a pod of a new workload, and deletes the one made 50 calls before.
pub(crate) fn churn(api: Api, nodes: usize) -> impl FnMut() {
    let pod = move |number| {
        let mut pod = fleet::dressed(fleet::pod(number, number, number % 3 == 0, number % nodes));
        pod["metadata"]["uid"].take();
        pod
    };
    let mut number = 1_000_000 * fastrand::usize(1..1000);
    move || {
        number += 1;
        api.create(&pod(number));
        api.delete_all([&pod(number - 50)], 0);
    }
}

/// The sum of a metric's series whose line has `part`.
pub(crate) fn sum(role: &Running, name: &str, part: &str) -> f64 {
    let (_, metrics) = role.get("/metrics");
    let lines = metrics.lines().filter(|line| line.starts_with(name) && line.contains(part));
    lines.fold(0.0, |sum, line| sum + line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
}
