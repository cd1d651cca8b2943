use super::*;
use crate::model::{Order, OrderKind, marks::Hardness};

fn order(action: OrderKind, until: Option<i64>) -> Order {
    Order { until, ..Order::bare(action) }
}

/// With no breach, and the first node under that order.
fn ordered(action: OrderKind, pods: Vec<Pod>) -> Rig {
    let mut rig = Rig::new(pods);
    recover(&mut rig.nodes[0]);
    (rig.nodes[0].directive, rig.nodes[0].orders) = (None, vec![order(action, None)]);
    rig
}

fn frozen(mut rig: Rig, pool: Option<&str>, until: i64) -> Rig {
    let freeze = (pool.map(str::to_owned), order(OrderKind::Freeze, Some(until)));
    rig.freezes = Freezes::from_iter([freeze]);
    rig
}

#[test]
fn a_quarantine_by_hand_moves_nothing_but_uses_the_budget() {
    let mut rig = ordered(OrderKind::Quarantine, replicas(2));
    breach(&mut rig.nodes[1], Cause::CpuSteal);
    assert_eq!(rig.after_settling(), [""; 0]);
    assert_eq!(brief(&rig.plan.steps), ["quarantine a00 by-hand"]);
    assert_eq!(brief(&rig.plan.refused), ["quarantine a01 budget"]);

    rig.nodes[0].orders.clear();
    rig.nodes[0].version += 1;
    assert_eq!(rig.after(1), ["quarantine a01"]);
}

#[test]
fn a_drain_by_hand_waits_only_for_the_taint_and_keeps_the_checks_of_a_move() {
    let pinned = Pod { move_mark: MoveMark::Never, ..pod("db", "a00", 900) };
    let mut rig = ordered(OrderKind::Drain, [replicas(2), vec![pinned]].concat());
    assert_eq!(rig.waits_after(0), Code::Tainting);
    rig.nodes[0].taint = Some(Hardness::Hard);
    assert_eq!(rig.after(1), ["evict web-0"]);
    assert_eq!(rig.after(1), [""; 0], "one pod of a workload at a time");
    assert_eq!(brief(&rig.plan.refused), ["move shop/db pinned"]);
}

#[test]
fn a_drain_by_hand_goes_on_in_a_wide_event_and_beyond_the_budget() {
    let mut rig = Rig::new(vec![pod("kept", "a00", 100), pod("web", "a03", 100)]);
    rig.nodes[1..4].iter_mut().for_each(|node| breach(node, Cause::CpuSteal));
    rig.nodes[3].orders = vec![order(OrderKind::Drain, None)];
    rig.nodes[3].taint = Some(Hardness::Hard);
    assert_eq!(rig.after(0), ["evict web"]);
    assert!(brief(&rig.plan.steps).contains(&"move shop/web a04".to_owned()));
    assert!(brief(&rig.plan.refused).contains(&"move shop/kept wide-event".to_owned()));
}

#[test]
fn the_leader_ends_an_order_whose_time_is_up_and_no_other() {
    let mut rig = ordered(OrderKind::Quarantine, Vec::new());
    (rig.nodes[1].paused, rig.nodes[1].orders) = (true, vec![order(OrderKind::Pause, Some(60))]);
    assert_eq!(rig.after(59), [""; 0]);
    assert_eq!(rig.after(1), ["end pause a01"]);
}

#[test]
fn a_freeze_keeps_taints_begins_nothing_lets_a_release_through_and_ends() {
    let mut rig = frozen(Rig::new(replicas(2)).configured("quarantine: {budget: 3}"), None, 400);
    breach(&mut rig.nodes[1], Cause::CpuSteal);
    grant(&mut rig.nodes[2]);
    assert_eq!(rig.after(0), ["release a02"]);
    rig.apply_directives();
    assert_eq!(rig.waits_after(399), Code::Frozen);
    assert_eq!(rig.seconds_until_due(), 1);
    assert_eq!(brief(&rig.plan.refused), ["quarantine a01 frozen"]);
    assert_eq!(rig.after(1), ["evict web-0", "quarantine a01"]);
}

#[test]
fn a_freeze_of_another_pool_holds_nothing_up_and_one_that_is_unread_holds_up_all() {
    assert_eq!(frozen(Rig::new(replicas(2)), Some("b"), 999).after_settling(), ["evict web-0"]);
    let mut rig = Rig::new(replicas(2));
    rig.freezes = Freezes { is_unread: true, ..<_>::default() };
    assert_eq!(rig.after_settling(), [""; 0]);
    assert_eq!(codes(&rig.plan.blockers), [Code::FreezeUnread]);
}
