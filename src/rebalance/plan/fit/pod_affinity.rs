//! Required pod affinity and anti-affinity: the pod's own, and other pods' toward it.

use std::collections::{BTreeMap, BTreeSet};

use super::census::{Census, Presence, Resident};
use crate::rebalance::view::{Labels, Node, Pod, PodTerm, Test};

/// Values of node labels, by key.
#[derive(Default)]
struct Domains<'a>(BTreeMap<&'a str, BTreeSet<&'a String>>);

impl<'a> Domains<'a> {
    fn add(&mut self, term: &'a PodTerm, node: &'a Node) {
        if let Some(value) = node.labels.get(&term.topology_key) {
            self.0.entry(&term.topology_key).or_default().insert(value);
        }
    }

    fn hold(&self, key: &str, node: &Node) -> bool {
        self.0.get(key).zip(node.labels.get(key)).is_some_and(|(all, own)| all.contains(own))
    }
}

pub(super) struct Neighbours<'a> {
    terms: &'a [PodTerm],
    /// `None` for the first of a group that wants to stay together, which may start anywhere.
    wanted: Option<Domains<'a>>,
    forbidden: Domains<'a>,
}

impl<'a> Neighbours<'a> {
    pub(super) fn of(pod: &'a Pod, census: &Census<'a>) -> Self {
        // The scheduler tries a replacement again once the pod that it replaces has gone.
        let is_in_the_way = |other: &Resident| !other.is(pod) && other.presence != Presence::Moved;
        let mut forbidden = Domains::default();
        for term in &pod.rules.anti_affinity {
            for other in census.matching(&term.pods).into_iter().filter(is_in_the_way) {
                if means(term, other.pod, census) != Some(false) {
                    forbidden.add(term, other.node);
                }
            }
        }
        for other in census.minding(pod).filter(is_in_the_way) {
            for term in &other.pod.rules.anti_affinity {
                if means(term, pod, census) != Some(false) {
                    forbidden.add(term, other.node);
                }
            }
        }
        Self { terms: &pod.rules.affinity, wanted: wanted(pod, census), forbidden }
    }

    pub(super) fn attract(&self, node: &Node) -> bool {
        self.terms.iter().all(|PodTerm { topology_key: key, .. }| match &self.wanted {
            Some(domains) => domains.hold(key, node),
            None => node.labels.contains_key(key),
        })
    }

    /// The same, as tests of a node's labels.
    pub(super) fn as_tests(&self) -> impl Iterator<Item = (String, Test)> {
        let values = |domains: &Domains, key: &str| {
            domains.0.get(key).into_iter().flatten().map(|value| (*value).clone()).collect()
        };
        let wanted = self.terms.iter().map(move |PodTerm { topology_key: key, .. }| {
            (key.clone(), self.wanted.as_ref().map_or(Test::Exists, |it| Test::In(values(it, key))))
        });
        let keys = self.forbidden.0.keys();
        wanted.chain(
            keys.map(move |key| ((*key).to_owned(), Test::NotIn(values(&self.forbidden, key)))),
        )
    }

    pub(super) fn repel(&self, node: &Node) -> bool {
        self.forbidden.0.keys().any(|key| self.forbidden.hold(key, node))
    }
}

/// Only a pod that meets all of the terms counts for any of them.
fn wanted<'a>(pod: &'a Pod, census: &Census<'a>) -> Option<Domains<'a>> {
    let terms = &pod.rules.affinity;
    let meets = |other: &Pod| terms.iter().all(|term| means(term, other, census) == Some(true));
    let may_meet = |other: &Pod| terms.iter().all(|term| means(term, other, census) != Some(false));
    let mut peers = census.matching(&terms.first()?.pods);
    peers.retain(|peer| {
        may_meet(peer.pod) && terms.iter().any(|t| peer.node.labels.contains_key(&t.topology_key))
    });
    if peers.is_empty() && meets(pod) {
        return None;
    }
    // The last of a group holds its replacement to its own domain for as long as it terminates.
    let is_alone = peers.iter().all(|peer| peer.is(pod));
    let stays = |peer: &Resident| is_alone || !peer.is(pod) && peer.presence == Presence::Staying;
    let mut domains = Domains::default();
    for peer in peers.into_iter().filter(|peer| stays(peer) && meets(peer.pod)) {
        terms.iter().for_each(|term| domains.add(term, peer.node));
    }
    Some(domains)
}

/// Pods whose required affinity only `pod` meets, each with the node label that keeps them close.
/// The scheduler would not mind parting them.
pub(super) fn dependants<'a>(pod: &'a Pod, census: &Census<'a>) -> Vec<(Resident<'a>, &'a str)> {
    let Some(home) = pod.node.as_deref().and_then(|node| census.host(node)) else {
        return Vec::new();
    };
    let stays = |other: &Resident| !other.is(pod) && other.presence == Presence::Staying;
    let mut dependants = Vec::new();
    for other in census.minding(pod).filter(stays) {
        for term in &other.pod.rules.affinity {
            let domain = |node: &'a Node| node.labels.get(&term.topology_key);
            let serves = |peer: &Pod, node| {
                domain(node).is_some_and(|value| Some(value) == domain(other.node))
                    && means(term, peer, census) == Some(true)
            };
            let stands_in = |peer: &Resident<'a>| stays(peer) && serves(peer.pod, peer.node);
            if serves(pod, home.node) && !census.matching(&term.pods).iter().any(stands_in) {
                dependants.push((other, term.topology_key.as_str()));
            }
        }
    }
    dependants
}

/// `None` if that depends on the labels of a Namespace that is not known.
fn means(term: &PodTerm, pod: &Pod, census: &Census) -> Option<bool> {
    const NAME_LABEL: &str = "kubernetes.io/metadata.name";
    if !term.pods.matches(&pod.labels) {
        return Some(false);
    }
    let selector = match &term.namespace_selector {
        _ if term.namespaces.contains(&pod.namespace) => return Some(true),
        None => return Some(false),
        Some(selector) => selector,
    };
    match census.catalogue.namespaces.get(&pod.namespace) {
        Some(labels) => Some(selector.matches(labels)),
        None => (selector.0.iter().all(|(key, _)| key == NAME_LABEL))
            .then(|| selector.matches(&Labels::from([(NAME_LABEL.into(), pod.namespace.clone())]))),
    }
}
