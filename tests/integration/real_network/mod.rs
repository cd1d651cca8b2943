//! Real contention for a link, and real losses on it. They take root, so `scripts/test` runs them by themselves.

mod lab;
mod peers;
mod traffic;

use std::{
    collections::BTreeSet,
    fs,
    net::UdpSocket,
    os::unix::fs::symlink,
    process::Command,
    sync::mpsc,
    thread::sleep,
    time::{Duration, Instant},
};

use nix::{
    sched::{CpuSet, sched_getaffinity, sched_setaffinity},
    unistd::{Pid, gettid},
};
use serde_json::Value;

use crate::support::{
    eventually, host,
    process::{Finish, Running, partywall},
    text, wait_until,
};
use lab::{Lab, Pod};
use traffic::{SINK, Work};

/// `partywall local`, which prints each sample.
struct Agent(Running);

impl Agent {
    /// Returns once it has seen what is usual.
    fn on(lab: &Lab) -> Self {
        let mut command = partywall(&["local", "--output=json", "--host-root", lab.host.root()]);
        command.args(["--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0"]);
        let agent = Self(Running::start(&mut command));
        wait_until("a calm start", || agent.samples().len() > 12);
        assert_eq!(agent.ever_found(), [""; 0].map(str::to_owned).into());
        agent
    }

    fn samples(&self) -> Vec<Value> {
        self.0.output().lines().flat_map(serde_json::from_str).collect()
    }

    fn findings(&self) -> Vec<Value> {
        self.samples().last().unwrap()["findings"].as_array().unwrap().clone()
    }

    /// As `cause subject`, but for the victims.
    fn ever_found(&self) -> BTreeSet<String> {
        let samples = self.samples();
        let findings = samples.iter().flat_map(|it| it["findings"].as_array().unwrap());
        let blames = findings.filter(|it| it["cause"] != "starved-pod");
        blames.map(|it| format!("{} {}", text(&it["cause"]), text(&it["subject"]))).collect()
    }

    /// Returns its message.
    fn await_finding(&self, cause: &str, subject: &str) -> String {
        let is_it = |it: &Value| it["cause"] == cause && it["subject"] == subject;
        let message =
            text(&eventually(cause, || self.findings().into_iter().find(is_it))["message"]);
        println!("{cause}: {message}");
        message
    }

    fn await_calm(&self) {
        wait_until("the findings to end", || self.findings().is_empty());
    }
}

/// By the kernel's count, over five seconds.
fn loss_of(talkers: &[(Pod, Work)]) -> f64 {
    let count = |name| talkers.iter().map(|(pod, _)| pod.network.counter("Tcp", name)).sum::<f64>();
    let before = ["OutSegs", "RetransSegs"].map(count);
    sleep(Duration::from_secs(5));
    let (sent, resent) = (count("OutSegs") - before[0], count("RetransSegs") - before[1]);
    resent / (sent + resent)
}

/// The hog is named, alone. `limit` is given the bits a second that its finding advises.
fn name_the_hog_and_follow_the_advice(
    agent: &Agent,
    hog: &Pod,
    talkers: &[(Pod, Work)],
    annotation: &str,
    limit: impl Fn(f64),
) {
    let message = agent.await_finding("noisy-pod", &hog.uid);
    agent.await_finding("network-saturated", "network");
    let (_, advised) = message.split_once(&format!("kubernetes.io/{annotation}: ")).unwrap();
    let (advised, _) = advised.split_once(',').unwrap();
    let before = loss_of(talkers);
    limit(advised.replace('k', "e3").replace('M', "e6").parse().unwrap());
    agent.await_calm();
    let after = loss_of(talkers);
    println!("at {advised}, the others' loss falls from {before:.4} to {after:.4}");
    assert!(after < before / 5.0);
    let expected = ["network-saturated network".to_owned(), format!("noisy-pod {}", hog.uid)];
    assert_eq!(agent.ever_found(), expected.into());
}

#[test]
#[ignore = "takes root"]
fn a_hog_among_many_pods_is_named_and_one_on_the_hosts_network_is_not() {
    let mut lab = Lab::new();
    lab.provider.limit("out", 60e6);
    lab.add_pod_on_host_network();
    let idle: Vec<_> = (0..40).map(|_| lab.pod()).collect();
    let talkers = lab.talkers(8, 1400);
    let agent = Agent::on(&lab);
    let hog = &idle[20];
    let _flood = traffic::flood(&hog.network, SINK, 1400, 8000.0);
    agent.await_finding("starved-pod", &talkers[0].0.uid);
    name_the_hog_and_follow_the_advice(&agent, hog, &talkers, "egress-bandwidth", |bits| {
        hog.network.limit("eth0", bits);
    });
}

