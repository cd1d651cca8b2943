//! Workloads that are left alone after a move has gone wrong.

use super::*;

const HOUR: u64 = 3600;

/// Its one pod has been evicted, and has come back.
fn stopped() -> Rig {
    let mut rig = Rig::new(replicas(1));
    rig.after_settling();
    rig.replace("a00", true);
    rig.after(0);
    rig.after(0);
    assert_eq!(codes(&rig.plan.blockers), [Code::CameBack]);
    rig
}

#[test]
fn a_stop_is_lifted_by_time_and_lasts_longer_each_time() {
    let mut rig = stopped();
    for hours in [1, 2, 4, 8, 16, 24, 24] {
        assert!(rig.after(hours * HOUR - 1).is_empty());
        assert_eq!(rig.after(1).len(), 1);
        rig.replace("a00", true);
        rig.after(0);
    }
}

#[test]
fn a_stop_is_lifted_once_by_each_request_to_retry() {
    let mut rig = stopped();
    assert!(rig.plan.blockers[0].reason.ends_with("partywall retry a00"));
    rig.nodes[0].retry_request = Some("first".into());
    assert_eq!(rig.after(60), ["evict web-0-new"]);
    rig.replace("a00", true);
    assert_eq!([rig.after(0), rig.after(600)], [[""; 0]; 2]);
}

#[test]
fn a_stop_is_not_lifted_by_deleting_the_ledger() {
    let mut rig = stopped();
    rig.ledger = None;
    rig.executor.store.handle_ledger(Stored::Missing);
    assert!(rig.after(600).is_empty());
    rig.restart();
    assert!(rig.after_settling().is_empty(), "it has been written again");
}

#[test]
fn a_stop_is_not_lifted_by_a_blank_ledger_from_a_replica_that_never_saw_it() {
    let mut rig = stopped();
    let blank = r#"{"version":2,"serial":0}"#;
    rig.ledger = Some((99, blank.into()));
    rig.executor.store.handle_ledger(Stored::Present { version: 99, ledger: parse(blank) });
    assert!(rig.after(600).is_empty());
}

#[test]
fn a_new_ledger_with_something_of_a_later_release_is_not_taken_for_blank() {
    let mut rig = stopped();
    let later = r#"{"version":2,"serial":0,"freezes":[]}"#;
    rig.ledger = Some((99, later.into()));
    rig.executor.store.handle_ledger(Stored::Present { version: 99, ledger: parse(later) });
    rig.after(600);
    assert!(rig.ledger().later_fields.contains_key("freezes"));
}

#[test]
fn five_failed_moves_halt_a_pool_until_the_first_stop_ends() {
    let mut rig = Rig::new(singletons(10));
    rig.after_settling();
    for _ in 0..5 {
        rig.replace("a00", true);
        rig.after(60);
    }
    rig.after(1);
    assert_eq!(codes(&rig.plan.blockers), [Code::CameBack, Code::PoolHalted]);
    rig.after(HOUR);
    assert!(!codes(&rig.plan.blockers).contains(&Code::PoolHalted));
}

#[test]
fn five_scale_downs_halt_nothing() {
    let mut rig = Rig::new(singletons(6));
    let mut done = rig.after_settling();
    for at in 0..5 {
        rig.pods.remove(0);
        rig.scale(&format!("app-{at}"), 0);
        done = rig.after(120);
    }
    assert_eq!(done, ["evict app-5"]);
}

#[test]
fn a_fault_that_follows_a_pod_stops_its_moves_and_is_explained() {
    let mut rig = Rig::new(replicas(1));
    for at in 1..3 {
        assert_eq!(rig.after_settling().len(), 1);
        rig.replace(&format!("a0{at}"), true);
        rig.after(1);
        recover(&mut rig.nodes[at - 1]);
        rig.nodes[at - 1].directive = None;
        breach(&mut rig.nodes[at], Cause::CpuSteal);
        quarantined(&mut rig.nodes[at]);
    }
    assert!(rig.after_settling().is_empty());
    assert!(rig.news().contains(&(Outcome::Stopped, Code::FaultFollowsPod)));
    let reason = &rig.plan.blockers[0].reason;
    assert!(reason.contains("cpu-steal has followed shop/web-0-new-new from a00 and a01 to a02"));
}

