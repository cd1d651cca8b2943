//! What a move waits for.

use super::*;
use crate::rebalance::{
    plan::tests::pools::{piled, server},
    view::Owner,
};

#[test]
fn no_pod_is_evicted_that_might_take_the_room_of_one_that_is_still_terminating() {
    for (millicores, expected) in [(1000, vec![]), (400, vec!["evict web"])] {
        let mut rig = Rig::new(vec![pod("db", "a00", 3500), pod("web", "a00", millicores)]);
        assert_eq!(rig.evicts_after_settling(), ["evict db"]);
        rig.pods[0].terminating = true;
        rig.after(0);
        assert_eq!(rig.after(20).0, expected);
    }
}

#[test]
fn no_pod_is_evicted_that_might_get_a_breached_node_with_no_taint() {
    let mut rig = Rig::new(replicas(1));
    breach(&mut rig.nodes[1], Cause::CpuSteal);
    (rig.nodes[1].soft_taint_is_hard, rig.nodes[1].taint) = (true, None);
    rig.after(0);
    assert_eq!(rig.after(300), (vec![], "could-land-badly".to_owned()));
    rig.nodes[1].cordoned = true;
    assert_eq!(rig.after(0).0, ["evict web-0"]);
}

#[test]
fn a_stateful_set_that_could_not_replace_a_pod_keeps_it() {
    let mut rig = Rig::new(replicas(2));
    for pod in &mut rig.pods {
        let Owner::Replicated(workload) = &mut pod.owner else { unreachable!() };
        workload.is_ordered = true;
    }
    (rig.pods[0].node, rig.pods[0].ready) = (Some("a01".into()), false);
    rig.after(0);
    assert_eq!(rig.after(300).1, "workload-unready");
    rig.pods[0].ready = true;
    assert_eq!(rig.after(0).0, ["evict web-1"]);
}

#[test]
fn after_a_refusal_an_unready_pod_has_its_turn() {
    let mut rig = Rig::new(replicas(3));
    rig.pods[2].ready = false;
    rig.eviction_answer = Answer::Denied(Refusal::new("disruption-budget", ""));
    assert_eq!(rig.evicts_after_settling(), ["evict web-0"]);
    rig.after(0);
    assert_eq!(rig.after(60).0, ["evict web-2"]);
}

#[test]
fn a_pod_that_may_not_be_evicted_does_not_keep_room_from_one_that_may() {
    let mut rig = Rig::new(vec![pod("big", "a00", 3500), pod("small", "a00", 1000)]);
    rig.nodes.truncate(2);
    rig.eviction_answer = Answer::Denied(Refusal::new("disruption-budget", ""));
    assert_eq!([rig.evicts_after_settling(), rig.after(0).0], [["evict big"], ["evict small"]]);
}

#[test]
fn a_fleet_retires_a_quarter_of_its_ready_servers_at_once_and_never_the_last() {
    let at_once = |ready: usize| {
        let mut rig =
            Rig::new((0..ready).map(|at| server(&format!("s{at:02}"), "a00", "Ready")).collect());
        rig.after(0);
        let mut retired = 0;
        for seconds in [300, 61, 61, 61, 61] {
            if !rig.after(seconds).0.is_empty() {
                retired += 1;
                rig.pods.remove(0);
                rig.pods.push(Pod {
                    created: retired,
                    ..server(&format!("new{retired}"), "a01", "Starting")
                });
            }
        }
        retired
    };
    assert_eq!([1, 2, 8, 30].map(at_once), [0, 1, 2, 3]);
}

#[test]
fn a_spread_waits_for_every_repel_and_one_that_lands_badly_is_given_up_for_good() {
    let mut rig = Rig::new(piled(&[4, 3, 1]));
    rig.nodes = pool("a", 3);
    assert_eq!(rig.evicts_after_settling(), ["repel a00", "repel a01"]);
    let repel = rig.ledger.ledger.as_ref().unwrap().moves[0].repel();
    for (at, expected) in [(0, vec![]), (1, vec!["evict web-00"])] {
        (rig.nodes[at].directive, rig.nodes[at].taint) = (repel.clone(), Some(Hardness::Soft));
        assert_eq!(rig.after(1).0, expected);
    }
    rig.replace("a01", true);
    rig.after(1);
    rig.nodes = pool("a", 3);
    rig.after(86_400);
    assert_eq!(rig.plan_after(86_400).refused[0].code, "landed-badly");

    breach(&mut rig.nodes[0], Cause::CpuSteal);
    assert_eq!(rig.plan_after(0).moves.len(), 3, "a breach still moves it");
}

#[test]
fn a_spread_that_cannot_have_all_its_slots_leaves_them_to_a_quarantine() {
    let mut rig = Rig::new(piled(&[4, 3, 1]));
    rig.nodes = pool("a", 4);
    rig.nodes.iter_mut().for_each(|node| node.soft_taint_is_hard = true);
    rig.pods.push(pod("full", "a03", 4000));
    rig.after(0);
    assert_eq!(rig.after(300), (vec![], "budget".to_owned()));
    breach(&mut rig.nodes[3], Cause::CpuSteal);
    rig.nodes[3].taint = None;
    assert_eq!(rig.after(0).0, ["quarantine a03"]);
}

#[test]
fn placeholders_that_find_no_node_are_deleted_and_tried_again_ever_later() {
    let mut rig = Rig::new(vec![pod("web", "a00", 3000), pod("full", "a01", 3000)]);
    rig.nodes.truncate(2);
    rig.config = Config::parse("mode: rebalance\npools: {a: {makeRoom: true}}").unwrap();
    rig.restart();
    assert_eq!([rig.after(0).0, rig.after(300).0], [vec![], vec!["hold web"]]);
    for back_off in [600, 1200, 2400] {
        let placeholder = Pod {
            node: None,
            stands_for: Some("web".into()),
            owner: Owner::None,
            ..pod("room", "", 3000)
        };
        rig.pods.push(placeholder);
        assert_eq!(
            [rig.after(599).0, rig.after(1).0, rig.after(0).0],
            [vec![], vec![], vec!["vacate room"]]
        );
        rig.pods.pop();
        assert_eq!(rig.plan_after(back_off - 1).steps.pop().unwrap().code, "no-capacity");
        assert_eq!(rig.after(1).0, ["hold web"]);
    }
}
