//! The pools of nodes whose series name none, as with kube-prometheus-stack's defaults.

use std::collections::BTreeMap;

use crate::rebalance::view::Node;

/// The cluster's present Nodes.
#[derive(Debug, Default)]
pub(crate) struct KnownNodes {
    by_name: BTreeMap<String, Node>,
    /// The pool of the nodes whose names start so. It tells of those that have since gone.
    pools_by_stem: BTreeMap<String, String>,
}

impl KnownNodes {
    pub(crate) fn new(nodes: Vec<Node>) -> Self {
        let stem_and_pool = |node: &Node| Some((stem(&node.name)?.to_owned(), node.pool.clone()));
        Self {
            pools_by_stem: nodes.iter().filter_map(stem_and_pool).collect(),
            by_name: nodes.into_iter().map(|node| (node.name.clone(), node)).collect(),
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<&Node> {
        self.by_name.get(name)
    }

    pub(super) fn pool_of(&self, name: &str) -> Option<String> {
        if let Some(node) = self.get(name) {
            return Some(node.pool.clone());
        }
        let stem = stem(name)?;
        Some(self.pools_by_stem.get(stem).map_or(stem, String::as_str).to_owned())
    }
}

/// `POOL` of AKS's `aks-POOL-12345678-vmss00000a`, and `CLUSTER-POOL` of GKE's
/// `gke-CLUSTER-POOL-1a2b3c4d-x7k2`.
fn stem(name: &str) -> Option<&str> {
    let (provider, rest) = name.split_once('-')?;
    let mut parts = rest.rsplitn(3, '-');
    let (machine, group, stem) = (parts.next()?, parts.next()?, parts.next()?);
    let fits = match provider {
        "aks" => machine.starts_with("vm"),
        "gke" | "gk3" => machine.len() == 4,
        _ => false,
    };
    (fits && group.len() == 8 && group.bytes().all(|it| it.is_ascii_hexdigit())).then_some(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_that_has_gone_gets_the_pool_that_its_name_tells_of() {
        let node = |name: &str, pool: &str| Node {
            name: name.into(),
            pool: pool.into(),
            ..Node::default()
        };
        let known = KnownNodes::new(vec![
            node("gke-eu-1-web-1a2b3c4d-x7k2", "web"),
            node("ip-10-0-0-1", "ci"),
        ]);
        for (name, pool) in [
            ("ip-10-0-0-1", Some("ci")),
            ("ip-10-0-0-2", None),
            ("gke-eu-1-web-99ab3c4d-aaaa", Some("web")),
            ("gke-eu-1-batch-99ab3c4d-aaaa", Some("eu-1-batch")),
            ("aks-games-12345678-vmss00000a", Some("games")),
            ("gke-like-this-one", None),
        ] {
            assert_eq!(known.pool_of(name).as_deref(), pool, "{name}");
        }
    }
}
