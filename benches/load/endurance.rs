//! Both roles, with a sample every 50 ms, while pods, disks, nodes and consumers come and go.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    thread::sleep,
    time::{Duration, Instant},
};

use partywall::v1;
use tempfile::TempDir;

use crate::{
    agents::Agents,
    cgroups::{Cgroups, Kind},
    fleet,
    machine::{self, Shape},
    meter::{Meter, scraping},
    stage,
    support::{api::Api, cluster::node, grpc::Grpc, process::Running, repeating::Repeating},
};

const NODES: usize = 100;
const PODS: usize = 30;
const ROWS: u32 = 15;
const SECOND: Duration = Duration::from_secs(1);

pub(crate) fn run(span: Duration) {
    let root = TempDir::new().unwrap();
    let cgroups = Cgroups::shown_in(root.path(), Kind::Pods, PODS);
    let shape = Shape { cpus: 16, volumes: 1..8, pods: PODS, is_contended: false, steal: 0.0 };
    let shape = Arc::new(Mutex::new(shape));
    let _machine = machine::run(root.path(), Arc::clone(&shape), SECOND / 20);
    let cluster = stage::cluster(NODES, "sampleInterval: 50ms");
    let (aggregator, agents) = stage::aggregator(&cluster, NODES);
    cluster.api.create(&node("real"));
    let servers = [&*cluster.api_server, &aggregator.address("grpc_listen")];
    let agent = cluster.secure_agent("real", root.path().to_str().unwrap(), servers);

    let _load = [
        Repeating::every(SECOND, change_the_host(cgroups, shape)),
        Repeating::every(SECOND / 5, stage::churn(cluster.api.clone(), NODES)),
        Repeating::every(SECOND, replace_a_node(cluster.api.clone(), agents)),
        Repeating::every(
            SECOND,
            replace_a_consumer(cluster.grpc(&aggregator, &cluster.consumer_token())),
        ),
        scraping(&agent.address("listen")),
        scraping(&aggregator.address("listen")),
    ];
    println!("MiB, descriptors and series\nminute  agent             aggregator");
    let start = Instant::now();
    for row in 1..=ROWS {
        sleep(start + span * row / ROWS - Instant::now());
        println!(
            "{:6.1}  {}  {}",
            start.elapsed().as_secs_f64() / 60.0,
            size(&agent),
            size(&aggregator)
        );
    }
    println!(
        "{} samples, {} verdicts, {} reports, {} rounds",
        stage::sum(&agent, "partywall_samples_total", ""),
        agent.output().matches("the verdict has changed").count(),
        stage::sum(&aggregator, "partywall_reports_total", ""),
        stage::sum(&aggregator, "partywall_plans_total", ""),
    );
}

fn size(role: &Running) -> String {
    let series = role.get("/metrics").1.lines().filter(|line| !line.starts_with('#')).count();
    let meter = Meter::start(role.id());
    format!("{:5.1} {:4} {series:5}", meter.resident(), meter.descriptors())
}

/// A pod is replaced each second and a disk every five. Steal comes for 20 s in each two minutes.
fn change_the_host(cgroups: Cgroups, shape: Arc<Mutex<Shape>>) -> impl FnMut() {
    let mut second = 0;
    move || {
        cgroups.remove(second);
        cgroups.add(second + PODS);
        second += 1;
        let mut shape = shape.lock().unwrap();
        shape.volumes = 1 + second / 5..8 + second / 5;
        shape.steal = if (30..50).contains(&(second % 120)) { 0.3 } else { 0.002 };
    }
}

/// Twenty more nodes live for 20 s each, in a pool that changes every 100 s.
fn replace_a_node(api: Api, mut agents: Agents) -> impl FnMut() {
    let mut number = 2 * NODES;
    move || {
        number += 1;
        api.create(&fleet::node(number, 16));
        agents.add(number, stage::token(&api, number));
        agents.remove(number - 20);
        api.delete_all([&stage::reference(number - 20)], 0);
    }
}

/// Each lives for ten seconds, and stops reading after its first few messages.
fn replace_a_consumer(grpc: Grpc) -> impl FnMut() {
    let mut watches = VecDeque::new();
    move || {
        let mut watch = grpc.watch(v1::WatchRequest::default()).unwrap();
        watch.by_ref().take(fastrand::usize(..NODES)).for_each(drop);
        watches.push_front(watch);
        watches.truncate(10);
    }
}
