//! Game servers, pile-ups, dedicated pools and growth.

use super::*;
use crate::rebalance::view::{NodeAffinity, NodeTerm, Requirement};

fn reserve(node: &mut Node, key: &str, label: bool, taint: bool) {
    node.labels = node.labels.with(label.then_some((key, "x"))).into();
    node.foreign_taints.extend(taint.then(|| Taint {
        key: key.into(),
        value: "x".into(),
        effect: "NoSchedule".into(),
    }));
}

fn tolerating(key: &str, mut pod: Pod) -> Pod {
    pod.rules.tolerations.push(Toleration { key: key.into(), ..Toleration::default() });
    pod
}

#[test]
fn only_a_ready_server_of_a_fleet_is_retired() {
    let mut stray = server("stray", "a00", "Ready");
    stray.server.as_mut().unwrap().set = None;
    let reborn =
        GameServer { uid: "another".into(), state: "Ready".into(), ..GameServer::default() };
    let mut pods =
        ["Ready", "Allocated", "Reserved", "Scheduled"].map(|it| server(it, "a00", it)).to_vec();
    pods.extend([stray, server("unknown", "a00", "Ready").joined(Some(&reborn))]);
    pods.push(Pod { move_mark: MoveMark::Never, ..server("vetoed", "a00", "Ready") });
    let plan = planned(&stolen(pool("a", 2), 1), pods);
    assert_eq!(brief(&plan.steps)[1..], ["move shop/Ready a01"]);
    let words =
        codes(&plan.refused).into_iter().map(|it| it.to_string().replace("game-server-", ""));
    let expected = ["in-use", "in-use", "not-ready", "no-fleet", "unknown", "pinned"];
    assert_eq!(words.collect::<Vec<_>>(), expected);
}

#[test]
fn a_pile_is_evened_out_to_the_skew_and_nodes_with_as_many_repel() {
    let moves = |counts: &[usize]| moves(&planned(&pool("a", counts.len()), piled(counts))).len();
    assert_eq!(
        [&[20, 0][..], &[11, 9], &[20, 0, 0], &[3, 0], &[2, 0]].map(moves),
        [9, 0, 12, 1, 0]
    );
    let plan = planned(&pool("a", 3), piled(&[4, 3, 1]));
    assert_eq!(
        brief(&plan.steps),
        [
            "advise a add-topology-spread",
            "repel a00 spread",
            "repel a01 spread",
            "move shop/web-00 a02"
        ]
    );
    let crowd = [vec![3; 11], vec![0]].concat();
    assert!(
        planned(&pool("a", 12), piled(&crowd)).refused.iter().all(|it| it.code == Code::CannotAim)
    );
    assert_eq!(moves(&crowd), 0);
}

#[test]
fn a_pile_stays_if_the_other_node_is_unwell_or_less_liked() {
    let mut nodes = pool("a", 2);
    let mut pods = piled(&[6, 0]);
    let preference = NodeTerm { labels: having("host", "a00"), name: Vec::new() };
    pods.iter_mut().for_each(|pod| pod.rules.preferences.push((1, preference.clone())));
    assert!(planned(&nodes, pods).steps.is_empty());
    nodes[1].fresh = false;
    assert!(planned(&nodes, piled(&[6, 0])).steps.is_empty());
}

#[test]
fn a_dedicated_pool_is_audited() {
    let mut nodes = [pool("a", 1), pool("d", 3)].concat();
    for (node, (label, taint)) in
        nodes[1..].iter_mut().zip([(true, true), (true, false), (false, true)])
    {
        reserve(node, "team", label, taint);
    }
    let mut resident = tolerating("team", pod("resident", "d00", 0));
    resident.rules.node_selector = having("team", "x");
    let daemon =
        Pod { owner: Owner::DaemonSet("logs".into()), ..tolerating("", pod("logs", "d00", 0)) };
    let pods = vec![
        resident,
        daemon,
        tolerating("", pod("nosy", "d00", 0)),
        tolerating("team", pod("lost", "a00", 0)),
    ];
    assert_eq!(
        brief(&planned(&nodes, pods).steps),
        [
            "advise d01 label-without-taint",
            "advise d02 taint-without-label",
            "advise shop/nosy intruder",
            "advise shop/lost not-drawn"
        ]
    );
}

#[test]
fn the_control_plane_is_no_dedicated_pool_and_a_gpu_draws_its_pods() {
    let mut nodes = pool("a", 3);
    reserve(&mut nodes[1], "node-role.kubernetes.io/control-plane", true, true);
    reserve(&mut nodes[2], "example.com/gpu", true, true);
    nodes[2].allocatable.set("example.com/gpu", 1);
    let mut trainer = tolerating("example.com/gpu", pod("trainer", "a02", 0));
    trainer.requests.set("example.com/gpu", 1);
    assert_eq!(
        planned(&nodes, vec![trainer, tolerating("", pod("dns", "a01", 0))]),
        Plan::default()
    );
}

