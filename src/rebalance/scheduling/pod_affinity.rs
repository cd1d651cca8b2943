//! Required pod affinity and anti-affinity: the pod's own, and other pods' toward it.

use std::{collections::BTreeMap, rc::Rc};

use super::{
    node_info::NodeInfo,
    snapshot::{OldPod, PlacedPod, PodGroup, Presence, Snapshot, Topology},
};
use crate::rebalance::view::{Labels, Pod, PodTerm, Requirement};

/// By label key, which of its values are meant.
#[derive(Default)]
struct Domains<'a>(BTreeMap<&'a str, (Rc<Topology<'a>>, Vec<bool>)>);

impl<'a> Domains<'a> {
    /// Those in which the chosen members of `group` are.
    fn add(
        &mut self,
        term: &'a PodTerm,
        group: &PodGroup,
        chosen: impl Fn(&PlacedPod) -> bool,
        snapshot: &Snapshot<'a>,
    ) {
        let (topology, meant) = self.0.entry(&term.topology_key).or_insert_with(|| {
            let topology = snapshot.topology(&term.topology_key);
            let none = vec![false; topology.domains.len()];
            (topology, none)
        });
        for member in &group.members {
            if let Some(domain) = topology.domain(member.host) {
                meant[domain] |= chosen(member);
            }
        }
    }

    fn hold(&self, key: &str, host: &NodeInfo) -> bool {
        let meant = self.0.get(key).and_then(|(topology, it)| Some(it[topology.domain(host.at)?]));
        meant == Some(true)
    }

    fn values(&self, key: &str) -> Vec<String> {
        let all =
            self.0.get(key).into_iter().flat_map(|(all, meant)| all.domains.iter().zip(meant));
        let mut values: Vec<_> = all.filter(|it| *it.1).map(|it| (*it.0).to_owned()).collect();
        values.sort();
        values
    }
}

pub(super) struct Neighbours<'a> {
    terms: &'a [PodTerm],
    /// `None` for the first of a group that wants to stay together, which may start anywhere.
    wanted: Option<Domains<'a>>,
    forbidden: Domains<'a>,
    /// Pods whose own anti-affinity means this one, each with its topology key.
    pub repelled_by: Vec<(&'a Pod, &'a str)>,
}

impl<'a> Neighbours<'a> {
    pub(super) fn of(pod: &'a Pod, old: OldPod, snapshot: &Snapshot<'a>) -> Self {
        // The scheduler tries a replacement again once the pod that it replaces has gone.
        let is_in_the_way =
            |other: &PlacedPod| !other.makes_way_for(pod, old) && other.presence != Presence::Moved;
        let mut forbidden = Domains::default();
        for term in &pod.rules.anti_affinity {
            for others in snapshot.matching(&term.pods) {
                if means(term, others.sample, snapshot) != Some(false) {
                    forbidden.add(term, others, is_in_the_way, snapshot);
                }
            }
        }
        let mut repelled_by = Vec::new();
        for others in snapshot.with_terms_on(pod) {
            // Any real pod preempts a placeholder.
            if others.sample.stands_for.is_some() {
                continue;
            }
            for term in &others.sample.rules.anti_affinity {
                if means(term, pod, snapshot) != Some(false) {
                    repelled_by.push((others.sample, &*term.topology_key));
                    forbidden.add(term, others, is_in_the_way, snapshot);
                }
            }
        }
        Self { terms: &pod.rules.affinity, wanted: wanted(pod, snapshot), forbidden, repelled_by }
    }

    pub(super) fn attract(&self, host: &NodeInfo) -> bool {
        self.terms.iter().all(|PodTerm { topology_key: key, .. }| match &self.wanted {
            Some(domains) => domains.hold(key, host),
            None => host.node.labels.contains_key(key),
        })
    }

    pub(super) fn repel(&self, host: &NodeInfo) -> bool {
        self.forbidden.0.keys().any(|key| self.forbidden.hold(key, host))
    }

