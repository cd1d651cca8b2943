//! Nodes and Pods, made small as they arrive.

use std::{fmt::Debug, future::ready, mem};

use anyhow::Result;
use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1 as k8s;
use kube::{
    Api, Resource, ResourceExt,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};
use serde::de::DeserializeOwned;

use super::{Cluster, node, pod};
use crate::rebalance::view::{Node, Pod};

/// A key is a node's name, or a pod's `namespace/name`.
#[derive(Debug)]
pub(crate) enum Update<T> {
    /// The first update, and the one after any gap in the watch.
    All(Vec<(String, T)>),
    Set(String, T),
    Remove(String),
}

impl Cluster {
    pub(crate) fn watch_nodes(
        &self,
        pool_label: Option<String>,
    ) -> impl Stream<Item = Update<Node>> + use<> {
        let project = move |node: &k8s::Node| node::project(node, pool_label.as_deref()).map(Some);
        projected("Nodes", self.nodes(), watcher::Config::default(), project)
    }

    pub(crate) fn watch_pods(&self) -> impl Stream<Item = Update<Pod>> + use<> {
        let taking_room = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed";
        let config = watcher::Config::default().fields(taking_room);
        projected("Pods", Api::<k8s::Pod>::all(self.client.clone()), config, pod::project)
    }
}

/// Never ends, and retries by itself.
fn projected<K, T>(
    what: &'static str,
    api: Api<K>,
    config: watcher::Config,
    project: impl Fn(&K) -> Result<Option<T>>,
) -> impl Stream<Item = Update<T>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let key = |object: &K| match object.namespace() {
        Some(namespace) => format!("{namespace}/{}", object.name_any()),
        None => object.name_any(),
    };
    let read = move |object: &K| {
        let unreadable =
            |error: &_| tracing::warn!(name = key(object), "cannot read it: {error:#}");
        project(object).inspect_err(unreadable).ok().flatten()
    };
    let mut listed = Vec::new();
    watcher(api, config).default_backoff().filter_map(move |event| {
        ready(log_failure(what, event).and_then(|event| match event {
            Event::Init => {
                listed.clear();
                None
            }
            Event::InitApply(object) => {
                listed.extend(read(&object).map(|small| (key(&object), small)));
                None
            }
            Event::InitDone => Some(Update::All(mem::take(&mut listed))),
            Event::Apply(object) => Some(match read(&object) {
                Some(small) => Update::Set(key(&object), small),
                None => Update::Remove(key(&object)),
            }),
            Event::Delete(object) => Some(Update::Remove(key(&object))),
        }))
    })
}

pub(super) fn log_failure<T>(what: &str, result: watcher::Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::warn!("cannot watch {what}; will retry: {error}")).ok()
}
