//! The API server: versioned objects, guarded writes, and a log for each watch.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use crate::{
    cluster::OwnNode,
    rebalance::{
        execute::election::Lease,
        view::{Node, Pod},
    },
};

#[derive(Default)]
pub(super) struct Api {
    revision: u64,
    pub nodes: BTreeMap<String, Arc<NodeObject>>,
    /// By name.
    pub pods: BTreeMap<String, Pod>,
    /// One for all, unless that is sabotaged. Each has every version so far.
    pub ledgers: [Vec<(u64, String)>; 2],
    pub lease: Option<Lease>,
    pub node_log: Vec<(String, Option<Node>)>,
    pub pod_log: Vec<(String, Option<Pod>)>,
}

pub(super) struct NodeObject {
    pub json: Value,
    pub own: OwnNode,
    pub view: Node,
}

impl Api {
    pub(super) fn next_revision(&mut self) -> u64 {
        self.revision += 1;
        self.revision
    }

    pub(super) fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.get(name).map(|object| &object.view)
    }

    pub(super) fn create_node(&mut self, mut json: Value) {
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
        let view = own.project();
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