    /// The same, as tests of a node's labels.
    pub(super) fn as_requirements(&self) -> impl Iterator<Item = (String, Requirement)> {
        let wanted = self.terms.iter().map(|PodTerm { topology_key: key, .. }| {
            (
                key.clone(),
                self.wanted
                    .as_ref()
                    .map_or(Requirement::Exists, |it| Requirement::In(it.values(key))),
            )
        });
        wanted.chain(self.forbidden.0.keys().filter_map(|&key| {
            let values = self.forbidden.values(key);
            (!values.is_empty()).then(|| (key.to_owned(), Requirement::NotIn(values)))
        }))
    }
}

/// Only a pod that meets all of the terms counts for any of them.
fn wanted<'a>(pod: &'a Pod, snapshot: &Snapshot<'a>) -> Option<Domains<'a>> {
    let terms = &pod.rules.affinity;
    let meets = |other: &Pod| terms.iter().all(|term| means(term, other, snapshot) == Some(true));
    let may_meet =
        |other: &Pod| terms.iter().all(|term| means(term, other, snapshot) != Some(false));
    let mut groups = snapshot.matching(&terms.first()?.pods);
    groups.retain(|group| may_meet(group.sample));
    let topologies: Vec<_> =
        terms.iter().map(|term| snapshot.topology(&term.topology_key)).collect();
    let peers = || {
        let all = groups.iter().flat_map(|group| &group.members);
        all.filter(|peer| topologies.iter().any(|it| it.domain(peer.host).is_some()))
    };
    if peers().next().is_none() && meets(pod) {
        return None;
    }
    // The last of a group holds its replacement to its own domain for as long as it terminates.
    let is_alone = peers().all(|peer| peer.is(pod));
    let stays = |peer: &PlacedPod| is_alone || !peer.is(pod) && peer.presence == Presence::Staying;
    let mut domains = Domains::default();
    for group in groups.iter().filter(|group| meets(group.sample)) {
        terms.iter().for_each(|term| domains.add(term, group, stays, snapshot));
    }
    Some(domains)
}

/// Pods whose required affinity only `pod` meets, each with the node label that keeps them close.
/// The scheduler would not mind parting them.
pub(super) fn dependants<'a>(
    pod: &'a Pod,
    snapshot: &Snapshot<'a>,
) -> Vec<(PlacedPod<'a>, &'a str)> {
    let Some(home) = pod.node.as_deref().and_then(|node| snapshot.host(node)) else {
        return Vec::new();
    };
    let mut dependants = Vec::new();
    for others in snapshot.with_terms_on(pod) {
        for term in &others.sample.rules.affinity {
            let topology = snapshot.topology(&term.topology_key);
            let Some(domain) = topology.domain(home.at) else { continue };
            let stays_near = |other: &&PlacedPod| {
                topology.domain(other.host) == Some(domain)
                    && other.presence == Presence::Staying
                    && !other.is(pod)
            };
            let serves = |peer: &Pod| means(term, peer, snapshot) == Some(true);
            let stands_in = |peers: &PodGroup| {
                serves(peers.sample) && peers.members.iter().any(|it| stays_near(&it))
            };
            if serves(pod) && !snapshot.matching(&term.pods).into_iter().any(stands_in) {
                let near = others.members.iter().filter(stays_near);
                dependants.extend(near.map(|other| (*other, term.topology_key.as_str())));
            }
        }
    }
    dependants.sort_by_key(|(other, _)| (&other.pod.namespace, &other.pod.name));
    dependants
}

/// `None` if that depends on the labels of a Namespace that is not known.
fn means(term: &PodTerm, pod: &Pod, snapshot: &Snapshot) -> Option<bool> {
    const NAME_LABEL: &str = "kubernetes.io/metadata.name";
    if !term.pods.matches(&pod.labels) {
        return Some(false);
    }
    let selector = match &term.namespace_selector {
        _ if term.names(&pod.namespace) => return Some(true),
        None => return Some(false),
        Some(selector) => selector,
    };
    match snapshot.catalogue.namespaces.get(&*pod.namespace) {
        Some(namespace) => Some(selector.matches(&namespace.labels)),
        None => (selector.0.iter().all(|(key, _)| key == NAME_LABEL))
            .then(|| selector.matches(&Labels::from_iter([(NAME_LABEL, &*pod.namespace)]))),
    }
}
