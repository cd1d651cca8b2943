//! The counters are made up. `tests/integration/real_network` has real packets.

use super::scene::Scene;
use crate::model::{Cause, Gauge, Signal, State};

const SNMP: &str = "Ip: InReceives\nIp: {}\nTcp: ActiveOpens OutSegs RetransSegs\nTcp: {} {} {}\n\
                    Udp: InDatagrams RcvbufErrors\nUdp: {} {}\n";
const PACKET_BYTES: f64 = 1250.0;
const NOTHING: [&str; 0] = [];
const LOSSY: [&str; 1] = ["lossy-network network"];
const SATURATED: [&str; 1] = ["network-saturated network"];
const CLEAN_PEERS: [(Gauge, f64); 1] = [(Gauge::PacketLoss, 0.0001)];

/// Packets a second. A hundred are 1 Mbit/s.
#[derive(Clone, Copy, Default)]
struct Work {
    tcp: f64,
    loss: f64,
    connections: f64,
    udp_sent: f64,
    udp_received: f64,
    udp_dropped: f64,
}

fn tcp(tcp: f64, loss: f64) -> Work {
    Work { tcp, loss, ..Work::default() }
}

fn flood(udp_sent: f64) -> Work {
    Work { udp_sent, ..Work::default() }
}

fn uid(pod: usize) -> String {
    format!("{pod:08}-0000-0000-0000-000000000000")
}

impl Scene {
    fn with_network(host: Work, pods: &[Work]) -> Self {
        let mut scene = Self::new(4, "");
        scene.file("sys/class/net/eth0/device/uevent", "DRIVER=virtio_net\n");
        scene.network(host, pods);
        scene
    }

    fn network(&mut self, host: Work, pods: &[Work]) {
        let sent = |work: &Work| work.tcp + work.udp_sent;
        let received = |work: &Work| work.udp_received + work.udp_dropped;
        let all = || pods.iter().chain([&host]);
        self.namespace(
            1,
            host,
            [all().map(sent).sum(), all().map(received).sum()],
            "veth: 0 0 0 0 0 0 0 0 9 9\n",
        );
        for (number, work) in pods.iter().enumerate() {
            let (cgroup, process) = (format!("kubepods/pod{}", uid(number)), 100 + number as u32);
            self.uses(&cgroup, 0.01, 0.0);
            self.file(&format!("proc/{process}/cgroup"), &format!("0::/{cgroup}/app\n"));
            self.namespace(process, *work, [sent(work), received(work)], "");
        }
    }

    fn namespace(&mut self, process: u32, work: Work, [sent, received]: [f64; 2], more: &str) {
        let dev =
            format!("  lo: 0 0 0 0 0 0 0 0 0 0\n  eth0: {{}} {{}} 0 0 0 0 0 0 {{}} {{}}\n{more}");
        let rates = [PACKET_BYTES * received, received, PACKET_BYTES * sent, sent];
        self.rising(&format!("proc/{process}/net/dev"), &dev, &rates);
        let resent = work.tcp * work.loss;
        let rates = [
            received,
            work.connections,
            work.tcp - resent,
            resent,
            work.udp_received,
            work.udp_dropped,
        ];
        self.rising(&format!("proc/{process}/net/snmp"), SNMP, &rates);
    }

    fn pods(&mut self, pods: &[Work]) {
        self.network(Work::default(), pods);
    }

    fn blamed_in(&mut self, seconds: u32) -> Vec<String> {
        self.pass(seconds).into_iter().filter(|it| !it.starts_with("starved-pod")).collect()
    }
}

/// After a minute in which each of them has sent 2 Mbit/s with no loss.
fn calm(pods: usize) -> Scene {
    let mut scene = Scene::with_network(Work::default(), &vec![tcp(200.0, 0.0); pods]);
    assert_eq!(scene.pass(60), NOTHING);
    scene
}

fn beside(hog: Work, others: Work) -> Vec<Work> {
    vec![hog, others, others, others]
}

