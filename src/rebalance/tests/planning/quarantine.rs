use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::model::marks::Hardness;

#[test]
fn a_healthy_cluster_has_an_empty_plan() {
    assert_eq!(planned(&pool("a", 3), vec![pod("web", "a00", 100)]), Plan::default());
}

#[test]
fn the_worst_nodes_get_the_budget_and_the_rest_a_refusal() {
    let mut nodes = stolen(pool("a", 29), 4);
    nodes[2].harm = 0.5;
    breach(&mut nodes[3], Cause::FailingSsd);
    nodes[3].harm = 0.9;
    let plan = planned(&nodes, vec![]);
    assert_eq!(brief(&plan.steps), ["quarantine a03 failing-ssd", "quarantine a02 cpu-steal"]);
    assert_eq!(brief(&plan.refused), ["quarantine a00 budget", "quarantine a01 budget"]);
}

#[test]
fn an_unready_node_uses_the_budget() {
    let mut nodes = stolen(pool("a", 10), 1);
    nodes[9].ready = false;
    assert_eq!(brief(&planned(&nodes, vec![]).refused), ["quarantine a00 budget"]);
}

#[test]
fn the_last_usable_node_is_withheld_even_if_it_held_a_slot() {
    let mut nodes = stolen(pool("a", 2), 1);
    nodes[1].cordoned = true;
    for _ in 0..2 {
        let plan = planned(&nodes, vec![]);
        assert_eq!(brief(&plan.steps), ["withhold a00 last-node"]);
        assert_eq!(brief(&plan.refused), ["quarantine a00 last-node"]);
        grant(&mut nodes[0]);
    }
}

#[test]
fn nodes_that_must_not_be_quarantined_say_why() {
    type Change = fn(&mut [Node]);
    let cases: [(&str, Change); 6] = [
        ("paused", |nodes| nodes[0].paused = true),
        ("silent", |nodes| nodes[0].fresh = false),
        ("probation", |nodes| nodes[0].verdict.state = State::Probation),
        ("not-the-host", |nodes| breach(&mut nodes[0], Cause::NoisyPod)),
        ("unknown-cause", |nodes| nodes[0].verdict.episode = None),
        ("pool-unknown", |nodes| nodes[6..].iter_mut().for_each(|node| node.fresh = false)),
    ];
    for (code, change) in cases {
        let mut nodes = stolen(pool("a", 10), 1);
        change(&mut nodes);
        let plan = planned(&nodes, vec![pod("web", "a00", 100)]);
        assert_eq!(
            (plan.steps.len(), brief(&plan.refused)),
            (0, vec![format!("quarantine a00 {code}")])
        );
    }
}

#[test]
fn a_silent_node_keeps_its_directive_but_is_no_source() {
    let mut nodes = stolen(pool("a", 10), 1);
    grant(&mut nodes[0]);
    nodes[0].fresh = false;
    let plan = planned(&nodes, vec![pod("web", "a00", 100)]);
    assert_eq!(plan.directives.get("a00"), nodes[0].directive.as_ref());
    assert_eq!(brief(&plan.refused), ["move shop/web silent"]);
}

#[test]
fn a_recovered_or_paused_node_is_released() {
    let mut nodes = pool("a", 20);
    breach(&mut nodes[1], Cause::SlowDisk);
    nodes[1].paused = true;
    nodes[..2].iter_mut().for_each(grant);
    let plan = planned(&nodes, vec![]);
    assert_eq!(brief(&plan.steps), ["release a00 recovered", "release a01 paused"]);
    assert!(plan.directives.is_empty());
}

#[test]
fn a_chronic_node_is_drained_and_should_be_replaced() {
    let mut nodes = stolen(pool("a", 4), 1);
    nodes[0].verdict.episode.as_mut().unwrap().relapses = 3;
    assert_eq!(
        brief(&planned(&nodes, vec![app("web", "a00")]).steps),
        ["quarantine a00 cpu-steal", "move shop/web a01", "advise a00 replace-node"]
    );
}