#[test]
fn a_pod_is_not_blamed_for_a_fault_that_stayed_on_a_node_or_went_with_the_node() {
    for is_deleted in [true, false] {
        let mut rig = Rig::new(replicas(1));
        for at in 1..4 {
            assert_eq!(rig.after_settling().len(), 1, "{is_deleted}");
            rig.replace(&format!("a0{at}"), true);
            rig.after(1);
            if is_deleted {
                rig.nodes[at - 1] = pool("b", 4).remove(at);
            } else {
                // It ends, but long after the pod has left.
                rig.after(1);
                rig.after(200);
                recover(&mut rig.nodes[at - 1]);
                rig.nodes[at - 1].directive = None;
            }
            breach(&mut rig.nodes[at], Cause::CpuSteal);
            quarantined(&mut rig.nodes[at]);
        }
    }
}

#[test]
fn a_stop_holds_for_a_workloads_next_replica_set_too() {
    let mut rig = stopped();
    let next = Workload { uid: "web-2".into(), name: "shop/web-2".into(), ..workload("web") };
    rig.scale("web", 0);
    rig.scale("web-2", 1);
    rig.pods[0].owner = Owner::Replicated(next.into());
    assert!(rig.after_settling().is_empty());
    assert_eq!(codes(&rig.plan.blockers), [Code::CameBack]);
}

#[test]
fn a_pod_that_keeps_landing_on_bad_hosts_of_different_kinds_is_stopped_after_five_moves() {
    let mut rig = Rig::new(replicas(1));
    for at in 1..6 {
        assert_eq!(rig.after_settling().len(), 1);
        rig.replace(&format!("a0{at}"), true);
        rig.after(1);
        recover(&mut rig.nodes[at - 1]);
        rig.nodes[at - 1].directive = None;
        breach(&mut rig.nodes[at], [Cause::CpuSteal, Cause::SlowDisk][at % 2]);
        quarantined(&mut rig.nodes[at]);
    }
    assert!(rig.after_settling().is_empty());
    assert_eq!(codes(&rig.plan.blockers), [Code::MovedTooOften]);
}

#[test]
fn a_pod_that_meets_three_bad_hosts_by_chance_is_moved_again() {
    let mut rig = Rig::new(replicas(1));
    rig.nodes = [rig.nodes, pool("a", 40).split_off(10)].concat();
    for at in 1..4 {
        assert_eq!(rig.after_settling().len(), 1);
        rig.replace(&format!("a0{at}"), true);
        rig.after(1);
        breach(&mut rig.nodes[at], Cause::CpuSteal);
        quarantined(&mut rig.nodes[at]);
    }
}

#[test]
fn a_host_that_pods_had_to_leave_is_not_filled_again_to_even_them_out() {
    let mut rig = Rig::new(replicas(2));
    rig.after_settling();
    rig.replace("a01", true);
    rig.after(1);
    (rig.nodes, rig.pods) = (pool("a", 2), piled(&[0, 5]));
    rig.nodes.iter_mut().for_each(|node| node.version += 10);
    rig.scale("web", 5);
    rig.after(5 * HOUR);
    assert!(moves(&rig.plan).is_empty());
    rig.after(HOUR);
    assert!(!moves(&rig.plan).is_empty());
}

#[test]
fn a_spread_waits_for_every_repel_and_one_that_lands_badly_is_stopped() {
    let mut rig = Rig::new(piled(&[4, 3, 1]));
    rig.nodes = pool("a", 3);
    assert_eq!(rig.after_settling(), ["repel a00", "repel a01"]);
    let second = rig.commands.split_off(1);
    rig.apply_directives();
    assert_eq!(rig.waits_after(1), Code::Tainting);
    rig.commands = second;
    rig.apply_directives();
    assert_eq!(rig.after(1), ["evict web-00"]);
    rig.replace("a01", true);
    rig.after(1);
    rig.apply_directives();
    rig.after(600);
    assert_eq!(codes(&rig.plan.refused), [Code::LandedBadly]);

    breach(&mut rig.nodes[0], Cause::CpuSteal);
    rig.after(0);
    assert_eq!(moves(&rig.plan).len(), 3, "a breach still moves it");
}
