//! The API server: versioned objects, guarded writes, and a log for each watch.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use crate::{
    cluster::OwnNode,
    rebalance::{
        election::Lease,
        ledger::{self, Ledger},
        view::{
            Catalogue, Controller, ControllerKind, Deployment, DisruptionBudget, Node, NodeClaim,
            Pod,
        },
    },
};

#[derive(Default)]
pub(super) struct Api {
    revision: u64,
    /// In seconds. It can jump.
    pub wall_clock: i64,
    /// A replacement can then not be told from its older siblings.
    pub has_turned_its_clock_back: bool,
    pub nodes: BTreeMap<String, Arc<NodeObject>>,
    /// By name.
    pub pods: BTreeMap<String, Pod>,
    /// Controllers, disruption budgets, Namespaces and Karpenter's claims.
    pub catalogue: Catalogue,
    /// How often that has changed.
    pub catalogue_changes: usize,
    /// One for all, unless that is sabotaged. Each has every version so far, and `None` for a deletion.
    pub ledgers: [Vec<Option<LedgerObject>>; 2],
    pub lease: Option<Lease>,
    pub node_log: Vec<(String, Option<Node>)>,
    pub pod_log: Vec<(String, Option<Pod>)>,
}

pub(super) struct NodeObject {
    pub json: Value,
    pub own: OwnNode,
    pub view: Node,
}

pub(super) struct LedgerObject {
    pub version: u64,
    pub text: String,
    pub read: Box<Ledger>,
}

impl Api {
    pub(super) fn next_revision(&mut self) -> u64 {
        self.revision += 1;
        self.revision
    }

    pub(super) fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.get(name).map(|object| &object.view)
    }

    pub(super) fn all_nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().map(|object| &object.view)
    }

    pub(super) fn pool<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Node> {
        self.all_nodes().filter(move |node| node.pool == name)
    }

    pub(super) fn ledger(&self, at: usize) -> Option<&LedgerObject> {
        self.ledgers[at].last()?.as_ref()
    }

    pub(super) fn put_ledger(&mut self, at: usize, text: String) -> u64 {
        let version = self.next_revision();
        let read = ledger::parse(&text).unwrap();
        self.ledgers[at].push(Some(LedgerObject { version, text, read }));
        version
    }

    pub(super) fn put_controller(&mut self, name: String, controller: Option<Controller>) {
        let all = self.catalogue.controllers.entry(ControllerKind::ReplicaSet).or_default();
        if all.get(&name) != controller.as_ref() {
            self.catalogue_changes += 1;
            match controller {
                Some(controller) => Arc::make_mut(all).insert(name, controller),
                None => Arc::make_mut(all).remove(&name),
            };
        }
    }

    pub(super) fn put_budget(&mut self, name: String, budget: DisruptionBudget) {
        if self.catalogue.disruption_budgets.get(&name) != Some(&budget) {
            self.catalogue_changes += 1;
            Arc::make_mut(&mut self.catalogue.disruption_budgets).insert(name, budget);
        }
    }

    pub(super) fn put_deployment(&mut self, name: String, deployment: Deployment) {
        let all = self.catalogue.deployments.get_or_insert_default();
        if all.get(&name) != Some(&deployment) {
            self.catalogue_changes += 1;
            Arc::make_mut(all).insert(name, deployment);
        }
    }

    pub(super) fn put_node_claim(&mut self, name: &str, claim: NodeClaim) {
        if self.catalogue.node_claims.get(name) != Some(&claim) {
            self.catalogue_changes += 1;
            Arc::make_mut(&mut self.catalogue.node_claims).insert(name.to_owned(), claim);
        }
    }

    pub(super) fn create_node(&mut self, mut json: Value) {
        let created = jiff::Timestamp::from_second(self.wall_clock).unwrap();
        json["metadata"]["creationTimestamp"] = created.to_string().into();
        if let Some(claim) = json["metadata"]["ownerReferences"][0]["name"].as_str() {
            self.put_node_claim(claim, NodeClaim::default());
        }
        json["metadata"]["uid"] = format!("node-{}", self.next_revision()).into();
        self.put_node(json);
    }

    pub(super) fn delete_node(&mut self, name: &str) {
        self.nodes.remove(name);
        self.node_log.push((name.to_owned(), None));
    }

    /// A JSON merge patch. Returns whether the Node was there, and at `version` if one is given.
    pub(super) fn patch_node(&mut self, name: &str, version: Option<u64>, patch: &Value) -> bool {
        let is_current =
            |object: &&Arc<NodeObject>| version.is_none_or(|it| it == object.view.version);
        let Some(object) = self.nodes.get(name).filter(is_current) else { return false };
        let mut json = object.json.clone();
        merge(&mut json, patch);
        if json != object.json {
            self.put_node(json);
        }
        true
    }

    fn put_node(&mut self, mut json: Value) {
        json["metadata"]["resourceVersion"] = self.next_revision().to_string().into();
        let own = OwnNode::of(&json);
        let mut view = own.project();
        // The agents of this model write no condition.
        let is_breached = view.verdict.state.is_breached();
        let before =
            self.node(&view.name).filter(|it| it.verdict.state.is_breached() == is_breached);
        view.marked_since = before.map_or(Some(self.wall_clock), |before| before.marked_since);
        self.node_log.push((view.name.clone(), Some(view.clone())));
        self.nodes.insert(view.name.clone(), Arc::new(NodeObject { json, own, view }));
    }

    pub(super) fn put_pod(&mut self, pod: Pod) {
        self.pod_log.push((pod.full_name(), Some(pod.clone())));
        self.pods.insert(pod.name.clone(), pod);
    }

    pub(super) fn edit_pod(&mut self, name: &str, edit: impl FnOnce(&mut Pod)) {
        let mut pod = self.pods[name].clone();
        edit(&mut pod);
        self.put_pod(pod);
    }

    pub(super) fn delete_pod(&mut self, name: &str) {
        self.pod_log.extend(self.pods.remove(name).map(|pod| (pod.full_name(), None)));
    }

    pub(super) fn pods_on<'a>(&'a self, node: &'a str) -> impl Iterator<Item = &'a Pod> {
        self.pods.values().filter(move |pod| pod.is_on(node))
    }
}

fn merge(object: &mut Value, patch: &Value) {
    let Value::Object(fields) = patch else { return object.clone_from(patch) };
    for (key, value) in fields {
        if !value.is_null() {
            merge(&mut object[key], value);
        } else if let Some(object) = object.as_object_mut() {
            object.remove(key);
        }
    }
}