#[test]
fn a_cause_or_a_directive_of_a_later_release_keeps_what_the_node_has() {
    let mut nodes = stolen(pool("a", 20), 2);
    quarantined(&mut nodes[0]);
    nodes[0].verdict.episode = None;
    (nodes[1].directive, nodes[1].taint) = (Some(Directive::Unknown), Some(Hardness::Hard));
    let plan = planned(&nodes, vec![app("one", "a00"), app("two", "a01")]);
    for node in &nodes[..2] {
        assert_eq!(plan.directives.get(&node.name), node.directive.as_ref());
    }
    assert!(moves(&plan).is_empty());
    assert_eq!(brief(&plan.blockers), ["quarantine a01 unknown-directive"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn grants_keep_to_the_budget_and_the_plan_settles(kinds in prop::collection::vec(0..40_u8, 1..40)) {
        let mut nodes = pool("a", kinds.len());
        for (node, kind) in nodes.iter_mut().zip(kinds) {
            if kind < 9 {
                breach(node, Cause::CpuSteal);
            }
            (node.ready, node.cordoned, node.fresh) = (kind != 0 && kind != 9, kind % 7 == 1, kind % 13 != 2);
        }
        let first = planned(&nodes, vec![]);
        let granted = |node: &&Node| matches!(first.directives.get(&node.name), Some(Directive::Quarantine { .. }));
        let grants = nodes.iter().filter(granted).count();
        let unready = nodes.iter().filter(|node| !node.ready).count();
        prop_assert!(grants == 0 || grants + unready <= (nodes.len() / 10).max(1));
        prop_assert!(grants == 0 || nodes.iter().any(|node| node.ready && !node.cordoned && !granted(&node)));
        for node in nodes.iter().filter(|node| node.cause().is_some()) {
            let refused = first.refused.iter().any(|step| step.node.as_ref() == Some(&node.name));
            prop_assert_ne!(granted(&node), refused, "{}", node.name);
        }

        for node in &mut nodes {
            node.directive = first.directives.get(&node.name).cloned();
        }
        nodes.reverse();
        prop_assert_eq!(planned(&nodes, vec![]).directives, first.directives);
    }
}

#[test]
fn a_node_with_a_taint_of_its_own_is_not_usable_but_a_dedicated_pools_nodes_are() {
    let taint =
        |key: &str| Taint { key: key.into(), value: String::new(), effect: "NoSchedule".into() };
    let mut nodes = stolen(pool("a", 2), 1);
    nodes.iter_mut().for_each(|node| node.foreign_taints.push(taint("team")));
    assert_eq!(brief(&planned(&nodes, vec![]).steps), ["quarantine a00 cpu-steal"]);
    nodes[1].foreign_taints.push(taint("ToBeDeletedByClusterAutoscaler"));
    assert_eq!(brief(&planned(&nodes, vec![]).steps), ["withhold a00 last-node"]);
}

#[test]
fn a_node_that_still_takes_pods_gets_the_slot_before_a_cordoned_one() {
    let mut nodes = stolen(pool("a", 10), 2);
    nodes[0].cordoned = true;
    assert_eq!(brief(&planned(&nodes, vec![]).steps), ["quarantine a01 cpu-steal"]);
}

#[test]
fn a_disk_far_slower_than_those_of_like_nodes_gets_advice() {
    let advice = |disks: &[(&str, f64)]| {
        let mut nodes = pool("a", disks.len());
        for (node, (instance_type, ms)) in nodes.iter_mut().zip(disks) {
            let (device, model, kind) = ("sda".into(), "m".into(), "reads".into());
            let disks = vec![DiskHistory { device, model, kind, await_seconds: ms / 1e3 }];
            node.evidence = Some(Arc::new(Evidence { disks, ..Evidence::default() }));
            node.instance_type = Some((*instance_type).to_owned());
        }
        brief(&planned(&nodes, vec![]).steps)
    };
    let like = |awaits: &[f64]| awaits.iter().map(|ms| ("m5", *ms)).collect::<Vec<_>>();
    assert_eq!(advice(&like(&[0.5, 0.6, 4.0, 0.4, 0.7])), ["advise a02 slower-than-peers"]);
    assert!(advice(&like(&[0.5, 0.6, 4.0, 0.4])).is_empty(), "too few peers");
    assert!(advice(&like(&[0.2, 0.5, 1.0, 2.5, 4.0])).is_empty(), "peers that disagree");
    assert!(advice(&[like(&[0.5; 5]), vec![("t3", 4.0)]].concat()).is_empty(), "another type");
}

#[test]
fn a_soft_taint_on_karpenters_node_uses_the_budget() {
    let mut nodes = stolen(pool("a", 10), 1);
    (nodes[9].soft_taint_is_hard, nodes[9].taint) = (true, Some(Hardness::Soft));
    assert_eq!(brief(&planned(&nodes, vec![]).refused), ["quarantine a00 budget"]);
}

#[test]
fn a_machine_that_is_stopped_with_the_hard_taint_keeps_its_slot() {
    let mut nodes = stolen(pool("a", 4), 2);
    (nodes[0].is_stopped, nodes[0].ready, nodes[0].fresh) = (true, false, false);
    assert!(planned(&nodes, vec![]).quarantines(&nodes[1]));
    quarantined(&mut nodes[0]);
    assert!(brief(&planned(&nodes, vec![]).refused).contains(&"quarantine a01 budget".into()));
}
