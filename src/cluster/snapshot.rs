//! What `kubectl get nodes,pods,... -A -o json` or `-o yaml` prints becomes a `ClusterView`.

use std::{collections::BTreeMap, io::Read, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{catalogue, node, pod};
use crate::rebalance::{
    ClusterView,
    view::{ByName, Catalogue, Node, Pod},
};

const MOST_BYTES: usize = 512 << 20;

/// Every node counts as fresh. An object that comes twice counts once, as its later copy.
pub(crate) fn read(input: impl Read, pool_label: Option<&str>) -> Result<ClusterView> {
    let mut text = String::new();
    input.take(MOST_BYTES as u64 + 1).read_to_string(&mut text)?;
    ensure!(text.len() <= MOST_BYTES, "it is larger than 512 MiB");
    let mut found = Found { pool_label, ..Found::default() };
    for document in documents(text.trim_start_matches('\u{feff}'))? {
        found.add(document, "")?;
    }
    ensure!(!found.nodes.is_empty(), "it has no Node; try kubectl get nodes,pods -A -o json");
    let (nodes, pods) = (found.nodes.into_values().collect(), found.pods.into_values().collect());
    Ok(ClusterView { nodes, pods, catalogue: found.catalogue, ..ClusterView::default() })
}

fn documents(text: &str) -> Result<Vec<Value>> {
    // JSON is YAML too, but kubectl puts no `---` between the outputs of two calls.
    if text.trim_start().starts_with('{') {
        return Ok(serde_json::Deserializer::from_str(text)
            .into_iter()
            .collect::<Result<_, _>>()?);
    }
    // The default budget suits config files. These limits follow from the size, aliases aside.
    let most = text.len() + 100_000;
    let budget = serde_saphyr::budget! {
        max_events: 2 * most, max_nodes: most, max_documents: most, max_total_scalar_bytes: 4 * most
    };
    let options =
        serde_saphyr::options! { with_snippet: false, budget: budget, strict_booleans: true };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| anyhow!("{error}"))
}

#[derive(Default)]
struct Found<'a> {
    pool_label: Option<&'a str>,
    nodes: BTreeMap<String, Node>,
    pods: BTreeMap<String, Arc<Pod>>,
    catalogue: Catalogue,
}

impl Found<'_> {
    /// The items of a `NodeList` or a `PodList` need not name their own kind.
    fn add(&mut self, mut object: Value, kind_of_list: &str) -> Result<()> {
        match object {
            Value::Null => return Ok(()),
            Value::Object(_) => {}
            _ => bail!("it holds something other than Kubernetes objects"),
        }
        let kind = object["kind"].as_str().unwrap_or(kind_of_list).to_owned();
        let group = object["apiVersion"].as_str().and_then(|version| version.split_once('/'));
        if group.is_some_and(|(group, _)| group != "storage.k8s.io") {
            return Ok(());
        } else if let Some(item_kind) = kind.strip_suffix("List") {
            let Value::Array(items) = object["items"].take() else { return Ok(()) };
            return items.into_iter().try_for_each(|item| self.add(item, item_kind));
        }
        let metadata = |field: &str| object["metadata"][field].as_str().map(str::to_owned);
        let Some(name) = metadata("name") else {
            ensure!(!matches!(&*kind, "Node" | "Pod"), "it holds a {kind} with no name");
            return Ok(());
        };
        let namespace = metadata("namespace").unwrap_or_else(|| "default".to_owned());
        self.keep(&kind, &namespace, &name, object).with_context(|| format!("{kind} {name}"))
    }

    fn keep(&mut self, kind: &str, namespace: &str, name: &str, object: Value) -> Result<()> {
        let Catalogue { namespaces, claims, volumes, attach_limits } = &mut self.catalogue;
        let full_name = format!("{namespace}/{name}");
        match kind {
            "Node" => {
                let node = node::project(&typed(object)?, self.pool_label)?;
                self.nodes.insert(name.to_owned(), Node { fresh: true, ..node });
            }
            "Pod" => match pod::project(&typed(object)?)? {
                Some(pod) => _ = self.pods.insert(full_name, Arc::new(pod)),
                None => _ = self.pods.remove(&full_name),
            },
            "Namespace" => set(namespaces, name, catalogue::namespace(&typed(object)?)),
            "PersistentVolumeClaim" => set(claims, &full_name, catalogue::claim(&typed(object)?)),
            "PersistentVolume" => set(volumes, name, catalogue::volume(&typed(object)?)),
            "CSINode" => set(attach_limits, name, catalogue::attach_limits(&typed(object)?)),
            _ => {}
        }
        Ok(())
    }
}

fn set<T: Clone>(objects: &mut ByName<T>, key: &str, object: Option<T>) {
    let objects = Arc::make_mut(objects);
    objects.remove(key);
    objects.extend(object.map(|object| (key.to_owned(), object)));
}

fn typed<T: DeserializeOwned>(object: Value) -> Result<T> {
    serde_path_to_error::deserialize(object).map_err(|error| anyhow!("{error}"))
}