#[test]
fn a_hog_is_named_across_a_restart_and_marks_its_node_until_the_loss_ends() {
    let mut scene = calm(4);
    scene.pods(&beside(flood(4000.0), tcp(150.0, 0.05)));
    let blamed = ["network-saturated network".to_owned(), format!("noisy-pod {}", uid(0))];
    assert_eq!(scene.blamed_in(20), blamed);
    assert!(scene.message(Cause::NoisyPod).contains("sends 40 Mbit/s, 90% of the node's traffic"));
    scene.pass(60);
    assert_eq!(scene.state(), State::Breached);
    scene.restart_the_agent();
    assert_eq!((scene.blamed_in(300), scene.state()), (blamed.to_vec(), State::Breached));
    scene.pods(&beside(flood(1000.0), tcp(200.0, 0.0)));
    scene.pass(800);
    assert_eq!(scene.state(), State::Ok);
}

#[test]
fn a_hog_is_named_though_it_leaves_the_others_next_to_nothing() {
    let mut scene = calm(4);
    scene.pods(&beside(flood(40e3), tcp(2.0, 0.6)));
    assert!(scene.pass(30).contains(&format!("noisy-pod {}", uid(0))));
}

#[test]
fn the_hosts_clean_probes_of_its_own_pods_do_not_hide_a_hog() {
    let probes = Work { connections: 5.0, ..tcp(30.0, 0.0) };
    for loss in [0.006, 0.11] {
        let mut scene = Scene::with_network(probes, &[tcp(200.0, 0.0); 4]);
        scene.pass(60);
        scene.network(probes, &beside(flood(4000.0), tcp(150.0, loss)));
        scene.pass(100);
        assert_eq!(scene.state(), State::Breached, "{loss}");
    }
}

#[test]
fn a_loss_that_comes_in_bursts_or_hovers_at_the_threshold_is_never_learned_as_usual() {
    for (on, off) in [(tcp(150.0, 0.04), tcp(200.0, 0.0)), (tcp(150.0, 0.009), tcp(150.0, 0.004))] {
        let mut scene = calm(4);
        let mut round = || {
            scene.pods(&beside(flood(6000.0), on));
            let found = scene.pass(6);
            scene.pods(&beside(flood(0.0), off));
            [found, scene.pass(6)].concat()
        };
        let found: Vec<_> = (0..100).map(|_| round()).collect();
        assert!(
            found[95..].concat().contains(&format!("noisy-pod {}", uid(0))),
            "{}: {found:?}",
            on.loss
        );
    }
}

#[test]
fn a_link_that_was_never_seen_without_loss_gets_no_node_marked() {
    let mut scene = Scene::with_network(Work::default(), &beside(flood(800.0), tcp(160.0, 0.04)));
    scene.pass(300);
    assert!(scene.message(Cause::NetworkSaturated).contains("may be faulty instead"));
    assert_eq!(scene.state(), State::Ok);
}

#[test]
fn a_link_that_all_fill_alike_blames_no_pod_and_never_the_host() {
    let mut scene = calm(4);
    scene.tell_of_peers(&CLEAN_PEERS);
    scene.pods(&[tcp(500.0, 0.03); 4]);
    assert_eq!((scene.pass(600), scene.state()), (SATURATED.map(Into::into).into(), State::Ok));
}

#[test]
fn a_load_that_creeps_up_to_a_limit_never_marks_the_node() {
    let mut scene = calm(4);
    scene.tell_of_peers(&CLEAN_PEERS);
    for step in 0..100 {
        let rate = 450.0 + f64::from(step);
        scene.pods(&[tcp(rate, (1.0 - 500.0 / rate).max(0.0)); 4]);
        scene.pass(30);
        assert_eq!(scene.state(), State::Ok);
    }
}

#[test]
fn a_spent_burst_allowance_is_no_lossy_link() {
    let mut scene = Scene::with_network(Work::default(), &[tcp(100e3, 0.0); 4]);
    scene.tell_of_peers(&CLEAN_PEERS);
    scene.pass(600);
    scene.pods(&[tcp(18e3, 0.02); 4]);
    assert_eq!(scene.pass(600), SATURATED);
    assert!(scene.message(Cause::NetworkSaturated).contains("burst allowance may be spent"));
}

