//! Which pods are where, as the plan so far would leave them.

use std::{collections::BTreeSet, ptr, rc::Rc};

use super::{memo::Memo, node_info::NodeInfo};
use crate::{
    model::{FastMap, marks::Hardness},
    rebalance::view::{Catalogue, ClusterView, Node, Pod, PodTerm, Selector},
};

pub(super) struct Snapshot<'a> {
    pub catalogue: &'a Catalogue,
    /// By name.
    pub hosts: Vec<NodeInfo<'a>>,
    topologies: Memo<&'a str, Topology<'a>>,
    host_index: FastMap<&'a str, usize>,
    /// By the UID of a pod, the hosts to which a placeholder for it is bound.
    held: FastMap<&'a str, Vec<usize>>,
    groups: Vec<PodGroup<'a>>,
    group_index: FastMap<[usize; 3], usize>,
    /// The label keys that some pod's rules look other pods up by.
    anchor_keys: BTreeSet<&'a str>,
    by_label: FastMap<Label<'a>, Vec<usize>>,
    /// Groups with pod affinity or anti-affinity, by a label that the pods they mean must have.
    by_wanted_label: FastMap<Option<Label<'a>>, Vec<usize>>,
}

type Label<'a> = (&'a str, &'a str);

/// Pods that share their namespace, labels and rules, so that one of them answers for all.
pub(super) struct PodGroup<'a> {
    pub sample: &'a Pod,
    pub members: Vec<PlacedPod<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct PlacedPod<'a> {
    pub pod: &'a Pod,
    pub host: usize,
    pub presence: Presence,
    is_placeholder: bool,
}

/// A pod that may or may not be there counts against a replacement, and never for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Staying,
    /// Nominated, or the replacement of an evicted pod.
    Expected,
    Terminating,
    /// An earlier move of the plan takes it away.
    Moved,
}

#[derive(Clone, Copy)]
enum Asks {
    AsItIs,
    AsItsReplacement,
}

impl<'a> Snapshot<'a> {
    pub(super) fn take(cluster: &'a ClusterView, is_quarantined: impl Fn(&Node) -> bool) -> Self {
        let mut nodes: Vec<_> = cluster.nodes.iter().collect();
        nodes.sort_by_key(|node| &node.name);
        let host = |(at, node): (usize, &&'a Node)| NodeInfo {
            at,
            node,
            room: node.allocatable.clone(),
            headroom: None,
            hard_taint: is_quarantined(node).then(|| node.own_taint(Hardness::Hard)),
            placed: Vec::with_capacity(cluster.pods.len() / nodes.len()),
            held_for: Vec::new(),
        };
        let mut snapshot = Self {
            catalogue: &cluster.catalogue,
            hosts: nodes.iter().enumerate().map(host).collect(),
            topologies: Memo::default(),
            host_index: nodes.iter().map(|node| &*node.name).zip(0..).collect(),
            held: FastMap::default(),
            groups: Vec::new(),
            group_index: FastMap::default(),
            anchor_keys: BTreeSet::new(),
            by_label: FastMap::default(),
            by_wanted_label: FastMap::default(),
        };
        let present = cluster.pods.iter().filter_map(|pod| match (&pod.node, &pod.nominated) {
            (Some(node), _) if pod.is_leaving() => Some((pod, &**node, Presence::Terminating)),
            (Some(node), _) => Some((pod, &**node, Presence::Staying)),
            (None, nominated) => Some((pod, nominated.as_deref()?, Presence::Expected)),
        });
        // The pods of a node share its name, so its text is read only once.
        let mut by_address = FastMap::default();
        for (pod, node, presence) in present {
            let host = by_address.entry(node.as_ptr().addr());
            if let Some(at) = *host.or_insert_with(|| snapshot.host_index.get(node).copied()) {
                snapshot.add(pod, at, presence, Asks::AsItIs);
            }
        }
        let selectors = snapshot.groups.iter().flat_map(|&PodGroup { sample, .. }| {
            let spread = sample.rules.spreads.iter().map(|rule| &rule.pods);
            terms(sample).map(|term| &term.pods).chain(spread)
        });
        snapshot.anchor_keys =
            selectors.filter_map(|selector| Some(selector.anchor()?.0)).collect();
        snapshot.index_from(0);
        snapshot
    }

    /// The room that it leaves is not given back, since it is free only once the pod has gone.
    pub(super) fn relocate(&mut self, pod: &'a Pod, to: usize) {
        let from = pod.node.as_deref().and_then(|node| self.host_index.get(node));
        for &(group, member) in from.into_iter().flat_map(|&from| &self.hosts[from].placed) {
            let placed = &mut self.groups[group as usize].members[member as usize];
            if placed.is(pod) {
                placed.presence = Presence::Moved;
            }
        }
        let known = self.groups.len();
        self.add(pod, to, Presence::Staying, Asks::AsItsReplacement);
        self.index_from(known);
    }

    /// Keeps room for a replacement that is not bound yet.
    pub(super) fn expect(&mut self, like: &'a Pod, at: usize) {
        let known = self.groups.len();
        self.add(like, at, Presence::Expected, Asks::AsItsReplacement);
        self.index_from(known);
    }

