use std::collections::{BTreeMap, BTreeSet};

use crate::rebalance::view::{Labels, Node, Pod};

/// Values of a topology key, by key.
pub(super) type Domains<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

pub(super) fn includes(labels: &Labels, wanted: &Labels) -> bool {
    wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
}

/// Where other pods' anti-affinity may keep `pod` out, though it has no such rule of its own.
pub(super) fn forbidden_domains<'a>(pod: &Pod, repelling: &[(&'a Pod, &'a Node)]) -> Domains<'a> {
    let mut domains = Domains::new();
    for (other, node) in repelling {
        for term in &other.repulsions {
            if (!term.own_namespace_only || other.namespace == pod.namespace)
                && includes(&pod.labels, &term.labels)
                && let Some(value) = node.labels.get(&term.topology_key)
            {
                domains.entry(&term.topology_key).or_default().insert(value);
            }
        }
    }
    domains
}

pub(super) fn lies_in(node: &Node, domains: &Domains) -> bool {
    let has = |key: &str, values: &BTreeSet<&str>| {
        node.labels.get(key).is_some_and(|value| values.contains(value.as_str()))
    };
    domains.iter().any(|(key, values)| has(key, values))
}
