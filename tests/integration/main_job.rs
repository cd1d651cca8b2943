//! The whole loop on a real control plane: measure, mark, stream, decide, release.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Value, json};

use crate::support::{
    cluster::{ANY_PORT, Cluster, TAINT, brief, plan},
    eventually,
    host::Host,
    link::Link,
    marked::Marked,
    process::{Finish, Running, partywall},
    tool, wait_until,
};

const NODES: [&str; 4] = ["a", "b", "c", "d"];
const SOFT: &str = "cpu-steal:PreferNoSchedule";
const HARD: &str = "cpu-steal:NoSchedule";

#[test]
fn steal_on_one_of_four_nodes_is_marked_planned_for_and_released() {
    let cluster = Cluster::with_nodes(&NODES);
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let hosts = NODES.map(|_| Host::quiet());
    // The delay widens the gap between the agent's read and its write, so that a race is certain.
    let slow = Link::to(&cluster.api_server, Duration::from_millis(60));
    let start_on_a = || cluster.agent_through(&slow.address, "a", &hosts[0], &grpc);
    let agent = start_on_a();
    let mut others = [1, 2, 3].map(|node| cluster.agent(NODES[node], &hosts[node], &grpc));
    let pods_on_a = schedule_pods(&cluster);

    let quiet = NODES.map(|node| cluster.node_when(node, "ok", Marked::is_ok));
    assert_eq!(quiet[1].label("local-ssd"), "true");
    wait_until("four ok nodes", || {
        aggregator.metric(r#"partywall_nodes{pool="games",state="ok"}"#) == Some(4.0)
    });
    let watch = Running::start(&mut grpcurl(&[&grpc, "partywall.v1.QueryService/Watch"]));
    wait_until("the end of the snapshot", || watch.output().contains("synced"));

    hosts[0].set_steal(0.5);
    let foreign = race_with_foreign_taints(&cluster, &agent);
    let breached = cluster.node_when("a", "the hard taint", |node| {
        node.taint() == HARD && node.condition("IsolationBreached")["status"] == "True"
    });
    check_breach_marks(&breached, &foreign);
    check_plan(&cluster, &grpc, &pods_on_a);
    check_queries(&grpc);
    assert_eq!(agent.metric(r#"partywall_isolation_state{state="breached"}"#), Some(1.0));
    assert_eq!(agent.metric(r#"partywall_finding{cause="cpu-steal",subject="cpu"}"#), Some(1.0));
    assert!(agent.metric(r#"partywall_lost_seconds_total{cause="cpu-steal"}"#) > Some(0.5));
    let lost = agent.metric(r#"partywall_episode_lost_ratio{cause="cpu-steal"}"#).unwrap();
    assert!((0.2..0.6).contains(&lost), "{lost}");
    agent.check_metrics();
    aggregator.check_metrics();

    // Neither a kill during a breach nor a rollout on a healthy node writes anything.
    drop(agent);
    assert!(others[0].terminate().success());
    others[0] = cluster.agent("b", &hosts[1], &grpc);
    let agent = start_on_a();
    wait_until("20 samples", || agent.metric("partywall_samples_total") >= Some(20.0));
    assert!(agent.output().contains("adopting an earlier agent's episode"));
    assert_eq!(cluster.node("a").version(), breached.version());

    check_repair_and_pause(&cluster, &breached);

    hosts[0].set_steal(0.0);
    let released = cluster
        .node_when("a", "release", |node| node.is_ok() && node.annotation("directive").is_null());
    assert_eq!((released.label("cause"), released.taints()), ("", foreign));
    wait_until("an empty plan", || plan(&grpc) == json!({ "steps": [], "refused": [] }));
    for (name, before) in NODES.iter().zip(&quiet).skip(1) {
        assert_eq!(cluster.node(name).version(), before.version(), "{name} was written");
    }
    check_events(&cluster);
    check_watch(&watch);
}

fn grpcurl(args: &[&str]) -> std::process::Command {
    let mut command = tool("grpcurl");
    command.arg("-plaintext").args(args);
    command
}

/// Returns those of a Deployment's pods that the real scheduler put on `a`.
fn schedule_pods(cluster: &Cluster) -> BTreeSet<String> {
    let container =
        json!({ "name": "web", "image": "web", "resources": { "requests": { "cpu": "500m" } } });
    let labels = json!({ "app": "web" });
    cluster.create(&json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "web" },
        "spec": {
            "replicas": 8, "selector": { "matchLabels": labels },
            "template": { "metadata": { "labels": labels }, "spec": { "containers": [container] } },
        },
    }));
    cluster.create(&json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "bare" },
        "spec": { "nodeName": "a", "containers": [{ "name": "bare", "image": "bare" }] },
    }));
    let bound = || cluster.get(&["pods", "-l", "app=web", "--field-selector", "spec.nodeName!="]);
    let pods = eventually("eight bound pods", || Some(bound()).filter(|pods| pods.len() == 8));
    let on_a = pods.iter().filter(|pod| pod["spec"]["nodeName"] == "a");
    let names: BTreeSet<_> =
        on_a.map(|pod| format!("default/{}", pod["metadata"]["name"].as_str().unwrap())).collect();
    assert!(!names.is_empty());
    names
}

/// Adds taints until the agent has lost the race three times, and returns them.
fn race_with_foreign_taints(cluster: &Cluster, agent: &Running) -> Vec<Value> {
    let conflicts = || agent.metric(r#"partywall_node_writes_total{result="conflict"}"#).unwrap();
    let before = conflicts();
    let mut added = Vec::new();
    while conflicts() < before + 3.0 {
        assert!(added.len() < 3000, "the agent's writes never met a conflict");
        let taint = json!({ "key": format!("example.com/race-{}", added.len()), "effect": "PreferNoSchedule" });
        cluster.edit_taints("a", |taints| taints.push(taint.clone()));
        added.push(taint);
    }
    added
}

fn check_breach_marks(node: &Marked, foreign: &[Value]) {
    assert_eq!((node.label("isolation"), node.label("cause")), ("breached", "cpu-steal"));
    let message = node.condition("IsolationBreached")["message"].as_str().unwrap();
    assert!(message.starts_with("The hypervisor withholds"), "{message}");
    assert!(message.contains("of its CPU time over"), "{message}");
    assert_eq!(node.condition("Ready")["status"], "True");
    let episode = &node.annotation("verdict")["episode"]["id"];
    assert_eq!(
        node.annotation("directive"),
        json!({ "version": 1, "action": "quarantine", "episode": episode })
    );
    assert_eq!(node.taints()[..], [foreign, &node.taints()[foreign.len()..]].concat());
    assert_eq!(node.taints().len(), foreign.len() + 1);
}

fn check_plan(cluster: &Cluster, grpc: &str, pods_on_a: &BTreeSet<String>) {
    let live = plan(grpc);
    let [steps, refused] = brief(&live);
    let moves = pods_on_a.iter().map(|pod| format!("move {pod} cpu-steal"));
    assert_eq!(
        steps,
        ["quarantine a cpu-steal".to_owned()].into_iter().chain(moves).collect::<Vec<_>>()
    );
    assert_eq!(refused, ["move default/bare no-controller"]);
    for step in &live["steps"].as_array().unwrap()[1..] {
        assert!(NODES[1..].contains(&step["to"].as_str().unwrap()), "{step}");
    }
    for format in ["json", "yaml"] {
        let snapshot =
            cluster.kubectl(&["get", "nodes,pods,deployments", "-A", "-o", format]).succeeds();
        let offline =
            partywall(&["plan", "--snapshot", "-", "-o", "json"]).fed(&snapshot).succeeds();
        assert_eq!(serde_json::from_str::<Value>(&offline).unwrap(), live);
    }
}

fn check_queries(grpc: &str) {
    let call = |method: &str, request: &str| -> Value {
        serde_json::from_str(&grpcurl(&["-d", request, grpc, method]).succeeds()).unwrap()
    };
    assert!(grpcurl(&[grpc, "list"]).succeeds().contains("partywall.v1.IngestService"));
    assert_eq!(call("grpc.health.v1.Health/Check", "{}")["status"], "SERVING");
    let listed = call("partywall.v1.QueryService/ListNodes", "{}");
    let states: Vec<_> =
        listed["nodes"].as_array().unwrap().iter().map(|node| &node["state"]).collect();
    assert_eq!(states, ["STATE_BREACHED", "STATE_OK", "STATE_OK", "STATE_OK"]);
    let a = call("partywall.v1.QueryService/GetNode", r#"{"name": "a"}"#);
    assert!(a["report"]["signals"]["cpuStealRatio"].as_f64().unwrap() > 0.4, "{a}");
    assert!(a["node"]["harm"]["lostSeconds"].as_f64() > Some(0.5), "{a}");
    assert!(a["host"]["cpus"].as_u64() > Some(0), "{a}");

    let stranger = [
        "-d",
        r#"{"node": "e", "report": {"state": "STATE_OK"}}"#,
        grpc,
        "partywall.v1.IngestService/StreamReports",
    ];
    let refusal = grpcurl(&stranger).output().unwrap().stderr;
    assert!(String::from_utf8(refusal).unwrap().contains("the cluster has no Node e"));
}

fn check_repair_and_pause(cluster: &Cluster, breached: &Marked) {
    cluster.edit_taints("a", |taints| taints.retain(|taint| taint["key"] != TAINT));
    cluster.node_when("a", "the repaired taint", |node| node.taint() == HARD);
    cluster.kubectl(&["label", "node", "a", "partywall.io/cause-"]).succeeds();
    cluster.kubectl(&["annotate", "node", "a", "partywall.io/verdict-"]).succeeds();
    cluster.node_when("a", "the repaired label and annotation", |node| {
        node.label("cause") == "cpu-steal"
            && node.annotation("verdict") == breached.annotation("verdict")
    });

    cluster.kubectl(&["annotate", "node", "a", "partywall.io/pause=true"]).succeeds();
    let paused = cluster.node_when("a", "pause", |node| {
        node.taint().is_empty() && node.annotation("directive").is_null()
    });
    assert_eq!(paused.label("isolation"), "breached");
    cluster.kubectl(&["annotate", "node", "a", "partywall.io/pause-"]).succeeds();
    assert!(
        [SOFT, HARD].contains(
            &&*cluster.node_when("a", "a taint", |node| !node.taint().is_empty()).taint()
        )
    );
    cluster.node_when("a", "the hard taint again", |node| node.taint() == HARD);
}

fn check_events(cluster: &Cluster) {
    let events = eventually("the last Event", || {
        let events =
            cluster.get(&["events", "--field-selector", "reportingComponent=partywall.io/agent"]);
        events.iter().any(|event| event["reason"] == "IsolationRestored").then_some(events)
    });
    assert!(events.iter().all(|event| event["involvedObject"]["name"] == "a"));
    for reason in
        ["IsolationBreached", "SoftTainted", "Quarantined", "IsolationProbation", "Untainted"]
    {
        assert!(events.iter().any(|event| event["reason"] == reason), "no {reason} Event");
    }
}

/// The watch saw every step, the soft taint before the hard one among them.
fn check_watch(watch: &Running) {
    let story = eventually("the release on the watch", || {
        let output = watch.output();
        let items =
            serde_json::Deserializer::from_str(&output).into_iter::<Value>().map_while(Result::ok);
        let changes = items
            .skip_while(|item| item["synced"].is_null())
            .filter(|item| item["node"]["name"] == "a");
        let step = |item: Value| {
            format!("{} {}", item["node"]["state"], item["node"]["taint"]).replace('"', "")
        };
        let mut story: Vec<_> =
            changes.map(step).skip_while(|step| !step.contains("BREACHED")).collect();
        story.dedup();
        (story.last()? == "STATE_OK null").then_some(story)
    });
    assert_eq!(story[..2], ["STATE_BREACHED PreferNoSchedule", "STATE_BREACHED NoSchedule"]);
    assert!(story.contains(&"STATE_PROBATION NoSchedule".to_owned()), "{story:?}");
}
