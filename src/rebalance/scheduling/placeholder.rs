//! A pod's constraints for a placeholder, which has another namespace and other labels. Rules about
//! other pods and volumes become rules about nodes, as they stand now.
//!
//! Karpenter refuses a pod whose node affinity names nodes, by field or by hostname. So rules by
//! hostname become an anti-affinity, which any new node meets.

use super::{filters::Filters, simulation::Scheduling, spread::Tally, template::HOSTNAME_LABEL};
use crate::{
    model::marks::CAUSE_LABEL,
    rebalance::view::{Node, NodeAffinity, NodeTerm, Pod, PodTerm, Requirement, Selector},
};

/// Keeps the placeholder's manifest small.
const MOST_REPELLING_WORKLOADS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PlaceholderRules {
    pub nodes: NodeAffinity,
    /// Pods that it must not share a node with.
    pub anti_affinity: Vec<PodTerm>,
    /// The topology keys by which the placeholders of its workload keep apart.
    pub apart_by: Vec<String>,
}

impl<'a> Scheduling<'a> {
    /// `template` is a node of the pool to be grown. `None` if no new node could take the pod.
    pub(crate) fn placeholder_rules(
        &self,
        pod: &'a Pod,
        template: &Node,
    ) -> Option<PlaceholderRules> {
        let is_by_hostname = |key: &str| key == HOSTNAME_LABEL;
        let must_join_a_node = pod.rules.affinity.iter().any(|it| is_by_hostname(&it.topology_key));
        if must_join_a_node {
            return None;
        }
        let filters = self.filters(pod).ok()?;
        let mut labels = pod.rules.node_selector.0.clone();
        if let Some(key) = &template.pool_label {
            labels.push((key.clone(), Requirement::In(vec![template.pool.clone()])));
        }
        let of_other_pods = (filters.neighbours.as_requirements())
            .chain(filters.spreads.iter().flat_map(Tally::as_requirements));
        labels.extend(of_other_pods.filter(|(key, _)| !is_by_hostname(key)));
        labels.extend(filters.volumes.zones());

        // On a node that is no destination, a placeholder would bring no new one. Cluster Autoscaler
        // copies the labels of any node of the pool into its template, so it needs their names.
        let mut term = NodeTerm { labels: Selector(labels), name: Vec::new() };
        if self.snapshot.hosts.iter().any(|host| host.node.soft_taint_is_hard) {
            term.labels.0.push((CAUSE_LABEL.to_owned(), Requirement::Absent));
        } else {
            term.name = self.unwanted_nodes(pod, &filters);
        }

        let affinities = pod.rules.node_affinity.iter().chain(filters.volumes.affinities());
        let repels_its_kind =
            pod.rules.anti_affinity.iter().filter(|it| it.pods.matches(&pod.labels));
        Some(PlaceholderRules {
            nodes: affinities.fold(NodeAffinity(vec![term]), |all, other| all.and(other)),
            anti_affinity: anti_affinity_by_hostname(pod, &filters),
            apart_by: repels_its_kind.map(|term| term.topology_key.clone()).collect(),
        })
    }

    fn unwanted_nodes(&self, pod: &Pod, filters: &Filters<'a>) -> Vec<Requirement> {
        let unwanted = self.snapshot.hosts.iter().filter(|host| {
            !self.is_destination(host.node) && filters.misfit(&self.snapshot, host).is_none()
        });
        let names = unwanted.map(|host| host.node.name.clone()).chain(pod.node_name());
        names.map(|name| Requirement::NotIn(vec![name])).collect()
    }
}

fn anti_affinity_by_hostname(pod: &Pod, filters: &Filters) -> Vec<PodTerm> {
    let keeping_off = |pods: Selector, namespace: &str| PodTerm {
        pods,
        namespaces: vec![namespace.to_owned()],
        namespace_selector: None,
        topology_key: HOSTNAME_LABEL.to_owned(),
    };
    let mut terms: Vec<_> = pod
        .rules
        .anti_affinity
        .iter()
        .filter(|it| it.topology_key == HOSTNAME_LABEL)
        .cloned()
        .collect();
    for spread in pod.rules.spreads.iter().filter(|it| it.topology_key == HOSTNAME_LABEL) {
        terms.push(keeping_off(spread.pods.clone(), &pod.namespace));
    }
    let most = terms.len() + MOST_REPELLING_WORKLOADS;
    for &(other, key) in &filters.neighbours.repelled_by {
        let is_covered = terms
            .iter()
            .any(|term| term.names(&other.namespace) && term.pods.matches(&other.labels));
        if key == HOSTNAME_LABEL && !is_covered && terms.len() < most {
            let has =
                |(key, value): (&str, &str)| (key.into(), Requirement::In(vec![value.into()]));
            terms.push(keeping_off(
                Selector(other.labels.iter().map(has).collect()),
                &other.namespace,
            ));
        }
    }
    // An empty selector would mean every pod, and the other would mean none.
    terms.retain(|term| !term.pods.0.is_empty() && term.pods != Selector::nothing());
    terms
}
