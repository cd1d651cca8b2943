use std::sync::Arc;

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{
    model::{Cause, Episode, Hardness, State, Verdict},
    rebalance::view::{DiskHistory, Owner, Pod, Repulsion, Taint, Toleration},
};

fn pool(name: &str, size: usize) -> Vec<Node> {
    let node = |index| Node {
        name: format!("{name}{index:02}"),
        pool: name.to_owned(),
        labels: Arc::new([("host".to_owned(), format!("{name}{index:02}"))].into()),
        allocatable: [("cpu", 4000), ("memory", 1 << 33), ("pods", 110)].into_iter().collect(),
        ready: true,
        fresh: true,
        verdict: Verdict { state: State::Ok, episode: None },
        ..Node::default()
    };
    (0..size).map(node).collect()
}

fn breach(node: &mut Node, cause: Cause) {
    let (id, subject, evidence) = (format!("e-{}", node.name), String::new(), String::new());
    let episode = Episode { id, cause, subject, evidence, relapses: 0, hold_seconds: 300.0 };
    node.verdict = Verdict { state: State::Breached, episode: Some(episode) };
    node.taint = Some(Hardness::Soft);
}

fn stolen(mut nodes: Vec<Node>, how_many: usize) -> Vec<Node> {
    nodes.iter_mut().take(how_many).for_each(|node| breach(node, Cause::CpuSteal));
    nodes
}

fn grant(node: &mut Node) {
    node.directive = Some(Directive::Quarantine { episode: format!("e-{}", node.name) });
}

fn pod(name: &str, node: &str, millicores: u64) -> Pod {
    Pod {
        namespace: "shop".into(),
        name: name.into(),
        node: node.into(),
        owner: Owner::Replicated,
        requests: [("cpu", millicores), ("pods", 1)].into_iter().collect(),
        ..Pod::default()
    }
}

fn planned(nodes: &[Node], pods: Vec<Pod>) -> Plan {
    let (nodes, pods) = (nodes.to_vec(), pods.into_iter().map(Arc::new).collect());
    plan(&ClusterView { nodes, pods, ..ClusterView::default() }, QuarantineSettings::default())
}

fn brief(steps: &[Step]) -> Vec<String> {
    let line = |step: &Step| {
        let subject = step.pod.as_ref().or(step.node.as_ref()).or(step.pool.as_ref());
        let outcome = step.to.as_ref().unwrap_or(&step.code);
        format!("{} {} {outcome}", step.action, subject.map_or("-", String::as_str))
    };
    steps.iter().map(line).collect()
}

#[test]
fn a_healthy_cluster_has_an_empty_plan() {
    assert_eq!(planned(&pool("a", 3), vec![pod("web", "a00", 100)]), Plan::default());
}

#[test]
fn the_worst_nodes_get_the_budget_and_the_rest_a_refusal() {
    let mut nodes = stolen(pool("a", 29), 4);
    nodes[2].severity = 5.0;
    breach(&mut nodes[3], Cause::FailingSsd);
    let plan = planned(&nodes, vec![]);
    assert_eq!(brief(&plan.steps), ["quarantine a03 failing-ssd", "quarantine a02 cpu-steal"]);
    assert_eq!(brief(&plan.refused), ["quarantine a00 budget", "quarantine a01 budget"]);
}

