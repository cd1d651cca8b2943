//! Single rules of the executor. The simulation in `aggregator/tests` tries them together.

mod gate;

use std::sync::Arc;

use super::*;
use crate::{
    model::{Cause, Hardness},
    rebalance::{
        plan::{
            Refusal,
            tests::{breach, pod, pool, quarantined, stolen},
        },
        view::{Node, Pod},
    },
};

struct Rig {
    config: Config,
    executor: Executor,
    now: Moment,
    nodes: Vec<Node>,
    pods: Vec<Pod>,
    ledger: Stored,
    eviction_answer: Answer,
}

impl Rig {
    /// Ten nodes, of which the first is quarantined and holds `pods`.
    fn new(pods: Vec<Pod>) -> Self {
        let mut nodes = stolen(pool("a", 10), 1);
        quarantined(&mut nodes[0]);
        let ledger = Stored { version: None, ledger: Some(Ledger::default()) };
        let config = Config { mode: Mode::Rebalance, ..Config::default() };
        let executor = Executor::new(&config);
        let mut rig = Self {
            config,
            executor,
            now: Moment::START,
            nodes,
            pods,
            ledger,
            eviction_answer: Answer::Done,
        };
        rig.restart();
        rig
    }

    fn restart(&mut self) {
        self.executor = Executor::new(&self.config);
        self.executor.hear(self.now, self.ledger.clone());
    }

    fn plan_after(&mut self, seconds: u64) -> Plan {
        self.now = self.now + Duration::from_secs(seconds);
        let (nodes, pods) = (self.nodes.clone(), self.pods.iter().cloned().map(Arc::new).collect());
        let nodes_version = nodes.iter().map(|node| node.version).max().unwrap();
        self.executor
            .round(self.now, ClusterView { nodes, nodes_version, pods, ..ClusterView::default() })
    }

    /// Runs a round. Returns its writes to Nodes and its evictions, and what its first move waits for.
    fn after(&mut self, seconds: u64) -> (Vec<String>, String) {
        let plan = self.plan_after(seconds);
        let mut done = Vec::new();
        while let Some(command) = self.executor.next_command() {
            let answer = match &command {
                Command::Record { ledger, version } => {
                    let version = version.unwrap_or(0) + 1;
                    self.ledger = Stored {
                        version: Some(version),
                        ledger: Ledger::parse(&ledger.text()).ok(),
                    };
                    Answer::Recorded(version)
                }
                Command::Direct { node, directive, .. } => {
                    done.push(format!(
                        "{} {}",
                        directive.as_ref().map_or("release", Into::into),
                        node.name
                    ));
                    Answer::Done
                }
                Command::Evict(eviction) => {
                    done.push(format!("evict {}", eviction.pod.name));
                    self.eviction_answer.clone()
                }
                Command::Hold(placeholder) => {
                    done.push(format!("hold {}", placeholder.pod.name));
                    Answer::Done
                }
                Command::Vacate { name, .. } => {
                    done.push(format!("vacate {name}"));
                    Answer::Done
                }
                Command::Unmark { .. } => unreachable!(),
            };
            self.executor.answer(command, &answer);
        }
        (done, plan.steps.iter().find_map(|step| step.waits.clone()).unwrap_or_default())
    }

    fn evicts_after_settling(&mut self) -> Vec<String> {
        assert_eq!([self.after(0).1, self.after(299).1], ["settling"; 2]);
        self.after(1).0
    }

    /// The first pod goes, and its replacement is on `node`.
    fn replace(&mut self, node: &str, ready: bool) {
        let old = self.pods.remove(0);
        let (uid, node) = (format!("{}-new", old.uid), Some(node.into()));
        self.pods.push(Pod { uid, node, ready, terminating: false, created: 1, ..old });
    }
}

fn replicas(count: usize) -> Vec<Pod> {
    let replica = |at| Pod {
        name: format!("web-{at}"),
        uid: format!("web-{at}"),
        ready: true,
        ..pod("web", "a00", 100)
    };
    (0..count).map(replica).collect()
}

