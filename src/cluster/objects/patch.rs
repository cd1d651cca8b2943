//! The least that must be written to give a Node its marks. `None` when it has them.

use k8s_openapi::api::core::v1::{Node, NodeCondition, Taint};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::model::{Marks, marks};

/// A merge patch of the labels, the annotations and the taint.
pub(crate) fn of_node(node: &Node, wanted: &Marks) -> Option<Value> {
    with_marks(of_baselines(node, wanted).unwrap_or_default(), node, wanted)
}

pub(crate) fn of_baselines(node: &Node, wanted: &Marks) -> Option<Value> {
    let (key, baselines) = (marks::BASELINES_ANNOTATION, &wanted.baselines_annotation);
    (node.annotations().get(key) != baselines.as_ref())
        .then(|| json!({ "metadata": { "annotations": { key: baselines } } }))
}

/// All but the baselines.
pub(crate) fn of_marks(node: &Node, wanted: &Marks) -> Option<Value> {
    with_marks(Value::Null, node, wanted)
}

fn with_marks(mut patch: Value, node: &Node, wanted: &Marks) -> Option<Value> {
    for (key, value) in wanted.labels() {
        if node.labels().get(key).map(String::as_str) != value {
            patch["metadata"]["labels"][key] = json!(value);
        }
    }
    if node.annotations().get(marks::VERDICT_ANNOTATION) != wanted.verdict_annotation.as_ref() {
        patch["metadata"]["annotations"][marks::VERDICT_ANNOTATION] =
            json!(wanted.verdict_annotation);
    }

    let wanted_taint = wanted.taint.map(|taint| Taint {
        key: marks::TAINT_KEY.to_owned(),
        value: Some(taint.value().to_owned()),
        effect: taint.hardness.effect().to_owned(),
        time_added: None,
    });
    let (ours, foreign): (Vec<_>, Vec<_>) =
        taints(node).iter().partition(|taint| taint.key == marks::TAINT_KEY);
    let meaning = |taint: &Taint| (taint.value.clone(), taint.effect.clone());
    if !ours.into_iter().map(meaning).eq(wanted_taint.iter().map(meaning)) {
        patch["spec"]["taints"] =
            json!(foreign.into_iter().chain(&wanted_taint).collect::<Vec<_>>());
    }
    (!patch.is_null()).then_some(patch)
}

/// A strategic merge patch of the status: a plain one would replace the kubelet's conditions.
pub(crate) fn of_status(node: &Node, wanted: &Marks, now: jiff::Timestamp) -> Option<Value> {
    let present = condition(node, marks::CONDITION);
    let entry = match (&wanted.condition, present) {
        (None, None) => return None,
        (None, Some(_)) => json!({ "type": marks::CONDITION, "$patch": "delete" }),
        (Some(wanted), present) => {
            let same_status = present.filter(|present| present.status == wanted.status);
            if same_status.is_some_and(|present| {
                present.reason.as_deref() == Some(wanted.reason)
                    && present.message.as_ref() == Some(&wanted.message)
            }) {
                return None;
            }
            let now = format!("{now:.0}");
            let mut entry = json!(wanted);
            entry["type"] = marks::CONDITION.into();
            entry["lastHeartbeatTime"] = now.clone().into();
            if same_status.is_none() {
                entry["lastTransitionTime"] = now.into();
            }
            entry
        }
    };
    Some(json!({ "status": { "conditions": [entry] } }))
}

pub(crate) fn taints(node: &Node) -> &[Taint] {
    node.spec.as_ref().and_then(|spec| spec.taints.as_deref()).unwrap_or_default()
}

pub(crate) fn condition<'a>(node: &'a Node, kind: &str) -> Option<&'a NodeCondition> {
    node.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Cause, Isolation, marks::Hardness};

    fn marked(hardness: Hardness) -> Marks {
        let taint = Some(marks::Taint { cause: Some(Cause::SlowDisk), hardness });
        Marks { isolation: Some(Isolation::Breached), taint, ..Marks::default() }
    }

    #[test]
    fn only_our_own_keys_change() {
        let foreign =
            json!({ "key": "k", "effect": "NoExecute", "timeAdded": "2026-01-02T03:04:05Z" });
        let ours =
            |effect| json!({ "key": marks::TAINT_KEY, "value": "slow-disk", "effect": effect });
        let node = serde_json::from_value(json!({
            "metadata": { "labels": { "team": "a", marks::ISOLATION_LABEL: "breached" } },
            "spec": { "taints": [ours("PreferNoSchedule"), foreign] },
        }))
        .unwrap();
        assert_eq!(of_node(&node, &marked(Hardness::Soft)), None);
        assert_eq!(
            of_node(&node, &marked(Hardness::Hard)).unwrap(),
            json!({ "spec": { "taints": [foreign, ours("NoSchedule")] } }),
        );
        assert_eq!(
            of_node(&node, &Marks::default()).unwrap(),
            json!({
                "metadata": { "labels": { marks::ISOLATION_LABEL: null } },
                "spec": { "taints": [foreign] },
            }),
        );
    }
}
