//! Nodes that a label and a taint of the same key reserve for some pods.

use std::collections::BTreeSet;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use super::{Node, Pod, Taint};

/// These reserve a node even where the label or the taint has been forgotten on every one.
const KNOWN_KEYS: [&str; 3] =
    ["dedicated", "agones.dev/agones-system", "agones.dev/agones-metrics"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[display("{key}={value}")]
pub(crate) struct DedicatedLabel {
    pub key: String,
    /// Of the label, or of the taint where there is no label.
    pub value: String,
}

impl DedicatedLabel {
    /// Kubernetes marks its control plane in the same way, and that is no pool of the user's.
    pub(crate) fn of(node: &Node) -> impl Iterator<Item = Self> {
        let taints = node
            .foreign_taints
            .iter()
            .filter(|it| it.is_hard() && !it.key.contains("kubernetes.io/"));
        let keys = taints.map(|taint| &*taint.key).filter(|key| node.labels.contains_key(key));
        keys.chain(KNOWN_KEYS).filter_map(|key| {
            let of_taint =
                || node.foreign_taints.iter().find(|taint| taint.key == key).map(|it| &*it.value);
            let value = node.labels.get(key).or_else(of_taint).filter(|value| *value != "false")?;
            let label = Self { key: key.to_owned(), value: value.to_owned() };
            // Spot nodes are marked like this too, but to tolerate one is not to belong there.
            (!label.mentions(&["spot", "preemptible"])).then_some(label)
        })
    }

    pub(crate) fn mentions(&self, words: &[&str]) -> bool {
        self.to_string()
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(|word| words.contains(&word))
    }

    pub(crate) fn has_label(&self, node: &Node) -> bool {
        node.labels.get(&self.key) == Some(&self.value)
    }

    pub(crate) fn taint<'a>(&self, node: &'a Node) -> Option<&'a Taint> {
        node.foreign_taints.iter().find(|taint| taint.key == self.key && taint.is_hard())
    }

    pub(crate) fn includes(&self, node: &Node) -> bool {
        match node.labels.get(&self.key) {
            Some(value) => value == self.value,
            None => self.taint(node).is_some_and(|taint| taint.value == self.value),
        }
    }

    /// By a toleration that names it.
    pub(crate) fn is_named_by(&self, pod: &Pod, members: &[&Node]) -> bool {
        let values = || {
            members
                .iter()
                .filter_map(|node| self.taint(node))
                .map(|it| &it.value)
                .chain([&self.value])
        };
        pod.rules.tolerations.iter().any(|it| {
            it.key == self.key
                && it.value.as_ref().is_none_or(|value| values().any(|own| own == value))
        })
    }
}

/// The nodes with one such label, and all others. Both are sorted by name.
pub(crate) struct DedicatedPool<'a> {
    pub label: DedicatedLabel,
    pub members: Vec<&'a Node>,
    pub outside: Vec<&'a Node>,
}

impl<'a> DedicatedPool<'a> {
    pub(crate) fn all_among(nodes: &'a [Node]) -> Vec<Self> {
        let labels: BTreeSet<_> = nodes.iter().flat_map(DedicatedLabel::of).collect();
        let pool = |label: DedicatedLabel| {
            let mut nodes: Vec<_> = nodes.iter().collect();
            nodes.sort_by_key(|node| &node.name);
            let (members, outside) = nodes.into_iter().partition(|node| label.includes(node));
            Self { label, members, outside }
        };
        labels.into_iter().map(pool).filter(|pool| !pool.members.is_empty()).collect()
    }

    pub(crate) fn host_of(&self, pod: &Pod) -> Option<&Node> {
        let name = pod.node.as_deref()?;
        let at = self.members.binary_search_by(|node| node.name.as_str().cmp(name));
        at.ok().map(|at| self.members[at])
    }
}
