//! Four agents with a Node and one standalone, each with a TLS stream, beside `node_exporter`.

use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    sync::{Arc, Mutex},
    thread::sleep,
    time::{Duration, Instant},
};

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use tempfile::TempDir;

use crate::{
    cgroups::{Cgroups, Kind},
    machine::{self, Shape},
    meter::{Meter, scraping},
    sandboxes, stage,
    support::{
        cluster::node,
        marked::Marked,
        process::{Finish, binary},
        prometheus::Server,
        standalone::Site,
        tool, wait_until,
    },
};

const NODES: [&str; 4] = ["this-machine", "with-30-pods", "large", "with-250-pods"];
const PODS: [usize; 2] = [30, 250];

/// As after a boot. How much of a program is resident depends on how it came into the page cache.
/// Pages that another process has mapped stay there.
fn drop_from_page_cache(program: &str) {
    let path = tool("sh").args(["-c", r#"command -v "$0""#, program]).succeeds();
    let file = File::open(path.trim()).unwrap();
    file.sync_all().unwrap();
    posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
}

pub(crate) fn run(span: Duration) {
    drop_from_page_cache(&binary());
    drop_from_page_cache("prometheus-node-exporter");
    let [usual, large, full, dense] = [(); 4].map(|()| TempDir::new().unwrap());
    let cgroups = [(&usual, PODS[0]), (&large, PODS[1])]
        .map(|(it, pods)| Cgroups::shown_in(it.path(), Kind::Pods, pods));
    // One pod in ten is throttled.
    let _workers: Vec<_> = (cgroups.iter().zip(PODS))
        .flat_map(|(cgroups, pods)| (0..pods).map(|pod| cgroups.work(pod, pod % 10 == 9)))
        .collect();
    fs::create_dir(full.path().join("sys")).unwrap();
    symlink(large.path().join("sys/fs"), full.path().join("sys/fs")).unwrap();
    for path in ["proc", "sys/block"] {
        fs::create_dir_all(dense.path().join("sys")).unwrap();
        for root in [&usual, &full, &dense] {
            symlink(format!("/{path}"), root.path().join(path)).unwrap();
        }
    }
    let shape = Shape { cpus: 192, volumes: 1..32, pods: 250, is_contended: false, steal: 0.002 };
    let shape = Arc::new(Mutex::new(shape));
    let _machine = machine::run(large.path(), Arc::clone(&shape), Duration::from_millis(100));

    let cluster = stage::cluster(0, "");
    fs::write(cluster.path("config.yaml"), "").unwrap();
    let (aggregator, _) = stage::aggregator(&cluster, 0);
    let [usual_root, large_root, full_root] =
        [&usual, &large, &full].map(|it| it.path().to_str().unwrap());
    let roots = ["/", usual_root, large_root, full_root];
    let agents = [0, 1, 2, 3].map(|at| {
        cluster.api.create(&node(NODES[at]));
        let servers = [&*cluster.api_server, &aggregator.address("grpc_listen")];
        cluster.secure_agent(NODES[at], roots[at], servers)
    });
    let _sandboxes = sandboxes::run(dense.path(), 1000, 10);
    let mut site = Site::new("tenants: [{preset: e2b}]");
    let _standalone_aggregator = site.aggregator();
    let standalone = site.agent("with-1000-sandboxes", dense.path().to_str().unwrap());
    let all: Vec<_> =
        NODES.into_iter().zip(&agents).chain([("with-1000-sandboxes", &standalone)]).collect();
    let exporter = Server::node_exporter();
    let addresses =
        all.iter().map(|(_, it)| it.address("listen")).chain([exporter.address.clone()]);
    let _scrapers: Vec<_> = addresses.map(|address| scraping(&address)).collect();
    NODES.iter().for_each(|name| drop(cluster.node_when(name, "ok", Marked::is_ok)));
    for (_, agent) in &all {
        wait_until("a stream", || agent.metric("partywall_aggregator_streams") == Some(1.0));
    }
    sleep(Duration::from_secs(25));

    let written =
        || [cluster.api.list("/api/v1/nodes"), cluster.api.list("/api/v1/events")].concat();
    let attempts = || -> f64 {
        agents.iter().map(|agent| stage::sum(agent, "partywall_node_writes_total", "")).sum()
    };
    let attempts_before = attempts();
    let (before, peer) = (written(), Meter::start(exporter.process.id()));
    let meters: Vec<_> = all.iter().map(|(name, agent)| (name, Meter::start(agent.id()))).collect();
    sleep(span);
    println!("node_exporter: {}", peer.summary());
    for (name, meter) in &meters {
        let [cpu, memory] = [Meter::millicores, Meter::resident].map(|of| of(meter) / of(&peer));
        println!("{name}: {}; {cpu:.2} and {memory:.2} times node_exporter's", meter.summary());
    }
    for at in [1, 3] {
        let throttled = stage::sum(&agents[at], "partywall_finding", "self-throttled");
        println!("{}: {throttled} pods are reported as throttled", NODES[at]);
    }
    let after = written();
    let changed =
        before.iter().chain(&after).filter(|it| before.contains(it) != after.contains(it));
    println!("Nodes and Events written: {}", changed.cloned().collect::<serde_json::Value>());
    println!("attempts to write a Node: {attempts_before} at the start, {} at the end", attempts());

    shape.lock().unwrap().is_contended = true;
    let _neighbours = [cgroups[1].spin(0, 6), cgroups[1].spin(1, 2)];
    let is_named = || stage::sum(&agents[2], "partywall_finding", "noisy-pod") > 0.0;
    let onset = Instant::now();
    wait_until("the finding", is_named);
    println!("large: a noisy pod is named after {:.0?}", onset.elapsed());
    let meter = Meter::start(agents[2].id());
    sleep(span / 3);
    println!("large, with a noisy pod: {}; it is still named: {}", meter.summary(), is_named());
}