#[test]
fn a_lossy_link_marks_its_node_only_where_peers_lose_far_less() {
    for (peers, found, state) in [
        (&[][..], &LOSSY[..], State::Ok),
        (&CLEAN_PEERS[..], &LOSSY[..], State::Breached),
        (&[(Gauge::PacketLoss, 0.03)][..], &[][..], State::Ok),
    ] {
        let mut scene = calm(4);
        scene.tell_of_peers(peers);
        scene.pods(&[tcp(160.0, 0.04); 4]);
        assert_eq!(scene.pass(120), found);
        assert_eq!(scene.state(), state);
    }
}

#[test]
fn a_service_that_is_down_for_all_pods_marks_no_node() {
    let mut scene = calm(4);
    scene.tell_of_peers(&CLEAN_PEERS);
    scene.pods(&[tcp(3.0, 0.7); 4]);
    scene.pass(300);
    assert_eq!(scene.state(), State::Ok);
}

#[test]
fn a_pod_that_always_sent_most_is_not_blamed_for_a_link_that_turns_lossy() {
    let mut scene = Scene::with_network(Work::default(), &beside(flood(3000.0), tcp(200.0, 0.0)));
    scene.pass(60);
    scene.pods(&beside(flood(3000.0), tcp(160.0, 0.04)));
    assert_eq!(scene.pass(120), LOSSY);
}

#[test]
fn a_lossy_node_stays_breached_across_a_restart_and_emptying_it_proves_nothing() {
    let mut scene = calm(12);
    scene.tell_of_peers(&CLEAN_PEERS);
    scene.pods(&[tcp(160.0, 0.04); 12]);
    scene.pass(120);
    scene.restart_the_agent();
    scene.tell_of_peers(&CLEAN_PEERS);
    assert_eq!((scene.pass(300), scene.state()), (LOSSY.map(Into::into).into(), State::Breached));
    scene.pods(&[Work::default(); 12]);
    scene.pass(500);
    assert_eq!(scene.state(), State::Unknown);
    scene.pods(&[tcp(200.0, 0.0); 12]);
    scene.pass(30);
    assert_eq!(scene.state(), State::Ok);
}

#[test]
fn players_on_bad_wifi_are_neither_the_nodes_fault_nor_a_neighbours() {
    let kubelet = tcp(20.0, 0.0);
    let mut scene = Scene::with_network(kubelet, &[tcp(200.0, 0.0); 4]);
    scene.tell_of_peers(&CLEAN_PEERS);
    scene.pass(60);
    scene.network(kubelet, &[tcp(200.0, 0.03); 4]);
    assert_eq!(scene.pass(600), NOTHING);
    scene.network(kubelet, &beside(flood(4000.0), tcp(400.0, 0.04)));
    assert_eq!(scene.pass(600), NOTHING);
}

#[test]
fn one_lossy_service_is_no_reason_to_blame_a_pod_that_sends_much() {
    let mut scene = Scene::with_network(Work::default(), &[Work::default(), tcp(200.0, 0.04)]);
    assert_eq!(scene.pass(120), NOTHING);
    scene.pods(&[flood(4000.0), tcp(200.0, 0.04)]);
    assert_eq!(scene.pass(120), NOTHING);

    let mut scene = calm(3);
    scene.pods(&[flood(4000.0), tcp(200.0, 0.04), tcp(200.0, 0.0)]);
    assert_eq!(scene.pass(120), NOTHING);

    let mut scene = calm(4);
    scene.pods(&beside(tcp(4000.0, 0.04), tcp(200.0, 0.0)));
    assert_eq!(scene.pass(120), NOTHING);
}

#[test]
fn a_calm_node_is_read_through_a_few_pods_and_a_hog_among_250_is_still_found() {
    let mut pods = vec![Work::default(); 250];
    pods[100..120].fill(tcp(50.0, 0.0));
    let mut scene = Scene::with_network(Work::default(), &pods);
    scene.pass(60);
    scene.reads_of_networks();
    assert_eq!(scene.pass(260), NOTHING);
    assert_eq!(scene.reads_of_networks(), 70, "seven namespaces every 26 s");
    pods[100..120].fill(tcp(40.0, 0.08));
    pods[7] = flood(9000.0);
    scene.pods(&pods);
    assert!(scene.pass(60).contains(&format!("noisy-pod {}", uid(7))));
}

