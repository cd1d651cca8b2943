//! A pod's constraints for a placeholder, which has another namespace and other labels. Rules about
//! other pods and volumes become rules about nodes, as they stand now.

use super::{Fit, filters::Filters};
use crate::rebalance::view::{NodeAffinity, NodeTerm, Pod, Selector, Test};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Needs {
    pub nodes: NodeAffinity,
    /// The topology keys by which the pods of its workload keep apart.
    pub apart_by: Vec<String>,
}

impl<'a> Fit<'a> {
    /// `pool` is a test of the label that names the pool to be grown.
    pub(in crate::rebalance::plan) fn needs(
        &self,
        pod: &'a Pod,
        pool: Option<(String, Test)>,
    ) -> Option<Needs> {
        let filters = Filters::of(pod, &self.census).ok()?;
        let mut labels = pod.rules.node_selector.0.clone();
        labels.extend(pool);
        labels.extend(filters.neighbours.as_tests());
        labels.extend(filters.spreads.iter().flat_map(super::spread::Tally::as_tests));
        labels.extend(filters.volumes.zones());
        // On a node that is no destination it would bring no new one. An autoscaler copies labels
        // from existing nodes, so these are ruled out by name.
        let unfit = self.census.hosts.iter().filter(|host| {
            !self.is_destination(host.node) && filters.misfit(&self.census, host).is_none()
        });
        let names = unfit.map(|host| host.node.name.clone()).chain(pod.node_name());
        let name = names.map(|name| Test::NotIn(vec![name])).collect();

        let affinities = pod.rules.node_affinity.iter().chain(filters.volumes.affinities());
        let own = NodeAffinity(vec![NodeTerm { labels: Selector(labels), name }]);
        let repels_its_kind =
            pod.rules.anti_affinity.iter().filter(|it| it.pods.matches(&pod.labels));
        Some(Needs {
            nodes: affinities.fold(own, |all, other| all.and(other)),
            apart_by: repels_its_kind.map(|term| term.topology_key.clone()).collect(),
        })
    }
}
