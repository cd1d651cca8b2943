mod availability;
mod moves;
mod policy;
mod pools;
mod quarantine;
mod slots;
mod wide_events;

use super::*;
use crate::{
    model::{Resource, Victim},
    rebalance::{
        MoveHistory, plan, plan_quarantines,
        view::{DiskHistory, Evidence, Offender, PodTerm, Rules, Scope, Taint, Toleration},
    },
};

fn near(app: &str) -> Vec<PodTerm> {
    let (pods, namespaces) = (having("app", app), vec!["shop".into()]);
    vec![PodTerm { pods, namespaces, namespace_selector: None, topology_key: "host".into() }]
}

fn app(name: &str, node: &str) -> Pod {
    pod(name, node, 100)
}

fn view(nodes: &[Node], pods: Vec<Pod>) -> ClusterView {
    let (nodes, pods) = (nodes.to_vec(), pods.into_iter().map(Arc::new).collect());
    ClusterView { nodes, pods, ..ClusterView::default() }
}

fn configured(yaml: &str, nodes: &[Node], pods: Vec<Pod>) -> Plan {
    plan(&view(nodes, pods), &policy(yaml))
}

fn planned(nodes: &[Node], pods: Vec<Pod>) -> Plan {
    configured("", nodes, pods)
}

fn label(node: &mut Node, key: &str, value: &str) {
    node.labels = node.labels.with([(key, value)]).into();
}
