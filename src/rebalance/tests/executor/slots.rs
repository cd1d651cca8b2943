//! Directives, and the slots that they take.

use super::*;
use crate::model::marks::Hardness;

#[test]
fn a_reserved_slot_is_held_until_its_node_is_seen_to_have_moved_on() {
    let mut rig = Rig::new(Vec::new());
    (rig.nodes[0].taint, rig.nodes[0].directive, rig.nodes[0].version) =
        (Some(Hardness::Soft), None, 7);
    assert_eq!(rig.after(0), ["quarantine a00"]);

    // Another leader, who does not know whether that write arrived, sees a worse node.
    rig.restart();
    breach(&mut rig.nodes[1], Cause::FailingSsd);
    rig.nodes[1].harm = 0.3;
    (rig.nodes[0].version, rig.nodes[1].version) = (5, 6);
    assert!(rig.after(0).is_empty());
    assert!(codes(&rig.plan.blockers).contains(&Code::LedgerAhead));
    rig.nodes[0].version = 7;
    assert_eq!(rig.after(0), ["quarantine a00"]);
    rig.nodes[0].version = 8;
    assert_eq!(rig.after(0), ["quarantine a01"]);
}

#[test]
fn a_slot_changes_hands_only_once_the_first_hard_taint_is_off() {
    let mut rig = Rig::new(vec![pod("web", "a01", 100)]);
    breach(&mut rig.nodes[1], Cause::CpuSteal);
    assert_eq!([rig.after(0), rig.after(1)], [vec!["release a00"], vec![]]);
    (rig.nodes[0].directive, rig.nodes[0].version) = (None, 1);
    assert!(rig.after(1).is_empty());
    (rig.nodes[0].taint, rig.nodes[0].version) = (Some(Hardness::Soft), 2);
    assert_eq!(rig.after(1), ["quarantine a01"]);
}

#[test]
fn a_node_that_cannot_be_patched_is_named_and_keeps_no_slot_from_another() {
    let mut rig = Rig::new(Vec::new());
    rig.nodes = [stolen(pool("a", 10), 2), stolen(pool("b", 10), 1)].concat();
    rig.unwritable_node = Some("a00");
    assert_eq!(rig.after(0), ["quarantine a00", "quarantine b00"]);
    rig.apply_directives();
    assert_eq!(rig.after(1), ["quarantine a01"]);
    rig.apply_directives();
    assert_eq!(rig.after(5), ["try a00"]);
    assert_eq!(brief(&rig.plan.blockers), ["quarantine a00 node-unwritable"]);

    rig.unwritable_node = None;
    rig.after(5);
    rig.after(1);
    assert_eq!(brief(&rig.plan.blockers), ["quarantine a00 budget"]);
}

#[test]
fn an_agent_that_ignores_its_grant_is_named_and_loses_the_slot() {
    let mut rig = Rig::new(vec![pod("one", "a00", 100), pod("two", "a01", 100)]);
    rig.nodes[0].taint = Some(Hardness::Soft);
    breach(&mut rig.nodes[1], Cause::CpuSteal);
    assert_eq!([rig.after(0), rig.after(60)], [vec![], vec!["release a00"]]);
    assert!(codes(&rig.plan.blockers).contains(&Code::NoTaint));
    rig.apply_directives();
    assert_eq!(rig.after(1), ["quarantine a01"]);

    rig.apply_directives();
    rig.pods.pop();
    assert_eq!([rig.after(500), rig.after(60)], [vec![], vec!["release a01"]], "it is tried again");
}

#[test]
fn releases_that_precede_the_ledgers_write_are_recorded_by_the_next() {
    let mut rig = Rig::new(Vec::new());
    rig.nodes = pool("a", 10);
    rig.nodes[..4].iter_mut().for_each(grant);
    assert_eq!(rig.after(0).len(), 4);
    rig.after(0);
    assert_eq!(rig.news(), [const { (Outcome::Done, Code::Recovered) }; 4]);
}

#[test]
fn a_spread_that_cannot_have_all_its_slots_leaves_them_to_a_quarantine() {
    let mut rig = Rig::new(piled(&[4, 3, 1]));
    rig.nodes = pool("a", 4);
    rig.nodes.iter_mut().for_each(|node| node.soft_taint_is_hard = true);
    rig.pods.push(pod("full", "a03", 4000));
    rig.after(0);
    assert_eq!(rig.waits_after(300), Code::Budget);
    breach(&mut rig.nodes[3], Cause::CpuSteal);
    rig.nodes[3].taint = None;
    assert_eq!(rig.after(0), ["quarantine a03"]);
}

#[test]
fn a_reserved_repel_that_was_never_written_does_not_keep_its_slot() {
    let slot = r#"{"version":0,"directive":{"action":"repel","id":"1.0","seconds":300}}"#;
    let mut rig = Rig::new(Vec::new());
    rig.ledger = Some((1, format!(r#"{{"version":2,"serial":1,"slots":{{"a01":{slot}}}}}"#)));
    rig.restart();
    rig.nodes = stolen(pool("a", 10), 1);
    rig.nodes[1].soft_taint_is_hard = true;
    for expected in ["repel a01", "release a01", "quarantine a00"] {
        assert_eq!(rig.after(1), [expected]);
        rig.apply_directives();
    }
}

#[test]
fn a_pool_in_mode_observe_loses_its_directives_and_gets_none() {
    let mut rig = Rig::new(replicas(2)).configured("pools: {a: {mode: observe}}");
    assert_eq!(rig.after(0), ["release a00"]);
    rig.apply_directives();
    assert!(rig.after(600).is_empty());
    assert_eq!(moves(&rig.plan), ["web-0", "web-1"], "the plan shows what would be done");
}
