//! Each pool's own settings, exclusions, fences and the pods of operators.

use super::*;
use crate::model::{Finding, Report};
use crate::rebalance::{
    Inputs,
    move_history::ExpectedPod,
    planner::Planning,
    view::{ClusterIndex, Controller, Evidence, Namespace},
};

fn stolen_beside_b() -> Vec<Node> {
    [stolen(pool("a", 4), 1), pool("b", 2)].concat()
}

fn reason(plan: &Plan) -> &str {
    &plan.refused.iter().find(|step| step.action == Action::Move).unwrap().reason
}

#[test]
fn an_exclusion_names_its_rule_and_wins_over_any_allow() {
    let web = || vec![Pod { move_mark: MoveMark::Allow, ..app("web", "a00") }];
    for (yaml, rule) in [
        ("moves: {excludeNamespaces: [shop]}", " moves.excludeNamespaces"),
        ("pools: {a: {moves: {excludeNamespaces: [shop]}}}", " pools.a.moves.excludeNamespaces"),
    ] {
        let plan = configured(yaml, &stolen_beside_b(), web());
        assert_eq!(brief(&plan.refused), ["move shop/web excluded"]);
        assert!(reason(&plan).contains(rule) && plan.blockers.is_empty(), "{plan:?}");
    }
    let of_another_pool = "pools: {b: {moves: {excludeNamespaces: [shop]}}}";
    assert_eq!(moves(&configured(of_another_pool, &stolen_beside_b(), web())), ["web"]);
}

#[test]
fn never_and_what_is_not_understood_count_on_a_pod_its_workload_and_its_namespace() {
    for (text, stays) in
        [("never", true), ("Never ", true), ("nevr", true), ("", true), ("auto", false)]
    {
        let move_mark = MoveMark::of(Some(&text.to_owned()));
        let plain = view(&stolen_beside_b(), vec![app("web", "a00")]);
        let of_the_pod = view(&stolen_beside_b(), vec![Pod { move_mark, ..app("web", "a00") }]);
        let (mut of_the_workload, mut of_the_namespace) = (plain.clone(), plain);
        let controller = Controller { uid: "web".into(), replicas: 1, move_mark, ..<_>::default() };
        let sets = Arc::new([("shop/web".to_owned(), controller)].into());
        of_the_workload.catalogue.controllers.insert(ControllerKind::ReplicaSet, sets);
        let namespace = Namespace { move_mark, ..Namespace::default() };
        of_the_namespace.catalogue.namespaces = Arc::new([("shop".to_owned(), namespace)].into());
        for (view, whose) in [
            (of_the_pod, "Its annotation"),
            (of_the_workload, "Its workload's"),
            (of_the_namespace, "Its Namespace's"),
        ] {
            let plan = plan(&view, &policy(""));
            assert_eq!(moves(&plan).is_empty(), stays, "{whose} {text:?}");
            assert!(!stays || reason(&plan).starts_with(whose), "{plan:?}");
        }
    }
}

#[test]
fn an_operators_pod_moves_once_it_is_opted_in_and_a_bare_pod_never_does() {
    let db = || of_an_operator(app("db", "a00"));
    let listed = "moves: {controllers: [Cluster.postgresql.cnpg.io]}";
    let allowed = |pod| Pod { move_mark: MoveMark::Allow, ..pod };
    let on_the_host = || Pod { uses_host_path: true, ..db() };
    for (yaml, pod, refusal) in [
        ("", db(), Some(Code::UnknownController)),
        ("moves: {controllers: [Cluster.other.io]}", db(), Some(Code::UnknownController)),
        (listed, db(), None),
        ("", allowed(db()), None),
        (listed, on_the_host(), Some(Code::LocalVolume)),
        ("", allowed(on_the_host()), None),
        ("", allowed(Pod { owner: Owner::None, ..db() }), Some(Code::NoController)),
    ] {
        let plan = configured(yaml, &stolen_beside_b(), vec![pod]);
        assert_eq!(codes(&plan.refused), Vec::from_iter(refusal), "{yaml}");
    }
}

#[test]
fn behind_a_fence_other_pools_repel_the_replacement_and_are_no_way_out() {
    let fenced = "pools: {a: {moves: {acrossPools: false}}}";
    let plan = configured(fenced, &stolen_beside_b(), vec![app("web", "a00")]);
    let steps = ["repel b00 cpu-steal", "repel b01 cpu-steal", "move shop/web a01"];
    assert_eq!(brief(&plan.steps)[1..], steps);

    let full = || ["a01", "a02", "a03"].map(|node| pod(node, node, 4000)).to_vec();
    let pods = || [full(), vec![app("web", "a00")]].concat();
    assert_eq!(moves(&planned(&stolen_beside_b(), pods())), ["web"]);
    let plan = configured(fenced, &stolen_beside_b(), pods());
    assert!(reason(&plan).contains("pools.a.moves.acrossPools is false"), "{plan:?}");
    assert_eq!(brief(&plan.steps)[1..], ["advise a grow-pool"]);
}

