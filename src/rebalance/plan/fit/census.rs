//! Which pods are where, as the plan so far would leave them.

use std::collections::{BTreeSet, HashMap};

use crate::{
    model::Hardness,
    rebalance::{
        ClusterView, Resources,
        view::{Catalogue, Node, Pod, PodTerm, Selector, Taint},
    },
};

pub(super) struct Census<'a> {
    pub catalogue: &'a Catalogue,
    /// By name.
    pub hosts: Vec<Host<'a>>,
    pub has_placeholders: bool,
    residents: Vec<Resident<'a>>,
    host_index: HashMap<&'a str, usize>,
    /// The label keys that some pod's rules look other pods up by.
    anchor_keys: BTreeSet<&'a str>,
    by_label: HashMap<Label<'a>, Vec<usize>>,
    /// Residents with pod affinity or anti-affinity, by a label that the pods they mean must have.
    by_wanted_label: HashMap<Option<Label<'a>>, Vec<usize>>,
}

type Label<'a> = (&'a str, &'a str);

pub(super) struct Host<'a> {
    pub node: &'a Node,
    pub room: Resources,
    /// Ours, which it has or is about to get.
    pub hard_taint: Option<Taint>,
    residents: Vec<usize>,
    /// The UIDs of the pods whose placeholders are bound here.
    held_for: Vec<&'a str>,
}

impl Host<'_> {
    pub(super) fn holds_room_for(&self, pod: &Pod) -> bool {
        self.held_for.contains(&&*pod.uid)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Resident<'a> {
    pub pod: &'a Pod,
    pub node: &'a Node,
    pub presence: Presence,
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

impl<'a> Census<'a> {
    pub(super) fn take(cluster: &'a ClusterView, is_quarantined: impl Fn(&Node) -> bool) -> Self {
        let host = |node: &'a Node| Host {
            node,
            room: node.allocatable.clone(),
            hard_taint: is_quarantined(node).then(|| node.own_taint(Hardness::Hard)),
            residents: Vec::new(),
            held_for: Vec::new(),
        };
        let mut hosts: Vec<_> = cluster.nodes.iter().map(host).collect();
        hosts.sort_by_key(|host| &host.node.name);
        let selectors = cluster.pods.iter().flat_map(|pod| {
            terms(pod).map(|term| &term.pods).chain(pod.rules.spreads.iter().map(|rule| &rule.pods))
        });
        let mut census = Self {
            catalogue: &cluster.catalogue,
            host_index: (hosts.iter().zip(0..)).map(|(host, at)| (&*host.node.name, at)).collect(),
            hosts,
            has_placeholders: cluster.pods.iter().any(|pod| pod.stands_for.is_some()),
            residents: Vec::with_capacity(cluster.pods.len()),
            anchor_keys: selectors.filter_map(|selector| Some(selector.anchor()?.0)).collect(),
            by_label: HashMap::new(),
            by_wanted_label: HashMap::new(),
        };
        for pod in &cluster.pods {
            match (&pod.node, &pod.nominated) {
                (Some(node), _) if pod.is_leaving() => census.add(pod, node, Presence::Terminating),
                (Some(node), _) => census.add(pod, node, Presence::Staying),
                (None, Some(node)) => census.add(pod, node, Presence::Expected),
                (None, None) => {}
            }
        }
        for (pod, node) in &cluster.past.expected {
            census.add(pod, node, Presence::Expected);
        }
        census
    }

    /// The room that it leaves is not given back, since it is free only once the pod has gone.
    pub(super) fn relocate(&mut self, pod: &'a Pod, to: &Node) {
        let from = pod.node.as_deref().and_then(|node| self.host_index.get(node));
        for &at in from.into_iter().flat_map(|&from| &self.hosts[from].residents) {
            if self.residents[at].is(pod) {
                self.residents[at].presence = Presence::Moved;
            }
        }
        self.add(pod, &to.name, Presence::Staying);
    }

    fn add(&mut self, pod: &'a Pod, node: &str, presence: Presence) {
        let Some(&host) = self.host_index.get(node) else { return };
        let (host, at) = (&mut self.hosts[host], self.residents.len());
        self.residents.push(Resident { pod, node: host.node, presence });
        host.residents.push(at);
        host.held_for.extend(pod.stands_for.as_deref().filter(|_| presence == Presence::Staying));
        if !host.holds_room_for(pod) {
            host.room.subtract(&pod.requests);
        }
        for label in labels(pod).filter(|(key, _)| self.anchor_keys.contains(key)) {
            self.by_label.entry(label).or_default().push(at);
        }
        for term in terms(pod) {
            let mut want = |label| self.by_wanted_label.entry(label).or_default().push(at);
            match term.pods.anchor() {
                Some((key, values)) => values.iter().for_each(|value| want(Some((key, value)))),
                None => want(None),
            }
        }
    }

    pub(super) fn host(&self, name: &str) -> Option<&Host<'a>> {
        self.host_index.get(name).map(|&at| &self.hosts[at])
    }

    pub(super) fn on(&self, host: &Host) -> impl Iterator<Item = Resident<'a>> {
        host.residents.iter().map(|&at| self.residents[at])
    }

    /// In any namespace.
    pub(super) fn matching(&self, selector: &'a Selector) -> Vec<Resident<'a>> {
        let matches = |resident: &Resident| selector.matches(&resident.pod.labels);
        let Some((key, values)) = selector.anchor() else {
            return self.residents.iter().copied().filter(matches).collect();
        };
        let values: BTreeSet<_> = values.iter().collect();
        let found = values.into_iter().filter_map(|value| self.by_label.get(&(key, value)));
        found.flatten().map(|&at| self.residents[at]).filter(matches).collect()
    }

    /// Every resident whose affinity or anti-affinity may mean `pod`, some more than once.
    pub(super) fn minding(&self, pod: &'a Pod) -> impl Iterator<Item = Resident<'a>> {
        let wanted = labels(pod).map(Some).chain([None]);
        let found = wanted.filter_map(|label| self.by_wanted_label.get(&label));
        found.flatten().map(|&at| self.residents[at])
    }
}

impl Resident<'_> {
    /// Or stands for it. By address, since the pods of a snapshot need not have UIDs.
    pub(super) fn is(&self, pod: &Pod) -> bool {
        std::ptr::eq(self.pod, pod) || self.pod.stands_for.as_ref() == Some(&pod.uid)
    }
}

fn labels(pod: &Pod) -> impl Iterator<Item = Label<'_>> {
    pod.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()))
}

fn terms(pod: &Pod) -> impl Iterator<Item = &PodTerm> {
    pod.rules.affinity.iter().chain(&pod.rules.anti_affinity)
}
