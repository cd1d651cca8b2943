//! What an incident says of its harm, and of what was done.

use super::*;

#[test]
fn a_move_has_helped_only_if_its_new_node_loses_less() {
    for (steal, words) in [(0.01, "yes: 40% → 1.0%"), (0.3, "no: 40% → 30%")] {
        let mut rig = Rig::new(&["web"]);
        rig.change(|node| node.taint = Some(Hardness::Hard));
        rig.move_to_b(7);
        rig.report("b", steal, 2);
        assert_eq!(rig.incident().whether_it_helped().unwrap(), "too early to say: 40% before");
        rig.report("b", steal, 1);
        assert_eq!(rig.incident().whether_it_helped().unwrap(), words);
        assert_eq!(rig.incident().what_was_done(), "quarantined, 1 pod moved");
    }
}

#[test]
fn a_recovery_is_not_credited_to_a_quarantine_nor_silence_to_a_move() {
    let mut rig = Rig::new(&["web", "db"]);
    rig.change(|node| node.taint = Some(Hardness::Hard));
    rig.report("a", 0.0, 3);
    rig.move_to_b(7);
    rig.change(|node| node.verdict.state = State::Probation);
    rig.change(|it| *it = Node { version: it.version, ..node("a") });
    rig.now += 3600;
    rig.round();
    assert_eq!(rig.kinds(), "breached quarantined moved recovering released recovered");
    let follow_ups = rig.incident().entries.into_iter().filter_map(|entry| entry.follow_up);
    assert_eq!(
        follow_ups.map(|it| it.effect).collect::<Vec<_>>(),
        [Effect::PodsStayed, Effect::Unknown]
    );
}

#[test]
fn each_pod_is_counted_by_its_fate_and_a_workload_stays_named_after_it_has_left() {
    let mut rig = Rig::new(&["gone", "next", "guarded", "pinned"]);
    rig.plan.steps.push(step("next", Code::CpuSteal));
    rig.plan.refused.push(step("guarded", Code::BlockingBudget));
    rig.plan.blockers.push(step("guarded", Code::BlockingBudget));
    rig.plan.would_stay.push(step("pinned", Code::Pinned));
    rig.round();
    rig.move_to_b(1);
    let hurt = rig.incident().hurt;
    assert_eq!(rig.incident().pods_in_words(), "1 moved, 1 to move, 1 blocked, 1 must stay");
    assert_eq!((hurt.workloads.len(), &*hurt.some_namespaces()), (4, "shop"));
    assert_eq!(rig.kinds(), "breached blocked moved");
}

#[test]
fn a_quarantine_by_hand_is_an_incident_with_its_author() {
    let mut rig = Rig { node: Some(node("a")), ..Rig::new(&["web"]) };
    let order = Order { by: Some("ada".into()), ..Order::bare(OrderKind::Quarantine) };
    rig.change(|node| node.orders = vec![order]);
    rig.change(|node| node.taint = Some(Hardness::Hard));
    rig.change(|node| node.orders.clear());
    rig.change(|node| node.taint = None);
    assert_eq!(rig.kinds(), "ordered quarantined order-ended released ended");
    assert_eq!(rig.incident().entries[0].text, "Quarantined by ada with no end.");
    assert_eq!(rig.incident().whether_it_helped().unwrap(), "there was no harm");
}

#[test]
fn a_harm_that_grows_is_counted_by_its_growth_and_a_new_one_by_no_more_than_the_interval() {
    let harm = |seconds: f64| Harm {
        cause: Cause::SlowDisk,
        subject: "sda".into(),
        over_seconds: 2.0 * seconds,
        present_seconds: seconds,
        lost_seconds: Some(seconds),
    };
    let growth =
        |earlier: Option<f64>, now| Interval::growth(earlier.map(harm).as_ref(), &harm(now), 10.0);
    assert_eq!(
        [growth(Some(50.0), 54.0), growth(None, 54.0), growth(Some(50.0), 3.0)],
        [4.0, 10.0, 3.0].map(Some)
    );
}

