//! Five nodes with links of their own, on a real control plane.

use std::{thread::sleep, time::Duration};

use super::lab::Lab;
use crate::support::{
    cluster::{ANY_PORT, Cluster},
    marked::Marked,
    process::Running,
    wait_until,
};

const NODES: [&str; 5] = ["a", "b", "c", "d", "e"];
const ONE_IN_TWENTY: &str = "numgen random mod 20 == 0";

/// Runs `test` once each agent has heard of its peers.
fn with_five_nodes(test: impl FnOnce(&Cluster, &[Lab], &[Running])) {
    let cluster = Cluster::with_nodes(&NODES);
    let aggregator = cluster.aggregator(ANY_PORT);
    let mut labs = NODES.map(|_| Lab::new());
    let _talkers: Vec<_> = labs.iter_mut().map(|lab| lab.talkers(3, 500)).collect();
    let agent = |(node, lab): (&&str, &Lab)| {
        cluster.agent(node, &lab.host, &aggregator.address("grpc_listen"))
    };
    let agents: Vec<_> = NODES.iter().zip(&labs).map(agent).collect();
    for agent in &agents {
        wait_until("the peers", || {
            agent.metric(r#"partywall_peer_median{gauge="packet loss"}"#).is_some()
        });
    }
    test(&cluster, &labs, &agents);
}

#[test]
#[ignore = "takes root"]
fn a_lossy_node_is_quarantined_and_is_released_once_its_link_is_mended() {
    with_five_nodes(|cluster, labs, _| {
        labs[0].provider.drop_packets(ONE_IN_TWENTY);
        let node =
            cluster.node_when("a", "the hard taint", |it| it.taint() == "lossy-network:NoSchedule");
        println!("{}", node.annotation("verdict"));
        assert!(NODES[1..].iter().all(|name| cluster.node(name).is_ok()));
        labs[0].provider.run("nft flush ruleset");
        cluster.node_when("a", "the release", Marked::is_ok);
    });
}

#[test]
#[ignore = "takes root"]
fn a_loss_that_all_nodes_share_marks_none() {
    with_five_nodes(|cluster, labs, agents| {
        labs.iter().for_each(|lab| lab.provider.drop_packets(ONE_IN_TWENTY));
        let is_seen = |agent: &Running| agent.metric("partywall_network_loss_ratio") > Some(0.02);
        wait_until("the loss", || agents.iter().all(is_seen));
        // Longer than a node that loses alone takes to be marked.
        for _ in 0..50 {
            assert!(NODES.iter().all(|name| cluster.node(name).is_ok()));
            sleep(Duration::from_secs(1));
        }
    });
}
