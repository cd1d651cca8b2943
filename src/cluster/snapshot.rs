//! What `kubectl get nodes,pods -A -o json` or `-o yaml` prints becomes a `ClusterView`.

use std::{collections::BTreeMap, io::Read, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{node, pod};
use crate::rebalance::{
    ClusterView,
    view::{Node, Pod},
};

const MOST_BYTES: usize = 512 << 20;

/// Every node counts as fresh. An object that comes twice counts once, as its later copy.
pub(crate) fn read(input: impl Read, pool_label: Option<&str>) -> Result<ClusterView> {
    let mut text = String::new();
    input.take(MOST_BYTES as u64 + 1).read_to_string(&mut text)?;
    ensure!(text.len() <= MOST_BYTES, "it is larger than 512 MiB");
    let mut found = Found { pool_label, nodes: BTreeMap::new(), pods: BTreeMap::new() };
    for document in documents(text.trim_start_matches('\u{feff}'))? {
        found.add(document, "")?;
    }
    ensure!(!found.nodes.is_empty(), "it has no Node; try kubectl get nodes,pods -A -o json");
    let (nodes, pods) = (found.nodes.into_values().collect(), found.pods.into_values().collect());
    Ok(ClusterView { nodes, pods, ..ClusterView::default() })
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

struct Found<'a> {
    pool_label: Option<&'a str>,
    nodes: BTreeMap<String, Node>,
    pods: BTreeMap<String, Arc<Pod>>,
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
        let name = object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let which = || format!("{kind} {name}");
        let is_core = object["apiVersion"].as_str().is_none_or(|version| version == "v1");
        if let Some(item_kind) = kind.strip_suffix("List").filter(|_| is_core) {
            if let Value::Array(items) = object["items"].take() {
                items.into_iter().try_for_each(|item| self.add(item, item_kind))?;
            }
        } else if matches!(&*kind, "Node" | "Pod") && !object["metadata"]["name"].is_string() {
            bail!("it holds a {kind} with no name");
        } else if is_core && kind == "Node" {
            let node = typed(object).and_then(|node| node::project(&node, self.pool_label));
            let node = Node { fresh: true, ..node.with_context(which)? };
            self.nodes.insert(node.name.clone(), node);
        } else if is_core && kind == "Pod" {
            let pod = typed(object).and_then(|pod| pod::project(&pod)).with_context(which)?;
            self.pods.extend(pod.map(|pod| (pod.full_name(), Arc::new(pod))));
        }
        Ok(())
    }
}

fn typed<T: DeserializeOwned>(object: Value) -> Result<T> {
    serde_path_to_error::deserialize(object).map_err(|error| anyhow!("{error}"))
}