    fn add(&mut self, pod: &'a Pod, at: usize, presence: Presence, requests: Asks) {
        // By address: pods that are alike but share nothing only take longer.
        let parts = [pod.namespace.as_ptr().addr(), address(&*pod.labels), address(&*pod.rules)];
        let group = *self.group_index.entry(parts).or_insert_with(|| {
            self.groups.push(PodGroup { sample: pod, members: Vec::new() });
            self.groups.len() - 1
        });
        let (host, members) = (&mut self.hosts[at], &mut self.groups[group].members);
        host.placed.push((group as u32, members.len() as u32));
        members.push(PlacedPod {
            pod,
            host: at,
            presence,
            is_placeholder: pod.stands_for.is_some(),
        });
        if let Some(uid) = pod.stands_for.as_deref()
            && presence == Presence::Staying
        {
            host.held_for.push(uid);
            self.held.entry(uid).or_default().push(at);
        }
        if host.holds_room_for(pod) {
            return;
        }
        match requests {
            _ if pod.is_headroom => host.add_headroom(pod),
            Asks::AsItIs => host.take(&pod.requests),
            Asks::AsItsReplacement => host.take(&self.catalogue.requests_of_a_replacement(pod)),
        }
    }

    fn index_from(&mut self, first: usize) {
        for (at, &PodGroup { sample, .. }) in self.groups.iter().enumerate().skip(first) {
            for label in labels_among(&self.anchor_keys, sample) {
                self.by_label.entry(label).or_default().push(at);
            }
            for term in terms(sample) {
                let mut want = |label| self.by_wanted_label.entry(label).or_default().push(at);
                match term.pods.anchor() {
                    Some((key, values)) => values.iter().for_each(|value| want(Some((key, value)))),
                    None => want(None),
                }
            }
        }
    }

    pub(super) fn host(&self, name: &str) -> Option<&NodeInfo<'a>> {
        self.host_index.get(name).map(|&at| &self.hosts[at])
    }

    pub(super) fn holding_room_for(&self, pod: &'a Pod) -> impl Iterator<Item = &NodeInfo<'a>> {
        self.held.get(&*pod.uid).into_iter().flatten().map(|&at| &self.hosts[at])
    }

    pub(super) fn topology(&self, key: &'a str) -> Rc<Topology<'a>> {
        self.topologies.get(key, || Topology::of(key, &self.hosts))
    }

    pub(super) fn on(&self, host: &NodeInfo) -> impl Iterator<Item = PlacedPod<'a>> {
        let places = host.placed.iter();
        places.map(|&(group, member)| self.groups[group as usize].members[member as usize])
    }

    /// In any namespace.
    pub(super) fn matching(&self, selector: &'a Selector) -> Vec<&PodGroup<'a>> {
        let matches = |group: &&PodGroup| selector.matches(&group.sample.labels);
        let anchor = selector.anchor().filter(|(key, _)| self.anchor_keys.contains(key));
        let Some((key, values)) = anchor else {
            return self.groups.iter().filter(matches).collect();
        };
        let values: BTreeSet<_> = values.iter().collect();
        let found = values.into_iter().filter_map(|value| self.by_label.get(&(key, value)));
        found.flatten().map(|&at| &self.groups[at]).filter(matches).collect()
    }

    /// Every group whose affinity or anti-affinity may mean `pod`, some more than once.
    pub(super) fn with_terms_on(&self, pod: &'a Pod) -> impl Iterator<Item = &PodGroup<'a>> {
        let wanted = labels_among(&self.anchor_keys, pod);
        let found = wanted.map(Some).chain([None]).filter_map(|it| self.by_wanted_label.get(&it));
        found.flatten().map(|&at| &self.groups[at])
    }
}

/// What has become of a pod by the time that its replacement is scheduled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OldPod {
    Gone,
    /// As in a surge.
    Running,
}

impl PlacedPod<'_> {
    /// It does not count against the replacement of `pod`.
    pub(super) fn makes_way_for(&self, pod: &Pod, old: OldPod) -> bool {
        self.is(pod) && (old == OldPod::Gone || self.is_placeholder)
    }

    /// Or stands for it. By address, since the pods of a snapshot need not have UIDs.
    pub(super) fn is(&self, pod: &Pod) -> bool {
        ptr::eq(self.pod, pod)
            || self.is_placeholder && self.pod.stands_for.as_deref() == Some(&pod.uid)
    }
}

fn address<T>(part: &T) -> usize {
    ptr::from_ref(part).addr()
}

fn labels_among<'a>(keys: &BTreeSet<&str>, pod: &'a Pod) -> impl Iterator<Item = Label<'a>> {
    pod.labels.iter().filter(|(key, _)| keys.contains(key))
}

fn terms(pod: &Pod) -> impl Iterator<Item = &PodTerm> {
    pod.rules.affinity.iter().chain(&pod.rules.anti_affinity)
}

pub(super) struct Topology<'a> {
    /// The label's values.
    pub domains: Vec<&'a str>,
    by_host: Vec<Option<u32>>,
}

impl<'a> Topology<'a> {
    pub(super) fn of(key: &str, hosts: &[NodeInfo<'a>]) -> Self {
        let (mut domains, mut numbers) = (Vec::new(), FastMap::default());
        let number = |host: &NodeInfo<'a>| {
            let value = host.node.labels.get(key)?;
            Some(*numbers.entry(value).or_insert_with(|| {
                domains.push(value);
                domains.len() as u32 - 1
            }))
        };
        Self { by_host: hosts.iter().map(number).collect(), domains }
    }

    /// `None` for a host without the label.
    pub(super) fn domain(&self, host: usize) -> Option<usize> {
        self.by_host[host].map(|domain| domain as usize)
    }
}
