//! Reading and writing selectors. `None` stands for one with an operator that this release does not know.

use k8s_openapi::{api::core::v1 as k8s, apimachinery::pkg::apis::meta::v1::LabelSelector};
use serde_json::{Value, json};

use crate::rebalance::view::{NodeAffinity, NodeTerm, Requirement, Selector};

pub(crate) fn of_labels(stated: &LabelSelector) -> Option<Selector> {
    let mut selector = Selector::exactly(stated.match_labels.iter().flatten());
    for one in stated.match_expressions.iter().flatten() {
        selector.0.push((one.key.clone(), test(&one.operator, one.values.as_deref())?));
    }
    Some(selector)
}

pub(crate) fn of_nodes(stated: &k8s::NodeSelector) -> Option<NodeAffinity> {
    stated.node_selector_terms.iter().map(of_term).collect::<Option<_>>().map(NodeAffinity)
}

pub(crate) fn of_term(term: &k8s::NodeSelectorTerm) -> Option<NodeTerm> {
    let read = |one: &k8s::NodeSelectorRequirement| test(&one.operator, one.values.as_deref());
    let labels = term.match_expressions.iter().flatten();
    let labels = labels.map(|one| Some((one.key.clone(), read(one)?)));
    let fields = term.match_fields.iter().flatten();
    let name = fields.map(|one| if one.key == "metadata.name" { read(one) } else { None });
    let labels = Selector(labels.collect::<Option<_>>()?);
    Some(NodeTerm { labels, name: name.collect::<Option<_>>()? })
}

/// The other way. A term that nothing can meet is written as an empty one, which means the same.
pub(crate) fn for_nodes(affinity: &NodeAffinity) -> k8s::NodeSelector {
    let term = |NodeTerm { labels, name }: &NodeTerm| {
        if labels.0.iter().any(|(_, test)| *test == Requirement::In(Vec::new())) {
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

/// A label selector has no operator for numbers, so none was read into it.
pub(crate) fn for_labels(selector: &Selector) -> Value {
    let all: Vec<_> = selector.0.iter().map(|(key, test)| requirement(key, test)).collect();
    json!({ "matchExpressions": all })
}

fn requirement(key: &str, test: &Requirement) -> k8s::NodeSelectorRequirement {
    let (operator, values) = match test {
        Requirement::In(values) => ("In", values.clone()),
        Requirement::NotIn(values) => ("NotIn", values.clone()),
        Requirement::Exists => ("Exists", Vec::new()),
        Requirement::Absent => ("DoesNotExist", Vec::new()),
        Requirement::Above(limit) => ("Gt", vec![limit.to_string()]),
        Requirement::Below(limit) => ("Lt", vec![limit.to_string()]),
    };
    k8s::NodeSelectorRequirement {
        key: key.to_owned(),
        operator: operator.to_owned(),
        values: Some(values),
    }
}

fn test(operator: &str, values: Option<&[String]>) -> Option<Requirement> {
    Some(match (operator, values.unwrap_or_default()) {
        ("In", values) => Requirement::In(values.to_vec()),
        ("NotIn", values) => Requirement::NotIn(values.to_vec()),
        ("Exists", _) => Requirement::Exists,
        ("DoesNotExist", _) => Requirement::Absent,
        ("Gt", [limit]) => Requirement::Above(limit.parse().ok()?),
        ("Lt", [limit]) => Requirement::Below(limit.parse().ok()?),
        _ => return None,
    })
}
