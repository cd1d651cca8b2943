//! Reading and writing selectors. `None` stands for one with an operator that this release does not know.

use k8s_openapi::{api::core::v1 as k8s, apimachinery::pkg::apis::meta::v1::LabelSelector};

use crate::rebalance::view::{NodeAffinity, NodeTerm, Selector, Test};

pub(super) fn of_labels(stated: &LabelSelector) -> Option<Selector> {
    let mut selector = Selector::exactly(stated.match_labels.iter().flatten());
    for one in stated.match_expressions.iter().flatten() {
        selector.0.push((one.key.clone(), test(&one.operator, one.values.as_deref())?));
    }
    Some(selector)
}

pub(super) fn of_nodes(stated: &k8s::NodeSelector) -> Option<NodeAffinity> {
    stated.node_selector_terms.iter().map(of_term).collect::<Option<_>>().map(NodeAffinity)
}

pub(super) fn of_term(term: &k8s::NodeSelectorTerm) -> Option<NodeTerm> {
    let read = |one: &k8s::NodeSelectorRequirement| test(&one.operator, one.values.as_deref());
    let labels = term.match_expressions.iter().flatten();
    let labels = labels.map(|one| Some((one.key.clone(), read(one)?)));
    let fields = term.match_fields.iter().flatten();
    let name = fields.map(|one| read(one).filter(|_| one.key == "metadata.name"));
    let labels = Selector(labels.collect::<Option<_>>()?);
    Some(NodeTerm { labels, name: name.collect::<Option<_>>()? })
}

/// The other way. A term that nothing can meet is written as an empty one, which means the same.
pub(super) fn for_nodes(affinity: &NodeAffinity) -> k8s::NodeSelector {
    let term = |NodeTerm { labels, name }: &NodeTerm| {
        if labels.0.iter().any(|(_, test)| *test == Test::In(Vec::new())) {
            return k8s::NodeSelectorTerm::default();
        }
        k8s::NodeSelectorTerm {
            match_expressions: Some(
                labels.0.iter().map(|(key, test)| requirement(key, test)).collect(),
            ),
            match_fields: Some(
                name.iter().map(|test| requirement("metadata.name", test)).collect(),
            ),
        }
    };
    k8s::NodeSelector { node_selector_terms: affinity.0.iter().map(term).collect() }
}

fn requirement(key: &str, test: &Test) -> k8s::NodeSelectorRequirement {
    let (operator, values) = match test {
        Test::In(values) => ("In", values.clone()),
        Test::NotIn(values) => ("NotIn", values.clone()),
        Test::Exists => ("Exists", Vec::new()),
        Test::Absent => ("DoesNotExist", Vec::new()),
        Test::Above(limit) => ("Gt", vec![limit.to_string()]),
        Test::Below(limit) => ("Lt", vec![limit.to_string()]),
    };
    k8s::NodeSelectorRequirement {
        key: key.to_owned(),
        operator: operator.to_owned(),
        values: Some(values),
    }
}

fn test(operator: &str, values: Option<&[String]>) -> Option<Test> {
    Some(match (operator, values.unwrap_or_default()) {
        ("In", values) => Test::In(values.to_vec()),
        ("NotIn", values) => Test::NotIn(values.to_vec()),
        ("Exists", _) => Test::Exists,
        ("DoesNotExist", _) => Test::Absent,
        ("Gt", [limit]) => Test::Above(limit.parse().ok()?),
        ("Lt", [limit]) => Test::Below(limit.parse().ok()?),
        _ => return None,
    })
}