#[test]
fn a_version_1_ledger_opens_whole_and_a_later_one_is_refused() {
    let stored = include_str!("ledger-v1.json").trim();
    assert_eq!(Ledger::parse(stored).unwrap().text(), stored);
    let later = Ledger::parse(r#"{"version":2,"slots":[]}"#).unwrap_err();
    assert_eq!(later, "it is in version 2, and this release reads 1");
}

#[test]
fn the_next_pod_waits_for_a_ready_replacement_and_then_the_cool_down() {
    let mut rig = Rig::new(replicas(2));
    assert_eq!(rig.evicts_after_settling(), ["evict web-0"]);
    rig.replace("a01", false);
    assert_eq!([rig.after(1).1, rig.after(500).1], ["workload-moving"; 2]);
    rig.pods[1].ready = true;
    assert_eq!([rig.after(1).1, rig.after(59).1], ["cool-down"; 2]);
    assert_eq!(rig.after(1).0, ["evict web-1"]);
}

#[test]
fn a_replacement_that_vanishes_is_no_success_unless_none_follows() {
    for (has_successor, outcome) in [(true, Outcome::Stopped), (false, Outcome::Replaced)] {
        let mut rig = Rig::new(replicas(2));
        rig.evicts_after_settling();
        rig.replace("a01", false);
        rig.after(1);
        let rejected = rig.pods.pop().unwrap();
        assert_eq!(rig.after(1).1, "workload-moving");
        rig.pods.extend(has_successor.then(|| Pod { uid: "next".into(), ..rejected }));
        rig.after(600);
        assert_eq!(rig.ledger.ledger.unwrap().journal.iter().last().unwrap().outcome, outcome);
    }
}

#[test]
fn a_node_that_recovers_repels_until_the_replacement_is_bound() {
    let mut rig = Rig::new(replicas(1));
    rig.evicts_after_settling();
    rig.pods[0].terminating = true;
    rig.nodes[0].verdict = rig.nodes[1].verdict.clone();
    assert_eq!(rig.after(1).0, ["repel a00"]);
    let passage = &rig.ledger.ledger.as_ref().unwrap().moves[0];
    (rig.nodes[0].directive, rig.nodes[0].version) = (passage.repel(), 1);
    assert_eq!([rig.after(100).0, rig.after(30).0], [vec![], vec!["repel a00"]], "it is renewed");
    rig.nodes[0].version = 2;
    rig.replace("a01", false);
    assert_eq!(rig.after(1).0, ["release a00"]);
}

#[test]
fn refusals_double_the_wait_and_spend_none_of_the_rate() {
    let mut rig = Rig::new(replicas(2));
    rig.eviction_answer = Answer::Denied(Refusal::new("disruption-budget", ""));
    rig.evicts_after_settling();
    for wait in [60, 120, 240, 480, 600, 600] {
        assert_eq!([rig.after(0).1, rig.after(wait - 1).1], ["disruption-budget"; 2]);
        assert_eq!(rig.after(1).0, ["evict web-0"]);
    }
    assert!(rig.ledger.ledger.unwrap().evictions.is_empty());
}

#[test]
fn an_eviction_with_no_answer_is_not_made_again_by_the_next_leader() {
    let mut rig = Rig::new(replicas(2));
    rig.eviction_answer = Answer::Unknown;
    rig.evicts_after_settling();
    rig.restart();
    assert_eq!(rig.after(59), (vec![], "evicting".to_owned()));
    rig.replace("a01", true);
    rig.after(0);
    let outcomes: Vec<_> = rig.executor.take_news().iter().map(|news| news.deed.outcome).collect();
    assert_eq!(outcomes, [Outcome::Evicted, Outcome::Replaced]);
}

#[test]
fn five_failed_moves_halt_a_pool_until_an_hour_after_the_node_recovers() {
    let mut rig = Rig::new((0..6).map(|at| pod(&format!("app-{at}"), "a00", 100)).collect());
    rig.evicts_after_settling();
    for _ in 0..5 {
        rig.replace("a00", true);
        rig.after(60);
    }
    let codes = |plan: Plan| plan.refused.into_iter().map(|step| step.code).collect::<Vec<_>>();
    let halted = [&["came-back"; 5][..], &["pool-halted"]].concat();
    assert_eq!(codes(rig.plan_after(86_400)), halted);

    let verdict = std::mem::take(&mut rig.nodes[0].verdict);
    rig.after(0);
    rig.after(3600);
    rig.nodes[0].verdict = verdict;
    assert!(codes(rig.plan_after(0)).is_empty());
}

#[test]
fn a_reserved_slot_is_held_until_its_node_is_seen_to_have_moved_on() {
    let mut rig = Rig::new(Vec::new());
    (rig.nodes[0].taint, rig.nodes[0].directive, rig.nodes[0].version) =
        (Some(Hardness::Soft), None, 7);
    assert_eq!(rig.after(0).0, ["quarantine a00"]);

    // Another leader, who does not know whether that write arrived, sees a worse node.
    rig.restart();
    breach(&mut rig.nodes[1], Cause::FailingSsd);
    (rig.nodes[0].version, rig.nodes[1].version) = (5, 6);
    assert!(rig.after(0).0.is_empty(), "its cache is behind the ledger");
    rig.nodes[0].version = 7;
    assert_eq!(rig.after(0).0, ["quarantine a00"]);
    rig.nodes[0].version = 8;
    assert_eq!(rig.after(0).0, ["quarantine a01"]);
}

#[test]
fn with_a_ledger_that_cannot_be_read_nothing_is_overwritten_and_only_releases_go_out() {
    let mut rig = Rig::new(replicas(1));
    rig.nodes[0].paused = true;
    breach(&mut rig.nodes[1], Cause::SlowDisk);
    rig.nodes[0].taint = None;
    rig.ledger = Stored { version: Some(3), ledger: None };
    rig.restart();
    assert_eq!(rig.after(600).0, ["release a00"]);
    assert_eq!(rig.ledger.version, Some(3));
}

#[test]
fn releases_that_precede_the_ledgers_write_are_recorded_by_the_next() {
    let mut rig = Rig::new(Vec::new());
    rig.nodes = stolen(pool("a", 10), 4);
    assert_eq!(rig.after(0).0.len(), 4);
    rig.after(0);
    assert_eq!(rig.executor.take_news().len(), 4);
}