#[test]
#[ignore = "takes root"]
fn a_pod_that_spends_a_limit_on_packets_is_named_though_others_send_more_bytes() {
    let mut lab = Lab::new();
    lab.provider.drop_packets("limit rate over 2000/second burst 200 packets");
    let (talkers, hog) = (lab.talkers(3, 1400), lab.pod());
    let agent = Agent::on(&lab);
    let _flood = traffic::flood(&hog.network, SINK, 8, 3000.0);
    name_the_hog_and_follow_the_advice(&agent, &hog, &talkers, "egress-bandwidth", |bits| {
        hog.network.limit("eth0", bits);
    });
}

#[test]
#[ignore = "takes root"]
fn a_download_that_fills_the_way_in_is_named() {
    let mut lab = Lab::new();
    lab.provider.limit("in", 12e6);
    let (talkers, hog) = (lab.talkers(3, 200), lab.pod());
    let agent = Agent::on(&lab);
    let _download = traffic::download(&hog.network);
    name_the_hog_and_follow_the_advice(&agent, &hog, &talkers, "ingress-bandwidth", |bits| {
        lab.node.limit(&hog.interface, bits);
    });
}

#[test]
#[ignore = "takes root"]
fn a_hog_on_the_hosts_network_gets_no_other_pod_blamed() {
    let mut lab = Lab::new();
    lab.provider.limit("out", 6e6);
    lab.add_pod_on_host_network();
    let (_talkers, chatty, neighbour) = (lab.talkers(3, 1000), lab.pod(), lab.pod());
    let agent = Agent::on(&lab);
    // More than the hog sends, but it stays within the node.
    let _local = traffic::flood(&chatty.network, &format!("{}:9", neighbour.address), 1400, 1500.0);
    let _flood = traffic::flood(&lab.node, SINK, 1400, 800.0);
    agent.await_finding("network-saturated", "network");
    sleep(Duration::from_secs(10));
    assert_eq!(agent.ever_found(), ["network-saturated network".to_owned()].into());
}

#[test]
#[ignore = "takes root"]
fn a_game_server_that_waits_for_a_cpu_is_told_that_it_drops_its_packets_for_that() {
    let mut lab = Lab::new();
    let server = lab.pod();
    let socket = server.network.within(|| UdpSocket::bind("0.0.0.0:7777").unwrap());
    socket.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    let (work, (thread_ids, ids)) = (Work::default(), mpsc::channel());
    let (mut first_id, mut second_id) = (Some(thread_ids.clone()), Some(thread_ids));
    work.repeat(move || {
        first_id.take().map(|to| to.send(gettid()));
        let _ = socket.recv(&mut [0; 1500]);
        let start = Instant::now();
        while start.elapsed() < Duration::from_micros(200) {}
        Some(())
    });
    let game = ids.recv().unwrap();
    fs::create_dir(server.process.join("task")).unwrap();
    let thread = format!("/proc/{}/task/{game}", std::process::id());
    symlink(thread, server.process.join(format!("task/{game}"))).unwrap();
    let _players = traffic::flood(&lab.servers, &format!("{}:7777", server.address), 1000, 300.0);
    let agent = Agent::on(&lab);

    work.repeat(move || second_id.take().map_or(Some(()), |to| to.send(gettid()).ok()));
    let allowed = sched_getaffinity(Pid::from_raw(0)).unwrap();
    let mut one_cpu = CpuSet::new();
    one_cpu.set((0..CpuSet::count()).find(|cpu| allowed.is_set(*cpu).unwrap()).unwrap()).unwrap();
    [game, ids.recv().unwrap()].iter().for_each(|id| sched_setaffinity(*id, &one_cpu).unwrap());
    let renice = |nice| Command::new("renice").args([nice, "-p", &game.to_string()]).succeeds();
    renice("19");
    let message = agent.await_finding("starved-pod", &server.uid);
    assert!(message.contains("UDP packets that reach it, because it waits for a CPU"));

    // What a higher request does.
    renice("0");
    agent.await_calm();
    let dropped = server.network.counter("Udp", "RcvbufErrors");
    sleep(Duration::from_secs(3));
    assert!(server.network.counter("Udp", "RcvbufErrors") <= dropped);
}

/// No ENA device is to be had, so a veth answers in its place.
#[test]
#[ignore = "takes root"]
fn a_drivers_statistics_are_read_with_no_privilege_on_the_hosts_network() {
    let lab = Lab::new();
    host::write(lab.root(), "sys/class/net/eth0/device/uevent", "DRIVER=ena\n");
    let recording = lab.root().join("recording");
    let mut record = lab.node.command("setpriv");
    record.args(["--bounding-set=-all", env!("CARGO_BIN_EXE_partywall"), "record", "--for=5s"]);
    record.arg("--host-root").arg(lab.root()).arg(&recording).succeeds();
    let recorded = fs::read_to_string(recording).unwrap();
    assert!(recorded.contains(r#""calls/ethtool/eth0":"peer_ifindex "#), "{recorded}");
}
