//! One aggregator: at rest, telling a consumer of changes, when all agents reconnect, as it ages,
//! and when people ask it.

use std::{
    future::ready,
    io,
    sync::mpsc,
    thread::{self, sleep},
    time::{Duration, Instant},
};

use futures::TryStreamExt;
use partywall::v1::{self, watch_response::Item};
use serde_json::{Value, json};

use crate::{
    agents::{self, Agents},
    fleet, interfaces,
    meter::{Meter, scraping},
    stage,
    support::{
        cluster::{Cluster, TAINT},
        grpc::RUNTIME,
        marked::Marked,
        process::Running,
        repeating::Repeating,
    },
};

const CHANGES: usize = 400;
const CHANGING_NODES: usize = 19;
const BETWEEN_CHANGES: Duration = Duration::from_millis(150);
const RENEWALS: usize = 3;
const BETWEEN_RENEWALS: Duration = Duration::from_millis(12);

pub(crate) fn run(nodes: usize, span: Duration, repeats: bool) {
    let start = Instant::now();
    // Every move is planned, and none is due, so an eviction would be a fault.
    let pools =
        (0..nodes.div_ceil(100)).map(|at| (format!("pool-{at}"), json!({ "mode": "rebalance" })));
    let pools: Value = pools.collect();
    let cluster =
        stage::cluster(nodes, &format!("mode: rebalance\nmoves: {{after: 1h}}\npools: {pools}"));
    println!("{nodes} nodes and {} pods stored in {:.0?}", 30 * nodes, start.elapsed());
    let token = cluster.consumer_token();
    measure(&cluster, nodes, span, &token);
    while repeats && io::stdin().lines().next().is_some() {
        let changed: Vec<_> = (1..=CHANGING_NODES).map(stage::reference).collect();
        cluster.api.patch_all(&changed, "", &fleet::marks(false));
        measure(&cluster, nodes, span, &token);
    }
}

