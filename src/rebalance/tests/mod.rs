//! Single rules, in virtual time. The simulation in `aggregator/tests` tries them together.

mod executor;
mod planning;

use std::sync::Arc;

use super::{
    Action, ClusterView, Plan, Resources, Step,
    view::{
        Amount, BudgetRule, ControllerKind, DisruptionBudget, GameServer, Labels, MoveMark, Node,
        Owner, Pod, Selector, Workload,
    },
};
use crate::{
    config::{Config, Policy},
    model::{Cause, Code, Directive, Episode, State, Verdict, marks::Hardness},
};

fn pool(name: &str, size: usize) -> Vec<Node> {
    let node = |index| Node {
        name: format!("{name}{index:02}"),
        uid: format!("uid-{name}{index:02}"),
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

fn breach(node: &mut Node, cause: Cause) {
    let (id, subject, evidence) = (format!("e-{}", node.name), String::new(), String::new());
    let episode = Episode { hold_seconds: 300.0, ..Episode::new(id, cause, subject, evidence) };
    node.verdict = Verdict { state: State::Breached, episode: Some(episode) };
    (node.taint, node.harm, node.harm_goes_on) = (Some(Hardness::Soft), 0.2, true);
}

fn recover(node: &mut Node) {
    node.verdict = Verdict { state: State::Ok, episode: None };
    (node.taint, node.harm, node.harm_goes_on) = (None, 0.0, false);
}

fn stolen(mut nodes: Vec<Node>, how_many: usize) -> Vec<Node> {
    nodes.iter_mut().take(how_many).for_each(|node| breach(node, Cause::CpuSteal));
    nodes
}

fn grant(node: &mut Node) {
    node.directive = Some(Directive::Quarantine { episode: format!("e-{}", node.name) });
}

fn quarantined(node: &mut Node) {
    grant(node);
    node.taint = Some(Hardness::Hard);
}

fn workload(name: &str) -> Workload {
    Workload {
        kind: ControllerKind::ReplicaSet,
        name: format!("shop/{name}"),
        uid: name.into(),
        owner: format!("Deployment shop/{name}").into(),
    }
}

/// The only replica of a workload of the same name.
fn pod(name: &str, node: &str, millicores: u64) -> Pod {
    Pod {
        namespace: "shop".into(),
        name: name.into(),
        uid: name.into(),
        node: Some(node.into()),
        ready: true,
        labels: Labels::from_iter([("app", name)]).into(),
        owner: Owner::Replicated(workload(name).into()),
        requests: Resources::from_iter([("cpu", millicores), ("pods", 1)]).into(),
        ..Pod::default()
    }
}

fn of_an_operator(pod: Pod) -> Pod {
    let owner = format!("Cluster.postgresql.cnpg.io shop/{}", pod.name).into();
    let cluster = Workload { kind: ControllerKind::Other, owner, ..workload(&pod.name) };
    Pod { owner: Owner::Replicated(cluster.into()), ..pod }
}

/// A second replica, which takes no room.
fn sibling(of: &Pod, node: &str) -> Pod {
    let name = format!("{}-sibling", of.name);
    let requests = Resources::default().into();
    Pod { uid: name.clone(), name, node: Some(node.into()), requests, ..of.clone() }
}

fn server(name: &str, node: &str, state: &str) -> Pod {
    let set = Some(Workload { kind: ControllerKind::GameServerSet, ..workload("arena") });
    let server = GameServer { uid: name.into(), state: state.into(), set, ..GameServer::default() };
    let pinned_by = Some("cluster-autoscaler.kubernetes.io/safe-to-evict");
    Pod { owner: Owner::GameServer(name.into()), pinned_by, ..pod(name, node, 100) }
        .joined(Some(&server))
}

/// So many pods of one workload on each node.
fn piled(counts: &[usize]) -> Vec<Pod> {
    let nodes = counts.iter().enumerate().flat_map(|(at, count)| vec![format!("a{at:02}"); *count]);
    let replica = |(at, node): (usize, String)| {
        let name = format!("web-{at:02}");
        Pod { uid: name.clone(), name, asks_to_spread: true, ..pod("web", &node, 10) }
    };
    nodes.enumerate().map(replica).collect()
}

fn having(key: &str, value: &str) -> Selector {
    Selector::exactly([(&key.to_owned(), &value.to_owned())])
}

fn add_budget(view: &mut ClusterView, name: &str, app: &str, rule: BudgetRule) {
    let pods = having("app", app);
    let budget = DisruptionBudget { pods, rule, always_allows_unready: false, status: None };
    Arc::make_mut(&mut view.catalogue.disruption_budgets).insert(format!("shop/{name}"), budget);
}

fn policy(yaml: &str) -> Policy {
    Policy::resolve(&Config::parse(yaml).unwrap())
}

fn brief(steps: &[Step]) -> Vec<String> {
    let line = |step: &Step| {
        let subject = step.pod.as_ref().or(step.node.as_ref()).or(step.pool.as_ref());
        let outcome = step.to.clone().unwrap_or(step.code.to_string());
        format!("{} {} {outcome}", step.action, subject.map_or("-", String::as_str))
    };
    steps.iter().map(line).collect()
}

fn moves(plan: &Plan) -> Vec<&str> {
    let moves = plan.steps.iter().filter(|step| step.action == Action::Move);
    moves.map(|step| step.pod.as_deref().unwrap().trim_start_matches("shop/")).collect()
}

fn codes(steps: &[Step]) -> Vec<Code> {
    steps.iter().map(|step| step.code.clone()).collect()
}