#[test]
fn where_too_many_nodes_would_have_to_repel_a_fenced_pod_waits_for_a_node_selector() {
    let mut nodes = [stolen(pool("a", 4), 1), pool("b", 11)].concat();
    nodes[..4].iter_mut().for_each(|node| label(node, "pool", "a"));
    let mut web = app("web", "a00");
    let blockers =
        |web: &Pod| configured("moves: {acrossPools: false}", &nodes, vec![web.clone()]).blockers;
    assert_eq!(codes(&blockers(&web)), [Code::CouldLeavePool]);
    web.rules.node_selector = having("pool", "a");
    assert_eq!(blockers(&web), []);
}

#[test]
fn a_pools_own_budget_counts_and_is_named() {
    let nodes = [stolen(pool("a", 10), 2), stolen(pool("b", 20), 2)].concat();
    let plan = configured(
        "quarantine: {budget: 2}\npools: {b: {quarantine: {budget: 1}}}",
        &nodes,
        vec![],
    );
    assert_eq!(brief(&plan.refused), ["quarantine b01 budget"]);
    assert!(plan.refused[0].reason.contains("pools.b.quarantine.budget"));
}

#[test]
fn no_pod_goes_to_a_node_that_only_a_laxer_threshold_calls_healthy() {
    let plan = |steals: [f64; 2]| {
        let mut nodes = stolen_beside_b();
        nodes[1..4].iter_mut().for_each(|node| node.allocatable = <_>::default());
        for (node, steal) in nodes[4..].iter_mut().zip(steals) {
            node.evidence =
                Some(Arc::new(Evidence { cpu_steal_ratio: Some(steal), ..<_>::default() }));
        }
        configured("pools: {b: {cpu: {stealThreshold: 60%}}}", &nodes, vec![app("web", "a00")])
    };
    let partly = plan([0.35, 0.02]);
    let step = |action| partly.steps.iter().find(|step| step.action == action).unwrap();
    assert_eq!(step(Action::Move).to.as_deref(), Some("b01"));
    assert_eq!(step(Action::Repel).node.as_deref(), Some("b00"));
    assert!(step(Action::Repel).reason.contains("cpu.stealThreshold"), "{partly:?}");
    assert_eq!(brief(&plan([0.35, 0.35]).refused), ["move shop/web no-room"]);
}

#[test]
fn a_move_prefers_other_nodes_to_a_slow_host_and_takes_one_that_alone_has_room() {
    let plan = |slow: &[usize]| {
        let mut nodes = stolen(pool("a", 12), 1);
        nodes[4..].iter_mut().for_each(|node| node.allocatable = <_>::default());
        let findings = vec![Finding::new(Cause::SlowHost, "cpu", 1.2, String::new())];
        let evidence = Arc::new(Evidence::of(&Report { findings, ..Report::default() }));
        slow.iter().for_each(|at| nodes[*at].evidence = Some(Arc::clone(&evidence)));
        planned(&nodes, vec![app("web", "a00")]).steps
    };
    let of = |steps: &[Step], action| -> Vec<Step> {
        steps.iter().filter(|step| step.action == action).cloned().collect()
    };
    let some = plan(&[1, 2]);
    assert_eq!(of(&some, Action::Move)[0].to.as_deref(), Some("a03"));
    assert_eq!(brief(&of(&some, Action::Repel)), ["repel a01 cpu-steal", "repel a02 cpu-steal"]);
    assert!(of(&some, Action::Repel)[0].reason.contains("slow-host"), "{some:?}");
    let all = plan(&[1, 2, 3]);
    assert_eq!([Action::Move, Action::Repel].map(|action| of(&all, action).len()), [1, 0]);
}

#[test]
fn a_node_beyond_the_fence_repels_though_its_room_is_kept_for_another_replacement() {
    let view = view(&stolen_beside_b(), vec![app("web", "a00")]);
    let requests = Resources::from_iter([("cpu", 4000)]);
    let expected = vec![ExpectedPod { like: None, requests, node: "b00".into() }];
    let policy = &policy("pools: {a: {moves: {acrossPools: false}}}");
    let history = &MoveHistory { expected, ..MoveHistory::default() };
    let plan = Planning::make(Inputs { cluster: &ClusterIndex::of(&view), policy, history }).plan;
    assert!(brief(&plan.steps).contains(&"repel b00 cpu-steal".to_owned()), "{plan:?}");
}
