//! What a move waits for.

use super::*;
use crate::{model::marks::Hardness, rebalance::view::BudgetStatus};

#[test]
fn the_waiting_time_runs_on_through_lulls_and_nothing_is_evicted_in_one() {
    let mut rig = Rig::new(replicas(2));
    for _ in 0..3 {
        rig.nodes[0].verdict.state = State::Breached;
        assert_eq!(rig.waits_after(50), Code::Settling);
        rig.nodes[0].verdict.state = State::Probation;
        assert!(rig.after(50).is_empty());
    }
    assert!(rig.after(100).is_empty());
    rig.nodes[0].verdict.state = State::Breached;
    assert_eq!(rig.after(1), ["evict web-0"]);
}

#[test]
fn nothing_is_evicted_until_the_agent_measures_the_harm_again() {
    let mut rig = Rig::new(replicas(2));
    rig.nodes[0].harm_goes_on = false;
    rig.after(0);
    assert_eq!(rig.waits_after(600), Code::NoEvidence);
    rig.nodes[0].harm_goes_on = true;
    assert_eq!(rig.after(0), ["evict web-0"]);
}

#[test]
fn no_pod_is_evicted_that_might_take_the_room_of_one_that_is_still_terminating() {
    for (millicores, expected) in [(1000, vec![]), (400, vec!["evict web"])] {
        let mut rig = Rig::new(vec![pod("db", "a00", 3500), pod("web", "a00", millicores)]);
        assert_eq!(rig.after_settling(), ["evict db"]);
        rig.pods[0].terminating = true;
        assert_eq!(rig.after(1), expected);
    }
}

#[test]
fn a_pending_replacement_holds_up_no_other_pool() {
    let in_pool = |name: &str| {
        let mut pod = pod(name, &format!("{name}00"), 3000);
        pod.rules.node_selector = having("host", &format!("{name}01"));
        pod
    };
    let mut rig = Rig::new(vec![in_pool("a"), in_pool("b")]);
    rig.nodes.extend(stolen(pool("b", 10), 1));
    quarantined(&mut rig.nodes[10]);
    assert_eq!(rig.after_settling(), ["evict a"]);
    rig.replace("a01", false);
    rig.pods[1].node = None;
    assert_eq!(rig.after(1), ["evict b"]);
}

#[test]
fn a_paused_node_holds_up_a_drain_only_if_it_is_far_worse_and_is_then_named() {
    let with_harm = |harm| {
        let mut rig = Rig::new(replicas(2));
        breach(&mut rig.nodes[1], Cause::CpuSteal);
        (rig.nodes[1].paused, rig.nodes[1].taint, rig.nodes[1].harm) = (true, None, harm);
        (rig.after_settling(), rig)
    };
    assert_eq!(with_harm(0.3).0, ["evict web-0"]);
    let (done, mut rig) = with_harm(0.9);
    assert!(done.is_empty());
    assert!(rig.plan.blockers[0].reason.contains("a01, which is breached and is paused. Cordon"));
    rig.nodes[1].cordoned = true;
    assert_eq!(rig.after(0), ["evict web-0"]);
}

#[test]
fn a_noisy_pod_on_one_of_karpenters_nodes_holds_up_no_drain() {
    let mut rig = Rig::new(replicas(2));
    breach(&mut rig.nodes[1], Cause::NoisyPod);
    (rig.nodes[1].soft_taint_is_hard, rig.nodes[1].taint, rig.nodes[1].harm) = (true, None, 0.9);
    assert_eq!(rig.after_settling(), ["evict web-0"]);
}

#[test]
fn a_stateful_set_that_could_not_replace_a_pod_keeps_it() {
    let mut rig = Rig::new(replicas(3));
    rig.nodes[0].marked_since = Some(1);
    for pod in &mut rig.pods {
        let Owner::Replicated(workload) = &mut pod.owner else { unreachable!() };
        workload.kind = ControllerKind::StatefulSet;
    }
    (rig.pods[0].node, rig.pods[0].ready) = (Some("a01".into()), false);
    rig.after(0);
    assert_eq!(rig.waits_after(300), Code::WorkloadUnready);
    rig.pods[0].ready = true;
    assert_eq!(rig.after(0), ["evict web-1"]);
}

#[test]
fn a_pod_that_was_unready_before_the_breach_holds_up_no_drain() {
    let mut rig = Rig::new(replicas(3));
    rig.nodes[0].marked_since = Some(1);
    (rig.pods[0].node, rig.pods[0].ready) = (Some("a01".into()), false);
    assert_eq!(rig.after_settling(), ["evict web-1"]);
}

#[test]
fn a_budget_that_allows_no_eviction_now_lets_an_unready_pod_go_first() {
    let mut rig = Rig::new(replicas(3));
    rig.pods[2].ready = false;
    let budget = DisruptionBudget {
        pods: having("app", "web"),
        rule: BudgetRule::MinAvailable(Amount::Pods(2)),
        always_allows_unready: false,
        status: Some(BudgetStatus { expected_pods: 3, allows_a_disruption: false, is_met: true }),
    };
    rig.catalogue.disruption_budgets = Arc::new([("shop/web".into(), budget)].into());
    assert_eq!(rig.after_settling(), ["evict web-2"]);
}

#[test]
fn a_pod_that_may_not_be_evicted_does_not_keep_room_from_one_that_may() {
    let mut rig = Rig::new(vec![pod("big", "a00", 3500), pod("small", "a00", 1000)]);
    rig.nodes.truncate(2);
    rig.eviction_answer = refused_by_a_budget();
    assert_eq!(rig.after_settling(), ["evict big"]);
    rig.after(0);
    assert_eq!(rig.after(0), ["evict small"]);
}

#[test]
fn a_pod_whose_workload_cannot_spare_it_does_not_keep_room_from_another() {
    let big = pod("big", "a00", 3500);
    let pending = Pod { node: None, ready: false, ..sibling(&big, "") };
    let third = Pod { name: "third".into(), ..sibling(&big, "a01") };
    let mut rig = Rig::new(vec![big, pending, third, pod("small", "a00", 1000)]);
    rig.nodes.truncate(2);
    assert_eq!(rig.after_settling(), ["evict small"]);
}

#[test]
fn a_node_with_no_taint_or_no_evidence_does_not_keep_room_from_another() {
    let hindrances: [fn(&mut Node); 2] =
        [|node| node.taint = Some(Hardness::Soft), |node| node.harm_goes_on = false];
    for hinder in hindrances {
        let mut rig = Rig::new(vec![pod("big", "a00", 3500), pod("small", "b00", 1000)]);
        rig.nodes = [stolen(pool("a", 2), 1), stolen(pool("b", 2), 1)].concat();
        rig.pods.push(pod("full", "b01", 4000));
        quarantined(&mut rig.nodes[0]);
        quarantined(&mut rig.nodes[2]);
        hinder(&mut rig.nodes[0]);
        assert_eq!(rig.after_settling(), ["evict small"]);
    }
}

#[test]
fn nothing_is_evicted_until_the_controllers_have_been_listed() {
    let mut rig = Rig::new(replicas(1));
    let listed = std::mem::take(&mut rig.catalogue.controllers);
    assert!(rig.after_settling().is_empty());
    assert!(rig.plan.blockers[0].reason.contains("not been able to list ReplicaSets"));
    rig.catalogue.controllers = listed;
    assert_eq!(rig.after(1), ["evict web-0"]);
}
