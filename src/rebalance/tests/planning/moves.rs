use super::*;
use crate::rebalance::view::{CpuNeed, NodeAffinity, NodeTerm, Volume, VolumeClaim};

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
fn our_own_aggregator_leaves_last_though_it_is_the_largest() {
    let mut aggregator = pod("aggregator", "a00", 500);
    let labels =
        [("app.kubernetes.io/name", "partywall"), ("app.kubernetes.io/component", "aggregator")];
    *aggregator.labels = labels.into_iter().collect();
    let plan = planned(&stolen(pool("a", 2), 1), vec![aggregator, pod("web", "a00", 100)]);
    assert_eq!(brief(&plan.steps)[1..], ["move shop/web a01", "move shop/aggregator a01"]);
}

#[test]
fn a_destination_must_be_healthy_and_pass_every_filter() {
    fn taint(effect: &str) -> Vec<Taint> {
        vec![Taint { key: "dedicated".into(), value: "search".into(), effect: effect.into() }]
    }
    fn tolerate(pod: &mut Pod, value: &str) {
        pod.rules.tolerations.push(Toleration {
            key: "dedicated".into(),
            value: Some(value.into()),
            effect: String::new(),
        });
    }
    type Change = fn(&mut Node, &mut Pod);
    let cases: [(bool, Change); 13] = [
        (true, |_, _| {}),
        (false, |node, _| node.fresh = false),
        (false, |node, _| node.cordoned = true),
        (false, |node, _| node.paused = true),
        (false, |node, _| {
            node.evidence = Some(Arc::new(Evidence { suspect: true, ..Evidence::default() }));
        }),
        (false, |node, _| breach(node, Cause::NoisyPod)),
        (false, |node, _| node.allocatable.set("pods", 0)),
        (false, |_, pod| pod.requests.set("example.com/gpu", 1)),
        (false, |_, pod| pod.rules.node_selector = having("disk", "ssd")),
        (true, |_, pod| pod.rules.node_selector = having("host", "b00")),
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
    let (mut loner, web) = (app("loner", "a01"), app("web", "a00"));
    loner.rules.anti_affinity = near("web");
    let plan = planned(&stolen(pool("a", 2), 1), vec![loner, web, pod("other", "a00", 0)]);
    assert_eq!(brief(&plan.steps)[1], "move shop/other a01");
    assert_eq!(brief(&plan.refused), ["move shop/web no-room"]);
}

#[test]
fn pods_that_must_stay_say_why() {
    let web = || pod("web", "a00", 100);
    let ruled = |rules: Rules| Pod { rules: rules.into(), ..web() };
    for (code, pod) in [
        ("no-controller", Pod { owner: Owner::None, ..web() }),
        ("daemon-set", Pod { owner: Owner::DaemonSet("agent".into()), ..web() }),
        ("job", Pod { owner: Owner::Job, ..web() }),
        ("static-pod", Pod { owner: Owner::Static, ..web() }),
        ("unknown-controller", of_an_operator(web())),
        ("pinned", Pod { move_mark: MoveMark::Never, ..web() }),
        ("empty-dir", Pod { empty_dir: Some("scratch".into()), ..web() }),
        ("local-volume", Pod { uses_host_path: true, ..web() }),
        (
            "tolerates-taint",
            ruled(Rules { tolerations: vec![Toleration::default()], ..Rules::default() }),
        ),
        ("unevaluated", ruled(Rules { unevaluated: Some("a resource claim"), ..Rules::default() })),
        ("unevaluated", ruled(Rules { claims: vec!["shop/unknown".into()], ..Rules::default() })),
    ] {
        let plan = planned(&stolen(pool("a", 3), 1), vec![pod]);
        assert_eq!(brief(&plan.refused), [format!("move shop/web {code}")]);
    }
}

#[test]
fn pods_that_asked_go_first_and_then_victims() {
    let mut nodes = stolen(pool("a", 2), 1);
    label(&mut nodes[0], "partywall.io/isolation", "breached");
    label(&mut nodes[1], "partywall.io/isolation", "ok");
    let victim = |uid: &str, stall_ratio| Victim {
        uid: uid.into(),
        pod: None,
        resource: Resource::Cpu,
        stall_ratio,
    };
    let victims = vec![victim("grazed", 0.1), victim("hurt", 0.6)];
    nodes[0].evidence = Some(Arc::new(Evidence { victims, ..Evidence::default() }));
    let mut pods = ["big", "grazed", "hurt", "marked", "picky"].map(|name| pod(name, "a00", 900));
    pods[0].requests.set("cpu", 3000);
    pods[3].move_mark = MoveMark::First;
    pods[4].rules.node_selector = having("partywall.io/isolation", "ok");
    let plan = planned(&nodes, pods.to_vec());
    assert_eq!(moves(&plan), ["marked", "picky", "hurt", "grazed"]);
    assert_eq!(brief(&plan.refused), ["move shop/big no-room"]);
}

#[test]
fn a_pod_stays_for_one_that_needs_it_unless_that_can_follow() {
    let nodes = stolen(pool("a", 3), 1);
    let mut web = app("web", "a00");
    web.rules.affinity = near("cache");
    web.requests.set("cpu", 2000);
    let plan = planned(&nodes, vec![app("cache", "a00"), web.clone()]);
    assert_eq!(brief(&plan.steps)[1..], ["move shop/cache a01", "move shop/web a01"]);
    let pinned = Pod { move_mark: MoveMark::Never, ..web };
    let plan = planned(&nodes, vec![app("cache", "a00"), pinned]);
    assert_eq!(brief(&plan.refused), ["move shop/cache needed-nearby", "move shop/web pinned"]);
}

#[test]
fn an_offender_moves_only_if_every_node_that_it_might_get_has_room_for_its_use() {
    let outcome = |uses: &[(&str, u64)], resident: u64, busy: f64| {
        let mut nodes = pool("a", 3);
        breach(&mut nodes[0], Cause::NoisyPod);
        let offenders = vec![Offender { uid: "hog".into(), uses: uses.iter().copied().collect() }];
        let cpu_needs = vec![CpuNeed { uid: "game".into(), millicores: 900, greatest_user: None }];
        nodes[0].evidence =
            Some(Arc::new(Evidence { offenders, cpu_needs, ..Evidence::default() }));
        nodes[2].evidence =
            Some(Arc::new(Evidence { cpu_busy_ratio: Some(busy), ..Evidence::default() }));
        let hog = pod("hog", "a00", 100);
        let others = [sibling(&hog, "a02"), app("game", "a00"), pod("resident", "a02", resident)];
        let plan = planned(&nodes, [&[hog][..], &others].concat());
        ([brief(&plan.steps), brief(&plan.refused[1..])].concat(), plan.steps)
    };
    let two_cpus = [("cpu", 1930)];
    assert_eq!(outcome(&two_cpus, 2000, 0.5).0, ["repel a00 noisy-pod", "move shop/hog a01"]);
    for (resident, busy) in [(2100, 0.0), (0, 0.6)] {
        let (lines, steps) = outcome(&two_cpus, resident, busy);
        assert_eq!(
            lines,
            [
                "advise shop/game raise-request",
                "advise shop/hog limit-offender",
                "move shop/hog no-room-for-use"
            ]
        );
        assert!(steps[0].reason.ends_with("Raise the waiting pod's CPU request to 900m."));
        assert!(steps[1].reason.starts_with("shop/hog uses 2000m of cpu on a request of 100m."));
    }
    assert_eq!(outcome(&[], 0, 0.0).0, ["move shop/hog use-unknown"]);
    assert_eq!(outcome(&[("cpu", 90)], 0, 0.0).0, ["move shop/hog within-request"]);
}

#[test]
fn a_volume_that_names_its_node_is_local_and_does_not_keep_a_slot() {
    let mut nodes = stolen(pool("a", 10), 2);
    quarantined(&mut nodes[0]);
    let mut db = pod("db", "a00", 100);
    db.rules.claims.push("shop/data".into());
    let term = NodeTerm { labels: having("topology.example.com/node", "a00"), name: Vec::new() };
    let volume = Volume { affinity: Some(NodeAffinity(vec![term])), ..Volume::default() };
    let mut view = ClusterView { nodes, pods: vec![Arc::new(db)], ..ClusterView::default() };
    view.catalogue.claims = Arc::new(
        [("shop/data".into(), VolumeClaim { volume: "v".into(), single_node: true })].into(),
    );
    view.catalogue.volumes = Arc::new([("v".into(), volume)].into());
    assert_eq!(brief(&plan(&view, &policy("")).refused)[1], "move shop/db local-volume");
    view.pods.push(Arc::new(pod("web", "a01", 100)));
    assert_eq!(plan(&view, &policy("mode: rebalance")).yielding, ["a00".to_owned()].into());
}

#[test]
fn an_offender_on_the_last_node_of_a_pool_stays_and_gets_advice() {
    let mut nodes = [pool("a", 1), pool("b", 1)].concat();
    breach(&mut nodes[0], Cause::NoisyPod);
    let offenders =
        vec![Offender { uid: "hog".into(), uses: [("cpu", 900)].into_iter().collect() }];
    nodes[0].evidence = Some(Arc::new(Evidence { offenders, ..Evidence::default() }));
    let plan = planned(&nodes, vec![pod("hog", "a00", 100)]);
    assert_eq!(brief(&plan.steps), ["withhold a00 last-node", "advise shop/hog limit-offender"]);
    assert_eq!(brief(&plan.refused)[1], "move shop/hog last-node");
}

#[test]
fn the_config_can_declare_the_data_in_an_empty_dir_safe_to_lose() {
    let web = Pod { empty_dir: Some("scratch".into()), ..app("web", "a00") };
    let plan = configured("moves: {deleteEmptyDirData: true}", &stolen(pool("a", 2), 1), vec![web]);
    assert_eq!(moves(&plan), ["web"]);
}
