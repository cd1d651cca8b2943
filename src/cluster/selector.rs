//! Reading selectors. `None` stands for one with an operator that this release does not know.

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
    let read = |one: &k8s::NodeSelectorRequirement| test(&one.operator, one.values.as_deref());
    let term = |term: &k8s::NodeSelectorTerm| {
        let labels = term.match_expressions.iter().flatten();
        let labels = labels.map(|one| Some((one.key.clone(), read(one)?)));
        let fields = term.match_fields.iter().flatten();
        let name = fields.map(|one| read(one).filter(|_| one.key == "metadata.name"));
        let labels = Selector(labels.collect::<Option<_>>()?);
        Some(NodeTerm { labels, name: name.collect::<Option<_>>()? })
    };
    stated.node_selector_terms.iter().map(term).collect::<Option<_>>().map(NodeAffinity)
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
