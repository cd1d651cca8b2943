//! Hard topology spread. By default a tainted node still counts as a domain, so the node that a pod
//! leaves can be the only one that its replacement may take.

use std::collections::HashMap;

use super::{
    census::{Census, Host, Presence},
    node_affinity::selects,
    taints,
};
use crate::rebalance::view::{Node, Pod, Spread, Test};

/// One constraint's pods, by domain.
pub(super) struct Tally<'a> {
    key: &'a str,
    counts: HashMap<&'a str, Count>,
    /// The most that a domain may hold before the replacement comes.
    most: usize,
}

#[derive(Clone, Copy, Default)]
struct Count {
    certain: usize,
    possible: usize,
}

impl<'a> Tally<'a> {
    pub(super) fn of(pod: &'a Pod, rule: &'a Spread, census: &Census<'a>) -> Self {
        let domain = |host: &Host<'a>| {
            let labels = &host.node.labels;
            let counts = pod.rules.spreads.iter().all(|any| labels.contains_key(&any.topology_key))
                && (!rule.honours_affinity || selects(pod, host.node))
                && (!rule.honours_taints || taints::admit(host, pod));
            labels.get(&rule.topology_key).filter(|_| counts).map(String::as_str)
        };
        let mut counts: HashMap<_, Count> =
            census.hosts.iter().filter_map(domain).map(|name| (name, Count::default())).collect();
        // The scheduler takes an empty selector to match no other pod.
        let peers = if rule.pods.0.is_empty() { Vec::new() } else { census.matching(&rule.pods) };
        for peer in peers.iter().filter(|peer| !peer.is(pod) && peer.pod.namespace == pod.namespace)
        {
            let domain = census.host(&peer.node.name).and_then(domain);
            if let Some(count) = domain.and_then(|name| counts.get_mut(name)) {
                count.certain += usize::from(peer.presence == Presence::Staying);
                count.possible +=
                    usize::from(matches!(peer.presence, Presence::Staying | Presence::Expected));
            }
        }
        let least = counts.values().map(|count| count.certain).min();
        let least = least.filter(|_| counts.len() >= rule.min_domains).unwrap_or(0);
        let own = usize::from(rule.pods.matches(&pod.labels));
        Self { key: &rule.topology_key, counts, most: (least + rule.max_skew).saturating_sub(own) }
    }

    /// The same, as tests of a node's labels.
    pub(super) fn as_tests(&self) -> impl Iterator<Item = (String, Test)> {
        let full = self.counts.iter().filter(|(_, count)| count.possible > self.most);
        let mut full: Vec<_> = full.map(|(domain, _)| (*domain).to_owned()).collect();
        full.sort();
        let tests = [Some(Test::Exists), (!full.is_empty()).then_some(Test::NotIn(full))];
        tests.into_iter().flatten().map(|test| (self.key.to_owned(), test))
    }

    pub(super) fn allows(&self, node: &Node) -> bool {
        node.labels.get(self.key).is_some_and(|domain| {
            self.counts.get(domain.as_str()).is_none_or(|count| count.possible <= self.most)
        })
    }
}
