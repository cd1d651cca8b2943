//! Hard topology spread. By default a tainted node still counts as a domain, so the node that a pod
//! leaves can be the only one that its replacement may take.

use std::{collections::BTreeSet, rc::Rc};

use super::{
    memo::Memo,
    node_info::NodeInfo,
    snapshot::{OldPod, Presence, Snapshot, Topology},
};
use crate::rebalance::view::{NodeAffinity, Pod, Requirement, Selector, Spread, Toleration};

/// One constraint's pods, by domain.
pub(super) struct Tally<'a> {
    key: &'a str,
    topology: Rc<Topology<'a>>,
    /// With those that are only expected.
    possible: Vec<u32>,
    /// The most that a domain may hold before the replacement comes.
    most: usize,
}

/// All that decides which nodes count for a constraint.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Reach<'a> {
    key: &'a str,
    all_keys: Vec<&'a str>,
    affinity: Option<(&'a Selector, &'a Option<NodeAffinity>)>,
    tolerations: Option<&'a [Toleration]>,
}

pub(super) struct Counted {
    hosts: Vec<bool>,
    domains: usize,
}

impl<'a> Tally<'a> {
    pub(super) fn of(
        pod: &'a Pod,
        old: OldPod,
        rule: &'a Spread,
        snapshot: &Snapshot<'a>,
        memo: &Memo<Reach<'a>, Counted>,
    ) -> Self {
        let topology = snapshot.topology(&rule.topology_key);
        let counted = counted(pod, rule, snapshot, &topology, memo);
        let [mut certain, mut possible] = [(); 2].map(|()| vec![0; topology.domains.len()]);
        let mut occupied = 0;
        // The scheduler takes an empty selector to match no other pod.
        let peers = if rule.pods.0.is_empty() { Vec::new() } else { snapshot.matching(&rule.pods) };
        for group in peers.into_iter().filter(|it| it.sample.namespace == pod.namespace) {
            let members = group.members.iter().filter(|it| !it.makes_way_for(pod, old));
            for peer in members.filter(|it| counted.hosts[it.host]) {
                let Some(domain) = topology.domain(peer.host) else { continue };
                let stays = peer.presence == Presence::Staying;
                occupied += usize::from(stays && certain[domain] == 0);
                certain[domain] += u32::from(stays);
                possible[domain] += u32::from(stays || peer.presence == Presence::Expected);
            }
        }
        let all_are_occupied = occupied == counted.domains && occupied >= rule.min_domains;
        let least = certain.into_iter().take_while(|_| all_are_occupied).filter(|it| *it > 0).min();
        let own = usize::from(rule.pods.matches(&pod.labels));
        let most = (least.unwrap_or(0) as usize + rule.max_skew).saturating_sub(own);
        Self { key: &rule.topology_key, topology, possible, most }
    }

    /// The same, as tests of a node's labels.
    pub(super) fn as_requirements(&self) -> impl Iterator<Item = (String, Requirement)> {
        let full = (0..self.possible.len()).filter(|domain| self.is_full(*domain));
        let mut full: Vec<_> =
            full.map(|domain| self.topology.domains[domain].to_owned()).collect();
        full.sort();
        let tests =
            [Some(Requirement::Exists), (!full.is_empty()).then_some(Requirement::NotIn(full))];
        tests.into_iter().flatten().map(|test| (self.key.to_owned(), test))
    }

    pub(super) fn allows(&self, host: &NodeInfo) -> bool {
        self.topology.domain(host.at).is_some_and(|domain| !self.is_full(domain))
    }

    fn is_full(&self, domain: usize) -> bool {
        self.possible[domain] as usize > self.most
    }
}

fn counted<'a>(
    pod: &'a Pod,
    rule: &'a Spread,
    snapshot: &Snapshot<'a>,
    topology: &Topology,
    memo: &Memo<Reach<'a>, Counted>,
) -> Rc<Counted> {
    let rules = &*pod.rules;
    let reach = Reach {
        key: &rule.topology_key,
        all_keys: rules.spreads.iter().map(|any| &*any.topology_key).collect(),
        affinity: rule.honours_affinity.then_some((&rules.node_selector, &rules.node_affinity)),
        tolerations: rule.honours_taints.then_some(&rules.tolerations),
    };
    memo.get(reach, || {
        let all: Vec<_> =
            rules.spreads.iter().map(|it| snapshot.topology(&it.topology_key)).collect();
        let counts = |host: &NodeInfo| {
            all.iter().all(|any| any.domain(host.at).is_some())
                && (!rule.honours_affinity || pod.selects(host.node))
                && (!rule.honours_taints || host.admits(pod))
        };
        let hosts: Vec<_> = snapshot.hosts.iter().map(counts).collect();
        let domains = (0..hosts.len()).filter(|at| hosts[*at]).map(|at| topology.domain(at));
        Counted { domains: domains.collect::<BTreeSet<_>>().len(), hosts }
    })
}
