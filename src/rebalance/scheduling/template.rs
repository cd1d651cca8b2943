//! A node that does not exist yet: what it would offer, and how many some pods would need.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use super::{daemons::Daemons, volumes::volumes_reach};
use crate::{
    config::{Policy, PoolSettings, Shape},
    model::marks,
    rebalance::{
        Resources,
        view::{Catalogue, Labels, Node, Pod, Taint},
    },
};

pub(super) const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
const LOCAL_SSD_LABELS: [&str; 4] = [
    marks::LOCAL_SSD_LABEL,
    "cloud.google.com/gke-local-ssd",
    "cloud.google.com/gke-local-nvme-ssd",
    "cloud.google.com/gke-ephemeral-storage-local-ssd",
];
/// Labels that a pool with no nodes is taken to share with others.
const COMMON_LABELS: [&str; 3] =
    ["kubernetes.io/os", "kubernetes.io/arch", "topology.kubernetes.io/"];

#[derive(Clone, Debug)]
pub(crate) struct Template {
    /// One in each zone that its pool has.
    in_zones: Vec<Node>,
    /// `None` for some, of a number that is not known.
    pub local_ssds: Option<usize>,
    /// Otherwise its allocatable is that of a real node.
    pub is_estimated: bool,
    /// What each DaemonSet that would run on it requests, by `namespace/name`.
    pub daemons: BTreeMap<String, Resources>,
    /// Those that keep off its pool by a node affinity, which the controller takes out of their pods.
    keeping_off: Vec<String>,
}

impl Template {
    /// Like the smallest of its nodes, or else as it is declared. `like` is a node of another pool.
    pub(crate) fn of_pool(
        name: &str,
        nodes: &[&Node],
        policy: &Policy,
        like: &Node,
        daemons: &Daemons,
    ) -> Option<Self> {
        let nodes = || nodes.iter().copied();
        let declared = policy.of_pool(name).declared.as_ref();
        let shape = declared.and_then(|declared| declared.shape);
        let size = |node: &Node| {
            (!node.ready, node.allocatable.get("cpu"), node.allocatable.get("memory"))
        };
        let Some(sample) = nodes().min_by_key(|node| (size(node), &node.name)) else {
            return Some(
                Self::shaped(shape?, &[as_declared(name, declared?, like)]).running(daemons),
            );
        };
        let mut node = anonymous(sample);
        node.foreign_taints.retain(|taint| {
            !taint.key.starts_with("node.kubernetes.io/")
                && nodes().all(|node| node.foreign_taints.contains(taint))
        });
        let has_ssd = LOCAL_SSD_LABELS.iter().any(|key| node.labels.contains_key(key));
        let counted = (shape.map(|shape| shape.local_ssds.into())).or(sample
            .evidence
            .as_ref()
            .map(|evidence| evidence.local_ssds)
            .filter(|count| *count > 0));
        let zones: BTreeMap<_, _> = nodes().map(|node| (&node.zone, node)).collect();
        let others = zones.into_iter().filter(|(zone, _)| **zone != node.zone);
        let others = others.map(|(_, it)| Node { labels: anonymous(it).labels, ..node.clone() });
        let in_zones = [node.clone()].into_iter().chain(others).collect();
        let template = Self::new(in_zones, counted.or((!has_ssd).then_some(0)), false);
        let absent = daemons.0.iter().filter(|(_, daemon)| {
            daemon.pools.as_ref().is_some_and(|it| !it.contains(name))
                && template.admits(&daemon.pod)
        });
        let keeping_off = absent.map(|(name, _)| name.clone()).collect();
        Some(Self { keeping_off, ..template }.running(daemons))
    }

    /// With the zones, labels and taints of this one, its ephemeral storage and its limit on pods.
    pub(crate) fn reshaped(&self, shape: Shape, daemons: &Daemons) -> Self {
        Self { keeping_off: self.keeping_off.clone(), ..Self::shaped(shape, &self.in_zones) }
            .running(daemons)
    }

    fn shaped(shape: Shape, likes: &[Node]) -> Self {
        let shaped = |like: &Node| {
            let mut node = anonymous(like);
            let labels = node.labels.without(|key| {
                key.ends_with("kubernetes.io/instance-type") || LOCAL_SSD_LABELS.contains(&key)
            });
            node.labels = if shape.local_ssds > 0 { with_ssd(&labels) } else { labels.into() };
            node.capacity =
                [("cpu", shape.millicores), ("memory", shape.memory)].into_iter().collect();
            let kept = ["pods", "ephemeral-storage"].map(|name| (name, like.allocatable.get(name)));
            node.allocatable = allocatable(shape).into_iter().chain(kept).collect();
            node
        };
        Self::new(likes.iter().map(shaped).collect(), Some(shape.local_ssds.into()), true)
    }

    fn new(in_zones: Vec<Node>, local_ssds: Option<usize>, is_estimated: bool) -> Self {
        Self {
            in_zones,
            local_ssds,
            is_estimated,
            daemons: BTreeMap::new(),
            keeping_off: Vec::new(),
        }
    }

    fn running(self, daemons: &Daemons) -> Self {
        let running = (daemons.0.iter())
            .filter(|(name, daemon)| !self.keeping_off.contains(name) && self.admits(&daemon.pod));
        let requests = running.map(|(name, it)| (name.clone(), Resources::clone(&it.pod.requests)));
        Self { daemons: requests.collect(), ..self }
    }

