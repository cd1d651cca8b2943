//! `remedies.replaceNode`.

use super::*;
use crate::{
    model::{Health, marks::Hardness},
    rebalance::view::{NodeAffinity, NodeClaim, NodeTerm, Volume, VolumeClaim},
};

const ON: &str = "quarantine: {budget: 2}\nremedies: {replaceNode: {after: 5m, timeout: 10m}}";

/// Twenty nodes of Cluster API, of which two are quarantined.
fn replacing(pods: Vec<Pod>) -> Rig {
    let mut rig = Rig::new(pods).configured(ON);
    rig.nodes = stolen(pool("a", 20), 2);
    rig.nodes[..2].iter_mut().for_each(quarantined);
    rig.nodes.iter_mut().for_each(|node| node.has_a_cluster_api_machine = true);
    rig
}

impl Rig {
    fn show_the_condition(&mut self, is_there: bool) {
        self.nodes[0].has_the_replacement_condition = is_there;
        self.nodes[0].version += 1;
        assert!(self.after(1).is_empty());
    }

    fn lose_the_first_node(&mut self) {
        let version = self.nodes.remove(0).version;
        self.nodes.last_mut().unwrap().version = version;
        assert!(self.after(1).is_empty());
    }

    fn add_a_node(&mut self, name: &str) -> &mut Node {
        let (name, uid, created) = (name.to_owned(), name.to_owned(), self.now.unix_seconds());
        self.nodes.push(Node { name, uid, created, ..pool("a", 1).remove(0) });
        self.nodes.last_mut().unwrap()
    }
}

#[test]
fn nodes_go_one_at_a_time_each_after_the_last_ones_successor_is_ready_and_only_so_many_an_hour() {
    let mut rig = replacing(vec![]);
    assert_eq!(rig.after_settling(), ["request a00"]);
    rig.show_the_condition(true);
    rig.lose_the_first_node();
    rig.restart();
    rig.add_a_node("new").ready = false;
    assert!(rig.after_settling().is_empty());
    rig.nodes.last_mut().unwrap().ready = true;
    assert_eq!([rig.after(1), rig.after(1)], [vec![], vec!["request a01"]]);

    rig.show_the_condition(true);
    rig.lose_the_first_node();
    rig.add_a_node("newer");
    breach(&mut rig.nodes[0], Cause::SlowDisk);
    quarantined(&mut rig.nodes[0]);
    assert!(rig.after_settling().is_empty());
    assert_eq!(rig.waits_after(2900), Code::RateLimit);
    let due = rig.seconds_until_due().cast_unsigned();
    assert_eq!(rig.waits_after(due - 1), Code::RateLimit);
    assert_eq!(rig.after(1), ["request a02"]);
}

#[test]
fn a_request_is_recorded_though_the_node_goes_before_it_is_seen_to_stand() {
    let mut rig = replacing(vec![]);
    assert_eq!(rig.after_settling(), ["request a00"]);
    rig.lose_the_first_node();
    assert!(rig.news().contains(&(Outcome::Requested, Code::CpuSteal)));
}

#[test]
fn a_successor_that_never_comes_or_is_bad_too_stops_the_pool_until_a_retry() {
    for code in [Code::NoSuccessor, Code::BadSuccessor] {
        let mut rig = replacing(vec![]);
        rig.after_settling();
        rig.show_the_condition(true);
        rig.lose_the_first_node();
        if code == Code::BadSuccessor {
            let successor = rig.add_a_node("new");
            breach(successor, Cause::CpuSteal);
            quarantined(successor);
        }
        (0..8).for_each(|_| assert!(rig.after(600).is_empty()));
        assert_eq!(rig.news().pop(), Some((Outcome::Stopped, code.clone())));
        assert_eq!(brief(&rig.plan.blockers), [format!("replace a {code}")]);
        rig.nodes[5].retry_request = Some("1".into());
        assert_eq!(rig.after(1), ["request a01"]);
    }
}

#[test]
fn a_node_is_not_handed_over_while_it_has_a_pod_or_local_data() {
    let daemon = Pod { owner: Owner::DaemonSet("logs".into()), ..pod("logs", "a00", 10) };
    let pinned = Pod { move_mark: MoveMark::Never, ..pod("db", "a00", 10) };
    let job = Pod { owner: Owner::Job, ..pod("build", "a00", 10) };
    let mut rig = replacing(vec![daemon, job, pinned]);
    recover(&mut rig.nodes[1]);
    rig.nodes[1].directive = None;
    assert!(rig.after_settling().is_empty());
    assert_eq!(codes(&rig.plan.blockers), [Code::Occupied]);
    rig.pods.pop();
    assert_eq!((rig.waits_after(1), rig.plan.blockers.len()), (Code::Finishing, 0));
    rig.pods.pop();

    let here = NodeTerm { labels: having("host", "a00"), name: Vec::new() };
    let volume = Volume { local: true, affinity: Some(NodeAffinity(vec![here])), ..<_>::default() };
    let claim = VolumeClaim { volume: "v".into(), single_node: true };
    rig.catalogue.volumes = Arc::new([("v".to_owned(), volume)].into());
    rig.catalogue.claims = Arc::new([("shop/data".to_owned(), claim)].into());
    assert_eq!(rig.waits_after(1), Code::Occupied);
    rig.catalogue.claims = Arc::default();
    assert_eq!(rig.after(1), ["request a00"]);
}

