mod moves;
pub(crate) mod pools;
mod quarantine;

use std::sync::Arc;

use super::*;
use crate::{
    model::{Cause, Episode, Hardness, Resource, State, Verdict, Victim},
    rebalance::Resources,
    rebalance::view::{
        DiskHistory, Evidence, Labels, Node, Offender, Owner, Past, Pod, PodTerm, Rules, Selector,
        Taint, Toleration, Workload,
    },
};

pub(crate) fn pool(name: &str, size: usize) -> Vec<Node> {
    let node = |index| Node {
        name: format!("{name}{index:02}"),
        pool: name.to_owned(),
        labels: Arc::new(Labels::from_iter([("host", &*format!("{name}{index:02}"))])),
        allocatable: [("cpu", 4000), ("memory", 1 << 33), ("pods", 110)].into_iter().collect(),
        ready: true,
        fresh: true,
        verdict: Verdict { state: State::Ok, episode: None },
        ..Node::default()
    };
    (0..size).map(node).collect()
}

pub(crate) fn breach(node: &mut Node, cause: Cause) {
    let (id, subject, evidence) = (format!("e-{}", node.name), String::new(), String::new());
    let episode = Episode { id, cause, subject, evidence, relapses: 0, hold_seconds: 300.0 };
    node.verdict = Verdict { state: State::Breached, episode: Some(episode) };
    node.taint = Some(Hardness::Soft);
}

pub(crate) fn stolen(mut nodes: Vec<Node>, how_many: usize) -> Vec<Node> {
    nodes.iter_mut().take(how_many).for_each(|node| breach(node, Cause::CpuSteal));
    nodes
}

fn grant(node: &mut Node) {
    node.directive = Some(Directive::Quarantine { episode: format!("e-{}", node.name) });
}

pub(crate) fn pod(name: &str, node: &str, millicores: u64) -> Pod {
    Pod {
        namespace: "shop".into(),
        name: name.into(),
        uid: name.into(),
        node: Some(node.into()),
        owner: Owner::Replicated(
            Workload { uid: name.into(), title: name.into(), is_ordered: false }.into(),
        ),
        requests: Resources::from_iter([("cpu", millicores), ("pods", 1)]).into(),
        ..Pod::default()
    }
}

fn having(key: &str, value: &str) -> Selector {
    Selector::exactly([(&key.to_owned(), &value.to_owned())])
}

fn near(app: &str) -> Vec<PodTerm> {
    let (pods, namespaces) = (having("app", app), vec!["shop".into()]);
    vec![PodTerm { pods, namespaces, namespace_selector: None, topology_key: "host".into() }]
}

fn app(name: &str, node: &str) -> Pod {
    Pod { labels: Labels::from_iter([("app", name)]).into(), ..pod(name, node, 100) }
}

pub(crate) fn quarantined(node: &mut Node) {
    grant(node);
    node.taint = Some(Hardness::Hard);
}

fn planned(nodes: &[Node], pods: Vec<Pod>) -> Plan {
    let (nodes, pods) = (nodes.to_vec(), pods.into_iter().map(Arc::new).collect());
    plan(&ClusterView { nodes, pods, ..ClusterView::default() }, &Config::default())
}

fn brief(steps: &[Step]) -> Vec<String> {
    let line = |step: &Step| {
        let subject = step.pod.as_ref().or(step.node.as_ref()).or(step.pool.as_ref());
        let outcome = step.to.as_ref().unwrap_or(&step.code);
        format!("{} {} {outcome}", step.action, subject.map_or("-", String::as_str))
    };
    steps.iter().map(line).collect()
}

fn label(node: &mut Node, key: &str, value: &str) {
    node.labels = node.labels.with([(key, value)]).into();
}