#[test]
fn a_pod_is_told_of_the_udp_that_it_drops_only_where_it_waits_for_a_cpu() {
    let game = Work { udp_received: 900.0, udp_dropped: 100.0, ..Work::default() };
    let cgroup = format!("kubepods/pod{}", uid(0));
    let mut scene = Scene::with_network(Work::default(), &[game]);
    scene.process(100, &cgroup, 0.9, 0.01);
    assert_eq!(scene.pass(60), NOTHING);
    scene.process(100, &cgroup, 0.5, 0.15);
    assert_eq!(scene.pass(30), [format!("starved-pod {}", uid(0))]);
    let said =
        "drops 10% of the UDP packets that reach it, because it waits for a CPU 15% of the time";
    assert!(scene.message(Cause::StarvedPod).contains(said));

    scene.uses(&cgroup, 0.5, 0.5);
    scene.pass(30);
    assert_eq!(scene.pass(10), [format!("self-throttled {}", uid(0))]);
    assert!(scene.message(Cause::SelfThrottled).contains("For that it drops 10% of the UDP"));
}

#[test]
fn a_full_conntrack_table_or_backlog_is_named_and_is_no_lossy_link() {
    let conntrack =
        "entries insert_failed drop early_drop\n00040000 {} {} 00000000\n00040000 0 0 0\n";
    let mut scene = calm(4);
    scene.rising("proc/1/net/stat/nf_conntrack", conntrack, &[20.0, 20.0]);
    scene.rising("proc/1/net/softnet_stat", "{} {} 00000000\n", &[1e5, 20.0]);
    assert_eq!(scene.pass(60), NOTHING);

    scene.rising("proc/1/net/stat/nf_conntrack", conntrack, &[20.0, 70.0]);
    scene.pods(&[tcp(160.0, 0.04); 4]);
    assert_eq!(scene.pass(120), SATURATED);
    assert!(
        scene.message(Cause::NetworkSaturated).contains("full at 262144 entries, and drops 50")
    );

    scene.rising("proc/1/net/stat/nf_conntrack", conntrack, &[0.0, 0.0]);
    scene.rising("proc/1/net/softnet_stat", "{} {} 00000000\n", &[1e5, 2e3]);
    assert_eq!(scene.pass(60), SATURATED);
    assert!(scene.message(Cause::NetworkSaturated).contains("CPUs fall behind, and drop 2.0%"));
}

#[test]
fn enas_allowances_are_a_blind_spot_or_name_the_limit() {
    let on_ena = || {
        let mut scene = Scene::with_network(Work::default(), &[tcp(5000.0, 0.0); 4]);
        scene.file("sys/class/net/eth0/device/uevent", "DRIVER=ena\nPCI_CLASS=20000\n");
        scene
    };
    let mut in_a_pod = on_ena();
    in_a_pod.pass(30);
    assert!(in_a_pod.is_blind_to(Signal::NetworkAllowances));

    let (mut scene, statistics) =
        (on_ena(), "tx_timeout 0\nbw_out_allowance_exceeded {}\npps_allowance_exceeded 7");
    scene.rising("calls/ethtool/eth0", statistics, &[50.0]);
    assert_eq!(scene.pass(60), NOTHING, "short bursts are queued on most nodes");
    assert!(!scene.is_blind_to(Signal::NetworkAllowances));
    scene.rising("calls/ethtool/eth0", statistics, &[3000.0]);
    assert_eq!(scene.pass(30), SATURATED);
    assert!(scene.message(Cause::NetworkSaturated).contains("allowance for outbound bandwidth"));
}

#[test]
fn what_cannot_be_read_is_a_blind_spot() {
    let mut scene = Scene::new(4, "");
    scene.pass(20);
    assert!(scene.is_blind_to(Signal::Network));

    let mut confined = Scene::with_network(tcp(20.0, 0.0), &[]);
    confined.file("proc/1/mountinfo", "9 1 8:0 /log /dev/termination-log rw - ext4 /dev/sda rw");
    confined.pass(20);
    assert!(confined.is_blind_to(Signal::Network), "its own pod's network is not the node's");

    let mut scene = Scene::with_network(Work::default(), &[]);
    scene.uses(&format!("kubepods/pod{}", uid(0)), 0.1, 0.0);
    scene.pass(20);
    assert!(!scene.is_blind_to(Signal::Network) && scene.is_blind_to(Signal::PodNetwork));
}
