use super::*;
use crate::{
    detect::LoopTimes,
    model::{Gauge, PeerMedian},
};

const IDLE: f64 = 0.05;
const BUSY: f64 = 0.7;
const SLOW: [&str; 1] = ["slow-host cpu"];
const NOTHING: [&str; 0] = [];

impl Node {
    fn marking_slow_hosts() -> Self {
        let config = Config::parse("cpu: {markSlowHosts: true}").unwrap();
        Self { monitor: Monitor::new(&config, 0), now: Moment::START }
    }

    fn among_peers_at(&mut self, clock_ns: f64) {
        let peers = PeerMedian { gauge: Gauge::ClockLoop, median: clock_ns / 1e9, nodes: 7 };
        self.monitor
            .handle_guidance(Some(Guidance { peer_medians: vec![peers], ..<_>::default() }));
    }

    /// The node's own work slows the loops as well. Returns the last findings.
    fn minutes(&mut self, minutes: u32, busy: f64, clock_ns: f64) -> Vec<String> {
        let loops = LoopTimes {
            clock_ns: clock_ns * (1.0 + busy),
            core_ns: 1.0 + 2.0 * busy,
            memory_ns: None,
        };
        let (rates, mut found) = (cpus(&[(8, busy, 0.0)]), Vec::new());
        for _ in 0..5 * minutes {
            self.pass(11, &rates);
            found = self.pass(1, &Rates { loops: Some(loops), ..rates.clone() });
        }
        found
    }
}

#[test]
fn a_host_that_stays_slower_than_it_was_is_advice_across_a_restart() {
    let mut node = Node::new();
    assert_eq!(node.minutes(30, IDLE, 2.0), NOTHING);
    assert_eq!(node.minutes(5, IDLE, 2.8), NOTHING, "it has not lasted");
    assert_eq!(node.minutes(5, IDLE, 2.8), SLOW);
    assert!(
        node.finding(Cause::SlowHost)
            .message
            .contains("clock loop takes 40% longer than it used to")
    );
    assert_eq!(node.minutes(600, IDLE, 2.8), SLOW);
    let mut node = node.restarted();
    assert_eq!(
        (node.minutes(6, IDLE, 2.8), node.state()),
        (SLOW.map(Into::into).into(), State::Ok)
    );

    node.monitor.handle_node(NodeFacts { rebaseline: Some("1".into()), ..<_>::default() });
    assert_eq!(node.minutes(30, IDLE, 2.8), NOTHING);
}

#[test]
fn a_host_that_was_born_slow_shows_only_beside_its_peers() {
    let mut node = Node::new();
    assert_eq!(node.minutes(30, IDLE, 2.8), NOTHING);
    node.among_peers_at(2.1);
    assert_eq!(node.minutes(1, IDLE, 2.8), SLOW);
    assert!(node.finding(Cause::SlowHost).message.contains("median of 7 nodes"));
}

#[test]
fn a_host_that_has_only_become_like_its_peers_is_not_slow() {
    let mut node = Node::new();
    node.among_peers_at(2.9);
    node.minutes(30, IDLE, 2.0);
    assert_eq!(node.minutes(30, IDLE, 2.8), NOTHING);
}

#[test]
fn own_load_is_never_the_hosts_fault_and_in_the_end_is_a_blind_spot() {
    let mut node = Node::marking_slow_hosts();
    node.among_peers_at(2.1);
    node.minutes(30, IDLE, 2.0);
    let is_blind = |node: &Node| node.monitor.status().report.blind_spots.contains(&Signal::Speed);
    assert!(node.minutes(30, BUSY, 2.0).is_empty() && !is_blind(&node));
    assert!(node.minutes(40, BUSY, 2.0).is_empty() && is_blind(&node));
}

#[test]
fn in_a_pool_that_opts_in_it_is_a_breach_which_no_drain_ends() {
    let mut node = Node::marking_slow_hosts();
    node.minutes(30, 0.15, 2.0);
    node.minutes(12, 0.15, 3.0);
    assert_eq!(node.state(), State::Breached);
    for (minutes, busy) in [(120, BUSY), (1, 0.0), (40, 0.0)] {
        node.minutes(minutes, busy, 3.0);
        assert_eq!(node.state(), State::Breached);
    }
    node.minutes(12, 0.0, 2.0);
    assert_eq!(node.state(), State::Ok);
}