fn measure(cluster: &Cluster, nodes: usize, span: Duration, consumer_token: &str) {
    let (aggregator, mut agents) = stage::aggregator(cluster, nodes);
    follow_directives(cluster, nodes);

    let _scraper = scraping(&aggregator.address("listen"));
    let _changes = everyday_changes(cluster, nodes);
    let consumer = cluster.grpc(&aggregator, consumer_token);
    let watch = consumer.watch(v1::WatchRequest::default()).unwrap();
    let (heard, told) = mpsc::channel();
    RUNTIME.spawn(watch.0.try_for_each(move |change| {
        if let Some(Item::Node(node)) = change.item {
            let _ = heard.send((Instant::now(), node));
        }
        ready(Ok(()))
    }));

    let rounds = || {
        ["plans_total", "planning_seconds_total"]
            .map(|it| aggregator.metric(&format!("partywall_{it}")).unwrap())
    };
    let (meter, before) = (Meter::start(aggregator.id()), rounds());
    sleep(span);
    let [plans, seconds] = [0, 1].map(|at| rounds()[at] - before[at]);
    println!("steady: {}", meter.summary());
    let moves = stage::sum(&aggregator, "partywall_plan_steps", r#"action="move""#);
    println!("{plans} rounds of {:.0} ms, with {moves} moves", 1e3 * seconds / plans);

    let meter = Meter::start(aggregator.id());
    time_changes(cluster, &agents, &told);
    println!("meanwhile: {}; streams that failed: {:?}", meter.summary(), agents::failures());
    reconnect(&aggregator, &mut agents);
    age(&aggregator, &mut agents);
    let meter = Meter::start(aggregator.id());
    interfaces::time_all(cluster, &aggregator, consumer_token);
    println!("meanwhile: {}", meter.summary());
}

fn follow_directives(cluster: &Cluster, nodes: usize) {
    let breached: Vec<_> = (0..nodes).filter(|number| fleet::is_breached(*number)).collect();
    let taint = json!({ "key": TAINT, "value": "cpu-steal", "effect": "NoSchedule" });
    for number in breached {
        let is_told = |node: &Marked| node.annotation("directive")["action"] == "quarantine";
        let node = cluster.node_when(&fleet::node_name(number), "a directive", is_told);
        cluster.api.patch(&node.0, "", &json!({ "spec": { "taints": [taint] } }));
    }
}

/// On each node a pod is replaced every ten minutes, and the kubelet posts its status every five.
fn everyday_changes(cluster: &Cluster, nodes: usize) -> [Repeating; 2] {
    let (api, mut beats) = (cluster.api.clone(), 0);
    let post_status = move || {
        beats += 1;
        let status = json!({ "status": { "nodeInfo": { "bootID": beats.to_string() } } });
        api.patch(&stage::reference(beats % nodes), "status", &status);
    };
    [
        Repeating::every(
            Duration::from_mins(10) / nodes as u32,
            stage::churn(cluster.api.clone(), nodes),
        ),
        Repeating::every(Duration::from_mins(5) / nodes as u32, post_status),
    ]
}

/// As an agent does, each change is reported and at once written to the Node.
fn time_changes(cluster: &Cluster, agents: &Agents, told: &mpsc::Receiver<(Instant, v1::Node)>) {
    let (start, mut sent) = (Instant::now(), Vec::new());

    for change in 0..CHANGES {
        sleep(start + BETWEEN_CHANGES * change as u32 - Instant::now());
        let (number, is_breached) =
            (1 + change % CHANGING_NODES, (change / CHANGING_NODES).is_multiple_of(2));
        sent.push((Instant::now(), fleet::node_name(number), is_breached));
        agents.set_breached(number, is_breached);
        let api = cluster.api.clone();
        thread::spawn(move || api.patch(&stage::reference(number), "", &fleet::marks(is_breached)));
    }
    sleep(Duration::from_secs(3));
    let told: Vec<_> = told.try_iter().collect();
    let report = |what: &str, shows: fn(&v1::Node) -> bool| {
        let delay = |(then, name, is_breached): &(Instant, String, bool)| {
            let mut later = told.iter().filter(|(at, node)| at > then && node.name == *name);
            later
                .find(|(_, node)| shows(node) == *is_breached)
                .map_or(Duration::MAX, |(at, _)| *at - *then)
        };
        let mut delays: Vec<_> = sent.iter().map(delay).collect();
        delays.sort();
        let [half, most, all] = [50, 99, 100].map(|share| delays[CHANGES * share / 100 - 1]);
        println!("{what}: half in {half:.1?}, 99% in {most:.1?}, all {CHANGES} in {all:.1?}");
    };
    report("from the report to a consumer", |node| !node.findings.is_empty());
    report("from the write of the marks to a consumer", |node| node.episode.is_some());
}

/// By now the aggregator has forgotten the tokens, so the API server reviews each again.
fn reconnect(aggregator: &Running, agents: &mut Agents) {
    let reviews = || stage::sum(aggregator, "partywall_token_reviews_total", "");
    let (meter, before) = (Meter::start(aggregator.id()), reviews());
    agents.reconnect(Duration::ZERO);
    println!("all back {}", agents.await_all());
    println!("meanwhile: {} reviews, {}", reviews() - before, meter.summary());
    let logged = |words| aggregator.output().matches(words).count();
    println!(
        "in the whole run: the Lease lost {} times, {} nodes fallen silent, {} evictions",
        logged("no longer leads"),
        logged("fallen silent"),
        stage::sum(aggregator, "partywall_eviction_attempts_total", ""),
    );
}

/// Each connection is replaced within the hour, and the new one gets memory that has been used.
fn age(aggregator: &Running, agents: &mut Agents) {
    for round in 1..=RENEWALS {
        let meter = Meter::start(aggregator.id());
        agents.reconnect(BETWEEN_RENEWALS);
        agents.await_all();
        println!("each connection replaced in turn, round {round}: {}", meter.summary());
    }
}
