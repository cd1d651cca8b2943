//! Reading controllers and `PodDisruptionBudget`s. Only a few fields count, so they stay untyped.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference};
use kube::{
    ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde_json::Value;

use super::{agones, move_mark, requests, selector};
use crate::{
    cluster::files::typed,
    model::marks::MOVE_ANNOTATION,
    rebalance::view::{
        Amount, BudgetRule, BudgetStatus, Controller, ControllerKind, DisruptionBudget, MoveMark,
        ObjectRef, Selector,
    },
};

pub(crate) const BUDGET_GROUP: &str = "policy";
pub(crate) const BUDGET_KIND: &str = "PodDisruptionBudget";

pub(crate) fn group_of(kind: ControllerKind) -> &'static str {
    match kind {
        ControllerKind::ReplicaSet | ControllerKind::StatefulSet => "apps",
        ControllerKind::ReplicationController | ControllerKind::Other => "",
        ControllerKind::GameServerSet => agones::GROUP,
        ControllerKind::Job => "batch",
    }
}

pub(crate) fn resource(group: &str, kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind))
}

/// Such as `Deployment shop/web`. `labels` are those of the controller, or of one of its pods.
///
/// A Deployment names a ReplicaSet after itself and the hash of its template. So does Argo Rollouts.
pub(crate) fn top_controller(
    kind: ControllerKind,
    namespace: &str,
    name: &str,
    labels: &BTreeMap<String, String>,
) -> String {
    // Its leaders are one StatefulSet, and the workers of each group another.
    if let Some(name) = labels.get("leaderworkerset.sigs.k8s.io/name") {
        return format!("LeaderWorkerSet {namespace}/{name}");
    }
    for (top, label) in
        [("Deployment", "pod-template-hash"), ("Rollout", "rollouts-pod-template-hash")]
    {
        if kind == ControllerKind::ReplicaSet
            && let Some(hash) = labels.get(label)
            && let Some(name) = name.strip_suffix(hash).and_then(|it| it.strip_suffix('-'))
        {
            return format!("{top} {namespace}/{name}");
        }
    }
    format!("{} {namespace}/{name}", <&str>::from(kind))
}

pub(crate) fn controller_of(object: &impl ResourceExt) -> Option<ObjectRef> {
    let owner = object.owner_references().iter().find(|owner| owner.controller == Some(true))?;
    let OwnerReference { api_version, kind, name, uid, .. } = owner.clone();
    Some(ObjectRef { api_version, kind, name, uid })
}

/// `None` for one that wants no pod, as most ReplicaSets do not, and for a Job that cannot spare one.
pub(crate) fn controller(kind: ControllerKind, object: &DynamicObject) -> Option<Controller> {
    let spec = &object.data["spec"];
    let replicas = if kind == ControllerKind::Job {
        pods_of_a_restartable_job(&object.data)?
    } else {
        spec["replicas"].as_u64().unwrap_or(1)
    } as usize;
    if replicas == 0 || object.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let namespace = object.namespace().unwrap_or("default".to_owned());
    let template = typed(&spec["template"]["spec"]).ok();
    Some(Controller {
        uid: object.uid().unwrap_or_default(),
        owner: top_controller(kind, &namespace, &object.name_any(), object.labels()).into(),
        parent: controller_of(object).map(Box::new),
        replicas,
        requests: template
            .and_then(|spec| requests::effective(&spec, None).ok())
            .unwrap_or_default(),
        is_ordered: kind == ControllerKind::StatefulSet
            && spec["podManagementPolicy"] != "Parallel",
        min_ready_seconds: spec["minReadySeconds"].as_u64(),
        move_mark: move_mark(object),
    })
}

/// How many it wants now. `None` if it has ended, or if an eviction could count as a failure of it.
fn pods_of_a_restartable_job(job: &Value) -> Option<u64> {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let (spec, status) = (&job["spec"], &job["status"]);
    let mark = spec["template"]["metadata"]["annotations"][MOVE_ANNOTATION].as_str();
    if MoveMark::of(mark.map(str::to_owned).as_ref()) != MoveMark::Allow {
        return None;
    }
    // The first rule that matches decides, and a killed container's exit code could match an earlier one.
    let rules = items(&spec["podFailurePolicy"]["rules"]);
    let ignoring = rules.iter().take_while(|rule| rule["action"] == "Ignore");
    let ignores_evictions = ignoring.flat_map(|rule| items(&rule["onPodConditions"])).any(|it| {
        it["type"] == "DisruptionTarget" && it["status"].as_str().unwrap_or("True") == "True"
    });
    let has_stopped = items(&status["conditions"]).iter().any(|it| it["status"] == "True");
    let parallelism = spec["parallelism"].as_u64().unwrap_or(1);
    let succeeded = status["succeeded"].as_u64().unwrap_or(0);
    let to_do = match spec["completions"].as_u64() {
        Some(completions) => completions.saturating_sub(succeeded),
        // The workers of a queue are not replaced once one of them has succeeded.
        None if succeeded > 0 => 0,
        None => parallelism,
    };
    (ignores_evictions && !has_stopped).then_some(parallelism.min(to_do))
}

/// `None` for one that cannot be read. The Eviction API is then left to enforce it.
pub(crate) fn disruption_budget(object: &DynamicObject) -> Option<DisruptionBudget> {
    let spec = &object.data["spec"];
    let pods = match typed::<Option<LabelSelector>>(&spec["selector"]).ok()? {
        Some(stated) => selector::of_labels(&stated)?,
        None => Selector::nothing(),
    };
    let rule = match amount(&spec["maxUnavailable"]) {
        Some(most) => BudgetRule::MaxUnavailable(most),
        None => BudgetRule::MinAvailable(amount(&spec["minAvailable"])?),
    };
    Some(DisruptionBudget {
        pods,
        rule,
        always_allows_unready: spec["unhealthyPodEvictionPolicy"] == "AlwaysAllow",
        status: status(object),
    })
}

pub(crate) fn amount(stated: &Value) -> Option<Amount> {
    match stated.as_str() {
        Some(share) => Some(Amount::Percent(share.strip_suffix('%')?.parse::<u8>().ok()?.into())),
        None => Some(Amount::Pods(u32::try_from(stated.as_u64()?).ok()? as usize)),
    }
}

fn status(object: &DynamicObject) -> Option<BudgetStatus> {
    let status = &object.data["status"];
    if status["observedGeneration"].as_i64() < object.metadata.generation {
        return None;
    }
    let count = |field: &str| u32::try_from(status[field].as_u64()?).ok();
    Some(BudgetStatus {
        expected_pods: count("expectedPods")? as usize,
        allows_a_disruption: count("disruptionsAllowed")? > 0,
        is_met: count("currentHealthy") >= count("desiredHealthy"),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_budget_that_no_state_of_three_pods_satisfies_is_told_from_one_that_is_only_tight() {
        for (rule, amount, is_blocking) in [
            ("maxUnavailable", json!(0), true),
            ("maxUnavailable", json!("0%"), true),
            ("maxUnavailable", json!("1%"), false),
            ("minAvailable", json!(3), true),
            ("minAvailable", json!(2), false),
            ("minAvailable", json!("100%"), true),
            ("minAvailable", json!("67%"), true),
            ("minAvailable", json!("66%"), false),
        ] {
            let object = json!({ "metadata": {}, "spec": { "selector": {}, rule: amount } });
            let budget = disruption_budget(&typed(&object).unwrap()).unwrap();
            assert_eq!(budget.never_allows_an_eviction(3), is_blocking, "{object}");
        }
    }
}