#[test]
fn a_slot_is_taken_from_the_grant_on_and_is_not_lost_to_a_worse_node() {
    let mut nodes = stolen(pool("a", 10), 2);
    nodes[0].severity = 9.0;
    grant(&mut nodes[1]);
    assert_eq!(brief(&planned(&nodes, vec![]).steps), ["quarantine a01 cpu-steal"]);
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
fn a_chronic_node_should_be_replaced_and_is_not_drained() {
    let mut nodes = stolen(pool("a", 4), 1);
    nodes[0].verdict.episode.as_mut().unwrap().relapses = 3;
    let plan = planned(&nodes, vec![pod("web", "a00", 100)]);
    assert_eq!(brief(&plan.steps), ["quarantine a00 cpu-steal", "advise a00 replace-node"]);
    assert_eq!(brief(&plan.refused), ["move shop/web relapses"]);
}

#[test]
fn a_wide_event_begins_at_three_nodes_and_30_percent_and_ends_below_15() {
    let mut view = ClusterView::default();
    for (breached, is_wide) in [(5, false), (6, true), (3, true), (2, false), (5, false)] {
        view.nodes = [stolen(pool("a", 20), breached), pool("b", 40)].concat();
        let plan = plan(&view, QuarantineSettings::default());
        let withheld = plan.directives.values().filter(|d| **d == Directive::Withhold).count();
        assert_eq!(withheld, if is_wide { breached } else { 0 });
        assert_eq!(brief(&plan.steps).contains(&"advise a wide-event".to_owned()), is_wide);
        view.wide_events = plan.wide_events;
    }
    assert!(planned(&stolen(pool("a", 4), 2), vec![]).wide_events.is_empty());
}

#[test]
fn a_zone_can_have_a_wide_event_that_no_pool_has() {
    let mut nodes = ["a", "b", "c"].map(|name| stolen(pool(name, 5), 1)).concat();
    for node in nodes.iter_mut().filter(|node| node.cause().is_some()) {
        node.zone = Some("z1".into());
    }
    let plan = planned(&nodes, vec![pod("web", "a00", 100)]);
    assert_eq!(plan.wide_events, [Scope::Zone("z1".into())].into());
    assert!(plan.steps.iter().all(|step| matches!(step.action, Action::Withhold | Action::Advise)));
}

#[test]
fn earlier_moves_use_up_room_and_the_own_pool_comes_first() {
    let nodes = [stolen(pool("a", 2), 1), pool("b", 1)].concat();
    let mut pods = ["w1", "w2", "w3"].map(|name| pod(name, "a00", 2500)).to_vec();
    pods.push(pod("resident", "a01", 1000));
    let plan = planned(&nodes, pods);
    assert_eq!(
        brief(&plan.steps)[1..],
        ["move shop/w1 a01", "move shop/w2 b00", "advise a grow-pool"]
    );
    assert_eq!(plan.refused[0].reason, "No healthy node can take it: 2 short of cpu.");
}

#[test]
fn a_destination_must_be_healthy_and_pass_every_filter() {
    fn taint(effect: &str) -> Vec<Taint> {
        vec![Taint { key: "dedicated".into(), value: "search".into(), effect: effect.into() }]
    }
    fn tolerate(pod: &mut Pod, value: &str) {
        pod.tolerations.push(Toleration {
            key: "dedicated".into(),
            value: Some(value.into()),
            effect: String::new(),
        });
    }
    type Change = fn(&mut Node, &mut Pod);
    let cases: [(bool, Change); 12] = [
        (true, |_, _| {}),
        (false, |node, _| node.fresh = false),
        (false, |node, _| node.cordoned = true),
        (false, |node, _| node.paused = true),
        (false, |node, _| breach(node, Cause::NoisyPod)),
        (false, |node, _| node.allocatable.set("pods", 0)),
        (false, |_, pod| pod.requests.set("example.com/gpu", 1)),
        (false, |_, pod| pod.node_selector = [("disk".into(), "ssd".into())].into()),
        (true, |_, pod| pod.node_selector = [("host".into(), "b00".into())].into()),
        (true, |node, _| node.foreign_taints = taint("PreferNoSchedule")),
        (false, |node, pod| {
            node.foreign_taints = taint("NoSchedule");
            tolerate(pod, "ci");
        }),
        (true, |node, pod| {
            node.foreign_taints = taint("NoExecute");
            tolerate(pod, "search");
        }),
    ];
    for (case, (moves, change)) in cases.into_iter().enumerate() {
        let mut nodes = [stolen(pool("a", 2), 1), pool("b", 1)].concat();
        let mut web = pod("web", "a00", 100);
        change(&mut nodes[2], &mut web);
        let plan = planned(&nodes, vec![web, pod("full", "a01", 4000)]);
        assert_eq!(
            brief(&plan.steps).contains(&"move shop/web b00".to_owned()),
            moves,
            "case {case}"
        );
    }
}

#[test]
fn another_pods_anti_affinity_rules_a_destination_out() {
    let labels = [("app".to_owned(), "web".to_owned())];
    let term = Repulsion {
        topology_key: "host".into(),
        own_namespace_only: true,
        labels: labels.clone().into(),
    };
    let loner = Pod { repulsions: vec![term], ..pod("loner", "a01", 0) };
    let web = Pod { labels: labels.into(), ..pod("web", "a00", 0) };
    let plan = planned(&stolen(pool("a", 2), 1), vec![loner, web, pod("other", "a00", 0)]);
    assert_eq!(brief(&plan.steps)[1], "move shop/other a01");
    assert_eq!(brief(&plan.refused), ["move shop/web no-room"]);
}

#[test]
fn pods_that_must_stay_say_why() {
    let web = || pod("web", "a00", 100);
    for (code, pod) in [
        ("no-controller", Pod { owner: Owner::None, ..web() }),
        ("daemon-set", Pod { owner: Owner::DaemonSet, ..web() }),
        ("job", Pod { owner: Owner::Job, ..web() }),
        ("static-pod", Pod { owner: Owner::Static, ..web() }),
        ("unknown-controller", Pod { owner: Owner::Other("GameServer".into()), ..web() }),
        ("pinned", Pod { pinned_by: Some("partywall.io/move"), ..web() }),
        ("local-volume", Pod { uses_host_path: true, ..web() }),
        ("tolerates-taint", Pod { tolerations: vec![Toleration::default()], ..web() }),
        ("unevaluated", Pod { unevaluated: Some("a host port"), ..web() }),
    ] {
        let plan = planned(&stolen(pool("a", 3), 1), vec![pod]);
        assert_eq!(brief(&plan.refused), [format!("move shop/web {code}")]);
    }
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
    nodes.iter_mut().for_each(|node| node.foreign_taints.push(taint("dedicated")));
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
fn one_bad_node_does_not_keep_a_small_pools_wide_event_going() {
    let wide_events = planned(&stolen(pool("a", 4), 3), vec![]).wide_events;
    let view = ClusterView { nodes: stolen(pool("a", 4), 1), pods: vec![], wide_events };
    assert_eq!(
        brief(&plan(&view, QuarantineSettings::default()).steps),
        ["quarantine a00 cpu-steal"]
    );
}

#[test]
fn a_disk_far_slower_than_those_of_like_nodes_gets_advice() {
    let advice = |disks: &[(&str, f64)]| {
        let mut nodes = pool("a", disks.len());
        for (node, (instance_type, ms)) in nodes.iter_mut().zip(disks) {
            let (device, model, kind) = ("sda".into(), "m".into(), "reads".into());
            node.disks = [DiskHistory { device, model, kind, await_seconds: ms / 1e3 }].into();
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
