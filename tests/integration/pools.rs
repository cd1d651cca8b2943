//! A pool's budget, wide events and `observe`, on a real control plane.

use crate::support::{
    cluster::{ANY_PORT, Cluster, brief, plan},
    host::Host,
    marked::Marked,
    process::Finish,
    wait_until,
};

const NODES: [&str; 4] = ["a", "b", "c", "d"];

#[test]
fn one_node_is_quarantined_three_are_a_wide_event_and_observe_leaves_the_marks_to_cleanup() {
    let cluster = Cluster::with_nodes(&NODES);
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let hosts = NODES.map(|_| Host::quiet());
    let start_agents =
        |grpc: &str| [0, 1, 2, 3].map(|at| cluster.agent(NODES[at], &hosts[at], grpc));
    let agents = start_agents(&grpc);
    for node in NODES {
        cluster.node_when(node, "ok", Marked::is_ok);
    }

    hosts[..2].iter().for_each(|host| host.set_steal(0.5));
    let has_one_hard_and_one_soft_taint = || {
        let mut taints = ["a", "b"].map(|node| cluster.node(node).taint());
        taints.sort();
        taints == ["cpu-steal:NoSchedule", "cpu-steal:PreferNoSchedule"]
    };
    wait_until("both taints", has_one_hard_and_one_soft_taint);
    wait_until("a refusal", || brief(&plan(&grpc))[1].iter().any(|line| line.ends_with(" budget")));
    assert_eq!(aggregator.metric(r#"partywall_directive_writes_total{result="ok"}"#), Some(1.0));

    hosts[2].set_steal(0.5);
    wait_until("the event", || brief(&plan(&grpc))[0][0] == "advise games wide-event");
    cluster.node_when("c", "a soft taint", |node| node.taint() == "cpu-steal:PreferNoSchedule");
    assert!(has_one_hard_and_one_soft_taint());
    assert_eq!(aggregator.metric(r#"partywall_wide_event{scope="pool",name="games"}"#), Some(1.0));
    aggregator.check_metrics();

    drop((aggregator, agents));
    cluster.set_config("mode: observe");
    let aggregator = cluster.aggregator(ANY_PORT);
    let grpc = aggregator.address("grpc_listen");
    let before = NODES.map(|node| cluster.node(node).0);
    let _agents = start_agents(&grpc);
    wait_until("verdicts from reports alone", || {
        aggregator.metric(r#"partywall_nodes{pool="games",state="breached"}"#) == Some(3.0)
    });
    assert_eq!(NODES.map(|node| cluster.node(node).0), before);
    let doctor = cluster.as_operator(&["doctor", "--aggregator", &grpc]).output().unwrap();
    assert!(String::from_utf8(doctor.stdout).unwrap().contains("cleanup --force"));

    cluster.as_operator(&["cleanup", "--force", "-n", "partywall"]).succeeds();
    for node in NODES {
        cluster.node_when(node, "no mark", |Marked(node)| {
            let (meta, status) = (&node["metadata"], &node["status"]);
            let all = [&meta["labels"], &meta["annotations"], &node["spec"], &status["conditions"]];
            !all.map(ToString::to_string).concat().contains("partywall")
                && status["conditions"].as_array().unwrap().len() == 1
        });
    }
}

#[test]
fn each_agent_hears_the_medians_of_its_machine_type() {
    let nodes = ["a", "b", "c", "d", "e"];
    let cluster = Cluster::with_nodes(&nodes);
    cluster.kubectl(&["label", "nodes", "--all", "node.kubernetes.io/instance-type=m"]).succeeds();
    let aggregator = cluster.aggregator(ANY_PORT);
    let (_hosts, agents) = cluster.agents(nodes, &aggregator.address("grpc_listen"));
    wait_until("the median", || {
        let busy = agents[0].metric(r#"partywall_peer_median{gauge="busy"}"#);
        busy.is_some_and(|busy| (0.3..0.5).contains(&busy))
    });
}
