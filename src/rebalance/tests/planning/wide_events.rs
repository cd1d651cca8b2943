use super::*;

/// With the events of `earlier` going on.
fn after(earlier: &Plan, nodes: &[Node]) -> Plan {
    let history = MoveHistory { wide_events: earlier.wide_events.clone(), ..<_>::default() };
    plan_quarantines(&view(nodes, vec![]), &policy(""), &history)
}

#[test]
fn it_begins_at_three_nodes_and_30_percent_and_ends_below_15() {
    let mut plan = Plan::default();
    for (breached, is_wide) in [(5, false), (6, true), (3, true), (2, false), (5, false)] {
        plan = after(&plan, &[stolen(pool("a", 20), breached), pool("b", 40)].concat());
        assert_eq!(plan.directives.len(), if is_wide { 0 } else { 2 });
        assert_eq!(brief(&plan.steps).contains(&"advise a wide-event".to_owned()), is_wide);
    }
    assert!(planned(&stolen(pool("a", 4), 2), vec![]).wide_events.is_empty());
}

#[test]
fn a_third_bad_host_lifts_no_taint_and_stops_the_moves() {
    let mut nodes = stolen(pool("a", 6), 3);
    quarantined(&mut nodes[0]);
    let plan = planned(&nodes, vec![app("web", "a00")]);
    assert_eq!(brief(&plan.steps), ["advise a wide-event", "quarantine a00 cpu-steal"]);
    assert_eq!(plan.directives.keys().collect::<Vec<_>>(), ["a00"], "no soft taint is withheld");
    assert_eq!(codes(&plan.refused), [const { Code::WideEvent }; 3]);
}

#[test]
fn it_ends_when_one_of_three_nodes_recovers_and_is_not_that_of_another_pool() {
    let mut nodes = [stolen(pool("a", 6), 3), pool("b", 4)].concat();
    let first = planned(&nodes, vec![]);
    breach(&mut nodes[6], Cause::CpuSteal);
    let second = after(&first, &nodes);
    assert_eq!(second.wide_events, [Scope::Pool("a".into())].into());
    assert!(second.quarantines(&nodes[6]));

    nodes[2].verdict.state = State::Probation;
    let third = after(&second, &nodes);
    assert!(third.wide_events.is_empty() && third.quarantines(&nodes[0]));
}

#[test]
fn a_zone_can_have_one_that_no_pool_has() {
    let mut nodes = ["a", "b", "c"].map(|name| stolen(pool(name, 5), 1)).concat();
    for node in nodes.iter_mut().filter(|node| node.cause().is_some()) {
        node.zone = Some("z1".into());
    }
    let plan = planned(&nodes, vec![app("web", "a00")]);
    assert_eq!(plan.wide_events, [Scope::Zone("z1".into())].into());
    assert_eq!(brief(&plan.steps), ["advise - wide-event"]);
}

#[test]
fn a_node_in_a_zones_event_keeps_its_slot_from_a_node_of_another_zone() {
    let mut nodes =
        [stolen(pool("a", 10), 2), stolen(pool("b", 10), 1), stolen(pool("c", 10), 1)].concat();
    for at in [0, 10, 20] {
        nodes[at].zone = Some("z1".into());
    }
    quarantined(&mut nodes[0]);
    let plan = configured("mode: rebalance", &nodes, vec![app("web", "a01")]);
    assert!(plan.wide_event_around(&nodes[0]).is_some() && plan.quarantines(&nodes[0]));
}

#[test]
fn a_host_that_stands_empty_to_be_replaced_is_kept_through_a_wide_event() {
    let mut nodes = stolen(pool("a", 10), 4);
    quarantined(&mut nodes[0]);
    let plan = configured("{mode: rebalance, remedies: {replaceNode: true}}", &nodes, vec![]);
    assert!(plan.steps.iter().all(|step| step.action != Action::Replace));
    assert_eq!(plan.emptied.keys().collect::<Vec<_>>(), ["a00"]);
}