#[test]
fn the_silence_of_a_rollout_is_no_blocker_until_it_lasts() {
    let mut rig = Rig::new(&["web"]);
    rig.plan.blockers.push(step("web", Code::PoolUnknown));
    (0..10).for_each(|_| rig.round());
    assert_eq!(rig.kinds(), "breached");
    (0..3).for_each(|_| rig.round());
    assert_eq!(rig.kinds(), "breached blocked");
}

#[test]
fn an_order_that_outlasts_a_fault_goes_on_by_itself_and_is_not_announced_again() {
    let (mut rig, mut told) = (Rig::new(&[]), Vec::new());
    let mut after = |edit: fn(&mut Node)| {
        rig.change(edit);
        rig.history.announce(rig.now, |_, entry| told.push(entry.kind.to_string()));
        let open = rig.history.excerpt(&Query::default()).incidents;
        open.into_iter().map(|it| (it.cause(), it.whether_it_helped())).collect::<Vec<_>>()
    };
    let ordered = after(|node| {
        (node.orders, node.taint) = (vec![Order::bare(OrderKind::Drain)], Some(Hardness::Hard));
    });
    assert_eq!(
        ordered,
        [(Some(Cause::CpuSteal), Some("it had no pod to help".into()))],
        "it was empty"
    );
    let recovered = after(|it| it.verdict = node("a").verdict);
    assert!(matches!(recovered[..], [(None, _)]), "{recovered:?}");
    assert!(after(|node| (node.orders, node.taint) = (Vec::new(), None)).is_empty());
    let expected = "breached ordered quarantined recovered order-ended released ended";
    assert_eq!(told.join(" "), expected);
}

#[test]
fn a_quarantine_is_judged_by_the_harm_that_went_on_and_not_by_its_calm_hold() {
    let mut rig = Rig::new(&["web"]);
    rig.plan.would_stay.push(step("web", Code::Pinned));
    rig.change(|node| node.taint = Some(Hardness::Hard));
    rig.report("a", 0.4, 6);
    rig.report("a", 0.0, 30);
    rig.change(|it| *it = Node { version: it.version, ..node("a") });
    assert_eq!(rig.incident().whether_it_helped().unwrap(), "no, since pods stayed: 40% → 40%");
    assert_eq!(rig.incident().pods_in_words(), "1 stayed");
}

#[test]
fn each_spell_has_its_own_beginning() {
    let mut rig = Rig::new(&[]);
    rig.round();
    let first = rig.now - 100;
    rig.change(|node| node.verdict.state = State::Probation);
    rig.now += 600;
    rig.change(|node| {
        node.verdict.state = State::Breached;
        node.verdict.episode.as_mut().unwrap().relapses = 1;
    });
    let beginnings: Vec<_> = rig.incident().spells.iter().map(|it| it.first_sign).collect();
    assert_eq!(beginnings, [Some(first), Some(rig.now - 100)]);
}

#[test]
fn an_emptied_host_is_not_said_to_have_recovered() {
    let mut rig = Rig::new(&[]);
    rig.round();
    rig.change(|node| {
        node.verdict.state = State::Probation;
        node.verdict.episode.as_mut().unwrap().is_emptied = true;
    });
    rig.round();
    assert_eq!((&*rig.kinds(), rig.incident().stopped()), ("breached emptied", None));
}

#[test]
fn a_move_saves_its_pod_the_harm_until_the_fault_is_seen_to_end() {
    let mut rig = Rig::new(&["web", "stays"]);
    rig.plan.refused.push(step("stays", Code::Job));
    rig.round();
    rig.move_to_b(1);
    let moved_at = rig.now - 10;
    rig.report("b", 0.1, 4);
    rig.now = moved_at + 990;
    rig.change(|node| node.verdict.state = State::Probation);
    rig.now += 500;
    rig.change(|it| *it = Node { version: 9, ..node("a") });
    let [saving] = &rig.all().savings[..] else { panic!("{:?}", rig.all()) };
    assert_eq!([saving.pod_seconds, saving.node_seconds].map(f64::round), [300.0, 150.0]);
    let later = Query { period: Period::since(moved_at + 1), ..<_>::default() };
    assert_eq!(rig.history.excerpt(&later).savings, []);
}