#[test]
fn a_controller_must_outrank_the_game_servers() {
    let mut nodes = pool("a", 2);
    reserve(&mut nodes[1], "agones.dev/agones-system", true, true);
    let advice = |priority| {
        let mut controller = tolerating("agones.dev/agones-system", pod("controller", "a01", 0));
        (controller.priority, controller.rules.node_selector) = (priority, having("host", "a01"));
        let game = Pod { priority: 100, ..server("game", "a00", "Allocated") };
        let unrelated = Pod { priority: 9000, ..pod("db", "a00", 0) };
        brief(&planned(&nodes, vec![controller, game, unrelated]).steps)
    };
    assert_eq!([advice(100), advice(101)], [vec!["advise shop/controller low-priority"], vec![]]);
}

#[test]
fn growth_counts_daemon_sets_local_ssds_and_the_maximum() {
    let mut nodes = stolen(pool("a", 2), 1);
    label(&mut nodes[0], "partywall.io/local-ssd", "true");
    let advice = |yaml: &str, daemon: u64, needs_ssd: bool| {
        let mut pods = ["w1", "w2", "w3", "w4"].map(|name| pod(name, "a00", 1900)).to_vec();
        for pod in pods.iter_mut().filter(|_| needs_ssd) {
            pod.rules.node_selector = having("partywall.io/local-ssd", "true");
        }
        let mut agent =
            Pod { owner: Owner::DaemonSet("agent".into()), ..pod("agent", "a01", daemon) };
        agent.rules.node_affinity = Some(NodeAffinity(vec![NodeTerm {
            name: vec![Requirement::In(vec!["a01".into()])],
            ..NodeTerm::default()
        }]));
        pods.extend([agent, pod("full", "a01", 3000)]);
        let step = configured(yaml, &nodes, pods).steps.pop().unwrap();
        step.nodes.map_or(step.reason, |nodes| format!("{} by {nodes}", step.pool.unwrap()))
    };
    let declared = |ssds| {
        format!(
            "pools: {{a: {{maxNodes: 2}}, own: {{shape: {{cpu: 8, memory: 32Gi, localSsds: {ssds}}}}}}}"
        )
    };
    assert_eq!([advice("", 200, false), advice("", 201, false)], ["a by 2", "a by 4"]);
    assert_eq!(
        [advice(&declared(0), 300, false), advice(&declared(1), 320, true)],
        ["own by 1", "own by 2"]
    );
    assert!(advice(&declared(0), 0, true).ends_with("at their maximum."));
}

#[test]
fn steal_on_a_sole_tenant_node_is_advice_of_its_own() {
    let plan = configured("pools: {a: {kind: sole-tenant}}", &stolen(pool("a", 2), 1), vec![]);
    assert_eq!(brief(&plan.steps), ["quarantine a00 cpu-steal", "advise a00 steal-on-sole-tenant"]);
}

#[test]
fn spot_nodes_are_no_dedicated_pool_and_a_preference_that_others_meet_is_not_for_one() {
    let mut nodes = pool("a", 3);
    reserve(&mut nodes[2], "cloud.google.com/gke-spot", true, true);
    let thrifty = tolerating("cloud.google.com/gke-spot", pod("thrifty", "a00", 0));
    assert_eq!(planned(&nodes, vec![thrifty]), Plan::default());

    let moves = |liked: &[&str]| {
        let mut nodes = pool("a", 3);
        reserve(&mut nodes[2], "team", true, true);
        let mut web = tolerating("team", pod("web", "a00", 0));
        let name = vec![Requirement::In(liked.iter().map(|name| (*name).to_owned()).collect())];
        web.rules.preferences.push((1, NodeTerm { name, ..NodeTerm::default() }));
        moves(&planned(&nodes, vec![sibling(&web, "a02"), web])).len()
    };
    assert_eq!([moves(&["a02"]), moves(&["a01", "a02"])], [1, 0]);
}

#[test]
fn a_pool_can_grow_in_any_of_its_zones() {
    let mut nodes = stolen(pool("a", 3), 1);
    for (node, zone) in nodes.iter_mut().zip(["x", "y", "y"]) {
        node.zone = Some(zone.into());
        label(node, "zone", zone);
    }
    let mut web = pod("web", "a00", 3000);
    web.rules.node_selector = having("zone", "y");
    let plan = planned(&nodes, vec![web, pod("one", "a01", 3000), pod("two", "a02", 3000)]);
    assert_eq!(plan.steps.last().unwrap().nodes, Some(1));
}

#[test]
fn a_daemon_set_that_keeps_off_a_pool_takes_no_room_there() {
    let growth = |host: &str| {
        let mut nodes = [stolen(pool("a", 2), 1), pool("gpu", 1)].concat();
        nodes[2].cordoned = true;
        let driver = Pod { owner: Owner::DaemonSet("driver".into()), ..pod("driver", host, 500) };
        let mut pods = vec![driver, pod("full", "a01", 3000)];
        pods.extend(["w1", "w2"].map(|name| pod(name, "a00", 2000)));
        planned(&nodes, pods).steps.pop().unwrap().nodes
    };
    assert_eq!([growth("gpu00"), growth("a01")], [Some(1), Some(2)]);
}