    pub(crate) fn node(&self) -> &Node {
        &self.in_zones[0]
    }

    /// What the DaemonSets leave.
    pub(crate) fn room(&self) -> Resources {
        let mut room = self.node().allocatable.clone();
        self.daemons.values().for_each(|requests| room.subtract(requests));
        room
    }

    /// By labels and taints.
    pub(crate) fn admits(&self, pod: &Pod) -> bool {
        self.in_zones.iter().any(|node| pod.selects(node))
            && pod.passes(&self.node().foreign_taints)
    }

    pub(crate) fn reaches_volumes_of(&self, pod: &Pod, catalogue: &Catalogue) -> bool {
        self.in_zones.iter().any(|node| volumes_reach(pod, node, catalogue))
    }

    pub(crate) fn takes(&self, pod: &Pod) -> bool {
        self.admits(pod) && pod.requests.beyond(&self.room()).is_none()
    }

    /// It would take the pod if it had a local SSD.
    pub(crate) fn lacks_an_ssd_for(&self, pod: &Pod) -> bool {
        let node = Node { labels: with_ssd(&self.node().labels), ..self.node().clone() };
        !self.admits(pod) && !pod.selects(self.node()) && pod.selects(&node)
    }

    /// First fit, largest first, for pods that it takes.
    pub(crate) fn nodes_for(&self, mut pods: Vec<&Pod>) -> usize {
        pods.sort_by_key(|pod| Reverse(pod.size()));
        let mut nodes: Vec<(Resources, Vec<&Pod>)> = Vec::new();
        let mut last: Option<(&Pod, usize)> = None;
        for pod in pods {
            // A manifest's replicas are one pod many times, and what was full for it still is.
            let start = last.filter(|(last, _)| std::ptr::eq(*last, pod)).map_or(0, |(_, at)| at);
            let has_room = |(room, others): &(Resources, Vec<&Pod>)| {
                pod.requests.beyond(room).is_none()
                    && !others.iter().any(|other| keep_apart(pod, other))
            };
            let at = nodes[start..].iter().position(has_room).map_or(nodes.len(), |at| start + at);
            last = Some((pod, at));
            if at == nodes.len() {
                nodes.push((self.room(), Vec::new()));
            }
            nodes[at].0.subtract(&pod.requests);
            nodes[at].1.push(pod);
        }
        nodes.len()
    }
}

fn keep_apart(a: &Pod, b: &Pod) -> bool {
    let repels = |a: &Pod, b: &Pod| {
        a.rules.anti_affinity.iter().any(|term| {
            term.pods.matches(&b.labels)
                && (term.namespace_selector.is_some() || term.names(&b.namespace))
        })
    };
    let mut ports = a.lasting_ports().iter();
    repels(a, b)
        || repels(b, a)
        || ports.any(|port| b.rules.host_ports.iter().any(|it| port.clashes(it)))
}

/// A healthy node of the same kind.
fn anonymous(like: &Node) -> Node {
    let node = like.labelled_as_healthy();
    Node { name: String::new(), labels: node.labels.with([(HOSTNAME_LABEL, "")]).into(), ..node }
}

fn with_ssd(labels: &Labels) -> Arc<Labels> {
    labels.with(LOCAL_SSD_LABELS.map(|key| (key, "true"))).into()
}

fn as_declared(name: &str, declared: &PoolSettings, like: &Node) -> Node {
    let labels = like.labels.iter().filter_map(|(key, value)| {
        let is_common = COMMON_LABELS.iter().any(|prefix| key.starts_with(prefix));
        let value = if like.pool_label.as_deref() == Some(key) {
            name
        } else {
            is_common.then_some(value)?
        };
        Some((key, value))
    });
    let taints = declared.taints.iter().map(|taint| Taint {
        key: taint.key.clone(),
        value: taint.value.clone(),
        effect: taint.effect.to_string(),
    });
    let labels = Arc::new(labels.chain(Labels::from(&declared.labels).iter()).collect());
    Node { pool: name.to_owned(), labels, foreign_taints: taints.collect(), ..like.clone() }
}

/// By the tiers that GKE reserves.
fn allocatable(shape: Shape) -> [(&'static str, u64); 2] {
    const GIBIBYTE: u64 = 1 << 30;
    const EVICTION_THRESHOLD: u64 = 100 << 20;
    // Each tier is its size and the ten-thousandths of it that are reserved.
    let after = |total: u64, tiers: &[(u64, u64)]| {
        let (left, _) = tiers.iter().fold((total, total), |(left, rest), &(size, share)| {
            (left - rest.min(size) * share / 10_000, rest.saturating_sub(size))
        });
        left
    };
    let cpu = [(1000, 600), (1000, 100), (2000, 50), (u64::MAX, 25)];
    let memory = [(4, 2500), (4, 2000), (8, 1000), (112, 600), (1 << 20, 200)];
    let memory = memory.map(|(size, share)| (size * GIBIBYTE, share));
    [
        ("cpu", after(shape.millicores, &cpu)),
        ("memory", after(shape.memory, &memory) - EVICTION_THRESHOLD),
    ]
}
