//! `makeRoom`.

use super::*;
use crate::{model::marks::Hardness, rebalance::view::PodTerm};

fn making_room(pods: Vec<Pod>, nodes: usize) -> Rig {
    let mut rig = Rig::new(pods);
    rig.nodes.truncate(nodes);
    rig.policy = policy("mode: rebalance\npools: {a: {makeRoom: true}}");
    rig.restart();
    rig
}

fn placeholder() -> Pod {
    Pod { node: None, stands_for: Some("web".into()), owner: Owner::None, ..pod("room", "", 3000) }
}

fn apart_from_web() -> PodTerm {
    PodTerm {
        pods: having("app", "web"),
        namespaces: vec!["shop".into()],
        namespace_selector: None,
        topology_key: "host".into(),
    }
}

#[test]
fn a_pod_is_evicted_once_its_placeholder_is_bound_and_the_placeholder_then_goes() {
    let mut rig = making_room(vec![pod("web", "a00", 3000), pod("full", "a01", 3000)], 2);
    assert_eq!(rig.after_settling(), ["create for web"]);
    rig.pods.push(placeholder());
    assert!(rig.after(60).is_empty());
    rig.nodes.push(pool("a", 3).remove(2));
    rig.pods[2].node = Some("a02".into());
    assert_eq!(rig.after(1), ["evict web"]);
    rig.replace("a02", true);
    assert_eq!(rig.after(1), ["delete room"]);
}

#[test]
fn a_placeholder_that_repels_the_replacement_goes_just_before_the_eviction() {
    let web = pod("web", "a00", 3000);
    let mut rig = making_room(vec![web, pod("full", "a01", 3000)], 2);
    assert_eq!(rig.after_settling(), ["create for web"]);
    let mut bound = Pod { node: Some("a02".into()), ..placeholder() };
    bound.rules.anti_affinity = vec![apart_from_web()];
    rig.nodes.push(pool("a", 3).remove(2));
    rig.pods.push(bound);
    assert_eq!(rig.after(1), ["delete room, evict web"]);

    rig.pods.pop();
    rig.replace("a02", true);
    assert!(rig.after(1).is_empty());
    assert!(rig.news().iter().all(|(outcome, _)| *outcome != Outcome::Deferred));
}

#[test]
fn placeholders_that_find_no_node_are_deleted_and_tried_again_ever_later() {
    let mut rig = making_room(vec![pod("web", "a00", 3000), pod("full", "a01", 3000)], 2);
    assert_eq!(rig.after_settling(), ["create for web"]);
    for back_off in [600, 1200, 2400] {
        rig.pods.push(placeholder());
        assert_eq!([rig.after(599), rig.after(1)], [vec![], vec!["delete room"]]);
        rig.pods.pop();
        assert!(rig.after(back_off - 1).is_empty());
        assert!(codes(&rig.plan.blockers).contains(&Code::NoCapacity));
        assert_eq!(rig.after(1), ["create for web"]);
        assert!(codes(&rig.plan.blockers).contains(&Code::NoRoom), "its alert goes on");
    }
}

#[test]
fn a_pools_last_node_gets_room_made_for_its_pods_and_is_drained_once_that_has_come() {
    let mut rig = making_room(vec![pod("web", "a00", 100)], 1);
    (rig.nodes[0].directive, rig.nodes[0].taint) = (None, Some(Hardness::Soft));
    assert_eq!(rig.after(0), ["withhold a00"]);
    rig.apply_directives();
    assert_eq!(rig.after(300), ["create for web"]);
    assert_eq!(codes(&rig.plan.blockers), []);
    rig.pods.push(Pod { node: Some("a01".into()), ..placeholder() });
    rig.nodes.push(pool("a", 2).remove(1));
    assert_eq!(rig.after(1), ["quarantine a00"]);
    rig.apply_directives();
    assert_eq!(rig.after(1), ["evict web"]);
}

#[test]
fn a_node_that_came_for_a_bad_hosts_pods_and_is_bad_too_stops_the_pools_replacements() {
    let pods = vec![pod("web", "a00", 3000), pod("full", "a01", 3000)];
    let mut rig = making_room(pods, 2)
        .configured("pools: {a: {makeRoom: true}}\nremedies: {replaceNode: true}");
    rig.after_settling();
    rig.nodes.push(pool("a", 3).remove(2));
    rig.pods.push(Pod { node: Some("a02".into()), ..placeholder() });
    assert_eq!(rig.after(1), ["evict web"]);
    rig.replace("a02", true);
    rig.after(1);
    breach(&mut rig.nodes[2], Cause::CpuSteal);
    rig.after(1);
    assert!(rig.news().contains(&(Outcome::Stopped, Code::BadSuccessor)));
}

#[test]
fn a_placeholder_whose_room_another_pod_has_taken_is_made_again_at_once() {
    let mut rig = making_room(vec![pod("web", "a00", 3000), pod("full", "a01", 3000)], 2);
    rig.after_settling();
    rig.nodes.push(Node { fresh: false, ..pool("a", 3).remove(2) });
    rig.pods.push(Pod { node: Some("a02".into()), ..placeholder() });
    rig.after(1);
    rig.nodes[2].fresh = true;
    rig.pods[2] = pod("other", "a02", 3000);
    assert_eq!([rig.after(1), rig.after(3)].concat(), ["create for web"]);
}

#[test]
fn a_placeholder_that_the_ledger_does_not_know_is_deleted() {
    assert_eq!(making_room(vec![placeholder()], 2).after(0), ["delete room"]);
}

#[test]
fn a_placeholder_needs_what_its_pod_does_and_keeps_off_nodes_that_are_no_destination() {
    let mut web = pod("web", "a00", 100);
    web.rules.anti_affinity = vec![apart_from_web()];
    let mut rig = making_room(vec![sibling(&web, "a01"), web, pod("full", "a02", 4000)], 4);
    rig.nodes[3].fresh = false;
    rig.after_settling();
    let [Command::CreatePlaceholder(placeholder)] = &rig.commands[..] else { panic!() };
    let rules = &placeholder.rules;
    let admitted: Vec<_> = pool("a", 5).iter().map(|node| rules.nodes.admits(node)).collect();
    assert_eq!(admitted, [false, false, true, false, true]);
}

#[test]
fn no_room_is_made_for_a_pod_that_its_workload_cannot_spare() {
    let web = pod("web", "a00", 3000);
    let mut rig = making_room(vec![sibling(&web, "a01"), web, pod("full", "a01", 3000)], 2);
    rig.scale("web", 3);
    assert!(rig.after_settling().is_empty());
    rig.scale("web", 2);
    assert_eq!(rig.after(1), ["create for web"]);
}
