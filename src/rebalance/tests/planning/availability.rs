//! What a workload can spare.

use super::*;
use crate::rebalance::view::{Controller, NodeTerm};

fn bad_host() -> Vec<Node> {
    stolen(pool("a", 3), 1)
}

#[test]
fn the_last_ready_pod_of_several_stays_and_is_named_as_a_blocker() {
    let web = app("web", "a00");
    let unready = Pod { ready: false, ..sibling(&web, "a01") };
    let terminating = Pod { terminating: true, ..sibling(&web, "a01") };
    let rolled_out = Workload { uid: "next-template".into(), ..workload("web") };
    let of_a_rollout = Pod { owner: Owner::Replicated(rolled_out.into()), ..unready.clone() };
    for other in [unready, terminating, of_a_rollout.clone()] {
        let plan = planned(&bad_host(), vec![web.clone(), other]);
        assert_eq!(brief(&plan.blockers), ["move shop/web last-ready-pod"]);
    }
    let plan = planned(&bad_host(), vec![web, Pod { ready: true, ..of_a_rollout }]);
    assert_eq!(moves(&plan), ["web"]);
}

#[test]
fn a_single_replica_leaves_a_bad_host_and_stays_for_a_move_that_can_wait() {
    assert_eq!(moves(&planned(&bad_host(), vec![app("web", "a00")])), ["web"]);

    let mut nodes = pool("a", 2);
    label(&mut nodes[1], "team", "x");
    let taint = Taint { key: "team".into(), value: "x".into(), effect: "NoSchedule".into() };
    nodes[1].foreign_taints.push(taint);
    let mut web = app("web", "a00");
    web.rules.tolerations.push(Toleration { key: "team".into(), ..Toleration::default() });
    web.rules.preferences.push((1, NodeTerm { labels: having("team", "x"), name: Vec::new() }));
    let plan = planned(&nodes, vec![web.clone()]);
    assert_eq!(brief(&plan.refused), ["move shop/web single-replica"]);
    assert!(plan.blockers.is_empty(), "it is no incident");
    assert_eq!(moves(&planned(&nodes, vec![sibling(&web, "a01"), web])), ["web"]);
}

#[test]
fn a_budget_that_can_never_allow_an_eviction_is_named_with_what_to_do() {
    use {Amount::*, BudgetRule::*};
    let with = |rules: &[BudgetRule]| {
        let web = app("web", "a00");
        let mut view = view(&bad_host(), vec![sibling(&web, "a01"), web]);
        for (at, rule) in rules.iter().enumerate() {
            add_budget(&mut view, &format!("guard{at}"), "web", *rule);
        }
        plan(&view, &policy(""))
    };
    for rule in [MinAvailable(Pods(2)), MinAvailable(Percent(51)), MaxUnavailable(Percent(0))] {
        let [blocker] = &with(&[rule]).blockers[..] else { panic!("{rule:?}") };
        assert!(blocker.reason.contains("shop/guard0 can never allow an eviction. Mend this"));
    }
    for rule in [MinAvailable(Pods(1)), MinAvailable(Percent(50)), MaxUnavailable(Percent(1))] {
        assert_eq!(moves(&with(&[rule])), ["web"]);
    }
    assert_eq!(codes(&with(&[MinAvailable(Pods(1)); 2]).blockers), [Code::SeveralBudgets]);
}

#[test]
fn a_replica_set_of_a_rollout_counts_before_it_has_a_pod() {
    let old = Workload { name: "shop/web-old".into(), ..workload("web") };
    let web = Pod { owner: Owner::Replicated(old.into()), ..app("web", "a00") };
    for (owner, expected) in [("web", vec![Code::LastReadyPod]), ("web-next", vec![])] {
        let set = |uid: &str, owner| Controller {
            uid: uid.into(),
            owner: workload(owner).owner,
            replicas: 1,
            is_ordered: false,
            ..Controller::default()
        };
        let sets = [
            ("shop/web-old".into(), set("web", "web")),
            ("shop/web-next-1".into(), set("new", owner)),
        ];
        let mut view = view(&bad_host(), vec![web.clone()]);
        view.catalogue.controllers.insert(ControllerKind::ReplicaSet, Arc::new(sets.into()));
        assert_eq!(codes(&plan(&view, &policy("")).refused), expected);
    }
}

#[test]
fn a_pod_that_only_a_person_can_move_is_a_blocker_until_it_is_pinned() {
    let web = app("web", "a00");
    for pod in [Pod { uses_host_path: true, ..web.clone() }, Pod { owner: Owner::None, ..web }] {
        assert_eq!(planned(&bad_host(), vec![pod.clone()]).blockers.len(), 1);
        let pinned = Pod { move_mark: MoveMark::Never, ..pod };
        assert_eq!(planned(&bad_host(), vec![pinned]).blockers, []);
    }
}