#[test]
fn a_request_is_withdrawn_on_probation_when_a_pod_comes_and_without_the_ledger() {
    let changes: [fn(&mut Rig); 3] = [
        |rig| rig.nodes[0].verdict.state = State::Probation,
        |rig| rig.pods.push(Pod { owner: Owner::None, ..pod("debug", "a00", 10) }),
        |rig| {
            rig.ledger = None;
            rig.restart();
        },
    ];
    for change in changes {
        let mut rig = replacing(vec![]);
        rig.after_settling();
        rig.show_the_condition(true);
        change(&mut rig);
        assert_eq!([rig.after(1), rig.after(1)].concat(), ["withdraw a00"]);
    }
}

#[test]
fn a_host_with_too_little_work_to_be_harmed_is_replaced_only_if_it_is_still_bad() {
    for (health, calls) in [(Health::StillBad, 1), (Health::Well, 0)] {
        let mut rig = replacing(vec![]);
        for node in &mut rig.nodes[..2] {
            (node.verdict.state, node.health) = (State::Probation, health);
            node.is_still_bad = health == Health::StillBad;
        }
        let requests = rig.after_settling().into_iter().filter(|it| it.starts_with("request"));
        assert_eq!(requests.count(), calls);
    }
}

#[test]
fn whoever_was_told_to_delete_a_machine_hears_at_once_that_it_has_recovered() {
    let mut rig = replacing(vec![]);
    rig.after_settling();
    rig.show_the_condition(true);
    rig.nodes[0].verdict.state = State::Probation;
    rig.after(1);
    assert_eq!(rig.news().pop(), Some((Outcome::Undone, Code::Withdrawn)));
}

#[test]
fn a_host_that_keeps_relapsing_waits_only_as_long_as_a_move_does() {
    let mut rig = replacing(vec![]).configured(&ON.replace("5m", "3h"));
    rig.nodes[1].verdict.episode.as_mut().unwrap().relapses = 3;
    assert_eq!(rig.after_settling(), ["request a01"]);
}

#[test]
fn a_person_is_told_what_to_run_where_nothing_replaces_nodes_or_the_request_is_ignored() {
    for (has_a_machine, wait, words) in [
        (false, 1, "kubectl delete node a00"),
        (true, 600, "Cluster API has not replaced a00 in 10m. Look at its MachineHealthCheck"),
    ] {
        let mut rig = replacing(vec![]);
        rig.nodes[0].has_a_cluster_api_machine = has_a_machine;
        rig.after_settling();
        rig.show_the_condition(true);
        rig.after(wait);
        rig.after(1);
        assert!(rig.plan.blockers[0].reason.contains(words), "{:?}", rig.plan.blockers);
    }
}

#[test]
fn karpenter_must_show_the_drift_and_need_not_launch_a_successor() {
    for is_drifted in [true, false] {
        let mut rig = replacing(vec![]);
        rig.nodes[0].node_claim = Some("c".into());
        rig.catalogue.node_claims = Arc::new([("c".to_owned(), NodeClaim::default())].into());
        assert_eq!(rig.after_settling(), ["request a00"]);
        let claim = NodeClaim { is_requested: true, is_drifted, is_disrupted: false };
        rig.catalogue.node_claims = Arc::new([("c".to_owned(), claim)].into());
        let calls = [rig.after(1), rig.after(60), rig.after(1)].concat();
        assert_eq!(calls.is_empty(), is_drifted, "{calls:?}");
        if is_drifted {
            rig.lose_the_first_node();
        }
        rig.after(120);
        let ending = if is_drifted {
            (Outcome::Replaced, Code::CpuSteal)
        } else {
            (Outcome::Stopped, Code::NoDrift)
        };
        assert_eq!(rig.news().pop(), Some(ending));
    }
}

#[test]
fn an_emptied_node_that_is_due_takes_back_the_slot_from_one_that_cannot_be_drained() {
    let pinned = Pod { move_mark: MoveMark::Never, ..pod("db", "a01", 10) };
    let mut rig = replacing(vec![pinned]).configured(&ON.replace("budget: 2", "budget: 1"));
    (rig.nodes[0].directive, rig.nodes[0].taint) = (None, Some(Hardness::Soft));
    let mut calls = rig.after_settling();
    for _ in 0..2 {
        rig.apply_directives();
        calls.extend(rig.after(1));
    }
    assert_eq!(calls, ["release a01", "quarantine a00", "request a00"]);
}
