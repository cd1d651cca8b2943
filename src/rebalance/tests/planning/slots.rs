//! Who gets a slot when there are too few.

use super::*;
use crate::model::marks::Hardness;

/// The budget is one. The first node has it, and the second is as bad.
fn contested() -> Vec<Node> {
    let mut nodes = stolen(pool("a", 10), 2);
    quarantined(&mut nodes[0]);
    nodes
}

fn holder(plan: &Plan) -> Vec<&str> {
    plan.directives.keys().map(String::as_str).collect()
}

#[test]
fn far_worse_harm_takes_the_slot_and_slightly_worse_does_not() {
    for mode in ["mode: taint", "mode: rebalance"] {
        let mut nodes = contested();
        breach(&mut nodes[1], Cause::SlowDisk);
        for (harm, expected) in [(0.39, "a00"), (1.0, "a01")] {
            nodes[1].harm = harm;
            let plan = configured(mode, &nodes, vec![app("one", "a00"), app("two", "a01")]);
            assert_eq!(holder(&plan), [expected], "{mode}");
        }
    }
}

#[test]
fn a_slot_is_not_lost_to_a_figure_that_a_new_agent_has_only_read_back() {
    let mut nodes = contested();
    (nodes[0].harm, nodes[1].harm) = (0.22, 0.49);
    let planned = |nodes: &[Node]| plan(&view(nodes, vec![]), &policy("mode: taint"));
    assert_eq!(holder(&planned(&nodes)), ["a01"]);
    nodes[0].harm_goes_on = false;
    assert_eq!(holder(&planned(&nodes)), ["a00"]);
}

#[test]
fn a_node_whose_drain_cannot_go_on_gives_its_slot_to_one_whose_drain_can() {
    let guarded = |nodes: &[Node], others: Vec<Pod>| {
        let mut view = view(nodes, [vec![app("db", "a00")], others].concat());
        add_budget(&mut view, "db", "db", BudgetRule::MaxUnavailable(Amount::Pods(0)));
        plan(&view, &policy("mode: rebalance"))
    };
    let mut nodes = contested();
    nodes[0].harm = 0.9;
    let plan = guarded(&nodes, vec![app("web", "a01")]);
    assert_eq!(
        brief(&plan.steps),
        ["release a00 yielded", "quarantine a01 cpu-steal", "move shop/web a02"]
    );
    assert_eq!(brief(&plan.blockers), ["move shop/db blocking-budget"]);
    assert_eq!(holder(&guarded(&nodes, vec![])), ["a00"], "nothing would be gained");
    let one_is_left = vec![app("web", "a01"), app("api", "a00")];
    assert_eq!(holder(&guarded(&nodes, one_is_left)), ["a00"]);

    nodes[0].soft_taint_is_hard = true;
    let plan = guarded(&nodes, vec![app("web", "a01")]);
    assert_eq!(holder(&plan), ["a00"], "it would be left with no taint");
}

#[test]
fn a_slot_that_has_changed_hands_stays_there() {
    for mode in ["mode: taint", "mode: rebalance"] {
        for harm in [0.05, 0.15, 0.2, 0.3, 0.5, 1.0] {
            for pods in [vec![], vec![app("web", "a00")], vec![app("web", "a01")]] {
                let mut nodes = contested();
                nodes[1].harm = harm;
                let first = configured(mode, &nodes, pods.clone());
                for node in &mut nodes[..2] {
                    node.directive = first.directives.get(&node.name).cloned();
                    let is_granted = node.directive.is_some();
                    node.taint = Some(if is_granted { Hardness::Hard } else { Hardness::Soft });
                }
                assert_eq!(configured(mode, &nodes, pods).directives, first.directives);
            }
        }
    }
}

#[test]
fn a_slot_is_not_given_up_for_a_cordoned_node_that_would_not_get_it() {
    let mut nodes = contested();
    nodes[1].cordoned = true;
    let pods = || vec![app("web", "a01")];
    assert_eq!(holder(&configured("mode: taint", &nodes, pods())), ["a00"]);
    assert_eq!(holder(&configured("mode: rebalance", &nodes, pods())), ["a01"]);
}

#[test]
fn a_drain_that_a_paused_bad_host_holds_up_gives_its_slot_to_one_that_it_does_not() {
    let mut nodes = stolen(pool("a", 19), 3);
    quarantined(&mut nodes[0]);
    nodes[1].harm = 0.3;
    (nodes[2].harm, nodes[2].paused, nodes[2].taint) = (0.5, true, None);
    let pods = vec![app("one", "a00"), app("two", "a01")];
    let plan = configured("{mode: rebalance, quarantine: {budget: 1}}", &nodes, pods);
    assert_eq!(holder(&plan), ["a01"]);
}

#[test]
fn a_drain_that_another_pools_last_node_holds_up_gives_its_slot_to_one_that_it_does_not() {
    let mut nodes = [contested(), stolen(pool("b", 1), 1)].concat();
    (nodes[10].directive, nodes[10].taint) = (Some(Directive::Withhold), None);
    let mut tied = app("two", "a01");
    nodes[..10].iter_mut().for_each(|node| label(node, "only", "a"));
    tied.rules.node_selector = having("only", "a");
    let yaml = "{mode: rebalance, moves: {acrossPools: false}}";
    let plan = configured(yaml, &nodes, vec![app("one", "a00"), tied]);
    assert_eq!(holder(&plan), ["a01", "b00"]);
}
