//! One move, from the eviction to its end.

use super::*;

#[test]
fn the_next_pod_waits_for_a_ready_replacement_and_then_the_cool_down() {
    let mut rig = Rig::new(replicas(2)).configured("moves: {coolDown: 1m}");
    assert_eq!(rig.after_settling(), ["evict web-0"]);
    rig.replace("a01", false);
    assert_eq!([rig.waits_after(1), rig.waits_after(500)], [const { Code::WorkloadMoving }; 2]);
    rig.pods[1].ready = true;
    rig.after(1);
    assert_eq!(rig.waits_after(59), Code::CoolDown);
    assert_eq!(rig.after(1), ["evict web-1"]);
}

#[test]
fn a_replacement_that_vanishes_is_followed_to_its_successor() {
    let mut rig = Rig::new(replicas(2));
    rig.after_settling();
    rig.replace("a01", false);
    rig.after(1);
    rig.pods[1].uid = "successor".into();
    rig.after(600);
    assert_eq!(rig.news().pop(), Some((Outcome::Stopped, Code::ReplacementUnready)));
}

#[test]
fn a_node_that_recovers_repels_until_the_replacement_is_bound() {
    let mut rig = Rig::new(replicas(1));
    rig.after_settling();
    rig.pods[0].terminating = true;
    recover(&mut rig.nodes[0]);
    assert_eq!(rig.after(1), ["repel a00"]);
    rig.apply_directives();
    assert_eq!([rig.after(100), rig.after(30)], [vec![], vec!["repel a00"]], "it is renewed");
    rig.apply_directives();
    rig.replace("a01", false);
    assert_eq!(rig.after(1), ["release a00"]);
}

#[test]
fn refusals_double_the_wait_and_spend_none_of_the_rate() {
    let mut rig = Rig::new(replicas(2));
    rig.eviction_answer = refused_by_a_budget();
    rig.after_settling();
    for wait in [60, 120, 240, 480, 600, 600] {
        rig.after(0);
        assert_eq!(rig.waits_after(wait - 1), Code::DisruptionBudget);
        assert_eq!(codes(&rig.plan.blockers), [Code::DisruptionBudget]);
        assert_eq!(rig.after(1), ["evict web-0"]);
    }
    assert!(rig.ledger().evictions.is_empty());
}

#[test]
fn an_eviction_with_no_answer_is_not_made_again_by_the_next_leader() {
    let mut rig = Rig::new(replicas(2));
    rig.eviction_answer = Answer::Unknown("timed out".into());
    rig.after_settling();
    rig.restart();
    rig.after(0);
    assert_eq!(rig.waits_after(59), Code::Evicting);
    rig.replace("a01", true);
    rig.after(0);
    assert_eq!(
        rig.news(),
        [(Outcome::Evicted, Code::CpuSteal), (Outcome::Replaced, Code::CpuSteal)]
    );
}

#[test]
fn a_scale_down_or_a_deleted_workload_is_no_failed_move() {
    for is_deleted in [false, true] {
        let mut rig = Rig::new(replicas(2));
        rig.after_settling();
        rig.pods.remove(0);
        if is_deleted {
            rig.catalogue.controllers.insert(ControllerKind::ReplicaSet, Arc::default());
        } else {
            rig.scale("web", 1);
        }
        rig.after(1);
        assert_eq!(rig.news().pop(), Some((Outcome::Superseded, Code::ScaledDown)));
        assert!(rig.ledger().stops.is_empty());
    }
}

#[test]
fn a_replacement_that_never_comes_is_a_failed_move() {
    let mut rig = Rig::new(replicas(2));
    rig.after_settling();
    rig.pods.remove(0);
    rig.after(1);
    rig.after(120);
    assert_eq!(rig.news().pop(), Some((Outcome::Stopped, Code::NoReplacement)));
}

#[test]
fn a_replacement_that_a_rollout_keeps_from_starting_is_no_failed_move() {
    let mut rig = Rig::new(replicas(2));
    rig.after_settling();
    rig.replace("a01", false);
    let next = Workload { uid: "next-template".into(), ..workload("web") };
    let surge = Pod { owner: Owner::Replicated(next.into()), ..sibling(&rig.pods[1], "a02") };
    rig.pods.push(surge);
    rig.after(1);
    rig.after(600);
    assert_eq!(rig.news().pop(), Some((Outcome::Superseded, Code::RollingOut)));
}

#[test]
fn an_outage_of_the_api_server_is_named_and_is_no_failed_move() {
    let mut rig = Rig::new(replicas(2));
    rig.after_settling();
    rig.replace("a01", false);
    rig.after(1);
    rig.api_outage = Some(ApiOutage { since: rig.now, error: "connection refused".into() });
    for _ in 0..100 {
        assert_eq!(rig.waits_after(10), Code::ApiUnreachable);
    }
    assert_eq!(codes(&rig.plan.blockers), [Code::ApiUnreachable]);
    rig.api_outage = None;
    rig.after(1);
    rig.pods[1].ready = true;
    rig.after(30);
    assert_eq!(rig.news().pop(), Some((Outcome::Replaced, Code::CpuSteal)));
    assert!(rig.plan.blockers.is_empty());
}

#[test]
fn two_fenced_pools_that_would_repel_each_others_replacements_take_turns() {
    let pods = vec![pod("web", "a00", 100), pod("db", "b00", 100)];
    let mut rig = Rig::new(pods).configured("moves: {acrossPools: false}");
    rig.nodes = [stolen(pool("a", 2), 1), stolen(pool("b", 2), 1)].concat();
    [0, 2].into_iter().for_each(|at| quarantined(&mut rig.nodes[at]));
    assert_eq!(rig.after_settling(), ["repel b01"]);
    rig.apply_directives();
    assert_eq!(rig.after(1), ["evict web"]);
}
